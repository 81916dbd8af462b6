"""The space that a ring or an arc of cameras is there to film."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import Delaunay

from ..base import Array
from .rig import Camera
from .transforms import frame_from, length, unit

REACH = 0.5
"""The space that cameras aim at extends this share of the way from their aim point back to them."""
INSET = 0.9
"""The space that they surround stops short of the cameras themselves, where their operators stand."""


def aim_point(cameras: Sequence[Camera]) -> Array:
    """The point nearest to all optical axes. Where they are parallel, it lies two rig widths in front."""
    centres, axes = np.array([c.centre for c in cameras]), np.array([c.cam_from_world[2, :3] for c in cameras])
    across = np.eye(3) - axes[:, :, None] * axes[:, None]
    ahead = centres.mean(0) + 2 * length(centres[:, None] - centres).max() * axes.mean(0)
    pull = 0.003 * len(cameras)
    aim = np.linalg.solve(across.sum(0) + pull * np.eye(3), np.einsum("cij,cj->i", across, centres) + pull * ahead)
    return aim if np.median(np.einsum("ci,ci->c", aim - centres, axes)) > 0 else ahead


def rig_radius(cameras: Sequence[Camera]) -> float:
    """How far the cameras usually stand from where they aim."""
    return float(np.median(length(np.array([camera.centre for camera in cameras]) - aim_point(cameras))))


def up_direction(cameras: Sequence[Camera]) -> Array:
    """Roughly up in any world frame: the mean of the pictures' own up."""
    return unit(-np.sum([camera.cam_from_world[1, :3] for camera in cameras], 0))


def on_stage(cameras: Sequence[Camera], points: Array) -> Array:
    """Which points [N, 3] lie in the space that the cameras surround or aim at, in view of at least a third of them."""
    aim, up = aim_point(cameras), up_direction(cameras)
    floor = frame_from(up, np.eye(3)[np.abs(up).argmin()])[:, 1:]
    centres, spots = (np.array([camera.centre for camera in cameras]) - aim) @ floor, (points - aim) @ floor
    inside = length(spots) < REACH * np.median(length(centres))
    if len(cameras) > 2:
        # QJ lets cameras that stand in one line through; they surround nothing.
        ring = Delaunay(INSET * np.vstack([centres, np.zeros(2)]), qhull_options="QJ")
        inside |= ring.find_simplex(np.nan_to_num(spots, nan=1e6)) >= 0
    return inside & (np.sum([camera.sees(points) for camera in cameras], 0) >= max(2, len(cameras) / 3))


def spread_out(cameras: Sequence[Camera], count: int) -> list[int]:
    """Up to `count` cameras, each as far as can be from those chosen before it."""
    centres = np.array([camera.centre for camera in cameras])
    chosen = [0]
    while len(chosen) < min(count, len(cameras)):
        gaps = length(centres[:, None] - centres[chosen]).min(1)
        gaps[chosen] = -1
        chosen.append(int(gaps.argmax()))
    return sorted(chosen)
