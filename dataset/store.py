"""The output folder, in JSON and plain arrays. docs/outputs.md describes it.

A take's take.json lists the stages that are whole. It is written last, so a crash leaves a take with fewer stages
and never a mixed one.
"""

import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from ..base import Array, InputError, atomic, read_arrays, write_arrays
from ..body import BodyModel
from ..capture.documents import checked, read_text
from ..fitting import Bodies, Contacts
from ..geometry import Clock, Lens, Mount, Rig
from ..geometry.rig import Scale
from ..tracking import Tracks
from .annotations import Annotations

FORMAT = 1
_FILES = {
    "calibrate": "cameras.npz",
    "track": "tracks.npz",
    "fit": "bodies.npz",
    "contact": "contacts.npz",
    "preview": "preview.mp4",
}
STAGES = tuple(_FILES)


class Versioned(BaseModel):
    format: int = FORMAT


class SessionRecord(Versioned):
    source: Path
    """Where the session was when it was last run."""
    footage: list[str]
    """Fingerprints, which tell this session from another whose folder has the same name."""
    takes: list[str]


class CameraRecord(BaseModel):
    """A mount without its poses."""

    name: str
    lens: Lens
    clock: Clock
    readout_s: tuple[float, float] = (0, 0)
    worn: bool = False
    recordings: tuple[tuple[int, float], ...] = ((0, 0.0),)

    def mount(self, cam_from_world: Array, key_time_s: Array) -> Mount:
        parts = {name: getattr(self, name) for name in CameraRecord.model_fields}
        return Mount(cam_from_world=cam_from_world, key_time_s=key_time_s, **parts)


class _TakeRecord(Versioned):
    session: str
    take: str
    cameras: list[CameraRecord]
    scale: Scale = "given"
    shot: int = 1
    footage: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    stages: dict[str, str] = {}
    """For each finished stage, a digest of all that it was made from."""


Record = TypeVar("Record", bound=Versioned)


def read_record(kind: type[Record], path: Path) -> Record:
    text = read_text(path)
    if (found := checked(Versioned, text, path).format) > FORMAT:
        raise InputError(f"{path}: is in format {found}, and this clinch4d reads up to {FORMAT}. Upgrade clinch4d.")
    return checked(kind, text, path)


def write_record(path: Path, record: Versioned) -> None:
    with atomic(path) as draft:
        draft.write_text(record.model_dump_json(indent=1), encoding="utf-8")


def _arrays(value: object) -> dict[str, Array]:
    found = {field.name: getattr(value, field.name) for field in fields(value)}  # pyright: ignore[reportArgumentType]
    return {name: array for name, array in found.items() if isinstance(array, np.ndarray)}


@dataclass(frozen=True)
class StoredTake:
    folder: Path

    def path(self, stage: str) -> Path:
        return self.folder / _FILES[stage]

    @property
    def report(self) -> Path:
        return self.folder / "report.json"

    @property
    def heat_map(self) -> Path:
        return self.folder / "contact.png"

    def origin(self) -> SessionRecord | None:
        """The record of the take's session, unless the take has been copied away from it."""
        index = self.folder.resolve().parent / "session.json"
        return read_record(SessionRecord, index) if index.exists() else None

    def has(self, stage: str, key: str) -> bool:
        """Whether the stage is here, made from the inputs that have this digest."""
        return self._index.exists() and self._record().stages.get(stage) == key and self.path(stage).exists()

    def save(self, stage: str, key: str, annotations: Annotations) -> None:
        """Store a stage in place of the old one and of all that followed it. A preview is written by the caller."""
        earlier = self._record().stages if self._index.exists() else {}
        kept = {name: earlier[name] for name in STAGES[: STAGES.index(stage)] if name in earlier}
        self._describe(annotations, kept)
        if stage != "preview":
            for outdated in (*map(self.path, STAGES[STAGES.index(stage) + 1 :]), self.report, self.heat_map):
                outdated.unlink(missing_ok=True)
            write_arrays(self.path(stage), _stage_arrays(stage, annotations))
        self._describe(annotations, kept | {stage: key})

    def rename_subjects(self, annotations: Annotations) -> None:
        self._describe(annotations, self._record().stages)

    def tracks(self) -> Tracks:
        return Tracks(self._record().subjects, **self._read("track"))

    def bodies(self) -> Bodies:
        arrays = self._read("fit")
        betas, model_of = arrays.pop("betas"), arrays.pop("model_of")
        models = [
            BodyModel.from_arrays({field.name: arrays.pop(f"{field.name}_{n}") for field in fields(BodyModel)})
            for n in range(model_of.max() + 1)
        ]
        return Bodies(tuple(models[n].shaped(own) for n, own in zip(model_of, betas, strict=True)), **arrays)

    def contacts(self) -> Contacts:
        return Contacts(**self._read("contact"))

    def annotations(self) -> Annotations:
        record, arrays = self._record(), self._read("calibrate")
        mounts = (
            camera.mount(arrays[f"cam_from_world_{n}"], arrays[f"key_time_s_{n}"])
            for n, camera in enumerate(record.cameras)
        )
        return Annotations(
            record.session,
            record.take,
            Rig(tuple(mounts), record.scale, record.shot),
            arrays["time_s"],
            arrays["frames"],
            arrays["lag_s"],
            self.tracks() if "track" in record.stages else None,
            self.bodies() if "fit" in record.stages else None,
            self.contacts() if "contact" in record.stages else None,
            record.footage,
        )

    @property
    def started(self) -> bool:
        return self._index.exists() and "calibrate" in self._record().stages

    @property
    def _index(self) -> Path:
        return self.folder / "take.json"

    def _record(self) -> _TakeRecord:
        return read_record(_TakeRecord, self._index)

    def _describe(self, annotations: Annotations, stages: dict[str, str]) -> None:
        record = _TakeRecord(
            session=annotations.session,
            take=annotations.take,
            cameras=[CameraRecord(**vars(mount)) for mount in annotations.rig.mounts],
            scale=annotations.rig.scale,
            shot=annotations.rig.shot,
            footage=annotations.footage,
            subjects=annotations.subjects,
            stages=stages,
        )
        write_record(self._index, record)

    def _read(self, stage: str) -> dict[str, Any]:
        try:
            return read_arrays(self.path(stage))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{self.path(stage)}: is missing or damaged. Delete it and run the session again."
            ) from None


