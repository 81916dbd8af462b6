"""The fitting stage: the paper's equation 1, by Gauss-Newton over windows of frames.

Its limb-length and symmetry terms hold by construction, since a shaped body has fixed bones.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import roma

from ..base import Array, Progress, silent
from ..base.native import workers
from ..body import JOINTS, BodyModel, Planes, Pose, Posed, Shaped
from ..body.collision import distance_to_others, pressing
from ..body.model import UNKNOWNS, tensor
from ..body.solver import Term, keypoint_jacobian, normal_equations
from ..geometry import length
from ..geometry.chain import ACCELERATION, Chain, runs, windows
from ..tracking import Tracks
from .evidence import keypoint_term, outline_term, starting_body

WINDOW, MARGIN = 100, 10
ROUNDS, STEPS = 3, 3
"""Each round finds anew which vertices lie on outlines and in other bodies. The first has no collision term."""
ACCELERATION_M_S2 = 15.0
TURNING_RAD_S = 6.0
PRESS_M = 0.01
"""How far flesh gives."""


@dataclass(frozen=True, eq=False)
class Bodies:
    """Every array is NaN, or false, where a subject is absent."""

    model: BodyModel
    betas: Array
    """[P, BETAS]"""
    rotations: Array
    """[T, P, J, 3], as rotation vectors: SMPL's `global_orient`, then its `body_pose`."""
    translation: Array
    """[T, P, 3], SMPL's `transl`."""
    keypoints: Array
    """[T, P, K, 3]"""
    contact: Array
    """[T, P, V], the vertices within the contact distance of another subject."""

    def vertices(self, frames: slice = slice(None)) -> Array:
        """[T, P, V, 3]. They are computed when asked for, so ask for a long take in parts."""
        rotations, translation = self.rotations[frames], self.translation[frames]
        poses = (Pose.from_vectors(rotations[:, n], translation[:, n]) for n in range(len(self.betas)))
        return np.stack(
            [shaped.posed(pose).vertices.numpy() for shaped, pose in zip(self._shaped, poses, strict=True)], 1
        )

    @cached_property
    def _shaped(self) -> list[Shaped]:
        return [self.model.shaped(betas) for betas in self.betas]


def fit(
    tracks: Tracks, model: BodyModel, betas: Array, contact_distance_m: float = 0.01, progress: Progress = silent
) -> Bodies:
    """Pose bodies of the given shapes [P, BETAS] on the tracks, and find where they touch."""
    shape = tracks.present.shape
    rotations, translation = (
        np.full((*shape, len(JOINTS), 3), np.nan, np.float32),
        np.full((*shape, 3), np.nan, np.float32),
    )
    contact = np.zeros((*shape, len(model.template)), bool)
    bodies = Bodies(model, betas, rotations, translation, np.full(tracks.keypoints.shape, np.nan), contact)
    shaped = [model.shaped(each) for each in betas]
    progress("Fitting bodies", 0, shape[0])
    with workers() as pool:
        for frames, kept in windows(shape[0], WINDOW, MARGIN):
            for stint in _fit_window(tracks, shaped, frames, pool):
                ticks = np.arange(stint.frames.start, stint.frames.stop)
                inside = (ticks >= kept.start) & (ticks < kept.stop)
                at, pose = (ticks[inside], stint.person), stint.body.pose
                rotations[at], translation[at] = pose.rotation_vectors()[inside], pose.translation.numpy()[inside]
                bodies.keypoints[at] = stint.body.keypoints.numpy()[inside]
            contact[kept] = list(
                pool.map(lambda each: _touching(each, model, contact_distance_m), bodies.vertices(kept))
            )
            progress("Fitting bodies", kept.stop, shape[0])
    return bodies


@dataclass(eq=False)
class _Stint:
    """One subject over the frames of a window in which they are present without a break."""

    person: int
    frames: slice
    body: Posed


def _fit_window(tracks: Tracks, shaped: Sequence[Shaped], window: slice, pool: Executor) -> list[_Stint]:
    stints = [
        _Stint(person, frames, starting_body(shaped[person], tracks, person, frames))
        for person in range(len(shaped))
        for run in runs(tracks.present[window, person])
        for frames in [slice(window.start + run.start, window.start + run.stop)]
    ]
    model, step_s = shaped[0].model, float(np.diff(tracks.time_s[:2]).sum()) or 1.0
    skins = np.full((window.stop - window.start, len(shaped), *model.template.shape), np.nan, np.float32)

    def local(stint: _Stint) -> slice:
        return slice(stint.frames.start - window.start, stint.frames.stop - window.start)

    def improve(stint: _Stint, collide: bool) -> None:
        person, frames = stint.person, stint.frames
        terms: list[Term] = [keypoint_term(tracks, person, frames), outline_term(tracks, person, frames, stint.body)]
        if collide:
            terms.append(pressing(skins[local(stint)], model, person, PRESS_M))
        for _ in range(STEPS):
            stint.body = _step(stint.body, terms, step_s)

    for turn in range(ROUNDS):
        list(pool.map(improve, stints, [turn > 0] * len(stints)))
        for stint in stints:
            skins[local(stint), stint.person] = stint.body.vertices.numpy()
    return stints


def _step(body: Posed, terms: Sequence[Term], step_s: float) -> Posed:
    chain = Chain(*(part.numpy() for part in normal_equations(body, terms)))
    keypoints = body.keypoints.numpy()
    allowed_m = np.hypot(ACCELERATION_M_S2 * step_s**2, length(np.diff(keypoints, 2, axis=0)) / 2.5).repeat(3, 1)
    chain.add_difference(
        ACCELERATION, keypoints.reshape(len(keypoints), -1), keypoint_jacobian(body).flatten(1, 2).numpy(), allowed_m
    )
    # Keypoints cannot see a limb twist, so the joints' own turning is smoothed too.
    rotations = body.pose.rotations
    turned = np.zeros((len(keypoints), UNKNOWNS))
    turned[1:, :-3] = roma.rotmat_to_rotvec(rotations[:-1].mT @ rotations[1:]).flatten(1).numpy().cumsum(0)
    allowed_rad = np.hypot(TURNING_RAD_S * step_s**1.5 * 4, np.diff(turned, 2, axis=0) / 2.5)
    allowed_rad[:, :3] = allowed_rad[:, -3:] = np.inf
    chain.add_difference(ACCELERATION, turned, None, allowed_rad)
    return body.shaped.posed(body.pose.stepped(tensor(chain.solve())))


def _touching(vertices: Array, model: BodyModel, within_m: float) -> Array:
    every = np.arange(len(model.template))
    return np.array(
        [distance_to_others(vertices, model.faces, n, every, within_m)[0] < within_m for n in range(len(vertices))]
    )
