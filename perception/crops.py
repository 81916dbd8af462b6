"""What a pose network is asked: one person in one picture, cut out with the torso upright."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol, Self

import cv2
import numpy as np

from ..base import Array
from ..geometry import length, unit
from ..geometry.skeleton import HIPS, KEYPOINTS, SHOULDERS, indices, mean_known

FADE, FADED_TO = 0.85, 0.5
"""A network that was never trained on masks is shown the rest of the picture this much nearer to this grey."""


@dataclass(frozen=True, eq=False)
class Mask:
    """Where in a picture one person is."""

    chance: Array
    """[H, W], float32 from 0 to 1."""
    box: tuple[float, float, float, float]
    """The left, top, right and bottom edges of the part of the picture that it covers; the rest is 0."""


@dataclass(frozen=True, eq=False)
class Target:
    picture: Array
    """[H, W, 3], RGB."""
    extent: Array
    """[N, 2], pixels that span the person."""
    hips: Array
    up: Array
    """The direction in the picture from the hips to the shoulders."""
    mask: Mask | None = None

    @classmethod
    def around(cls, picture: Array, expected: Array, mask: Mask | None = None) -> Self | None:
        """The person who is expected near the keypoints [K, 2]. None if their torso is not among them."""
        hips, shoulders = mean_known(expected[HIPS], 0), mean_known(expected[SHOULDERS], 0)
        if not np.isfinite([hips, shoulders]).all():
            return None
        ears = mean_known(expected[indices("ear")], 0)
        extent = np.vstack([expected, ears + 0.6 * (ears - shoulders)])
        return cls(picture, extent[np.isfinite(extent[:, 0])], hips, shoulders - hips, mask)

    @classmethod
    def in_box(
        cls, picture: Array, box: Array, up: Sequence[float] | Array = (0, -1), mask: Mask | None = None
    ) -> Self:
        centre = (box[:2] + box[2:]) / 2
        return cls(
            picture, centre + np.vstack([np.eye(2), -np.eye(2)]) * (box[2:] - centre), centre, np.array(up, float), mask
        )

    @property
    def axes(self) -> Array:
        """[2, 2]: the crop's right and down as columns, in the picture."""
        x, y = unit(self.up) if self.up.any() else (0, -1)
        return np.array([[-y, -x], [x, -y]])

    def crop(self, centre: Array, pixel_size: Array | float, size: tuple[int, int]) -> "Crop":
        """The upright crop of the given width and height, whose pixels measure `pixel_size` in the picture."""
        turn = self.axes * pixel_size
        return Crop(self, np.column_stack([turn, centre - turn @ (np.array(size) - 1) / 2]), size)


@dataclass(frozen=True, eq=False)
class Crop:
    target: Target
    picture_from_crop: Array
    """[2, 3]"""
    size: tuple[int, int]

    def colours(self) -> Array:
        """[H, W, 3] from 0 to 1."""
        return self._cut(self.target.picture, self.picture_from_crop).astype(np.float32) / 255

    def mask(self) -> Array:
        """[H, W] from 0 to 1; all ones if the target has no mask."""
        mask = self.target.mask
        if mask is None:
            return np.ones(self.size[::-1], np.float32)
        scale = np.divide(mask.chance.shape[::-1], np.subtract(mask.box[2:], mask.box[:2]))
        mask_from_crop = scale[:, None] * self.picture_from_crop
        mask_from_crop[:, 2] += scale * (0.5 - np.array(mask.box[:2])) - 0.5
        return self._cut(mask.chance, mask_from_crop)

    def faded(self) -> Array:
        colours = self.colours()
        return colours + FADE * (1 - self.mask())[..., None] * (FADED_TO - colours)

    def keypoints(self, pixels: Array, confidence: Array, ours: Sequence[int]) -> Array:
        """[K, 3] in the picture, from points [N, 2] in the crop that are our keypoints numbered `ours`."""
        keypoints = nobody()
        keypoints[ours, :2] = pixels @ self.picture_from_crop[:, :2].T + self.picture_from_crop[:, 2]
        keypoints[ours, 2] = np.clip(confidence, 0, 1)
        return keypoints

    def _cut(self, image: Array, image_from_crop: Array) -> Array:
        """Sample finely and average down, since a plain warp would alias a large person."""
        fine = int(np.clip(round(float(length(image_from_crop[0, :2]))), 1, 4))
        from_fine = image_from_crop @ [[1 / fine, 0, 0.5 / fine - 0.5], [0, 1 / fine, 0.5 / fine - 0.5], [0, 0, 1]]
        size = (fine * self.size[0], fine * self.size[1])
        warped = cv2.warpAffine(image, from_fine, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return cv2.resize(warped, self.size, interpolation=cv2.INTER_AREA)


class PoseNetwork(Protocol):
    def __call__(self, targets: Sequence[Target], pool: Executor) -> list[Array]:
        """Each target's keypoints [K, 3]: x, y and a confidence from 0 to 1."""
        ...


def find_poses(network: PoseNetwork, targets: Sequence[Target | None], pool: Executor) -> Array:
    """[N, K, 3], with nobody for each target that is None."""
    found = iter(network([target for target in targets if target], pool))
    return np.array([next(found) if target else nobody() for target in targets]).reshape(-1, len(KEYPOINTS), 3)


def nobody() -> Array:
    """The keypoints [K, 3] of a person who was not seen."""
    return np.tile([np.nan, np.nan, 0.0], (len(KEYPOINTS), 1))
