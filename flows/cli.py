"""The `clinch4d` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import io
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from ..base import InputError, explained, models_folder
from .meter import meter

_POSITIVE = Parameter(validator=validators.Number(gt=0))
app = App(
    name="clinch4d",
    help="Multi-camera video of people in close contact to identities, 3D poses, body meshes and contact.",
    default_parameter=Parameter(negative=()),
)


@app.command
def check(session: Path, /) -> int:
    """List a session's cameras, recordings and settings, and what will spoil the result.

    Args:
        session: The folder that holds the cards.
    """
    from rich.console import Console

    from .check import checked_session

    table, lines, faults = checked_session(session)
    Console().print(table)
    print(*lines, sep="\n")
    for fault in faults:
        print(f"Fault: {fault}")
    return int(bool(faults))


@app.command
def run(
    sessions: list[Path],
    /,
    *,
    out: Path,
    until: Literal["calibrate", "track", "fit"] = "fit",
    cameras: str = "",
    profile: Literal["cpu", "gpu"] | None = None,
    pose: str | None = None,
    sam: str | None = None,
    body: str | None = None,
    pose_prior: str | None = None,
) -> int:
    """Annotate sessions. The same command again keeps the stages that are finished.

    Args:
        sessions: Folders that each hold the cameras' cards, videos or keypoint files.
        out: The folder for the results.
        until: The last stage to run.
        cameras: The cameras to use, as in cam01,cam04. By default, all.
        profile: Which networks, and where they run. By default gpu, if there is one that passes a self-test.
        pose: The pose network: blazepose, vitpose-base, vitpose-huge, a folder from `train`, or an .onnx file.
        sam: Segment Anything: sam2.1-tiny, -small, -base-plus or -large; sam-vit-b, -l or -h; a folder; a .pth file.
        body: Your SMPL or SMPL-X file, or the folder that holds one for each gender.
        pose_prior: Your copy of SMPLify's gmm_08.pkl.
    """
    # Prefect logs a failed task with its traceback; the summary gives the cause in a line.
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from .pipeline import run_session
    from .server import prefect_server
    from .setup import Setup
    from .take import PROGRESS

    setup = Setup(profile=profile, pose=pose, sam=sam, body=body, pose_prior=pose_prior)
    chosen = [name.strip() for name in cameras.split(",") if name.strip()]
    lines, failures = [], []
    with meter() as progress, prefect_server():
        PROGRESS.set(progress)
        for session in sessions:
            try:
                report = run_session(session, out, until, chosen, setup)
                lines += report.lines()
                failures += report.failures
            except (InputError, OSError) as error:
                failures.append(explained(error))
    for line in lines:
        print(line)
    for failure in failures:
        _complain(failure)
    return int(bool(failures))


@app.command
def export(
    folder: Path, /, *, to: Path, kind: Annotated[Literal["npz", "coco"], Parameter(name="--format")] = "npz"
) -> None:
    """Write a run's results for other tools.

    Args:
        folder: The folder of a run, or of one of its sessions or takes.
        to: The folder to write to.
        kind: npz is a file of arrays for each take; coco is pictures with keypoints and masks.
    """
    from . import exports

    with meter() as progress:
        paths = list(exports.export(folder, kind, to, progress))
    print(*paths, sep="\n")


@app.command
def simulate(scene: Literal["hug", "huddle", "tumble", "bout", "errand"], /, *, out: Path, rough: bool = False) -> None:
    """Film a generated scene into OUT/session, with its true keypoints in OUT/truth.npz.

    Args:
        scene: What the people do.
        out: A new folder.
        rough: Add motion blur, sensor noise and loose clothes.
    """
    from ..simulation import ROUGH, SCENES, Shoot

    if (out / "session").exists():
        raise InputError(f"{out / 'session'}: is already there. Give --out a new folder.")
    out.mkdir(parents=True, exist_ok=True)
    with meter() as progress, tempfile.TemporaryDirectory(prefix=".", dir=out) as draft:
        SCENES[scene].film(Path(draft, "session"), ROUGH if rough else Shoot(), progress=progress).write(
            out / "truth.npz"
        )
        Path(draft, "session").rename(out / "session")


@app.command
def demo(*, out: Path = Path("out/demo")) -> int:
    """Film two generated people who meet, hug and part; annotate the videos; print the error.

    Args:
        out: The folder for the generated session and its results.
    """
    from ..dataset import load
    from ..simulation import Truth, measure

    if not (out / "truth.npz").exists() or not (out / "session").exists():
        simulate("hug", out=out)
    if failed := run([out / "session"], out=out / "run"):
        return failed
    print("Against the truth of this rendered scene:")
    for line in measure(load(out / "run")[0].keypoints3d, Truth.read(out / "truth.npz").keypoints3d).lines():
        print(f"  {line}")
    return 0


@app.command
def train(
    labels: Path,
    /,
    *,
    out: Path,
    images: Path | None = None,
    held_out: Path | None = None,
    held_out_images: Path | None = None,
    start: str = "vitpose-base",
    epochs: Annotated[int, _POSITIVE] = 20,
    batch: Annotated[int, _POSITIVE] = 32,
    learning_rate: Annotated[float, _POSITIVE] = 1e-4,
    no_masks: bool = False,
) -> None:
    """Train SegPose2D, for `run --pose`. The same command again resumes.

    Args:
        labels: Keypoints and masks in COCO's format, such as `export --format coco` writes.
        out: The folder for the model.
        images: The folder of the pictures. By default, images/ beside the labels.
        held_out: Labels to measure the error on after each epoch.
        held_out_images: The folder of their pictures.
        start: The model to start from: vitpose-base, vitpose-huge, or a ViTPose or SegPose2D folder.
        epochs: Passes over the people.
        batch: People a step, on each device.
        learning_rate: AdamW's, at its peak.
        no_masks: Add no mask branch, to see what it buys.
    """
    import torch

    from ..perception import training
    from ..perception.coco import read_coco
    from ..perception.networks import find_weights
    from ..perception.segpose import SegPose2D
    from ..perception.weights import POSE_MODELS

    people, others = read_coco(labels, images), read_coco(held_out, held_out_images) if held_out else ()
    torch.manual_seed(0)
    model = SegPose2D.load(find_weights(start, POSE_MODELS), add_masks=not no_masks)
    with meter() as progress:
        for epoch in training.train(
            model, people, out, training.Schedule(epochs, batch, learning_rate), others, progress
        ):
            error = "" if epoch.error is None else f", held-out error {epoch.error:.1%} of the crop's height"
            print(f"Epoch {epoch.number}: loss {epoch.loss:.4f}{error}")
    print(f"The model is in {out}")


@app.command
def models(*, profile: Literal["cpu", "gpu"] = "cpu", pose: str | None = None, sam: str | None = None) -> None:
    """Fetch the networks and build the default body now, for a machine that will be offline.

    Args:
        profile: As for `run`.
        pose: As for `run`.
        sam: As for `run`.
    """
    from ..body import default_body
    from ..perception.weights import DETR
    from .setup import Setup

    print(DETR.fetch(), *Setup(profile=profile, pose=pose, sam=sam).choices.fetch(), sep="\n")
    with meter() as progress:
        default_body(progress)
    print(
        f"All models are in {models_folder()}. To use them elsewhere, copy that folder and set CLINCH4D_MODELS to it."
    )


def _complain(message: object) -> None:
    print(f"Error: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As Ctrl-C, so that the Prefect server is stopped and half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return app(arguments, result_action="return_int_as_exit_code_else_zero")
    except (InputError, OSError) as error:
        _complain(explained(error))
    return 1
