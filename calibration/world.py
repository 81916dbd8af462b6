"""Metres, up and the floor, for a rig that was found in a world of its own."""

from collections.abc import Sequence

import numpy as np

from ..base import Array, InputError
from ..body import default_body
from ..capture import Session, Video
from ..geometry import Rig, frame_from, length, rigid, unit
from ..geometry.rig import Scale
from ..geometry.skeleton import SHOULDERS, indices, mean_known, middle
from ..geometry.stage import aim_point, on_stage, up_direction

TYPICAL_HEIGHT_M = 1.70
FLOOR_WITHIN_M, FEWEST_FLOOR_POINTS, TRIES = 0.02, 30, 2000
SOLE_M = 0.02
"""How far above the floor a pose network puts the lowest keypoint of a foot that stands on it."""
_FEET = indices("big_toe", "small_toe", "heel")


def check_tape(session: Session, names: Sequence[str]) -> None:
    taped_names, known = session.settings.scale and session.settings.scale.cameras, {name.casefold() for name in names}
    if unknown := [camera for camera in taped_names or () if camera.casefold() not in known]:
        raise InputError(
            f"{session.folder / 'session.toml'}: [scale] names {unknown[0]}, which is not among the cameras in use "
            f"({', '.join(names)}). Name two of those, or give height_m."
        )


def taped(session: Session, rig: Rig) -> float | None:
    """The metres in one of the rig's units, if session.toml gives the distance between two of its cameras."""
    tape = session.settings.scale
    if not (tape and tape.cameras and tape.distance_m):
        return None
    check_tape(session, rig.names)
    centres = dict(zip(map(str.casefold, rig.names), rig.centres, strict=True))
    return tape.distance_m / float(length(centres[tape.cameras[0].casefold()] - centres[tape.cameras[1].casefold()]))


def by_stature(session: Session, rig: Rig, time_s: Array, people: Array) -> tuple[float, Scale]:
    """The metres in a unit, by people [N, K, 3]: the tallest has the given height, or most have a typical one."""
    body = default_body().shaped()
    rest = default_body().keypoint_regressor @ body.vertices.numpy()
    heights = _build(people) * float(np.ptp(body.vertices.numpy()[:, 1]) / _build(rest))
    known = np.isfinite(heights) & on_stage(rig.at(0), middle(people))
    if not known.any():
        raise InputError(
            f"{session.folder / 'session.toml'}: nothing gives the scale, and nobody is in full view. "
            "Add a taped distance between two cameras under [scale]."
        )
    if (scale := session.settings.scale) and scale.height_m:
        tallest = [heights[known & (time_s == each)].max() for each in np.unique(time_s[known])]
        return scale.height_m / float(np.median(tallest)), "height"
    return TYPICAL_HEIGHT_M / float(np.median(heights[known])), "estimate"


def _build(people: Array) -> Array:
    """The length from ankle to knee, hip and shoulder, which bending hardly changes."""
    chain = np.stack([people[..., indices(name), :] for name in ("ankle", "knee", "hip", "shoulder")], -2)
    return mean_known(length(np.diff(chain, axis=-2)).sum(-1), -1)


def gravity_up(session: Session, rig: Rig) -> Array | None:
    """By the cameras' accelerometers, if they agree with the pictures."""
    videos = [(mount, video) for mount in rig.mounts if isinstance(video := session.footage_of(mount), Video)]
    ups = np.reshape(
        [video.mode.up @ mount.cam_from_world[0, :3, :3] for mount, video in videos if video.mode.up], (-1, 3)
    )
    return unit(ups.mean(0)) if len(ups) and length(ups.mean(0)) > 0.99 else None


def levelled(rig: Rig, room: Array, people: Array, up: Array | None) -> tuple[Array, bool]:
    """The transform that puts z up and the floor at 0, under the cameras' aim, with x towards the first camera.

    The floor is a plane among the room's points [N, 3] if there is one, and else where the people [N, K, 3] stand.
    Also returns whether either was there.
    """
    cameras = rig.at(0)
    people = people[on_stage(cameras, middle(people))]
    aim, feet = aim_point(cameras), people[:, _FEET]
    spines = unit(mean_known(people[:, SHOULDERS], 1) - mean_known(feet, 1))
    rough = up_direction(cameras) if up is None else up
    if up is None and (upright := spines @ rough > 0.7).any():
        # Cameras on tripods have level rows, which settles what people who lean leave open.
        rows = np.array([camera.cam_from_world[0, :3] for camera in cameras])
        rough = np.median(spines[upright], 0)
        rows = rows[np.abs(rows @ rough) < 0.1]
        rough = unit(np.linalg.solve(np.eye(3) + 4 * rows.T @ rows, rough))
    soles = feet[np.arange(len(feet)), np.nan_to_num(feet @ rough, nan=np.inf).argmin(1)] - SOLE_M * rough
    soles = soles[np.isfinite(soles[:, 0])]
    centres = np.array([camera.centre for camera in cameras])
    # Whatever lies above the soles, or with nobody in view above the cameras, is furniture.
    highest = np.median(soles @ rough) + 0.25 if len(soles) else (centres @ rough).min()
    near = room[(length(room - aim) < 1.5 * length(centres - aim).max()) & (room @ rough < highest)]
    plane = _floor(near, rough)
    grounded = plane is not None or len(soles) > 0
    if plane is None or (len(soles) and abs(np.quantile((soles - plane[1]) @ plane[0], 0.3)) > 0.15):
        plane = _under(soles, rough, up is None) if len(soles) else (rough, aim - rough)
    normal, point = plane
    axes = frame_from(normal, centres[0] - aim)[:, [1, 2, 0]].T
    return rigid(axes, -axes @ (aim - normal * ((aim - point) @ normal))), grounded


def _floor(points: Array, up: Array) -> tuple[Array, Array] | None:
    """The normal, and a point, of the roughly level plane that holds the most points."""
    if len(points) < FEWEST_FLOOR_POINTS:
        return None
    corners = points[np.random.default_rng(0).integers(len(points), size=(TRIES, 3))]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    sample = points[:: 1 + len(points) // 3000]
    votes = (np.abs(sample @ normals.T - (normals * corners[:, 0]).sum(1)) < FLOOR_WITHIN_M).sum(0) * (
        np.abs(normals @ up) > 0.9
    )
    if votes.max() < FEWEST_FLOOR_POINTS:
        return None
    normal, point = normals[votes.argmax()], corners[votes.argmax(), 0]
    for reach_m in FLOOR_WITHIN_M * np.array([1, 1, 0.5]):
        if len(on := points[np.abs((points - point) @ normal) < reach_m]) > 2:
            normal, point = np.linalg.svd(on - on.mean(0), full_matrices=False)[2][2], on.mean(0)
    return normal * np.sign(normal @ up), point


def _under(soles: Array, up: Array, may_tilt: bool) -> tuple[Array, Array]:
    """The plane that most soles rest on. It tilts from `up` as far as their spread warrants."""
    point = soles[np.argsort(soles @ up)[len(soles) // 3]]
    for _ in range(5):
        weight = 1 / (1 + ((soles - point) @ up / SOLE_M) ** 2)
        point, across = np.average(soles, 0, weight), frame_from(up, np.eye(3)[np.abs(up).argmin()])[:, 1:]
        spread = ((soles - point) @ across).T * weight / weight.sum()
        tilt = np.linalg.solve(spread @ (soles - point) @ across + 0.5 * np.eye(2), spread @ ((soles - point) @ up))
        up = unit(up - may_tilt * across @ tilt)
    return up, point
