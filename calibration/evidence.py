"""What the people in a watch say about a rig: where they are, and how far each camera is from the others."""

from collections.abc import Generator
from dataclasses import dataclass

import cv2
import numpy as np

from ..base import Array
from ..geometry import Camera, Mount, Rig, ray_distance, rigid, triangulate, unit
from ..geometry.association import FAR_M, Sightings, group
from ..geometry.skeleton import KEYPOINTS, LIMB_JOINTS, MIRROR, indices, mean_known
from .bundle import Seen
from .watch import SPEED_OVER_S, Watch

SURE, UPRIGHT = 0.5, 0.8
FEWEST_INSTANTS = 3
JOINT_RAD = 0.008
"""About how far a pose network misses a joint, as seen from a camera a few metres away."""
CLEAREST = 0.3
"""A camera is judged by the best share of its joints. A wrong camera spoils them all, and a clinch only some."""


def _grouped(watch: Watch, rig: Rig) -> Generator[tuple[float, Sightings, Array, list[Array]]]:
    for time_s in watch.instants(rig):
        poses, speeds = zip(*(watch.at(mount, time_s) for mount in rig.mounts), strict=True)
        sightings = Sightings.of(rig.at(time_s), poses)
        yield time_s, sightings, group(sightings), list(speeds)


def people_in(watch: Watch, rig: Rig) -> Seen:
    """Each person at each instant, with the keypoints [B, C, K] on which views agree."""
    rows, views, count = [], np.arange(len(rig.mounts)), len(KEYPOINTS)
    for time_s, sightings, chosen, speeds in _grouped(watch, rig):
        if not len(chosen):
            continue
        found, mended = sightings.locate(chosen)
        for n, own in enumerate(chosen):
            poses = sightings.poses[views, own]
            speed = [each[pose] if pose >= 0 else np.zeros((count, 2)) for each, pose in zip(speeds, own, strict=True)]
            usable = found.inliers[n].T & (mended[n] == poses).all(-1)
            speed = _shared_speed(rig.at(time_s), poses[..., :2], np.array(speed), usable)
            rows.append((time_s, found.points[n], poses[..., :2], speed, usable * poses[..., 2] / JOINT_RAD))
    shapes = (), (count, 3), (len(views), count, 2), (len(views), count, 2), (len(views), count)
    return Seen(*(np.array([row[n] for row in rows]).reshape(-1, *shape) for n, shape in enumerate(shapes)))


def _shared_speed(cameras: list[Camera], pixels: Array, speed: Array, usable: Array) -> Array:
    """[C, K, 2], from the points' motion in space. A view's own speed has the noise of its own poses."""
    origins, ends = np.array([camera.centre for camera in cameras]), []
    for moved in (pixels - SPEED_OVER_S * speed, pixels + SPEED_OVER_S * speed):
        rays = np.stack([camera.rays(each) for camera, each in zip(cameras, moved, strict=True)], 1)
        points = triangulate(origins, rays, usable.T).points
        ends.append(np.array([camera.project(points) for camera in cameras]))
    return np.nan_to_num(ends[1] - ends[0]) / (2 * SPEED_OVER_S)


@dataclass(frozen=True, eq=False)
class Hearsay:
    """The people whom the other cameras place in one camera's view, at one instant."""

    time_s: float
    people: Array
    """[P, K, 3]"""
    gaps_m: Array
    """From each of their limbs' joints in its view to its own nearest ray of such a joint, left or right."""


def hearsay(watch: Watch, rig: Rig) -> list[list[Hearsay]]:
    """For each camera, while enough of them see someone standing. Of only two, each has to be heard about itself."""
    views, heard = range(len(rig.mounts)), [[] for _ in rig.mounts]
    witnesses = 3 if len(views) > 4 else 2
    for time_s, sightings, chosen, _ in _grouped(watch, rig):
        posed = _standing(sightings).any(-1)
        for view in np.flatnonzero(posed) if posed.sum() >= min(witnesses + 1, len(views)) else ():
            others = np.where((np.array(views) == view) & (len(views) > 2), -1, chosen)
            others = others[(others >= 0).sum(1) >= witnesses]
            people = np.zeros((0, len(KEYPOINTS), 3))
            if len(others):
                found = sightings.locate(others)[0]
                people = np.where(found.inliers.sum(-1, keepdims=True) >= witnesses, found.points, np.nan)
            rays = np.where(sightings.confidence[view, ..., None] > SURE, sightings.rays[view], np.nan)
            apart = ray_distance(sightings.origins[view], np.vstack([rays, rays[:, MIRROR]]), people[:, None])
            apart = np.where(rig.mounts[view].at(time_s).sees(people), np.fmin.reduce(apart, 1), np.nan)[:, LIMB_JOINTS]
            heard[view].append(Hearsay(time_s, people, apart[np.isfinite(apart)].clip(0, FAR_M)))
    return heard


def _standing(sightings: Sightings) -> Array:
    """[C, N]. In a throw or on the floor, poses with no mask are too often wrong to be held against a camera."""
    spine = np.stack([mean_known(sightings.poses[:, :, indices(name), :2], 2) for name in ("shoulder", "hip", "ankle")])
    upright = (unit(np.diff(spine, axis=0))[..., 1] > UPRIGHT).all(0)
    return upright & (sightings.confidence[..., LIMB_JOINTS].mean(-1) > SURE)


def gap_m(heard: list[Hearsay]) -> float:
    """How far a camera's rays miss the people. NaN if there is too little to tell by."""
    if len(heard) < FEWEST_INSTANTS:
        return np.nan
    gaps = np.concatenate([each.gaps_m for each in heard])
    # A few joints that meet by chance must not speak for instants at which nobody could be made out.
    return float(np.quantile(np.pad(gaps, (0, max(0, 2 * len(heard) - len(gaps))), constant_values=FAR_M), CLEAREST))


def gaps_m(watch: Watch, rig: Rig) -> Array:
    return np.array([gap_m(each) for each in hearsay(watch, rig)])


def mean_gap_m(watch: Watch, rig: Rig) -> float:
    return float(np.nan_to_num(gaps_m(watch, rig), nan=FAR_M).mean())


def on_plane(mount: Mount, poses: Array) -> Array:
    """Where the sure keypoints of poses [..., 3] meet the plane one unit before the camera: [..., 2], or NaN."""
    rays = mount.lens.rays(poses[..., :2])
    return np.where((poses[..., 2:] > SURE) & (rays[..., 2:] > 0.2), rays[..., :2] / rays[..., 2:], np.nan)


def resected(mount: Mount, watch: Watch, people: list[tuple[float, Array]]) -> Array | None:
    """The `cam_from_world` that puts most of the people [P, K, 3] at each time on some pose in the camera."""
    rows = [
        np.column_stack([person, pose])[LIMB_JOINTS]
        for time_s, there in people
        for pose in on_plane(mount, watch.at(mount, time_s)[0])
        for person in there
    ]
    rows = np.reshape(rows, (-1, 5))
    rows = rows[np.isfinite(rows).all(1)]
    if len(rows) < 30:
        return None
    points, spots, none = rows[:, :3].copy(), rows[:, 3:].copy(), np.zeros(4)
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, spots, np.eye(3), none, None, None, False, 5000, 2 * JOINT_RAD, 0.9999, flags=cv2.SOLVEPNP_AP3P
    )
    if not found:
        return None
    kept = np.ravel(inliers).astype(int)
    turn, shift = cv2.solvePnPRefineLM(points[kept], spots[kept], np.eye(3), none, turn, shift)
    return rigid(cv2.Rodrigues(turn)[0], shift[:, 0])
