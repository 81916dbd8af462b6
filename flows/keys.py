"""Digests of what a result was made from. A stored stage is reused only if its digest is unchanged."""

import hashlib
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..capture import Footage, Session, Video
from ..geometry import Rig

SAMPLES, SAMPLE_BYTES = 16, 1 << 16


def digest(*parts: object) -> str:
    """Of arrays, dataclasses, sequences and plain values, under this version of clinch4d."""
    total = hashlib.sha256(version("clinch4d").encode())

    def add(part: object) -> None:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        elif is_dataclass(part):
            add([getattr(part, field.name) for field in fields(part)])
        elif isinstance(part, list | tuple):
            total.update(f"[{len(part)}".encode())
            for each in part:
                add(each)
        else:
            total.update(repr(part).encode())

    add(parts)
    return total.hexdigest()[:32]


def sampled(path: Path) -> str:
    """Of a large file, from parts of it: any edit to a video or a network changes those, and a video can be 100 GB."""
    total = hashlib.sha256()
    with path.open("rb") as file:
        for place in np.linspace(0, max(0, path.stat().st_size - SAMPLE_BYTES), SAMPLES).astype(int).tolist():
            file.seek(place)
            total.update(str(place).encode() + file.read(SAMPLE_BYTES))
    return total.hexdigest()[:32]


def recordings_in(session: Session, rig: Rig) -> list[Footage]:
    """Those that a shot is made of, as far as they are still there."""
    return [
        each
        for mount in rig.fixed.mounts
        for number, _ in mount.recordings
        for each in session.recordings.get(mount.name, [])[number : number + 1]
    ]


def fingerprint(footage: Footage) -> str:
    """Of a camera's content, wherever it lies."""
    total = hashlib.sha256()
    for path in footage.files:
        total.update(sampled(path).encode() if isinstance(footage, Video) else path.read_bytes())
    return total.hexdigest()[:32]
