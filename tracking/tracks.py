"""The tracking stage: a take in, named subjects' 3D keypoints out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base import Array, InputError, Progress, silent
from ..body import JOINTS
from ..capture import Take
from ..geometry.skeleton import KEYPOINTS
from ..perception import Networks
from .from_keypoints import follow_keypoints
from .from_video import follow_video
from .looks import Look, choose_names
from .outline import OUTLINE_POINTS
from .smoothing import smooth_take
from .subjects import find_subjects, in_contact
from .trail import Sample, Trail
from .uncertainty import alien_excess, uncertainty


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
    uncertainty_m: Array
    """[T, P, K], the radius that holds the true keypoint 95 times in 100."""
    support: Array
    """[T, P, K, C], the views whose 2D pose agrees with each keypoint."""
    poses2d: Array
    """[T, P, C, K, 3]: x, y and confidence as used, in pixels of the calibrated picture."""
    near_contact: Array
    """[T, P], whether the subject is close enough to another to touch them."""
    rotations: Array
    """[T, P, J, 3], the pose of the body that tracking moved, as rotation vectors; NaN from keypoint files."""
    outline: Array
    """[T, P, N, 6]: points on the skin, and outward normals of length one over the error. N is 0 from keypoints."""
    visible: Array
    """[T, P, C, K], the keypoints that are in a view with no body in front of them; false from keypoint files."""
    boxes: Array
    """[T, P, C, 4]: the left, top, right and bottom edges of the mask, in pixels of the calibrated picture."""
    mask_bytes: Array
    """All masks as PNG files, one after another. `Annotations.mask` unpacks them."""
    mask_ends: Array
    """[T, P, C], where each ends in `mask_bytes`."""
    colours: Array
    """[P, PARTS, BINS], the share of each colour on each part of the body; [P, 0] from keypoint files."""

    @property
    def step_s(self) -> float:
        return float(np.diff(self.time_s[:2]).sum()) or 1.0

    @property
    def measured(self) -> Array:
        """[T, P, K]: true where two or more views agree on the keypoint, false where it is inferred."""
        return np.any(self.support, -1)

    def mask_png(self, frame: int, person: int, view: int) -> Array:
        """The bytes of a PNG file of what lies within a box; none if the view has no mask of the subject."""
        place = int(np.ravel_multi_index((frame, person, view), self.mask_ends.shape))
        return self.mask_bytes[self.mask_ends.flat[place - 1] if place else 0 : self.mask_ends.flat[place]]

    @property
    def looks(self) -> list[Look]:
        return [Look.of(self.keypoints[:, person], colours) for person, colours in enumerate(self.colours)]

    @cached_property
    def present(self) -> Array:
        """[T, P]"""
        return np.any(np.isfinite(self.keypoints[..., 0]), -1)

    @property
    def contact_starts_s(self) -> float | None:
        frames = np.flatnonzero(self.near_contact.any(1))
        return float(self.time_s[frames[0]]) if len(frames) else None


def track(take: Take, networks: Networks | None = None, progress: Progress = silent) -> Tracks:
    """Find the take's subjects and follow them from its first frame to its last."""
    if take.videos:
        trails = follow_video(take, networks or Networks.load(), progress)
    else:
        trails = follow_keypoints(take, progress)
    subjects = find_subjects(
        trails, take.fixed.rig.at(take.time_s[0]), len(take.time_s), take.step_s, len(take.subjects) or None
    )
    if not subjects:
        raise InputError(
            f"{take.footage[0].path.parent}: nobody is in view of two cameras, in the space that they aim at, during "
            f"{take.name}. If someone is, check that the calibration belongs to this footage, and is in metres."
        )
    return _assembled(subjects, take)


def _assembled(trails: Sequence[Trail], take: Take) -> Tracks:
    frames, count, views = len(take.time_s), len(KEYPOINTS), len(take.footage)

    def gathered(part: Callable[[Sample], Array | None], *shape: int, blank: float | bool = np.nan) -> Array:
        array = np.full((frames, len(trails), *shape), blank, bool if blank is False else np.float32)
        for person, trail in enumerate(trails):
            for tick, sample in trail.samples.items():
                if (value := part(sample)) is not None:
                    array[(tick, person, *map(slice, value.shape))] = value  # Worn cameras lend no poses.
        return array

    found, covariance = (
        gathered(lambda s: s.keypoints, count, 3).astype(float),
        gathered(lambda s: s.covariance, count, 3, 3),
    )
    keypoints = np.stack([smooth_take(found[:, n], covariance[:, n], take.step_s) for n in range(len(trails))], 1)
    support = gathered(lambda s: s.support, count, views, blank=False)
    triangulated = gathered(lambda s: s.filmed.triangulated if s.filmed else s.keypoints, count, 3)
    alien = gathered(lambda s: s.filmed and alien_excess(s.filmed.agreement), count)
    poses2d, boxes = (
        gathered(lambda s: s.poses2d, views, count, 3),
        gathered(lambda s: s.filmed and s.filmed.boxes, views, 4),
    )
    poses2d[:, :, len(take.fixed.footage) :, :, 2] = 0
    for view, video in enumerate(take.videos):
        scale = np.divide(video.size, video.picture_size)
        poses2d[:, :, view, :, :2] = (poses2d[:, :, view, :, :2] + 0.5) * scale - 0.5
        boxes[:, :, view] *= np.tile(scale, 2)
    samples = (trail.samples.get(tick) for tick in range(frames) for trail in trails)
    masks = [
        mask for sample in samples for mask in (sample.filmed.masks if sample and sample.filmed else [b""] * views)
    ]
    return Tracks(
        subjects=choose_names([trail.look for trail in trails], take.subjects, {}),
        time_s=take.time_s,
        keypoints=keypoints,
        covariance=covariance,
        uncertainty_m=uncertainty(keypoints, found, covariance, triangulated, alien, take.step_s),
        support=support,
        poses2d=poses2d,
        near_contact=in_contact(keypoints),
        rotations=gathered(lambda s: s.filmed and s.filmed.pose.rotation_vectors()[0], len(JOINTS), 3),
        outline=gathered(lambda s: s.filmed and s.filmed.outline, OUTLINE_POINTS if take.videos else 0, 6),
        visible=gathered(lambda s: s.filmed and s.filmed.visible, views, count, blank=False),
        boxes=boxes,
        mask_bytes=np.frombuffer(b"".join(masks), np.uint8),
        mask_ends=np.cumsum(list(map(len, masks))).reshape(frames, len(trails), views),
        colours=np.array([trail.colours for trail in trails]),
    )
