"""What both trackers produce: one person followed without a break, before they have a name."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..base import Array
from ..body import Pose
from ..geometry.association import Sightings
from ..geometry.skeleton import LIMB_JOINTS
from .looks import Look

LOST_AFTER_S = 0.5
SAME_PLACE_M = 0.12
"""Two people whose keypoints are this close on average are one person."""


@dataclass(frozen=True, eq=False)
class Filmed:
    """What video adds to a sample. `Tracks` describes the arrays."""

    pose: Pose
    outline: Array
    triangulated: Array
    """[K, 3], the keypoints as the pose network alone has them."""
    agreement: Array
    """[2, J], this person's part of `Agreement.seen` and `Agreement.alien`."""
    visible: Array
    boxes: Array
    masks: list[bytes]
    buried: bool = False
    """The pose network took a partner for them, but their own colours are where their body is."""

    @classmethod
    def blank(cls, pose: Pose, outline: Array, triangulated: Array, agreement: Array, views: int) -> Self:
        visible, boxes = np.zeros((views, len(triangulated)), bool), np.full((views, 4), np.nan, np.float32)
        return cls(pose, outline, triangulated, agreement, visible, boxes, [b""] * views)


@dataclass(frozen=True, eq=False)
class Sample:
    """One person in one frame."""

    keypoints: Array
    """[K, 3]"""
    covariance: Array
    """[K, 3, 3]"""
    support: Array
    """[K, C], the views whose 2D pose agrees with each keypoint."""
    poses2d: Array
    """[C, K, 3]: x, y and confidence, with left and right mended."""
    filmed: Filmed | None = None

    @property
    def posed(self) -> bool:
        return bool(self.support[LIMB_JOINTS].any(1).sum() >= 4)

    @property
    def seen(self) -> bool:
        return self.posed or bool(self.filmed and self.filmed.buried)


def samples_of(
    sightings: Sightings, chosen: Array, expected: Array | None = None, drift: Array | None = None
) -> list[Sample]:
    """The people whom `Sightings.locate` finds."""
    if not len(chosen):
        return []
    found, poses = sightings.locate(chosen, expected, drift)
    return [
        Sample(*parts)
        for parts in zip(found.points, found.covariance, found.inliers, poses.astype(np.float32), strict=True)
    ]


@dataclass(eq=False)
class Trail:
    samples: dict[int, Sample] = field(default_factory=dict)
    """By tick."""
    colours: Array = field(default_factory=lambda: np.zeros(0))
    """From video: [PARTS, BINS], the share of each colour on each part of the body."""

    @property
    def look(self) -> Look:
        return Look.of(self.keypoints(), self.colours)

    def keypoints(self) -> Array:
        """[N, K, 3] in the order of time."""
        return np.array([self.samples[tick].keypoints for tick in sorted(self.samples)])

    def trim(self) -> None:
        """Drop the frames at either end in which the person was only forecast."""
        seen = [tick for tick, sample in self.samples.items() if sample.seen]
        first, last = min(seen, default=0), max(seen, default=-1)
        self.samples = {tick: self.samples[tick] for tick in sorted(self.samples) if first <= tick <= last}
