"""Where the picture puts the edge of each body: a search across every outline of the drawn bodies.

An outline is wherever a surface ends in front of something further: the room, a partner or the same body.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from ..base import Array
from ..body import Planes, Posed
from ..geometry import length, unit
from .view import Render, View

OUTLINE_POINTS = 500
"""How many points a person and frame are handed on to fitting."""
SPACING_M = 0.025
STEP_BACK_M = 0.05
"""The jump in depth that makes an outline."""
SAMPLES = 10
"""On each side of the outline."""
REACH_M, EDGE_SOFT_BEYOND = 0.04, 0.5
"""How far the last search looks, and past how many errors one of its edges starts to count for less."""
POINT_ERROR_M = 0.02
"""Far more than the error of one clear edge, since neighbours share theirs: a fold of cloth, a shadow."""


@dataclass(frozen=True, eq=False)
class Edges:
    person: Array
    """[N]"""
    vertex: Array
    """[N]"""
    point: Array
    """[N, 3], where the vertex should be."""
    normal: Array
    """[N, 3], outwards, of length one over the error along it."""


def find_edges(view: View, render: Render, normals: Array, reach_m: float) -> Edges:
    """Look up to `reach_m` to either side of the outlines of bodies whose vertex normals are [P, V, 3]."""
    drawing, crowd = render.drawing, render.crowd
    pixels = _outline_pixels(drawing.depth, max(1, round(SPACING_M / view.pixel_m)))
    person, face = np.divmod(drawing.face[pixels[:, 1], pixels[:, 0]], len(crowd.faces))
    corners = crowd.faces[face]
    vertex = corners[np.arange(len(face)), length(drawing.pixels[person[:, None], corners] - pixels[:, None]).argmin(1)]
    point, normal = crowd.vertices[person, vertex], normals[person, vertex]
    sight = unit(point - view.camera.centre)
    outward = unit(normal - sight * (normal * sight).sum(1, keepdims=True))
    step_m = max(reach_m / SAMPLES, 0.7 * view.pixel_m)
    steps = np.nan_to_num(view.window.project(point + step_m * outward) - view.window.project(point))
    shift, sureness = _search(pixels, steps, drawing.depth, render.labels, crowd.colours, view.bins, view.room)
    found = sureness > 0.05
    moved = point + (step_m * shift)[:, None] * outward
    return Edges(
        person[found], vertex[found], moved[found], (outward * np.sqrt(sureness)[:, None] / POINT_ERROR_M)[found]
    )


def outline_planes(edges: Sequence[Edges], person: int, reach_m: float) -> Planes:
    """One person's edges from all views, as a term."""
    own = [
        (each.vertex[mine], each.point[mine], each.normal[mine]) for each in edges for mine in [each.person == person]
    ]
    nothing = (np.zeros(0, int), np.zeros((0, 3)), np.zeros((0, 3)))
    vertices, points, normals = (np.concatenate(part)[None] for part in zip(nothing, *own, strict=True))
    return Planes.of(vertices, points, normals, EDGE_SOFT_BEYOND * reach_m / REACH_M)


def skin_points(body: Posed, outline: Planes) -> Array:
    """An even sample of the edges as points and normals [OUTLINE_POINTS, 6], which suit a body of any topology."""
    normals, vertices = outline.normals[0].numpy(), body.vertices[0, outline.vertices[0]].numpy()
    gaps = outline.offsets[0].numpy() - (vertices * normals).sum(1)
    points = vertices + normals * (gaps / (normals**2).sum(1))[:, None]
    kept = np.linspace(0, len(points) - 1, min(len(points), OUTLINE_POINTS)).astype(int)
    sample = np.full((OUTLINE_POINTS, 6), np.nan, np.float32)
    sample[: len(kept)] = np.hstack([points[kept], normals[kept]])
    return sample


@njit(cache=True, nogil=True)
def _outline_pixels(depth: Array, spacing: int) -> Array:
    """[N, 2]: the last pixel of a surface, where rows and columns at the given spacing leave it."""
    found = np.empty((depth.size // spacing + 1, 2), np.int64)
    count = 0
    for y in range(1, depth.shape[0] - 1):
        for x in range(1, depth.shape[1] - 1):
            behind = depth[y, x] + STEP_BACK_M
            across = y % spacing == 0 and max(depth[y, x - 1], depth[y, x + 1]) > behind
            if count < len(found) and (across or (x % spacing == 0 and max(depth[y - 1, x], depth[y + 1, x]) > behind)):
                found[count, 0], found[count, 1] = x, y
                count += 1
    return found[:count]


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    pixels: Array, steps: Array, depth: Array, labels: Array, colours: Array, bins: Array, room: Array
) -> tuple[Array, Array]:
    """For each line, the edge's distance from the outline in steps, and from 0 to 1 how sharply it is placed."""
    shift, sureness = np.zeros(len(pixels)), np.zeros(len(pixels))
    score = np.zeros(2 * SAMPLES + 1)
    places = np.arange(-SAMPLES, SAMPLES + 1)
    height, width = depth.shape
    for n in range(len(pixels)):
        dx, dy = steps[n, 0], steps[n, 1]
        size = np.hypot(dx, dy)
        if size < 0.1:
            continue
        # On average, the outline lies this far beyond the centre of the last pixel.
        half = 0.5 * max(abs(dx), abs(dy)) / size**2
        x0, y0 = pixels[n, 0] + half * dx, pixels[n, 1] + half * dy
        x, y = round(x0 + 1.5 * dx / size), round(y0 + 1.5 * dy / size)
        near, inner = depth[pixels[n, 1], pixels[n, 0]], labels[pixels[n, 1], pixels[n, 0]]
        if not (0 <= x < width and 0 <= y < height) or depth[y, x] < near + STEP_BACK_M:
            continue
        outer = labels[y, x]
        # `score[i]` is the log-likelihood of an edge that has the first i samples inside it.
        for i in range(2 * SAMPLES):
            along = i - SAMPLES + 0.5
            x, y = round(x0 + along * dx), round(y0 + along * dy)
            score[i + 1] = score[i]
            if not (0 <= x < width and 0 <= y < height):
                continue
            # Past the far side of a thin limb, or where something else is in front, a pixel says nothing of this edge.
            if (along < -1 and abs(depth[y, x] - near) > 3 * STEP_BACK_M) or (
                along > 1 and depth[y, x] < near + STEP_BACK_M
            ):
                continue
            behind = labels[y, x] if along > 1 else outer
            inside = colours[inner, bins[y, x]]
            outside = room[y, x] if behind < 0 else colours[behind, bins[y, x]] + 0.2 * room[y, x]
            score[i + 1] += np.log((inside + 0.1 * outside) / (outside + 0.1 * inside))
        chance = np.exp(0.7 * (score - score.max()) - 0.5 * (places / (0.5 * SAMPLES)) ** 2)
        chance /= chance.sum()
        shift[n] = (chance * places).sum()
        sureness[n] = max(0.0, 1.1 / (1 + (chance * (places - shift[n]) ** 2).sum() / 2) - 0.1)
        # A line with none of the person's colours on it has met something in front of them, not their edge.
        sureness[n] *= 1 - np.exp(score[0] - score.max())
    return shift, sureness
