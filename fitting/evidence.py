"""What tracks say about a body of any topology, as terms for the solver."""

import numpy as np
from scipy.spatial import KDTree

from ..base import Array
from ..body import Planes, Pose, Posed, Shaped, Targets, first_pose, settle, vertex_normals
from ..geometry import unit
from ..tracking import Tracks
from ..tracking.outline import EDGE_SOFT_BEYOND

MODEL_M = 0.008
"""How far a tracked keypoint is from the model's own, however well it was seen."""
FILLED_IN_M = 0.06
NORMAL_M = 0.04
"""In matching a point of an outline to a vertex, normals a radian apart count as this distance."""


def keypoint_term(tracks: Tracks, person: int, frames: slice | Array) -> Targets:
    covariance = tracks.covariance[frames, person].astype(float)
    covariance = np.where(np.isfinite(covariance), covariance, FILLED_IN_M**2 * np.eye(3)) + MODEL_M**2 * np.eye(3)
    return Targets.of(tracks.keypoints[frames, person], covariance)


def outline_term(tracks: Tracks, person: int, frames: slice | Array, body: Posed) -> Planes:
    """Each point of the outlines holds the nearest vertex that faces the same way."""
    points, normals = np.split(np.nan_to_num(tracks.outline[frames, person]), 2, -1)
    nearest = np.zeros(points.shape[:2], int)
    if points.size:
        skin = body.vertices.numpy()
        skin = np.concatenate([skin, NORMAL_M * vertex_normals(skin, body.shaped.model.faces)], -1)
        wanted = np.concatenate([points, NORMAL_M * unit(normals)], -1)
        for frame in range(len(skin)):
            nearest[frame] = KDTree(skin[frame], balanced_tree=False, compact_nodes=False).query(wanted[frame])[1]
    return Planes.of(nearest, points, normals, EDGE_SOFT_BEYOND)


def starting_body(shaped: Shaped, tracks: Tracks, person: int, frames: slice | Array) -> Posed:
    """The pose that tracking left, or else one in closed form, moved onto the keypoints."""
    keypoints, tracked = tracks.keypoints[frames, person], tracks.rotations[frames, person]
    rotations = first_pose(shaped, keypoints).rotation_vectors()
    rotations = np.where(np.isfinite(tracked), tracked, rotations)
    at_origin = shaped.posed(Pose.from_vectors(rotations, np.zeros((len(rotations), 3))))
    shift = np.nanmean(keypoints - at_origin.keypoints.numpy(), 1)
    return settle(shaped.posed(Pose.from_vectors(rotations, shift)), [keypoint_term(tracks, person, frames)], 4)
