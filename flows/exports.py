"""A run's results in other tools' formats."""

from collections.abc import Callable, Generator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal

from ..base import InputError, Progress, silent
from ..capture import Session, Video, open_session
from ..dataset import export_npz
from ..dataset.coco import coco_photos
from ..dataset.store import StoredTake, stored_takes
from ..perception.coco import write_coco
from .keys import fingerprint, recordings_in


def export(folder: Path, kind: Literal["npz", "coco"], to: Path, progress: Progress = silent) -> Generator[Path]:
    """Yield each file once it is written."""
    takes = stored_takes(folder)
    for take in takes:
        if (origin := take.origin()) and to.resolve().is_relative_to(origin.source):
            raise InputError(f"{to}: is inside the session, which is never written to. Give --to another folder.")
    if kind == "coco":
        opened = cache(open_session)
        sessions = [_footage(take, opened) for take in takes]
        each_take = (
            coco_photos(take.annotations(), each, progress) for take, each in zip(takes, sessions, strict=True)
        )
        yield write_coco(to, chain.from_iterable(each_take))
        return
    for take in takes:
        annotations = take.annotations()
        export_npz(annotations, path := to / f"{annotations.session}_{annotations.take}.npz")
        yield path


def _footage(take: StoredTake, opened: Callable[[Path], Session]) -> Session:
    origin, annotations = take.origin(), take.annotations()
    session = opened(origin.source) if origin and origin.source.is_dir() else None
    found = recordings_in(session, annotations.rig) if session else []
    worn = {mount.name for mount in annotations.rig.mounts if mount.worn}
    if not session or tuple(map(fingerprint, found)) != annotations.footage or worn - set(session.glasses):
        raise InputError(
            f"{take.folder}: its footage has moved or changed. Run the session again from where it is now."
        )
    if annotations.tracks is None or not all(isinstance(each, Video) for each in session.footage):
        raise InputError(
            f"{take.folder}: has no tracked video, and COCO's format needs pictures and masks. Use --format npz."
        )
    return session
