"""Follow people through video: find them where they are clearest, and run the loop from there both ways in time."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from ..base import Array, Progress
from ..base.native import workers
from ..body import default_body
from ..capture import Take
from ..geometry.association import apart_m, novelty
from ..perception import Networks
from .loop import Loop
from .person import Person
from .scout import NEW, Find, Scout
from .subjects import in_contact
from .trail import LOST_AFTER_S, SAME_PLACE_M, Trail
from .worn import annotate_worn_views

NEARLY_BEST = 0.93


def follow_video(whole: Take, networks: Networks, progress: Progress) -> list[Trail]:
    model, take = default_body(progress), whole.fixed
    known: list[Person] = []

    def take_up(find: Find) -> None:
        there = _keypoints(known, find.tick)
        people = [Person(model, sample) for sample in find.people if novelty(sample.keypoints, there) > NEW]
        if not people:
            return
        loop = Loop(scout, list(known))
        with closing(take.pictures([find.tick], pool)) as pictures:
            people = loop.start(people, find.tick, next(pictures))
        people = [each for each in _still_there(people, known, find.tick) if each.trail.samples[find.tick].seen]
        _follow(loop, people, find.tick, range(find.tick + 1, len(take.time_s)), progress)
        _follow(loop, people, find.tick, range(find.tick - 1, -1, -1), progress)
        known.extend(people)
        for person in known:
            person.trail.trim()
            person.trail.colours = person.palette.shares

    with workers() as pool:
        scout = Scout(take, networks, pool, progress)
        finds = scout.survey()
        for find in _clearest_first(finds):
            take_up(find)
        # Someone who is under a partner from first to last shows only once the partner is known.
        if 0 < len(known) < max(2, len(take.subjects)) and any(find.harder for find in finds):
            for find in _clearest_first(scout.look_behind(known)):
                take_up(find)
    annotate_worn_views(known, whole)
    return [person.trail for person in known]


def _clearest_first(finds: list[Find]) -> list[Find]:
    """Among the clearest the earliest comes first, since video decodes faster forwards."""
    enough = NEARLY_BEST * max(find.clarity for find in finds)
    return sorted(finds, key=lambda find: (-min(find.clarity, enough), find.tick))


def _follow(loop: Loop, newcomers: Sequence[Person], start: int, ticks: range, progress: Progress) -> None:
    """Follow the newcomers until they are lost. Known people whom they touch are tracked again, together with them."""
    take, partners = loop.take, []
    for person in newcomers:
        person.resume(start, take.step_s)
    with closing(take.pictures(ticks, loop.pool)) as stream:
        for tick in ticks:
            if not newcomers:
                return
            last = tick - ticks.step
            for other in loop.others:
                if other not in partners and other.at(last) and other.at(tick) and _touches(other, newcomers, last):
                    other.resume(last, take.step_s)
                    partners.append(other)
            loop.step([*partners, *newcomers], tick, next(stream), ticks.step)
            progress("Tracking", len(newcomers[0].trail.samples), len(take.time_s))
            partners = [other for other in partners if other.unseen_s < LOST_AFTER_S and other.at(tick + ticks.step)]
            newcomers = _still_there(newcomers, loop.others, tick)


def _touches(person: Person, others: Sequence[Person], tick: int) -> bool:
    return bool(in_contact(np.array(_keypoints([person, *others], tick))[None])[0, 0])


def _still_there(people: Sequence[Person], others: Sequence[Person], tick: int) -> list[Person]:
    """Without those who are lost, and those who have turned out to be someone already followed."""
    kept: list[Person] = []
    for person in people:
        keypoints = person.trail.samples[tick].keypoints
        if any(apart_m(keypoints, other) < SAME_PLACE_M for other in _keypoints([*others, *kept], tick)):
            del person.trail.samples[tick]
        elif person.unseen_s < LOST_AFTER_S:
            kept.append(person)
    return kept


def _keypoints(people: Sequence[Person], tick: int) -> list[Array]:
    return [person.trail.samples[tick].keypoints for person in people if tick in person.trail.samples]
