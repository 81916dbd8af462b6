"""The flow of a session: it is opened and calibrated, and then each of its takes is annotated."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from prefect import flow

from ..base import InputError, explained
from ..body import default_body
from ..body.licensed import read_prior
from ..calibration import Calibration, calibrate, write_rig
from ..capture import find_takes, open_session
from ..capture.session import named
from ..dataset.rigs import read_calibration, write_calibration
from ..dataset.store import StoredTake, claim_session, list_takes
from ..review import write_rig_plot
from .keys import digest, fingerprint, sampled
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
    setup, settings = (setup or Setup()).in_folder(out), session.settings
    if until == "fit":
        default_body(PROGRESS.get())
    # A file that is missing or wrong should not wait for hours of tracking to say so.
    for take in settings.takes or [settings] if setup.body else ():
        for name in take.subjects or settings.subjects or settings.gender or [""]:
            setup.body_model(settings.gender_of(name))
    if setup.prior_path:
        read_prior(setup.prior_path)

    run = SessionRun(session, {each: fingerprint(each) for each in session.footage}, setup, out)
    home = claim_session(out, folder, list(run.fingerprints.values()))
    try:
        with FileLock(home / ".lock", blocking=False):
            calibration = _calibrated(run, home)
            takes, report = find_takes(session, calibration.shots), SessionReport(home, calibration)
            list_takes(home, [take.name for take in takes])
            for take in takes:
                stored = StoredTake(home / take.name)
                try:
                    report.takes.append(TakeReport.of(run.annotate(take, stored, until), stored, take))
                except (InputError, OSError) as error:
                    report.failures.append(explained(error))
    except Timeout:
        raise InputError(f"{home}: another run is writing here. Wait for it, or give --out another folder.") from None
    return report


def _calibrated(run: SessionRun, home: Path) -> Calibration:
    """The stored calibration, if nothing that it was made from has changed."""
    session, settings, path = run.session, run.session.settings, home / "calibration.json"
    given = [named(session.folder, name) for name in ("calibration.toml", "lens.json")]
    files = [*given, *sorted(named(session.folder, "colmap").rglob("*")), *session.photos]
    key = digest(
        [
            (camera, [run.fingerprints.get(each) or each.time_s for each in own])
            for camera, own in session.every_camera.items()
        ],
        list(map(fingerprint, session.scan)),
        [(name, fingerprint(each.video), each.lens, each.cam_from_world) for name, each in session.glasses.items()],
        [sampled(file) for file in files if file.is_file()],
        (settings.scale, settings.board, settings.readout_s, settings.fps),
    )
    if (calibration := read_calibration(path, key)) is None:
        calibration = stage("calibrate", lambda: calibrate(session, run.networks, PROGRESS.get()))
        write_rig(home / "calibration.toml", calibration.fullest[0].fixed)
        write_rig_plot(home / "rig.png", calibration)
        write_calibration(path, key, calibration)
    return calibration
