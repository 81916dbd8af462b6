"""Pose networks that take a padded box: ViTPose and SegPose2D in torch, and mmpose's models as ONNX."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..base import Array, InputError
from ..geometry.skeleton import LAYOUTS
from .crops import Crop, Target
from .inference import inference, normalised
from .segpose import SegPose2D

PADDING = 1.25
BATCH = 64


def padded_crop(target: Target, size: tuple[int, int]) -> Crop:
    """The box round the person, widened to the crop's shape and padded. Its edges are the outer pixels' centres."""
    upright = target.extent @ target.axes
    low, high = upright.min(0), upright.max(0)
    span = PADDING * max(((high - low) / size).max(), 0.05) * np.array(size)
    return target.crop(target.axes @ (low + high) / 2, span / (np.array(size) - 1), size)


def heatmap_peaks(heatmaps: Tensor, size: tuple[int, int]) -> tuple[Array, Array]:
    """Pixels [N, K, 2] in crops of the given size, and their scores, from Gaussian heatmaps [N, K, H, W]."""
    heatmaps = heatmaps.float()
    height, width = heatmaps.shape[-2:]
    scores, best = heatmaps.flatten(2).max(2)
    blurred = torch.nn.functional.pad(heatmaps, (2, 2, 2, 2), mode="replicate")
    blurred = 0.25 * (blurred[..., 2:, :] + blurred[..., :-2, :]) + 0.5 * blurred[..., 1:-1, :]
    logs = (0.25 * (blurred[..., 2:] + blurred[..., :-2]) + 0.5 * blurred[..., 1:-1]).clamp_min(1e-3).log().flatten(2)
    x, y = best % width, best // width
    peaks = []
    for whole, stride in ((x, 1), (y, width + 2)):
        # A Gaussian's logarithm is a parabola, so three cells place its top exactly.
        before, top, after = (
            logs.gather(2, ((y + 1) * (width + 2) + x + 1 + n * stride)[..., None])[..., 0] for n in (-1, 0, 1)
        )
        peaks.append(whole + (0.5 * (after - before) / (2 * top - before - after).clamp_min(1e-6)).clamp(-1, 1))
    return torch.stack(peaks, -1).cpu().numpy() * (np.array(size) - 1) / [width - 1, height - 1], scores.cpu().numpy()


def _in_picture(crops: Sequence[Crop], pixels: Array, scores: Array, source: Path) -> list[Array]:
    if (layout := LAYOUTS.get(pixels.shape[1])) is None:
        raise InputError(f"{source}: gives {pixels.shape[1]} keypoints. Use a COCO-17, HALPE-26 or WholeBody model.")
    ours = list(range(len(layout)))
    return [
        crop.keypoints(at[layout], score[layout], ours) for crop, at, score in zip(crops, pixels, scores, strict=True)
    ]


class TransformerPose:
    """ViTPose, which sees a faded crop, or SegPose2D, which sees the crop and the mask. Batched over all targets."""

    def __init__(self, folder: Path, device: str = "cpu") -> None:
        self._folder, self._device = folder, device
        self._model = SegPose2D.load(folder).eval().to(device)

    def __call__(self, targets: Sequence[Target], pool: Executor) -> list[Array]:
        model, found = self._model, []
        for start in range(0, len(targets), BATCH):
            crops = [padded_crop(target, model.size) for target in targets[start : start + BATCH]]
            colours = np.array(list(pool.map(Crop.colours if model.takes_masks else Crop.faded, crops)))
            masks = torch.from_numpy(np.array(list(pool.map(Crop.mask, crops)))).to(self._device)
            with inference(self._device):
                heatmaps = model(normalised(torch.from_numpy(colours).to(self._device)), masks)
            found += _in_picture(crops, *heatmap_peaks(heatmaps, model.size), self._folder)
        return found


class OnnxPose:
    """RTMPose, whose two outputs classify x and y, or ViTPose, whose one is heatmaps. Both see a faded crop."""

    def __init__(self, path: Path, device: str = "cpu") -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime
        except ImportError:
            raise InputError(f"{path}: needs ONNX Runtime. Install clinch4d with its [onnx] extra.") from None
        onnxruntime.disable_telemetry_events()
        wanted = ["CUDAExecutionProvider"] * (device != "cpu") + ["CPUExecutionProvider"]
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        try:
            self._session = onnxruntime.InferenceSession(path, providers=providers)
        except Exception:  # Its errors share no base class.
            raise InputError(f"{path}: is not an ONNX model that ONNX Runtime can load.") from None
        self._path, self._input = path, self._session.get_inputs()[0]
        if len(self._input.shape) != 4 or not all(isinstance(side, int) for side in self._input.shape[2:]):
            raise InputError(f"{path}: takes {self._input.shape}. Export it for crops of one size, as [N, 3, H, W].")

    def __call__(self, targets: Sequence[Target], pool: Executor) -> list[Array]:
        fixed, _, height, width = self._input.shape
        batch, found = 1 if isinstance(fixed, int) else BATCH, []
        for start in range(0, len(targets), batch):
            crops = [padded_crop(target, (width, height)) for target in targets[start : start + batch]]
            colours = normalised(torch.from_numpy(np.array(list(pool.map(Crop.faded, crops)))))
            outputs = [
                np.asarray(each) for each in self._session.run(None, {self._input.name: colours.contiguous().numpy()})
            ]
            if outputs[0].ndim == 4:
                pixels, scores = heatmap_peaks(torch.from_numpy(outputs[0]), (width, height))
            else:
                axes = zip(outputs, (width, height), strict=False)
                pixels = np.stack([bins.argmax(-1) * side / bins.shape[-1] for bins, side in axes], -1)
                scores = (outputs[0].max(-1) + outputs[1].max(-1)) / 2
            found += _in_picture(crops, pixels, scores, self._path)
        return found
