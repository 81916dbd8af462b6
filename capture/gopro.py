"""What a GoPro says of a recording: in its file's name, its header, and its stream of sensor readings (GPMF)."""

import re
import struct
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import numpy as np

FIELDS = {"W": "Wide", "L": "Linear", "N": "Narrow", "M": "Medium", "S": "SuperView", "H": "HyperView", "X": "Max"}
STRETCHED = ("SuperView", "HyperView", "Max")
LARGEST_HEADER_BYTES = 1 << 20
DEEPEST = 8
_NAME = re.compile(r"(?:G[HXP](?P<chapter>\d\d)|GOPR)(?P<number>\d{4})", re.IGNORECASE)


@dataclass(frozen=True)
class Mode:
    """A recording's settings, as far as its file gives them. Serial numbers and GPS are never read."""

    model: str = ""
    field: str = ""
    stabilised: bool = False
    readout_s: float = 0.0
    """How long the rolling shutter takes from the top row to the bottom one. Negative if the sensor is upside down."""
    timecode_s: float | None = None
    up: tuple[float, float, float] | None = None
    """By the accelerometer, in the picture's axes."""

    @property
    def fault(self) -> str | None:
        """Why no lens model fits these pictures, and the remedy."""
        if self.stabilised:
            return "stabilisation is on, which warps each frame differently. Turn HyperSmooth off and film again"
        if self.field in STRETCHED:
            return f"{self.field} stretches the picture unevenly. Set the lens to Wide or Linear and film again"
        return None


def is_gopro(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.stem))


def chapters(paths: Sequence[Path]) -> list[list[Path]]:
    """A camera's files as recordings, in the order filmed. GX020042 follows GX010042, and GP010042 follows GOPR0042."""

    def place(path: Path) -> tuple[Path, list[str], int]:
        if name := _NAME.fullmatch(path.stem):
            return path.parent, [name["number"].zfill(20)], int(name["chapter"] or 0)
        return path.parent, [part.zfill(20) for part in re.findall(r"\d+|\D+", path.stem.casefold())], -9

    recordings: list[list[Path]] = []
    for path in sorted(paths, key=place):
        _, number, chapter = place(path)
        earlier = (each for each in reversed(recordings) if place(each[-1])[1:] == (number, chapter - 1))
        if recording := next(earlier, None):
            recording.append(path)
        else:
            recordings.append([path])
    return recordings


def timecode_seconds(timecode: str, rate: Fraction) -> float | None:
    """Seconds since midnight. A semicolon marks drop-frame counting, which skips numbers in nine minutes of ten."""
    if not (parts := re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;])(\d{1,3})", timecode)):
        return None
    minutes = 60 * int(parts[1]) + int(parts[2])
    frames = (60 * minutes + int(parts[3])) * round(rate) + int(parts[5])
    if parts[4] == ";":
        frames -= round(rate / 15) * (minutes - minutes // 10)
    return float(frames / rate)


def read_mode(path: Path, readings: bytes, timecode_s: float | None) -> Mode:
    """From the file's header, and from the first second of its sensors' stream."""
    values: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        header = _box(file, path.stat().st_size, (b"moov", b"udta", b"GPMF"))
    for key, value in (*entries(header), *entries(readings)):
        values.setdefault(key, value)

    def text(key: bytes) -> str:
        return re.sub(r"[^ -~]", "", values.get(key, b"").decode("latin-1")).strip()

    sign = {"": 1, "U": 1, "D": -1}.get(text(b"OREN"), 0)
    readout_ms = struct.unpack_from(">f", values[b"SROT"])[0] if len(values.get(b"SROT", b"")) >= 4 else 0.0
    return Mode(
        model=text(b"MINF"),
        field=FIELDS.get(text(b"VFOV"), ""),
        stabilised=text(b"EISE") == "Y" and text(b"EISA") != "N/A",
        readout_s=sign * readout_ms / 1000 if 0 < readout_ms < 100 else 0.0,
        timecode_s=timecode_s,
        up=_up(values.get(b"ACCL", b""), text(b"ORIN") or "ZXY", sign),
    )


def entries(data: bytes, depth: int = 0) -> Generator[tuple[bytes, bytes]]:
    """The keys and raw values of GPMF, with its nesting flattened."""
    at = 0
    while at + 8 <= len(data) and depth < DEEPEST:
        key, kind, size, count = struct.unpack_from(">4sBBH", data, at)
        value, at = data[at + 8 : at + 8 + size * count], at + 8 + (size * count + 3) // 4 * 4
        yield from [(key, value)] if kind else entries(value, depth + 1)


def _up(samples: bytes, order: str, sign: int) -> tuple[float, float, float] | None:
    """`order` names each channel's axis, in lower case if negated. X points left, Y back and Z up."""
    if len(samples) < 6 or sorted(order.upper()) != ["X", "Y", "Z"]:
        return None
    mean = np.frombuffer(samples, ">i2", len(samples) // 6 * 3).reshape(-1, 3).mean(0)
    if not (sign and mean.any()):
        return None
    along = {axis.upper(): each if axis.isupper() else -each for axis, each in zip(order, mean, strict=True)}
    x, y, z = -np.array([sign * along["X"], sign * along["Z"], along["Y"]]) / np.linalg.norm(mean)
    return float(x), float(y), float(z)


def _box(file: BinaryIO, end: int, names: Sequence[bytes]) -> bytes:
    """The content of a nested box of an MP4 file, which FFmpeg does not hand on."""
    while (start := file.tell()) + 16 <= end:
        size, name, long_size = struct.unpack(">I4sQ", file.read(16))
        file.seek(start + (16 if size == 1 else 8))
        stop = min(start + (long_size if size == 1 else size), end)
        if stop < file.tell():
            break
        if name == names[0]:
            return (
                _box(file, stop, names[1:]) if names[1:] else file.read(min(stop - file.tell(), LARGEST_HEADER_BYTES))
            )
        file.seek(stop)
    return b""
