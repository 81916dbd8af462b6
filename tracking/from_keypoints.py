"""Follow people through another detector's 2D poses. The forecast holds their identities, in contact too."""

from dataclasses import dataclass

import numpy as np

from ..base import Array, Progress
from ..capture import KeypointFiles, Take
from ..geometry.association import FAR_M, Sightings, apart_m, group, match
from ..geometry.skeleton import KEYPOINTS
from .forecast import Forecast
from .trail import LOST_AFTER_S, SAME_PLACE_M, Trail, samples_of

REACH_M = 0.22
"""How far a pose may be from a person's forecast, on average, if they were seen a frame ago."""
STALE_M = 0.25
"""A keypoint whose forecast is less sure than this takes no part in matching."""


@dataclass(eq=False)
class _Followed:
    trail: Trail
    forecast: Forecast
    unseen_s: float = 0.0


def follow_keypoints(take: Take, progress: Progress) -> list[Trail]:
    files = [footage for footage in take.footage if isinstance(footage, KeypointFiles)]
    trails: list[Trail] = []
    followed: list[_Followed] = []
    for tick in range(len(take.time_s)):
        poses = [
            each.people(frame) if frame >= 0 else np.zeros((0, len(KEYPOINTS), 3))
            for each, frame in zip(files, take.frames[tick], strict=True)
        ]
        sightings = Sightings.of(take.cameras(tick), poses)
        taken = _carry_on(followed, sightings, tick, take) if followed else None
        followed = [person for person in followed if person.unseen_s < LOST_AFTER_S]
        for sample in samples_of(sightings, group(sightings, taken)):
            others = (person.trail.samples[tick].keypoints for person in followed)
            if sample.seen and all(apart_m(sample.keypoints, other) > 2 * SAME_PLACE_M for other in others):
                trails.append(Trail({tick: sample}))
                followed.append(_Followed(trails[-1], Forecast(take.step_s, sample.keypoints, sample.covariance)))
        progress("Tracking", tick + 1, len(take.time_s))
    return trails


def _carry_on(followed: list[_Followed], sightings: Sightings, tick: int, take: Take) -> Array:
    """Add this frame to each person's trail, and return the poses [P, C] that they took."""
    expected, covariance = (np.array(part) for part in zip(*(p.forecast.predict() for p in followed), strict=True))
    doubt_m = np.sqrt(covariance[..., 0, 0])
    expected[doubt_m > np.maximum(STALE_M, 1.5 * np.nanmin(doubt_m, 1, keepdims=True))] = np.nan
    reach_m = np.minimum(REACH_M + np.array([person.unseen_s for person in followed]), 0.9 * FAR_M)
    chosen = match(sightings, expected, reach_m)
    drift = np.array([p.forecast.velocity for p in followed])[:, :, None] * take.lags(tick, expected)[..., None]
    for person, sample in zip(followed, samples_of(sightings, chosen, expected, drift), strict=True):
        person.trail.samples[tick] = sample
        person.forecast.update(sample.keypoints, sample.covariance)
        person.unseen_s = 0 if sample.seen else person.unseen_s + take.step_s
    return chosen
