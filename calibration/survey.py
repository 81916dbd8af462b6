"""Where the cameras stand, by the best evidence that a session has. It is found once, and serves every shot."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..base import Array, InputError
from ..capture import Session, Video
from ..capture.session import named
from ..geometry import Rig, procrustes, transform
from ..geometry.stage import rig_radius
from .board import Pattern, rig_from_board, watch_board
from .colmap import run_colmap
from .evidence import mean_gap_m, people_in
from .given import fitted_to
from .glasses import aligned, glasses_source, glasses_up
from .lenses import AS_GIVEN, Start
from .motion import roughly_synced
from .moves import sample_frames
from .people import rig_from_people
from .sfm import Source, reconstruct, scan_sources
from .watch import Lookout, Watch
from .world import by_stature, gravity_up, levelled, taped

RADII_M = (3.5, 2.0, 6.0, 10.0)
"""Sizes at which a rig of unknown scale is tried, until its people come out about as large as people are."""
FEWEST_POINTS = 100
"""With fewer, standing cameras that COLMAP has joined up by themselves are not to be believed."""


@dataclass(frozen=True, eq=False)
class Survey:
    rig: Rig
    """The cameras that could be placed. Their clocks mean nothing."""
    method: str
    room: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """[N, 3], points on the walls and the floor."""
    worn: Rig = field(default_factory=lambda: Rig(()))
    """The glasses that could be placed, keyed in their source time."""
    notes: tuple[str, ...] = ()
    shot: int = 1
    """The shot in which the cameras stood like this. One that is not in it stood so in the first that it is in."""

    def applied(self, shot: Rig) -> Rig:
        """The shot with these poses and lenses."""
        placed = {mount.name: mount for mount in self.rig.mounts}
        mounts = (
            replace(mount, lens=found.lens.resized(mount.lens.size), cam_from_world=found.cam_from_world[:1])
            if (found := placed.get(mount.name))
            else mount
            for mount in shot.mounts
        )
        return Rig(tuple(mounts), self.rig.scale, shot.shot)

    def moved(self, new_from_old: Array) -> "Survey":
        rig, worn = (each.moved(new_from_old) for each in (self.rig, self.worn))
        return replace(self, rig=rig, worn=worn, room=transform(new_from_old, self.room))

    def scaled(self, factor: float) -> "Survey":
        return self.moved(np.diag([factor, factor, factor, 1]))


def survey(shots: Sequence[Rig], starts: dict[str, Start], lookout: Lookout) -> Survey:
    """In metres, with z up from the floor."""
    session = lookout.session
    main = max(shots, key=lambda shot: (len(shot.mounts), np.ptp(lookout.span(shot))))
    found = _from_model(session, shots)
    if isinstance(session.footage[0], Video):
        found = found or _from_board(shots, starts, lookout) or by_sfm(shots, starts, lookout)
    unaided = found and found.method == "the room" and not (session.scan or session.photos or session.glasses)
    if found is None or (unaided and len(found.rig.mounts) < len(main.mounts)):
        failed = "The scan of the room could not be used. Walk more slowly, in good light, past things with texture."
        found = replace(
            _from_people(main, starts, lookout),
            shot=main.shot,
            notes=(failed,) if session.scan or session.photos else (),
        )
    found = found if found.method == "the room" else with_glasses(found, shots, lookout)

    main = main.select([name for name in main.names if name in found.rig.names])
    heard = all(mount.clock.by == "sound" for mount in main.mounts)
    metres = taped(session, found.rig)
    if metres:
        found = replace(found, rig=replace(found.rig, scale="tape")).scaled(metres)
    metric = found.rig.scale in ("tape", "board", "aria")
    watch = lookout.glance(main) if heard and metric else lookout.watch(main)
    sizes = [found] if metric or found.method == "the people" else _sizes(found)
    options = [(size, size.applied(shot)) for size in sizes for shot in _timings(main, watch)]
    found, main = max(options, key=lambda option: (people_in(watch.held_out, option[1]).weight > 0).sum())
    seen = people_in(watch, main)
    people = seen.points
    if not metric:
        metres, kind = by_stature(session, main, seen.time_s, people)
        found, people = replace(found, rig=replace(found.rig, scale=kind)).scaled(metres), metres * people
    ups = [glasses_up(mount, session.glasses[mount.name]) for mount in found.worn.mounts]
    level, grounded = levelled(found.rig, found.room, people, ups[0] if ups else gravity_up(session, main))
    guess = "Neither the floor nor anyone's feet are in view, so up and the height of the floor are guesses."
    return replace(found.moved(level), notes=found.notes + (() if grounded else (guess,)))


def with_glasses(found: Survey, shots: Sequence[Rig], lookout: Lookout) -> Survey:
    """A rig that was not found by SfM, with the glasses brought into its world by way of SfM."""
    if not lookout.session.glasses:
        return found
    shots = [
        shot.select([name for name in shot.names if name in found.rig.names]) for shot in map(found.applied, shots)
    ]
    other = by_sfm(shots, {mount.name: Start(mount.lens, AS_GIVEN) for mount in found.rig.mounts}, lookout)
    if other is None or len(other.rig.mounts) < 3:
        return found
    move = procrustes(other.rig.centres, found.rig.select(other.rig.names).centres)
    found = replace(found, worn=other.worn.moved(move))
    if other.rig.scale == "aria" and found.method in ("the COLMAP model", "the people"):
        return replace(found, rig=replace(found.rig, scale="aria")).scaled(1 / np.cbrt(np.linalg.det(move)))
    return found


def _timings(shot: Rig, watch: Watch) -> list[Rig]:
    return [shot] if all(mount.clock.by == "sound" for mount in shot.mounts) else [shot, roughly_synced(shot, watch)]


def _sizes(found: Survey) -> list[Survey]:
    return [found.scaled(each / rig_radius(found.rig.at(0))) for each in RADII_M]


def _firsts(shots: Sequence[Rig]) -> Rig:
    """Each camera as in the first shot that it filmed."""
    return Rig(tuple({mount.name: mount for shot in reversed(shots) for mount in shot.mounts}.values()))


def _from_model(session: Session, shots: Sequence[Rig]) -> Survey | None:
    folder = named(session.folder, "colmap")
    if not folder.is_dir():
        return None
    index = min(folder.rglob("images.[bt][ix][nt]"), default=None)
    with tempfile.TemporaryDirectory(prefix="clinch4d-") as work:
        if not (model := index and run_colmap(Path(work), index.parent)):
            raise InputError(f"{folder}: holds no whole COLMAP model. Copy its cameras, images and points3D files.")
    by_name = {
        name.casefold(): camera
        for image, camera in sorted(model.cameras.items(), reverse=True)
        for name in (Path(image).parent.name, Path(image).stem)
    }
    mounts = [
        fitted_to(
            replace(mount, lens=camera.lens, cam_from_world=camera.cam_from_world[None]), session.footage_of(mount)
        )
        for mount in _firsts(shots).mounts
        if (camera := by_name.get(mount.name.casefold()))
    ]
    if len(mounts) < 2:
        raise InputError(f"{folder}: has pictures of fewer than two cameras. Name them like cam01.jpg or cam01/1.jpg.")
    return Survey(Rig(tuple(mounts)), "the COLMAP model", model.points)


def by_sfm(shots: Sequence[Rig], starts: dict[str, Start], lookout: Lookout) -> Survey | None:
    session, mounts = lookout.session, _firsts(shots).mounts
    standing = [
        Source(video, sample_frames(video)[:1], starts[mount.name])
        for mount in mounts
        if isinstance(video := session.footage_of(mount), Video)
    ]
    moving = [*map(glasses_source, session.glasses.values()), *scan_sources(session)]
    cameras, room = reconstruct(standing, moving, lookout.networks.detector, lookout.pool, lookout.progress)
    placed = [
        replace(mount, lens=camera.lens, cam_from_world=camera.cam_from_world[None])
        for mount, own in zip(mounts, cameras, strict=False)
        for camera in own.values()
    ]
    if len(placed) < 2 or len(room) < FEWEST_POINTS:
        return None
    worn = [each for each in map(aligned, session.glasses, session.glasses.values(), cameras[len(standing) :]) if each]
    found = Survey(
        Rig(tuple(placed), "aria" if worn else "given"), "the room", room, Rig(tuple(each[0] for each in worn))
    )
    return found.scaled(float(np.mean([metres for _, metres in worn]))) if worn else found


def _from_board(shots: Sequence[Rig], starts: dict[str, Start], lookout: Lookout) -> Survey | None:
    session = lookout.session
    if session.settings.board is None:
        return None
    pattern = Pattern(session, session.settings.board)

    def showings(shot: Rig) -> int:
        videos = [video for mount in shot.mounts if isinstance(video := session.footage_of(mount), Video)]
        return sum(lookout.pool.map(pattern.shows_in, videos))

    shot = max(shots, key=showings) if shots[1:] else shots[0]
    watch = watch_board(session, shot, pattern, lookout.pool)
    freedom = max((start.freedom for start in starts.values()), key=lambda each: each.focal)
    timings = _timings(shot, watch) if sum(map(bool, watch.bursts.values())) > 1 else []
    if not (found := [each for timed in timings if (each := rig_from_board(timed, watch, pattern, freedom))]):
        raise InputError(
            f"{session.folder / 'session.toml'}: no two cameras see the [board] together. Check its columns, rows and "
            "dictionary, or remove it."
        )
    return Survey(min(found, key=lambda each: (-len(each[0].mounts), each[1]))[0], "the board", shot=shot.shot)


def _from_people(shot: Rig, starts: dict[str, Start], lookout: Lookout) -> Survey:
    watch = lookout.watch(shot)
    freedom = max((start.freedom for start in starts.values()), key=lambda each: each.focal)
    found = [(rig, timed) for timed in _timings(shot, watch) if (rig := rig_from_people(timed, watch, freedom))]
    if not found:
        raise InputError(
            f"{lookout.session.folder}: neither the room nor the people place the cameras. Add a walk round the room "
            "in scan/, a recording of a ChArUco board, or calibration.toml."
        )
    return Survey(
        min(found, key=lambda each: (-len(each[0].mounts), mean_gap_m(watch.held_out, each[0])))[0], "the people"
    )
