"""Follow people through video: find them where they are clearest, and run the loop from there both ways in time."""

from collections.abc import Sequence
from contextlib import closing

from ..base import Progress
from ..base.native import workers
from ..body import default_body
from ..capture import Take
from ..geometry import Rig
from ..perception import Networks
from .association import apart_m
from .loop import Loop
from .person import Person
from .scout import Find, scout
from .trail import LOST_AFTER_S, SAME_PLACE_M, Sample, Trail

NEARLY_BEST = 0.85
KNOWN_M = 0.3


def follow_video(take: Take, rig: Rig, networks: Networks, progress: Progress) -> list[Trail]:
    model = default_body(progress)
    known: list[Person] = []
    with workers() as pool:
        for find in _clearest_first(scout(take, rig, networks, pool, progress)):
            people = [Person(model, sample) for sample in find.people if _gap_m(sample, known, find.tick) > KNOWN_M]
            if not people:
                continue
            loop = Loop(take, rig, model, networks, pool, list(known))
            with closing(take.pictures([find.tick], pool)) as pictures:
                loop.start(people, find.tick, next(pictures))
            people = _still_there(people, known, find.tick)
            _follow(loop, people, find.tick, range(find.tick + 1, len(take.time_s)), progress)
            _follow(loop, people, find.tick, range(find.tick - 1, -1, -1), progress)
            for person in people:
                person.trail.trim()
                person.trail.colours = person.palette.shares
            known += people
    return [person.trail for person in known]


def _clearest_first(finds: list[Find]) -> list[Find]:
    """Among the clearest the earliest comes first, since video decodes faster forwards."""
    enough = NEARLY_BEST * max(find.clarity for find in finds)
    return sorted(finds, key=lambda find: (-min(find.clarity, enough), find.tick))


def _follow(loop: Loop, people: Sequence[Person], start: int, ticks: range, progress: Progress) -> None:
    take = loop.take
    for person in people:
        person.resume(start, take.step_s)
    with closing(take.pictures(ticks, loop.pool)) as stream:
        for tick, pictures in zip(ticks, stream, strict=True):
            if not people:
                return
            loop.step(people, tick, pictures, ticks.step)
            progress("Tracking", len(people[0].trail.samples), len(take.time_s))
            people = _still_there(people, loop.others, tick)


def _still_there(people: Sequence[Person], others: Sequence[Person], tick: int) -> list[Person]:
    """Without those who are lost, and those who have turned out to be someone already followed."""
    kept: list[Person] = []
    for person in people:
        if _gap_m(person.trail.samples[tick], [*others, *kept], tick) < SAME_PLACE_M:
            del person.trail.samples[tick]
        elif person.unseen_s < LOST_AFTER_S:
            kept.append(person)
    return kept


def _gap_m(sample: Sample, people: Sequence[Person], tick: int) -> float:
    there = [person.trail.samples[tick] for person in people if tick in person.trail.samples]
    return min((float(apart_m(sample.keypoints, other.keypoints)) for other in there), default=float("inf"))
