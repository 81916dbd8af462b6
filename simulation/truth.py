"""What really happened in a generated session, and how far a result is from it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base import Array, read_arrays, write_arrays
from ..geometry import length
from ..geometry.skeleton import LIMB_JOINTS


@dataclass(frozen=True, eq=False)
class Truth:
    time_s: Array
    keypoints3d: Array
    """[T, P, K, 3]"""

    def write(self, path: Path) -> None:
        write_arrays(path, vars(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**read_arrays(path))


@dataclass(frozen=True, eq=False)
class Errors:
    subjects: Array
    """[P], which subject of the result each true person is, or -1."""
    joints_m: Array
    """[T, P, 12], of the true people's shoulders, elbows, wrists, hips, knees and ankles; NaN where missing."""
    swapped_frames: int
    """Frames in which another pairing of people and subjects fits better."""

    def lines(self) -> list[str]:
        return [
            f"mean joint error: {1000 * np.nanmean(self.joints_m):.1f} mm",
            f"95th percentile: {1000 * np.nanpercentile(self.joints_m, 95):.1f} mm",
            f"joints missing: {np.isnan(self.joints_m).mean():.1%}",
            f"frames with swapped identities: {self.swapped_frames}",
        ]


def measure(found: Array, true: Array) -> Errors:
    """Compare keypoints [T, P, K, 3] in the same frames. Each person is paired with one subject for the whole take."""
    people, subjects = true.shape[1], found.shape[1]
    found = np.pad(found, ((0, 0), (0, max(0, people - subjects)), (0, 0), (0, 0)), constant_values=np.nan)
    apart = length(found[:, None, :, LIMB_JOINTS] - true[:, :, None, LIMB_JOINTS])
    cost = np.fmin(apart, 1).mean(-1)
    rows, paired = linear_sum_assignment(cost.mean(0))
    swapped = sum(bool(each[linear_sum_assignment(each)].sum() < each[rows, paired].sum() - 1e-9) for each in cost)
    return Errors(np.where(paired < subjects, paired, -1), apart[:, rows, paired], swapped)
