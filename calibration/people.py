"""A rig from nothing but the people's keypoints."""

from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from ..base import Array
from ..geometry import Rig, length, rigid, triangulate
from ..geometry.skeleton import COCO, LIMB_JOINTS, LIMBS, median_known
from .bundle import Freedom, adjust
from .evidence import JOINT_RAD, mean_gap_m, on_plane, people_in, resected
from .watch import Watch

USUAL_LIMB_M = 0.35
SEEDS, SEED_INSTANTS, NEIGHBOURS = 3, 30, 3


def rig_from_people(rig: Rig, watch: Watch, freedom: Freedom) -> Rig | None:
    """The cameras that can be placed, roughly in metres. It grows from each of the likeliest pairs; the best stands."""
    pairs = [(a, b) for a, b in combinations(range(len(rig.mounts)), 2) if b - a <= NEIGHBOURS]
    seeds = [seed for a, b in pairs if (seed := _pair(rig.select([rig.names[a], rig.names[b]]), watch.to_fit))]
    grown = [_grown(seed, rig, watch.to_fit) for _, seed in sorted(seeds, key=lambda seed: -seed[0])[:SEEDS]]
    best = min(grown, key=lambda each: (-len(each.mounts), mean_gap_m(watch.held_out, each)), default=None)
    for _ in range(2):
        best = best and refined(best, watch.to_fit, freedom)
    return best and best.select([name for name in rig.names if name in best.names])


def refined(rig: Rig, watch: Watch, freedom: Freedom) -> Rig:
    """With the clocks too, unless they were heard."""
    seen = people_in(watch, rig).apart(COCO)
    if not len(seen.time_s):
        return rig
    found = adjust(rig, seen, replace(freedom, clock_s=0.05 * any(each.clock.by != "sound" for each in rig.mounts)))
    return found.rig


def _pair(rig: Rig, watch: Watch) -> tuple[int, Rig] | None:
    """Two cameras by their essential matrix, with each pose in one tried against each in the other; and its votes."""
    instants = watch.instants(rig)
    spots = np.array(
        [
            np.hstack([a, b])
            for time_s in instants[:: max(1, len(instants) // SEED_INSTANTS)]
            for ours, theirs in [[on_plane(mount, watch.at(mount, time_s)[0]) for mount in rig.mounts]]
            for a in ours
            for b in theirs
        ]
    )
    if not spots.size or (known := np.isfinite(spots[:, LIMB_JOINTS]).all(-1)).sum() < 30:
        return None
    first, second = (each.copy() for each in np.split(spots[:, LIMB_JOINTS][known], 2, 1))
    essential, inliers = cv2.findEssentialMat(first, second, np.eye(3), cv2.USAC_ACCURATE, 0.9999, JOINT_RAD / 2, 20000)
    if essential is None:
        return None
    votes, turn, shift, inliers = cv2.recoverPose(essential[:3], first, second, np.eye(3), mask=inliers)
    agreeing = np.zeros(known.shape)
    agreeing[known] = inliers[:, 0] > 0
    rays = np.insert(spots[agreeing.mean(1) > 0.4].reshape(-1, spots.shape[1], 2, 2), 2, 1, -1)
    rays = rays / length(rays)[..., None]
    rays[:, :, 1] = rays[:, :, 1] @ turn
    points = triangulate(np.array([np.zeros(3), -shift[:, 0] @ turn]), rays, np.ones(rays.shape[:-1])).points
    if not (limb := limb_length(points)) > 0:
        return None
    poses = np.eye(4), rigid(turn, shift[:, 0] * USUAL_LIMB_M / limb)
    return votes, Rig(
        tuple(replace(each, cam_from_world=pose[None]) for each, pose in zip(rig.mounts, poses, strict=True))
    )


def limb_length(people: Array) -> float:
    """The mean, over arm and leg bones, of their usual length in people [N, K, 3]."""
    return (
        float(median_known(length(people[:, LIMBS[:, 0]] - people[:, LIMBS[:, 1]]), 0).mean())
        if len(people)
        else np.nan
    )


def _grown(placed: Rig, rig: Rig, watch: Watch) -> Rig:
    for mount in 2 * rig.mounts:  # One that shares nothing with the first few may do so with later ones.
        if mount.name not in placed.names:
            seen = people_in(watch, placed)
            pose = resected(mount, watch, list(zip(seen.time_s, seen.points[:, None], strict=True)))
            if pose is not None:
                placed = refined(
                    Rig((*placed.mounts, replace(mount, cam_from_world=pose[None]))), watch, Freedom(pose=0.3)
                )
    return placed
