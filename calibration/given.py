"""A session's own calibration, matched to its footage: by name, in metres, at the videos' size."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..base import InputError
from ..capture import KeypointFiles, Session, Video
from ..capture.session import named
from ..geometry import Mount, Rig, length, rigid
from ..geometry.stage import aim_point
from .anipose import read_rig

RIG_RADIUS_M = (1.0, 50.0)
"""How far cameras that film whole people can stand from them. It tells metres from millimetres."""
SAME_SHAPE = 0.01
"""Pictures whose shapes differ by less than this, like 1080 and the 1088 of an encoder's padding, are one picture."""


@dataclass(frozen=True)
class Calibration:
    rig: Rig
    notes: tuple[str, ...]
    """What had to be adapted, a line each."""


def calibrate(session: Session) -> Calibration:
    """The rig of the session's cameras, in the world frame of its calibration.toml."""
    path = named(session.folder, "calibration.toml")
    if not path.is_file():
        raise InputError(f"{path}: is missing. Add the cameras' calibration, in the format of Anipose or Pose2Sim.")
    given, notes = read_rig(path), []
    by_name = {mount.name.casefold(): mount for mount in given.mounts}
    if missing := [camera for camera in session.footage if camera.casefold() not in by_name]:
        raise InputError(
            f"{path}: has no camera named {', '.join(missing)} (it has {', '.join(given.names) or 'none'}). "
            "Add or rename it, or list the cameras to use with --cameras."
        )
    scale = _metres_per_unit(given, path)
    if scale != 1:
        notes.append(f"{path.name} is in millimetres; the results are in metres.")

    mounts: list[Mount] = []
    for camera, footage in session.footage.items():
        mount = by_name[camera.casefold()]
        lens, pose = mount.lens, mount.cam_from_world
        if isinstance(footage, KeypointFiles):
            _check_keypoints_fit(footage, mount)
        elif footage.size != lens.size:
            notes.append(_check_same_shape(footage, mount))
            lens = lens.resized(footage.size)
        mounts.append(
            replace(mount, name=camera, lens=lens, cam_from_world=rigid(pose[:, :3, :3], scale * pose[:, :3, 3]))
        )
    rig = Rig(tuple(mounts))
    _check_tape(session, Rig(tuple(by_name.values())), scale)
    return Calibration(rig, tuple(notes))


def _metres_per_unit(rig: Rig, path: Path) -> float:
    cameras = rig.at(0)
    radius = float(np.median(length(np.array([camera.centre for camera in cameras]) - aim_point(cameras))))
    for scale in (1.0, 0.001):
        if RIG_RADIUS_M[0] <= radius * scale <= RIG_RADIUS_M[1]:
            return scale
    raise InputError(
        f"{path}: the cameras stand {radius:.3g} units from where they aim, which fits neither metres nor millimetres. "
        "Give the translations in metres."
    )


def _check_same_shape(video: Video, mount: Mount) -> str:
    sizes = "is {}x{} and its calibration is for {}x{}".format(*video.size, *mount.lens.size)
    across, down = np.divide(video.size, mount.lens.size)
    if abs(across / down - 1) > SAME_SHAPE:
        raise InputError(
            f"{video.path}: {sizes}, another shape. Calibrate in the mode and orientation that you film in."
        )
    return f"{video.path.name} {sizes}; the lens was scaled to fit."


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


def _check_tape(session: Session, rig: Rig, scale: float) -> None:
    tape, path = session.settings.scale, session.folder / "session.toml"
    if tape is None:
        return
    centres = {mount.name.casefold(): mount.at(0).centre for mount in rig.mounts}
    if unknown := [camera for camera in tape.cameras if camera.casefold() not in centres]:
        raise InputError(f"{path}: [scale] names {unknown[0]}, which is not in the calibration.")
    apart_m = scale * float(length(centres[tape.cameras[0].casefold()] - centres[tape.cameras[1].casefold()]))
    if abs(apart_m / tape.distance_m - 1) > 0.05:
        raise InputError(
            f"{path}: [scale] says {tape.distance_m:g} m where the calibration says {apart_m:.3f} m. Correct one."
        )
