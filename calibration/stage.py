"""The calibration stage: a session in, and for each of its shots a rig that the footage bears out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base import InputError, Progress, silent
from ..base.native import workers
from ..capture import Session, Video
from ..geometry import Mount, Rig, length, turn_deg
from ..geometry.stage import aim_point
from ..perception import Networks
from .board import Pattern
from .given import given_lenses, given_rig, has_poses
from .lenses import AS_GIVEN, Start, same_shape, starting_lens
from .motion import later
from .moves import Sight, with_moves
from .shots import Timing, find_shots
from .sound import SOUND_M_S
from .survey import Survey, survey, with_glasses
from .trust import Verdict, anchored, verified
from .watch import Lookout
from .world import check_tape

_UNALIGNED = "is left out: its pictures could not be placed in the room. Let the wearer walk about and look round."


@dataclass(frozen=True, eq=False)
class Calibration:
    shots: list[Rig]
    method: str
    """What placed the cameras: calibration.toml, the COLMAP model, the room, the board or the people."""
    gaps_m: list[dict[str, float]]
    """For each shot, as `Verdict` has them."""
    notes: list[str]
    """What was adapted, repaired or left out, a line each."""

    @property
    def fullest(self) -> tuple[Rig, dict[str, float]]:
        """The usual shot that has the most cameras, and its gaps."""
        return max(zip(self.shots, self.gaps_m, strict=True), key=lambda each: len(each[0].mounts))


def calibrate(
    session: Session, networks: Callable[[], Networks] = Networks.load, progress: Progress = silent
) -> Calibration:
    """`networks` is called only if there are pictures to look at."""
    (given, starts, adapted), (timings, faults) = what_is_given(session), find_shots(session)
    notes, verdicts = [*session.faults, *faults, *adapted], []
    shots = [replace(_unplaced(session, each, starts, notes), shot=n) for n, each in enumerate(timings, 1)]
    if not (shots := [shot for shot in shots if len(shot.mounts) > 1]):
        raise InputError(notes[-1] if notes else f"{session.folder}: no two of these cameras recorded together.")

    def note(shot: Rig, lines: Sequence[str]) -> None:
        notes.extend(f"In shot {shot.shot}, {line}" if timings[1:] else line for line in lines)

    with workers() as pool:
        lookout = Lookout(session, networks, pool, progress)
        found = (
            with_glasses(Survey(given, "calibration.toml"), shots, lookout) if given else survey(shots, starts, lookout)
        )
        notes += [*found.notes, *(f"{name} {_UNALIGNED}" for name in session.glasses if name not in found.worn.names)]
        shots = _followed(found, shots, lookout, note)
        for shot in shots if found.method == "the room" else anchored(shots, lookout):
            try:
                verdicts.append(_checked(found, shot, timings[shot.shot - 1], lookout))
                note(shot, verdicts[-1].notes)
            except InputError as error:
                notes.append(f"{error}{' That shot is left out.' * (len(timings) > 1)}")
    if not verdicts:
        raise InputError(notes[-1])
    if found.rig.scale == "estimate":
        notes.append("The scale is estimated from typical stature. For true metres, add [scale] to session.toml.")
    verdicts.sort(key=lambda each: each.rig.shot)
    return Calibration([each.rig for each in verdicts], found.method, [each.gaps_m for each in verdicts], notes)


def what_is_given(session: Session) -> tuple[Rig | None, dict[str, Start], list[str]]:
    """The rig if there is one, each camera's lens, and what was adapted. It refuses bad files before any long work."""
    given, notes = given_rig(session) if has_poses(session) else (None, [])
    known = {mount.name: mount.lens for mount in given.mounts} if given else given_lenses(session)
    starts = {camera: Start(lens, AS_GIVEN) for camera, lens in known.items()} or {
        camera: starting_lens(session, video)
        for camera in session.recordings
        if isinstance(video := session.longest(camera), Video)
    }
    if not given:
        check_tape(session, list(starts))
    if session.settings.board:
        Pattern(session, session.settings.board)
    return given, starts, notes


