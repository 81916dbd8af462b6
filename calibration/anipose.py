"""calibration.toml, as Anipose and Pose2Sim write it."""

from pathlib import Path
from typing import Self

import numpy as np
import tomli_w
from pydantic import Field, PositiveFloat, model_validator
from scipy.spatial.transform import Rotation

from ..base import InputError, atomic
from ..capture.documents import Table, checked, read_toml
from ..geometry import Lens, Mount, Rig, rigid

Triple = tuple[float, float, float]


class _CameraTable(Table):
    name: str | None = None
    size: tuple[PositiveFloat, PositiveFloat]
    matrix: tuple[Triple, Triple, Triple]
    distortions: tuple[float, ...] = Field(max_length=8)
    rotation: Triple = (0, 0, 0)
    translation: Triple = (0, 0, 0)
    fisheye: bool = False

    @model_validator(mode="after")
    def _is_a_lens(self) -> Self:
        (fx, skew, _), (zero, fy, _), last = self.matrix
        if min(fx, fy) <= 0 or abs(skew) > 1e-3 * fx or zero != 0 or last != (0, 0, 1):
            raise ValueError("matrix should be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        if len({"rotation", "translation"} & self.model_fields_set) == 1:
            raise ValueError("give both rotation and translation, or neither")
        if self.fisheye and any(self.distortions[4:]):
            raise ValueError("a fisheye has four distortions")
        return self

    def mount(self, key: str) -> Mount:
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        lens = Lens((round(self.size[0]), round(self.size[1])), (fx, fy), (cx, cy), self.distortions, self.fisheye)
        pose = rigid(Rotation.from_rotvec(self.rotation).as_matrix(), np.array(self.translation))
        return Mount(self.name or key, lens, pose[None])


def read_rig(path: Path) -> Rig:
    """The rig exactly as the file gives it, in the file's units."""
    tables = {
        key: table for key, table in read_toml(path).items() if isinstance(table, dict) and key.lower() != "metadata"
    }
    rig = Rig(tuple(checked(_CameraTable, table, f"{path}: [{key}]").mount(key) for key, table in tables.items()))
    names = [name.casefold() for name in rig.names]
    if twice := [name for name in rig.names if names.count(name.casefold()) > 1]:
        raise InputError(f"{path}: two cameras are named {twice[0]}. Give each the name of its video.")
    return rig


def write_rig(path: Path, rig: Rig) -> None:
    """Write each camera where it first stands."""
    tables = {}
    for mount in rig.mounts:
        lens, pose = mount.lens, mount.cam_from_world[0]
        tables[mount.name] = {
            "name": mount.name,
            "size": lens.size,
            "matrix": [[lens.focal[0], 0.0, lens.centre[0]], [0.0, lens.focal[1], lens.centre[1]], [0.0, 0.0, 1.0]],
            "distortions": [*lens.distortion, *[0.0] * (4 - len(lens.distortion))],
            "rotation": Rotation.from_matrix(pose[:3, :3]).as_rotvec().tolist(),
            "translation": pose[:3, 3].tolist(),
            "fisheye": lens.fisheye,
        }
    with atomic(path) as draft:
        draft.write_text(tomli_w.dumps(tables), encoding="utf-8")
