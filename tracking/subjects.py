"""From trails to subjects: join those of one person, leave out bystanders, and find who is in contact."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ..base import Array
from ..geometry import Camera, length, transform
from ..geometry.association import apart_m
from ..geometry.chain import windows
from ..geometry.skeleton import KEYPOINTS, mean_known, middle, stick_points
from ..geometry.stage import on_stage
from .trail import Trail

SHORTEST_S = 0.4
"""A trail that is seen for less is a chance meeting of rays."""
SPEED_M_S = 4.0
TOUCH_M = 0.25
"""People may be touching when their skeletons come this close."""


def find_subjects(
    trails: Sequence[Trail], cameras: Sequence[Camera], frames: int, step_s: float, most: int | None
) -> list[Trail]:
    """One trail for each person who enters the stage, or for the `most` of them who are longest on it and in contact.

    They come in the order in which they are first seen, and then from left to right in the first camera.
    """
    for trail in trails:
        trail.trim()
    least = min(SHORTEST_S / step_s, frames / 2)
    lasting = [trail for trail in trails if sum(sample.seen for sample in trail.samples.values()) >= least]
    people: list[Trail] = []
    for trail in sorted(lasting, key=lambda trail: min(trail.samples)):
        costs = [_join_cost(person, trail, step_s) for person in people]
        if min(costs, default=np.inf) < 1:
            person = people[int(np.argmin(costs))]
            person.samples = trail.samples | person.samples
        else:
            people.append(trail)
    staged = {person: int(on_stage(cameras, middle(person.keypoints())).sum()) for person in people}
    subjects = [person for person in people if staged[person] >= least]
    if most and len(subjects) > most:
        touching = dict(zip(subjects, in_contact(_side_by_side(subjects, frames)).sum(0).tolist(), strict=True))
        subjects = sorted(subjects, key=lambda person: -touching[person] - staged[person])[:most]

    def entrance(person: Trail) -> tuple[int, float]:
        x, _, z = transform(cameras[0].cam_from_world, mean_known(person.keypoints()[0], 0))
        return round(min(person.samples) * step_s), float(np.arctan2(x, z))

    return sorted(subjects, key=entrance)


def _side_by_side(people: Sequence[Trail], frames: int) -> Array:
    keypoints = np.full((frames, len(people), len(KEYPOINTS), 3), np.nan)
    for n, person in enumerate(people):
        keypoints[sorted(person.samples), n] = person.keypoints()
    return keypoints


def _join_cost(earlier: Trail, later: Trail, step_s: float) -> float:
    """Below 1 if `later` can be the same person, come back or found again."""
    end, start = max(earlier.samples), min(later.samples)
    gap_s = (start - end) * step_s
    if gap_s < -SHORTEST_S:
        return np.inf
    moved_m = float(apart_m(earlier.samples[end].keypoints, later.samples[start].keypoints))
    if moved_m > 0.4 + SPEED_M_S * abs(gap_s):
        return np.inf
    # Someone who turns up a moment later, just where another was lost, need not look as much like them.
    return earlier.look.unlikeness(later.look) * float(np.clip(0.3 + (moved_m + gap_s) / 3, 0.3, 1))


def in_contact(keypoints: Array) -> Array:
    """[T, P]: who, of people [T, P, K, 3], is near enough to another to be touching."""
    points = stick_points(keypoints)
    close = np.zeros(keypoints.shape[:2], bool)
    for a, b in combinations(range(keypoints.shape[1]), 2):
        for frames, _ in windows(len(points), 500, 0):
            gaps = length(points[frames, a, :, None] - points[frames, b, None])
            close[frames, [a, b]] |= np.any(gaps < TOUCH_M, (1, 2))[:, None]
    return close
