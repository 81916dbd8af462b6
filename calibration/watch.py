"""People's 2D poses in short bursts, found in each camera alone. They need no rig, so they can judge one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil, floor
from os import cpu_count
from typing import Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base import Array, Progress
from ..capture import KeypointFiles, Session, Video
from ..capture.video import period
from ..geometry import Lens, Mount, Rig, length
from ..geometry.skeleton import KEYPOINTS, LIMB_JOINTS, mean_known
from ..perception import Networks, Target, find_poses

GLANCE_S, GLANCE_HZ, GLANCE_EVERY_S, GLANCES = 0.2, 10, 60, (3, 20)
BURST_S, BURST_HZ, WATCH_S = 1.5, 15, 24.0
MOST_PEOPLE, FEWEST_JOINTS = 4, 10
INSTANT_HZ, MOST_INSTANTS = 20, 120
SPEED_OVER_S = 0.06


@dataclass(frozen=True, eq=False)
class Burst:
    """Points on people, or on a board, followed through a few frames of one camera."""

    time_s: Array
    """[N], source times."""
    poses: Array
    """[N, P, K, 3]: x and y in pixels of the full picture, and confidence."""

    def at(self, source_s: float) -> tuple[Array, Array]:
        """The poses [P, K, 3], and their speed [P, K, 2] in pixels a second."""
        times = np.clip(source_s + SPEED_OVER_S * np.array([-1, 0, 1]), self.time_s[0], self.time_s[-1])
        place = np.interp(times, self.time_s, np.arange(len(self.time_s)))
        low, high = np.floor(place + 1e-6).astype(int), np.ceil(place - 1e-6).astype(int)
        before, now, after = self.poses[low] + (place - low)[:, None, None, None] * (self.poses[high] - self.poses[low])
        return now, np.nan_to_num(after - before)[..., :2] / max(times[2] - times[0], 1e-6)


@dataclass(frozen=True)
class Watch:
    bursts: dict[str, list[Burst]]
    """By camera."""
    keep: Callable[[Array], Array] = field(default=lambda instants: instants)

    @property
    def to_fit(self) -> Self:
        return replace(self, keep=lambda instants: instants[np.arange(len(instants)) // 3 % 4 != 1])

    @property
    def held_out(self) -> Self:
        return replace(self, keep=lambda instants: instants[np.arange(len(instants)) // 3 % 4 == 1])

    def ticks(self, mount: Mount) -> list[int]:
        """Those at `INSTANT_HZ` on the shot's clock that lie inside a camera's bursts."""
        spans = (INSTANT_HZ * mount.clock.to_shot(burst.time_s[[0, -1]]) for burst in self.bursts[mount.name])
        return sorted({tick for first, last in spans for tick in range(floor(first + 0.5) + 1, ceil(last - 0.5))})

    def instants(self, rig: Rig) -> Array:
        """Times on the shot's clock that lie inside bursts of two or more cameras."""
        ticks, counts = np.unique([tick for mount in rig.mounts for tick in self.ticks(mount)], return_counts=True)
        ticks = ticks[counts > 1]
        return self.keep(ticks[:: max(1, round(len(ticks) / MOST_INSTANTS))] / INSTANT_HZ)

    def at(self, mount: Mount, time_s: float) -> tuple[Array, Array]:
        """As `Burst.at`, on the shot's clock. P is 0 outside the bursts."""
        source_s = float(mount.clock.to_source(np.array(time_s)))
        for burst in self.bursts[mount.name]:
            if burst.time_s[0] - 1e-6 <= source_s <= burst.time_s[-1] + 1e-6:
                return burst.at(source_s)
        return np.zeros((0, len(KEYPOINTS), 3)), np.zeros((0, len(KEYPOINTS), 2))


