"""How far a tracked keypoint may be from the truth."""

import numpy as np

from ..base import Array


def uncertainty(smoothed: Array, found: Array, covariance: Array, triangulated: Array, step_s: float) -> Array:
    return np.sqrt(np.trace(covariance, axis1=-2, axis2=-1))
