"""Matching points to skin by place and by the way that both face."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..base import Array
from ..geometry import unit
from ..geometry.skeleton import KEYPOINTS
from .model import JOINTS, BodyModel, Pose
from .raster import vertex_normals
from .regressor import regressor
from .solver import Planes, Targets, likeliest_betas, settle, shape_evidence

NORMAL_M = 0.04
"""Normals a radian apart count as this distance."""
ROUNDS = 10


def nearest_vertices(skin: Array, faces: Array, points: Array, normals: Array) -> Array:
    """[N], for points [N, 3] with normals of any length."""
    placed = np.hstack([skin, NORMAL_M * vertex_normals(skin, faces)])
    tree: Any = KDTree(placed, balanced_tree=False, compact_nodes=False)
    return tree.query(np.hstack([points, NORMAL_M * unit(normals)]))[1]


def with_keypoints_of(reference: BodyModel, model: BodyModel) -> BodyModel:
    """The model with the reference's keypoints, found by fitting the reference to its joints and skin at rest.

    No vertex number is assumed, and a hip means the same place on every model, wherever its skeleton has that joint.
    """
    skin, joints = model.template, model.joint_regressor @ model.template
    normals, even = vertex_normals(skin, model.faces), np.unique(model.patches, return_index=True)[1]
    guess = np.array([joints[JOINTS.index(name)] if name in JOINTS else np.full(3, np.nan) for name in KEYPOINTS])
    shift = (joints - reference.shaped().joints.numpy()).mean(0)
    body = reference.shaped().posed(Pose.from_vectors(np.zeros((1, len(JOINTS), 3)), shift[None]))
    for turn in range(ROUNDS):
        nearest = nearest_vertices(body.vertices[0].numpy(), reference.faces, skin[even], normals[even])
        error_m = 0.1 * 0.7**turn
        terms = [
            Targets.of(guess[None], 0.02**2 * np.eye(3)),
            Planes.of(nearest[None], skin[None, even], normals[None, even] / error_m, 2),
        ]
        body = settle(reference.shaped(likeliest_betas(*shape_evidence(body, terms))).posed(body.pose), terms, 2)

    fitted = body.vertices[0].numpy()
    twin = nearest_vertices(skin, model.faces, fitted, vertex_normals(fitted, reference.faces))
    starts = (np.bincount(twin, weights, len(skin)) for weights in reference.keypoint_regressor)
    weights = [
        regressor(skin[None], point, start)
        for point, start in zip(body.keypoints.numpy().swapaxes(0, 1), starts, strict=True)
    ]
    return replace(model, keypoint_regressor=np.array(weights, np.float32))
