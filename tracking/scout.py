"""Look for people from scratch, in a few frames of a take: detect, pose, match across views, triangulate."""

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from ..base import Array, Progress
from ..capture import Take
from ..geometry import Rig
from ..geometry.skeleton import KEYPOINTS, LIMB_JOINTS, TORSO, middle
from ..geometry.stage import on_stage, spread_out
from ..perception import Networks
from .association import Sightings, apart_m, group
from .from_keypoints import samples_of
from .loop import picture_cameras
from .trail import SAME_PLACE_M, Sample

EVERY_S = 2.0
FEWEST_FRAMES = 4
VIEWS = 8


@dataclass(frozen=True, eq=False)
class Find:
    """The people on the stage in one frame."""

    tick: int
    people: list[Sample]

    @property
    def clarity(self) -> float:
        return sum(clarity(person) for person in self.people)


def clarity(person: Sample) -> float:
    """The mean number of views that agree on a joint of the limbs."""
    return float(person.support[LIMB_JOINTS].sum(1).mean())


def scout(take: Take, rig: Rig, networks: Networks, pool: Executor, progress: Progress) -> list[Find]:
    def poses(picture: Array | None) -> Array:
        found = [] if picture is None else [networks.pose.in_box(picture, box) for box in networks.detector(picture)]
        return np.array(found).reshape(-1, len(KEYPOINTS), 3)

    count = max(FEWEST_FRAMES, round(len(take.time_s) * take.step_s / EVERY_S) + 1)
    ticks = np.unique(np.linspace(0, len(take.time_s) - 1, count).round().astype(int)).tolist()
    used = spread_out(rig.at(take.time_s[0]), VIEWS)
    finds: list[Find] = []
    for tick, pictures in zip(ticks, take.pictures(ticks, pool, used), strict=True):
        cameras = picture_cameras(take, rig, tick)
        sightings = Sightings.of([cameras[n] for n in used], list(pool.map(poses, pictures)))
        people: list[Sample] = []
        for person in samples_of(sightings, group(sightings)):
            whole = np.isfinite(person.keypoints[TORSO]).all() and clarity(person) >= 1.5
            new = all(apart_m(person.keypoints, other.keypoints) > 1.5 * SAME_PLACE_M for other in people)
            if whole and new and on_stage(cameras, middle(person.keypoints)[None])[0]:
                people.append(person)
        finds.append(Find(tick, people))
        progress("Finding people", len(finds), len(ticks))
    return finds
