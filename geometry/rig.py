"""Cameras at an instant, and rigs whose poses and clocks are functions of time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ..base import Array
from .lens import Lens
from .transforms import rigid, transform


@dataclass(frozen=True, eq=False)
class Camera:
    """A lens in one place."""

    lens: Lens
    cam_from_world: Array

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


@dataclass(frozen=True)
class Clock:
    """Turns a camera's source time, in seconds since its first frame, into the session's time."""

    offset_s: float = 0.0
    rate: float = 1.0

    def to_session(self, source_s: Array) -> Array:
        return self.offset_s + self.rate * source_s

    def to_source(self, session_s: Array) -> Array:
        return (session_s - self.offset_s) / self.rate


@dataclass(frozen=True, eq=False)
class Mount:
    """One camera through a session. It moves evenly between keyed poses; with one key it stands still."""

    name: str
    lens: Lens
    cam_from_world: Array
    """[N, 4, 4]"""
    key_time_s: Array = field(default_factory=lambda: np.zeros(1))
    """[N], rising, on the session's clock."""
    clock: Clock = field(default_factory=Clock)

    def at(self, time_s: float) -> Camera:
        if len(self.key_time_s) == 1:
            return Camera(self.lens, self.cam_from_world[0])
        time_s = float(np.clip(time_s, self.key_time_s[0], self.key_time_s[-1]))
        after = max(1, int(np.searchsorted(self.key_time_s, time_s)))
        times, poses = self.key_time_s[after - 1 : after + 1], np.linalg.inv(self.cam_from_world[after - 1 : after + 1])
        rotation = Slerp(times, Rotation.from_matrix(poses[:, :3, :3]))(time_s).as_matrix()
        centre = np.array([np.interp(time_s, times, axis) for axis in poses[:, :3, 3].T])
        return Camera(self.lens, np.linalg.inv(rigid(rotation, centre)))


@dataclass(frozen=True)
class Rig:
    mounts: tuple[Mount, ...]

    @property
    def names(self) -> list[str]:
        return [mount.name for mount in self.mounts]

    def at(self, time_s: float) -> list[Camera]:
        return [mount.at(time_s) for mount in self.mounts]

    def select(self, names: Sequence[str]) -> Self:
        return type(self)(tuple(self.mounts[self.names.index(name)] for name in names))
