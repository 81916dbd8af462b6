"""What the torch networks share: loading without chatter, their input scaling, and their precision."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor

from ..base import Array

_MEAN, _SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def transformers() -> Any:  # noqa: ANN401
    """The library, imported only when a network is wanted, since that takes seconds."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load(model_class: Any, folder: Path, **options: object) -> Any:  # noqa: ANN401
    return model_class.from_pretrained(folder, local_files_only=True, use_safetensors=True, **options).eval()


def pixel_values(picture: Array, size: tuple[int, int]) -> Tensor:
    """[1, 3, H, W] at the given width and height, scaled as on ImageNet."""
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR
    resized = torch.from_numpy(cv2.resize(picture, size, interpolation=method))
    return ((resized / 255 - _MEAN) / _SPREAD).permute(2, 0, 1)[None]


@contextmanager
def inference() -> Generator[None]:
    """No gradients, and bfloat16 on processors that have it, where it halves the time."""
    with torch.inference_mode(), torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
        yield
