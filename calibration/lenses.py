"""A lens to start from: by a Gyroflow profile, by the GoPro's mode, or by a guess."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, PositiveFloat

from ..base import InputError
from ..capture import Session, Video
from ..capture.documents import Table, checked, read_text
from ..capture.gopro import is_gopro
from ..capture.session import named
from ..geometry import Lens
from .bundle import Freedom

# From Gyroflow's lens profiles (CC0), of a HERO10 and a HERO11. Modes of other shapes keep the sensor's full width.
WIDE = Lens.centred((3840, 2160), 1796.8, (0.0342, 0.0677, -0.0741, 0.0299), fisheye=True)
WIDE_SINCE_HERO11 = Lens.centred((5312, 4648), 2356.6, (0.0314, 0.0597, -0.0434, 0.0099), fisheye=True)
LINEAR = Lens.centred((5312, 2988), 2535.0)
GUESS = Lens.centred((1000, 1000), 800.0)
SAME_SHAPE = 0.01
"""Pictures whose shapes differ by less than this, like 1080 and the 1088 of an encoder's padding, are one picture."""
AS_GIVEN = Freedom(pose=0.3)
SAME_MODEL = Freedom(pose=0.3, focal=0.005, centre=0.01, bend=0.005)
UNKNOWN = Freedom(pose=0.3, focal=0.3, centre=0.03, bend=0.15)


@dataclass(frozen=True)
class Start:
    lens: Lens
    freedom: Freedom


class _Size(Table):
    w: PositiveFloat
    h: PositiveFloat


class _Fisheye(Table):
    camera_matrix: tuple[tuple[PositiveFloat, float, float], tuple[float, PositiveFloat, float], list[float]]
    distortion_coeffs: list[float] = Field(min_length=4, max_length=4)


class _Profile(BaseModel):
    calib_dimension: _Size
    fisheye_params: _Fisheye
    distortion_model: str | None = None


def starting_lens(session: Session, video: Video) -> Start:
    mode, profile = video.mode, named(session.folder, "lens.json")
    if profile.exists():
        return Start(_for_size(read_profile(profile), video.size), SAME_MODEL)
    if not (mode.field or is_gopro(video.path)) or mode.field in ("Narrow", "Medium"):
        return Start(_for_size(GUESS, video.size), UNKNOWN)
    newer = any(f"HERO{number}" in mode.model for number in range(11, 20))
    lens = LINEAR if mode.field == "Linear" else WIDE_SINCE_HERO11 if newer else WIDE
    return Start(_for_size(lens, video.size), Freedom(pose=0.3, focal=0.04, centre=0.01, bend=0.02))


def read_profile(path: Path) -> Lens:
    profile = checked(_Profile, read_text(path), path)
    if profile.distortion_model not in (None, "opencv_fisheye"):
        raise InputError(f"{path}: is of the {profile.distortion_model} model. Use an opencv_fisheye profile.")
    ((fx, _, cx), (_, fy, cy), _), size = profile.fisheye_params.camera_matrix, profile.calib_dimension
    return Lens(
        (round(size.w), round(size.h)), (fx, fy), (cx, cy), tuple(profile.fisheye_params.distortion_coeffs), True
    )


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    across, down = np.divide(a, b)
    return abs(across / down - 1) <= SAME_SHAPE


def _for_size(lens: Lens, size: tuple[int, int]) -> Lens:
    if same_shape(size, lens.size):
        return lens.resized(size)
    return Lens.centred(size, lens.focal[0] * max(size) / max(lens.size), lens.distortion, lens.fisheye)
