"""calibration.json: a session's calibration, and a digest of what it was made from."""

from math import isnan, nan
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..base import InputError
from ..calibration import Calibration
from ..geometry import Rig
from ..geometry.rig import Scale
from .store import CameraRecord, Versioned, read_record, write_record


class _Camera(CameraRecord):
    cam_from_world: list[list[list[float]]]
    key_time_s: list[float]


class _Shot(BaseModel):
    cameras: list[_Camera]
    scale: Scale
    number: int
    gaps_m: dict[str, float | None]


class _Record(Versioned):
    key: str
    method: str
    shots: list[_Shot]
    notes: list[str]


def write_calibration(path: Path, key: str, calibration: Calibration) -> None:
    shots = [
        _Shot(
            cameras=[_Camera(**vars(mount)) for mount in rig.mounts],
            scale=rig.scale,
            number=rig.shot,
            gaps_m={name: None if isnan(gap) else gap for name, gap in gaps_m.items()},
        )
        for rig, gaps_m in zip(calibration.shots, calibration.gaps_m, strict=True)
    ]
    write_record(path, _Record(key=key, method=calibration.method, shots=shots, notes=calibration.notes))


def read_calibration(path: Path, key: str) -> Calibration | None:
    """None unless a whole one is there that was made from the inputs with this digest."""
    try:
        record = read_record(_Record, path)
    except (FileNotFoundError, InputError):
        return None
    rigs = [
        Rig(
            tuple(each.mount(np.array(each.cam_from_world), np.array(each.key_time_s)) for each in shot.cameras),
            shot.scale,
            shot.number,
        )
        for shot in record.shots
    ]
    gaps_m = [{name: nan if gap is None else gap for name, gap in shot.gaps_m.items()} for shot in record.shots]
    return Calibration(rigs, record.method, gaps_m, record.notes) if record.key == key else None
