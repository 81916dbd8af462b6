"""COLMAP's models: its cameras as our lenses, and a reconstruction or a user's model as arrays."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..base import Array, InputError, read_arrays
from ..geometry import Camera, Lens

_MODELS = {
    "SIMPLE_PINHOLE": (1, False),
    "SIMPLE_RADIAL": (1, False),
    "RADIAL": (1, False),
    "PINHOLE": (2, False),
    "OPENCV": (2, False),
    "FULL_OPENCV": (2, False),
    "SIMPLE_RADIAL_FISHEYE": (1, True),
    "RADIAL_FISHEYE": (1, True),
    "OPENCV_FISHEYE": (2, True),
    "RAD_TAN_THIN_PRISM_FISHEYE": (2, True),
}
"""How many focal lengths each has, and whether it is a fisheye. Their coefficients come in the order of `Lens`."""


@dataclass(frozen=True, eq=False)
class Model:
    cameras: dict[str, Camera]
    """By the picture's name."""
    points: Array
    """[N, 3]"""
    sightings: Array
    """[S, 4]: the number of a point and of a camera, and the pixel."""


def as_colmap(lens: Lens) -> dict[str, str]:
    """COLMAP puts pixel centres at halves."""
    short, long = ("OPENCV_FISHEYE", "RAD_TAN_THIN_PRISM_FISHEYE") if lens.fisheye else ("OPENCV", "FULL_OPENCV")
    model, count = (long, 12 if lens.fisheye else 8) if any(lens.distortion[4:]) else (short, 4)
    if model == "OPENCV" and lens.focal[0] == lens.focal[1] and not any(lens.distortion[2:]):
        model, count = "RADIAL", 2  # A second focal length and tangential terms would trade against the centre.
    numbers = [*lens.focal[: _MODELS[model][0]], *np.add(lens.centre, 0.5), *[*lens.distortion, *[0] * count][:count]]
    return {"model": model, "params": ",".join(str(float(number)) for number in numbers)}


def run_colmap(work: Path, model: Path | None = None) -> Model | None:
    """Do the job in a folder, or read a model. None if COLMAP gives up."""
    script = Path(__file__).with_name("colmap_process.py")
    subprocess.run([sys.executable, "-P", script, work, *([model] if model else [])], capture_output=True, check=False)
    if not (work / "found.npz").exists():
        return None
    found = read_arrays(work / "found.npz")
    cameras = {image["name"]: _camera(image, model) for image in json.loads(str(found["images"]))}
    return Model(cameras, found["points"], found["sightings"] - [0, 0, 0.5, 0.5])


def _camera(image: dict[str, Any], where: Path | None) -> Camera:
    if image["model"] not in _MODELS:
        raise InputError(f"{where}: {image['name']} has a {image['model']} camera. Use one of {', '.join(_MODELS)}.")
    (focals, fisheye), numbers = _MODELS[image["model"]], image["params"]
    x, y, *distortion = numbers[focals:]
    lens = Lens(tuple(image["size"]), (numbers[0], numbers[focals - 1]), (x - 0.5, y - 0.5), tuple(distortion), fisheye)
    return Camera(lens, np.vstack([image["cam_from_world"], [0, 0, 0, 1]]))
