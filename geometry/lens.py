"""Pinhole and fisheye lenses, in OpenCV's conventions: x right, y down, z forward, pixel centres at whole numbers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit

from ..base import Array


@dataclass(frozen=True)
class Lens:
    size: tuple[int, int]
    """Width and height."""
    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    """k1 k2 p1 p2 k3 k4 k5 k6. A fisheye has k1 to k4, and Aria's then k5 k6 p0 p1 s0 to s3. The rest are zero."""
    fisheye: bool = False

    @classmethod
    def centred(
        cls, size: tuple[int, int], focal: float, distortion: tuple[float, ...] = (), fisheye: bool = False
    ) -> Self:
        return cls(size, (focal, focal), ((size[0] - 1) / 2, (size[1] - 1) / 2), distortion, fisheye)

    def project(self, points: Array) -> Array:
        """Pixels [..., 2] of points [..., 3] in the camera's frame; NaN where the lens cannot see."""
        flat = np.ascontiguousarray(points, dtype=float).reshape(-1, 3)
        return _project(flat, self._numbers, self.fisheye, self._widest_angle).reshape(*points.shape[:-1], 2)

    def rays(self, pixels: Array) -> Array:
        """Unit directions [..., 3] that project to the pixels [..., 2]; NaN where there is none."""
        flat = np.ascontiguousarray(pixels, dtype=float).reshape(-1, 2)
        return _rays(flat, self._numbers, self.fisheye, self._widest_angle).reshape(*pixels.shape[:-1], 3)

    def contains(self, pixels: Array) -> Array:
        return np.all((pixels >= -0.5) & (pixels <= np.array(self.size) - 0.5), -1)

    def resized(self, size: tuple[int, int]) -> Self:
        """The lens of the same picture scaled to fit `size`, centred if the shapes differ."""
        scale = min(new / old for new, old in zip(size, self.size, strict=True))
        x, y = (np.array(self.centre) - (np.array(self.size) - 1) / 2) * scale + (np.array(size) - 1) / 2
        return replace(
            self, size=size, focal=(self.focal[0] * scale, self.focal[1] * scale), centre=(float(x), float(y))
        )

    def cropped(self, box: tuple[int, int, int, int]) -> Self:
        """The lens of the part of the picture from the left and top up to the right and bottom."""
        left, top, right, bottom = box
        return replace(self, size=(right - left, bottom - top), centre=(self.centre[0] - left, self.centre[1] - top))

    @cached_property
    def _numbers(self) -> Array:
        return np.array([*self.focal, *self.centre, *self.distortion, *[0.0] * (12 - len(self.distortion))], float)

    @cached_property
    def _widest_angle(self) -> float:
        """Past this angle from the axis, the distortion polynomial folds points back into the picture."""
        angles = np.radians(np.arange(0, 120 if self.fisheye else 88, 0.25))
        fan = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], -1)
        folds = np.flatnonzero(np.diff(_project(fan, self._numbers, self.fisheye, np.pi)[:, 0]) <= 0)
        return float(angles[folds[0] if len(folds) else -1])


@njit(cache=True, nogil=True, error_model="numpy")
def _pixel(x: float, y: float, z: float, numbers: Array, fisheye: bool) -> tuple[float, float]:
    k = numbers[4:]
    if fisheye:
        radius = max(np.sqrt(x * x + y * y), 1e-12)
        angle = np.arctan2(radius, z)
        a2 = angle * angle
        gain = angle * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * (k[3] + a2 * (k[4] + a2 * k[5])))))) / radius
        x, y = x * gain, y * gain
        r2, skew = x * x + y * y, 1 + 2 * (x * k[6] + y * k[7])
        u, v = x * skew + r2 * (k[6] + k[8] + r2 * k[9]), y * skew + r2 * (k[7] + k[10] + r2 * k[11])
    else:
        x, y = x / z, y / z
        r2 = x * x + y * y
        gain = (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))
        u = x * gain + 2 * k[2] * x * y + k[3] * (r2 + 2 * x * x)
        v = y * gain + 2 * k[3] * x * y + k[2] * (r2 + 2 * y * y)
    return numbers[0] * u + numbers[2], numbers[1] * v + numbers[3]


@njit(cache=True, nogil=True, error_model="numpy")
def _project(points: Array, numbers: Array, fisheye: bool, widest_angle: float) -> Array:
    pixels = np.full((len(points), 2), np.nan)
    least_cosine = np.cos(widest_angle)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        if z > least_cosine * np.sqrt(x * x + y * y + z * z):
            pixels[n, 0], pixels[n, 1] = _pixel(x, y, z, numbers, fisheye)
    return pixels


@njit(cache=True, nogil=True, error_model="numpy")
def _direction(a: float, b: float) -> tuple[float, float, float]:
    """The direction at an angle of |(a, b)| from the axis."""
    angle = max(np.sqrt(a * a + b * b), 1e-12)
    gain = np.sin(angle) / angle
    return a * gain, b * gain, np.cos(angle)


@njit(cache=True, nogil=True, error_model="numpy")
def _rays(pixels: Array, numbers: Array, fisheye: bool, widest_angle: float) -> Array:
    """Newton's method on the projection itself, so that the two cannot disagree."""
    rays = np.full((len(pixels), 3), np.nan)
    step = 1e-7
    for n in range(len(pixels)):
        a, b = (pixels[n, 0] - numbers[2]) / numbers[0], (pixels[n, 1] - numbers[3]) / numbers[1]
        radius = max(np.sqrt(a * a + b * b), 1e-12)
        if np.isnan(a + b):
            continue
        start = min(radius if fisheye else np.arctan(radius), 0.9 * widest_angle) / radius
        a, b = a * start, b * start
        for _ in range(20):
            u, v = _pixel(*_direction(a, b), numbers, fisheye)
            du, dv = pixels[n, 0] - u, pixels[n, 1] - v
            if abs(du) + abs(dv) < 1e-6:
                if a * a + b * b < widest_angle**2:
                    rays[n, 0], rays[n, 1], rays[n, 2] = _direction(a, b)
                break
            ua, va = _pixel(*_direction(a + step, b), numbers, fisheye)
            ub, vb = _pixel(*_direction(a, b + step), numbers, fisheye)
            area = ((ua - u) * (vb - v) - (ub - u) * (va - v)) / step
            a += ((vb - v) * du - (ub - u) * dv) / area
            b += ((ua - u) * dv - (va - v) * du) / area
    return rays
