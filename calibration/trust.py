"""Hold a shot's rig against the people in it. A camera that disagrees is placed again, or left out."""

from dataclasses import dataclass, replace

import numpy as np

from ..base import Array, InputError
from ..geometry import Mount, Rig, length, turn_deg
from ..geometry.association import FAR_M
from ..geometry.skeleton import median_known
from .evidence import Hearsay, gap_m, gaps_m, hearsay, resected
from .motion import contradicted, finely_synced, roughly_synced, searched
from .watch import Lookout, Watch

DOUBTED_M = (0.06, 0.09)
"""A camera is doubted at twice the usual gap, but never below the first of these, and always above the second."""
HOPELESS_M = 0.15
"""Right cameras reach 0.09 m when people in the same kit are in a clinch throughout."""
NUDGE_M = 0.5
BETTER = 0.5
"""A repair has to bring the gap down to this share."""
LIKELIER = 0.9
"""Of two explanations, the less expected has to bring it down to this share."""
SUSPECT_ERRORS = 3.0
"""A clock that a glance puts this many standard errors off gets a closer look."""


@dataclass(frozen=True, eq=False)
class Verdict:
    rig: Rig
    gaps_m: dict[str, float]
    """How far each camera's rays miss the people whom the others place. NaN where there was nobody to tell by."""
    notes: list[str]


def verified(rig: Rig, lookout: Lookout, unplaced: set[str], fitted: bool) -> Verdict:
    """`unplaced` are the cameras whose poses are not known at all; `fitted`, whether people gave the others'."""
    by = {mount.clock.by for mount in rig.mounts}
    closely = bool(unplaced or fitted or by not in ({"sound"}, {"assumed"}))
    watch = lookout.watch(rig) if closely else lookout.glance(rig)
    gaps = gaps_m(watch, rig)
    if not (closely or _doubted(gaps).any() or contradicted(rig, watch, SUSPECT_ERRORS).any()):
        return Verdict(rig, dict(zip(rig.names, gaps.tolist(), strict=True)), [])

    watch, notes = lookout.watch(rig), []
    if _doubted(gaps_m(watch, rig)).any() or contradicted(rig, watch).any():
        rig = _retimed(rig, watch)
    heard = hearsay(watch.to_fit, rig)
    for name in sorted(rig.names, key=lambda name: name not in unplaced):
        view = rig.names.index(name)
        if repaired := _repaired(rig, view, watch, heard, name in unplaced):
            notes += [] if name in unplaced else [_repair_note(rig.mounts[view], repaired)]
            rig, unplaced = rig.with_mount(view, repaired), unplaced - {name}
            heard, fitted = hearsay(watch.to_fit, rig), True
    rig = finely_synced(rig, watch)

    gaps = gaps_m(watch.held_out if fitted else watch, rig)
    usual = float(median_known(gaps, 0))
    wrong = (gaps > max(HOPELESS_M, 3 * usual)) | np.isin(rig.names, list(unplaced))
    if usual > HOPELESS_M or (~wrong).sum() < 2:
        raise InputError(
            f"{lookout.session.footage_of(rig.mounts[0]).path}: the cameras that filmed with it do not agree on where "
            "the people are. Check that the calibration belongs to this footage, and that all recorded together."
        )
    notes += [
        f"{name} is left out: it does not see the people where the others do. Check its lens mode, its calibration, "
        "and that it recorded with them."
        for name in np.array(rig.names)[wrong]
    ]
    return Verdict(
        rig.select(np.array(rig.names)[~wrong].tolist()), dict(zip(rig.names, gaps.tolist(), strict=True)), notes
    )


def _retimed(rig: Rig, watch: Watch) -> Rig:
    """Other clocks stand only if they clear doubts, since a camera that is out of place may fit another time better."""
    options = [rig, *(searched(each, watch.held_out) for each in (rig, roughly_synced(rig, watch)))]
    gaps = np.array([gaps_m(watch.to_fit, each) for each in options])
    totals = np.nan_to_num(gaps[:, np.isfinite(gaps).any(0)], nan=FAR_M).sum(1)
    best = int(totals.argmin())
    clears = _doubted(gaps[best]).sum() < max(1, _doubted(gaps[0]).sum())
    return options[best] if clears and totals[best] < LIKELIER * totals[0] else rig


