"""Where bodies touch each other, themselves and the floor. docs/bodies.md has the definition."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from ..base import Array, Progress, silent
from ..base.native import workers
from ..body.collision import gaps_to_others, gaps_to_self
from ..body.regions import REGIONS, regions
from ..geometry.chain import windows
from .bodies import Bodies
from .floor import height
from .overlap import overlap, worst_iou

FLOOR = -1
BREAK_S = 0.2
"""A shorter break does not end an event."""
TOUCH = np.dtype(
    [
        ("frame", "<i4"),
        ("person", "<i2"),
        ("vertex", "<u2"),
        ("partner", "<i2"),
        ("partner_vertex", "<u2"),
        ("distance_m", "<f2"),
    ]
)
Kind = Literal["other", "self", "floor"]


@dataclass(frozen=True)
class Event:
    person: int
    partner: int
    """A later subject, the same one, or `FLOOR`."""
    start_s: float
    end_s: float
    """The times of its first and last frames."""
    regions: tuple[tuple[str, str], ...]
    """The person's region and the partner's, the pair that touches in most frames first."""


@dataclass(frozen=True, eq=False)
class Contacts:
    time_s: Array
    touches: Array
    """A `TOUCH` row for each vertex in each kind of contact, by frame. The partner is a subject's number or `FLOOR`."""
    regions: Array
    """[P, V], each vertex's place in `REGIONS`."""
    depth_m: Array
    """[T], the deepest point of one body inside another. Its maximum is the paper's mP2S."""
    area_m2: Array
    """[T], the skin that is inside another body. Its maximum is the paper's mIoA."""
    iou: Array
    """The paper's mIoU: the largest share of their volume that two bodies have in common."""

    def rows(self, kind: Kind = "other", frames: slice = slice(None)) -> Array:
        start, stop, _ = frames.indices(len(self.time_s))
        rows = self.touches[slice(*(bisect_left(self.touches["frame"], frame) for frame in (start, stop)))]
        own, floor = rows["partner"] == rows["person"], rows["partner"] == FLOOR
        return rows[{"other": ~own & ~floor, "self": own, "floor": floor}[kind]]

    def labels(self, kind: Kind = "other", frames: slice = slice(None)) -> Array:
        """[T, P, V], true for the vertices in contact, over an unbroken run of frames."""
        start, stop, _ = frames.indices(len(self.time_s))
        rows, labels = self.rows(kind, frames), np.zeros((stop - start, *self.regions.shape), bool)
        labels[rows["frame"] - start, rows["person"], rows["vertex"]] = True
        return labels

    def heat(self, kind: Kind = "other") -> Array:
        """[P, V], the share of the take's frames in which each vertex is in contact."""
        rows, counts = self.rows(kind), np.zeros(self.regions.shape)
        np.add.at(counts, (rows["person"], rows["vertex"]), 1)
        return counts / len(self.time_s)

    def region_pairs(self, kind: Kind = "other") -> Array:
        """[N, 5]: frame, person, their region, partner, the partner's region. Each pair stands once in a frame."""
        rows = self.rows(kind)
        ours = rows["person"] * np.int64(len(REGIONS)) + self.regions[rows["person"], rows["vertex"]]
        theirs = rows["partner"] * np.int64(len(REGIONS)) + self.regions[rows["partner"], rows["partner_vertex"]]
        ours, theirs = (ours, 0 * ours - 1) if kind == "floor" else (np.minimum(ours, theirs), np.maximum(ours, theirs))
        shape = len(self.time_s), *[len(self.regions) * len(REGIONS) + 1] * 2
        frame, ours, theirs = np.unravel_index(
            np.unique(np.ravel_multi_index((rows["frame"], ours, theirs + 1), shape)), shape
        )
        pairs = np.column_stack([frame, *np.divmod(ours, len(REGIONS)), *np.divmod(theirs - 1, len(REGIONS))])
        pairs[pairs[:, 3] == FLOOR, 4] = FLOOR
        return pairs

    def events(self, kind: Kind = "other") -> list[Event]:
        """Each stretch in which two subjects touch, or one touches themself or the floor, in the order of time."""
        pairs, names, events = self.region_pairs(kind), (*REGIONS, "floor"), []
        step_s = float(np.diff(self.time_s[:2]).sum())
        for person, partner in np.unique(pairs[:, [1, 3]], axis=0).tolist():
            own = pairs[(pairs[:, 1] == person) & (pairs[:, 3] == partner)]
            for stretch in np.split(own, np.flatnonzero((np.diff(own[:, 0]) - 1) * step_s > BREAK_S - 1e-6) + 1):
                touching, frames = np.unique(stretch[:, [2, 4]], axis=0, return_counts=True)
                named = tuple((names[a], names[b]) for a, b in touching[np.argsort(-frames, stable=True)])
                events.append(Event(person, partner, *self.time_s[stretch[[0, -1], 0]].tolist(), regions=named))
        return sorted(events, key=lambda event: event.start_s)


def find_contacts(
    bodies: Bodies, time_s: Array, within_m: float = 0.01, device: str = "cpu", progress: Progress = silent
) -> Contacts:
    def look(frame: int, vertices: Array) -> tuple[Array, tuple[float, float, float]]:
        skins, rows = torch.as_tensor(vertices, device=device), [np.zeros(0, TOUCH)]
        to_others = np.full(vertices.shape[:2], np.inf)
        for person in np.flatnonzero(np.isfinite(vertices[:, 0, 0])).tolist():
            gaps = (
                find(skins, bodies.shapes[person].model, person, within_m) for find in (gaps_to_others, gaps_to_self)
            )
            kinds = [
                [part.cpu().numpy() for part in (each.partner, each.partner_vertex, each.distance)] for each in gaps
            ]
            to_others[person], above = kinds[0][2], height(bodies.floor, vertices[person])
            for partner, partner_vertex, distance in [
                *kinds,
                (np.full(len(above), FLOOR), np.zeros(len(above)), above),
            ]:
                at = np.flatnonzero(distance < within_m)
                rows.append(
                    np.rec.fromarrays(
                        [0 * at + frame, 0 * at + person, at, partner[at], partner_vertex[at], distance[at]], TOUCH
                    )
                )
        return np.concatenate(rows), overlap(vertices, bodies.faces, to_others)

    found = []
    with workers() as pool:
        for frames, _ in windows(len(time_s), 50, 0):
            progress("Finding contact", frames.start, len(time_s))
            found += pool.map(look, range(frames.start, frames.stop), bodies.vertices(frames))
        depth_m, area_m2, volume_m3 = np.array([figures for _, figures in found]).T
        touches, named = (
            np.concatenate([rows for rows, _ in found]),
            np.array([regions(each.model) for each in bodies.shapes]),
        )
        return Contacts(
            time_s, touches.astype(TOUCH), named, depth_m, area_m2, np.array(worst_iou(bodies, volume_m3, pool))
        )
