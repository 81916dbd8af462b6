"""Rigid transforms as 4x4 matrices, and the few vector operations that go with them."""

import numpy as np
from scipy.spatial.transform import Rotation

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


def procrustes(source: Array, target: Array, scaled: bool = True) -> Array:
    """The transform, with a scale or without, that brings points [N, 3] nearest to others."""
    ours, theirs = source - source.mean(0), target - target.mean(0)
    turn = Rotation.align_vectors(theirs, ours)[0].as_matrix()
    turn *= (theirs * (ours @ turn.T)).sum() / (ours**2).sum() if scaled else 1
    return rigid(turn, target.mean(0) - turn @ source.mean(0))


def turn_deg(a: Array, b: Array) -> Array:
    """The angle between the rotations of poses [..., 4, 4]."""
    return np.degrees(Rotation.from_matrix(a[..., :3, :3] @ b[..., :3, :3].swapaxes(-1, -2)).magnitude())
