"""Everything that is known of one take."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..base import Array
from ..body.raster import region
from ..fitting import Bodies, Contacts
from ..geometry import Rig
from ..tracking import Tracks


@dataclass(frozen=True, eq=False)
class Annotations:
    session: str
    take: str
    rig: Rig
    time_s: Array
    """[T], evenly spaced, on the shot's clock."""
    frames: Array
    """[T, C], the frame of each camera's footage that belongs to each time, or -1 where it was not recording."""
    lag_s: Array
    """[T, C], how long after each time that frame was taken."""
    tracks: Tracks | None = None
    bodies: Bodies | None = None
    contacts: Contacts | None = None
    footage: tuple[str, ...] = ()
    """Fingerprints of the recordings that it was made from."""

    @property
    def subjects(self) -> tuple[str, ...]:
        return self.tracks.subjects if self.tracks else ()

    @property
    def keypoints3d(self) -> Array:
        """[T, P, K, 3], the final keypoints: the bodies', or before fitting the tracks'."""
        source = self.bodies or self.tracks
        if source is None:
            raise ValueError(f"{self.take} has not been tracked")
        return source.keypoints

    def keypoints2d(self, camera: str) -> Array:
        """[T, P, K, 2], the final keypoints in a camera's pictures, each at the moment when it was taken."""
        view, points = self.rig.names.index(camera), self.keypoints3d
        velocity = np.nan_to_num(np.gradient(points, self.time_s, axis=0)) if len(points) > 1 else np.zeros(1)
        pixels = np.full((*points.shape[:-1], 2), np.nan)
        for tick in np.flatnonzero(self.frames[:, view] >= 0):
            lag_s = self.lag_s[tick, view]
            there = self.rig.mounts[view].at(self.time_s[tick] + lag_s)
            pixels[tick] = there.project(
                points[tick] + (lag_s + there.row_lag_s(points[tick])[..., None]) * velocity[tick]
            )
        return pixels

    def mask(self, frame: int, person: int, camera: str, size: tuple[int, int] | None = None) -> Array:
        """[H, W], true on a subject's pixels in a camera's picture, at its own width and height or the given ones."""
        view = self.rig.names.index(camera)
        full = self.rig.mounts[view].lens.size
        mask = np.zeros((size or full)[::-1], bool)
        if self.tracks and (png := self.tracks.mask_png(frame, person, view)).size:
            box = self.tracks.boxes[frame, person, view] * np.tile(np.divide(size or full, full), 2)
            part = mask[region(tuple(box.round().astype(int)))]
            if part.size and (stored := cv2.imdecode(png, cv2.IMREAD_GRAYSCALE)) is not None:
                part[:] = cv2.resize(stored, part.shape[::-1]) > 127
        return mask
