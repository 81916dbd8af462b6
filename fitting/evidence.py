"""What tracks say about a body of any topology, as terms for the solver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..base import Array
from ..body import Planes, Pose, Posed, Shaped, Targets, first_pose, settle
from ..body.matching import nearest_vertices
from ..geometry import Rig, ray_distance
from ..tracking import Tracks
from ..tracking.outline import EDGE_SOFT_BEYOND

MODEL_M = 0.002
"""How far a tracked keypoint is from the model's own, however well it was seen."""
VIEW_SHARE = 0.8
"""Tracking hands on a sample of the points on a person's outlines. One view finds about this share of that many."""
FILLED_IN_M = 0.06
RAY_M, HABIT_M = 0.03, 0.03
"""The error of one confident 2D keypoint, and the part of it that all views share: the detector's own habits."""


def keypoint_term(tracks: Tracks, person: int, frames: slice | Array) -> Targets:
    covariance = tracks.covariance[frames, person].astype(float)
    covariance = np.where(np.isfinite(covariance), covariance, FILLED_IN_M**2 * np.eye(3)) + MODEL_M**2 * np.eye(3)
    return Targets.of(tracks.keypoints[frames, person], covariance)


@dataclass(frozen=True, eq=False)
class Rays:
    """The 2D keypoints of all views, even one that no other view confirms, over a window of frames."""

    frames: slice
    origins: Array
    """[T, C, 3]"""
    directions: Array
    """[T, P, C, K, 3]"""
    confidence: Array
    lag: Array
    """[T, P, C, K], in frames."""

    @classmethod
    def of(cls, tracks: Tracks, rig: Rig, lag_s: Array, frames: slice) -> Self:
        cameras, poses = list(map(rig.at, tracks.time_s[frames], lag_s[frames])), tracks.poses2d[frames]
        rays = np.array(
            [[each.rays(poses[t, :, n, :, :2]) for n, each in enumerate(now)] for t, now in enumerate(cameras)]
        )
        origins, rays = np.array([[each.centre for each in now] for now in cameras]), rays.swapaxes(1, 2)
        confidence = np.where(np.isfinite(rays[..., 0]), poses[..., 2], 0)
        rows_s = np.stack([each.pixel_lag_s(poses[:, :, n, :, :2]) for n, each in enumerate(cameras[0])], 2)
        lag = (np.nan_to_num(lag_s[frames])[:, None, :, None] + rows_s) / tracks.step_s
        return cls(frames, origins, np.nan_to_num(rays), confidence, lag)

    def term(self, person: int, frames: slice, body: Posed) -> Targets:
        """The rays that pass near each keypoint, summed into one target for it."""
        points, rays = body.keypoints.double().numpy(), self.directions[frames, person]
        moving = np.gradient(points, axis=0) if len(points) > 1 else 0 * points
        origins = self.origins[frames, :, None] - self.lag[frames, person, ..., None] * moving[:, None]
        weight = self.confidence[frames, person] / RAY_M**2
        weight = weight / (1 + (ray_distance(origins, rays, points[:, None]) / (2 * RAY_M)) ** 2) ** 2
        across = weight[..., None, None] * (np.eye(3) - rays[..., None] * rays[..., None, :])
        covariance = np.linalg.inv(across.sum(1) + np.eye(3))
        shift = covariance @ (across @ (origins - points[:, None])[..., None]).sum(1)
        return Targets.of(points + shift[..., 0], covariance + HABIT_M**2 * np.eye(3))


def outline_term(tracks: Tracks, person: int, frames: slice | Array, body: Posed) -> Planes:
    """Each point of the outlines holds the nearest vertex that faces the same way."""
    points, normals = np.split(np.nan_to_num(tracks.outline[frames, person]), 2, -1)
    nearest = np.zeros(points.shape[:2], int)
    for frame, skin in enumerate(body.vertices.numpy() if points.size else ()):
        nearest[frame] = nearest_vertices(skin, body.shaped.model.faces, points[frame], normals[frame])
    weight = (VIEW_SHARE * tracks.boxes.shape[2]) ** 0.5
    return Planes.of(nearest, points, weight * normals, weight * EDGE_SOFT_BEYOND)


def starting_from(estimates: Sequence[Array | None], tracks: Tracks) -> Tracks:
    """The tracks with each subject's estimates [T, 21 or 23, 3], where there are any, as the pose to start from."""
    rotations = tracks.rotations.copy()
    for person, given in enumerate(estimates):
        if given is not None:
            own = rotations[:, person, 1 : 1 + given.shape[1]]
            own[:] = np.where(np.isfinite(given).all(-1, keepdims=True), given, own)
    return replace(tracks, rotations=rotations)


def starting_body(shaped: Shaped, tracks: Tracks, person: int, frames: slice | Array) -> Posed:
    """The pose that tracking left, or else one in closed form, moved onto the keypoints."""
    keypoints, tracked = tracks.keypoints[frames, person], tracks.rotations[frames, person]
    rotations = first_pose(shaped, keypoints).rotation_vectors()
    rotations = np.where(np.isfinite(tracked), tracked, rotations)
    at_origin = shaped.posed(Pose.from_vectors(rotations, np.zeros((len(rotations), 3))))
    shift = np.nanmean(keypoints - at_origin.keypoints.numpy(), 1)
    return settle(shaped.posed(Pose.from_vectors(rotations, shift)), [keypoint_term(tracks, person, frames)], 4)