def _stage_arrays(stage: str, annotations: Annotations) -> dict[str, Array]:
    def numbered(parts: Iterable[dict[str, Array]]) -> dict[str, Array]:
        return {f"{name}_{n}": array for n, part in enumerate(parts) for name, array in part.items()}

    if stage == "calibrate":
        return _arrays(annotations) | numbered(map(_arrays, annotations.rig.mounts))
    if stage == "fit" and (bodies := annotations.bodies):
        models = list(dict.fromkeys(shaped.model for shaped in bodies.shapes))
        model_of = np.array([models.index(shaped.model) for shaped in bodies.shapes])
        return _arrays(bodies) | {"betas": bodies.betas, "model_of": model_of} | numbered(map(BodyModel.arrays, models))
    return _arrays(annotations.tracks if stage == "track" else annotations.contacts)


def claim_session(out: Path, source: Path, footage: Sequence[str]) -> Path:
    """The folder in `out` for a session: the one that it had, even if it has been moved since, or else a new one."""
    records = {index.parent: read_record(SessionRecord, index) for index in sorted(out.glob("*/session.json"))}

    def same_footage(record: SessionRecord) -> bool:
        # One fingerprint in common proves nothing: it may be of a camera that saw nobody.
        return len({*footage} & {*record.footage}) > min(len(footage), len(record.footage)) / 2

    here = {folder: record for folder, record in records.items() if record.source == source}
    moved = {folder: record for folder, record in records.items() if not record.source.exists()}
    folder = next((folder for folder, record in (here | moved).items() if same_footage(record)), None)
    if folder is None and here:
        raise InputError(
            f"{next(iter(here))}: holds results of other footage from {source}. Delete it, or change --out."
        )
    longer = f"{source.parent.name}-{source.name}"
    names = chain([source.name, longer], (f"{longer}-{n}" for n in count(2)))
    folder = folder or next(out / name for name in names if not (out / name).exists())
    known, takes = (records[folder].footage, records[folder].takes) if folder in records else ([], [])
    write_record(folder / "session.json", SessionRecord(source=source, footage=sorted({*footage, *known}), takes=takes))
    return folder


def list_takes(folder: Path, takes: Sequence[str]) -> None:
    """Name the takes of a session that has been claimed."""
    index = folder / "session.json"
    write_record(index, read_record(SessionRecord, index).model_copy(update={"takes": list(takes)}))


def stored_takes(folder: Path) -> list[StoredTake]:
    """The takes in the folder of a run, a session or a take."""
    takes = [StoredTake(folder)]
    for index in [*folder.glob("session.json"), *sorted(folder.glob("*/session.json"))]:
        takes += [StoredTake(index.parent / name) for name in read_record(SessionRecord, index).takes]
    if not (started := [take for take in takes if take.started]):
        raise InputError(f"{folder}: holds no results. Give the folder that `clinch4d run` wrote with --out.")
    return started


def load(folder: Path | str) -> list[Annotations]:
    """Every take in the folder of a run, a session or a take."""
    return [take.annotations() for take in stored_takes(Path(folder))]