@dataclass
class Lookout:
    """Watches a session's footage, and no stretch of it twice."""

    session: Session
    load_networks: Callable[[], Networks]
    pool: Executor
    progress: Progress
    _watched: dict[object, list[Burst]] = field(default_factory=dict)

    @cached_property
    def networks(self) -> Networks:
        return self.load_networks()

    def glance(self, rig: Rig) -> Watch:
        """A few moments, spread over the shot and over each stretch between the moves of a camera."""
        start_s, end_s = self.span(rig)
        count = int(np.clip((end_s - start_s) / GLANCE_EVERY_S, *GLANCES))
        edges = np.unique(np.concatenate([[start_s, end_s], *(mount.key_time_s[1::2] for mount in rig.mounts)]))
        moments = start_s + (np.arange(count) + 0.5) / count * (end_s - start_s)
        unseen = np.histogram(moments, edges)[0] == 0 if len(edges) > 1 else []
        moments = np.append(moments, ((edges[1:] + edges[:-1]) / 2)[unseen])
        return self._look(rig, moments - GLANCE_S / 2, GLANCE_S, GLANCE_HZ)

    def watch(self, rig: Rig) -> Watch:
        """The middle of the shot without a break, and the glances."""
        start_s, end_s = self.span(rig)
        starts_s = (start_s + end_s) / 2 + np.arange(-WATCH_S / 2, WATCH_S / 2, BURST_S)
        whole = self._look(rig, starts_s, BURST_S, BURST_HZ)
        glances = self.glance(rig).bursts if end_s - start_s > WATCH_S else {}
        return Watch({name: bursts + glances.get(name, []) for name, bursts in whole.bursts.items()})

    def span(self, rig: Rig) -> tuple[float, float]:
        """From when until when half the cameras record."""
        spans = [mount.clock.to_shot(self.session.footage_of(mount).time_s[[0, -1]]) for mount in rig.mounts]
        start_s, end_s = np.median(spans, 0)
        return float(start_s), float(end_s)

    def _look(self, rig: Rig, starts_s: Array, seconds: float, rate_hz: float) -> Watch:
        def bursts(mount: Mount) -> list[Burst]:
            if (key := (seconds, len(starts_s), mount.name, mount.recordings)) not in self._watched:
                footage = self.session.footage_of(mount)
                stride = max(1, round(1 / (rate_hz * period(footage.time_s))))
                firsts_s = mount.clock.to_source(starts_s)
                edges = np.searchsorted(footage.time_s, np.add.outer(firsts_s, [0, seconds]) - 1e-6)
                runs = [range(first, min(last + stride, len(footage.time_s)), stride) for first, last in edges]
                runs = [run for run in runs if len(run) > 1]
                found = self._filmed(footage, runs) if isinstance(footage, Video) else _listed(footage, runs)
                self._watched[key] = [
                    Burst(footage.time_s[run], _in_full_view(poses, mount.lens))
                    for run, poses in zip(runs, found, strict=True)
                ]
            return self._watched[key]

        found = {}
        if isinstance(self.session.footage[0], Video):
            _ = self.networks  # Loaded once, before the threads ask.
        with ThreadPoolExecutor(cpu_count()) as cameras:
            for name, each in zip(rig.names, cameras.map(bursts, rig.mounts), strict=True):
                found[name] = each
                self.progress("Checking the cameras", len(found), len(rig.mounts))
        return Watch(found)

    def _filmed(self, video: Video, runs: Sequence[range]) -> list[Array]:
        """The detector starts each run, and each pose then frames the next."""
        network, up, found = self.networks.pose, (video.mode.up or (0, -1))[:2], []
        with closing(video.pictures([frame for run in runs for frame in run])) as pictures:
            for run in runs:
                poses: list[Array] = []
                for _, picture in zip(run, pictures, strict=False):
                    if not poses:
                        boxes = self.networks.detector(picture)[:MOST_PEOPLE]
                        poses.append(find_poses(network, [Target.in_box(picture, box, up) for box in boxes], self.pool))
                    targets = [Target.around(picture, pose[:, :2]) for pose in poses[-1]]
                    poses.append(find_poses(network, targets, self.pool))
                found.append(np.array(poses[1:]))
                found[-1][..., :2] = (found[-1][..., :2] + 0.5) * np.divide(video.size, video.picture_size) - 0.5
        return found


def _in_full_view(poses: Array, lens: Lens) -> Array:
    """Without what lies outside the picture, or anyone who mostly does: a network makes those joints up."""
    inside = lens.contains(poses[..., :2])
    inside &= inside[..., LIMB_JOINTS].sum(-1, keepdims=True) >= FEWEST_JOINTS
    return np.where(inside[..., None], poses, [np.nan, np.nan, 0])


def _listed(files: KeypointFiles, runs: Sequence[range]) -> list[Array]:
    """The people of each run's first file, each followed by the nearest in the next."""
    found = []
    for run in runs:
        poses = [files.people(run[0])]
        for people in map(files.people, run[1:]):
            apart = mean_known(length(poses[-1][:, None, LIMB_JOINTS, :2] - people[:, LIMB_JOINTS, :2]), -1)
            earlier, later = linear_sum_assignment(np.nan_to_num(apart, nan=1e6))
            poses.append(poses[-1] * [np.nan, np.nan, 0])
            poses[-1][earlier] = people[later]
        found.append(np.array(poses))
    return found
