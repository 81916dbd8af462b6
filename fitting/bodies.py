"""What fitting hands on: each subject's body in every frame."""

from dataclasses import dataclass

import numpy as np

from ..base import Array
from ..body import Pose, Shaped


@dataclass(frozen=True, eq=False)
class Bodies:
    """Every array is NaN where a subject is absent."""

    shapes: tuple[Shaped, ...]
    """Each subject's model and betas. The models share one topology."""
    rotations: Array
    """[T, P, J, 3], as rotation vectors: SMPL's `global_orient`, then its `body_pose`."""
    translation: Array
    """[T, P, 3], SMPL's `transl`."""
    keypoints: Array
    """[T, P, K, 3]"""
    floor: Array
    """[4]: the height of a point is its product with the first three numbers, plus the last."""

    @property
    def betas(self) -> Array:
        """[P, BETAS]"""
        return np.array([shaped.betas for shaped in self.shapes])

    @property
    def faces(self) -> Array:
        return self.shapes[0].model.faces

    def vertices(self, frames: slice = slice(None)) -> Array:
        """[T, P, V, 3]. They are computed when asked for, so ask for a long take in parts."""
        rotations, translation = self.rotations[frames], self.translation[frames]
        poses = (Pose.from_vectors(rotations[:, n], translation[:, n]) for n in range(len(self.shapes)))
        return np.stack(
            [shaped.posed(pose).vertices.numpy() for shaped, pose in zip(self.shapes, poses, strict=True)], 1
        )
