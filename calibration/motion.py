"""Clocks from the people's motion: roughly by how they rise and fall, and finely by where their rays meet."""

from dataclasses import replace

import numpy as np

from ..base import Array
from ..geometry import Clock, Mount, Rig, length, ray_distance
from ..geometry.rig import Sync
from ..geometry.skeleton import KEYPOINTS, LIMB_JOINTS, MIRROR, mean_known
from .bundle import Freedom, Seen, adjust
from .evidence import gaps_m, people_in
from .lags import likely_lags, overlaid
from .watch import INSTANT_HZ, Burst, Watch

SIGNAL_HZ = 30
CONTRADICTS_S, CONTRADICTS_ERRORS = 0.02, 6.0
"""A clock is wrong if motion puts it further off than this time, and than this many standard errors."""
ROUNDS = 4
MEET_M, CLEAR_GAIN = 0.1, 1.2


def roughly_synced(rig: Rig, watch: Watch) -> Rig:
    """Within a frame or two, with no use of where the cameras stand. If only some were heard, those stay."""
    signals = {mount.name: found for mount in rig.mounts if (found := _rising(watch.bursts[mount.name]))}
    seeing = [mount for mount in rig.mounts if mount.name in signals]
    heard = [mount for mount in seeing if mount.clock.by == "sound"]
    settled = (
        heard if 0 < len(heard) < len(seeing) else sorted(seeing, key=lambda each: -len(signals[each.name][0]))[:1]
    )
    starts = {mount.name: round(SIGNAL_HZ * mount.clock.offset_s) + signals[mount.name][1] for mount in settled}
    loose = [(view, mount) for view, mount in enumerate(rig.mounts) if mount in seeing and mount not in settled]
    for view, mount in 2 * loose:  # The second time, each is held against all the others.
        others = {name: start for name, start in starts.items() if name != mount.name}
        total, first = overlaid([signals[name][0] for name in others], list(others.values()))
        signal, own = signals[mount.name]
        for _, lag in likely_lags(total, signal, len(signal) // 3, 1):
            starts[mount.name] = first + lag
            rig = rig.with_mount(view, mount.reclocked(Clock((first + lag - own) / SIGNAL_HZ, by="motion")))
    return rig


def _rising(bursts: list[Burst]) -> tuple[Array, int] | None:
    """How fast each point rises, for its owner's size and summed over owners, and the first sample's number."""
    parts, starts = [], []
    for burst in bursts:
        ticks = np.arange(np.ceil(SIGNAL_HZ * burst.time_s[0]), SIGNAL_HZ * burst.time_s[-1]).astype(int)
        if len(ticks) and burst.poses[..., 2].any():
            poses, speed = map(np.array, zip(*(burst.at(tick / SIGNAL_HZ) for tick in ticks), strict=True))
            size = mean_known(length(poses[..., :2] - mean_known(poses[..., :2], 2)[:, :, None]), 2)[..., None]
            part = np.nansum(poses[..., 2] * np.tanh(speed[..., 1] / np.maximum(size, 1)), 1)
            parts.append(part + part[:, MIRROR] if part.shape[1] == len(KEYPOINTS) else part)
            starts.append(int(ticks[0]))
    if not parts:
        return None
    signal, start = overlaid(parts, starts)
    return (signal - signal.mean(0)) / (signal.std() + 1e-9), start


def searched(rig: Rig, watch: Watch) -> Rig:
    """Each camera at the time at which its rays best meet the people of the others.

    A dance rises and falls alike in every bar, but it does so in another place.
    """
    unheard = [view for view, mount in enumerate(rig.mounts) if mount.clock.by != "sound"]
    for _ in range(2 if len(rig.mounts) > 2 else 0):
        before = rig
        for view in sorted(unheard or range(len(rig.mounts)), key=np.nan_to_num(-gaps_m(watch, rig)).__getitem__):
            mount = rig.mounts[view]
            others = people_in(watch, rig.select([name for name in rig.names if name != mount.name]))
            if abs(late_s := _best_lag_s(mount, watch, others)) > 1.5 / INSTANT_HZ:
                rig = rig.with_mount(view, later(mount, late_s, "motion"))
        if rig is before:
            break
    return rig


def _best_lag_s(mount: Mount, watch: Watch, others: Seen) -> float:
    theirs, lags, scores = np.round(INSTANT_HZ * others.time_s).astype(int), [], []
    for tick in watch.ticks(mount) if len(theirs) else ():
        poses, camera = watch.at(mount, tick / INSTANT_HZ)[0][:, LIMB_JOINTS], mount.at(tick / INSTANT_HZ)
        apart_m = ray_distance(camera.centre, camera.rays(poses[:, None, :, :2]), others.points[:, LIMB_JOINTS])
        meeting = np.nan_to_num(1 - apart_m / MEET_M).clip(0).mean(-1).max(0, initial=0)
        lags.append(theirs - tick)
        scores.append(meeting)
    if not lags:
        return 0.0
    lag, which, counts = np.unique(np.concatenate(lags), return_inverse=True, return_counts=True)
    score = np.bincount(which, np.concatenate(scores) - np.mean(scores)) / np.sqrt(counts)
    # Only a clear gain moves a clock, since people who stand still fit at any time.
    best, now = int(score.argmax()), score[np.abs(lag) <= 1].max(initial=-np.inf)
    return float(lag[best] / INSTANT_HZ) if score[best] > CLEAR_GAIN * now else 0.0


def contradicted(rig: Rig, watch: Watch, errors: float = CONTRADICTS_ERRORS) -> Array:
    """[C]: the clocks that the people's motion shows to be wrong."""
    late_s, error_s = _lateness(rig, watch)
    return np.abs(late_s - np.median(late_s)) > np.maximum(CONTRADICTS_S, errors * error_s)


def finely_synced(rig: Rig, watch: Watch) -> Rig:
    """To a few milliseconds. A clock that was heard, or taken to be in step, moves only if it is contradicted."""
    by, wrong = np.array([mount.clock.by for mount in rig.mounts]), contradicted(rig, watch)
    loose = wrong | np.isin(by, ["timecode", "motion"])
    loose |= (by == "assumed") & (loose.any() or (by == "sound").any())
    for _ in range(ROUNDS if loose.any() else 0):
        late_s = _lateness(rig, watch)[0]
        late_s = late_s - np.median(late_s if loose.all() else late_s[~loose])
        mounts = (
            later(each, late, "motion") if moves else each
            for each, late, moves in zip(rig.mounts, late_s, loose, strict=True)
        )
        rig = replace(rig, mounts=tuple(mounts))
    return rig


def later(mount: Mount, by_s: float, by: Sync | None = None) -> Mount:
    return mount.reclocked(Clock(mount.clock.offset_s + float(by_s), mount.clock.rate, by or mount.clock.by))


def _lateness(rig: Rig, watch: Watch) -> tuple[Array, Array]:
    """Each camera may turn a little too, so that an error of its aim is not taken for one of its clock."""
    seen = people_in(watch, rig).apart()
    if not len(seen.time_s):
        return np.zeros(len(rig.mounts)), np.ones(len(rig.mounts))
    found = adjust(rig, seen, Freedom(pose=0.003, clock_s=0.1))
    return found.late_s, found.late_error_s
