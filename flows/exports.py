"""A run's results in other tools' formats."""

from collections.abc import Generator
from itertools import chain
from pathlib import Path
from typing import Literal

from ..base import InputError, Progress, silent
from ..capture import Session, Video, open_session
from ..dataset import export_npz
from ..dataset.coco import coco_photos
from ..dataset.store import StoredTake, stored_takes
from ..perception.coco import write_coco
from .keys import fingerprint


def export(folder: Path, kind: Literal["npz", "coco"], to: Path, progress: Progress = silent) -> Generator[Path]:
    """Yield each file once it is written."""
    takes = stored_takes(folder)
    for take in takes:
        if (origin := take.origin()) and to.resolve().is_relative_to(origin.source):
            raise InputError(f"{to}: is inside the session, which is never written to. Give --to another folder.")
    if kind == "coco":
        sessions = [_footage(take) for take in takes]
        each_take = (
            coco_photos(take.annotations(), each, progress) for take, each in zip(takes, sessions, strict=True)
        )
        yield write_coco(to, chain.from_iterable(each_take))
        return
    for take in takes:
        annotations = take.annotations()
        export_npz(annotations, path := to / f"{annotations.session}_{annotations.take}.npz")
        yield path


def _footage(take: StoredTake) -> Session:
    origin, annotations = take.origin(), take.annotations()
    session = open_session(origin.source, annotations.rig.names) if origin and origin.source.is_dir() else None
    if not (origin and session) or any(fingerprint(each) not in origin.footage for each in session.footage.values()):
        raise InputError(
            f"{take.folder}: its footage has moved or changed. Run the session again from where it is now."
        )
    if annotations.tracks is None or not all(isinstance(each, Video) for each in session.footage.values()):
        raise InputError(
            f"{take.folder}: has no tracked video, and COCO's format needs pictures and masks. Use --format npz."
        )
    return session
