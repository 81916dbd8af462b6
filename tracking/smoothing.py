"""The paper's refinement of a person's 3D keypoints over time: steady motion, constant bones, left like right."""

import numpy as np

from ..base import Array
from ..geometry import length, unit
from ..geometry.chain import ACCELERATION, Chain, runs, windows
from ..geometry.skeleton import BONES, LIMBS, MIRROR, mean_known, median_known

ACCELERATION_M_S2 = 10.0
LIMB_M, OTHER_BONE_M = 0.015, 0.03
"""How much a bone's length may change. The detector's joints slide on the body, so even limbs need some."""
SOFT_BEYOND = 2.5
GUESS_M = 0.5
"""How far an unseen keypoint may be from where it is first guessed."""
LONGEST_BRIDGE_S = 1.0
"""Someone who is lost for longer is absent, not interpolated."""
STEPS = 4
WINDOW, MARGIN = 400, 30


def bone_lengths(keypoints: Array) -> Array:
    """The length of each of `BONES` in frames [T, K, 3], left and right pooled; NaN for one that was never seen."""
    sides = np.concatenate([keypoints, keypoints[:, MIRROR]])
    return median_known(length(sides[:, BONES[:, 0]] - sides[:, BONES[:, 1]]), 0)


def smooth_take(keypoints: Array, covariance: Array, step_s: float) -> Array:
    """One person's keypoints [T, K, 3], smoothed by their covariance [T, K, 3, 3], with short absences bridged."""
    smoothed, lengths = np.full_like(keypoints, np.nan), bone_lengths(keypoints)
    present = np.any(np.isfinite(keypoints[..., 0]), 1)
    for gap in runs(~present):
        present[gap] = gap.start > 0 and gap.stop < len(present) and gap.stop - gap.start < LONGEST_BRIDGE_S / step_s
    for run in runs(present):
        smoothed[run] = _smooth(keypoints[run], covariance[run], lengths, step_s)
    return smoothed


def _smooth(keypoints: Array, covariance: Array, lengths: Array, step_s: float) -> Array:
    """Smooth an unbroken run of frames [T, K, 3] and fill its gaps. A keypoint that was never seen stays NaN."""
    smoothed = np.full_like(keypoints, np.nan)
    ever = np.flatnonzero(np.isfinite(keypoints[..., 0]).any(0))
    usable = np.isin(BONES, ever).all(1) & np.isfinite(lengths)
    bones, sigma = (
        np.searchsorted(ever, BONES[usable]),
        np.where(np.arange(len(BONES)) < len(LIMBS), LIMB_M, OTHER_BONE_M),
    )
    measured, guess = keypoints[:, ever], _filled(keypoints[:, ever])
    for frames, kept in windows(len(keypoints), WINDOW, MARGIN):
        seen = np.isfinite(measured[frames, :, 0])
        information = np.tile(np.eye(3) / GUESS_M**2, (*seen.shape, 1, 1))
        information[seen] = np.linalg.inv(covariance[frames][:, ever][seen])
        points = guess[frames]
        for _ in range(STEPS):
            points = points + _step(points, guess[frames], information, bones, lengths[usable], sigma[usable], step_s)
        smoothed[kept, ever] = points[kept.start - frames.start : kept.stop - frames.start]
    return smoothed


def _filled(keypoints: Array) -> Array:
    """Unseen keypoints carried along with the rest of the person."""

    def bridged(values: Array) -> Array:
        known = np.flatnonzero(np.isfinite(values[:, 0]))
        return np.stack([np.interp(np.arange(len(values)), known, axis[known]) for axis in values.T], 1)

    usual = mean_known(keypoints - mean_known(keypoints, 1)[:, None], 0)
    centre = bridged(mean_known(keypoints - usual, 1))
    return np.stack([centre + bridged(point - centre) for point in keypoints.swapaxes(0, 1)], 1)


def _step(
    points: Array, targets: Array, information: Array, bones: Array, lengths: Array, sigma: Array, step_s: float
) -> Array:
    frames, count = points.shape[:2]
    pull = np.einsum("tkij,tkj->tki", information, points - targets)
    weight = 1 / (1 + (pull * (points - targets)).sum(-1, keepdims=True) / SOFT_BEYOND**2)

    vectors = points[:, bones[:, 0]] - points[:, bones[:, 1]]
    ends = np.eye(count)[bones[:, 0]] - np.eye(count)[bones[:, 1]]
    rows = (ends[..., None] * (unit(vectors) / sigma[:, None])[:, :, None]).reshape(frames, len(bones), 3 * count)
    hessian = rows.mT @ rows
    hessian.reshape(frames, count, 3, count, 3)[:, range(count), :, range(count)] += (
        weight[..., None] * information
    ).swapaxes(0, 1)
    stretch = (length(vectors) - lengths) / sigma
    chain = Chain(hessian, (weight * pull).reshape(frames, -1) + np.einsum("tbd,tb->td", rows, stretch))

    usual_m = ACCELERATION_M_S2 * step_s**2
    # A landing or a throw is far sharper than usual, so the penalty eases where the motion is.
    allowed_m = np.hypot(usual_m, length(np.diff(points, 2, axis=0)) / SOFT_BEYOND).repeat(3, 1)
    chain.add_difference(ACCELERATION, points.reshape(frames, -1), None, allowed_m)
    return chain.solve().reshape(points.shape)
