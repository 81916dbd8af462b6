"""Takes: stretches of a session at an even rate, and the frame of each camera that is nearest to each tick."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from ..base import Array, InputError
from ..geometry import Camera, Rig
from ..geometry.chain import runs
from .session import Footage, Session
from .video import Video

VIDEO_RATE_HZ = 20.0
LONGEST_SESSION_S = 24 * 3600
SHORTEST_BREAK_S = 1.0
"""A shorter gap in the recording does not end a take."""


@dataclass(frozen=True, eq=False)
class Take:
    name: str
    subjects: tuple[str, ...]
    """Their names, if the user gave any."""
    footage: tuple[Footage, ...]
    """In the rig's order."""
    time_s: Array
    """[T], evenly spaced, on the session's clock."""
    step_s: float
    frames: Array
    """[T, C], the frame of each camera that serves each tick, or -1 where it was not recording."""
    lag_s: Array
    """[T, C], how long after its tick each of those frames was taken."""

    @property
    def videos(self) -> list[Video]:
        """The footage, if it is video."""
        return [footage for footage in self.footage if isinstance(footage, Video)]

    def cameras(self, rig: Rig, tick: int) -> list[Camera]:
        """The rig's cameras at a tick, at the size at which their pictures are decoded."""
        return [
            Camera(camera.lens.resized(each.picture_size), camera.cam_from_world) if isinstance(each, Video) else camera
            for camera, each in zip(rig.at(self.time_s[tick]), self.footage, strict=True)
        ]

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


def find_takes(session: Session, rig: Rig) -> list[Take]:
    """The takes that session.toml lists, or else each stretch in which at least half the cameras record."""
    settings, footage = session.settings, tuple(session.footage[name] for name in rig.names)
    times = [mount.clock.to_session(each.time_s) for mount, each in zip(rig.mounts, footage, strict=True)]
    last_s = max(float(time[-1]) for time in times)
    if last_s > LONGEST_SESSION_S:
        raise InputError(
            f"{session.folder}: spans more than the limit of 24 hours. Split it, or check its frame numbers."
        )
    periods_s = [float(np.median(np.diff(time))) if len(time) > 1 else 0.0 for time in times]
    source_hz = settings.fps if settings.fps and not isinstance(footage[0], Video) else None
    step_s = 1 / (settings.rate_hz or source_hz or min(VIDEO_RATE_HZ, round(1 / min(periods_s), 6)))
    ticks_s = np.arange(int(last_s / step_s + 1e-6) + 1) * step_s
    nearest = [_nearest(time, ticks_s, period) for time, period in zip(times, periods_s, strict=True)]
    frames, lag_s = (np.stack(parts, 1) for parts in zip(*nearest, strict=True))
    recording = (frames >= 0).sum(1) >= max(2, len(footage) / 2)

    def take(name: str, subjects: tuple[str, ...], span: slice) -> Take:
        return Take(name, subjects or settings.subjects, footage, ticks_s[span], step_s, frames[span], lag_s[span])

    if not recording.any():
        raise InputError(
            f"{session.folder}: at no time do half its cameras record together. Check their frame numbers."
        )
    takes: list[Take] = []
    for listed in settings.takes:
        inside = np.flatnonzero(
            recording & (ticks_s > listed.start_s - 1e-6) & (ticks_s < (listed.end_s or np.inf) - 1e-6)
        )
        if not len(inside):
            where = session.folder / "session.toml"
            raise InputError(
                f"{where}: take {listed.name} holds no footage. The recording runs from 0 to {last_s:.1f} s."
            )
        takes.append(take(listed.name, listed.subjects, slice(inside[0], inside[-1] + 1)))
    for gap in runs(~recording):
        if gap.start > 0 and gap.stop < len(recording) and (gap.stop - gap.start) * step_s < SHORTEST_BREAK_S:
            recording[gap] = True
    return takes or [take(f"take{number:02d}", (), span) for number, span in enumerate(runs(recording), 1)]


def _nearest(time_s: Array, ticks_s: Array, period_s: float) -> tuple[Array, Array]:
    frames = np.searchsorted((time_s[1:] + time_s[:-1]) / 2, ticks_s)
    lag_s = time_s[frames] - ticks_s
    near = np.abs(lag_s) <= 0.75 * period_s + 1e-6
    return np.where(near, frames, -1), np.where(near, lag_s, np.nan)
