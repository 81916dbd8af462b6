"""Look for people from scratch, in a few frames of a take: detect, pose, match across views, triangulate."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import cv2
import numpy as np

from ..base import Array, Progress
from ..body import Posed, draw
from ..capture import Take
from ..geometry import Camera
from ..geometry.association import Sightings, group, novelty
from ..geometry.skeleton import LIMB_JOINTS, STICKS, TORSO, middle
from ..geometry.stage import on_stage, spread_out
from ..perception import Mask, Networks, PoseNetwork, Target, find_poses
from .person import Person
from .trail import Sample, samples_of
from .view import backdrops_for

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
    harder: bool

    @property
    def clarity(self) -> float:
        # The root makes two people half seen worth more than one seen well. A third is too often a mix of them.
        return float(np.sqrt(sorted(map(_agreeing, self.people))[-2:]).sum())


def _agreeing(person: Sample) -> float:
    """The mean number of views that agree on a joint of the limbs."""
    return float(person.support[LIMB_JOINTS].sum(1).mean())


class Scout:
    """On the way, it learns the room from wherever nobody is."""

    def __init__(self, take: Take, networks: Networks, pool: Executor, progress: Progress) -> None:
        self.take, self.networks, self.pool, self.progress = take, networks, pool, progress
        self.backdrops = backdrops_for(take.cameras(0))
        self._used, self._last = spread_out(take.rig.at(take.time_s[0]), VIEWS), len(take.time_s) - 1

    def survey(self) -> list[Find]:
        """Look every `EVERY_S`. If no frame shows everyone in the open, look harder at some frames in between."""
        count = max(FEWEST_FRAMES, round(self._last * self.take.step_s / EVERY_S) + 1)
        finds = self._look(np.linspace(0, self._last, count), harder=False)
        best = max(finds, key=lambda find: find.clarity)
        if min(map(_agreeing, best.people), default=0) < CLEAR * len(self._used):
            between = (np.arange(CLOSER_FRAMES) + 0.5) * self._last / CLOSER_FRAMES
            finds += self._look(np.append(between, best.tick), harder=True)
        return finds

    def look_behind(self, known: Sequence[Person]) -> list[Find]:
        """Look hard once more, with the people who have been tracked faded out of the pictures."""
        return self._look(np.linspace(0, self._last, CLOSER_FRAMES), True, known)

    def _look(self, ticks: Array, harder: bool, known: Sequence[Person] = ()) -> list[Find]:
        chosen, finds = np.unique(ticks.round().astype(int)).tolist(), []
        for tick, pictures in zip(chosen, self.take.pictures(chosen, self.pool, self._used), strict=True):
            cameras, bodies = self.take.cameras(tick), [body for each in known if (body := each.at(tick))]
            self.backdrops = [each.seen_from(camera) for each, camera in zip(self.backdrops, cameras, strict=True)]
            boxes, used = list(self.pool.map(self._boxes, self._used, pictures)), [cameras[n] for n in self._used]
            poses = _poses(
                pictures, boxes, [_uncovered(each, bodies) for each in used], self.networks.pose, self.pool, harder
            )
            finds.append(Find(tick, _people(Sightings.of(used, poses), cameras), harder))
            self.progress("Finding people", len(finds), len(chosen))
        return finds

    def _boxes(self, view: int, picture: Array | None) -> Array:
        boxes = np.zeros((0, 4)) if picture is None else self.networks.detector(picture)
        if picture is not None and len(boxes):  # With none, the detector may just have missed someone on the floor.
            self.backdrops[view].glimpse(picture, boxes)
        return boxes


def _uncovered(camera: Camera, bodies: Sequence[Posed]) -> Mask | None:
    if not bodies:
        return None
    box, skins = (0, 0, *camera.lens.size), np.concatenate([body.vertices.numpy() for body in bodies])
    free = draw(camera, skins, bodies[0].shaped.model.faces, box).face < 0
    return Mask(cv2.erode(free.astype(np.float32), np.ones((5, 5))), box)


def _people(sightings: Sightings, cameras: Sequence[Camera]) -> list[Sample]:
    people: list[Sample] = []
    for person in samples_of(sightings, group(sightings)):
        whole = np.isfinite(person.keypoints[TORSO]).all() and _agreeing(person) >= 1.5
        new = novelty(person.keypoints, [other.keypoints for other in people]) > NEW
        if whole and new and on_stage(cameras, middle(person.keypoints)[None])[0]:
            people.append(person)
    return people


def _poses(
    pictures: Sequence[Array | None],
    boxes: Sequence[Array],
    free: Sequence[Mask | None],
    network: PoseNetwork,
    pool: Executor,
    harder: bool,
) -> list[Array]:
    """Each view's poses [N, K, 3]. Looking harder tries each box any way up, and again without the first person."""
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
            tries.append(find_poses(network, targets, pool))
        first = np.array(tries)[np.array(tries)[..., 2].sum(-1).argmax(0), np.arange(len(jobs))]
        aligned = [Target.around(job[1], pose[:, :2], mask) for job, pose, mask in zip(jobs, first, masks, strict=True)]
        return find_poses(network, aligned, pool)

    poses, views = looks([free[view] for view, _, _ in jobs]), np.array([view for view, _, _ in jobs])
    if harder and not any(free):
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
