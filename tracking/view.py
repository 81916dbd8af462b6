"""One camera's picture of one frame, cut down to the people and ready to be compared with their bodies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from ..base import Array
from ..body import Drawing, draw
from ..body.raster import Box, bounds
from ..geometry import Camera, length
from .colours import PARTS, Backdrop, colour_bins

PIXEL_M = 0.006
"""The size of a pixel on the people, at which masks and outlines are worked out."""
MARGIN_M = 0.35
HIDDEN_M = 0.14
"""A keypoint is hidden if the surface in front of it is nearer by more than this, or is someone else's."""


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
class Render:
    """A crowd as a view should see it."""

    drawing: Drawing
    crowd: Crowd

    @cached_property
    def labels(self) -> Array:
        """[H, W]: person * PARTS + part, or -1."""
        table = (PARTS * np.arange(len(self.crowd.vertices))[:, None] + self.crowd.face_parts).ravel()
        return np.append(table, -1).astype(np.int32)[self.drawing.face]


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
        cls, index: int, picture: Array, camera: Camera, lag_s: float, backdrop: Backdrop, keypoints: Array
    ) -> Self | None:
        """The view of people [P, K, 3], or None if it holds none of them."""
        lens = camera.lens.resized(backdrop.size)
        pixel_m = float(np.median(length(keypoints - camera.centre))) / lens.focal[0]
        pixels = Camera(lens, camera.cam_from_world).project(keypoints).reshape(-1, 2)
        if not lens.contains(pixels).any():
            return None
        box = bounds(pixels, *lens.size, round(MARGIN_M / pixel_m))
        small = cv2.resize(picture, lens.size, interpolation=cv2.INTER_AREA)
        region = np.s_[box[1] : box[3], box[0] : box[2]]
        bins = colour_bins(small[region])
        window = Camera(lens.cropped(box), camera.cam_from_world)
        return cls(index, picture, camera, lag_s, small, box, window, pixel_m, bins, backdrop.likelihood(small, region, bins), backdrop)

    @property
    def picture_box(self) -> tuple[float, float, float, float]:
        """The window in pixels of the picture."""
        x, y = np.divide(self.picture.shape[1::-1], self.small.shape[1::-1])
        return x * self.box[0], y * self.box[1], x * self.box[2], y * self.box[3]

    def render(self, crowd: Crowd) -> Render:
        """The crowd at the moment when the picture was taken."""
        vertices = crowd.vertices + self.lag_s * crowd.velocity if abs(self.lag_s) > 1e-4 else crowd.vertices
        return Render(draw(self.window, vertices, crowd.faces, (0, 0, *self.window.lens.size)), crowd)

    def visible(self, render: Render) -> Array:
        """[P, K], the keypoints that nothing hides."""
        points = render.crowd.keypoints
        pixels = self.window.project(points)
        inside = self.window.lens.contains(pixels)
        x, y = np.moveaxis(np.where(inside[..., None], pixels - 1e-6, 0).round().astype(int), -1, 0)
        owner = render.drawing.face[y, x] // len(render.crowd.faces)
        allowed_m = np.where(owner == np.arange(len(points))[:, None], HIDDEN_M, 0)
        return inside & (length(points - self.camera.centre) - render.drawing.depth[y, x] < allowed_m)

    def learn_room(self, covered: Array) -> None:
        region = np.s_[self.box[1] : self.box[3], self.box[0] : self.box[2]]
        self.backdrop.learn(self.small, region, self.bins, covered, 0.1 / self.pixel_m)


def backdrop_for(camera: Camera, point: Array) -> Backdrop:
    """An empty backdrop whose pixels are near `PIXEL_M` at the point, and a whole number of the camera's."""
    shrink = max(1, round(PIXEL_M * camera.lens.focal[0] / float(length(point - camera.centre))))
    return Backdrop((camera.lens.size[0] // shrink, camera.lens.size[1] // shrink))
