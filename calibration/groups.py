"""Recordings on a common clock, and which of them heard the same sound."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from ..base import Array
from ..capture import Footage, Video
from ..geometry import Clock
from .lags import likely_lags, overlaid
from .sound import ONSET_HZ, heard_by, onsets

FIRST_LISTEN_S = 180.0
"""Most cameras start within this time. The rest of the sound is read only if some are still unplaced."""
GUESSES = 4
ORDER_BONUS = 1.5
"""Takes to the same music sound much alike, so a match that keeps the cameras' order counts for more."""
Key = tuple[str, int]
"""A camera, and the number of one of its recordings."""
Group = dict[Key, Clock]


def overlap_s(group: Group, a: Key, b: Key, footage: dict[Key, Footage]) -> float:
    spans = np.array([group[key].to_shot(footage[key].time_s[[0, -1]]) for key in (a, b)])
    return float(spans[:, 1].min() - spans[:, 0].max())


def fits(group: Group, other: Group, footage: dict[Key, Footage]) -> bool:
    """Whether each camera's recordings would follow each other, at one size."""
    return all(
        (a[1] < b[1]) == (group[a].offset_s < other[b].offset_s)
        and overlap_s(group | other, a, b, footage) < 0
        and getattr(footage[a], "size", None) == getattr(footage[b], "size", None)
        for a, b in product(group, other)
        if a[0] == b[0]
    )


def in_order(a: Key, b: Key, footage: dict[Key, Footage]) -> bool:
    """Whether both are the nth of cameras that made equally many recordings."""
    return a[1] == b[1] and sum(name == a[0] for name, _ in footage) == sum(name == b[0] for name, _ in footage)


def timecode_lag_s(first: Footage, second: Footage) -> float | None:
    """How much later the second starts, by timecode, which wraps at midnight."""
    earlier, later = (each.mode.timecode_s if isinstance(each, Video) else None for each in (first, second))
    return None if earlier is None or later is None else (later - earlier + 43200) % 86400 - 43200


def heard_together(footage: dict[Key, Footage]) -> list[Group]:
    """Camera by camera, so that each recording has all of an earlier camera's to choose from."""
    videos = {key: each for key, each in footage.items() if isinstance(each, Video) and each.has_sound}
    groups, cameras = [{key: Clock(by="sound")} for key in videos], {camera for camera, _ in videos}
    longest_s = max((each.time_s[-1] for each in videos.values()), default=0)
    for seconds in [FIRST_LISTEN_S, np.inf][: 2 if longest_s > FIRST_LISTEN_S else 1]:
        whole = [group for group in groups if {camera for camera, _ in group} == cameras]
        if waiting := [group for group in groups if group not in whole]:
            groups = _Listener(footage, videos, seconds).joined(waiting, whole)
    return groups


class _Listener:
    def __init__(self, footage: dict[Key, Footage], videos: dict[Key, Video], seconds: float) -> None:
        self._footage, self._videos, self._sums = footage, videos, {}
        with ThreadPoolExecutor() as pool:
            self._signals = dict(zip(videos, pool.map(onsets, videos.values(), [seconds] * len(videos)), strict=True))

    def joined(self, waiting: list[Group], groups: list[Group]) -> list[Group]:
        while waiting:
            group = waiting.pop(0)
            for n, lag_s in self._guesses(group, groups):
                if heard := self._confirmed(group, groups[n], lag_s):
                    other = groups.pop(n)
                    (start_s, end_s), (old_start_s, old_end_s) = self._span(heard), self._span(other)
                    grew = max(old_start_s - start_s, end_s - old_end_s) > 1  # It may now reach another group.
                    (waiting if grew else groups).insert(0, other | heard)
                    break
            else:
                groups.append(group)
        return groups

    def _guesses(self, group: Group, others: list[Group]) -> Generator[tuple[int, float]]:
        """Which of the others, and the group's start on its clock: by timecode, and then by the onsets."""
        (key, clock), scored = next(iter(group.items())), []
        for n, other in enumerate(others):
            first = next(iter(other))
            if (lag_s := timecode_lag_s(self._videos[first], self._videos[key])) is not None:
                yield n, other[first].offset_s + lag_s - clock.offset_s
        ours, our_start = self._together(group)
        for n, other in enumerate(others):
            theirs, start = self._together(other)
            bonus = ORDER_BONUS if in_order(key, next(iter(other)), self._footage) else 1
            for score, lag in likely_lags(theirs, ours, ONSET_HZ, GUESSES):
                if fits(_moved(group, Clock(lag_s := (lag + start - our_start) / ONSET_HZ)), other, self._footage):
                    scored.append((-bonus * score, n, lag_s))
        yield from ((n, lag_s) for _, n, lag_s in sorted(scored)[:GUESSES])

    def _confirmed(self, group: Group, other: Group, lag_s: float) -> Group | None:
        """The group on the other's clock."""
        near = _moved(group, Clock(lag_s))
        a, b = max(product(other, near), key=lambda pair: overlap_s(other | near, pair[0], pair[1], self._footage))
        if not fits(near, other, self._footage):
            return None
        clock = heard_by(self._videos[a], self._videos[b], near[b].offset_s - other[a].offset_s)
        return clock and _moved(group, group[b].inverse.then(clock).then(other[a]))

    def _together(self, group: Group) -> tuple[Array, int]:
        if (members := tuple(group.items())) not in self._sums:
            starts = [round(ONSET_HZ * clock.offset_s) for clock in group.values()]
            self._sums[members] = overlaid([self._signals[key] for key in group], starts)
        return self._sums[members]

    def _span(self, group: Group) -> tuple[float, float]:
        times_s = np.array([clock.to_shot(self._videos[key].time_s[[0, -1]]) for key, clock in group.items()])
        return times_s.min(), times_s.max()


def _moved(group: Group, by: Clock) -> Group:
    return {key: clock.then(by) for key, clock in group.items()}
