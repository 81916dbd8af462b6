"""People's masks from points on them, by Segment Anything 2.1."""

import json

import numpy as np
import torch

from ..base import Array
from .inference import inference, load, pixel_values, transformers
from .weights import SAM

SIDE_PX = 512
"""Half the size that SAM was trained at: seven times faster, and enough for a crop that holds only the people."""
_ON, _OFF = 1, 0


class Segmenter:
    def __init__(self) -> None:
        library, folder = transformers(), SAM.fetch()
        config = library.Sam2Config.from_dict(json.loads((folder / "config.json").read_bytes()))
        config.vision_config.backbone_feature_sizes = [[SIDE_PX // stride] * 2 for stride in (4, 8, 16)]
        config.vision_config.backbone_config.image_size = [SIDE_PX] * 2
        config.prompt_encoder_config.image_size = SIDE_PX
        self._model = load(library.Sam2Model, folder, config=config)

    def __call__(self, picture: Array, points: Array) -> Array:
        """The chance [P, H, W] that each pixel of the RGB picture shows each person.

        As in the paper, a person's own points [P, N, 2] are positive prompts and everyone else's are negative.
        NaN points are left out.
        """
        height, width = picture.shape[:2]
        people, each = points.shape[:2]
        prompts = points.reshape(-1, 2)
        known = np.isfinite(prompts).all(1)
        labels = np.where(np.repeat(np.eye(people, dtype=bool), each, 1), _ON, _OFF)[:, known]
        scaled = np.tile((prompts[known] + 0.5) * SIDE_PX / [width, height] - 0.5, (people, 1, 1))
        with inference():
            found = self._model(
                pixel_values=pixel_values(picture, (SIDE_PX, SIDE_PX)),
                input_points=torch.tensor(scaled[None], dtype=torch.float32),
                input_labels=torch.tensor(labels[None]),
                multimask_output=False,
            )
        logits = torch.nn.functional.interpolate(found.pred_masks[0].float(), (height, width), mode="bilinear")
        return logits[:, 0].sigmoid().numpy() * (labels == _ON).any(1)[:, None, None]
