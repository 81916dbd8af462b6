"""Which 2D poses, over all views of one instant, show the same person, and where that person is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base import Array
from .rig import Camera
from .skeleton import KEYPOINTS, LIMB_JOINTS, LIMBS, MIRROR, indices, stick_points
from .transforms import length
from .triangulation import Triangulation, ray_distance, triangulate

LEAST_CONFIDENCE = 0.1
FAR_M = 0.4
"""A keypoint further than this from a ray is simply wrong, and counts no worse for being further."""
SAME_PERSON_M = 0.15
"""The mean distance from its rays within which a pose supports a person that other views propose."""
LIMB_M = (0.12, 0.7)
PAIRS_TRIED = 40
_COMPARED = indices("nose", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_IS_LEG = np.isin(range(len(KEYPOINTS)), indices("hip", "knee", "ankle", "big_toe", "small_toe", "heel"))


@dataclass(frozen=True, eq=False)
class Sightings:
    """N poses in each of C views. Views that have fewer are padded with poses of no confidence."""

    origins: Array
    """[C, 3]"""
    poses: Array
    """[C, N, K, 3]: x, y, confidence."""
    rays: Array
    """[C, N, K, 3]"""
    confidence: Array
    """[C, N, K], zero where there is no ray."""

    @classmethod
    def of(cls, cameras: Sequence[Camera], poses: Sequence[Array]) -> Self:
        """From each view's poses [N, K, 3]. One more blank pose is added, so that the index -1 means none."""
        padded = np.tile([np.nan, np.nan, 0.0], (len(cameras), max(map(len, poses)) + 1, len(KEYPOINTS), 1))
        for view, found in zip(padded, poses, strict=True):
            view[: len(found)] = found
        rays = np.array([camera.rays(view[..., :2]) for camera, view in zip(cameras, padded, strict=True)])
        confidence = np.where(np.isfinite(rays[..., 0]) & (padded[..., 2] >= LEAST_CONFIDENCE), padded[..., 2], 0)
        return cls(np.array([camera.centre for camera in cameras]), padded, rays, confidence)

    def gaps(self, people: Array) -> Array:
        """[P, C, N]: the mean distance of people [P, K, 3] from each pose's rays, or `FAR_M` with too few to tell."""
        points = people[:, None, None, _COMPARED]
        gaps = []
        for order in (_COMPARED, MIRROR[_COMPARED]):
            apart = np.minimum(ray_distance(self.origins[:, None, None], self.rays[:, :, order], points), FAR_M)
            weights = self.confidence[:, :, order] * np.isfinite(apart)
            mean = np.nansum(weights * apart, -1) / np.maximum(weights.sum(-1), 1e-9)
            gaps.append(np.where((weights > 0).sum(-1) >= 3, mean, FAR_M))
        return np.minimum(*gaps)

    def locate(
        self, chosen: Array, expected: Array | None = None, drift: Array | None = None
    ) -> tuple[Triangulation, Array]:
        """Triangulate P people from their poses' numbers [P, C], mending views that mistook left for right.

        `drift` [P, K, C, 3] is how far each keypoint had moved on when each view's picture was taken.
        Also returns the mended poses [P, C, K, 3].
        """
        views = np.arange(len(self.origins))
        rays, confidence = self.rays[views, chosen].swapaxes(1, 2), self.confidence[views, chosen].swapaxes(1, 2)
        origins = self.origins if drift is None else self.origins - drift
        found = triangulate(origins, rays, confidence, expected=expected)
        reference = found.points if expected is None else np.where(np.isnan(found.points), expected, found.points)
        straight, mirrored = (
            np.minimum(ray_distance(origins, each, reference[:, :, None]), FAR_M / 2)
            for each in (rays, rays[:, MIRROR])
        )
        flipped = np.zeros(confidence.shape, bool)
        for half in (_IS_LEG, ~_IS_LEG):
            flipped[:, half] = np.nansum((straight - 1.5 * mirrored)[:, half], 1, keepdims=True) > 0
        poses = self.poses[views, chosen]
        if not flipped.any():
            return found, poses
        rays, confidence = (
            np.where(flipped[..., None], rays[:, MIRROR], rays),
            np.where(flipped, confidence[:, MIRROR], confidence),
        )
        poses = np.where(flipped.swapaxes(1, 2)[..., None], poses[:, :, MIRROR], poses)
        return triangulate(origins, rays, confidence, expected=expected), poses


