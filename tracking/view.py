"""One camera's picture of one frame, cut down to the people and ready to be compared with their bodies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from ..base import Array
from ..body import Drawing, draw
from ..body.raster import Box, bounds, region
from ..geometry import Camera, length, unit
from ..geometry.stage import aim_point
from .colours import PARTS, Backdrop, colour_bins

PIXEL_M = 0.006
"""The size of a pixel on the people, at which masks and outlines are worked out."""
MARGIN_M = 0.35
LEAST_CONTRAST = 4.0


@dataclass(frozen=True, eq=False)
class Crowd:
    """The bodies in a frame."""

    vertices: Array
    """[P, V, 3]"""
    keypoints: Array
    """[P, K, 3]"""
    velocity: Array
    """[P, V, 3], in metres a second."""
    colours: Array
    """[P * PARTS, BINS]"""
    faces: Array
    face_parts: Array


@dataclass(frozen=True, eq=False)
class View:
    index: int
    """The camera's place in the rig."""
    picture: Array
    camera: Camera
    """Of the picture."""
    lag_s: float
    small: Array
    """The whole picture at about `PIXEL_M`."""
    box: Box
    """The part of the small picture around the people: the window."""
    window: Camera
    pixel_m: float
    bins: Array
    """[H, W] of the window."""
    room: Array
    """[H, W], the likelihood of each of its pixels if nobody is there."""
    backdrop: Backdrop

    @classmethod
    def of(
        cls, index: int, picture: Array | None, camera: Camera, lag_s: float, backdrop: Backdrop, keypoints: Array
    ) -> Self | None:
        """The view of people [P, K, 3], or None if it holds none of them, or the camera is off or covered."""
        if picture is None or picture[::16, ::16].std((0, 1)).max() < LEAST_CONTRAST:
            return None
        lens = camera.lens.resized(backdrop.size)
        pixel_m = float(np.median(length(keypoints - camera.centre))) / lens.focal[0]
        pixels = Camera(lens, camera.cam_from_world).project(keypoints).reshape(-1, 2)
        if not lens.contains(pixels).any():
            return None
        box = bounds(pixels, *lens.size, round(MARGIN_M / pixel_m))
        small = cv2.resize(picture, lens.size, interpolation=cv2.INTER_AREA)
        bins = colour_bins(small[region(box)])
        window = Camera(lens.cropped(box), camera.cam_from_world)
        return cls(
            index,
            picture,
            camera,
            lag_s,
            small,
            box,
            window,
            pixel_m,
            bins,
            backdrop.likelihood(small, region(box), bins),
            backdrop,
        )

    @property
    def region(self) -> tuple[slice, slice]:
        return region(self.box)

    @property
    def picture_box(self) -> tuple[float, float, float, float]:
        """The window in pixels of the picture."""
        x, y = np.divide(self.picture.shape[1::-1], self.small.shape[1::-1])
        return x * self.box[0], y * self.box[1], x * self.box[2], y * self.box[3]

    def render(self, crowd: Crowd) -> "Render":
        """The crowd at the moment when the picture was taken."""
        vertices = crowd.vertices
        if abs(self.lag_s) > 1e-4 or any(self.camera.readout_s):
            vertices = vertices + (self.lag_s + self.camera.row_lag_s(vertices)[..., None]) * crowd.velocity
        return Render(self, draw(self.window, vertices, crowd.faces, (0, 0, *self.window.lens.size)), crowd)

    def learn_room(self, covered: Array) -> None:
        self.backdrop.learn(self.small, self.region, self.bins, covered, 0.1 / self.pixel_m)


@dataclass(frozen=True, eq=False)
class Render:
    """A crowd as a view should see it."""

    view: View
    drawing: Drawing
    crowd: Crowd

    @cached_property
    def labels(self) -> Array:
        """[H, W]: person * PARTS + part, or -1."""
        table = (PARTS * np.arange(len(self.crowd.vertices))[:, None] + self.crowd.face_parts).ravel()
        return np.append(table, -1).astype(np.int32)[self.drawing.face]

    @cached_property
    def visible(self) -> Array:
        """[P, K], the keypoints that nothing hides."""
        return self.drawing.shows(self.view.window, self.crowd.keypoints)


def best_views(renders: Sequence[Render], person: int, count: int) -> list[int]:
    """The places of up to `count` views, which between them see a person's keypoints from the most sides."""
    if not renders:
        return []
    keypoints, cameras = renders[0].crowd.keypoints[person], [render.view.camera for render in renders]
    visible = np.array([render.visible[person] for render in renders])
    sights = unit(keypoints.mean(0) - np.array([camera.centre for camera in cameras]))
    alike = (sights @ sights.T) ** 4
    worth = np.array([camera.sees(keypoints).mean() > 0.4 for camera in cameras])
    chosen: list[int] = []
    while (
        len(chosen) < count
        and (gain := worth * (visible / (0.5 + (alike[:, chosen] + 0.2) @ visible[chosen])).sum(1)).any()
    ):
        chosen.append(int(gain.argmax()))
        worth[chosen] = False
    return chosen


def backdrops_for(cameras: Sequence[Camera]) -> list[Backdrop]:
    """Empty backdrops whose pixels are near `PIXEL_M` where the cameras aim, and a whole number of the cameras' own."""
    aim = aim_point(cameras)
    shrinks = (max(1, round(PIXEL_M * each.lens.focal[0] / float(length(aim - each.centre)))) for each in cameras)
    return [
        Backdrop((each.lens.size[0] // n, each.lens.size[1] // n), each.cam_from_world)
        for each, n in zip(cameras, shrinks, strict=True)
    ]
