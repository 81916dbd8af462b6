"""The penetration term: vertices that are inside another body are drawn to its skin."""

import numpy as np

from ..base import Array
from .distance import signed_distance

NEAR_M = 0.03


def distance_to_others(vertices: Array, faces: Array, person: int, chosen: Array) -> tuple[Array, Array, Array]:
    """For the chosen vertices [N] of one of the bodies [P, V, 3], which are NaN if absent: the signed distance to
    the nearest other body, the direction out of it [N, 3], and who it is. Past `NEAR_M` it is infinite, to person -1.
    """
    points = vertices[person, chosen]
    distance, direction, partner = np.full(len(points), np.inf), np.zeros_like(points), np.full(len(points), -1)
    for other, mesh in enumerate(vertices):
        if other == person:
            continue
        near = np.flatnonzero(_near(points, mesh))
        if len(near):
            gaps, outwards = signed_distance(points[near], mesh, faces)
            nearer = gaps < np.minimum(distance[near], NEAR_M)
            at = near[nearer]
            distance[at], direction[at], partner[at] = gaps[nearer], outwards[nearer], other
    return distance, direction, partner


def _near(points: Array, mesh: Array) -> Array:
    return ((points > mesh.min(0) - NEAR_M) & (points < mesh.max(0) + NEAR_M)).all(1)


def walls(vertices: Array, faces: Array, person: int, chosen: Array, share: float = 1.0) -> tuple[Array, Array, Array]:
    """The chosen vertices that are in or near another body, and the planes that they should stay outside:
    indices [N], points [N, 3] and unit normals [N, 3]. `share` is the part of the overlap that this body gives up.
    """
    distance, direction, _ = distance_to_others(vertices, faces, person, chosen)
    near = np.isfinite(distance)
    gap = np.where(distance[near] < 0, share * distance[near], distance[near])
    return chosen[near], vertices[person, chosen[near]] - gap[:, None] * direction[near], direction[near]
