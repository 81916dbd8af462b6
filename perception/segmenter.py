"""People's masks from points on them, by Segment Anything: SAM 2.1, the first SAM, or a checkpoint of that."""

import json
import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from ..base import Array, InputError
from .inference import inference, load, pixel_values, transformers

SIDE_PX, CPU_SIDE_PX = 1024, 512
"""SAM 2.1 is seven times faster at half its size, which is enough for a crop that holds only the people."""
GPU_BATCH = 8
_ON, _OFF, _NO_POINT = 1, 0, -1
_SIZES = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}


@dataclass(frozen=True)
class Segmenter:
    logits: Callable[[Tensor, Tensor, Tensor], Tensor]
    """From pictures [B, 3, S, S], points [B, P, N, 2] and their labels [B, P, N] to masks [B, P, s, s]."""
    side_px: int
    stretches: bool
    """SAM 2.1 stretches a picture to a square; the first SAM pads it."""
    device: str

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> Self:
        """From a folder as transformers writes it, or a .pth file of the first SAM."""
        if path.is_file():
            return cls(_checkpoint(path, device), SIDE_PX, False, device)
        library, side_px = transformers(), SIDE_PX
        settings = json.loads((path / "config.json").read_bytes())
        if second := str(settings.get("model_type")).startswith("sam2"):
            side_px = CPU_SIDE_PX if device == "cpu" else SIDE_PX
            config = library.Sam2Config.from_dict(settings)
            config.vision_config.backbone_feature_sizes = [[side_px // stride] * 2 for stride in (4, 8, 16)]
            config.vision_config.backbone_config.image_size = [side_px] * 2
            config.prompt_encoder_config.image_size = side_px
            model = load(library.Sam2Model, path, config=config).to(device)
        elif settings.get("model_type") == "sam":
            model = load(library.SamModel, path).to(device)
        else:
            raise InputError(f"{path}: holds no Segment Anything model.")

        def logits(pictures: Tensor, points: Tensor, labels: Tensor) -> Tensor:
            return model(
                pixel_values=pictures, input_points=points, input_labels=labels, multimask_output=False
            ).pred_masks[:, :, 0]

        return cls(logits, side_px, second, device)

    def __call__(self, pictures: Sequence[Array], points: Array, pool: Executor) -> list[Array]:
        """For each RGB picture, the chance [P, H, W] that a pixel shows each person.

        As in the paper, a person's own points [B, P, N, 2] are positive prompts and everyone else's are negative.
        NaN points are left out.
        """
        size, each = (1, pool.map) if self.device == "cpu" else (GPU_BATCH, map)
        batches = each(
            lambda n: self._batch(pictures[n : n + size], points[n : n + size]), range(0, len(pictures), size)
        )
        return [masks for batch in batches for masks in batch]

    def _batch(self, pictures: Sequence[Array], points: Array) -> list[Array]:
        side, (count, people, each, _) = self.side_px, points.shape
        sizes = np.array([picture.shape[1::-1] for picture in pictures])
        fitted = (
            np.round(side * sizes / (sizes if self.stretches else sizes.max(1, keepdims=True))).astype(int).tolist()
        )
        squares = [
            pad(pixel_values(picture, (x, y), self.device), (0, side - x, 0, side - y))
            for picture, (x, y) in zip(pictures, fitted, strict=True)
        ]

        prompts = (points.reshape(count, 1, -1, 2) + 0.5) * (fitted / sizes)[:, None, None] - 0.5
        known = np.isfinite(prompts[..., 0])
        labels = np.where(known, np.where(np.repeat(np.eye(people, dtype=bool), each, 1), _ON, _OFF), _NO_POINT)
        used = np.argsort(~known, axis=2, stable=True)[..., : max(1, known.sum(2).max())]
        prompts, labels = (
            np.take_along_axis(np.nan_to_num(prompts), used[..., None], 2),
            np.take_along_axis(labels, used, 2),
        )
        with inference(self.device):
            at = torch.tensor(prompts.repeat(people, 1), dtype=torch.float32, device=self.device)
            logits = self.logits(torch.cat(squares), at, torch.tensor(labels, device=self.device)).float()

        masks = []
        for found, (x, y), picture, prompted in zip(logits, fitted, pictures, (labels == _ON).any(2), strict=True):
            found = interpolate(found[None], (side, side), mode="bilinear")[..., :y, :x]
            masks.append(
                interpolate(found, picture.shape[:2], mode="bilinear")[0].sigmoid().cpu().numpy()
                * prompted[:, None, None]
            )
        return masks


def _checkpoint(path: Path, device: str) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    try:
        from segment_anything import sam_model_registry
    except ImportError:
        raise InputError(
            f"{path}: needs the segment-anything package. Install clinch4d with its [sam] extra."
        ) from None
    try:
        # The package's own loader would run any code that the file holds.
        weights = torch.load(path, "cpu", weights_only=True)
        model = sam_model_registry[_SIZES[weights["image_encoder.pos_embed"].shape[-1]]]()
        model.load_state_dict(weights)
    except (pickle.UnpicklingError, RuntimeError, LookupError, TypeError, EOFError):
        raise InputError(
            f"{path}: is not the plain weights of SAM ViT-B, L or H. For SAM 2.1, give its name or folder."
        ) from None
    model.eval().to(device)

    def logits(pictures: Tensor, points: Tensor, labels: Tensor) -> Tensor:
        masks = []
        for features, at, label in zip(model.image_encoder(pictures), points, labels, strict=True):
            sparse, dense = model.prompt_encoder((at, label), None, None)
            masks.append(
                model.mask_decoder(features[None], model.prompt_encoder.get_dense_pe(), sparse, dense, False)[0][:, 0]
            )
        return torch.stack(masks)

    return logits
