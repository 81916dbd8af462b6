"""A person while the loop follows them: a body with fixed bones, its forecast, and what is learnt of their looks."""

import numpy as np

from ..base import Array
from ..body import BETAS, BodyModel, Posed, Targets, first_pose, settle
from ..body.solver import Term, keypoint_covariance, likeliest_betas, shape_evidence
from ..geometry import length
from ..geometry.skeleton import LIMB_JOINTS, LIMB_OF
from .colours import Palette
from .forecast import Forecast
from .trail import Sample, Trail

DETECTOR_M = 0.015
"""How far a detector's idea of a joint is from a body model's. More views do not average it away."""
TRACKED_M = 0.006
"""Likewise for the tracked body and the real one."""
LOST_LIMB_M = 0.12
SHAPE_PRIOR = 4.0
"""Firmer than in fitting: a body that swells onto a wall of its own colour then finds its edges there."""


def detected(sample: Sample, soft_beyond: float = 2.5) -> Targets:
    return Targets.of(sample.keypoints[None], sample.covariance[None] + DETECTOR_M**2 * np.eye(3), soft_beyond)


class Person:
    def __init__(self, model: BodyModel, sample: Sample) -> None:
        """Start from triangulated keypoints."""
        shaped = model.shaped()
        self.body = settle(shaped.posed(first_pose(shaped, sample.keypoints[None])), [detected(sample)], 10)
        self.trail, self.palette = Trail(), Palette()
        self.unseen_s = 0.0
        self._forecast: Forecast | None = None
        self._shape_matrix, self._shape_vector, self._shape_frames = np.zeros((BETAS, BETAS)), np.zeros(BETAS), 0

    def resume(self, tick: int, step_s: float) -> None:
        """Go back to a frame of the trail, at rest."""
        sample = self.trail.samples[tick]
        self.body, self.unseen_s = self.at(tick) or self.body, 0.0
        self._forecast = Forecast(step_s, sample.keypoints, sample.covariance)

    def predict(self, moving: bool) -> Targets:
        """Move the body on by one frame. Returns the forecast as a term, to hold what no view sees."""
        if self._forecast is None or not moving:
            return Targets.of(self.body.keypoints.numpy(), 0.1**2 * np.eye(3))
        points, covariance = self._forecast.predict()
        self.body = settle(self.body, [Targets.of(points[None], TRACKED_M**2 * np.eye(3), np.inf)], 2)
        return Targets.of(points[None], covariance[None])

    def heed(self, sample: Sample, forecast: Term) -> None:
        """Move towards triangulated keypoints, though not far."""
        self.body = settle(self.body, [forecast, detected(sample, 5)], 3)

    def elsewhere(self, sample: Sample) -> Array | None:
        """The keypoints with each limb that several views put far from the body moved there, if there is one."""
        now = self.body.keypoints[0].numpy()
        far = (length(sample.keypoints - now) > LOST_LIMB_M) & (LIMB_OF >= 0)
        far &= sample.support.sum(1) >= min(3, sample.support.shape[1] - 1)
        if not far[LIMB_JOINTS].any():
            return None
        moved = np.isin(LIMB_OF, LIMB_OF[LIMB_JOINTS][far[LIMB_JOINTS]])
        return np.where(moved[:, None], sample.keypoints, now)

    def update(self, terms: list[Term]) -> tuple[Array, Array]:
        """Take the body as this frame's measurement. Returns its keypoints [K, 3] and their covariance."""
        keypoints = self.body.keypoints[0].double().numpy()
        covariance = keypoint_covariance(self.body, terms)[0] + TRACKED_M**2 * np.eye(3)
        if self._forecast is not None:
            self._forecast.update(keypoints, covariance)
        return keypoints, covariance

    def learn_shape(self, terms: list[Term], afresh: bool) -> None:
        matrix, vector = shape_evidence(self.body, terms)
        self._shape_frames = 1 if afresh else self._shape_frames + 1
        rate = max(1 / self._shape_frames, 0.03)
        self._shape_matrix += rate * (matrix - self._shape_matrix)
        self._shape_vector += rate * (vector - self._shape_vector)
        shaped = self.body.shaped.model.shaped(likeliest_betas(self._shape_matrix, self._shape_vector, SHAPE_PRIOR))
        held = Targets.of(self.body.keypoints.numpy(), TRACKED_M**2 * np.eye(3))
        self.body = settle(shaped.posed(self.body.pose), [held], 1)

    def at(self, tick: int) -> Posed | None:
        """The body in a frame that has been tracked."""
        sample = self.trail.samples.get(tick)
        return self.body.shaped.posed(sample.filmed.pose) if sample and sample.filmed else None
