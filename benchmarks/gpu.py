"""Run the gpu profile on CUDA, with networks of the real sizes and random weights: speed, and the CPU's answer."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch

from clinch4d.base import Array
from clinch4d.base.native import workers
from clinch4d.perception import Mask, Segmenter, Target
from clinch4d.perception.coco import Photo, read_coco, write_coco
from clinch4d.perception.detector import PersonDetector
from clinch4d.perception.inference import inference, transformers
from clinch4d.perception.segpose import SegPose2D
from clinch4d.perception.topdown import TransformerPose
from clinch4d.perception.training import Schedule, train
from clinch4d.perception.weights import Weights

VIEWS, PEOPLE, REPEATS = 20, 2, 5
RNG = np.random.default_rng(0)


def main() -> None:
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    pictures = [
        cv2.resize(RNG.integers(0, 256, (27, 48, 3), np.uint8), (1920, 1080), interpolation=cv2.INTER_CUBIC)
        for _ in range(VIEWS)
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_random_networks(Path(folder))
        compare_poses(Path(folder, "segpose"))
        compare_masks(Path(folder, "sam"), pictures[0][:600, :600])
        with workers() as pool:
            time_networks(Path(folder), pictures, pool)
        time_training(Path(folder))


def write_random_networks(folder: Path) -> None:
    torch.manual_seed(0)
    library = transformers()
    vit = library.VitPoseConfig(backbone_config=library.VitPoseBackboneConfig(out_indices=[12]), num_labels=17)
    for name in ("vitpose", "segpose"):
        SegPose2D(library.VitPoseForPoseEstimation(vit), with_masks=name == "segpose").save(folder / name)
    small = library.Sam2HieraDetConfig(blocks_per_stage=[1, 2, 11, 2], global_attention_blocks=[7, 10, 13])
    sam = library.Sam2Config(vision_config=library.Sam2VisionConfig(backbone_config=small))
    library.Sam2Model(sam).save_pretrained(folder / "sam")
    detr = library.DetrConfig(backbone_config=library.ResNetConfig(out_indices=[4]), id2label={0: "person"})
    detr.label2id = {"person": 0}
    library.DetrForObjectDetection(detr).save_pretrained(folder / "detr")


def compare_poses(folder: Path) -> None:
    model, inputs = SegPose2D.load(folder).eval(), (torch.randn(4, 3, 256, 192), torch.rand(4, 256, 192))
    with torch.no_grad():
        expected = model(*inputs)
    with inference("cuda"):
        found = model.cuda()(*(each.cuda() for each in inputs)).float().cpu()
    print(f"SegPose2D's heatmaps differ from the CPU's float32 by {(found - expected).std() / expected.std():.1%}")


def compare_masks(folder: Path, picture: Array) -> None:
    points = RNG.uniform(0, 600, (1, PEOPLE, 8, 2))
    with workers() as pool, patch("clinch4d.perception.segmenter.CPU_SIDE_PX", 1024):
        on_cpu, on_gpu = (Segmenter.load(folder, device)([picture], points, pool)[0] for device in ("cpu", "cuda"))
    print(f"SAM's masks agree with the CPU's on {((on_cpu > 0.5) == (on_gpu > 0.5)).mean():.1%} of pixels")


def time_networks(folder: Path, pictures: list[Array], pool: Executor) -> None:
    mask, box = Mask(np.ones((150, 150), np.float32), (600, 200, 1200, 800)), np.array([700.0, 250, 1000, 750])
    targets = [Target.in_box(picture, box, mask=mask) for picture in pictures for _ in range(PEOPLE)]
    for name in ("vitpose", "segpose"):
        network = TransformerPose(folder / name, "cuda")
        timed(f"{name}, {len(targets)} people", lambda network=network: network(targets, pool))
    sam, crops = Segmenter.load(folder / "sam", "cuda"), [picture[200:800, 600:1200] for picture in pictures]
    timed(f"SAM 2.1 small, {VIEWS} views", lambda: sam(crops, RNG.uniform(0, 600, (VIEWS, PEOPLE, 8, 2)), pool))
    with patch.object(Weights, "fetch", lambda _: folder / "detr"):
        detector = PersonDetector("cuda")
    timed("DETR, one view", lambda: detector(pictures[0]))


def timed(name: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(REPEATS + 2):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    print(f"{name}: {1000 * np.median(seconds[2:]):.0f} ms", flush=True)


def time_training(folder: Path) -> None:
    """On pictures in which each keypoint is a spot of its own colour, so that the loss can fall."""
    colours, photos = RNG.integers(60, 256, (17, 3)).tolist(), []
    for number in range(1024):
        picture, keypoints = np.zeros((256, 192, 3), np.uint8), RNG.uniform(20, [172, 236], (17, 2))
        keypoints[[5, 6, 11, 12], 1] = RNG.normal([70, 70, 170, 170], 5)
        for spot, colour in zip(keypoints.round().astype(int).tolist(), colours, strict=True):
            cv2.circle(picture, spot, 7, colour, -1)
        photos.append(Photo(str(number), picture, [(np.column_stack([keypoints, [2] * 17]), picture.any(2))]))
    people, model = read_coco(write_coco(folder / "spots", photos)), SegPose2D.load(folder / "segpose")
    started = time.perf_counter()
    for epoch in train(model, people, folder / "trained", Schedule(8), people[:64]):
        print(
            f"Epoch {epoch.number} at {time.perf_counter() - started:.0f} s: loss {epoch.loss:.3f}, {epoch.error:.1%}"
        )


if __name__ == "__main__":
    main()
