"""The pipeline: a session is calibrated, then each of its takes is tracked, fitted and drawn."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..base import Array, InputError, Progress, silent
from ..body import default_body
from ..calibration import calibrate, write_rig
from ..capture import Settings, Take, find_takes, open_session
from ..dataset import Annotations
from ..dataset.store import StoredTake, claim_session
from ..fitting import fit, fit_shape
from ..geometry import Rig
from ..perception import Networks
from ..review import write_preview
from ..tracking import Look, choose_names, track
from .keys import digest, fingerprint
from .report import SessionReport, TakeReport

Stage = Literal["calibrate", "track", "fit"]
Result = TypeVar("Result")
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=silent)
"""Where flows report to. It is no parameter of theirs, since Prefect stores those."""
_networks = cache(Networks.load)


@dataclass
class _Cast:
    """The subjects of the session's earlier takes, by name."""

    looks: dict[str, Look] = field(default_factory=dict)
    betas: dict[str, Array] = field(default_factory=dict)


@flow(name="clinch4d session", flow_run_name="{folder.name}", persist_result=False)
def run_session(folder: Path, out: Path, until: Stage = "fit", cameras: Sequence[str] = ()) -> SessionReport:
    """Annotate a session into a folder in `out`. What is already there, from the same inputs, is kept."""
    folder, out = folder.resolve(), out.resolve()
    if out.is_relative_to(folder):
        raise InputError(f"{out}: is inside the session, which is never written to. Give --out another folder.")
    session = _stage("open", lambda: open_session(folder, cameras))
    calibration = _stage("calibrate", lambda: calibrate(session))
    takes = find_takes(session, calibration.rig)
    footage = [fingerprint(each) for each in session.footage.values()]

    home = claim_session(out, folder, footage, [take.name for take in takes])
    report, cast = SessionReport(home, calibration.notes), _Cast()
    try:
        with FileLock(home / ".lock", blocking=False):
            write_rig(home / "calibration.toml", calibration.rig)
            for take in takes:
                stored = StoredTake(home / take.name)
                try:
                    annotations = _run_take(take, calibration.rig, session.settings, footage, stored, cast, until)
                    report.takes.append(TakeReport.of(annotations, stored, take))
                except InputError as error:
                    report.failures.append(str(error))
    except Timeout:
        raise InputError(f"{home}: another run is writing here. Wait for it, or give --out another folder.") from None
    return report


def _run_take(
    take: Take, rig: Rig, settings: Settings, footage: list[str], stored: StoredTake, cast: _Cast, until: Stage
) -> Annotations:
    progress = PROGRESS.get()
    result = Annotations(stored.folder.parent.name, take.name, rig, take.time_s, take.frames, take.lag_s)
    key = digest(rig, footage, take.time_s, take.frames, take.lag_s)
    if not stored.has("calibrate", key):
        stored.save("calibrate", key, result)
    if until == "calibrate":
        return result

    key = digest(key, len(take.subjects))
    if not stored.has("track", key):
        tracked = _stage("track", lambda: track(take, rig, _networks() if take.videos else None, progress))
        stored.save("track", key, replace(result, tracks=tracked))
    tracks = stored.tracks()
    tracks = replace(tracks, subjects=choose_names(tracks.looks, take.subjects, cast.looks))
    cast.looks = dict(zip(tracks.subjects, tracks.looks, strict=True)) | cast.looks
    result = replace(result, tracks=tracks)
    stored.rename_subjects(result)

    if until == "fit":
        key = digest(key, settings.contact_distance_m, [cast.betas.get(name) for name in tracks.subjects])
        if not stored.has("fit", key):
            model = default_body(progress)
            for person, name in enumerate(tracks.subjects):
                if name not in cast.betas:
                    cast.betas[name] = _stage("shape", lambda person=person: fit_shape(tracks, person, model))
            betas = np.array([cast.betas[name] for name in tracks.subjects])
            bodies = _stage("fit", lambda: fit(tracks, model, betas, settings.contact_distance_m, progress))
            stored.save("fit", key, replace(result, bodies=bodies))
        result = replace(result, bodies=(bodies := stored.bodies()))
        cast.betas |= dict(zip(tracks.subjects, bodies.betas, strict=True))

    key = digest(key, tracks.subjects)
    if not stored.has("preview", key) and (until == "fit" or not stored.path("fit").exists()):
        _stage("preview", lambda: write_preview(stored.path("preview"), result, take, progress))
        stored.save("preview", key, result)
    return result


def _stage(name: str, work: Callable[[], Result]) -> Result:
    """Run as a Prefect task. The closure keeps arrays from being copied, hashed or pickled as its arguments."""
    return task(work, name=name, cache_policy=NO_CACHE, persist_result=False)()
