"""Thin a closed mesh to a subset of its own vertices, so that skin weights and shape directions carry over."""

import heapq

import numpy as np

from ..base import Array
from ..geometry import unit


def decimate(vertices: Array, faces: Array, count: int) -> tuple[Array, Array]:
    """Collapse the shortest edges until `count` vertices are left. Returns their indices, and faces over them."""
    faces = faces.copy()
    around: dict[int, set[int]] = {}
    for index, face in enumerate(faces.tolist()):
        for vertex in face:
            around.setdefault(vertex, set()).add(index)

    def ring(vertex: int) -> set[int]:
        return set(faces[list(around[vertex])].ravel().tolist()) - {vertex}

    def edges(vertex: int) -> list[tuple[float, int, int]]:
        sizes = {other: float(np.linalg.norm(vertices[vertex] - vertices[other])) for other in ring(vertex)}
        return [edge for other, size in sizes.items() for edge in ((size, vertex, other), (size, other, vertex))]

    def normals(corners: Array) -> Array:
        a, b, c = vertices[corners].swapaxes(0, 1)
        return unit(np.cross(b - a, c - a))

    queue = sorted({edge for vertex in around for edge in edges(vertex)})
    while len(around) > count:
        _, gone, kept = heapq.heappop(queue)
        # Unless the ends share exactly the two vertices across the edge, the collapse would pinch the surface.
        if gone not in around or kept not in around or len(ring(gone) & ring(kept)) != 2:
            continue
        shared = around[gone] & around[kept]
        moved = list(around[gone] - shared)
        after = np.where(faces[moved] == gone, kept, faces[moved])
        if len(shared) != 2 or (normals(faces[moved]) * normals(after)).sum(1).min() < 0.6:
            continue
        for vertex in set(faces[list(shared)].ravel().tolist()):
            around[vertex] -= shared
        faces[moved] = after
        around[kept] |= around.pop(gone)
        for edge in edges(kept):
            heapq.heappush(queue, edge)
    left, faces = np.unique(faces[sorted(set().union(*around.values()))], return_inverse=True)
    return left, faces.astype(np.int32)
