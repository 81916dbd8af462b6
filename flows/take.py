"""One take through the stages: track, fit, contact, preview. Each is reused while its inputs are the same."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

from ..base import Array, InputError, Progress, silent
from ..body import Shaped
from ..body.licensed import read_prior
from ..capture import Footage, Session, Take
from ..capture.estimates import read_estimates
from ..dataset import Annotations
from ..dataset.report import write_report
from ..dataset.store import StoredTake
from ..fitting import FitSettings, find_contacts, fit, fit_shape
from ..fitting.evidence import starting_from
from ..perception import Networks
from ..review import write_heat_map, write_preview
from ..tracking import Look, Tracks, choose_names, track
from .keys import digest, recordings_in, sampled
from .setup import Setup

Stage = Literal["calibrate", "track", "fit"]
Result = TypeVar("Result")
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=silent)
"""Where flows report to. It is no parameter of theirs, since Prefect stores those."""
_networks = cache(Networks.load)


@dataclass
class SessionRun:
    """What the takes of a session share, and what the earlier ones learnt of its subjects, by name."""

    session: Session
    fingerprints: dict[Footage, str]
    setup: Setup
    out: Path
    looks: dict[str, Look] = field(default_factory=dict)
    betas: dict[str, Array] = field(default_factory=dict)

    def networks(self) -> Networks:
        self.setup = self.setup.with_profile()
        return _networks(self.setup.choices)

    def annotate(self, take: Take, stored: StoredTake, until: Stage) -> Annotations:
        footage = tuple(self.fingerprints[each] for each in recordings_in(self.session, take.rig))
        result = Annotations(
            stored.folder.parent.name, take.name, take.rig, take.time_s, take.frames, take.lag_s, footage=footage
        )
        key = digest(take.rig, footage, take.time_s, take.frames, take.lag_s)
        if not stored.has("calibrate", key):
            stored.save("calibrate", key, result)
        if until == "calibrate":
            return result
        result, key = self._tracked(take, stored, result, key)
        if until == "fit" and result.tracks:
            result, key = self._fitted(result.tracks, stored, result, key)
            result, key = self._with_contacts(stored, result, key)
        if until == "fit" or not stored.path("fit").exists():
            _previewed(take, stored, result, digest(key, result.subjects))
        return result

    def _tracked(self, take: Take, stored: StoredTake, result: Annotations, key: str) -> tuple[Annotations, str]:
        self.setup = self.setup.with_profile() if take.videos else self.setup
        key = digest(key, bool(take.videos) and self.setup.networks_key)
        # Naming the people who were found changes nothing. Naming fewer leaves some out.
        if take.subjects and not (stored.has("track", key) and len(stored.tracks().subjects) <= len(take.subjects)):
            key = digest(key, len(take.subjects))
        networks = self.networks() if take.videos and not stored.has("track", key) else None
        self.setup.remember(self.out)
        if not stored.has("track", key):
            tracks = stage("track", lambda: track(take, networks, PROGRESS.get()))
            stored.save("track", key, replace(result, tracks=tracks))
        tracks = stored.tracks()
        tracks = replace(tracks, subjects=choose_names(tracks.looks, take.subjects, self.looks))
        self.looks = dict(zip(tracks.subjects, tracks.looks, strict=True)) | self.looks
        stored.rename_subjects(result := replace(result, tracks=tracks))
        return result, key

    def _fitted(self, tracks: Tracks, stored: StoredTake, result: Annotations, key: str) -> tuple[Annotations, str]:
        names, prior = tracks.subjects, self.setup.prior_path
        models = [self.setup.body_model(self.session.settings.gender_of(name)) for name in names]
        if len({(model.kind, len(model.template)) for model in models}) > 1:
            raise InputError(f"{self.setup.body}: mixes SMPL and SMPL-X models. Give the folder of one of them.")
        estimates = [read_estimates(self.session.folder, result.take, name, len(tracks.time_s)) for name in names]
        key = digest(key, models, prior and sampled(prior), estimates, [self.betas.get(name) for name in names])

        def shape(person: int) -> Shaped:
            known = self.betas.get(names[person])
            return models[person].shaped(fit_shape(tracks, person, models[person]) if known is None else known)

        if not stored.has("fit", key):
            tracks, settings = (
                starting_from(estimates, tracks),
                FitSettings(True, prior and read_prior(prior), self.setup.device),
            )
            shapes = stage("shape", lambda: [shape(person) for person in range(len(names))])
            bodies = stage("fit", lambda: fit(tracks, result.rig, result.lag_s, shapes, settings, PROGRESS.get()))
            stored.save("fit", key, replace(result, bodies=bodies))
        bodies = stored.bodies()
        self.betas |= dict(zip(names, bodies.betas, strict=True))
        return replace(result, bodies=bodies), key

    def _with_contacts(self, stored: StoredTake, result: Annotations, key: str) -> tuple[Annotations, str]:
        bodies, within_m, device = result.bodies, self.session.settings.contact_distance_m, self.setup.device
        key = digest(key, within_m)
        if bodies and not stored.has("contact", key):
            contacts = stage("contact", lambda: find_contacts(bodies, result.time_s, within_m, device, PROGRESS.get()))
            stored.save("contact", key, replace(result, contacts=contacts))
        return replace(result, contacts=stored.contacts()), key


def _previewed(take: Take, stored: StoredTake, result: Annotations, key: str) -> None:
    if stored.has("preview", key):
        return
    if result.contacts:
        write_report(stored.report, result.subjects, result.contacts)
        write_heat_map(stored.heat_map, result)
    stage("preview", lambda: write_preview(stored.path("preview"), result, take, PROGRESS.get()))
    stored.save("preview", key, result)


def stage(name: str, work: Callable[[], Result]) -> Result:
    """Run as a Prefect task. The closure keeps arrays from being copied, hashed or pickled as its arguments."""
    return task(name=name, cache_policy=NO_CACHE, persist_result=False)(work)()
