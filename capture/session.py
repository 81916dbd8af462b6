"""A session folder: which cameras it has, and what each recorded. It is only ever read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..base import InputError, explained
from ..geometry import Mount
from .aria import TRAJECTORY, Glasses, open_glasses
from .clip import Clip, open_clip
from .gopro import chapters, is_gopro
from .openpose import KeypointFiles, open_keypoints
from .salvage import salvage
from .settings import Settings, read_settings
from .stills import PICTURE_SUFFIXES, open_stills
from .video import Part, Video

Footage = Video | KeypointFiles
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi")
MOST_CAMERAS = 128


@dataclass(frozen=True, eq=False)
class Session:
    folder: Path
    settings: Settings
    recordings: dict[str, list[Footage]]
    """By camera, in the order filmed. All are video, or all keypoints."""
    every_camera: dict[str, list[Footage]] = field(default_factory=dict)
    """Those too of the cameras that were not chosen."""
    scan: list[Video] = field(default_factory=list)
    photos: list[Path] = field(default_factory=list)
    """Those of the scan."""
    glasses: dict[str, Glasses] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    """A line for each file that cannot be used whole, with the remedy."""
    spoilt: list[tuple[str, Video]] = field(default_factory=list)
    """The cameras and recordings that are left out for their settings."""

    @property
    def footage(self) -> list[Footage]:
        return [each for recordings in self.recordings.values() for each in recordings]

    def longest(self, camera: str) -> Footage:
        """The recording that stands for a camera's settings. A card may hold odd clips beside it."""
        return max(self.recordings[camera], key=lambda each: each.time_s[-1])

    def footage_of(self, mount: Mount) -> Footage:
        """What a camera recorded of a shot."""
        if mount.worn:
            return self.glasses[mount.name].video
        numbers, starts_s = zip(*mount.recordings, strict=True)
        own = [self.recordings[mount.name][number] for number in numbers]
        return Video.spliced([each for each in own if isinstance(each, Video)], starts_s) if own[1:] else own[0]


def open_session(folder: Path, cameras: Sequence[str] = ()) -> Session:
    """Open what can be used of the named cameras, or of all. Keypoint files, if there are any, stand in for videos."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give the session folder that holds the videos.")
    session = Session(folder, read_settings(named(folder, "session.toml")), {})
    if keypoints := _keypoint_files(named(folder, "keypoints")):
        chosen, opened = _chosen(keypoints, cameras, folder), open_keypoints(keypoints, _fps(session, "keypoint files"))
        session.every_camera.update({camera: [files] for camera, files in opened.items()})
    else:
        chosen = _add_pictures(session, cameras)
    session.recordings.update({camera: own for camera, own in session.every_camera.items() if camera in chosen})
    if len(session.recordings) < 2:
        raise InputError(session.faults[0] if session.faults else f"{folder}: needs two cameras that stand still.")
    return session


def _add_pictures(session: Session, cameras: Sequence[str]) -> list[str]:
    """Returns the chosen cameras."""
    folder, found = session.folder, _camera_files(session.folder, VIDEO_SUFFIXES)
    if session.settings.fps or len(found) < 2:
        found = dict(sorted((_camera_files(folder, PICTURE_SUFFIXES) | found).items()))
    chosen, cards = (
        _chosen(found, cameras, folder),
        [path for files in found.values() for path in files if is_gopro(path)],
    )
    for camera, files in found.items():
        told = session if camera in chosen else replace(session, faults=[], spoilt=[], glasses={})
        if files[0].suffix.lower() in PICTURE_SUFFIXES:
            session.every_camera[camera] = [Video.of(open_stills(files, _fps(session, "pictures") if files[1:] else 1))]
        elif trajectory := next((folder / camera).rglob(TRAJECTORY), None):
            _add_glasses(told, camera, files, trajectory)
        elif recordings := _recordings(told, camera, files, cards):
            session.every_camera[camera] = [*recordings]
    scan = _contents(named(folder, "scan"))
    session.scan.extend(_recordings(session, "scan", _with_suffix(scan, VIDEO_SUFFIXES), ()))
    session.photos.extend(_with_suffix(scan, PICTURE_SUFFIXES))
    return chosen


def named(folder: Path, name: str) -> Path:
    """The entry of that name in any letter case, or where it would be."""
    return next((path for path in _entries(folder) if path.name.casefold() == name), folder / name)


def _recordings(session: Session, camera: str, files: Sequence[Path], cards: Sequence[Path]) -> list[Video]:
    """A file with no index borrows the settings of the one before it, or else of a file on the session's cards."""
    usable: list[Video] = []
    whole: Clip | None = None
    for paths in chapters(files):
        runs: list[list[Part]] = [[]]
        for path in paths:
            try:
                runs[-1].append(whole := open_clip(path))
            except InputError as error:
                fault = str(error)
                like = whole or (_first_whole(cards) if is_gopro(path) else None)
                if like and (saved := salvage(path, like)):
                    runs[-1].append(saved)
                    fault = (
                        f"{path}: is cut off. Its first {saved.time_s[-1]:.1f} s are used, without sound, taking its "
                        f"rate and settings to be those of {like.path}."
                    )
                session.faults.append(fault)
                runs.append([])
        for video in (Video.of(*run) for run in runs if run):
            if video.mode.fault:
                session.faults.append(f"{video.path}: is left out: {video.mode.fault}.")
                session.spoilt.append((camera, video))
            else:
                usable.append(video)
    return usable


