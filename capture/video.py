"""Video files: the exact time of every frame, and decoding in either direction with bounded memory."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import av.container
import av.error
import numpy as np
from av.video.reformatter import VideoReformatter

from ..base import Array, InputError

LONGEST_SIDE_PX = 1920
"""Larger pictures are scaled to this as they are decoded: the networks see a person at 256 pixels."""
BACKWARD_FRAMES = 16
"""How many decoded frames a camera holds while it plays backwards."""


@dataclass(frozen=True, eq=False)
class Video:
    path: Path
    size: tuple[int, int]
    """Width and height as a player shows it, after any rotation that the file asks for."""
    quarter_turns: int
    time_s: Array
    """[N], the source time of each frame: seconds since the first."""
    stamps: Array
    """[N], the file's own timestamps."""
    keyframes: Array
    """The frames at which decoding can start."""

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @property
    def picture_size(self) -> tuple[int, int]:
        """The size at which `pictures` come."""
        scale = min(1, LONGEST_SIDE_PX / max(self.size))
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def pictures(self, frames: Sequence[int]) -> Generator[Array]:
        """RGB pictures [H, W, 3] of the frames. Any order works; rising is fastest."""
        width, height = self.picture_size[:: -1 if self.quarter_turns % 2 else 1]
        shrink, colour = VideoReformatter(), VideoReformatter()
        with _opened(self.path) as container:
            decoder = _Decoder(self, container)
            for batch in _batches(frames):
                held = {
                    frame: shrink.reformat(decoder.frame(frame), width, height, interpolation="AREA")
                    for frame in sorted(set(batch))
                }
                for frame in batch:
                    picture = colour.reformat(held[frame], format="rgb24").to_ndarray()
                    yield np.ascontiguousarray(np.rot90(picture, self.quarter_turns))


def open_video(path: Path) -> Video:
    """Read a file's frame times. Nothing but the first frame is decoded."""
    with _opened(path) as container:
        packets = sorted(
            (packet.pts, packet.is_keyframe)
            for packet in container.demux(video=0)
            if packet.pts is not None and packet.size and not packet.is_discard
        )
    with _opened(path) as container:
        first = next(container.decode(video=0), None)
        if first is None or first.time_base is None or len(packets) < 2:
            raise InputError(f"{path}: holds no video frames with timestamps. Copy it again, or convert it to MP4.")
        stamps, is_keyframe = np.array(packets).T
        quarter_turns = round(first.rotation / 90) % 4
        size = (first.height, first.width) if quarter_turns % 2 else (first.width, first.height)
        time_s = (stamps - stamps[0]) * float(first.time_base)
        return Video(path, size, quarter_turns, time_s, stamps, np.union1d(0, np.flatnonzero(is_keyframe)))


@contextmanager
def _opened(path: Path) -> Generator[av.container.InputContainer]:
    try:
        with av.open(path.absolute()) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no video stream. Remove it from the session.")
            yield container
    except av.error.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as video ({error.strerror}). Copy it again, or remove it.") from None


def _batches(frames: Sequence[int]) -> Generator[list[int]]:
    """Frames one at a time, but a falling run in batches, each of which is decoded forwards."""
    waiting = deque(frames)
    while waiting:
        batch = [waiting.popleft()]
        while waiting and waiting[0] <= batch[-1] and len(batch) < BACKWARD_FRAMES:
            batch.append(waiting.popleft())
        yield batch


class _Decoder:
    """Finds frames by their timestamps, so that a dropped one is an error and never a shift in time."""

    def __init__(self, video: Video, container: av.container.InputContainer) -> None:
        self.video, self.container = video, container
        self.stream = container.decode(video=0)
        self.next = 0

    def frame(self, index: int) -> av.VideoFrame:
        video = self.video
        key = int(np.searchsorted(video.keyframes, index, "right")) - 1
        if index < self.next or video.keyframes[key] > self.next:
            self._seek(key)
        found = self._read_up_to(index)
        if found is None and key > 0:  # Some containers land after the keyframe that was asked for.
            self._seek(key - 1)
            found = self._read_up_to(index)
        if found is None:
            raise InputError(f"{video.path}: the frame at {video.time_s[index]:.2f} s is damaged. Copy the file again.")
        self.next = index + 1
        return found

    def _seek(self, key: int) -> None:
        self.container.seek(int(self.video.stamps[self.video.keyframes[key]]), stream=self.container.streams.video[0])
        self.stream = self.container.decode(video=0)

    def _read_up_to(self, index: int) -> av.VideoFrame | None:
        stamp = self.video.stamps[index]
        frame = next((frame for frame in self.stream if frame.pts is not None and frame.pts >= stamp), None)
        return frame if frame is not None and frame.pts == stamp else None
