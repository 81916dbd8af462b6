"""How far bodies lie inside each other, by the paper's three measures."""

from concurrent.futures import Executor
from itertools import combinations

import numpy as np

from ..base import Array
from ..body.distance import Surface
from ..body.model import tensor
from ..geometry import length
from .bodies import Bodies

CELL_M = 0.008
FRAMES_MEASURED = 6
"""Volumes are costly, so they are measured in the frames that a rough estimate puts first."""


def overlap(vertices: Array, faces: Array, distance: Array) -> tuple[float, float, float]:
    """Depth, area and a rough volume, from bodies [P, V, 3] and each vertex's signed distance to the others."""
    depth = np.maximum(-distance, 0)
    person, face = np.nonzero((depth[:, faces] > 0).any(-1))
    corners, depths = vertices[person[:, None], faces[face]], depth[person[:, None], faces[face]]
    areas = length(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])) / 2
    return float(depth.max()), float(areas @ (depths > 0).mean(1)), float(areas @ depths.mean(1)) / 2


def worst_iou(bodies: Bodies, rough_m3: Array, pool: Executor) -> float:
    frames = [frame for frame in np.argsort(-rough_m3)[:FRAMES_MEASURED].tolist() if rough_m3[frame] > 0]
    skins = (bodies.vertices(slice(frame, frame + 1))[0] for frame in frames)
    pairs = [pair for each in skins for pair in combinations(each[np.isfinite(each[:, 0, 0])], 2)]
    return max(pool.map(lambda pair: volume_iou(pair[0], pair[1], bodies.faces), pairs), default=0.0)


def volume_iou(a: Array, b: Array, faces: Array) -> float:
    """The intersection of two closed meshes over their union, by counting cells. Only those near both are split."""
    surface, cell_m = Surface(a, faces), 8 * CELL_M
    low, high = np.maximum(a.min(0), b.min(0)), np.minimum(a.max(0), b.max(0))
    points = np.stack(np.meshgrid(*map(np.arange, low, high + cell_m, [cell_m] * 3)), -1).reshape(-1, 3)
    eighths = np.stack(np.meshgrid(*[[-0.25, 0.25]] * 3), -1).reshape(-1, 3)
    while len(points):
        outside = np.maximum(
            *(surface.signed_distance(tensor(points), tensor(mesh), cell_m)[0].numpy() for mesh in (a, b))
        )
        if cell_m <= CELL_M:
            shared = (outside < 0).sum() * cell_m**3
            return float(shared / (sum(np.linalg.det(mesh[faces].astype(float)).sum() / 6 for mesh in (a, b)) - shared))
        points = (points[outside < 0.87 * cell_m, None] + cell_m * eighths).reshape(-1, 3)
        cell_m /= 2
    return 0.0
