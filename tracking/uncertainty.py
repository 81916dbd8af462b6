"""How far a tracked keypoint may be from the truth, from the signs of trouble that tracking leaves."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..base import Array
from ..body import JOINTS
from ..geometry import length
from ..geometry.skeleton import KEYPOINTS
from .person import DETECTOR_M, TRACKED_M

LEAST_M, LOOSENESS, DISPUTE, SMOOTHED, ALIEN_M = 0.007, 1.35, 0.6, 3.0, 0.23
"""What each sign adds to the radius, in quadrature. They were fitted over rendered scenes with 4 to 20 cameras."""
LONGEST_DISPUTE_M = 0.15
STEADY_S = 0.1
"""Errors last, so each sign is blurred over this time."""
FILLED_IN_M, DRIFT_M_S = 0.03, 0.3
"""The error of a keypoint that no view measured, and how it grows with the time since one did."""
_MOVED_BY = {
    **dict.fromkeys(("nose", "eye", "ear"), ("head",)),
    "shoulder": ("collar", "shoulder"),
    "elbow": ("shoulder", "elbow"),
    **dict.fromkeys(("wrist", "index", "pinky"), ("elbow", "wrist", "hand")),
    "hip": ("pelvis", "hip"),
    "knee": ("hip", "knee"),
    **dict.fromkeys(("ankle", "toe", "heel"), ("knee", "ankle", "foot")),
}
_AROUND = np.array(
    [
        np.isin(JOINTS, [f"{side}{joint}" for joint in _MOVED_BY[words[-1]] for side in ("", f"{words[0]}_")])
        for words in (name.split("_") for name in KEYPOINTS)
    ]
)
"""[K, J]: the joints whose skin lies around each keypoint."""


def alien_excess(agreement: Array) -> Array:
    """[K]: how much more of the skin around each keypoint lies on the wrong colours than of the whole body."""
    seen, alien = agreement
    return np.maximum(_AROUND @ alien / (_AROUND @ seen + 1e-3) - alien.sum() / (seen.sum() + 1e-3), 0)


def uncertainty(
    smoothed: Array, found: Array, covariance: Array, triangulated: Array, alien: Array, step_s: float
) -> Array:
    """[T, P, K], the radius that holds the true keypoint 95 times in 100. `alien` is NaN where there is no video."""
    filmed, known = np.isfinite(alien), np.isfinite(found[..., 0])
    # A tracked body's covariance has a floor that does not vary. A detector's lacks the habits that all views share.
    variance = np.trace(covariance, axis1=-2, axis2=-1) + 3 * np.where(filmed, -(TRACKED_M**2), DETECTOR_M**2)
    looseness = np.where(known, np.sqrt(np.abs(variance)), FILLED_IN_M + DRIFT_M_S * step_s * _frames_from(known))
    signs = (
        np.full(known.shape, LEAST_M),
        LOOSENESS * looseness,
        DISPUTE * filmed * np.fmin(length(triangulated - smoothed), LONGEST_DISPUTE_M),
        np.where(filmed, SMOOTHED, 1) * np.nan_to_num(length(found - smoothed)),
        ALIEN_M * np.nan_to_num(alien),
    )
    present, blur = np.isfinite(smoothed[..., 0]), STEADY_S / step_s
    weight = gaussian_filter1d(1.0 * present, blur, axis=0)
    radius = length(np.stack([gaussian_filter1d(sign * present, blur, axis=0) for sign in signs], -1))
    return (radius / np.where(present, weight, np.nan)).astype(np.float32)


def _frames_from(known: Array) -> Array:
    """[T, ...]: how many frames away the nearest true one is."""
    ticks = np.arange(len(known)).reshape(-1, *[1] * (known.ndim - 1))
    since, until = (ticks - np.maximum.accumulate(np.where(each, ticks, -len(known))) for each in (known, known[::-1]))
    return np.minimum(since, until[::-1])
