"""Which poses people take: a usual angle, a spread and a range for each joint, from anatomy and not from data."""

from collections.abc import Callable

import roma
import torch
from torch import Tensor

from .model import JOINTS, UNKNOWNS, Pose

X, Y = 0, 1
PAST_LIMIT_RAD = 0.03
"""Going this far past a limit costs as much as one spread from the usual angle."""

Range = tuple[float, float, float, float]
_SPINE = (Y, (0.05, 0.15, -0.4, 0.7), (0, 0.12, -0.5, 0.5), (0, 0.12, -0.45, 0.45))
_NECK = (Y, (0, 0.2, -0.7, 0.7), (0, 0.25, -0.8, 0.8), (0, 0.15, -0.5, 0.5))
# For the middle and left joints: the axis that the bone lies along, then (usual, spread, lowest, highest) in radians
# about x, y and z. The angle about the bone is its twist; the other two are its swing.
_RANGES: dict[str, tuple[int, Range, Range, Range]] = {
    "spine1": _SPINE,
    "spine2": _SPINE,
    "spine3": _SPINE,
    "neck": _NECK,
    "head": _NECK,
    "hip": (Y, (-0.3, 0.8, -2.5, 0.8), (0, 0.3, -1.0, 1.2), (0.1, 0.4, -0.7, 1.5)),
    "knee": (Y, (0.4, 1.0, -0.1, 2.75), (0, 0.12, -0.5, 0.5), (0, 0.05, -0.2, 0.2)),
    "ankle": (Y, (0, 0.3, -0.8, 1.0), (0, 0.2, -0.6, 0.6), (0, 0.15, -0.6, 0.6)),
    "foot": (Y, (0, 0.1, -0.9, 0.4), (0, 0.02, -0.1, 0.1), (0, 0.02, -0.1, 0.1)),
    "collar": (X, (0, 0.08, -0.3, 0.3), (0, 0.15, -0.6, 0.5), (0, 0.15, -0.3, 0.7)),
    "shoulder": (X, (0, 0.6, -1.9, 1.9), (-0.4, 0.8, -2.4, 1.3), (-0.7, 0.9, -2.0, 1.8)),
    "elbow": (X, (0, 0.4, -1.7, 1.2), (-0.8, 1.0, -2.7, 0.1), (0, 0.06, -0.25, 0.25)),
    "wrist": (X, (0, 0.2, -0.8, 0.8), (0, 0.2, -0.6, 0.6), (0, 0.3, -1.2, 1.3)),
    "hand": (X, (0, 0.02, -0.1, 0.1), (0, 0.02, -0.1, 0.1), (-0.1, 0.2, -1.3, 0.3)),
}


def _tables() -> tuple[Tensor, ...]:
    axes, ranges = [], []
    for name in JOINTS[1:]:
        axis, x, y, z = _RANGES[name.removeprefix("left_").removeprefix("right_")]
        if name.startswith("right_"):
            y, z = ((-usual, spread, -highest, -lowest) for usual, spread, lowest, highest in (y, z))
        axes.append(axis)
        ranges.append((x, y, z))
    return torch.eye(3)[axes], *torch.tensor(ranges).unbind(-1)


_BONE_AXES, _USUAL, _SPREAD, _LOWEST, _HIGHEST = _tables()
_NUDGE_RAD = 2e-3
_NUDGES = roma.rotvec_to_rotmat(_NUDGE_RAD * torch.cat([torch.zeros(1, 3), torch.eye(3)]))


def joint_angles(rotations: Tensor) -> Tensor:
    """Swing and twist [..., J - 1, 3] of the rotations [..., J - 1, 3, 3] of every joint but the pelvis."""
    bone = (rotations * _BONE_AXES[:, None]).sum(-1)
    normal = torch.linalg.cross(_BONE_AXES.expand_as(bone), bone)
    sine, cosine = normal.norm(dim=-1, keepdim=True).clamp_min(1e-8), (bone * _BONE_AXES).sum(-1, keepdim=True)
    skew = (rotations - rotations.mT).flatten(-2)[..., [7, 2, 3]]
    trace = rotations.diagonal(dim1=-2, dim2=-1).sum(-1, keepdim=True)
    twist = torch.atan2((skew * _BONE_AXES).sum(-1, keepdim=True), trace - cosine)
    return normal * torch.atan2(sine, cosine) / sine + twist * _BONE_AXES


def usual_rotations() -> Tensor:
    """[J, 3, 3], the pose that the prior likes best."""
    return roma.rotvec_to_rotmat(torch.cat([torch.zeros(1, 3), _USUAL]))


def with_slopes(angles_of: Callable[[Tensor], Tensor], pose: Pose) -> tuple[Tensor, Tensor]:
    """Angles [T, J - 1, 3] of every joint but the pelvis, and their slopes [T, J - 1, 3, 3] along its own step."""
    nudged = angles_of(pose.rotations[:, 1:] @ _NUDGES[:, None, None])
    return nudged[0], ((nudged[1:] - nudged[0]) / _NUDGE_RAD).movedim(0, -1)


def pose_prior(pose: Pose, weight: float = 1.0) -> tuple[Tensor, Tensor]:
    """J'J [T, UNKNOWNS, UNKNOWNS] and J'r [T, UNKNOWNS] of the paper's pose term, weighted, and of limits."""
    angles, jacobian = with_slopes(joint_angles, pose)
    excess = angles - angles.clamp(_LOWEST, _HIGHEST)
    stiffness = weight / _SPREAD**2 + (excess != 0) / PAST_LIMIT_RAD**2
    pull = weight * (angles - _USUAL) / _SPREAD**2 + excess / PAST_LIMIT_RAD**2
    blocks = jacobian.mT @ (stiffness[..., None] * jacobian)
    hessian = torch.zeros(len(angles), UNKNOWNS // 3, 3, UNKNOWNS // 3, 3)
    hessian.diagonal(dim1=1, dim2=3)[..., 1:-1] = blocks.movedim(1, -1)
    gradient = torch.nn.functional.pad((jacobian * pull[..., None]).sum(-2).flatten(1), (3, 3))
    return hessian.view(-1, UNKNOWNS, UNKNOWNS), gradient
