"""Train a small ViTPose from nothing on rendered overlaps, with a mask branch and without, and compare the two."""

import tempfile
from pathlib import Path

import torch
from cyclopts import run

from clinch4d.body import default_body
from clinch4d.perception.coco import read_coco
from clinch4d.perception.inference import transformers
from clinch4d.perception.segpose import SegPose2D
from clinch4d.perception.training import Schedule, train
from clinch4d.simulation.overlaps import write_overlaps

SMALL = {
    "image_size": [64, 48],
    "patch_size": [8, 8],
    "hidden_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
}


def main(*, pairs: int = 150, epochs: int = 10) -> None:
    library = transformers()
    config = library.VitPoseConfig(
        backbone_config=library.VitPoseBackboneConfig(**SMALL, out_indices=[4]), num_labels=17
    )
    with tempfile.TemporaryDirectory() as folder:
        people, held_out = (
            read_coco(write_overlaps(Path(folder, f"set{seed}"), default_body(), count, seed))
            for seed, count in enumerate((pairs, 30))
        )
        for name in ("plain", "masked"):
            torch.manual_seed(0)
            model = SegPose2D(library.VitPoseForPoseEstimation(config), with_masks=name == "masked")
            for epoch in train(model, people, Path(folder, name), Schedule(epochs, 16, 2e-3), held_out):
                print(
                    f"{name}, epoch {epoch.number}: loss {epoch.loss:.3f}, held-out error {epoch.error:.1%}", flush=True
                )


if __name__ == "__main__":
    run(main)
