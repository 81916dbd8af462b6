"""A body in SMPL's parameters, as three small values: the model, a shaped body, a posed body.

The rest pose is SMPL's T: x to the body's left, y up, z forward.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import roma
import torch
from torch import Tensor

from ..base import Array

# fmt: off
JOINTS: tuple[str, ...] = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2", "left_ankle", "right_ankle",
    "spine3", "left_foot", "right_foot", "neck", "left_collar", "right_collar", "head", "left_shoulder",
    "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist", "left_hand", "right_hand",
)
# fmt: on
PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
BETAS = 10
UNKNOWNS = 3 * len(JOINTS) + 3
"""The length of a step in pose: a small turn of each joint in its own frame, then a shift."""


def tensor(array: Any) -> Tensor:  # noqa: ANN401
    return torch.as_tensor(np.asarray(array), dtype=torch.float32)


def _lineage() -> Tensor:
    """[J, J]: 1 where the row's joint is the column's joint or hangs from it."""
    table = torch.eye(len(JOINTS))
    for joint, parent in enumerate(PARENTS[1:], 1):
        table[joint] += table[parent]
    return table


LINEAGE = _lineage()


@dataclass(frozen=True, eq=False)
class Pose:
    rotations: Tensor
    """[T, J, 3, 3], each joint in its parent's frame; the pelvis's is `global_orient`."""
    translation: Tensor
    """[T, 3], SMPL's `transl`: the body turns about its rest pelvis and is then shifted by this."""

    def __getitem__(self, frames: slice | Array) -> Self:
        return type(self)(self.rotations[frames], self.translation[frames])

    def stepped(self, step: Tensor) -> Self:
        """The pose after a step [T, UNKNOWNS].

        As in the paper, a rotation is its first two columns, made orthonormal. So no error gathers over a long take.
        """
        turns = roma.rotvec_to_rotmat(step[:, :-3].unflatten(1, (-1, 3)))
        return type(self)(roma.special_gramschmidt(self.rotations @ turns[..., :2]), self.translation + step[:, -3:])

    def rotation_vectors(self) -> Array:
        return roma.rotmat_to_rotvec(self.rotations).numpy()

    @classmethod
    def from_vectors(cls, rotation_vectors: Array, translation: Array) -> Self:
        return cls(roma.rotvec_to_rotmat(tensor(rotation_vectors)), tensor(translation))


