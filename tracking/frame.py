"""One frame while the loop works on it: its views, and the bodies that are being fitted to them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from ..base import Array
from ..body import Planes, Posed, Targets, settle, vertex_normals
from ..body.collision import Firmness, pressing
from ..body.solver import Term
from ..geometry import length
from .agreement import Agreement
from .colours import face_parts
from .outline import REACH_M, find_edges, outline_planes
from .person import DETECTOR_M, Person, detected
from .search import lost_limb, search_limb, without_limb
from .trail import Sample
from .view import Crowd, Render, View

CONVINCING = 0.05
"""The gain in `Agreement.evidence` that a limb must bring to jump: about a hand's, in a few views."""
OWN_SHARE = 0.25
"""Of the evidence that a real person brings alone, they bring at least this among others."""
FIRMNESS = Firmness(0.03)
"""Collision is lenient here, so that a wrong limb cannot shove a right one."""


@dataclass(eq=False)
class Frame:
    people: Sequence[Person]
    fixed: Sequence[tuple[Person, Posed]]
    """Those who were tracked before, and only stand in the way."""
    velocity: Array
    """[P, V, 3], of everyone."""
    views: Sequence[View]
    pool: Executor
    sam_masks: dict[int, Array] = field(default_factory=dict)
    """By place in `views`, for those that SAM has checked."""
    mistaken: set[int] = field(default_factory=set)
    """The people for whom the pose network gave a partner in some view."""

    def crowd(self) -> Crowd:
        everyone = [*((person, person.body) for person in self.people), *self.fixed]
        model = everyone[0][1].shaped.model
        return Crowd(
            np.array([body.vertices[0].numpy() for _, body in everyone]),
            np.array([body.keypoints[0].numpy() for _, body in everyone]),
            self.velocity,
            np.concatenate([person.palette.shares for person, _ in everyone]),
            model.faces,
            face_parts(model),
        )

    def renders(self, vertices: Array | None = None) -> list[Render]:
        """Of the crowd, or of other vertices in its place. Those that are NaN are not drawn."""
        crowd = self.crowd() if vertices is None else replace(self.crowd(), vertices=vertices)
        return list(self.pool.map(lambda view: view.render(crowd), self.views))

    def agreement(self, renders: Sequence[Render]) -> Agreement:
        return Agreement.of(renders, self.people[0].body.shaped.model, len(self.velocity))

    def ghost(self) -> Person | None:
        """Someone who explains little that the others do not: limbs of several people, taken for one more."""
        skins = self.crowd().vertices

        def evidence(drawn: Array) -> float:
            return self.agreement(self.renders(np.where(drawn[:, None, None], skins, np.nan))).evidence

        alone, together = np.eye(len(skins), dtype=bool)[: len(self.people)], evidence(np.ones(len(skins), bool))
        shares = [(together - evidence(~only)) / max(evidence(only), 1e-9) for only in alone]
        return self.people[int(np.argmin(shares))] if len(skins) > 1 and min(shares) < OWN_SHARE else None

    def find_lost_limbs(self, samples: Sequence[Sample], terms: Sequence[list[Term]]) -> bool:
        """Move limbs to where the pose network or their colours put them, if that explains the pictures better.

        The network alone cannot be believed, since in a clinch all views can agree on the partner's leg.
        """
        first = best = self.agreement(self.renders())
        for n, (person, sample) in enumerate(zip(self.people, samples, strict=True)):
            if (keypoints := person.elsewhere(sample)) is not None:
                best = self._try(n, keypoints, sample, terms[n], best)
            if (limb := lost_limb(best, n)) is not None:
                renders = self.renders(without_limb(self.crowd().vertices, person.body.shaped.model, n, limb))
                best = self._try(n, search_limb(renders, n, limb), sample, terms[n], best)
        return best is not first

    def _try(self, n: int, keypoints: Array, sample: Sample, terms: list[Term], best: Agreement) -> Agreement:
        person, before = self.people[n], self.people[n].body
        if np.nanmax(length(keypoints - before.keypoints[0].numpy())) < REACH_M:
            return best
        person.body = settle(before, [Targets.of(keypoints[None], DETECTOR_M**2 * np.eye(3), np.inf)], 5)
        own: list[Term] = [Targets.of(person.body.keypoints.numpy(), 0.05**2 * np.eye(3)), detected(sample)]
        for reach_m in (0.07, REACH_M):
            person.body = settle(person.body, [*own, self._outlines(reach_m)[n]], 2)
        tried = self.agreement(self.renders())
        if tried.evidence > best.evidence + CONVINCING:
            terms[:] = own
            return tried
        person.body = before
        return best

    def fit_outlines(self, terms: Sequence[Sequence[Term]], reaches_m: Sequence[float]) -> list[Planes]:
        """Move each body onto its edges in all views, once for each reach. Returns the last round's edges."""
        skins, numbers = self.crowd().vertices[None], range(len(self.people))
        pressed = list(self.pool.map(lambda n: pressing(skins, self.people[n].body.shaped.model, n, FIRMNESS), numbers))
        outlines: list[Planes] = []
        for reach_m in reaches_m:
            outlines = self._outlines(reach_m)
            for person, own, outline, walls in zip(self.people, terms, outlines, pressed, strict=True):
                person.body = settle(person.body, [*own, outline, walls], 2)
        return outlines or self._outlines(REACH_M)

    def _outlines(self, reach_m: float) -> list[Planes]:
        crowd = self.crowd()
        normals = vertex_normals(crowd.vertices, crowd.faces)
        edges = list(self.pool.map(lambda view: find_edges(view, view.render(crowd), normals, reach_m), self.views))
        return [outline_planes(edges, n, reach_m) for n in range(len(self.people))]
