"""Named regions of the skin, from a model's own joints and skinning weights, so that any topology has them."""

import numpy as np

from ..base import Array
from .model import JOINTS, BodyModel

_OF_JOINT = {
    "collar": "shoulder",
    "shoulder": "upper_arm",
    "elbow": "forearm",
    "wrist": "hand",
    "hand": "hand",
    "hip": "thigh",
    "knee": "shin",
    "ankle": "foot",
    "foot": "foot",
}
_MIDDLE = ("head", "neck", "chest", "belly", "upper_back", "lower_back", "buttocks")
REGIONS = (*_MIDDLE, *(f"{side}_{name}" for name in dict.fromkeys(_OF_JOINT.values()) for side in ("left", "right")))
SHOULDER_M = 0.09
"""Skin this close to a shoulder joint is the shoulder's, whichever joint moves it."""


def regions(model: BodyModel) -> Array:
    """[V], each vertex's place in `REGIONS`."""
    rest, joints = model.template, dict(zip(JOINTS, model.joint_regressor @ model.template, strict=True))
    owner, (_, height, depth) = np.array(JOINTS)[model.owners], rest.T
    of_limbs = [
        f"{side}_{_OF_JOINT[part]}" if side and part != "collar" else ""
        for side, _, part in (j.rpartition("_") for j in JOINTS)
    ]
    name = np.array(of_limbs, object)[model.owners]
    trunk = name == ""
    name[np.isin(owner, _MIDDLE)] = owner[np.isin(owner, _MIDDLE)]
    trunk &= name == ""

    hips_y, shoulders_y = joints["left_hip"][1], joints["left_shoulder"][1]
    along = (height - hips_y) / (shoulders_y - hips_y)
    front = depth > (np.quantile(depth[trunk], [0.02, 0.98])).mean()
    name[trunk] = np.where(
        along > 0.55, np.where(front, "chest", "upper_back"), np.where(front, "belly", "lower_back")
    )[trunk]
    name[~front & (along > -0.22) & (along < 0.18)] = "buttocks"
    for side in ("left", "right"):
        name[np.linalg.norm(rest - joints[f"{side}_shoulder"], axis=1) < SHOULDER_M] = f"{side}_shoulder"
    return np.array([REGIONS.index(each) for each in name], np.uint8)
