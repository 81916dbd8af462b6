"""Rigid transforms as 4x4 matrices, and the few vector operations that go with them."""

import numpy as np

from ..base import Array


def rigid(rotation: Array, translation: Array) -> Array:
    """[..., 4, 4] from rotation matrices [..., 3, 3] and translations [..., 3]."""
    matrix = np.zeros((*translation.shape[:-1], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation, 1
    return matrix


def transform(b_from_a: Array, points: Array) -> Array:
    """Points [..., 3] moved from frame a to frame b by one transform."""
    return points @ b_from_a[:3, :3].T + b_from_a[:3, 3]


def length(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def unit(vectors: Array) -> Array:
    """Vectors scaled to length one; zero stays zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def frame_from(x: Array, towards_y: Array) -> Array:
    """Rotations [..., 3, 3] whose first column lies along `x` and whose second is nearest to `towards_y`."""
    x, z = unit(x), unit(np.cross(x, towards_y))
    return np.stack([x, np.cross(z, x), z], -1)


def look_at(centre: Array, target: Array, up: Array) -> Array:
    """The `cam_from_world` of an upright camera at `centre` that aims at `target`."""
    forward, down, left = frame_from(target - centre, -up).T
    rotation = np.stack([-left, down, forward])
    return rigid(rotation, -rotation @ centre)
