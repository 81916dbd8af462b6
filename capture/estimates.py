"""A user's own estimates of pose, from CLIFF, HMR2 or the like, for fitting to start from."""

import zipfile
from pathlib import Path

from ..base import Array, InputError, read_arrays
from .session import named

JOINTS_GIVEN = (21, 23)


def read_estimates(session: Path, take: str, subject: str, frames: int) -> Array | None:
    """Rotation vectors [T, 21 or 23, 3] of the joints after the pelvis, NaN where unknown; None if there is no file."""
    folder = named(named(session, "estimates"), take.casefold())
    path = next((each for each in folder.glob("*") if each.name.casefold() == f"{subject}.npz".casefold()), None)
    if path is None:
        return None
    try:
        pose = read_arrays(path)["body_pose"].astype(float)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path}: has no plain array named body_pose. Save it with numpy.savez.") from None
    if not any(pose.shape in ((frames, 3 * joints), (frames, joints, 3)) for joints in JOINTS_GIVEN):
        raise InputError(
            f"{path}: body_pose is {pose.shape}. Give 63 or 69 numbers for each of the take's {frames} frames."
        )
    return pose.reshape(frames, -1, 3)
