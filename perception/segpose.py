"""SegPose2D: ViTPose with a second transformer for the mask, whose features join the picture's at several depths."""

from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from ..base import InputError, atomic
from .inference import load, transformers

FUSIONS = 4
MASK_FILE = "mask_branch.safetensors"


class MaskBranch(nn.Module):
    """A narrow ViT with one block for each fusion. Its gates start at zero, so at first it changes nothing."""

    def __init__(self, picture_config: Any) -> None:  # noqa: ANN401
        super().__init__()
        config, layers = deepcopy(picture_config), picture_config.num_hidden_layers
        self.depths = np.linspace(0, layers, min(FUSIONS, layers), endpoint=False).astype(int).tolist()
        config.num_attention_heads = max(1, picture_config.num_attention_heads // 2)
        config.hidden_size = config.num_attention_heads * (
            picture_config.hidden_size // picture_config.num_attention_heads
        )
        config.num_channels, config.num_hidden_layers, config.num_experts = 1, len(self.depths), 1
        backbone = transformers().VitPoseBackbone(config)
        self.embeddings, self.blocks = backbone.embeddings, backbone.encoder.layer
        self.gates = nn.ModuleList(nn.Linear(config.hidden_size, picture_config.hidden_size) for _ in self.depths)
        for parameter in self.gates.parameters():
            nn.init.zeros_(parameter)

    def forward(self, masks: Tensor) -> dict[int, Tensor]:
        """What to add to the picture's tokens before each of its blocks, by depth."""
        tokens, additions = self.embeddings(2 * masks[:, None] - 1), {}
        for depth, block, gate in zip(self.depths, self.blocks, self.gates, strict=True):
            tokens = block(tokens)
            additions[depth] = gate(tokens)
        return additions


class SegPose2D(nn.Module):
    """Without a mask branch, it is plain ViTPose."""

    def __init__(self, vitpose: Any, with_masks: bool) -> None:  # noqa: ANN401
        super().__init__()
        self.vitpose: Any = vitpose
        self.config = vitpose.config.backbone_config
        self.mask_branch = MaskBranch(self.config) if with_masks else None

    @property
    def takes_masks(self) -> bool:
        return self.mask_branch is not None

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of a crop."""
        return self.config.image_size[1], self.config.image_size[0]

    def forward(self, pixel_values: Tensor, masks: Tensor) -> Tensor:
        """Heatmaps [N, K, h, w] from crops [N, 3, H, W] and masks [N, H, W]."""
        backbone = self.vitpose.backbone
        additions = self.mask_branch(masks) if self.mask_branch else {}
        # ViTPose+ has an expert for each of its datasets, of which COCO is the first.
        expert = torch.zeros(len(pixel_values), dtype=torch.long, device=pixel_values.device)
        tokens = backbone.embeddings(pixel_values)
        for depth, block in enumerate(backbone.encoder.layer):
            tokens = block(tokens + additions.get(depth, 0), expert)
        rows = self.config.image_size[0] // self.config.patch_size[0]
        return self.vitpose.head(backbone.layernorm(tokens).mT.unflatten(2, (rows, -1)))

    @classmethod
    def load(cls, folder: Path, add_masks: bool = False) -> Self:
        """From a ViTPose folder as transformers writes it, with `MASK_FILE` beside it if it has a mask branch."""
        trained = (folder / MASK_FILE).exists()
        try:
            if transformers().AutoConfig.from_pretrained(folder, local_files_only=True).model_type != "vitpose":
                raise ValueError
            model = cls(load(transformers().VitPoseForPoseEstimation, folder), trained or add_masks)
        except (OSError, ValueError):
            raise InputError(f"{folder}: holds no ViTPose model (config.json and model.safetensors).") from None
        if trained and model.mask_branch:
            load_model(model.mask_branch, folder / MASK_FILE)
        return model

    def save(self, folder: Path) -> None:
        for name, part in ((MASK_FILE, self.mask_branch), ("model.safetensors", self.vitpose)):
            if part is not None:
                with atomic(folder / name) as draft:
                    save_model(part, str(draft), {"format": "pt"})
        with atomic(folder / "config.json") as draft:
            self.vitpose.config.to_json_file(draft)
