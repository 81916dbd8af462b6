"""What a run did, as values, and as the lines of its closing summary."""

from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Self

from ..calibration import Calibration
from ..capture import Take
from ..dataset import Annotations
from ..dataset.report import overlap_figures
from ..dataset.store import StoredTake


@dataclass(frozen=True)
class TakeReport:
    folder: Path
    seconds: float
    cameras: int
    presence: dict[str, float]
    """The share of frames in which each subject was found."""
    listed: int
    """How many subjects session.toml names."""
    contact_starts_s: float | None
    """When two meshes first touch, or before fitting when two subjects first come within reach."""
    overlap: dict[str, float]
    preview: Path | None

    @classmethod
    def of(cls, annotations: Annotations, stored: StoredTake, take: Take) -> Self:
        tracks, contacts, preview = annotations.tracks, annotations.contacts, stored.path("preview")
        presence = dict(zip(tracks.subjects, tracks.present.mean(0).tolist(), strict=True)) if tracks else {}
        starts_s = tracks.contact_starts_s if tracks else None
        if contacts:
            starts_s = next(iter(take.time_s[contacts.rows()["frame"][:1]].tolist()), None)
        overlap = overlap_figures(contacts) if contacts else {}
        seconds = len(take.time_s) * take.step_s
        return cls(
            stored.folder,
            seconds,
            len(take.footage),
            presence,
            len(take.subjects),
            starts_s,
            overlap,
            preview if preview.exists() else None,
        )

    def lines(self) -> list[str]:
        lines = [f"{self.folder.parent.name}/{self.folder.name}: {self.seconds:.1f} s from {self.cameras} cameras"]
        lines += [f"  {name}: in {share:.0%} of frames" for name, share in self.presence.items()]
        if 0 < len(self.presence) < self.listed:
            lines.append(
                f"  found only {len(self.presence)} of the {self.listed} listed subjects: check who got which name"
            )
        if len(self.presence) > 1:
            lines.append(
                "  no contact" if self.contact_starts_s is None else f"  contact from {self.contact_starts_s:.2f} s"
            )
        if self.overlap and self.contact_starts_s is not None:
            lines.append(
                "  bodies overlap by at most {mP2S_mm:.0f} mm, {mIoU_percent}% and {mIoA_m2} m2".format(**self.overlap)
            )
        return [*lines, f"  results: {self.folder}", *([f"  preview: {self.preview}"] if self.preview else [])]


@dataclass(frozen=True)
class SessionReport:
    folder: Path
    calibration: Calibration
    takes: list[TakeReport] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """One line for each take that could not be finished."""

    def lines(self) -> list[str]:
        gaps_m = [gap for shot in self.calibration.gaps_m for gap in shot.values() if isfinite(gap)]
        judged = f"; the worst misses the people by {1000 * max(gaps_m):.0f} mm" if gaps_m else ""
        return [
            f"{self.folder.name}: cameras placed by {self.calibration.method}{judged}",
            *(f"Note: {note}" for note in self.calibration.notes),
            *(line for take in self.takes for line in take.lines()),
        ]