def match(sightings: Sightings, expected: Array, within_m: Array) -> Array:
    """[P, C]: the pose in each view of each person expected at [P, K, 3], or -1 if none is within reach [P]."""
    gain = np.maximum(within_m[:, None, None] - sightings.gaps(expected), 0) / within_m[:, None, None]
    # Of a whole pose and a fragment of the same person, the whole one should win.
    gain *= np.sqrt(sightings.confidence[..., _COMPARED].mean(-1))
    chosen = np.full(gain.shape[:2], -1)
    for view in range(gain.shape[1]):
        people, poses = linear_sum_assignment(gain[:, view], maximize=True)
        chosen[people, view] = np.where(gain[people, view, poses] > 0, poses, -1)
    return chosen


def group(sightings: Sightings, taken: Array | None = None) -> Array:
    """[P, C]: new people among the poses that no known person [P, C] has taken, the best supported first."""
    strength = sightings.confidence[..., _COMPARED].mean(-1) * ((sightings.confidence[..., _COMPARED] > 0).sum(-1) > 5)
    views = np.arange(len(strength))
    if taken is not None:
        strength[views, taken] = 0
    people = []
    while len(pairs := _likeliest_pairs(sightings, strength > 0)):
        view, pose = np.divmod(pairs, strength.shape[1])
        rays, confidence = sightings.rays[view, pose].swapaxes(1, 2), sightings.confidence[view, pose].swapaxes(1, 2)
        proposed = triangulate(sightings.origins[view][:, None], rays, confidence).points
        support = strength * np.maximum(1 - sightings.gaps(proposed) / SAME_PERSON_M, 0)
        limbs = length(proposed[:, LIMBS[:, 0]] - proposed[:, LIMBS[:, 1]])
        human = ((limbs > LIMB_M[0]) & (limbs < LIMB_M[1])).sum(1) - 2 * (
            (limbs <= LIMB_M[0]) | (limbs >= LIMB_M[1])
        ).sum(1)
        score = support.max(2).sum(1) * ((support.max(2) > 0).sum(1) >= 2) * np.clip(human - 2, 0, 4)
        if score.max() <= 0:
            break
        best = support[score.argmax()]
        people.append(np.where(best.max(1) > 0, best.argmax(1), -1))
        strength[views, people[-1]] = 0
    return np.array(people, int).reshape(-1, len(views))


def _likeliest_pairs(sightings: Sightings, free: Array) -> Array:
    """[M, 2], flat indices of the free poses in different views whose rays pass closest to each other."""
    view, pose = np.nonzero(free)
    a, b = np.nonzero(view[:, None] < view)
    rays, confidence = sightings.rays[view, pose][:, _COMPARED], sightings.confidence[view, pose][:, _COMPARED]
    across = np.cross(rays[a], rays[b])
    baseline = sightings.origins[view[a]] - sightings.origins[view[b]]
    apart = np.abs(np.einsum("mki,mi->mk", across, baseline)) / np.maximum(length(across), 1e-6)
    agreement = np.nansum(np.sqrt(confidence[a] * confidence[b]) * np.maximum(1 - apart / SAME_PERSON_M, 0), 1)
    best = np.argsort(-agreement)[: min(PAIRS_TRIED, (agreement > 1).sum())]
    flat = view * free.shape[1] + pose
    return np.stack([flat[a[best]], flat[b[best]]], 1)


def apart_m(a: Array, b: Array) -> Array:
    """The mean distance between people [..., K, 3] over the keypoints that both have; infinite if there are none."""
    gaps = length(a[..., _COMPARED, :] - b[..., _COMPARED, :])
    count = np.isfinite(gaps).sum(-1)
    return np.where(count > 0, np.nansum(gaps, -1) / np.maximum(count, 1), np.inf)


def gap_m(points: Array, people: Sequence[Array] | Array) -> Array:
    """How far points [N, 3] are from the nearest skeleton of the people [P, K, 3]; infinite if there are none."""
    bones = stick_points(np.reshape(people, (-1, len(KEYPOINTS), 3))).reshape(-1, 3)
    return np.fmin.reduce(length(points[:, None] - bones), 1, initial=np.inf)


def novelty(person: Array, people: Sequence[Array]) -> float:
    """The share of a person's known limb joints that are on none of the other people."""
    joints = person[LIMB_JOINTS]
    return float((gap_m(joints[np.isfinite(joints[:, 0])], people) > 0.12).mean())
