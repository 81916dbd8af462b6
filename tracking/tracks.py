"""The tracking stage: a take's footage and rig in, named subjects' 3D keypoints out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base import Array, InputError, Progress, silent
from ..body import JOINTS
from ..capture import Take
from ..geometry import Rig
from ..geometry.chain import runs
from ..geometry.skeleton import KEYPOINTS
from ..perception import Networks
from .from_keypoints import follow_keypoints
from .from_video import follow_video
from .looks import Look, choose_names
from .outline import OUTLINE_POINTS
from .smoothing import bone_lengths, smooth
from .subjects import find_subjects, in_contact
from .trail import Trail

LONGEST_BRIDGE_S = 1.0
"""Someone who is lost for longer is absent, not interpolated."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """Every array is NaN, or false, where a subject is absent."""

    subjects: tuple[str, ...]
    time_s: Array
    """[T]"""
    keypoints: Array
    """[T, P, K, 3], smoothed."""
    covariance: Array
    """[T, P, K, 3, 3] of the frame's own measurement; NaN for a keypoint that smoothing filled in."""
    support: Array
    """[T, P, K, C], the views whose 2D pose agrees with each keypoint."""
    poses2d: Array
    """[T, P, C, K, 3]: x, y and confidence as detected, in pixels of the calibrated picture."""
    near_contact: Array
    """[T, P], whether the subject is close enough to another to touch them."""
    rotations: Array
    """[T, P, J, 3], the pose of the body that tracking moved, as rotation vectors; NaN from keypoint files."""
    outline: Array
    """[T, P, N, 6]: points on the skin and their outward normals, of length one over the error. N is 0 from keypoints."""
    colours: Array
    """[P, PARTS, BINS], the share of each colour on each part of the body; [P, 0] from keypoint files."""

    @property
    def looks(self) -> list[Look]:
        return [Look.of(self.keypoints[:, person], colours) for person, colours in enumerate(self.colours)]

    @cached_property
    def present(self) -> Array:
        """[T, P]"""
        return np.isfinite(self.keypoints[..., 0]).any(-1)

    @property
    def contact_starts_s(self) -> float | None:
        frames = np.flatnonzero(self.near_contact.any(1))
        return float(self.time_s[frames[0]]) if len(frames) else None


def track(take: Take, rig: Rig, networks: Networks | None = None, progress: Progress = silent) -> Tracks:
    """Find the take's subjects and follow them from its first frame to its last."""
    if take.videos:
        trails = follow_video(take, rig, networks or Networks(), progress)
    else:
        trails = follow_keypoints(take, rig, progress)
    subjects = find_subjects(trails, rig.at(take.time_s[0]), len(take.time_s), take.step_s, len(take.subjects) or None)
    if not subjects:
        raise InputError(
            f"{take.footage[0].path.parent}: nobody is in view of two cameras, in the space that they aim at, during "
            f"{take.name}. If someone is, check that the calibration belongs to this footage."
        )
    return _assembled(subjects, take)


def _assembled(trails: Sequence[Trail], take: Take) -> Tracks:
    shape, count, views = (len(take.time_s), len(trails)), len(KEYPOINTS), len(take.footage)

    def unknown(*more: int) -> Array:
        return np.full((*shape, *more), np.nan, np.float32)

    measured, covariance, poses2d = unknown(count, 3).astype(float), unknown(count, 3, 3), unknown(views, count, 3)
    rotations, outline = unknown(len(JOINTS), 3), unknown(OUTLINE_POINTS if take.videos else 0, 6)
    support = np.zeros((*shape, count, views), bool)
    for person, trail in enumerate(trails):
        for tick, sample in trail.samples.items():
            at = tick, person
            measured[at], covariance[at], support[at], poses2d[at] = sample.keypoints, sample.covariance, sample.support, sample.poses2d
            if sample.pose is not None:
                rotations[at], outline[at] = sample.pose.rotation_vectors()[0], sample.outline

    keypoints = np.full_like(measured, np.nan)
    for person in range(len(trails)):
        lengths, present = bone_lengths(measured[:, person]), np.isfinite(measured[:, person, :, 0]).any(1)
        for gap in runs(~present):
            present[gap] = gap.start > 0 and gap.stop < len(present) and gap.stop - gap.start < LONGEST_BRIDGE_S / take.step_s
        for run in runs(present):
            keypoints[run, person] = smooth(measured[run, person], covariance[run, person], lengths, take.step_s)
    for view, video in enumerate(take.videos):
        poses2d[:, :, view, :, :2] = (poses2d[:, :, view, :, :2] + 0.5) * np.divide(video.size, video.picture_size) - 0.5
    names, colours = choose_names([trail.look for trail in trails], take.subjects, {}), np.array([trail.colours for trail in trails])
    return Tracks(names, take.time_s, keypoints, covariance, support, poses2d, in_contact(keypoints), rotations, outline, colours)
