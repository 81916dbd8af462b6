"""Motion from a few cues: people who walk, turn and put their arms round each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from ..base import Array
from ..body import JOINTS, Pose, Posed, Shaped, Targets, settle
from ..body.collision import Firmness, pressing
from ..body.model import tensor
from ..geometry import length

STRIDE_M = 1.1
# Euler angles, about x, then z, then y, with the arms at rest, held open, and closed round someone.
_ARMS = {
    "left_shoulder": [(0, -1.3, -0.1), (0, -0.2, -0.6), (0, 0.12, -1.25)],
    "right_shoulder": [(0, 1.3, 0.1), (0, 0.8, 0.6), (0, 0.65, 1.15)],
    "left_elbow": [(0, 0, -0.3), (0, 0, -0.5), (0, 0, -1.6)],
    "right_elbow": [(0, 0, 0.3), (0, 0, 0.5), (0, 0, 1.55)],
    "left_wrist": [(0, 0, 0), (0, 0, 0), (-0.6, -0.3, -0.3)],
    "right_wrist": [(0, 0, 0), (0, 0, 0), (-0.6, 0.3, 0.3)],
    "spine2": [(0, 0, 0), (0.02, 0, 0), (0.12, 0.06, 0)],
    "neck": [(0, 0, 0), (0, 0.05, 0), (0, 0.2, -0.15)],
}


@dataclass(frozen=True)
class Cue:
    time_s: float
    x: float
    y: float
    facing_deg: float
    """From the x axis, anticlockwise."""
    embrace: float = 0.0
    """0 with the arms down, 1 with them open, 2 with them closed."""


def perform(shaped: Shaped, cues: Sequence[Cue], time_s: Array) -> Posed:
    """Pass smoothly through the cues, on the floor."""
    path = PchipInterpolator(
        [cue.time_s for cue in cues], [(cue.x, cue.y, cue.facing_deg, cue.embrace) for cue in cues]
    )
    at = np.clip(time_s, cues[0].time_s, cues[-1].time_s)
    (x, y, facing, embrace), speed = path(at).T, length(path(at, 1)[:, :2]) * (at == time_s)
    phase = 2 * np.pi * np.cumsum(speed * np.gradient(time_s)) / STRIDE_M
    swing = 0.4 * np.tanh(speed / 0.6)

    angles = np.zeros((len(time_s), len(JOINTS), 3))
    for name, keys in _ARMS.items():
        angles[:, JOINTS.index(name)] = PchipInterpolator([0, 1, 2], keys)(embrace)
    for side, sign in (("left", 1), ("right", -1)):
        angles[:, JOINTS.index(f"{side}_hip"), :2] = np.column_stack(
            [-0.08 - sign * swing * np.sin(phase), 0.07 * sign + 0 * x]
        )
        angles[:, JOINTS.index(f"{side}_knee"), 0] = 0.15 + swing * (1 + sign * np.cos(phase))
        angles[:, JOINTS.index(f"{side}_shoulder"), 2] += swing * np.sin(phase) * np.clip(1 - embrace, 0, 1)
    turns = Rotation.from_euler("xzy", angles.reshape(-1, 3)).as_rotvec().reshape(angles.shape)
    turns[:, 0] = Rotation.from_euler("xz", np.column_stack([90 + 0 * x, facing + 90]), degrees=True).as_rotvec()
    lowest = shaped.posed(Pose.from_vectors(turns, np.zeros((len(x), 3)))).vertices[..., 2].amin(1).numpy()
    return shaped.posed(Pose.from_vectors(turns, np.column_stack([x, y, -lowest])))


def toppled(bodies: Sequence[Posed], angle_rad: Array) -> list[Posed]:
    """The people turned as one about the world's x axis, by an angle for each frame, with the lowest on the floor."""
    turn, turned = tensor(Rotation.from_euler("x", angle_rad[:, None]).as_matrix()), []
    for body in bodies:
        rotations, pelvis = body.pose.rotations.clone(), body.shaped.joints[0]
        rotations[:, 0] = turn @ rotations[:, 0]
        about_hips = body.joints[:, 0] - tensor([0, 0, 0.9])
        turned.append(body.shaped.posed(Pose(rotations, (turn @ about_hips[..., None])[..., 0] - pelvis)))
    lowest = tensor(np.min([body.vertices[..., 2].amin(1).numpy() for body in turned], 0)[:, None] * [0, 0, 1])
    return [body.shaped.posed(Pose(body.pose.rotations, body.pose.translation - lowest)) for body in turned]


def keep_apart(bodies: Sequence[Posed]) -> list[Posed]:
    """Let bodies give way where the cues would put them inside each other."""
    wanted = [Targets.of(body.keypoints.numpy(), 0.03**2 * np.eye(3)) for body in bodies]
    moved = list(bodies)
    for _ in range(4):
        skins = np.stack([body.vertices.numpy() for body in moved], 1)
        moved = [
            settle(body, [wanted[n], pressing(skins, body.shaped.model, n, Firmness(0.008))], 2)
            for n, body in enumerate(moved)
        ]
    return [_steadied(body) for body in moved]


def _steadied(body: Posed) -> Posed:
    rotations, translation = (
        gaussian_filter1d(part.numpy(), 1, axis=0, mode="nearest")
        for part in (body.pose.rotations, body.pose.translation)
    )
    turns = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_rotvec().reshape(len(rotations), -1, 3)
    return body.shaped.posed(Pose.from_vectors(turns, translation))
