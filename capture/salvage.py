"""The pictures of an MP4 file that was never closed, as when a battery dies.

Its index is missing, so its frames are found by their form, and decoded with the settings of the file before it.
"""

import mmap
import re
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import av
import av.error
import numpy as np

from ..base import Array, InputError
from .clip import Clip, Reader, opened
from .gopro import Mode

REORDERED = 8
"""Frames are stored out of order, so some of the last few may lack those that are shown before them."""
# A unit of video follows its length in four bytes. These are the headers of slices, and of those that need no others.
_SLICE = {
    "h264": re.compile(rb"\x00...[\x01\x21\x41\x61\x25\x45\x65]", re.DOTALL),
    "hevc": re.compile(rb"\x00...[\x00\x02\x04\x06\x08\x0a\x0c\x0e\x10\x12\x26\x28\x2a][\x01-\x07]", re.DOTALL),
}
_KEY = {"h264": b"\x25\x45\x65", "hevc": b"\x26\x28"}
_NEVER_IN_A_UNIT = re.compile(rb"\x00\x00[\x00-\x02]")


@dataclass(frozen=True, eq=False)
class Salvage:
    path: Path
    like: Clip
    spans: Array
    """[N, 2], the bytes of each frame, in the order stored."""
    keyframes: Array

    @property
    def size(self) -> tuple[int, int]:
        return self.like.size

    @property
    def quarter_turns(self) -> int:
        return self.like.quarter_turns

    @property
    def mode(self) -> Mode:
        return replace(self.like.mode, timecode_s=None)

    @property
    def time_s(self) -> Array:
        return np.arange(len(self.spans) - REORDERED) * np.median(np.diff(self.like.time_s))

    @contextmanager
    def reader(self) -> Generator[Reader]:
        stream, following = self._frames(0), 0

        def frame(index: int) -> av.VideoFrame:
            nonlocal stream, following
            key = int(self.keyframes[np.searchsorted(self.keyframes, index, "right") - 1])
            if index < following or key > following:
                stream, following = self._frames(key), key
            for found in stream:
                if (following := following + 1) > index:
                    return found
            raise InputError(f"{self.path}: is cut off, and damaged at {self.time_s[index]:.2f} s. Remove it.")

        yield frame
        stream.close()

    def _frames(self, key: int) -> Generator[av.VideoFrame]:
        with opened(self.like.path) as container, self.path.open("rb") as file:
            try:
                for start, stop in self.spans[key:].tolist():
                    file.seek(start)
                    yield from container.streams.video[0].decode(av.Packet(file.read(stop - start)))
            except av.error.FFmpegError:
                return


def salvage(path: Path, like: Clip) -> Salvage | None:
    """What can be had of a file that was filmed with the same settings as a whole one."""
    if like.codec not in _SLICE or len(like.stamps) < 2 or not path.stat().st_size:
        return None
    spans, keyframes = [], []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = data.find(b"mdat", 0, 1 << 16)
        while at >= 0 and (found := _SLICE[like.codec].search(data, at)):
            start, body = found.start(), found.end()
            stop = start + 4 + int.from_bytes(data[start : start + 4])
            if not body < stop <= len(data) or _NEVER_IN_A_UNIT.search(data, start + 4, stop):
                at = start + 1  # Sound and sensor readings lie between the frames.
                continue
            if data[body] & 0x80 and (spans or data[start + 4] in _KEY[like.codec]):  # The first slice of a frame.
                keyframes += [len(spans)] * (data[start + 4] in _KEY[like.codec])
                spans.append([start, stop])
            elif spans and spans[-1][1] == start:
                spans[-1][1] = stop
            at = stop
    if len(spans) < REORDERED + 2:
        return None
    found = Salvage(path, like, np.array(spans), np.array(keyframes))
    return found if next(found._frames(0), None) else None
