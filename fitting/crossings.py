"""Limbs that have passed right through each other.

The nearest skin would push them out on the far side. Time tells the right one: if the axes of two limbs pass through
each other and soon pass back, the frames between are on the wrong side.
"""

import numpy as np

from ..base import Array
from ..geometry import length, unit
from ..geometry.skeleton import LIMBS

RADII_M = np.repeat([0.04, 0.03, 0.065, 0.045], 2)
"""Of `LIMBS`, on a slim person."""
LONGEST_S = 1.5


def uncrossing(keypoints: Array, step_s: float) -> Array:
    """Where keypoints [T, P, K, 3] must be to put such limbs back; NaN for all that need not move."""
    people = keypoints.shape[1]
    person, ends, radius = np.repeat(range(people), len(LIMBS)), np.tile(LIMBS, (people, 1)), np.tile(RADII_M, people)
    joined = (person[:, None] == person) & (ends[:, None, :, None] == ends[None, :, None]).any((2, 3))
    pairs = np.argwhere(np.triu(~joined))
    limbs = keypoints[:, person[:, None], ends]
    along, apart = _closest(limbs[:, pairs[:, 0]], limbs[:, pairs[:, 1]])
    reach = radius[pairs].sum(1)
    close = (length(apart) < 1.5 * reach) & ((along > 0) & (along < 1)).all(-1)
    passed = close[:-1] & close[1:] & ((unit(apart[:-1]) * unit(apart[1:])).sum(-1) < -0.5)

    wanted = np.full_like(keypoints, np.nan)
    for pair in np.flatnonzero(passed.sum(0) > 1):
        passes = (np.flatnonzero(passed[:, pair]) + 1).tolist()
        while len(passes) > 1:
            wrong = slice(passes.pop(0), passes[0])
            if (wrong.stop - wrong.start) * step_s > LONGEST_S or not close[wrong, pair].all():
                continue
            passes.pop(0)
            shift = -unit(apart[wrong, pair]) * (reach[pair] + length(apart[wrong, pair]))[:, None]
            for side, (limb, sign) in enumerate(zip(pairs[pair], (1, -1), strict=True)):
                # The least movement of the ends that carries the crossing point there. The thinner limb moves more.
                levers = np.stack([1 - along[wrong, pair, side], along[wrong, pair, side]], 1)
                levers *= sign * (1 - radius[limb] / reach[pair]) / (levers**2).sum(1, keepdims=True)
                wanted[wrong, person[limb], ends[limb]] = limbs[wrong, limb] + levers[..., None] * shift[:, None]
    return wanted


def _closest(a: Array, b: Array) -> tuple[Array, Array]:
    """For the lines through segments [..., 2, 3]: how far along each [..., 2] they are closest, and a minus b there."""
    u, v, offset = a[..., 1, :] - a[..., 0, :], b[..., 1, :] - b[..., 0, :], b[..., 0, :] - a[..., 0, :]
    normal = np.cross(u, v)
    normal = normal / ((normal**2).sum(-1, keepdims=True) + 1e-12)
    along = np.stack([(np.cross(offset, v) * normal).sum(-1), (np.cross(offset, u) * normal).sum(-1)], -1)
    return along, along[..., :1] * u - along[..., 1:] * v - offset
