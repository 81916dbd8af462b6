"""A short check that a set of networks works on this machine."""

from pathlib import Path

from ..base import InputError
from ..calibration import given_rig
from ..capture import find_takes, open_session
from ..perception import Networks
from ..tracking import track
from .film import Shoot
from .scenes import SCENES
from .truth import measure

ALLOWED_M = 0.03


def passes_trial(networks: Networks, folder: Path) -> bool:
    """Whether they find both people's joints as they step into a generated hug. It is filmed into the folder."""
    truth = SCENES["hug"].film(folder, Shoot(cameras=4, size=(960, 540), rate_hz=10), span_s=(0.7, 0.9))
    rig, _ = given_rig(session := open_session(folder))
    try:
        tracks = track(find_takes(session, [rig])[0], networks)
    except InputError:
        return False
    return bool(measure(tracks.keypoints, truth.keypoints3d).joints_m.mean() < ALLOWED_M)
