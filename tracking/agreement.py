"""How well drawn bodies explain the colours of the pictures. It judges between two poses, and tells of a wrong one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from ..base import Array
from ..body import JOINTS, BodyModel
from .colours import PARTS
from .view import Render

STRIDE = 2
OUTLIERS = 0.03
"""No pixel counts for more than odds of one over this."""


@dataclass(frozen=True, eq=False)
class Agreement:
    """Sums over all views, in square metres of skin, by person and by the joint that moves it: [P, J]."""

    seen: Array
    alien: Array
    """What looks more like the room, or like someone else."""
    evidence: float
    """The log-likelihood of the pictures with the bodies in them, over that of the empty room."""

    @classmethod
    def of(cls, renders: Sequence[Render], model: BodyModel, people: int) -> Self:
        sums = np.zeros((3, people, len(JOINTS)))
        for render in renders:
            view, joints = render.view, model.owners[model.faces[:, 0]]
            tally = _tally(
                render.drawing.face, render.labels, joints, render.crowd.colours, view.bins, view.room, sums.shape
            )
            sums += tally * (STRIDE * view.pixel_m) ** 2
        return cls(sums[0], sums[1], float(sums[2].sum()))


@njit(cache=True, nogil=True, error_model="numpy")
def _tally(
    face: Array, labels: Array, joints: Array, colours: Array, bins: Array, room: Array, shape: tuple[int, int, int]
) -> Array:
    sums = np.zeros(shape)
    for y in range(0, face.shape[0], STRIDE):
        for x in range(0, face.shape[1], STRIDE):
            if face[y, x] >= 0:
                person, joint = face[y, x] // len(joints), joints[face[y, x] % len(joints)]
                own, other = colours[labels[y, x], bins[y, x]], 0.0
                for label in range(len(colours)):
                    if label // PARTS != person:
                        other = max(other, colours[label, bins[y, x]])
                sums[0, person, joint] += 1
                sums[1, person, joint] += 1 - own / (own + room[y, x] + 0.1 * other)
                sums[2, person, joint] += np.log((own + OUTLIERS * room[y, x]) / (room[y, x] + OUTLIERS**2 * own))
    return sums
