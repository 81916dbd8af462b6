"""One video file: the exact time of every frame, the frames themselves, and its sound."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import av.container
import av.error
import numpy as np
from av.stream import Discard

from ..base import Array, InputError
from .gopro import Mode, read_mode, timecode_seconds

Reader = Callable[[int], av.VideoFrame]
SOUND_HZ = 8000
_SAMPLED_PACKETS = 64


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    size: tuple[int, int]
    """Width and height as a player shows it, after any rotation that the file asks for."""
    quarter_turns: int
    stamps: Array
    """[N], the file's own timestamps."""
    tick_s: float
    keyframes: Array
    """The frames at which decoding can start."""
    codec: str
    sound_s: float
    """How long its sound lasts."""
    mode: Mode

    @property
    def time_s(self) -> Array:
        return (self.stamps - self.stamps[0]) * self.tick_s

    @contextmanager
    def reader(self) -> Generator[Reader]:
        with opened(self.path) as container:
            yield _Decoder(self, container).frame

    def sound(self, start_s: float, count: int) -> Array:
        """Mono samples at `SOUND_HZ`, from a time after the first frame. They are 0 where nothing was recorded."""
        samples, start_s = np.zeros(count, np.float32), start_s + self.stamps[0] * self.tick_s
        with opened(self.path) as container:
            for stream in container.streams:
                stream.discard = Discard.default if stream == container.streams.audio[0] else Discard.all
            if start_s > 1:
                container.seek(int((start_s - 0.5) * av.time_base))
            resampler, at = av.AudioResampler("flt", "mono", SOUND_HZ), None
            try:
                for frame in container.decode(audio=0):
                    at = round(((frame.time or 0) - start_s) * SOUND_HZ) if at is None else at
                    for part in resampler.resample(frame):
                        values = part.to_ndarray()[0, max(0, -at) : max(0, count - at)]
                        samples[max(0, at) :][: len(values)], at = values, at + part.samples
                    if at >= count:
                        break
            except av.error.InvalidDataError:
                pass  # The file is cut off here.
        return samples


def open_clip(path: Path) -> Clip:
    """Read a file's frame times and settings. Nothing but the first frame is decoded."""
    with opened(path) as container:
        stream, sounds = container.streams.video[0], container.streams.audio
        first = next(container.decode(stream), None)
        if first is None or first.time_base is None:
            raise InputError(f"{path}: holds no video frames with timestamps. Copy it again, or convert it to MP4.")
        sound_s = (container.duration or 0) / av.time_base if sounds else 0.0
        if sounds and sounds[0].duration and sounds[0].time_base:
            sound_s = float(sounds[0].duration * sounds[0].time_base)
        rate, codec = Fraction(str(stream.average_rate or 1)), stream.codec_context.name
        timecode = stream.metadata.get("timecode") or container.metadata.get("timecode", "")
    with opened(path) as container:
        sensors = [each for each in container.streams if "GoPro MET" in each.metadata.get("handler_name", "")]
        readings = bytes(next(container.demux(sensors[0]))) if sensors else b""
    with opened(path) as container:
        stamps, keyframes = _stamps(container, path.stat().st_size)
    if not len(stamps):
        raise InputError(f"{path}: holds no video frames with timestamps. Copy it again, or convert it to MP4.")
    turns, mode = round(first.rotation / 90) % 4, read_mode(path, readings, timecode_seconds(timecode, rate))
    size = (first.height, first.width) if turns % 2 else (first.width, first.height)
    return Clip(path, size, turns, stamps, float(first.time_base), np.union1d(0, keyframes), codec, sound_s, mode)


def _stamps(container: av.container.InputContainer, file_bytes: int) -> tuple[Array, Array]:
    """The rising timestamps, and the keyframes. A whole file at an even rate need not be read through for them."""
    stream = container.streams.video[0]
    index = np.array(
        [(each.timestamp, each.is_keyframe, each.is_discard, each.pos + each.size) for each in stream.index_entries]
    )
    packets = (
        (packet.pts, packet.is_keyframe)
        for packet in container.demux(stream)
        if packet.pts is not None and packet.size and not (packet.is_discard or packet.is_corrupt)
    )
    read = list(islice(packets, _SAMPLED_PACKETS))
    if len(index) == stream.frames > len(read) == _SAMPLED_PACKETS:
        steps, half = np.diff(index[:, 0]), _SAMPLED_PACKETS // 2
        even = min(read)[0] + steps[0] * np.arange(len(index))
        whole = not index[:, 2].any() and index[:, 3].max() <= file_bytes
        if whole and (steps == steps[0]).all() and [stamp for stamp, _ in sorted(read)[:half]] == even[:half].tolist():
            return even, np.flatnonzero(index[:, 1])
    stamps, is_keyframe = np.array(sorted([*read, *packets]), int).reshape(-1, 2).T
    return stamps, np.flatnonzero(is_keyframe)


@contextmanager
def opened(path: Path) -> Generator[av.container.InputContainer]:
    try:
        with av.open(path.absolute()) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no video stream. Remove it from the session.")
            yield container
    except av.error.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as video ({error.strerror}). Copy it again, or remove it.") from None


class _Decoder:
    """Finds frames by their timestamps, so that a dropped one is an error and never a shift in time."""

    def __init__(self, clip: Clip, container: av.container.InputContainer) -> None:
        self.clip, self.container = clip, container
        self.stream = self._frames()
        self.next = 0

    def frame(self, index: int) -> av.VideoFrame:
        clip = self.clip
        key = int(np.searchsorted(clip.keyframes, index, "right")) - 1
        if index < self.next or clip.keyframes[key] > self.next:
            self._seek(key)
        found = self._read_up_to(index)
        if found is None and key > 0:  # Some containers land after the keyframe that was asked for.
            self._seek(key - 1)
            found = self._read_up_to(index)
        if found is None:
            raise InputError(f"{clip.path}: the frame at {clip.time_s[index]:.2f} s is damaged. Copy the file again.")
        self.next = index + 1
        return found

    def _seek(self, key: int) -> None:
        self.container.seek(int(self.clip.stamps[self.clip.keyframes[key]]), stream=self.container.streams.video[0])
        self.stream = self._frames()

    def _frames(self) -> Generator[av.VideoFrame]:
        for packet in self.container.demux(video=0):
            if not packet.is_corrupt:  # As the last of a file that is cut off.
                yield from packet.decode()

    def _read_up_to(self, index: int) -> av.VideoFrame | None:
        stamp = self.clip.stamps[index]
        frame = next((frame for frame in self.stream if frame.pts is not None and frame.pts >= stamp), None)
        return frame if frame is not None and frame.pts == stamp else None
