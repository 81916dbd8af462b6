"""Cameras at an instant, and rigs whose poses and clocks are functions of time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ..base import Array
from .lens import Lens
from .transforms import rigid, transform

Scale = Literal["given", "tape", "board", "aria", "height", "estimate"]
Sync = Literal["assumed", "timecode", "sound", "motion"]


@dataclass(frozen=True, eq=False)
class Camera:
    """A lens in one place."""

    lens: Lens
    cam_from_world: Array
    readout_s: tuple[float, float] = (0.0, 0.0)
    """How long a rolling shutter takes from the picture's left to its right, and from its top to its bottom."""

    @cached_property
    def centre(self) -> Array:
        return -self.cam_from_world[:3, 3] @ self.cam_from_world[:3, :3]

    def project(self, points: Array) -> Array:
        """Pixels [..., 2] of world points [..., 3]; NaN where the lens cannot see."""
        return self.lens.project(transform(self.cam_from_world, points))

    def rays(self, pixels: Array) -> Array:
        """Unit directions [..., 3] in the world, from the camera's centre through pixels [..., 2]."""
        return self.lens.rays(pixels) @ self.cam_from_world[:3, :3]

    def sees(self, points: Array) -> Array:
        return self.lens.contains(self.project(points))

    def row_lag_s(self, points: Array) -> Array:
        """How long after the middle of the picture each world point [..., 3] is seen."""
        return self.pixel_lag_s(self.project(points)) if any(self.readout_s) else np.zeros(points.shape[:-1])

    def pixel_lag_s(self, pixels: Array) -> Array:
        return np.nan_to_num(((pixels + 0.5) / self.lens.size).clip(0, 1) - 0.5) @ self.readout_s


@dataclass(frozen=True)
class Clock:
    """Turns a camera's source time, in seconds since its first frame, into its shot's time."""

    offset_s: float = 0.0
    rate: float = 1.0
    by: Sync = "assumed"
    """What set it."""

    @property
    def inverse(self) -> Self:
        return replace(self, offset_s=-self.offset_s / self.rate, rate=1 / self.rate)

    def then(self, other: "Clock") -> Self:
        return replace(self, offset_s=other.offset_s + other.rate * self.offset_s, rate=self.rate * other.rate)

    def to_shot(self, source_s: Array) -> Array:
        return self.offset_s + self.rate * source_s

    def to_source(self, shot_s: Array) -> Array:
        return (shot_s - self.offset_s) / self.rate


@dataclass(frozen=True, eq=False)
class Mount:
    """One camera through a shot. It moves evenly between keyed poses; with one key it stands still."""

    name: str
    lens: Lens
    cam_from_world: Array
    """[N, 4, 4]"""
    key_time_s: Array = field(default_factory=lambda: np.zeros(1))
    """[N], rising, on the shot's clock."""
    clock: Clock = field(default_factory=Clock)
    readout_s: tuple[float, float] = (0.0, 0.0)
    worn: bool = False
    """A worn camera is annotated, but lends nothing to tracking."""
    recordings: tuple[tuple[int, float], ...] = ((0, 0.0),)
    """Which of the camera's recordings make up the shot, and the source time at which each starts."""

    def at(self, time_s: float) -> Camera:
        if len(self.key_time_s) == 1:
            return Camera(self.lens, self.cam_from_world[0], self.readout_s)
        time_s = float(np.clip(time_s, self.key_time_s[0], self.key_time_s[-1]))
        after = max(1, int(np.searchsorted(self.key_time_s, time_s)))
        times, poses = self.key_time_s[after - 1 : after + 1], np.linalg.inv(self.cam_from_world[after - 1 : after + 1])
        rotation = Slerp(times, Rotation.from_matrix(poses[:, :3, :3]))(time_s).as_matrix()
        centre = np.array([np.interp(time_s, times, axis) for axis in poses[:, :3, 3].T])
        return Camera(self.lens, np.linalg.inv(rigid(rotation, centre)), self.readout_s)

    def reclocked(self, clock: Clock) -> Self:
        return replace(self, clock=clock, key_time_s=clock.to_shot(self.clock.to_source(self.key_time_s)))

    def moved(self, new_from_old: Array) -> Self:
        """In another world, which may have another scale."""
        poses, scale = self.cam_from_world @ np.linalg.inv(new_from_old), np.cbrt(np.linalg.det(new_from_old))
        return replace(self, cam_from_world=rigid(scale * poses[:, :3, :3], scale * poses[:, :3, 3]))


@dataclass(frozen=True)
class Rig:
    """The cameras of a shot, which is what they recorded together. Its clock starts with the first of them."""

    mounts: tuple[Mount, ...]
    """Worn ones come last."""
    scale: Scale = "given"
    """Where its metres come from."""
    shot: int = 1
    """Its number in the session."""

    @property
    def fixed(self) -> Self:
        return replace(self, mounts=tuple(mount for mount in self.mounts if not mount.worn))

    @property
    def names(self) -> list[str]:
        return [mount.name for mount in self.mounts]

    @property
    def centres(self) -> Array:
        """[C, 3], at the shot's start."""
        return np.array([camera.centre for camera in self.at(0)])

    def at(self, time_s: float, lag_s: Array | float = 0.0) -> list[Camera]:
        """The cameras at a time, or each [C] that much later."""
        times_s = time_s + np.nan_to_num(np.broadcast_to(lag_s, len(self.mounts)))
        return [mount.at(each) for mount, each in zip(self.mounts, times_s, strict=True)]

    def with_mount(self, view: int, mount: Mount) -> Self:
        return replace(self, mounts=(*self.mounts[:view], mount, *self.mounts[view + 1 :]))

    def moved(self, new_from_old: Array) -> Self:
        return replace(self, mounts=tuple(mount.moved(new_from_old) for mount in self.mounts))

    def select(self, names: Sequence[str]) -> Self:
        return replace(self, mounts=tuple(self.mounts[self.names.index(name)] for name in names))