@dataclass(frozen=True, eq=False)
class BodyModel:
    template: Array
    """[V, 3]"""
    shape_directions: Array
    """[V, 3, BETAS]; a beta of 1 is one standard deviation."""
    joint_regressor: Array
    """[J, V]"""
    keypoint_regressor: Array
    """[K, V], applied to the posed skin."""
    skin_weights: Array
    """[V, J]"""
    faces: Array
    """[F, 3], closed and wound outwards."""
    pose_directions: Array = field(default_factory=lambda: np.zeros((0, 3, 0), np.float32))
    """[V, 3, 9 (J - 1)], SMPL's corrections for the pose; empty for a model that has none."""
    kind: str = "default"
    """Or smpl, smplh or smplx. Parameters mean something only to a model of their own kind."""

    def arrays(self) -> dict[str, Array]:
        return {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        arrays = {name: array if array.ndim else str(array) for name, array in arrays.items()}
        return cls(**arrays)

    def shaped(self, betas: Array | None = None) -> "Shaped":
        return Shaped(self, np.zeros(BETAS) if betas is None else betas)

    @cached_property
    def owners(self) -> Array:
        """[V], the joint that moves each vertex most."""
        return self.skin_weights.argmax(1)

    @cached_property
    def patches(self) -> Array:
        """[V], a number for each 3 cm of skin."""
        return np.unique(np.floor(self.template / 0.03), axis=0, return_inverse=True)[1]

    @cached_property
    def vertex_sites(self) -> "Sites":
        return Sites(tensor(self.skin_weights), tensor(self.shape_directions))

    @cached_property
    def keypoint_sites(self) -> "Sites":
        regressor = self.keypoint_regressor
        return Sites(tensor(regressor @ self.skin_weights), tensor(np.tensordot(regressor, self.shape_directions, 1)))

    @cached_property
    def keypoint_corrections(self) -> Tensor:
        """[K, J, 3, 9 (J - 1)]: `pose_directions` as each keypoint has them, by the joint that turns them."""
        shares = tensor(self.keypoint_regressor)[:, None] * tensor(self.skin_weights).T
        return torch.tensordot(shares, tensor(self.pose_directions), 1)

    @cached_property
    def joint_directions(self) -> Tensor:
        """[J, 3, BETAS]"""
        return tensor(np.tensordot(self.joint_regressor, self.shape_directions, 1))


@dataclass(frozen=True, eq=False)
class Sites:
    """What a derivative needs to know of points that the body carries."""

    skin_weights: Tensor
    """[..., N, J]"""
    shape_directions: Tensor
    """[..., N, 3, BETAS]"""


@dataclass(frozen=True, eq=False)
class Shaped:
    model: BodyModel
    betas: Array

    def posed(self, pose: Pose) -> "Posed":
        return Posed(self, pose)

    @cached_property
    def vertices(self) -> Tensor:
        directions = self.model.vertex_sites.shape_directions
        return tensor(self.model.template) + (directions.flatten(0, 1) @ tensor(self.betas)).view(-1, 3)

    @cached_property
    def joints(self) -> Tensor:
        return tensor(self.model.joint_regressor) @ self.vertices

    @cached_property
    def keypoints(self) -> Tensor:
        return tensor(self.model.keypoint_regressor) @ self.vertices

    @cached_property
    def vertex_moments(self) -> Tensor:
        """[V, 4 J]: each vertex's weighted share in each joint, which makes skinning one matrix product."""
        homogeneous = torch.nn.functional.pad(self.vertices, (0, 1), value=1.0)
        return (self.model.vertex_sites.skin_weights[:, :, None] * homogeneous[:, None]).flatten(1)

    @cached_property
    def keypoint_moments(self) -> Tensor:
        return tensor(self.model.keypoint_regressor) @ self.vertex_moments


@dataclass(frozen=True, eq=False)
class Posed:
    """One person over T frames. Nothing is computed until it is asked for."""

    shaped: Shaped
    pose: Pose

    @cached_property
    def orientations(self) -> Tensor:
        """[T, J, 3, 3], each joint's rotation in the world."""
        chain: list[Tensor] = []
        for parent, rotation in zip(PARENTS, self.pose.rotations.unbind(1), strict=True):
            chain.append(rotation if parent < 0 else torch.bmm(chain[parent], rotation))
        return torch.stack(chain, 1)

    @cached_property
    def joints(self) -> Tensor:
        """[T, J, 3]"""
        return self.carry(self.shaped.joints[..., None])[..., 0] + self.pose.translation[:, None]

    @cached_property
    def vertices(self) -> Tensor:
        """[T, V, 3]"""
        model, skin = self.shaped.model, self._skin(self.shaped.vertex_moments)
        if not model.pose_directions.size:
            return skin
        turns = (model.vertex_sites.skin_weights @ self.orientations.flatten(2)).unflatten(2, (3, 3))
        return skin + (turns * self._corrected(tensor(model.pose_directions))[:, :, None]).sum(-1)

    @cached_property
    def keypoints(self) -> Tensor:
        """[T, K, 3]"""
        model, points = self.shaped.model, self._skin(self.shaped.keypoint_moments)
        if not model.pose_directions.size:
            return points
        return points + torch.einsum("tjab,tkjb->tka", self.orientations, self._corrected(model.keypoint_corrections))

    def carry(self, rest_joints: Tensor) -> Tensor:
        """Where the rotations alone put N sets of rest joints [J, 3, N]: [T, J, 3, N]."""
        parents = list(PARENTS[1:])
        bones = self.orientations[:, parents] @ (rest_joints[1:] - rest_joints[parents])
        return rest_joints[0] + (LINEAGE[:, 1:] @ bones.flatten(2)).unflatten(2, (3, -1))

    def _corrected(self, directions: Tensor) -> Tensor:
        return torch.inner((self.pose.rotations[:, 1:] - torch.eye(3)).flatten(1), directions)

    def _skin(self, moments: Tensor) -> Tensor:
        shifts = self.joints[..., None] - self.orientations @ self.shaped.joints[..., None]
        world_from_rest = torch.cat([self.orientations, shifts], -1).transpose(1, 2).flatten(2)
        return (world_from_rest @ moments.T).mT.contiguous()
