"""Bundle adjustment of a rig's poses, lenses and clocks, on points that move: people's joints, or a board."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from ..base import Array
from ..geometry import Mount, Rig, length, rigid

ROUNDS = 40
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Seen:
    """B things of M points each, as C cameras saw them."""

    time_s: Array
    """[B]"""
    points: Array
    """[B, M, 3], a first guess."""
    pixels: Array
    """[B, C, M, 2]"""
    speed: Array
    """[B, C, M, 2], in pixels a second."""
    weight: Array
    """[B, C, M]: one over the error in radians, or 0 where the point was not seen."""

    def apart(self, which: slice = slice(None)) -> Self:
        """The chosen points, each as a thing of its own."""
        known = (self.weight[:, :, which] > 0).sum(1) > 1
        by_view = (
            each[:, :, which].swapaxes(1, 2)[known][:, :, None] for each in (self.pixels, self.speed, self.weight)
        )
        return type(self)(self.time_s[known.nonzero()[0]], self.points[:, which][known][:, None], *by_view)


@dataclass(frozen=True)
class Freedom:
    """How far each part of a camera is expected to be off. What has 0 stays as it is."""

    pose: float = 0.0
    """Radians, and metres."""
    focal: float = 0.0
    """As a share of itself."""
    centre: float = 0.0
    """As a share of the focal length."""
    bend: float = 0.0
    """Of the first two coefficients of distortion."""
    clock_s: float = 0.0


@dataclass(frozen=True, eq=False)
class Adjusted:
    rig: Rig
    """With its clocks as they were."""
    late_s: Array
    """[C], what each clock's offset should gain."""
    late_error_s: Array
    error: float
    """The median miss, in units of the expected one."""
    points: Array


def adjust(rig: Rig, seen: Seen, freedom: Freedom) -> Adjusted:
    """Levenberg-Marquardt under a Cauchy loss. Each thing moves rigidly, and is eliminated by its Schur complement."""
    spread = np.array([*[freedom.pose] * 6, freedom.focal, *[freedom.centre] * 2, *[freedom.bend] * 2, freedom.clock_s])
    free, times = np.flatnonzero(spread), np.unique(seen.time_s, return_inverse=True)
    poses = np.array([[mount.at(time_s).cam_from_world for mount in rig.mounts] for time_s in times[0]])[times[1]]
    weight = (seen.weight / np.array([[mount.lens.focal[0]] for mount in rig.mounts]))[..., None]

    def misses(cameras: Array, points: Array) -> Array:
        """[B, C, M, 2]"""
        local = points[:, None] @ poses[..., :3, :3].swapaxes(2, 3) + poses[:, :, None, :3, 3]
        changed = (
            _changed(replace(mount, cam_from_world=np.eye(4)[None], key_time_s=np.zeros(1)), change)
            for mount, change in zip(rig.mounts, cameras, strict=True)
        )
        pixels = np.stack([mount.at(0).project(local[:, view]) for view, mount in enumerate(changed)], 1)
        off = weight * (pixels - seen.pixels + seen.speed * cameras[:, 11, None, None])
        return np.where(weight > 0, np.nan_to_num(off, nan=30.0), 0)

    def cost(cameras: Array, off: Array) -> float:
        return float(np.log1p(length(off) ** 2).sum() + ((cameras[:, free] / spread[free]) ** 2).sum())

    def linearised(cameras: Array, points: Array, off: Array) -> "_System":
        def slopes(nudged: list[Array]) -> Array:
            return np.stack([(robust * (each - off) / _STEP).reshape(shape) for each in nudged], -1)

        robust, shape = (1 + length(off)[..., None] ** 2) ** -0.5, (*off.shape[:2], -1)
        by_camera = slopes([misses(cameras + _STEP * np.eye(len(spread))[n], points) for n in free])
        by_thing = slopes([misses(cameras, _moved(points, np.tile(_STEP * move, (len(points), 1)))) for move in moves])
        return _System(
            by_camera * spread[free], by_thing, (robust * off).reshape(shape), cameras[:, free] / spread[free]
        )

    def stepped(cameras: Array, points: Array, camera_step: Array, thing_step: Array) -> tuple[Array, Array, Array]:
        cameras, points = cameras + camera_step @ np.diag(spread)[free], _moved(points, thing_step @ moves)
        return cameras, points, misses(cameras, points)

    moves, damping = np.eye(6)[: 6 if seen.points.shape[1] > 1 else 3], 1e-4
    cameras: Array = np.zeros((len(rig.mounts), len(spread)))
    points, off = seen.points, misses(cameras, seen.points)
    firmness: Array = np.ones((len(cameras), len(free)))
    for _ in range(ROUNDS):
        system, before = linearised(cameras, points, off), cost(cameras, off)
        while damping < 1e4:
            camera_step, thing_step, firmness = system.solve(damping)
            tried = stepped(cameras, points, camera_step, thing_step)
            if cost(tried[0], tried[2]) < before:
                (cameras, points, off), damping = tried, damping / 10
                break
            damping *= 10
        if before - cost(cameras, off) < 1e-5 * before:
            break
    return Adjusted(
        replace(rig, mounts=tuple(map(_changed, rig.mounts, cameras))),
        cameras[:, 11],
        freedom.clock_s / np.sqrt(firmness[:, -1]),
        float(np.median(length(off)[seen.weight > 0])),
        points,
    )


