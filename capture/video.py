"""A recording: its chapters as one run of frames, decoded in either direction with bounded memory."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from av.video.reformatter import VideoReformatter

from ..base import Array
from .clip import SOUND_HZ, Clip
from .gopro import Mode
from .salvage import Salvage
from .stills import Stills

Part = Clip | Salvage | Stills
LONGEST_SIDE_PX = 1920
"""Larger pictures are scaled to this as they are decoded: the networks see a person at 256 pixels."""
BACKWARD_FRAMES = 16
"""How many decoded frames a camera holds while it plays backwards."""
UNBROKEN_S = 0.05
"""Sound runs on from one chapter into the next, though it is not cut at the same instant as the pictures."""


@dataclass(frozen=True, eq=False)
class Video:
    parts: tuple[Part, ...]
    starts_s: tuple[float, ...]
    """The source time of each part's first frame."""
    true_time_s: Array | None = None
    """When the frames were taken, if their timestamps say otherwise."""

    @classmethod
    def of(cls, *chapters: Part) -> Self:
        lengths_s = [part.time_s[-1] + period(part.time_s) for part in chapters[:-1]]
        return cls(chapters, tuple(np.cumsum([0.0, *lengths_s]).tolist()))

    @classmethod
    def spliced(cls, videos: Sequence[Self], starts_s: Sequence[float]) -> Self:
        """The recordings of a camera that was stopped and started again."""
        starts = [start + own for video, start in zip(videos, starts_s, strict=True) for own in video.starts_s]
        return cls(tuple(part for video in videos for part in video.parts), tuple(starts))

    @cached_property
    def time_s(self) -> Array:
        """[N], the source time of each frame: seconds since the first."""
        if self.true_time_s is not None:
            return self.true_time_s
        return np.concatenate([start + part.time_s for part, start in zip(self.parts, self.starts_s, strict=True)])

    @property
    def path(self) -> Path:
        return self.parts[0].path

    @property
    def files(self) -> list[Path]:
        return [path for part in self.parts for path in (part.files if isinstance(part, Stills) else [part.path])]

    @property
    def size(self) -> tuple[int, int]:
        return self.parts[0].size

    @property
    def mode(self) -> Mode:
        return self.parts[0].mode

    @property
    def has_sound(self) -> bool:
        return any(isinstance(part, Clip) and part.sound_s for part in self.parts)

    @property
    def picture_size(self) -> tuple[int, int]:
        """The size at which `pictures` come."""
        scale = min(1, LONGEST_SIDE_PX / max(self.size))
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def pictures(self, frames: Sequence[int]) -> Generator[Array]:
        """RGB pictures [H, W, 3] of the frames. Any order works; rising is fastest."""
        firsts = np.cumsum([0, *(len(part.time_s) for part in self.parts)])
        shrink, colour, readers = VideoReformatter(), VideoReformatter(), {}
        with ExitStack() as stack:
            for batch in _batches(frames):
                held = {}
                for frame in sorted(set(batch)):
                    number = int(np.searchsorted(firsts, frame, "right")) - 1
                    if (part := self.parts[number]) not in readers:
                        stack.close()
                        readers = {part: stack.enter_context(part.reader())}
                    width, height = self.picture_size[:: -1 if part.quarter_turns % 2 else 1]
                    decoded = readers[part](frame - firsts[number])
                    held[frame] = shrink.reformat(decoded, width, height, interpolation="AREA"), part.quarter_turns
                for frame in batch:
                    picture = colour.reformat(held[frame][0], format="rgb24").to_ndarray()
                    yield np.ascontiguousarray(np.rot90(picture, held[frame][1]))

    def sound(self, start_s: float, seconds: float) -> Array:
        """Mono samples at `SOUND_HZ`, from a source time. They are 0 where nothing was recorded."""
        samples, ended_s = np.zeros(round(seconds * SOUND_HZ), np.float32), -np.inf
        for part, begins_s in zip(self.parts, self.starts_s, strict=True):
            if isinstance(part, Clip) and part.sound_s:
                begins_s = ended_s if abs(ended_s - begins_s) < UNBROKEN_S else begins_s
                ended_s = begins_s + part.sound_s
                first, last = (round((time - start_s) * SOUND_HZ) for time in (begins_s, ended_s))
                if len(own := samples[max(first, 0) : max(last, 0)]):
                    own[:] = part.sound(max(start_s - begins_s, 0), len(own))
        return samples


def period(time_s: Array) -> float:
    """The usual time between frames."""
    return float(np.median(np.diff(time_s))) if len(time_s) > 1 else 0.05


def _batches(frames: Sequence[int]) -> Generator[list[int]]:
    """Frames one at a time, but a falling run in batches, each of which is decoded forwards."""
    waiting = deque(frames)
    while waiting:
        batch = [waiting.popleft()]
        while waiting and waiting[0] <= batch[-1] and len(batch) < BACKWARD_FRAMES:
            batch.append(waiting.popleft())
        yield batch
