"""Limbs that are deep in each other, or have passed right through.

The nearest skin then pulls both ways, or out on the far side. Their axes tell the way out, and time tells the side: if
two axes pass through each other and soon pass back, the frames between are on the wrong one.
"""

import numpy as np

from ..base import Array
from ..geometry import length, unit
from ..geometry.skeleton import LIMBS

RADII_M = np.repeat([0.04, 0.03, 0.07, 0.048], 2)
"""Of `LIMBS`, on a slim person."""
DEEP = 0.75
"""Of the sum of two radii."""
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
    gap = np.where(((along > 0) & (along < 1)).all(-1), length(apart), np.inf)
    side = _sides(unit(apart), gap < 1.5 * reach, step_s)
    frame, pair = np.nonzero(side * gap < DEEP * reach)

    shift = (side[frame, pair] * reach[pair])[:, None] * unit(apart[frame, pair]) - apart[frame, pair]
    moves = np.zeros_like(keypoints)
    for limb, at, sign in zip(pairs[pair].T, along[frame, pair].T, (1, -1), strict=True):
        # The least movement of the ends that carries the crossing point there. The thinner limb moves more.
        levers = np.column_stack([1 - at, at])
        levers *= (sign * (1 - radius[limb] / reach[pair]) / (levers**2).sum(1))[:, None]
        np.add.at(moves, (frame[:, None], person[limb, None], ends[limb]), levers[..., None] * shift[:, None])
    return np.where(moves.any(-1, keepdims=True), keypoints + moves, np.nan)


def _sides(directions: Array, close: Array, step_s: float) -> Array:
    """[T, N]: -1 where a pair is on the wrong side, and otherwise 1."""
    passed = close[:-1] & close[1:] & ((directions[:-1] * directions[1:]).sum(-1) < -0.5)
    side = np.ones(close.shape)
    for pair in np.flatnonzero(passed.sum(0) > 1):
        passes = (np.flatnonzero(passed[:, pair]) + 1).tolist()
        while len(passes) > 1:
            wrong = slice(passes.pop(0), passes[0])
            if (wrong.stop - wrong.start) * step_s <= LONGEST_S and close[wrong, pair].all():
                side[wrong, pair] = -1
                passes.pop(0)
    return side


def _closest(a: Array, b: Array) -> tuple[Array, Array]:
    """For the lines through segments [..., 2, 3]: how far along each [..., 2] they are closest, and a minus b there."""
    u, v, offset = a[..., 1, :] - a[..., 0, :], b[..., 1, :] - b[..., 0, :], b[..., 0, :] - a[..., 0, :]
    normal = np.cross(u, v)
    normal = normal / ((normal**2).sum(-1, keepdims=True) + 1e-12)
    along = np.stack([(np.cross(offset, v) * normal).sum(-1), (np.cross(offset, u) * normal).sum(-1)], -1)
    return along, along[..., :1] * u - along[..., 1:] * v - offset
