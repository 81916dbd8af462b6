"""Which recordings were filmed together, and roughly when: by their sound, their timecode, or their order."""

from dataclasses import dataclass, replace

import numpy as np

from ..base import InputError
from ..capture import Footage, Session, Video
from ..geometry import Clock
from .groups import Group, Key, fits, heard_together, in_order, overlap_s, timecode_lag_s


@dataclass(frozen=True)
class Timing:
    """One camera's part in a shot. `Mount` describes the fields."""

    clock: Clock
    recordings: tuple[tuple[int, float], ...]


def find_shots(session: Session) -> tuple[list[dict[str, Timing]], list[str]]:
    """Each shot's cameras, and a line for each recording that is in doubt or belongs to none.

    Cameras that were not chosen count too, so that a shot keeps its number and its clock.
    """
    standing = {(camera, n): each for camera, own in session.every_camera.items() for n, each in enumerate(own)}
    footage = standing | {(name, 0): glasses.video for name, glasses in session.glasses.items()}

    def shared(groups: list[Group]) -> list[Group]:
        return [group for group in groups if len({camera for camera, _ in group.keys() & standing}) > 1]

    groups = shared(heard_together(footage))
    for place in (_by_timecode, _by_order):
        for key in [key for key in standing if not any(key in group for group in groups)]:
            place(key, groups, footage)
        groups = shared(groups)
    used, faults = [*session.recordings, *session.glasses], []
    for key in (key for key in footage if key[0] in used):
        group = next((group for group in groups if key in group), None)
        if group is None:
            faults.append(
                f"{footage[key].path}: is left out, since it overlaps no other camera in time. "
                "Let all cameras record together, with sound, and clap once they do."
            )
        elif group[key].by != "sound" and _should_have_heard(key, group, footage):
            faults.append(
                f"{footage[key].path}: its sound matches no other camera's, so only motion can place it in time. "
                "Check that it was filmed with them."
            )
    if not groups:
        raise InputError([*session.faults, *faults][0])
    counts = {camera: len(own) for camera, own in session.every_camera.items()}
    groups.sort(key=lambda group: np.mean([(n + 0.5) / counts[camera] for camera, n in group if camera in counts]))
    return [_timings(group, used) for group in groups], faults


def _should_have_heard(key: Key, group: Group, footage: dict[Key, Footage]) -> bool:
    return (
        isinstance(video := footage[key], Video)
        and video.has_sound
        and any(each.by == "sound" for each in group.values())
    )


def _by_timecode(key: Key, groups: list[Group], footage: dict[Key, Footage]) -> None:
    for group in groups:
        for other, clock in group.items():
            if (lag_s := timecode_lag_s(footage[other], footage[key])) is not None:
                placed = {key: Clock(clock.offset_s + lag_s, by="timecode")}
                if overlap_s(group | placed, key, other, footage) > 0 and fits(placed, group, footage):
                    group |= placed
                    return
    groups.append({key: Clock(by="timecode")})


def _by_order(key: Key, groups: list[Group], footage: dict[Key, Footage]) -> None:
    """Of cameras that made equally many recordings, the nth are taken to start together until motion says more."""
    heard = any(name == key[0] and clock.by == "sound" for group in groups for (name, _), clock in group.items())
    for group in groups:
        # Sound rules a shot out if the microphone is known to work, or if timecode says so too.
        timed = any(timecode_lag_s(footage[other], footage[key]) is not None for other in group)
        if (heard or timed) and _should_have_heard(key, group, footage):
            continue
        alike = [clock.offset_s for other, clock in group.items() if in_order(key, other, footage)]
        if alike and all(name != key[0] for name, _ in group):
            group[key] = Clock(float(np.median(alike)))
            return
    groups.append({key: Clock()})


def _timings(group: Group, cameras: list[str]) -> dict[str, Timing]:
    start_s, timings = min(clock.offset_s for clock in group.values()), {}
    for camera in cameras:
        if own := sorted((n, clock) for (name, n), clock in group.items() if name == camera):
            first = own[0][1]
            starts = tuple((n, (clock.offset_s - first.offset_s) / first.rate) for n, clock in own)
            timings[camera] = Timing(replace(first, offset_s=first.offset_s - start_s), starts)
    return timings