def _doubted(gaps: Array) -> Array:
    return gaps > np.clip(2 * np.nan_to_num(median_known(gaps, 0)), *DOUBTED_M)


def anchored(shots: list[Rig], lookout: Lookout) -> list[Rig]:
    """A calibration may have been made before a camera turned or after. The people tell which of its poses it was."""
    for name in dict.fromkeys(name for shot in shots for name in shot.names):
        views = {n: shot.names.index(name) for n, shot in enumerate(shots) if name in shot.names}
        poses = np.concatenate([shots[n].mounts[view].cam_from_world[[0, -1]] for n, view in views.items()])
        others = [pose for pose in np.unique(poses, axis=0) if not np.array_equal(pose, poses[0])]
        options = [shots, *(_rebased(shots, views, np.linalg.inv(pose) @ poses[0]) for pose in others)]
        gaps = [
            np.nansum([gaps_m(lookout.glance(each[n]), each[n])[view] for n, view in views.items()])
            for each in (options if others else ())
        ]
        shots = options[int(np.argmin(gaps))] if others and min(gaps) < LIKELIER * gaps[0] else shots
    return shots


def _rebased(shots: list[Rig], views: dict[int, int], change: Array) -> list[Rig]:
    return [
        shot.with_mount(views[n], shot.mounts[views[n]].moved(np.linalg.inv(change))) if n in views else shot
        for n, shot in enumerate(shots)
    ]


def _repaired(rig: Rig, view: int, watch: Watch, heard: list[list[Hearsay]], unplaced: bool) -> Mount | None:
    """The camera placed by the people, in each stretch between its moves where that is clearly better."""
    mount = rig.mounts[view]
    gaps, poses = np.array([gap_m(each) for each in heard]), mount.cam_from_world.copy()
    stretch_of_key = np.append(0, np.cumsum(np.abs(np.diff(poses, axis=0)).max((1, 2)) > 0))
    for stretch in np.unique(stretch_of_key):

        def within(time_s: float, stretch: int = stretch) -> bool:
            return stretch_of_key[min(np.searchsorted(mount.key_time_s, time_s), len(stretch_of_key) - 1)] == stretch

        own = [each for each in heard[view] if within(each.time_s)]
        gaps[view] = gap_m(own)
        if not (unplaced or _doubted(gaps)[view]):
            continue
        if (pose := resected(mount, watch, [(each.time_s, each.people) for each in own])) is None:
            continue
        # At a wrong time, a dance that goes round fits a camera that stands somewhere else.
        if not (unplaced or mount.clock.by == "sound") and _apart_m(pose, poses).min() > NUDGE_M:
            continue
        tried = np.where((stretch_of_key == stretch)[:, None, None], pose, poses)
        before, after = (
            gap_m([each for each in hearsay(watch.held_out, option)[view] if within(each.time_s)])
            for option in (rig, rig.with_mount(view, replace(mount, cam_from_world=tried)))
        )
        poses = tried if after < min(BETTER * before, DOUBTED_M[0]) else poses
    return None if np.array_equal(poses, mount.cam_from_world) else replace(mount, cam_from_world=poses)


def _apart_m(a: Array, b: Array) -> Array:
    return length(np.linalg.inv(a)[..., :3, 3] - np.linalg.inv(b)[..., :3, 3])


def _repair_note(old: Mount, new: Mount) -> str:
    moved_m = _apart_m(old.cam_from_world, new.cam_from_world).max()
    return (
        f"{old.name} was {turn_deg(old.cam_from_world, new.cam_from_world).max():.1f} degrees and {moved_m:.2f} m "
        "from its calibration, and was placed again by the people."
    )
