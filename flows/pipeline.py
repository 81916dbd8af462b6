"""The flow of a session: it is opened and calibrated, and then each of its takes is annotated."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from prefect import flow

from ..base import InputError, explained
from ..body import default_body
from ..body.licensed import read_prior
from ..calibration import calibrate, write_rig
from ..capture import find_takes, open_session
from ..dataset.store import StoredTake, claim_session
from .keys import fingerprint
from .report import SessionReport, TakeReport
from .setup import Setup
from .take import PROGRESS, SessionRun, Stage, stage


@flow(name="clinch4d session", flow_run_name="{folder.name}", persist_result=False)
def run_session(
    folder: Path, out: Path, until: Stage = "fit", cameras: Sequence[str] = (), setup: Setup | None = None
) -> SessionReport:
    """Annotate a session into a folder in `out`. What is already there, from the same inputs, is kept."""
    folder, out = folder.resolve(), out.resolve()
    if out.is_relative_to(folder):
        raise InputError(f"{out}: is inside the session, which is never written to. Give --out another folder.")
    session = stage("open", lambda: open_session(folder, cameras))
    calibration = stage("calibrate", lambda: calibrate(session))
    takes, setup = find_takes(session, calibration.rig), (setup or Setup()).in_folder(out)
    if until == "fit":
        default_body(PROGRESS.get())
    # A file that is missing or wrong should not wait for hours of tracking to say so.
    for name in (
        {name for take in takes for name in take.subjects or session.settings.gender or [""]} if setup.body else ()
    ):
        setup.body_model(session.settings.gender_of(name))
    if setup.prior_path:
        read_prior(setup.prior_path)

    footage = [fingerprint(each) for each in session.footage.values()]
    home = claim_session(out, folder, footage, [take.name for take in takes])
    run, report = SessionRun(session, calibration.rig, footage, setup, out), SessionReport(home, calibration.notes)
    try:
        with FileLock(home / ".lock", blocking=False):
            write_rig(home / "calibration.toml", calibration.rig)
            for take in takes:
                stored = StoredTake(home / take.name)
                try:
                    report.takes.append(TakeReport.of(run.annotate(take, stored, until), stored, take))
                except (InputError, OSError) as error:
                    report.failures.append(explained(error))
    except Timeout:
        raise InputError(f"{home}: another run is writing here. Wait for it, or give --out another folder.") from None
    return report
