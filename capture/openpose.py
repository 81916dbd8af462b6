"""Folders of OpenPose JSON files, one a frame, from any detector."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from ..base import Array, InputError
from ..geometry.skeleton import KEYPOINTS, LAYOUTS
from .documents import checked, read_text
from .stills import numbered

MOST_PEOPLE = 200


class _Person(BaseModel):
    pose_keypoints_2d: list[float | None] = []


class _Frame(BaseModel):
    people: list[_Person] = Field(max_length=MOST_PEOPLE)


@dataclass(frozen=True, eq=False)
class KeypointFiles:
    path: Path
    files: list[Path]
    time_s: Array
    """[N], the source time of each file."""

    def people(self, frame: int) -> Array:
        """[N, K, 3]: x, y and a confidence from 0 to 1; NaN with confidence 0 for a point that was not seen."""
        path = self.files[frame]
        rows = [row for person in checked(_Frame, read_text(path), path).people if (row := person.pose_keypoints_2d)]
        people = np.zeros((len(rows), len(KEYPOINTS), 3))
        for person, row in zip(people, rows, strict=True):
            if len(row) % 3 or len(row) // 3 not in LAYOUTS:
                raise InputError(f"{path}: has {len(row) / 3:g} keypoints a person. Use COCO-17, BODY_25 or HALPE-26.")
            layout = LAYOUTS[len(row) // 3]
            person[: len(layout)] = np.array(row, float).reshape(-1, 3)[layout]
        people[~(np.isfinite(people).all(-1) & (people[..., 2] > 0))] = np.nan, np.nan, 0
        people[..., 2] = np.minimum(people[..., 2], 1)
        return people


def open_keypoints(folders: dict[str, list[Path]], fps: float) -> dict[str, KeypointFiles]:
    """Each camera's files by time. The last number in a file's name is its frame, and the lowest of all is time 0."""
    by_frame = {camera: numbered(files) for camera, files in folders.items()}
    first = min(min(files) for files in by_frame.values())
    return {
        camera: KeypointFiles(folders[camera][0].parent, list(files.values()), (np.array(list(files)) - first) / fps)
        for camera, files in by_frame.items()
    }
