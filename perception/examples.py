"""Training examples for SegPose2D: crops as tracking makes them, with its kinds of overlap and mask error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from torch.utils.data import Dataset

from ..base import Array
from ..geometry.skeleton import COCO, HIPS, MIRROR, SHOULDERS, mean_known
from .coco import Labelled
from .crops import Crop, Mask, Target
from .topdown import padded_crop

TURN_RAD, ZOOM, SHIFT = 0.3, 0.12, 0.04
"""How far a forecast's crop is from the true one, as standard deviations."""
OVERLAP_SHARE, BAD_MASK_SHARE, NO_MASK_SHARE = 0.5, 0.6, 0.05
"""People are first found with no mask, so the network must cope with that too."""
Example = tuple[Array, Array, Array]
"""Colours [H, W, 3], the mask [H, W], and keypoints [17, 3]: x and y in the crop, and 1 if labelled and inside."""


@dataclass(frozen=True, eq=False)
class Examples(Dataset[Example]):
    """Example n is the same on every run and worker, so a resumed training sees what an unbroken one would."""

    people: Sequence[Labelled]
    size: tuple[int, int]
    epoch: int | None = None
    """None for the people as they are, to measure on."""

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, index: int) -> Example:
        if self.epoch is None:
            return self._example(self.people[index], None)
        rng = np.random.default_rng([self.epoch, index])
        colours, mask, keypoints = self._example(self.people[index], rng)
        intruder = np.zeros_like(mask)
        if rng.random() < OVERLAP_SHARE:
            theirs, intruder, _ = self._example(self.people[int(rng.integers(len(self)))], rng, stray=5)
            intruder *= 1 - mask * rng.integers(2)  # In front, or behind.
            colours, mask = colours + intruder[..., None] * (theirs - colours), mask * (1 - intruder)
        if rng.random() < BAD_MASK_SHARE:
            mask = _spoiled(mask, intruder, rng)
        if rng.random() < NO_MASK_SHARE:
            mask = np.ones_like(mask)
        return (colours * rng.uniform(0.75, 1.25, 3).astype(np.float32)).clip(0, 1), mask, keypoints

    def _example(self, person: Labelled, rng: np.random.Generator | None, stray: float = 1) -> Example:
        picture, mask = person.read()
        points = np.where(person.keypoints[:, 2:] > 0, person.keypoints[:, :2], np.nan)
        up = mean_known(points[SHOULDERS], 0) - mean_known(points[HIPS], 0)
        whole = Mask(mask.astype(np.float32), (0, 0, *picture.shape[1::-1]))
        target = Target.in_box(picture, person.box, up if np.isfinite(up).all() else (0, -1), whole)
        target = replace(target, extent=np.vstack([target.extent, points[np.isfinite(points[:, 0])]]))
        crop = padded_crop(target, self.size)
        if rng:
            crop = Crop(target, crop.picture_from_crop @ _jolt(self.size, rng, stray), self.size)
        turn, shift = crop.picture_from_crop[:, :2], crop.picture_from_crop[:, 2]
        points = (points - shift) @ np.linalg.inv(turn).T
        if np.linalg.det(turn) < 0:
            points = points[MIRROR[COCO]]
        inside = ((points >= 0) & (points <= np.array(self.size) - 1)).all(1)
        return crop.colours(), crop.mask(), np.column_stack([np.nan_to_num(points), inside]).astype(np.float32)


def _jolt(size: tuple[int, int], rng: np.random.Generator, stray: float) -> Array:
    """[3, 3]: a random turn, zoom, shift and mirroring about a crop's centre."""
    centre, angle = (np.array(size) - 1) / 2, rng.normal(0, TURN_RAD)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn *= np.exp(rng.normal(0, ZOOM)) * np.array([rng.choice([-1, 1]), 1])
    shift = centre - turn @ centre + rng.normal(0, stray * SHIFT, 2) * size
    return np.vstack([np.column_stack([turn, shift]), [0, 0, 1]])


def _spoiled(mask: Array, intruder: Array, rng: np.random.Generator) -> Array:
    """The mask grown or shrunk, with a patch lost, and a patch of the other person taken in."""
    height, width = mask.shape

    def patch() -> Array:
        noise = cv2.resize(rng.standard_normal((6, 5), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
        return noise > rng.uniform(0.8, 2.5)

    blurred = cv2.GaussianBlur(np.maximum(mask * ~patch(), intruder * patch()), (0, 0), height / 80)
    return (0.5 + rng.uniform(1, 4) * (blurred - rng.uniform(0.3, 0.7))).clip(0, 1).astype(np.float32)
