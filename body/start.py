"""A first pose from 3D keypoints, in closed form. It stands in for the paper's CLIFF."""

from typing import cast

import roma
import torch
from torch import Tensor

from ..base import Array
from ..geometry.skeleton import HIPS, SHOULDERS, TORSO, indices
from .model import JOINTS, PARENTS, Pose, Shaped, tensor
from .prior import usual_rotations


def first_pose(shaped: Shaped, keypoints: Array) -> Pose:
    """Turn each segment onto its keypoints [T, K, 3]. One that has none takes its usual angle."""
    seen, rest = tensor(keypoints), shaped.keypoints[None]

    def line(start: list[int], end: list[int]) -> tuple[Tensor, Tensor]:
        """The direction between two groups of keypoints, as seen and at rest."""
        now, then = (_unit(points[:, end].nanmean(1) - points[:, start].nanmean(1)) for points in (seen, rest))
        return now, then

    upright = line(HIPS, SHOULDERS)
    ears = indices("ear")
    lines = {
        "pelvis": [line(HIPS[1:], HIPS[:1]), upright],
        "spine2": [line(SHOULDERS[1:], SHOULDERS[:1]), upright],
        "head": [line(ears[1:], ears[:1]), line(ears, [0])],
    }
    for side, sign in (("left", 1.0), ("right", -1.0)):
        for names, hinge in ((("shoulder", "elbow", "wrist"), (0, -sign, 0)), (("hip", "knee", "ankle"), (1.0, 0, 0))):
            root, bend, end = (f"{side}_{name}" for name in names)
            upper, lower = line(indices(root), indices(bend)), line(indices(bend), indices(end))
            # The cross product fades as the limb straightens, and with it the say that it has in the twist.
            axis = torch.linalg.cross(upper[0], lower[0])
            lines[root], lines[bend] = [upper, (axis * axis.norm(dim=1, keepdim=True), tensor([hinge]))], [lower]

    local: list[Tensor] = []
    world: list[Tensor] = []
    for name, parent, usual in zip(JOINTS, PARENTS, usual_rotations(), strict=True):
        above = world[parent] if parent >= 0 else torch.eye(3).expand(len(seen), 3, 3)
        rotation = above @ usual
        if name in lines:
            agreement = sum(now[:, :, None] * then[:, None] for now, then in lines[name])
            rotation = cast(Tensor, roma.special_procrustes(agreement + (0.1 if parent >= 0 else 1e-3) * rotation))
        world.append(rotation)
        local.append(above.mT @ rotation)
    rotations = torch.stack(local, 1)
    gaps = seen - shaped.posed(Pose(rotations, torch.zeros(len(seen), 3))).keypoints
    shift = gaps[:, TORSO].nanmean(1)
    return Pose(rotations, torch.where(shift.isnan(), gaps.nanmean(1), shift))


def _unit(vectors: Tensor) -> Tensor:
    return torch.nn.functional.normalize(vectors.nan_to_num(), dim=-1)
