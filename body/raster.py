"""Draw meshes into a camera. Tracking, previews and generated sessions share this one rasteriser."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from ..base import Array
from ..geometry import Camera, length

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in pixels; right and bottom lie outside."""
FLESH_M = 0.14


@dataclass(frozen=True, eq=False)
class Drawing:
    """P meshes with the same faces, as a camera sees them within a box of its picture."""

    box: Box
    faces: Array
    pixels: Array
    """[P, V, 2], from the box's corner."""
    distance: Array
    """[P, V], from the camera."""
    face: Array
    """[H, W]: person * F + face of the nearest surface, or -1."""
    depth: Array
    """[H, W]: the distance of that surface, or infinity."""

    @cached_property
    def person(self) -> Array:
        """[H, W], or -1."""
        return self.face // len(self.faces)

    @property
    def region(self) -> tuple[slice, slice]:
        return region(self.box)

    def at(self, pixels: Array) -> tuple[Array, Array]:
        """Who is drawn at pixels [..., 2] of the picture, or -1, and how far away."""
        spots = np.nan_to_num(pixels - self.box[:2], nan=-1).round()
        inside = ((spots >= 0) & (spots < self.face.shape[::-1])).all(-1)
        person, depth = np.full(inside.shape, -1), np.full(inside.shape, np.inf)
        x, y = spots[inside].astype(int).T
        person[inside], depth[inside] = self.face[y, x] // len(self.faces), self.depth[y, x]
        return person, depth

    def shows(self, camera: Camera, keypoints: Array) -> Array:
        """[P, K]: which keypoints [P, K, 3] are in the picture, with nothing in front but the flesh around them."""
        pixels = camera.project(keypoints)
        person, depth = self.at(pixels)
        allowed_m = np.where(person == np.arange(len(keypoints))[:, None], FLESH_M, 0)
        return camera.lens.contains(pixels) & (length(keypoints - camera.centre) - depth < allowed_m)

    def interpolate(self, values: Array) -> Array:
        """Values at vertices [P, V, N] as a picture [H, W, N], zero where nobody is."""
        return _interpolate(self.face, self.faces, self.pixels, np.ascontiguousarray(values, np.float32))


def region(box: Box) -> tuple[slice, slice]:
    """The box, as an index into a picture."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def draw(camera: Camera, vertices: Array, faces: Array, box: Box | None = None) -> Drawing:
    """Draw people [P, V, 3], NaN if absent, in a box of the picture: by default the smallest that holds them."""
    pixels = camera.project(vertices)
    box = box or bounds(pixels.reshape(-1, 2), *camera.lens.size, 0)
    pixels -= box[:2]
    distance = length(vertices - camera.centre)
    return Drawing(box, faces, pixels, distance, *_fill(pixels, distance, faces, box[2] - box[0], box[3] - box[1]))


def vertex_normals(vertices: Array, faces: Array) -> Array:
    """Unit normals of meshes [..., V, 3]."""
    flat = np.ascontiguousarray(vertices, np.float32).reshape(-1, *vertices.shape[-2:])
    return _normals(flat, faces).reshape(vertices.shape)


@njit(cache=True, nogil=True)
def bounds(pixels: Array, width: int, height: int, margin: int) -> Box:
    """The part of a picture within a margin of the pixels [N, 2]."""
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for n in range(len(pixels)):
        x, y = pixels[n, 0], pixels[n, 1]
        if -margin <= x < width + margin and -margin <= y < height + margin:
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    if left > right:
        return 0, 0, 0, 0
    return (
        max(0, int(left) - margin),
        max(0, int(top) - margin),
        min(width, int(right) + margin + 2),
        min(height, int(bottom) + margin + 2),
    )


@njit(cache=True, nogil=True, inline="always")
def _areas(pixels: Array, a: int, b: int, c: int, x: int, y: int) -> tuple[float, float, float]:
    """Barycentric weights, not yet divided by their sum. All are positive inside a face that looks at the camera."""
    ax, ay, bx, by = pixels[a, 0] - x, pixels[a, 1] - y, pixels[b, 0] - x, pixels[b, 1] - y
    cx, cy = pixels[c, 0] - x, pixels[c, 1] - y
    return by * cx - bx * cy, cy * ax - cx * ay, ay * bx - ax * by


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(pixels: Array, distance: Array, faces: Array, width: int, height: int) -> tuple[Array, Array]:
    nearest, depth = np.full((height, width), -1, np.int32), np.full((height, width), np.inf, np.float32)
    for person in range(len(pixels)):
        at, away = pixels[person], distance[person]
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            u, v, w = _areas(at, a, b, c, 0, 0)
            area = u + v + w
            if not area > 0:  # Also true of NaN.
                continue
            left, right = min(at[a, 0], at[b, 0], at[c, 0]), max(at[a, 0], at[b, 0], at[c, 0])
            top, bottom = min(at[a, 1], at[b, 1], at[c, 1]), max(at[a, 1], at[b, 1], at[c, 1])
            for y in range(max(0, int(np.ceil(top))), min(height, int(np.floor(bottom)) + 1)):
                for x in range(max(0, int(np.ceil(left))), min(width, int(np.floor(right)) + 1)):
                    u, v, w = _areas(at, a, b, c, x, y)
                    if u >= 0 and v >= 0 and w >= 0:
                        here = (u * away[a] + v * away[b] + w * away[c]) / area
                        if here < depth[y, x]:
                            nearest[y, x], depth[y, x] = person * len(faces) + face, here
    return nearest, depth


@njit(cache=True, nogil=True, error_model="numpy")
def _interpolate(nearest: Array, faces: Array, pixels: Array, values: Array) -> Array:
    picture = np.zeros((*nearest.shape, values.shape[2]), np.float32)
    for y in range(nearest.shape[0]):
        for x in range(nearest.shape[1]):
            if nearest[y, x] >= 0:
                person, face = divmod(nearest[y, x], len(faces))
                a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
                u, v, w = _areas(pixels[person], a, b, c, x, y)
                for n in range(values.shape[2]):
                    mixed = u * values[person, a, n] + v * values[person, b, n] + w * values[person, c, n]
                    picture[y, x, n] = mixed / (u + v + w)
    return picture


@njit(cache=True, nogil=True, error_model="numpy")
def _normals(meshes: Array, faces: Array) -> Array:
    normals = np.zeros_like(meshes)
    for mesh in range(len(meshes)):
        at, out = meshes[mesh], normals[mesh]
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
                cross = (at[b, j] - at[a, j]) * (at[c, k] - at[a, k]) - (at[b, k] - at[a, k]) * (at[c, j] - at[a, j])
                out[a, i], out[b, i], out[c, i] = out[a, i] + cross, out[b, i] + cross, out[c, i] + cross
        for v in range(len(out)):
            size = max(np.sqrt(out[v, 0] ** 2 + out[v, 1] ** 2 + out[v, 2] ** 2), 1e-20)
            out[v, 0], out[v, 1], out[v, 2] = out[v, 0] / size, out[v, 1] / size, out[v, 2] / size
    return normals
