"""Meshes, contact and skeletons drawn over a picture."""

import cv2
import numpy as np

from ..base import Array
from ..body import draw, vertex_normals
from ..geometry import Camera, unit
from ..geometry.skeleton import STICKS

# Okabe and Ito's colours, which stay apart for colour-blind viewers. Red is kept for contact.
_COLOURS = np.array([(86, 180, 233), (230, 159, 0), (0, 158, 115), (240, 228, 66), (204, 121, 167), (0, 114, 178)])
CONTACT = (255, 30, 30)
OPACITY = 0.65


def colour(person: int) -> list[int]:
    return _COLOURS[person % len(_COLOURS)].tolist()


def shading(camera: Camera, vertices: Array, faces: Array) -> Array:
    """[P, V, 1], the brightness of skin that is lit from the camera."""
    return 0.3 + 0.7 * np.abs((vertex_normals(vertices, faces) * unit(camera.centre - vertices)).sum(-1, keepdims=True))


def draw_meshes(picture: Array, camera: Camera, vertices: Array, faces: Array, contact: Array) -> None:
    drawing, light = draw(camera, vertices, faces), shading(camera, vertices, faces)
    paint = np.where(contact[..., None], CONTACT, np.array([colour(n) for n in range(len(vertices))])[:, None])
    covered, part = drawing.face >= 0, picture[drawing.region]
    part[covered] = (1 - OPACITY) * part[covered] + OPACITY * drawing.interpolate(paint * light)[covered]


def draw_skeletons(picture: Array, pixels: Array) -> None:
    """People's keypoints [P, K, 2], NaN where unknown."""
    for person, points in enumerate(pixels):
        sticks = points[STICKS]
        sticks = list((16 * sticks[(np.abs(sticks) < 1e4).all((1, 2))]).round().astype(np.int32))
        cv2.polylines(picture, sticks, False, (20, 20, 20), 3, cv2.LINE_AA, shift=4)
        cv2.polylines(picture, sticks, False, colour(person), 1, cv2.LINE_AA, shift=4)


def write_text(picture: Array, text: str, corner: tuple[int, int], ink: list[int] | None = None) -> None:
    for shade, shift in (([0, 0, 0], 1), (ink or [255, 255, 255], 0)):
        cv2.putText(
            picture, text, (corner[0] + shift, corner[1] + shift), cv2.FONT_HERSHEY_SIMPLEX, 0.5, shade, 1, cv2.LINE_AA
        )


def close_up(picture: Array | None, camera: Camera, centre: Array, side: float, size: int) -> tuple[Array, Camera]:
    """The square of a camera's picture with the given centre and side, at `size` pixels, and its own camera."""
    left, top = (centre - side / 2).round().astype(int).tolist()
    side = max(round(side), 2)
    zoomed = Camera(
        camera.lens.cropped((left, top, left + side, top + side)).resized((size, size)), camera.cam_from_world
    )
    if picture is None:
        return np.full((size, size, 3), 60, np.uint8), zoomed
    part = cv2.warpAffine(picture, np.array([[1.0, 0, -left], [0, 1, -top]]), (side, side), flags=cv2.INTER_NEAREST)
    return cv2.resize(part, (size, size), interpolation=cv2.INTER_AREA), zoomed
