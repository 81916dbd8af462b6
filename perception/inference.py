"""What the torch networks share: loading without chatter, their input scaling, and their precision."""

import os
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor

from ..base import Array

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def transformers() -> Any:  # noqa: ANN401
    """The library, imported only when a network is wanted, since that takes seconds."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    library = import_module("transformers")
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    return library


def load(model_class: Any, folder: Path, **options: object) -> Any:  # noqa: ANN401
    return model_class.from_pretrained(folder, local_files_only=True, use_safetensors=True, **options).eval()


def normalised(colours: Tensor) -> Tensor:
    """[N, 3, H, W] scaled as on ImageNet, from [N, H, W, 3] between 0 and 1."""
    return ((colours - colours.new_tensor(_MEAN)) / colours.new_tensor(_SPREAD)).permute(0, 3, 1, 2)


def pixel_values(picture: Array, size: tuple[int, int], device: str) -> Tensor:
    """[1, 3, H, W] at the given width and height."""
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
    return normalised(torch.from_numpy(cv2.resize(picture, size, interpolation=method)).to(device)[None] / 255)


def half_precision(device: str) -> torch.dtype | None:
    """The 16-bit type that is fast on the device, if there is one."""
    if device == "cpu":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


@contextmanager
def inference(device: str) -> Generator[None]:
    half = half_precision(device)
    with torch.inference_mode(), torch.autocast(torch.device(device).type, half, enabled=half is not None):
        yield
