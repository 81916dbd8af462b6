"""2D pose of one person, by BlazePose. Given a mask, it fades the rest of the picture away."""

import threading
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from scipy.special import expit

from ..base import Array
from ..base.native import hushed
from ..geometry import length
from ..geometry.skeleton import KEYPOINTS
from .crops import Target

SIDE_PX = 256
BODY_RADIUS_PX = 100
"""The network expects the hips at the centre, the torso upright and the body within this distance."""
HEATMAP_STRIDE = 4
_OURS = [KEYPOINTS.index(name) for name in KEYPOINTS if "small_toe" not in name]
_THEIRS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 31, 32, 29, 30, 19, 20, 17, 18]


class BlazePose:
    def __init__(self, folder: Path) -> None:
        self._weights = (folder / "pose_landmark_heavy.tflite").read_bytes()
        self._threads = threading.local()
        with hushed():  # The first interpreter announces itself.
            self._landmarks(np.zeros((SIDE_PX, SIDE_PX, 3), np.float32))

    def __call__(self, targets: Sequence[Target], pool: Executor) -> list[Array]:
        return list(pool.map(self._pose, targets))

    def _pose(self, target: Target) -> Array:
        radius = max(float(length(target.extent - target.hips).max()), 4)
        crop = target.crop(target.hips, radius / BODY_RADIUS_PX, (SIDE_PX, SIDE_PX))
        return crop.keypoints(*self._landmarks(crop.faded()), _OURS)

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


def _sharpened(pixels: Array, logits: Array) -> Array:
    """Move each landmark to the centroid of the 7x7 cells of its heatmap around it, where that has a peak."""
    cells = np.floor(pixels / HEATMAP_STRIDE).astype(int)[:, :, None] + np.arange(-3, 4)
    inside = (cells >= 0) & (cells < len(logits))
    x, y = cells.clip(0, len(logits) - 1).swapaxes(0, 1)
    heat = expit(logits[y[:, :, None], x[:, None], np.arange(len(pixels))[:, None, None]])
    heat *= inside[:, 1, :, None] & inside[:, 0, None]
    centroid = np.stack([(heat.sum(1) * x).sum(1), (heat.sum(2) * y).sum(1)], 1) / (heat.sum((1, 2))[:, None] + 1e-9)
    return np.where(heat.max((1, 2))[:, None] >= 0.5, centroid * HEATMAP_STRIDE, pixels)
