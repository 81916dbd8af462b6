"""One frame while the loop works on it: its views, and the bodies that are being fitted to them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ..base import Array
from ..body import Planes, Posed, Targets, settle, vertex_normals
from ..body.collision import pressing
from ..body.solver import Term
from .agreement import Agreement
from .colours import face_parts
from .outline import REACH_M, find_edges, outline_planes
from .person import Person, detected
from .trail import Sample
from .view import Crowd, Render, View

DEBUG=0
CONVINCING = 0.05
"""The gain in `Agreement.evidence` that a limb must bring to jump: about a hand's, in a few views."""
PRESS_M = 0.03
"""How far bodies may press into each other here. It is lenient, so that a wrong limb cannot shove a right one."""


@dataclass(eq=False)
class Frame:
    people: Sequence[Person]
    fixed: Sequence[tuple[Person, Posed]]
    """Those who were tracked before, and only stand in the way."""
    velocity: Array
    """[P, V, 3], of everyone."""
    views: Sequence[View]
    pool: Executor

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

    def renders(self) -> list[Render]:
        crowd = self.crowd()
        return list(self.pool.map(lambda view: view.render(crowd), self.views))

    def agreement(self, renders: Sequence[Render]) -> Agreement:
        return Agreement.of(renders, self.people[0].body.shaped.model, len(self.velocity))

    def try_elsewhere(self, samples: Sequence[Sample], terms: Sequence[list[Term]]) -> bool:
        """Find lost limbs again: move each to where the pose network has it, if that explains the pictures better.

        The network alone cannot be believed, since in a clinch all views can agree on the partner's leg.
        """
        moved, evidence = False, None
        for n, (person, sample) in enumerate(zip(self.people, samples, strict=True)):
            if (jump := person.elsewhere(sample)) is None:
                continue
            evidence, before = evidence or self.agreement(self.renders()).evidence, person.body
            person.body = settle(before, [jump], 5)
            own: list[Term] = [Targets.of(person.body.keypoints.numpy(), 0.05**2 * np.eye(3)), detected(sample)]
            for reach_m in (0.07, REACH_M):
                person.body = settle(person.body, [*own, self._outlines(reach_m)[n]], 2)
            after = self.agreement(self.renders()).evidence
            if DEBUG: print('   jump',n,round(evidence,3),round(after-evidence,3))
            if after > evidence + CONVINCING:
                moved, evidence, terms[n][:] = True, after, own
            else:
                person.body = before
        return moved

    def fit_outlines(self, terms: Sequence[Sequence[Term]], reaches_m: Sequence[float]) -> list[Planes]:
        """Move each body onto its edges in all views, once for each reach. Returns the last round's edges."""
        skins, numbers = self.crowd().vertices[None], range(len(self.people))
        pressed = list(self.pool.map(lambda n: pressing(skins, self.people[n].body.shaped.model, n, PRESS_M), numbers))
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