def _unplaced(session: Session, timings: dict[str, Timing], starts: dict[str, Start], notes: list[str]) -> Rig:
    """A shot's cameras with their clocks and lenses, all at the origin."""
    mounts = []
    for camera in filter(starts.__contains__, timings):
        mount = Mount(camera, starts[camera].lens, np.eye(4)[None], **vars(timings[camera]))
        if isinstance(video := session.footage_of(mount), Video):
            usual = session.longest(camera)
            other_field = isinstance(usual, Video) and video.mode.field != usual.mode.field
            if other_field or not same_shape(video.size, mount.lens.size):
                notes.append(
                    f"{video.path}: is left out: its lens mode is not that of {usual.path.name}. "
                    "Give it a session of its own."
                )
                continue
            mount = replace(mount, lens=mount.lens.resized(video.size), readout_s=_readout(session, video))
        mounts.append(mount)
    return Rig(tuple(mounts))


def _readout(session: Session, video: Video) -> tuple[float, float]:
    """A file that asks to be shown turned has its sensor's rows turned with it."""
    turns = video.parts[0].quarter_turns
    seconds = (abs(video.mode.readout_s) if turns else video.mode.readout_s) or session.settings.readout_s or 0.0
    return ((0.0, seconds), (seconds, 0.0), (0.0, -seconds), (-seconds, 0.0))[turns]


def _followed(
    found: Survey, shots: list[Rig], lookout: Lookout, note: Callable[[Rig, Sequence[str]], None]
) -> list[Rig]:
    """The shots with the survey's cameras and their bumps, the survey's own shot first."""
    sights: dict[str, Sight] = {}

    def follow(mount: Mount) -> Mount | str:
        if not isinstance(video := lookout.session.footage_of(mount), Video):
            return mount
        try:
            moved, sight = with_moves(mount, video, sights.get(mount.name))
        except InputError as error:
            return f"{mount.name} is left out: {error}"
        sights.setdefault(mount.name, sight)
        return moved or f"{mount.name} is left out: it keeps moving. Fix it to a tripod."

    followed = []
    for shot in sorted(shots, key=lambda shot: shot.shot != found.shot):
        rig = found.applied(shot)
        results = list(lookout.pool.map(follow, [later(each, _travel_s(each, rig, found)) for each in rig.mounts]))
        note(shot, [each for each in results if isinstance(each, str)])
        followed.append(replace(rig, mounts=tuple(each for each in results if isinstance(each, Mount))))
    return [rig for rig in followed if len(rig.mounts) > 1]


def _checked(found: Survey, rig: Rig, timings: dict[str, Timing], lookout: Lookout) -> Verdict:
    placed = {mount.name: mount for mount in found.rig.mounts}
    turns = [line for mount in rig.mounts if mount.name in placed for line in _turns(placed[mount.name], mount)]
    verdict = verified(rig, lookout, set(rig.names) - set(placed), found.method == "the people")
    worn = [mount.reclocked(timings[mount.name].clock) for mount in found.worn.mounts if mount.name in timings]
    mounts = (*verdict.rig.mounts, *(later(mount, _travel_s(mount, rig, found)) for mount in worn))
    early_s = -min(mount.clock.offset_s for mount in verdict.rig.mounts)
    # The shot keeps the clock that `check` shows, unless motion has changed it.
    early_s = early_s if any(mount.clock.by == "motion" for mount in mounts) else max(0, early_s)
    return Verdict(
        replace(rig, mounts=tuple(later(each, early_s) for each in mounts)), verdict.gaps_m, turns + verdict.notes
    )


def _travel_s(mount: Mount, shot: Rig, found: Survey) -> float:
    """How much later than the shot's first camera it hears a sound from where the cameras aim. Glasses are there."""
    away_m = length(found.rig.centres - aim_point(found.rig.at(0)))
    by_name = dict(zip(found.rig.names, away_m, strict=True)) | dict.fromkeys(found.worn.names, 0.0)
    first = min(shot.mounts, key=lambda each: each.clock.offset_s)
    own_m, first_m = (by_name.get(each.name, np.median(away_m)) for each in (mount, first))
    return float(own_m - first_m) / SOUND_M_S if mount.clock.by == "sound" else 0.0


def _turns(calibrated: Mount, mount: Mount) -> list[str]:
    poses = mount.cam_from_world
    if len(poses) > 1:
        degrees = turn_deg(poses, poses[:1]).max()
        return [
            f"{mount.name} was turned by {degrees:.1f} degrees at {mount.key_time_s[1]:.2f} s, which is allowed for."
        ]
    degrees = turn_deg(calibrated.cam_from_world[0], poses[0])
    return [f"{mount.name} is turned by {degrees:.1f} degrees from its calibration, which is allowed for."] * int(
        degrees > 0.01
    )
