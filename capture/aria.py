"""Project Aria glasses, from what Meta's tools make of a recording: its video, trajectory and calibration."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field
from scipy.spatial.transform import Rotation, Slerp

from ..base import Array, InputError
from ..geometry import Lens, rigid
from .clip import open_clip, opened
from .documents import LARGEST_BYTES, checked
from .video import Video

TRAJECTORY, CALIBRATION = "closed_loop_trajectory.csv", "online_calibration.jsonl"
_COLUMNS = (
    "tracking_timestamp_us",
    *(f"t{axis}_world_device" for axis in "xyz"),
    *(f"q{axis}_world_device" for axis in "xyzw"),
    *(f"gravity_{axis}_world" for axis in "xyz"),
)
_UPRIGHT = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
"""The camera lies on its side, and vrs_to_mp4 turns its pictures a quarter clockwise."""
LONGEST_GAP_S = 0.1


class _Projection(BaseModel):
    Params: list[float] = Field(min_length=15, max_length=15)


class _Transform(BaseModel):
    Translation: tuple[float, float, float]
    UnitQuaternion: tuple[float, tuple[float, float, float]]


class _Camera(BaseModel):
    Label: str
    Projection: _Projection
    T_Device_Camera: _Transform


class _Calibration(BaseModel):
    CameraCalibrations: list[_Camera]
    ImageSizes: list[tuple[int, int]] = []


@dataclass(frozen=True, eq=False)
class Glasses:
    video: Video
    lens: Lens
    frames: Array
    """[N], those that the trajectory covers."""
    cam_from_world: Array
    """[N, 4, 4], in metres, in the glasses' own world."""
    up: Array
    """In that world."""


def open_glasses(video: Path, trajectory: Path) -> Glasses:
    clip = open_clip(video)
    with opened(video) as container:
        device_s = np.array(re.findall(r"\b\d{6,18}\b", container.metadata.get("description", "")), float) / 1e9
    if len(device_s) < len(clip.stamps):
        raise InputError(f"{video}: lacks the device's time for each frame. Make it with Meta's vrs_to_mp4.")
    # Each frame is the picture nearest to its place in the video, whose clock is that of the sound.
    device_s = device_s[: len(clip.stamps)]
    source_s = device_s - np.median(device_s - clip.time_s)
    lens, device_from_cam = _colour_camera(trajectory.with_name(CALIBRATION), clip.size)
    time_s, positions, turns, gravity = _trajectory(trajectory)
    after = np.searchsorted(time_s, device_s).clip(1, len(time_s) - 1)
    covered = (device_s >= time_s[0]) & (device_s <= time_s[-1]) & (time_s[after] - time_s[after - 1] < LONGEST_GAP_S)
    frames = np.flatnonzero(covered & (np.diff(device_s, prepend=0) > 0))
    if len(frames) < 2:
        raise InputError(f"{trajectory}: does not cover {video.name}. Give the files of one recording.")
    centres = np.column_stack([np.interp(device_s[frames], time_s, axis) for axis in positions.T])
    world_from_cam = rigid(Slerp(time_s, turns)(device_s[frames]).as_matrix(), centres) @ device_from_cam
    video_in_time = replace(Video.of(clip), true_time_s=source_s)
    return Glasses(video_in_time, lens, frames, np.linalg.inv(world_from_cam), -gravity / np.linalg.norm(gravity))


def _trajectory(path: Path) -> tuple[Array, Array, Rotation, Array]:
    """Its longest stretch in one world. Poses with another graph_uid cannot be compared with it."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            names = file.readline().strip().split(",")
            columns = [names.index(name) for name in ("graph_uid", *_COLUMNS)]
            rows = np.loadtxt(file, [("world", "S40"), ("row", float, len(_COLUMNS))], delimiter=",", usecols=columns)
        worlds, counts = np.unique(rows["world"], return_counts=True)
        rows = rows["row"][rows["world"] == worlds[counts.argmax()]]
        rows = rows[np.unique(rows[:, 0], return_index=True)[1]]
        if len(rows) < 2 or not np.isfinite(rows).all():
            raise ValueError("it has too few whole rows")
        return rows[:, 0] / 1e6, rows[:, 1:4], Rotation.from_quat(rows[:, 4:8]), rows[0, 8:]
    except ValueError as error:
        raise InputError(f"{path}: is not a trajectory as Meta's tools write it ({error}). Copy it again.") from None


def _colour_camera(path: Path, size: tuple[int, int]) -> tuple[Lens, Array]:
    """The lens and `device_from_cam` of the upright pictures, by the file's first line."""
    with path.open("rb") as file:
        found = checked(_Calibration, file.readline(LARGEST_BYTES).decode("utf-8-sig", "replace"), path)
    labels = [camera.Label for camera in found.CameraCalibrations]
    if "camera-rgb" not in labels:
        raise InputError(f"{path}: has no camera-rgb. Record with a profile that uses the colour camera.")
    camera = found.CameraCalibrations[number := labels.index("camera-rgb")]
    width, height = found.ImageSizes[number] if number < len(found.ImageSizes) else size[::-1]
    focal, x, y, *radial, p0, p1, s0, s1, s2, s3 = camera.Projection.Params
    distortion = (*radial, -p1, p0, -s2, -s3, s0, s1)
    lens = Lens((height, width), (focal, focal), (height - 1 - y, x), distortion, fisheye=True)
    if (height, width) != size:
        lens = lens.resized(size)
    real, imaginary = camera.T_Device_Camera.UnitQuaternion
    turn = Rotation.from_quat([*imaginary, real]).as_matrix() @ _UPRIGHT.T
    return lens, rigid(turn, np.array(camera.T_Device_Camera.Translation))
