"""The keypoints that every stage speaks: COCO-17, then six on the feet and four knuckles."""

import numpy as np

from ..base import Array


def _both(*names: str) -> list[str]:
    return [f"{side}_{name}" for name in names for side in ("left", "right")]


KEYPOINTS = (
    "nose",
    *_both("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"),
    *_both("big_toe", "small_toe", "heel", "index", "pinky"),
)
COCO = slice(0, 17)
LIMB_JOINTS = slice(5, 17)
LAYOUTS = {
    17: list(range(17)),  # COCO-17
    25: [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11, 19, 22, 20, 23, 21, 24],  # BODY_25
    26: [*range(17), *range(20, 26)],  # HALPE-26
    133: [*range(17), 17, 20, 18, 21, 19, 22, 96, 117, 108, 129],  # COCO-WholeBody
}
"""Where our first keypoints are in another detector's list, by the length of that list."""


def indices(*names: str) -> list[int]:
    """Where the named keypoints are. A name with no side stands for the left one, then the right."""
    return [KEYPOINTS.index(full) for name in names for full in ([name] if name in KEYPOINTS else _both(name))]


SHOULDERS, HIPS = indices("shoulder"), indices("hip")
TORSO = SHOULDERS + HIPS
MIRROR = np.array([0, *(k + 1 if k % 2 else k - 1 for k in range(1, len(KEYPOINTS)))])
"""Each keypoint's twin on the other side."""
LIMB_OF = np.full(len(KEYPOINTS), -1)
"""Which of the two arms and two legs carries each keypoint; -1 on the head and torso."""
LIMB_OF[indices("elbow", "wrist", "index", "pinky")] = [0, 1] * 4
LIMB_OF[indices("knee", "ankle", "big_toe", "small_toe", "heel")] = [2, 3] * 5


def _pairs(*pairs: tuple[str, str]) -> list[tuple[int, int]]:
    return [(a, b) for start, end in pairs for a, b in zip(indices(start), indices(end), strict=True)]


LIMBS = np.array(_pairs(("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")))
STICKS = np.array([*LIMBS, *_pairs(("shoulder", "hip"), ("eye", "ear")), SHOULDERS, HIPS, (0, 1), (0, 2)])
"""The lines of a drawn skeleton."""
BONES = np.array(
    [
        *STICKS,
        *_pairs(("ankle", "big_toe"), ("ankle", "small_toe"), ("ankle", "heel"), ("heel", "big_toe")),
        *_pairs(("wrist", "index"), ("wrist", "pinky"), ("shoulder", "ear")),
        indices("ear"),
    ]
)
"""Pairs of keypoints that keep their distance, exactly (`LIMBS`) or roughly. They join every keypoint to the rest."""


def mean_known(values: Array, axis: int) -> Array:
    """The mean that skips NaN, and is NaN, without a warning, where nothing is known."""
    count = np.isfinite(values).sum(axis)
    return np.nansum(values, axis) / np.where(count > 0, count, np.nan)


def median_known(values: Array, axis: int) -> Array:
    """The median that does the same."""
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis), np.nan)


def stick_points(keypoints: Array) -> Array:
    """Points [..., N, 3] along the skeletons of people [..., K, 3]."""
    start, end = keypoints[..., STICKS[:, 0], :], keypoints[..., STICKS[:, 1], :]
    return np.concatenate([start + along * (end - start) for along in (0, 1 / 3, 2 / 3, 1)], -2)


def middle(keypoints: Array) -> Array:
    """Where people [..., K, 3] are: the mean of their known torso points, [..., 3]."""
    return mean_known(keypoints[..., TORSO, :], -2)
