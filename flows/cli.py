"""The `clinch4d` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from ..base import InputError, models_folder
from .meter import meter

app = App(
    name="clinch4d",
    help="Multi-camera video of people in close contact to identities, 3D poses, body meshes and contact.",
    default_parameter=Parameter(negative=()),
)


@app.command
def run(
    sessions: list[Path],
    /,
    *,
    out: Path,
    until: Literal["calibrate", "track", "fit"] = "fit",
    cameras: str = "",
) -> int:
    """Annotate sessions. The same command again resumes.

    Args:
        sessions: Folders that each hold videos or keypoint files, and calibration.toml.
        out: The folder for the results.
        until: The last stage to run.
        cameras: The cameras to use, as in cam01,cam04. By default, all.
    """
    # Prefect logs a failed task with its traceback; the summary gives the cause in a line.
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from .pipeline import PROGRESS, run_session
    from .server import prefect_server

    chosen = [name.strip() for name in cameras.split(",") if name.strip()]
    lines, failures = [], []
    with meter() as progress, prefect_server():
        PROGRESS.set(progress)
        for session in sessions:
            try:
                report = run_session(session, out, until, chosen)
                lines += report.lines()
                failures += report.failures
            except InputError as error:
                failures.append(str(error))
    for line in lines:
        print(line)
    for failure in failures:
        _complain(failure)
    return int(bool(failures))


@app.command
def export(folder: Path, /, *, to: Path, kind: Annotated[Literal["npz"], Parameter(name="--format")] = "npz") -> None:
    """Write a run's results for other tools, one file a take.

    Args:
        folder: The folder of a run, or of one of its sessions or takes.
        to: The folder to write to.
        kind: The format.
    """
    from ..dataset import export_npz
    from ..dataset.store import stored_takes

    for take in stored_takes(folder):
        annotations = take.annotations()
        path = to / f"{annotations.session}_{annotations.take}.{kind}"
        export_npz(annotations, path)
        print(path)


@app.command
def demo(*, out: Path = Path("out/demo")) -> int:
    """Film two generated people who meet, hug and part; annotate the videos; print the error.

    Args:
        out: The folder for the generated session and its results.
    """
    from ..dataset import load
    from ..simulation import SCENES, Shoot, Truth, measure

    if not (out / "truth.npz").exists():
        with meter() as progress:
            SCENES["hug"].film(out / "hug", Shoot(), progress=progress).write(out / "truth.npz")
    if failed := run([out / "hug"], out=out / "run"):
        return failed
    print("Against the truth of this rendered scene:")
    for line in measure(load(out / "run")[0].keypoints3d, Truth.read(out / "truth.npz").keypoints).lines():
        print(f"  {line}")
    return 0


@app.command
def models() -> None:
    """Fetch the networks and build the default body now, for a machine that will be offline."""
    from ..body import default_body
    from ..perception import Choices
    from ..perception.weights import DETR

    for path in (DETR.fetch(), *Choices().fetch()):
        print(path)
    with meter() as progress:
        default_body(progress)
    print(
        f"All models are in {models_folder()}. To use them elsewhere, copy that folder and set CLINCH4D_MODELS to it."
    )


def _complain(message: object) -> None:
    print(f"Error: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    # As Ctrl-C, so that the Prefect server is stopped and half-written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return app(arguments, result_action="return_int_as_exit_code_else_zero")
    except InputError as error:
        _complain(error)
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}." if error.filename else error)
    return 1
