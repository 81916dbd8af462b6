"""The fitting stage: the paper's equation 1 and more, by Gauss-Newton over windows of frames."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch

from ..base import Array, Progress, silent
from ..base.native import workers
from ..body import JOINTS, Pose, Posed, Shaped, Targets
from ..body.collision import Firmness, pressing
from ..body.mixture import PoseMixture
from ..body.model import tensor
from ..body.solver import Term, normal_equations
from ..geometry import Rig
from ..geometry.chain import Chain, runs, windows
from ..tracking import Tracks
from .bodies import Bodies
from .crossings import uncrossing
from .evidence import Rays, keypoint_term, outline_term, starting_body
from .floor import find_floor, floor_term
from .steadiness import Limbs, add_steadiness

WINDOW, MARGIN = 100, 10
SETTLED = 2
"""A window begins with this many frames of the one before and cannot move them, so that it leaves no seam."""
ROUNDS, STEPS = 4, 2
"""Each round finds anew which vertices lie on outlines and in other bodies. The first has no collision term."""
OTHERS, ITSELF = Firmness(0.006, 0.006, 4, 0.6), Firmness(0.08, 0.01, 0.5)
"""A rigid model must overlap itself where flesh folds, so that term moves only a limb that is poorly seen."""
FILMED_PRIOR = 0.15
"""Keypoints that were tracked in video have had the pull of the pose prior once already."""
UNCROSS_M = 0.001


@dataclass(frozen=True)
class FitSettings:
    collide: bool = True
    pose_prior: PoseMixture | None = None
    device: str = "cpu"
    """Where signed distances are computed."""


@dataclass(eq=False)
class _Stint:
    """One subject over the frames of a window in which they are present without a break."""

    person: int
    frames: slice
    settled: int
    body: Posed


def fit(
    tracks: Tracks,
    rig: Rig,
    lag_s: Array,
    shapes: Sequence[Shaped],
    settings: FitSettings = FitSettings(),
    progress: Progress = silent,
) -> Bodies:
    """Pose a body for each subject on the tracks. `lag_s` is the take's."""
    count, people = tracks.present.shape
    progress("Fitting bodies", 0, count)
    with workers() as pool:
        blank = (
            np.full((count, people, *shape), np.nan, np.float32)
            for shape in ((len(JOINTS), 3), (3,), tracks.keypoints.shape[2:])
        )
        bodies = Bodies(tuple(shapes), *blank, floor=find_floor(tracks, shapes, rig))
        for wide, kept in windows(count, WINDOW, MARGIN):
            frames = slice(max(0, kept.start - SETTLED), wide.stop)
            stints = _stints(tracks, bodies, frames, kept.start, pool)
            _fit_window(stints, tracks, Rays.of(tracks, rig, lag_s, frames), bodies.floor, settings, pool)
            for stint in stints:
                at, pose = (stint.frames, stint.person), stint.body.pose
                bodies.rotations[at], bodies.translation[at] = pose.rotation_vectors(), pose.translation.numpy()
                bodies.keypoints[at] = stint.body.keypoints.numpy()
            progress("Fitting bodies", kept.stop, count)
    return bodies


def _stints(tracks: Tracks, bodies: Bodies, window: slice, first_free: int, pool: Executor) -> list[_Stint]:
    def begun(person: int, run: slice) -> _Stint:
        frames = slice(window.start + run.start, window.start + run.stop)
        shaped = bodies.shapes[person]
        pose = starting_body(shaped, tracks, person, frames).pose
        earlier = Pose.from_vectors(bodies.rotations[frames, person], bodies.translation[frames, person])
        known = earlier.translation[:, 0].isfinite()
        pose.rotations[known], pose.translation[known] = earlier.rotations[known], earlier.translation[known]
        return _Stint(person, frames, max(0, first_free - frames.start), shaped.posed(pose))

    jobs = [(person, run) for person, present in enumerate(tracks.present[window].T) for run in runs(present)]
    return list(pool.map(lambda job: begun(*job), jobs))


def _fit_window(
    stints: Sequence[_Stint], tracks: Tracks, rays: Rays, floor: Array, settings: FitSettings, pool: Executor
) -> None:
    window, step_s = rays.frames, tracks.step_s

    def local(stint: _Stint) -> slice:
        return slice(stint.frames.start - window.start, stint.frames.stop - window.start)

    def everyone(points: Sequence[torch.Tensor]) -> torch.Tensor:
        together = torch.full((window.stop - window.start, len(tracks.subjects), *points[0].shape[1:]), torch.nan)
        for stint, own in zip(stints, points, strict=True):
            together[local(stint), stint.person] = own
        return together

    def improve(stint: _Stint) -> None:
        person, frames, body = stint.person, stint.frames, stint.body
        terms: list[Term] = [
            keypoint_term(tracks, person, frames),
            rays.term(person, local(stint), body),
            outline_term(tracks, person, frames, body),
            Limbs(),
            floor_term(floor, body),
            *([settings.pose_prior] if settings.pose_prior else []),
        ]
        if skins is not None and sides is not None:
            terms.append(pressing(skins[local(stint)], body.shaped.model, person, OTHERS))
            terms.append(pressing(skins[local(stint)], body.shaped.model, person, ITSELF, itself=True))
            terms.append(Targets.of(sides[local(stint), person], UNCROSS_M**2 * np.eye(3), np.inf))
        for _ in range(STEPS):
            stint.body = _step(stint.body, terms, floor, stint.settled, tracks)

    skins = sides = None
    for turn in range(ROUNDS if stints else 0):
        if turn and settings.collide:
            skins = everyone([stint.body.vertices for stint in stints]).to(settings.device)
            sides = (
                uncrossing(everyone([stint.body.keypoints for stint in stints]).numpy(), step_s)
                if sides is None
                else sides
            )
        list(pool.map(improve, stints))


def _step(body: Posed, terms: Sequence[Term], floor: Array, settled: int, tracks: Tracks) -> Posed:
    hessian, gradient = normal_equations(body, terms, prior_weight=FILMED_PRIOR if tracks.outline.size else 1)
    hessian[:settled] += 1e12 * torch.eye(hessian.shape[1])
    chain = Chain(hessian.numpy(), gradient.numpy())
    add_steadiness(chain, body, floor, tracks.step_s)
    return body.shaped.posed(body.pose.stepped(tensor(chain.solve())))
