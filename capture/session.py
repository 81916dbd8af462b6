"""A session folder: which cameras it has, and what each recorded. It is only ever read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..base import InputError
from .openpose import KeypointFiles, open_keypoints
from .settings import Settings, read_settings
from .video import Video, open_video

Footage = Video | KeypointFiles
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
MOST_CAMERAS = 128


@dataclass(frozen=True, eq=False)
class Session:
    folder: Path
    settings: Settings
    footage: dict[str, Footage]
    """By camera name. All of it is video, or all keypoints."""


def open_session(folder: Path, cameras: Sequence[str] = ()) -> Session:
    """Open the footage of the named cameras, or of all. Keypoint files, where there are any, stand in for videos."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give the session folder that holds the videos.")
    settings = read_settings(named(folder, "session.toml"))
    keypoints = _keypoint_files(named(folder, "keypoints"))
    files = _chosen(keypoints or _video_files(folder), cameras, folder)
    if keypoints:
        if settings.fps is None:
            raise InputError(f"{folder / 'session.toml'}: keypoint files carry no frame rate. Add it, as in fps = 25.")
        return Session(folder, settings, dict(open_keypoints(files, settings.fps)))
    for camera, videos in files.items():
        if len(videos) > 1:
            raise InputError(f"{videos[1]}: is a second video of {camera}. Give one synchronised video a camera.")
    return Session(folder, settings, {camera: open_video(videos[0]) for camera, videos in files.items()})


def named(folder: Path, name: str) -> Path:
    """The entry of that name in any letter case, or where it would be."""
    return next((path for path in _entries(folder) if path.name.casefold() == name), folder / name)


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files such as the `._` twins that macOS leaves on cards."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else []


def _with_suffix(paths: list[Path], *suffixes: str) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _keypoint_files(folder: Path) -> dict[str, list[Path]]:
    found = {camera.name.removesuffix("_json"): _with_suffix(_entries(camera), ".json") for camera in _entries(folder)}
    return {camera: files for camera, files in found.items() if files}


def _video_files(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for entry in _entries(named(folder, "videos")) or _entries(folder):
        if entry.name.casefold() == "scan":
            continue
        on_card = [path for album in _entries(named(entry, "dcim")) for path in _entries(album)]
        camera, paths = (entry.name, _entries(entry) + on_card) if entry.is_dir() else (entry.stem, [entry])
        if videos := _with_suffix(paths, *VIDEO_SUFFIXES):
            found.setdefault(camera, []).extend(videos)
    return found


def _chosen(files: dict[str, list[Path]], cameras: Sequence[str], folder: Path) -> dict[str, list[Path]]:
    if not files:
        raise InputError(
            f"{folder}: has no videos. Put them in as videos/cam01.mp4, or keypoints as keypoints/cam01/*.json."
        )
    wanted = {camera.casefold() for camera in cameras}
    if unknown := wanted - {camera.casefold() for camera in files}:
        raise InputError(f"{folder}: has no camera {', '.join(sorted(unknown))}. It has {', '.join(files)}.")
    files = {camera: paths for camera, paths in files.items() if not wanted or camera.casefold() in wanted}
    if not 2 <= len(files) <= MOST_CAMERAS:
        raise InputError(f"{folder}: gives {len(files)} camera(s). Triangulation needs 2 to {MOST_CAMERAS}.")
    return files