class _System:
    """Normal equations, from the slopes [B, C, R, ...] of misses [B, C, R], and the cameras in units of their prior."""

    def __init__(self, by_camera: Array, by_thing: Array, off: Array, cameras: Array) -> None:
        own = np.asarray(block_diag(*np.einsum("bcri,bcrj->cij", by_camera, by_camera, optimize=True)))
        self._own: Array = own + np.eye(cameras.size)
        self._things: Array = (by_thing.swapaxes(2, 3) @ by_thing).sum(1)
        self._mixed: Array = (by_camera.swapaxes(2, 3) @ by_thing).reshape(len(off), cameras.size, -1)
        self._camera_pull: Array = np.einsum("bcri,bcr->ci", by_camera, off) + cameras
        self._thing_pull: Array = np.einsum("bcri,bcr->bi", by_thing, off)

    def solve(self, damping: float) -> tuple[Array, Array, Array]:
        """The steps of the cameras and of the things, and how firmly each number of a camera is held."""
        mixed, shape, one = self._mixed, self._camera_pull.shape, np.eye(self._things.shape[1])
        inverse = np.linalg.inv(self._things * (1 + damping * one) + 1e-3 * one)
        reduced = self._own * (1 + damping * np.eye(len(self._own))) - np.tensordot(
            mixed @ inverse, mixed, ((0, 2), (0, 2))
        )
        step = np.linalg.solve(
            reduced, np.einsum("bis,bs->i", mixed @ inverse, self._thing_pull) - self._camera_pull.ravel()
        )
        thing_step = -np.einsum("bst,bt->bs", inverse, self._thing_pull + step @ mixed)
        return step.reshape(shape), thing_step, np.diag(reduced).reshape(shape)


def _changed(mount: Mount, change: Array) -> Mount:
    lens = mount.lens
    if change[6:11].any():
        distortion = np.pad(lens.distortion, (0, max(0, 4 - len(lens.distortion))))
        distortion[:2] += change[9:11]
        focal, centre = np.exp(change[6]) * np.array(lens.focal), lens.centre + change[7:9] * lens.focal
        lens = replace(
            lens, focal=tuple(focal.tolist()), centre=tuple(centre.tolist()), distortion=tuple(distortion.tolist())
        )
    turn = rigid(Rotation.from_rotvec(change[:3]).as_matrix(), change[3:6])
    return replace(mount, lens=lens, cam_from_world=turn @ mount.cam_from_world)


def _moved(points: Array, moves: Array) -> Array:
    """Things [B, M, 3], each shifted, and turned about its middle, by [B, 6]."""
    middle = points.mean(1, keepdims=True)
    return (points - middle) @ Rotation.from_rotvec(-moves[:, 3:]).as_matrix() + middle + moves[:, None, :3]
