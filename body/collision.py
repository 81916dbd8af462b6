"""The penetration term: vertices that are inside another body are drawn out to its skin."""

import numpy as np

from ..base import Array
from .distance import signed_distance
from .model import BodyModel
from .solver import Planes

NEAR_M = 0.015


def distance_to_others(
    vertices: Array, faces: Array, person: int, chosen: Array, within_m: float
) -> tuple[Array, Array]:
    """For the chosen vertices [N] of one of the bodies [P, V, 3], which are NaN if absent: the signed distance to
    the nearest other body, infinite if over `within_m`, and the direction [N, 3] away from it.
    """
    points = vertices[person, chosen]
    distance, direction = np.full(len(points), np.inf), np.zeros_like(points)
    for mesh in np.delete(vertices, person, 0):
        axes = np.ascontiguousarray(mesh.T)
        near = np.flatnonzero(((points > axes.min(1) - within_m) & (points < axes.max(1) + within_m)).all(1))
        if len(near):
            gaps, outwards = signed_distance(points[near], mesh, faces)
            nearer = gaps < np.minimum(distance[near], within_m)
            distance[near[nearer]], direction[near[nearer]] = gaps[nearer], outwards[nearer]
    return distance, direction


def pressing(vertices: Array, model: BodyModel, person: int, give_m: float) -> Planes:
    """The term that keeps one of the bodies [T, P, V, 3] out of the others. Each gives up half of an overlap."""
    chosen = model.even_vertices
    distance, direction = (
        np.array(part)
        for part in zip(
            *(distance_to_others(each, model.faces, person, chosen, NEAR_M) for each in vertices), strict=True
        )
    )
    deepest = np.argsort(distance, 1)[:, : np.isfinite(distance).sum(1).max()]
    frames = np.arange(len(vertices))[:, None]
    gaps, direction = np.nan_to_num(distance[frames, deepest], posinf=0), direction[frames, deepest]
    walls = vertices[frames, person, chosen[deepest]] - np.maximum(gaps, gaps / 2)[..., None] * direction
    return Planes.of(chosen[deepest], walls, direction / give_m, soft_beyond=1.5, one_sided=True)
