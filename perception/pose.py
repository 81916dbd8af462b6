"""2D pose of one person, by BlazePose. Given a mask, it fades the rest of the picture away."""

import threading
from dataclasses import dataclass

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from ..base import Array
from ..base.native import hushed
from ..geometry import length
from ..geometry.skeleton import HIPS, KEYPOINTS, SHOULDERS, indices, mean_known
from .weights import BLAZEPOSE

SIDE_PX = 256
BODY_RADIUS_PX = 100
"""The network expects the hips at the centre, the torso upright and the body within this distance."""
HEATMAP_STRIDE = 4
FADED_TO = 0.5
FADE = 0.85
_OURS = [KEYPOINTS.index(name) for name in KEYPOINTS if "small_toe" not in name]
_THEIRS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 31, 32, 29, 30, 19, 20, 17, 18]


@dataclass(frozen=True, eq=False)
class Mask:
    """Where in a picture one person is."""

    chance: Array
    """[H, W], float32 from 0 to 1."""
    box: tuple[float, float, float, float]
    """The left, top, right and bottom edges of the part of the picture that it covers; the rest is 0."""


class PoseNetwork:
    """Safe to call from several threads."""

    def __init__(self) -> None:
        self._weights = (BLAZEPOSE.fetch() / "pose_landmark_heavy.tflite").read_bytes()
        self._threads = threading.local()
        with hushed():  # The first interpreter announces itself.
            self._landmarks(np.zeros((SIDE_PX, SIDE_PX, 3), np.float32))

    def __call__(self, picture: Array, expected: Array, mask: Mask | None = None) -> Array:
        """Keypoints [K, 3] (x, y, confidence) of the person who is expected near the pixels [K, 2]."""
        hips, shoulders = mean_known(expected[HIPS], 0), mean_known(expected[SHOULDERS], 0)
        if not np.isfinite([hips, shoulders]).all():
            return nobody()
        ears = mean_known(expected[indices("ear")], 0)
        crown = ears + 0.6 * (ears - shoulders)
        radius = float(np.nanmax(length(np.vstack([expected, crown]) - hips)))
        return self._look(picture, hips, shoulders - hips, radius, mask)

    def in_box(self, picture: Array, box: Array) -> Array:
        """Keypoints of the person in a detector's box: one look to find the torso, and a second aligned with it."""
        first = self._look(picture, (box[:2] + box[2:]) / 2, np.array([0.0, -1.0]), max(box[2:] - box[:2]) / 2, None)
        return self(picture, first[:, :2])

    def _look(self, picture: Array, centre: Array, up: Array, radius: float, mask: Mask | None) -> Array:
        angle = np.arctan2(up[0], -up[1])
        turn = max(radius, 4) / BODY_RADIUS_PX * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        picture_from_crop = np.column_stack([turn, centre - turn @ np.full(2, (SIDE_PX - 1) / 2)])
        crop = _cut(picture, picture_from_crop).astype(np.float32) / 255
        if mask is not None:
            scale = np.divide(mask.chance.shape[::-1], np.subtract(mask.box[2:], mask.box[:2]))
            mask_from_crop = scale[:, None] * picture_from_crop
            mask_from_crop[:, 2] += scale * (0.5 - np.array(mask.box[:2])) - 0.5
            crop += FADE * (1 - _cut(mask.chance, mask_from_crop))[..., None] * (FADED_TO - crop)
        pixels, confidence = self._landmarks(crop)
        keypoints = nobody()
        keypoints[_OURS, :2], keypoints[_OURS, 2] = pixels @ turn.T + picture_from_crop[:, 2], confidence
        return keypoints

    def _landmarks(self, crop: Array) -> tuple[Array, Array]:
        if not hasattr(self._threads, "network"):
            self._threads.network = Interpreter(model_content=self._weights, num_threads=1)
            self._threads.network.allocate_tensors()
        network: Interpreter = self._threads.network
        network.set_tensor(network.get_input_details()[0]["index"], crop[None])
        network.invoke()
        outputs = network.get_output_details()
        landmarks, presence, heatmaps = (network.get_tensor(outputs[n]["index"])[0] for n in (0, 1, 3))
        landmarks = landmarks.reshape(-1, 5)[_THEIRS]
        return _sharpened(landmarks[:, :2], heatmaps[..., _THEIRS]) - 0.5, presence * expit(landmarks[:, 3])


def nobody() -> Array:
    """The keypoints [K, 3] of a person who was not seen."""
    return np.tile([np.nan, np.nan, 0.0], (len(KEYPOINTS), 1))


def _cut(image: Array, image_from_crop: Array) -> Array:
    """Sample finely and average down, since a plain warp would alias a large person."""
    fine = int(np.clip(round(float(length(image_from_crop[0, :2]))), 1, 4))
    from_fine = image_from_crop @ [[1 / fine, 0, 0.5 / fine - 0.5], [0, 1 / fine, 0.5 / fine - 0.5], [0, 0, 1]]
    warped = cv2.warpAffine(image, from_fine, (fine * SIDE_PX,) * 2, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.resize(warped, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)


def _sharpened(pixels: Array, logits: Array) -> Array:
    """Move each landmark to the centroid of the 7x7 cells of its heatmap around it, where that has a peak."""
    cells = np.floor(pixels / HEATMAP_STRIDE).astype(int)[:, :, None] + np.arange(-3, 4)
    inside = (cells >= 0) & (cells < len(logits))
    x, y = cells.clip(0, len(logits) - 1).swapaxes(0, 1)
    heat = expit(logits[y[:, :, None], x[:, None], np.arange(len(pixels))[:, None, None]])
    heat *= inside[:, 1, :, None] & inside[:, 0, None]
    centroid = np.stack([(heat.sum(1) * x).sum(1), (heat.sum(2) * y).sum(1)], 1) / (heat.sum((1, 2))[:, None] + 1e-9)
    return np.where(heat.max((1, 2))[:, None] >= 0.5, centroid * HEATMAP_STRIDE, pixels)
