"""Takes: stretches of a session at an even rate, and the frame of each camera that is nearest to each tick."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..base import Array, InputError
from ..geometry import Camera, Rig
from ..geometry.chain import runs
from .session import Footage, Session
from .video import Video, period

VIDEO_RATE_HZ = 20.0
LONGEST_SHOT_S = 24 * 3600
SHORTEST_BREAK_S = 1.0
"""A shorter gap in the recording does not end a take."""


@dataclass(frozen=True, eq=False)
class Take:
    name: str
    subjects: tuple[str, ...]
    """Their names, if the user gave any."""
    rig: Rig
    footage: tuple[Footage, ...]
    """In the rig's order."""
    time_s: Array
    """[T], evenly spaced, on the shot's clock."""
    step_s: float
    frames: Array
    """[T, C], the frame of each camera that serves each tick, or -1 where it was not recording."""
    lag_s: Array
    """[T, C], how long after its tick each of those frames was taken."""
    views: int
    """C of the whole take, worn cameras included."""

    @property
    def videos(self) -> list[Video]:
        """The footage, if it is video."""
        return [footage for footage in self.footage if isinstance(footage, Video)]

    @cached_property
    def fixed(self) -> Self:
        """Without the cameras that people wear."""
        rig = self.rig.fixed
        views = slice(len(rig.mounts))
        return replace(
            self, rig=rig, footage=self.footage[views], frames=self.frames[:, views], lag_s=self.lag_s[:, views]
        )

    def part(self, name: str, subjects: tuple[str, ...], span: slice) -> Self:
        time_s, frames, lag_s = self.time_s[span], self.frames[span], self.lag_s[span]
        return replace(self, name=name, subjects=subjects, time_s=time_s, frames=frames, lag_s=lag_s)

    def cameras(self, tick: int) -> list[Camera]:
        """The cameras as they took a tick's pictures, at the size at which those are decoded."""
        return [
            replace(camera, lens=camera.lens.resized(each.picture_size)) if isinstance(each, Video) else camera
            for camera, each in zip(self.rig.at(self.time_s[tick], self.lag_s[tick]), self.footage, strict=True)
        ]

    def lags(self, tick: int, points: Array) -> Array:
        """[..., C]: how long after a tick each camera saw points [..., 3]."""
        rows_s = np.stack([camera.row_lag_s(points) for camera in self.cameras(tick)], -1)
        return np.nan_to_num(self.lag_s[tick]) + rows_s

    def pictures(
        self, ticks: Sequence[int], pool: Executor, cameras: Sequence[int] | None = None
    ) -> Generator[list[Array | None]]:
        """For each tick, the picture of each camera, or of those listed; None from one that was not recording."""
        cameras = range(len(self.footage)) if cameras is None else cameras
        frames = self.frames[list(ticks)][:, list(cameras)]
        with ExitStack() as stack:
            streams = [
                stack.enter_context(closing(self.videos[camera].pictures(wanted[wanted >= 0].tolist())))
                for camera, wanted in zip(cameras, frames.T, strict=True)
            ]

            def decode(row: Array) -> list[Future[Array] | None]:
                return [
                    pool.submit(next, stream) if frame >= 0 else None
                    for stream, frame in zip(streams, row, strict=True)
                ]

            # The next tick is decoded while the caller works on this one. No decoder is closed while it runs.
            pending = decode(frames[0]) if len(frames) else []
            stack.callback(lambda: wait([job for job in pending if job]))
            for n in range(1, len(frames) + 1):
                pictures = [job.result() if job else None for job in pending]
                pending = decode(frames[n]) if n < len(frames) else []
                yield pictures


def find_takes(session: Session, shots: Sequence[Rig]) -> list[Take]:
    """The takes that session.toml lists, or else each stretch in which at least half the cameras record."""
    settings, where = session.settings, session.folder / "session.toml"
    least = max(2, max(len(rig.fixed.mounts) for rig in shots) / 2)
    wholes, takes = {rig.shot: found for rig in shots if (found := _whole(session, rig, least))[1].any()}, []
    if not wholes:
        raise InputError(
            f"{session.folder}: at no time do half its cameras record together. Check their frame numbers."
        )
    for listed in settings.takes:
        if listed.shot not in wholes:
            raise InputError(
                f"{where}: take {listed.name} is in shot {listed.shot}, and only {', '.join(map(str, wholes))} can be "
                "used. Correct it, or remove it."
            )
        whole, recording = wholes[listed.shot]
        time_s = whole.time_s
        inside = np.flatnonzero(
            recording & (time_s > listed.start_s - 1e-6) & (time_s < (listed.end_s or np.inf) - 1e-6)
        )
        if not len(inside):
            first_s, last_s = time_s[recording][[0, -1]]
            raise InputError(
                f"{where}: take {listed.name} holds no footage. "
                f"The recording runs from {first_s:.1f} to {last_s:.1f} s."
            )
        takes.append(whole.part(listed.name, listed.subjects or settings.subjects, slice(inside[0], inside[-1] + 1)))
    for whole, recording in wholes.values() if not takes else ():
        for gap in runs(~recording):
            if gap.start > 0 and gap.stop < len(recording) and (gap.stop - gap.start) * whole.step_s < SHORTEST_BREAK_S:
                recording[gap] = True
        for span in runs(recording):
            takes.append(whole.part(f"take{len(takes) + 1:02d}", settings.subjects, span))
    return takes


def _whole(session: Session, rig: Rig, least: float) -> tuple[Take, Array]:
    """The shot from start to end, and the ticks at which at least that many cameras record."""
    settings, mounts, fixed = session.settings, rig.mounts, len(rig.fixed.mounts)
    footage = tuple(map(session.footage_of, mounts))
    times = [mount.clock.to_shot(each.time_s) for mount, each in zip(mounts, footage, strict=True)]
    last_s = max(float(time[-1]) for time in times[:fixed])
    if last_s > LONGEST_SHOT_S:
        raise InputError(
            f"{session.folder}: spans more than the limit of 24 hours. Split it, or check its frame numbers."
        )
    source_hz = settings.fps if settings.fps and not isinstance(footage[0], Video) else None
    fastest_hz = round(1 / min(period(each.time_s) for each in footage[:fixed]), 6)
    step_s = 1 / (settings.rate_hz or source_hz or min(VIDEO_RATE_HZ, fastest_hz))
    ticks_s = np.arange(int(last_s / step_s + 1e-6) + 1) * step_s
    frames, lag_s = (np.stack(parts, 1) for parts in zip(*(nearest(time, ticks_s) for time in times), strict=True))
    for view, mount in enumerate(mounts[fixed:], fixed):
        posed = np.abs(nearest(mount.key_time_s, ticks_s)[1] - lag_s[:, view]) < 1e-4
        frames[~posed, view], lag_s[~posed, view] = -1, np.nan
    recording = (frames[:, :fixed] >= 0).sum(1) >= least
    return Take("", (), rig, footage, ticks_s, step_s, frames, lag_s, len(mounts)), recording


def nearest(time_s: Array, ticks_s: Array) -> tuple[Array, Array]:
    """The frame for each tick and how much later it was taken, or -1 and NaN if none is near."""
    frames = np.searchsorted((time_s[1:] + time_s[:-1]) / 2, ticks_s)
    lag_s = time_s[frames] - ticks_s
    near = np.abs(lag_s) <= 0.75 * period(time_s) + 1e-6
    return np.where(near, frames, -1), np.where(near, lag_s, np.nan)
