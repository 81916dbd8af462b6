"""Look for people from scratch, in a few frames of a take: detect, pose, match across views, triangulate."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import cv2
import numpy as np

from ..base import Array, Progress
from ..capture import Take
from ..geometry import Camera, Rig
from ..geometry.skeleton import LIMB_JOINTS, STICKS, TORSO, middle
from ..geometry.stage import on_stage, spread_out
from ..perception import Mask, Networks, Target, find_poses
from .association import Sightings, group, novelty, samples_of
from .trail import Sample

EVERY_S = 2.0
FEWEST_FRAMES, CLOSER_FRAMES = 4, 5
VIEWS = 8
CLEAR = 0.6
"""The share of the views that agree on a person who stands in the open."""
NEW = 0.4
"""Someone with a smaller share of joints away from known people is a mix of those."""
_UPS = ((0, -1), (1, 0), (-1, 0), (0, 1))


@dataclass(frozen=True, eq=False)
class Find:
    """The people on the stage in one frame."""

    tick: int
    people: list[Sample]

    @property
    def clarity(self) -> float:
        # The root makes two people half seen worth more than one seen well.
        return sum(np.sqrt(_agreeing(person)) for person in self.people)


def _agreeing(person: Sample) -> float:
    """The mean number of views that agree on a joint of the limbs."""
    return float(person.support[LIMB_JOINTS].sum(1).mean())


def scout(take: Take, rig: Rig, networks: Networks, pool: Executor, progress: Progress) -> list[Find]:
    """Look every `EVERY_S`. If no frame shows everyone in the open, look harder at some frames in between."""
    used, last = spread_out(rig.at(take.time_s[0]), VIEWS), len(take.time_s) - 1

    def look(ticks: Array, harder: bool) -> list[Find]:
        chosen, finds = np.unique(ticks.round().astype(int)).tolist(), []
        for tick, pictures in zip(chosen, take.pictures(chosen, pool, used), strict=True):
            cameras = take.cameras(rig, tick)
            poses = _poses(pictures, networks, pool, harder)
            finds.append(Find(tick, _people(Sightings.of([cameras[n] for n in used], poses), cameras)))
            progress("Finding people", len(finds), len(chosen))
        return finds

    finds = look(np.linspace(0, last, max(FEWEST_FRAMES, round(last * take.step_s / EVERY_S) + 1)), harder=False)
    best = max(finds, key=lambda find: find.clarity)
    if min(map(_agreeing, best.people), default=0) < CLEAR * len(used):
        finds += look(np.append((np.arange(CLOSER_FRAMES) + 0.5) * last / CLOSER_FRAMES, best.tick), harder=True)
    return finds


def _people(sightings: Sightings, cameras: Sequence[Camera]) -> list[Sample]:
    people: list[Sample] = []
    for person in samples_of(sightings, group(sightings)):
        whole = np.isfinite(person.keypoints[TORSO]).all() and _agreeing(person) >= 1.5
        new = novelty(person.keypoints, [other.keypoints for other in people]) > NEW
        if whole and new and on_stage(cameras, middle(person.keypoints)[None])[0]:
            people.append(person)
    return people


def _poses(pictures: Sequence[Array | None], networks: Networks, pool: Executor, harder: bool) -> list[Array]:
    """Each view's poses [N, K, 3]. Looking harder tries each box any way up, and again without the first person."""
    boxes = pool.map(lambda picture: [] if picture is None else networks.detector(picture), pictures)
    jobs = [
        (view, picture, box)
        for view, (picture, found) in enumerate(zip(pictures, boxes, strict=True))
        for box in found
        if picture is not None
    ]

    def looks(masks: Sequence[Mask | None]) -> Array:
        """One look finds the torso, and a second is aligned with it."""
        tries = []
        for up in _UPS if harder else _UPS[:1]:
            targets = [
                Target.in_box(picture, box, up, mask) for (_, picture, box), mask in zip(jobs, masks, strict=True)
            ]
            tries.append(find_poses(networks.pose, targets, pool))
        first = np.array(tries)[np.array(tries)[..., 2].sum(-1).argmax(0), np.arange(len(jobs))]
        aligned = [Target.around(job[1], pose[:, :2], mask) for job, pose, mask in zip(jobs, first, masks, strict=True)]
        return find_poses(networks.pose, aligned, pool)

    poses, views = looks([None] * len(jobs)), np.array([view for view, _, _ in jobs])
    if harder:
        rest = [_all_but(pose, picture, box) for pose, (_, picture, box) in zip(poses, jobs, strict=True)]
        poses, views = np.concatenate([poses, looks(rest)]), np.tile(views, 2)
    return [poses[views == view] for view in range(len(pictures))]


def _all_but(pose: Array, picture: Array, box: Array) -> Mask:
    """The box, without the person whose keypoints [K, 3] were found in it."""
    shrink = 4
    chance = np.zeros((picture.shape[0] // shrink, picture.shape[1] // shrink), np.float32)
    left, top, right, bottom = np.maximum(box / shrink, 0).astype(int)
    chance[top : bottom + 1, left : right + 1] = 1
    if np.isfinite(pose[TORSO]).all():
        points = np.nan_to_num(pose[:, :2] / shrink).astype(np.int32)
        sticks = STICKS[(pose[STICKS, 2] > 0.5).all(1)]
        cv2.polylines(chance, list(points[sticks]), False, (0,), max(1, max(right - left, bottom - top) // 14))
        cv2.fillConvexPoly(chance, cv2.convexHull(points[TORSO]), (0,))
    return Mask(chance, (0, 0, picture.shape[1], picture.shape[0]))
