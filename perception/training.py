"""Train SegPose2D, on one device or, under `accelerate launch`, on several."""

import os
import zlib
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import DataLoader

from ..base import InputError, Progress, atomic, silent
from ..geometry.skeleton import COCO
from .coco import Labelled
from .examples import Examples
from .inference import half_precision, normalised
from .segpose import SegPose2D
from .topdown import heatmap_peaks

CHECKPOINT = "checkpoint.safetensors"
SPREAD_CELLS = 2.0
"""Of the Gaussian that a heatmap should show, as in ViTPose."""
WARM_UP_SHARE = 0.05


@dataclass(frozen=True)
class Schedule:
    epochs: int = 20
    batch: int = 32
    """People a step on each device."""
    learning_rate: float = 1e-4


@dataclass(frozen=True)
class Epoch:
    number: int
    loss: float
    error: float | None
    """The mean error of keypoints on the held-out people, as a share of the crop's height."""


def train(
    model: SegPose2D,
    people: Sequence[Labelled],
    out: Path,
    schedule: Schedule,
    held_out: Sequence[Labelled] = (),
    progress: Progress = silent,
) -> Generator[Epoch]:
    """Yield each epoch once the model and a checkpoint are in `out`. A checkpoint that is there is resumed."""
    if model.vitpose.config.num_labels != COCO.stop:
        raise InputError(
            f"The model to start from has {model.vitpose.config.num_labels} keypoints. Use one with COCO's 17."
        )
    half = half_precision("cuda" if torch.cuda.is_available() else "cpu")
    accelerator = Accelerator(mixed_precision={torch.bfloat16: "bf16", torch.float16: "fp16", None: "no"}[half])
    optimizer = torch.optim.AdamW(model.to(accelerator.device).parameters(), weight_decay=0.05, fused=True)
    inputs = [person.keypoints for person in people] + [
        each.detach().cpu().numpy() for each in model.vitpose.parameters()
    ]
    checksum = reduce(lambda total, each: zlib.crc32(each.tobytes(), total), inputs, 0)
    job = {**asdict(schedule), "masks": model.takes_masks, "labels and start": f"{checksum:08x}"}
    done = _resume(out / CHECKPOINT, model, optimizer, str(job))
    wrapped, stepper = accelerator.prepare(model, optimizer)

    def batches(examples: Examples, order: Sequence[int] | None) -> Any:  # noqa: ANN401
        # On a CPU, the cores are better spent on the network.
        helpers = 0 if accelerator.device.type == "cpu" else min(8, (os.cpu_count() or 1) // accelerator.num_processes)
        return accelerator.prepare_data_loader(DataLoader(examples, schedule.batch, sampler=order, num_workers=helpers))

    for epoch in range(done, schedule.epochs):
        order = np.random.default_rng(epoch).permutation(len(people)).tolist()
        loader, losses = batches(Examples(people, model.size, epoch), order), []
        wrapped.train()
        for step, (colours, masks, keypoints) in enumerate(loader):
            through = (epoch + (step + 0.5) / len(loader)) / schedule.epochs
            stepper.param_groups[0]["lr"] = schedule.learning_rate * min(through / WARM_UP_SHARE, 1, 2 - 2 * through)
            loss = _loss(wrapped(normalised(colours), masks), keypoints, model.size)
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(wrapped.parameters(), 1.0)
            stepper.step()
            stepper.zero_grad()
            losses.append(loss.detach())
            progress(f"Epoch {epoch + 1} of {schedule.epochs}", step + 1, len(loader))
        mean_loss = float(accelerator.reduce(torch.stack(losses).mean(), "mean"))  # pyright: ignore[reportArgumentType]
        if not np.isfinite(mean_loss):
            raise InputError(
                f"{out}: training diverged in epoch {epoch + 1}. Start again with a lower --learning-rate."
            )
        error = _error(model, batches(Examples(held_out, model.size), None), accelerator) if held_out else None
        if accelerator.is_main_process:
            model.save(out)
            _checkpoint(out / CHECKPOINT, model, optimizer, {"job": str(job), "epochs": str(epoch + 1)})
            yield Epoch(epoch + 1, mean_loss, error)
        accelerator.wait_for_everyone()


def _loss(heatmaps: Tensor, keypoints: Tensor, size: tuple[int, int]) -> Tensor:
    """The squared error against Gaussian heatmaps, scaled so that a blank answer costs about 1."""
    height, width = heatmaps.shape[-2:]
    across, down = (
        (-0.5 * ((torch.arange(cells, device=at.device) - at * (cells - 1) / (side - 1)) / SPREAD_CELLS) ** 2).exp()
        for at, cells, side in zip(keypoints[..., :2].split(1, -1), (width, height), size, strict=True)
    )
    squared = (heatmaps.float() - down[..., None] * across[..., None, :]).square().sum((-2, -1))
    return (squared * keypoints[..., 2]).mean() / (np.pi * SPREAD_CELLS**2)


@torch.no_grad()
def _error(model: SegPose2D, loader: Any, accelerator: Accelerator) -> float:  # noqa: ANN401
    model.eval()
    errors = []
    for colours, masks, keypoints in loader:
        found = keypoints.new_tensor(heatmap_peaks(model(normalised(colours), masks), model.size)[0])
        error = (found - keypoints[..., :2]).norm(dim=-1).where(keypoints[..., 2] > 0, torch.nan)
        errors.append(accelerator.gather_for_metrics(error))
    return float(torch.cat(errors).nanmean()) / model.size[1]


def _checkpoint(path: Path, model: SegPose2D, optimizer: torch.optim.Optimizer, notes: dict[str, str]) -> None:
    """One file, so that it is whole or absent. Accelerate's own checkpoints are pickles."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": value for name, value in state.items()}
    with atomic(path) as draft:
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft, notes)


def _resume(path: Path, model: SegPose2D, optimizer: torch.optim.Optimizer, job: str) -> int:
    """Load the checkpoint, if there is one, and return the epochs that it has behind it."""
    if not path.exists():
        if (path.parent / "config.json").exists():
            raise InputError(f"{path.parent}: already holds a model, which training would replace. Give another --out.")
        _checkpoint(path, model, optimizer, {"job": job, "epochs": "0"})
        return 0
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata()
        if notes["job"] != job:
            raise InputError(
                f"{path}: belongs to another training ({notes['job']}). Repeat that, or give another --out."
            )
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in load_file(path).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        model.load_state_dict(groups.pop("model"))
    except (SafetensorError, RuntimeError, KeyError):
        raise InputError(f"{path}: is damaged, or of another model. Give another --out.") from None
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(n): state for n, state in groups.items()}})
    return int(notes["epochs"])
