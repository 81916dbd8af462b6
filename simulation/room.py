"""An empty hall: boards, a mat, and walls hung with panels."""

import numpy as np

from ..base import Array

HALF_WIDTH_M, HEIGHT_M = 6.0, 4.0
MAT_M = 2.0


def room(centre: Array, rays: Array, seed: int) -> Array:
    """The colours [..., 3] along rays [..., 3] from a point in the room."""
    low, high = np.array([-HALF_WIDTH_M, -HALF_WIDTH_M, 0]), np.array([HALF_WIDTH_M, HALF_WIDTH_M, HEIGHT_M])
    reach = (np.where(rays > 0, high, low) - centre) / np.where(rays == 0, -1e-9, rays)
    x, y, z = np.moveaxis(centre + rays * reach.min(-1, keepdims=True), -1, 0)
    on_wall = reach.argmin(-1) < 2
    table = np.random.default_rng(seed).random((1009, 3))

    def tiles(u: Array, v: Array) -> Array:
        return table[(np.floor(u).astype(int) * 71 + np.floor(v).astype(int) * 313) % len(table)]

    boards = np.array([170, 130, 85]) * (0.75 + 0.25 * tiles(x / 1.3 + np.floor(y / 0.14) / 3, y / 0.14)[..., :1])
    mat = np.array([120, 135, 128]) * (0.85 + 0.15 * tiles(x, y)[..., :1])
    floor = np.where((np.maximum(np.abs(x), np.abs(y)) < MAT_M)[..., None], mat, boards)
    along = x + y
    panel = ((along / 1.5) % 1 < 0.7) & (z > 0.9) & (z < 2.4)
    wall = np.where(
        panel[..., None], 70 + 150 * tiles(along / 1.5, z / 0.8), (195 - 8 * z)[..., None] * [1, 0.98, 0.93]
    )
    grain = 0.96 + 0.08 * tiles(25 * (x + z), 25 * (y + z))[..., :1]
    return (grain * np.where(on_wall[..., None], wall, np.where(z[..., None] < 1, floor, 215))).astype(np.uint8)
