"""Robust triangulation of rays.

Errors are distances from a ray in metres, not pixels: a pose network works on a crop scaled to the person,
so it misses by about the same distance whether the camera is near or far.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from ..base import Array

SEED_VIEWS = 9
"""Hypotheses come from pairs of this many views, the most confident, so cost grows linearly with the cameras."""


@dataclass(frozen=True, eq=False)
class Triangulation:
    points: Array
    """[..., 3]; NaN where fewer than two views agree."""
    covariance: Array
    """[..., 3, 3] in square metres; NaN with the point."""
    inliers: Array
    """[..., C], the views that support each point."""


def triangulate(
    origins: Array,
    rays: Array,
    confidence: Array,
    *,
    inlier_m: float = 0.08,
    noise_m: float = 0.02,
    expected: Array | None = None,
    expected_within_m: float = 0.3,
) -> Triangulation:
    """Confidence-weighted RANSAC over any batch shape.

    Args:
        origins: camera centres, broadcast against `rays`.
        rays: unit directions [..., C, 3]; NaN where a view has nothing.
        confidence: [..., C], from 0 to 1.
        inlier_m: a ray that passes further than this from a point does not support it.
        noise_m: the error of a fully confident ray; inliers that scatter more widen the covariance.
        expected: a forecast [..., 3]. It has one vote in choosing the inliers and no pull on the point.
        expected_within_m: how far the forecast's vote reaches.
    """
    batch, views = rays.shape[:-2], rays.shape[-2]

    def flat(array: Array, *shape: int) -> Array:
        return np.array(np.broadcast_to(array, (*batch, *shape)), float, order="C").reshape(-1, *shape)

    weights = np.where(np.isfinite(rays).all(-1), np.nan_to_num(confidence), 0)
    forecast = flat(np.full(3, np.nan) if expected is None else expected, 3)
    points, covariance, inliers = _ransac(
        flat(origins, views, 3),
        flat(rays, views, 3),
        flat(weights, views),
        forecast,
        inlier_m,
        noise_m,
        expected_within_m,
    )
    return Triangulation(points.reshape(*batch, 3), covariance.reshape(*batch, 3, 3), inliers.reshape(*batch, views))


def ray_distance(origins: Array, rays: Array, points: Array) -> Array:
    """How far points are from rays, all broadcast to [..., 3]. Behind a camera, that is the way to its centre."""
    offset = points - origins
    along = np.maximum(np.einsum("...i,...i->...", offset, rays), 0)
    return np.sqrt(np.maximum(np.einsum("...i,...i->...", offset, offset) - along**2, 0))


@njit(cache=True, nogil=True, error_model="numpy")
def _intersect(origins: Array, rays: Array, weights: Array, point: Array, inverse: Array) -> bool:
    """Write the point nearest to the weighted rays, and the inverse of its normal matrix. False if parallel."""
    xx = xy = xz = yy = yz = zz = bx = by = bz = 0.0
    for c in range(len(rays)):
        w = weights[c]
        if w > 0:
            x, y, z = rays[c, 0], rays[c, 1], rays[c, 2]
            along = origins[c, 0] * x + origins[c, 1] * y + origins[c, 2] * z
            xx, yy, zz = xx + w * (1 - x * x), yy + w * (1 - y * y), zz + w * (1 - z * z)
            xy, xz, yz = xy - w * x * y, xz - w * x * z, yz - w * y * z
            bx += w * (origins[c, 0] - along * x)
            by += w * (origins[c, 1] - along * y)
            bz += w * (origins[c, 2] - along * z)
    determinant = xx * (yy * zz - yz * yz) + xy * (xz * yz - xy * zz) + xz * (xy * yz - xz * yy)
    if determinant <= 1e-5 * (xx + yy + zz) ** 3:
        return False
    inverse[0, 0], inverse[1, 1], inverse[2, 2] = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    inverse[0, 1] = inverse[1, 0] = xz * yz - xy * zz
    inverse[0, 2] = inverse[2, 0] = xy * yz - xz * yy
    inverse[1, 2] = inverse[2, 1] = xy * xz - xx * yz
    inverse /= determinant
    for i in range(3):
        point[i] = inverse[i, 0] * bx + inverse[i, 1] * by + inverse[i, 2] * bz
    return True


@njit(cache=True, nogil=True, error_model="numpy")
def _support(origins: Array, rays: Array, weights: Array, point: Array, inlier_m: float, support: Array) -> float:
    """Write each view's weight, tapered to zero at `inlier_m` from the point, and return their sum."""
    for c in range(len(rays)):
        support[c] = 0.0
        if weights[c] > 0:
            x, y, z = point[0] - origins[c, 0], point[1] - origins[c, 1], point[2] - origins[c, 2]
            along = x * rays[c, 0] + y * rays[c, 1] + z * rays[c, 2]
            if along > 0:
                support[c] = weights[c] * max(0.0, 1 - (x * x + y * y + z * z - along * along) / inlier_m**2)
    return support.sum()


@njit(cache=True, nogil=True, error_model="numpy")
def _ransac(
    origins: Array, rays: Array, weights: Array, expected: Array, inlier_m: float, noise_m: float, within_m: float
) -> tuple[Array, Array, Array]:
    count, views = weights.shape
    points, covariance = np.full((count, 3), np.nan), np.full((count, 3, 3), np.nan)
    inliers = np.zeros((count, views), np.bool_)
    point, inverse, support, chosen = np.zeros(3), np.zeros((3, 3)), np.zeros(views), np.zeros(views)
    for n in range(count):
        o, r, w = origins[n], rays[n], weights[n]
        seeds = np.argsort(-w)[: min(SEED_VIEWS, (w > 0).sum())]
        best = 0.0
        for i in range(len(seeds)):
            for j in range(i):
                support[:] = 0
                support[seeds[i]], support[seeds[j]] = w[seeds[i]], w[seeds[j]]
                if not _intersect(o, r, support, point, inverse):
                    continue
                score = _support(o, r, w, point, inlier_m, support)
                if support[seeds[i]] == 0 or support[seeds[j]] == 0:
                    continue
                if np.isfinite(expected[n, 0]):
                    away = (point[0] - expected[n, 0]) ** 2 + (point[1] - expected[n, 1]) ** 2
                    score += 1 / (1 + (away + (point[2] - expected[n, 2]) ** 2) / (within_m / 2) ** 2)
                if score > best:
                    best, chosen[:] = score, support
        if best == 0:
            continue
        for _ in range(3):
            if _intersect(o, r, chosen, point, inverse):
                _support(o, r, w, point, inlier_m, chosen)
        agreeing = (chosen > 0).sum()
        if agreeing >= 2 and _intersect(o, r, chosen, point, inverse):
            scatter = inlier_m**2 * (w - chosen)[chosen > 0].sum()
            # Each ray gives two equations and the point takes three; `noise_m` counts as four more.
            variance = (scatter + 4 * noise_m**2) / (2 * agreeing - 3 + 4)
            points[n], covariance[n], inliers[n] = point, variance * inverse, chosen > 0
    return points, covariance, inliers
