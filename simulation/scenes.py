"""The demo's scene."""

from pathlib import Path

import numpy as np

from ..base import Array, Progress, silent
from ..body import BETAS, BodyModel, Posed, default_body
from .dress import Outfit
from .film import Shoot, film
from .motion import Cue, keep_apart, perform
from .truth import Truth

HUG_S = 5.0
OUTFITS = (
    Outfit(shirt=(200, 70, 55), trousers=(55, 65, 95)),
    Outfit(shirt=(235, 220, 150), trousers=(70, 105, 75), skin=(150, 100, 70), hair=(25, 22, 20)),
    Outfit(shirt=(90, 130, 215), trousers=(110, 105, 100), skin=(225, 180, 155), hair=(150, 110, 55)),
)


def someone(model: BodyModel, cues: list[Cue], time_s: Array, seed: int) -> Posed:
    """A person of a random, ordinary build who follows the cues."""
    return perform(model.shaped(np.random.default_rng(seed).normal(0, 0.6, BETAS)), cues, time_s)


def hug(model: BodyModel, time_s: Array, seed: int = 0) -> list[Posed]:
    """Two people who meet, hug as they turn a little, and part, over `HUG_S`."""
    # Time, distance from the middle, how far the pair has turned, and how far the arms have closed.
    script = [
        (0, 1.1, 0, 0),
        (1.1, 0.45, 0, 0.9),
        (1.9, 0.13, 0, 2),
        (3.1, 0.13, 35, 2),
        (3.9, 0.45, 35, 0.9),
        (HUG_S, 1.0, 35, 0),
    ]

    def cue(time: float, away: float, turn: float, embrace: float) -> Cue:
        # Each keeps to their right, so that the heads pass.
        spot = (away + 0.05j) * np.exp(1j * np.radians(turn))
        return Cue(time, spot.real, spot.imag, turn + 180, embrace)

    return keep_apart(
        [
            someone(model, [cue(t, away, turn + 180 * n, arms) for t, away, turn, arms in script], time_s, 2 * seed + n)
            for n in (0, 1)
        ]
    )


def film_hug(folder: Path, shoot: Shoot = Shoot(), progress: Progress = silent) -> Truth:  # noqa: B008
    time_s = np.arange(round(HUG_S * shoot.rate_hz)) / shoot.rate_hz
    return film(folder, hug(default_body(progress), time_s, shoot.seed), OUTFITS[:2], shoot, progress)
