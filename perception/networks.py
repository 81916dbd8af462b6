"""Which networks a run uses, and how much it asks of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import torch

from ..base import InputError
from .blazepose import BlazePose
from .crops import PoseNetwork
from .detector import PersonDetector
from .segmenter import Segmenter
from .topdown import OnnxPose, TransformerPose
from .weights import POSE_MODELS, SAM_MODELS, Weights

Profile = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class Choices:
    profile: Profile = "cpu"
    pose: str = "blazepose"
    """A name in `POSE_MODELS`, a ViTPose or SegPose2D folder, or an .onnx file."""
    sam: str = "sam2.1-tiny"
    """A name in `SAM_MODELS`, a folder, or a .pth file."""

    @classmethod
    def of(cls, profile: Profile) -> Self:
        return cls("gpu", "vitpose-base", "sam2.1-small") if profile == "gpu" else cls()

    @property
    def device(self) -> str:
        return "cuda" if self.profile == "gpu" else "cpu"

    def fetch(self) -> tuple[Path, Path]:
        """Where the pose network and SAM are, once downloaded."""
        return find_weights(self.pose, POSE_MODELS), find_weights(self.sam, SAM_MODELS)


@dataclass(frozen=True)
class Networks:
    detector: PersonDetector
    segmenter: Segmenter
    pose: PoseNetwork
    lavish: bool = False
    """Whether to run SAM on every view in which people overlap, and the pose network on every view."""

    @classmethod
    def load(cls, choices: Choices = Choices()) -> Self:
        device = choices.device
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("The gpu profile needs a CUDA device, and torch finds none. Use --profile cpu.")
        pose_path, sam_path = choices.fetch()
        if choices.pose == "blazepose":
            pose = BlazePose(pose_path)
        else:
            pose = OnnxPose(pose_path, device) if pose_path.is_file() else TransformerPose(pose_path, device)
        return cls(PersonDetector(device), Segmenter.load(sam_path, device), pose, lavish=device == "cuda")


def find_weights(choice: str, named: dict[str, Weights]) -> Path:
    if choice in named:
        return named[choice].fetch()
    if not Path(choice).exists():
        raise InputError(f"{choice}: is not a file, a folder or one of {', '.join(named)}.")
    return Path(choice)
