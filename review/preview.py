"""A take's preview video: several views that follow the subjects, with their skeletons and meshes."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..base import Array, Progress, silent
from ..base.native import workers
from ..capture import Take
from ..capture.encoding import write_video
from ..dataset import Annotations
from ..geometry.stage import spread_out
from .overlay import close_up, colour, draw_meshes, draw_skeletons, write_text

VIEWS = 4
TILE_PX = 480
STEADY_S = 0.5


def write_preview(path: Path, annotations: Annotations, take: Take, progress: Progress = silent) -> None:
    rig, bodies, ticks = annotations.rig, annotations.bodies, range(len(take.time_s))
    contacts = annotations.contacts
    views = spread_out(rig.at(take.time_s[0]), VIEWS)
    lenses = {n: take.cameras(0)[n].lens for n in views}
    framing = {
        n: _framing(
            annotations.keypoints2d(rig.names[n]) * lens.size[0] / rig.mounts[n].lens.size[0], lens.size, take.step_s
        )
        for n, lens in lenses.items()
    }

    def tile(view: int, picture: Array | None, tick: int, vertices: Array | None) -> Array:
        camera = take.cameras(tick)[view]
        picture, camera = close_up(picture, camera, framing[view][tick, :2], framing[view][tick, 2], TILE_PX)
        if bodies and contacts and vertices is not None:
            draw_meshes(picture, camera, vertices, bodies.faces, contacts.labels("other", slice(tick, tick + 1))[0])
        draw_skeletons(picture, camera.project(annotations.keypoints3d[tick]))
        write_text(picture, rig.names[view], (8, 20))
        return picture

    def frames() -> Generator[Array]:
        with workers() as pool:
            stream = take.pictures(ticks, pool, views) if take.videos else ([None] * len(views) for _ in ticks)
            with closing(stream):
                for tick, pictures in enumerate(stream):
                    vertices = bodies.vertices(slice(tick, tick + 1))[0] if bodies else None
                    tiles = list(pool.map(tile, views, pictures, [tick] * VIEWS, [vertices] * VIEWS))
                    tiles += [np.zeros_like(tiles[0])] * (len(tiles) % 2)
                    frame = np.vstack([np.hstack(tiles[n : n + 2]) for n in range(0, len(tiles), 2)])
                    write_text(frame, f"{take.time_s[tick]:.2f} s", (8, 40))
                    for person, name in enumerate(annotations.subjects):
                        write_text(frame, name, (8, 60 + 20 * person), colour(person))
                    yield frame
                    progress("Drawing the preview", tick + 1, len(ticks))

    write_video(path, frames(), (2 * TILE_PX, (len(views) + 1) // 2 * TILE_PX), 1 / take.step_s)


def _framing(pixels: Array, size: tuple[int, int], step_s: float) -> Array:
    """[T, 3]: the centre and side of a square that moves steadily and holds the keypoints [T, P, K, 2]."""
    points = np.clip(pixels.reshape(len(pixels), -1, 2), 0, size)
    low, high = np.fmin.reduce(points, 1), np.fmax.reduce(points, 1)
    low, high = np.nan_to_num(low), np.where(np.isnan(high), size, high)
    steady = max(1, round(STEADY_S / step_s))
    side = maximum_filter1d(np.maximum(1.3 * (high - low).max(1), max(size) / 8), 2 * steady)
    return gaussian_filter1d(np.column_stack([(low + high) / 2, side]), steady / 2, axis=0, mode="nearest")
