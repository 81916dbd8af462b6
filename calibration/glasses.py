"""Aria glasses in the rig's world: their own trajectory, aligned with where SfM found some of their frames."""

import numpy as np

from ..base import Array
from ..capture.aria import Glasses
from ..geometry import Camera, Mount, length, procrustes, transform
from .lenses import AS_GIVEN, Start
from .sfm import Source, spaced

EVERY_S, MOST_PICTURES, FEWEST_PICTURES = 0.45, 60, 4
AGREE_M = 0.05
WALK_M = 0.25
"""A wearer who keeps within this distance of one spot says too little of the scale."""


def glasses_source(glasses: Glasses) -> Source:
    time_s = glasses.video.time_s[glasses.frames]
    frames = glasses.frames[spaced(time_s, max(EVERY_S, np.ptp(time_s) / MOST_PICTURES))]
    return Source(glasses.video, frames.tolist(), Start(glasses.lens, AS_GIVEN))


def aligned(name: str, glasses: Glasses, found: dict[int, Camera]) -> tuple[Mount, float] | None:
    """Their mount in the world of the frames that were found, keyed in source time, and the metres in its unit."""
    if len(found) < FEWEST_PICTURES:
        return None
    own = np.linalg.inv(glasses.cam_from_world[np.searchsorted(glasses.frames, list(found))])
    theirs = np.linalg.inv([camera.cam_from_world for camera in found.values()])

    def fitted(kept: Array) -> tuple[Array, Array]:
        move = procrustes(_frames(own[kept]), _frames(theirs[kept]))
        return move, length(transform(np.linalg.inv(move), theirs[:, :3, 3]) - own[:, :3, 3])

    move, off_m = fitted(np.ones(len(found), bool))
    for _ in range(2):
        move, off_m = fitted(off_m <= 3 * np.median(off_m))
    if np.median(off_m) > AGREE_M or _spread(own) < WALK_M:
        return None
    mount = Mount(name, glasses.lens, glasses.cam_from_world, glasses.video.time_s[glasses.frames], worn=True)
    return mount.moved(move), float(1 / np.cbrt(np.linalg.det(move)))


def _spread(poses: Array) -> float:
    return float(length(poses[:, :3, 3] - poses[:, :3, 3].mean(0)).mean())


def _frames(poses: Array) -> Array:
    """The centres and the tips of the axes, since a straight walk alone leaves the turn about it open."""
    tips = _spread(poses) * np.insert(poses[:, :3, :3], 0, 0, 2).swapaxes(1, 2)
    return (poses[:, None, :3, 3] + tips).reshape(-1, 3)


def glasses_up(mount: Mount, glasses: Glasses) -> Array:
    return (glasses.cam_from_world[0, :3, :3] @ glasses.up) @ mount.cam_from_world[0, :3, :3]
