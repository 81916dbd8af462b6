"""Scenes of our own: the demo's hug, and the situations in which trackers lose people."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..base import Array, Progress, silent
from ..body import BETAS, BodyModel, Pose, Posed, default_body
from .dress import Outfit
from .film import Shoot, film
from .motion import Cue, keep_apart, perform, toppled
from .truth import Truth

OUTFITS = (
    Outfit(shirt=(200, 70, 55), trousers=(55, 65, 95)),
    Outfit(shirt=(235, 220, 150), trousers=(70, 105, 75), skin=(150, 100, 70), hair=(25, 22, 20)),
    Outfit(shirt=(90, 130, 215), trousers=(110, 105, 100), skin=(225, 180, 155), hair=(150, 110, 55)),
)
Beat = tuple[float, float, float, float]
"""A time, the distance from the middle, how far round it in degrees, and `Cue.embrace`."""


@dataclass(frozen=True)
class Scene:
    seconds: float
    act: Callable[[BodyModel, Array, int], list[Posed]]
    """The people at the given times, with builds drawn from a seed."""

    def film(
        self,
        folder: Path,
        shoot: Shoot,
        outfits: Sequence[Outfit] = OUTFITS,
        span_s: tuple[float, float] | None = None,
        progress: Progress = silent,
    ) -> Truth:
        """Write a session of the whole scene, or of the span from one time to another."""
        start_s, end_s = span_s or (0, self.seconds)
        time_s = start_s + np.arange(round((end_s - start_s) * shoot.rate_hz)) / shoot.rate_hz
        bodies = self.act(default_body(progress), time_s, shoot.seed)
        return film(folder, bodies, outfits[: len(bodies)], shoot, progress)


def someone(model: BodyModel, cues: Sequence[Cue], time_s: Array, seed: int) -> Posed:
    """A person of a random, ordinary build who follows the cues."""
    return perform(model.shaped(np.random.default_rng(seed).normal(0, 0.6, BETAS)), cues, time_s)


def _circle(model: BodyModel, beats: Sequence[Beat], count: int, time_s: Array, seed: int) -> list[Posed]:
    """People spaced evenly round the middle, who face it and all do the same."""

    def cue(time: float, away: float, turn: float, embrace: float) -> Cue:
        # Each keeps to their right, so that the heads pass.
        spot = (away + 0.05j) * np.exp(1j * np.radians(turn))
        return Cue(time, spot.real, spot.imag, turn + 180, embrace)

    parts = ([cue(t, away, turn + 360 * n / count, arms) for t, away, turn, arms in beats] for n in range(count))
    return keep_apart([someone(model, cues, time_s, 3 * seed + n) for n, cues in enumerate(parts)])


def _hug(model: BodyModel, time_s: Array, seed: int) -> list[Posed]:
    beats = [(0, 1.1, 0, 0), (1.1, 0.45, 0, 0.9), (1.9, 0.13, 0, 2), (3.1, 0.13, 35, 2), (3.9, 0.45, 35, 0.9)]
    return _circle(model, [*beats, (5, 1.0, 35, 0)], 2, time_s, seed)


def _huddle(model: BodyModel, time_s: Array, seed: int) -> list[Posed]:
    beats = [(0, 0.9, 0, 0), (0.8, 0.55, 0, 1), (1.5, 0.3, 0, 1.2), (3, 0.3, 50, 1.2)]
    return _circle(model, beats, 3, time_s, seed)


def _tumble(model: BodyModel, time_s: Array, seed: int) -> list[Posed]:
    pair = _circle(model, [(0, 0.45, 0, 0.9), (0.7, 0.13, 0, 2), (4, 0.13, 60, 2)], 2, time_s, seed)
    return toppled(pair, np.pi / 2 * (1 - np.cos(np.pi * np.clip((time_s - 0.7) / 3, 0, 1))))


def _bout(model: BodyModel, time_s: Array, seed: int) -> list[Posed]:
    beats = [(0, 0.13, 0, 2), (0.6, 0.13, 10, 2), (1.4, 0.55, 20, 0.8), (2.2, 0.55, 50, 0.8), (3, 0.13, 60, 2)]
    referee = [Cue(0, 1.6, -1.3, 100), Cue(2, 1.5, 0.9, 130), Cue(4, -0.5, 1.7, 190)]
    return [*_circle(model, [*beats, (4, 0.13, 75, 2)], 2, time_s, seed), someone(model, referee, time_s, 3 * seed + 2)]


def _errand(model: BodyModel, time_s: Array, seed: int) -> list[Posed]:
    stays = [Cue(0, -0.5, 0, 0), Cue(5, -0.3, 0.2, 40, 1)]
    goes = someone(model, [Cue(0, 0.6, 0, 0), Cue(1.6, 2.2, 0, 0)], time_s, 3 * seed + 1)
    returns = someone(model, [Cue(3.1, -0.2, 2.2, -90), Cue(5, 0.2, 0.7, -120, 1)], time_s, 3 * seed + 1)
    back = int(np.searchsorted(time_s, 3.1))
    turns = np.concatenate([goes.pose.rotation_vectors()[:back], returns.pose.rotation_vectors()[back:]])
    shifts = np.concatenate([goes.pose.translation[:back], returns.pose.translation[back:]])
    shifts[(time_s > 1.6) & (time_s < 3.1)] = np.nan
    return [someone(model, stays, time_s, 3 * seed), goes.shaped.posed(Pose.from_vectors(turns, shifts))]


SCENES = {
    "hug": Scene(5.0, _hug),  # Two people meet, hug as they turn a little, and part.
    "huddle": Scene(3.0, _huddle),  # Three close up and end in contact.
    "tumble": Scene(4.0, _tumble),  # Two take hold, and are turned from upright to upside down.
    "bout": Scene(4.0, _bout),  # Two clinch, break and clinch again, while a referee walks round them.
    "errand": Scene(5.0, _errand),  # One of two vanishes from every view, and comes back somewhere else.
}
