"""The terms that need no footage: limbs keep their length, left matches right, motion is smooth, planted feet stay."""

import numpy as np
import roma
import torch
from torch import Tensor

from ..base import Array
from ..body import Posed
from ..body.model import UNKNOWNS
from ..body.solver import keypoint_jacobian
from ..geometry import length
from ..geometry.chain import ACCELERATION, VELOCITY, Chain
from ..geometry.skeleton import LIMBS, indices
from .floor import height

LIMB_M = 0.02
ACCELERATION_M_S2 = 8.0
TURNING_RAD = 10.0
"""The usual change in a joint's turn from one frame to the next, divided by the frame's length to the power 1.5."""
SOFT_BEYOND = 2.5
PLANTED_M, PLANTED_M_S, CREEP_M_S = 0.06, 0.25, 0.05
"""A heel or toe that is this low and this slow is planted, and may creep at the last speed."""
_SOLES = indices("big_toe", "heel")


class Limbs:
    """The paper's limb and symmetry terms. Bones are fixed; this holds the keypoints, which ride on the skin."""

    def rows(self, body: Posed, with_shape: bool) -> tuple[Tensor, Tensor]:
        vectors, at_rest, slopes = (
            each[:, LIMBS[:, 0]] - each[:, LIMBS[:, 1]]
            for each in (body.keypoints, body.shaped.keypoints[None], keypoint_jacobian(body, with_shape))
        )
        lengths = vectors.norm(dim=-1)
        rows = ((vectors / lengths[..., None])[..., None] * slopes).sum(2)
        residual = torch.cat([lengths - at_rest.norm(dim=-1), lengths[:, ::2] - lengths[:, 1::2]], 1)
        return residual / LIMB_M, torch.cat([rows, rows[:, ::2] - rows[:, 1::2]], 1) / LIMB_M


def add_steadiness(chain: Chain, body: Posed, floor: Array, step_s: float) -> None:
    """Tie the frames together. Each penalty eases where the motion is far sharper than usual, as in a landing."""
    keypoints, slopes = body.keypoints.numpy(), keypoint_jacobian(body).numpy()
    frames = len(keypoints)

    def add(stencil: tuple[float, ...], chosen: list[int] | slice, usual_m: Array | float) -> None:
        points = keypoints[:, chosen]
        allowed_m = np.hypot(usual_m, length(np.diff(points, len(stencil) - 1, axis=0)) / SOFT_BEYOND).repeat(3, 1)
        chain.add_difference(
            stencil, points.reshape(frames, -1), slopes[:, chosen].reshape(frames, -1, UNKNOWNS), allowed_m
        )

    add(ACCELERATION, slice(None), ACCELERATION_M_S2 * step_s**2)
    soles = keypoints[:, _SOLES]
    planted = (height(floor, soles[1:]) < PLANTED_M) & (length(np.diff(soles, axis=0)) < PLANTED_M_S * step_s)
    add(VELOCITY, _SOLES, np.where(planted, CREEP_M_S * step_s, np.inf))

    # Keypoints cannot see a limb twist, so the joints' own turning is smoothed too.
    rotations, turned = body.pose.rotations, np.zeros((frames, UNKNOWNS))
    turned[1:, :-3] = roma.rotmat_to_rotvec(rotations[:-1].mT @ rotations[1:]).flatten(1).numpy().cumsum(0)
    allowed_rad = np.hypot(TURNING_RAD * step_s**1.5, np.diff(turned, 2, axis=0) / SOFT_BEYOND)
    allowed_rad[:, :3] = allowed_rad[:, -3:] = np.inf
    chain.add_difference(ACCELERATION, turned, None, allowed_rad)
