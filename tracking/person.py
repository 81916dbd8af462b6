"""A person while the loop follows them: a body with fixed bones, its forecast, and what is learnt of their looks."""

import numpy as np

from ..base import Array
from ..body import BETAS, BodyModel, Posed, Targets, first_pose, settle
from ..body.solver import Term, keypoint_covariance, likeliest_betas, shape_evidence
from ..geometry import length
from .association import gap_m
from .colours import Palette
from .forecast import Forecast
from .trail import Sample, Trail

DETECTOR_M = 0.015
"""How far a detector's idea of a joint is from a body model's. More views do not average it away."""
TRACKED_M = 0.006
"""Likewise for the tracked body and the real one."""
LOST_LIMB_M = 0.12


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

    def heed(self, sample: Sample, forecast: Term, others: Array) -> None:
        """Move towards triangulated keypoints. A limb that was lost jumps to where most views agree that it is,
        unless that is on one of the other people [P, K, 3].
        """
        posed = (sample.poses2d[..., 2] > 0).any(1).sum()
        agreed = sample.support.sum(1) >= max(3, posed / 2)
        far = length(sample.keypoints - self.body.keypoints[0].numpy()) > LOST_LIMB_M
        terms = [forecast, detected(sample, 5)]
        if (found := agreed & far & (gap_m(sample.keypoints, others) > LOST_LIMB_M / 2)).any():
            terms.append(
                Targets.of(np.where(found[:, None], sample.keypoints, np.nan)[None], DETECTOR_M**2 * np.eye(3), np.inf)
            )
        self.body = settle(self.body, terms, 6 if found.any() else 3)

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
        shaped = self.body.shaped.model.shaped(likeliest_betas(self._shape_matrix, self._shape_vector))
        held = Targets.of(self.body.keypoints.numpy(), TRACKED_M**2 * np.eye(3))
        self.body = settle(shaped.posed(self.body.pose), [held], 1)

    def at(self, tick: int) -> Posed | None:
        """The body in a frame that has been tracked."""
        sample = self.trail.samples.get(tick)
        return self.body.shaped.posed(sample.filmed.pose) if sample and sample.filmed else None
