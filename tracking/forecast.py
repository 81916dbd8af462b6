"""Where a person's keypoints will be next: one Kalman filter a keypoint, as in the paper."""

import numpy as np
from filterpy.common import Q_discrete_white_noise
from filterpy.kalman import KalmanFilter

from ..base import Array

ACCELERATION_M_S2 = 15.0
FIRST_SPEED_M_S = 1.5
COASTING_S = 0.4
"""Speed dies away over about this time, so a keypoint that nobody sees stays near where it was."""


class Forecast:
    def __init__(self, step_s: float, points: Array, covariance: Array) -> None:
        """Start from points [K, 3], NaN where unknown, and their covariance [K, 3, 3]."""
        self._motion: Array = np.kron([[1, step_s], [0, np.exp(-step_s / COASTING_S)]], np.eye(3))
        self._noise: Array = np.kron(
            np.asarray(Q_discrete_white_noise(2, step_s, ACCELERATION_M_S2**2), float), np.eye(3)
        )
        self._filters: dict[int, KalmanFilter] = {}
        self._count = len(points)
        self.update(points, covariance)

    def predict(self) -> tuple[Array, Array]:
        """Step on by one frame. Returns the points [K, 3] and their covariance [K, 3, 3]."""
        points, covariance = np.full((self._count, 3), np.nan), np.full((self._count, 3, 3), np.nan)
        for keypoint, kalman in self._filters.items():
            kalman.predict()
            points[keypoint], covariance[keypoint] = kalman.x[:3], kalman.P[:3, :3]
        return points, covariance

    def update(self, points: Array, covariance: Array) -> None:
        for keypoint in np.flatnonzero(np.isfinite(points[:, 0])).tolist():
            if keypoint in self._filters:
                self._filters[keypoint].update(points[keypoint], covariance[keypoint])
                continue
            kalman = self._filters[keypoint] = KalmanFilter(dim_x=6, dim_z=3)
            kalman.F, kalman.Q, kalman.H = self._motion, self._noise, np.eye(3, 6)
            kalman.x, kalman.P = np.pad(points[keypoint], (0, 3)), FIRST_SPEED_M_S**2 * np.eye(6)
            kalman.P[:3, :3] = covariance[keypoint]

    @property
    def velocity(self) -> Array:
        """[K, 3] in metres a second, in the direction of stepping."""
        return np.array([self._filters[k].x[3:] if k in self._filters else np.zeros(3) for k in range(self._count)])