def _first_whole(paths: Sequence[Path]) -> Clip | None:
    for path in paths:
        with suppress(InputError):
            return open_clip(path)
    return None


def _add_glasses(session: Session, camera: str, files: Sequence[Path], trajectory: Path) -> None:
    try:
        if len(files) > 1:
            raise InputError(f"{files[1]}: is a second video of {camera}. Give each Aria recording its own folder.")
        session.glasses[camera] = open_glasses(files[0], trajectory)
    except (InputError, OSError) as error:
        session.faults.append(explained(error))


def _fps(session: Session, files: str) -> float:
    if session.settings.fps is None:
        raise InputError(f"{session.folder / 'session.toml'}: {files} carry no frame rate. Add it, as in fps = 25.")
    return session.settings.fps


def _entries(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files such as the `._` twins that macOS leaves on cards."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else []


def _contents(folder: Path) -> list[Path]:
    """Of a camera's folder: whole cards, a DCIM folder, that folder's albums, or bare files."""
    cards = [folder, *(entry for entry in _entries(folder) if entry.is_dir())]
    albums = [*(album for card in cards for album in _entries(named(card, "dcim"))), *_entries(folder)]
    inner = (album for album in albums if album.name[:3].isdigit() or album.name.casefold() == "images")
    return _entries(folder) + [path for album in inner for path in _entries(album)]


def _with_suffix(paths: list[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _keypoint_files(folder: Path) -> dict[str, list[Path]]:
    found = {each.name.removesuffix("_json"): _with_suffix(_entries(each), [".json"]) for each in _entries(folder)}
    return {camera: files for camera, files in found.items() if files}


def _camera_files(folder: Path, suffixes: Sequence[str]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    videos = _entries(named(folder, "videos"))
    worn = [entry for entry in _entries(folder) if videos and entry.is_dir() and any(entry.rglob(TRAJECTORY))]
    for entry in [*videos, *worn] or _entries(folder):
        camera, paths = (entry.name, _contents(entry)) if entry.is_dir() else (entry.stem, [entry])
        # A loose picture, or a photo on a card, is no recording.
        if suffixes == PICTURE_SUFFIXES and (not entry.is_dir() or named(entry, "dcim").exists()):
            continue
        if camera.casefold() not in ("scan", "colmap") and (files := _with_suffix(paths, suffixes)):
            found.setdefault(camera, []).extend(files)
    return found


def _chosen(files: dict[str, list[Path]], cameras: Sequence[str], folder: Path) -> list[str]:
    if not files:
        raise InputError(f"{folder}: has no videos. Copy each camera's card into a folder of its own, such as cam01.")
    wanted = {camera.casefold() for camera in cameras}
    if unknown := wanted - {camera.casefold() for camera in files}:
        raise InputError(f"{folder}: has no camera {', '.join(sorted(unknown))}. It has {', '.join(files)}.")
    chosen = [camera for camera in files if not wanted or camera.casefold() in wanted]
    if not 2 <= len(chosen) <= MOST_CAMERAS:
        raise InputError(f"{folder}: gives {len(chosen)} camera(s). Triangulation needs 2 to {MOST_CAMERAS}.")
    return chosen
