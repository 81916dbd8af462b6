"""A session's own calibration.toml, matched to its footage: by name, in metres, at the videos' size."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base import InputError
from ..capture import Footage, KeypointFiles, Session, Video
from ..capture.session import named
from ..geometry import Lens, Mount, Rig, rigid
from ..geometry.stage import rig_radius
from .anipose import read_rig
from .lenses import same_shape
from .world import taped

RIG_RADIUS_M = (1.0, 50.0)
"""How far cameras that film whole people can stand from them. It tells metres from millimetres."""
TAPE_AGREES = 0.05


def has_poses(session: Session) -> bool:
    """Whether calibration.toml is there, and holds more than lenses."""
    path = named(session.folder, "calibration.toml")
    if path.is_file():
        return any(mount.cam_from_world[0, :3, 3].any() for mount in read_rig(path).mounts)
    if isinstance(session.footage[0], KeypointFiles):
        raise InputError(f"{path}: is missing. Add the cameras' calibration, in the format of Anipose or Pose2Sim.")
    return False


def given_lenses(session: Session) -> dict[str, Lens]:
    path = named(session.folder, "calibration.toml")
    return {mount.name: mount.lens for mount in _matched(session, path)[0]} if path.is_file() else {}


def given_rig(session: Session) -> tuple[Rig, list[str]]:
    """The session's cameras in the file's world frame, and a line for each thing that had to be adapted."""
    path = named(session.folder, "calibration.toml")
    (mounts, notes), whole = _matched(session, path), read_rig(path)
    scale = _metres_per_unit(whole, path)
    if scale != 1:
        notes.insert(0, f"{path.name} is in millimetres; the results are in metres.")
    if (metres := taped(session, whole)) and abs(scale / metres - 1) > TAPE_AGREES:
        raise InputError(
            f"{session.folder / 'session.toml'}: the distance under [scale] is {metres / scale:.2f} times that in the "
            "calibration. Correct one."
        )
    poses = (rigid(mount.cam_from_world[:, :3, :3], scale * mount.cam_from_world[:, :3, 3]) for mount in mounts)
    return Rig(tuple(replace(mount, cam_from_world=pose) for mount, pose in zip(mounts, poses, strict=True))), notes


def fitted_to(mount: Mount, footage: Footage) -> Mount:
    """With its lens at the size of the footage."""
    if isinstance(footage, KeypointFiles):
        _check_keypoints_fit(footage, mount)
        return mount
    if not same_shape(footage.size, mount.lens.size):
        raise InputError(
            f"{footage.path}: {_sizes(footage, mount)}, another shape. Calibrate in the mode and orientation that you "
            "film in."
        )
    return replace(mount, lens=mount.lens.resized(footage.size))


def _sizes(video: Video, mount: Mount) -> str:
    return "is {}x{} and its calibration is for {}x{}".format(*video.size, *mount.lens.size)


def _matched(session: Session, path: Path) -> tuple[list[Mount], list[str]]:
    given = read_rig(path)
    by_name = {mount.name.casefold(): mount for mount in given.mounts}
    if missing := [camera for camera in session.recordings if camera.casefold() not in by_name]:
        raise InputError(
            f"{path}: has no camera named {', '.join(missing)} (it has {', '.join(given.names) or 'none'}). "
            "Add or rename it, or list the cameras to use with --cameras."
        )
    pairs = [(replace(by_name[name.casefold()], name=name), session.longest(name)) for name in session.recordings]
    notes = [
        f"{video.path.name} {_sizes(video, mount)}; the lens was scaled to fit."
        for mount, video in pairs
        if isinstance(video, Video) and video.size != mount.lens.size
    ]
    return [fitted_to(mount, video) for mount, video in pairs], notes


def _metres_per_unit(rig: Rig, path: Path) -> float:
    radius = rig_radius(rig.at(0))
    for scale in (1.0, 0.001):
        if RIG_RADIUS_M[0] <= radius * scale <= RIG_RADIUS_M[1]:
            return scale
    raise InputError(
        f"{path}: the cameras stand {radius:.3g} units from where they aim, which fits neither metres nor millimetres. "
        "Give the translations in metres."
    )


def _check_keypoints_fit(files: KeypointFiles, mount: Mount) -> None:
    sample = np.unique(np.linspace(0, len(files.files) - 1, 10).astype(int))
    points = np.concatenate([files.people(int(frame)) for frame in sample]).reshape(-1, 3)
    pixels = points[points[:, 2] > 0.5, :2]
    if len(pixels) and (mount.lens.contains(pixels).mean() < 0.7 or pixels.max() < 2):
        raise InputError(
            "{}: its keypoints are not pixels of the {}x{} picture in the calibration. ".format(
                files.path, *mount.lens.size
            )
            + "Detect them on pictures of that size."
        )
