"""A folder of pictures as a video."""

import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import av
import cv2
import numpy as np

from ..base import Array, InputError
from .clip import Reader
from .gopro import Mode

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


@dataclass(frozen=True, eq=False)
class Stills:
    path: Path
    files: list[Path]
    time_s: Array
    size: tuple[int, int]
    quarter_turns: int = 0
    mode: Mode = field(default_factory=Mode)

    @contextmanager
    def reader(self) -> Generator[Reader]:
        def frame(index: int) -> av.VideoFrame:
            picture = read_picture(self.files[index])
            if picture.shape[1::-1] != self.size:
                raise InputError(f"{self.files[index]}: has another size than {self.files[0].name}. Remove it.")
            return av.VideoFrame.from_ndarray(picture, "rgb24")

        yield frame


def open_stills(paths: Sequence[Path], fps: float) -> Stills:
    files = numbered(paths) if len(paths) > 1 else {0: paths[0]}
    height, width, _ = read_picture(paths[0]).shape
    return Stills(paths[0].parent, list(files.values()), (np.array(list(files)) - min(files)) / fps, (width, height))


def read_picture(path: Path) -> Array:
    """RGB, turned as the file asks."""
    content = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB) if content.size else None
    if picture is None:
        raise InputError(f"{path}: cannot be read as a picture. Copy it again, or remove it.")
    return picture


def numbered(paths: Sequence[Path]) -> dict[int, Path]:
    """Files by their frame, which is the last number in a name."""
    files: dict[int, Path] = {}
    for path in paths:
        numbers = re.findall(r"[0-9]+", path.stem)
        if not numbers or int(numbers[-1]) >= 10**12:
            raise InputError(f"{path}: has no frame number in its name. Name it like cam01_000042{path.suffix}.")
        if (other := files.setdefault(int(numbers[-1]), path)) != path:
            raise InputError(f"{path}: has the same frame number as {other.name}. Remove one of them.")
    return dict(sorted(files.items()))
