"""A rig, in metres, from a ChArUco board that is moved about in front of the cameras."""

from concurrent.futures import Executor
from dataclasses import replace
from itertools import permutations

import cv2
import numpy as np

from ..base import Array, InputError
from ..capture import Session, Video
from ..capture.settings import Board
from ..geometry import Mount, Rig, length, rigid, transform
from ..geometry.chain import runs
from .bundle import Freedom, Seen, adjust
from .evidence import on_plane
from .sfm import spaced
from .watch import Burst, Watch

RATE_HZ, MOST_FRAMES, PROBES = 10, 600, 12
FEWEST_CORNERS = 6
CORNER_PX = 0.5
JITTER_S = 0.01
"""How far a frame's true time may be from its stamp. It makes a moving board count for less."""


class Pattern:
    def __init__(self, session: Session, board: Board) -> None:
        name = "DICT_" + board.dictionary.upper().removeprefix("DICT_")
        if not hasattr(cv2.aruco, name):
            raise InputError(
                f"{session.folder / 'session.toml'}: [board] dictionary is unknown. Name one like DICT_4X4_1000."
            )
        dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, name))
        size, square = (board.columns, board.rows), board.square_m
        self._board = cv2.aruco.CharucoBoard(size, square, square * board.marker_share, dictionary)
        self.points = np.array(self._board.getChessboardCorners(), float)

    def corners(self, picture: Array) -> Array:
        """[M, 3]: x, y and 1, or NaN and 0. The board may be printed white on black."""
        grey, found = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.tile([np.nan, np.nan, 0], (len(self.points), 1))
        for each in (grey, 255 - grey):
            pixels, numbers, _, _ = cv2.aruco.CharucoDetector(self._board).detectBoard(each)
            if (
                numbers is not None
                and len(numbers) >= FEWEST_CORNERS
                and not self._board.checkCharucoCornersCollinear(numbers)
            ):
                found[np.ravel(numbers).astype(int)] = np.insert(np.reshape(pixels, (-1, 2)), 2, 1, 1)
                break
        return found

    def shows_in(self, video: Video) -> int:
        frames = np.unique(np.linspace(0, len(video.time_s) - 1, PROBES).astype(int)).tolist()
        return sum(bool(self.corners(picture)[:, 2].any()) for picture in video.pictures(frames))

    def bursts(self, video: Video) -> list[Burst]:
        frames = spaced(video.time_s + 1e-6, max(1 / RATE_HZ, video.time_s[-1] / MOST_FRAMES))
        found = np.array([self.corners(picture) for picture in video.pictures(frames)])
        found[..., :2] = (found[..., :2] + 0.5) * np.divide(video.size, video.picture_size) - 0.5
        return [Burst(video.time_s[frames][run], found[run, None]) for run in runs(found[..., 2].sum(1) > 0)]

    def pose(self, mount: Mount, corners: Array) -> Array | None:
        """`cam_from_board`"""
        spots = on_plane(mount, corners)
        if (known := np.isfinite(spots[:, 0])).sum() < FEWEST_CORNERS:
            return None
        found, turn, shift = cv2.solvePnP(
            self.points[known], spots[known], np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
        )
        return rigid(cv2.Rodrigues(turn)[0], shift[:, 0]) if found else None


def watch_board(session: Session, rig: Rig, pattern: Pattern, pool: Executor) -> Watch:
    videos = [video for mount in rig.mounts if isinstance(video := session.footage_of(mount), Video)]
    return Watch(dict(zip(rig.names, pool.map(pattern.bursts, videos), strict=True)))


def rig_from_board(rig: Rig, watch: Watch, pattern: Pattern, freedom: Freedom) -> tuple[Rig, float] | None:
    """The cameras that saw the board together with another, and their error. Each lens is first fitted alone."""
    for view, mount in enumerate(rig.mounts):
        alone = Rig((mount,))
        for _ in range(2 if watch.bursts[mount.name] else 0):
            if not (seen := _seen(alone, watch, pattern)):
                break
            lens = adjust(alone, replace(seen, speed=0 * seen.speed), replace(freedom, pose=1e-6)).rig.mounts[0].lens
            alone = Rig((replace(mount, lens=lens),))
        rig = rig.with_mount(view, alone.mounts[0])
    rig, error = _chained(rig, watch, pattern), np.inf
    if len(rig.mounts) < 2:
        return None
    for _ in range(2):
        if not (seen := _seen(rig, watch, pattern)):
            return None
        found = adjust(rig, seen, replace(freedom, clock_s=0.03))
        rig, error = found.rig, found.error
    return replace(rig, scale="board"), error


def _frames(rig: Rig, watch: Watch) -> Array:
    """The times at which some camera saw the board, thinned to `RATE_HZ`."""
    times = np.sort(
        np.concatenate(
            [mount.clock.to_shot(burst.time_s) for mount in rig.mounts for burst in watch.bursts[mount.name]]
        )
    )
    return times[spaced(times + 1e-6, 1 / RATE_HZ)]


def _corners(rig: Rig, watch: Watch, pattern: Pattern, time_s: float) -> tuple[Array, Array]:
    """[C, M, 3] and their speed [C, M, 2]."""
    corners, speed = (
        np.zeros((len(rig.mounts), len(pattern.points), 3)),
        np.zeros((len(rig.mounts), len(pattern.points), 2)),
    )
    for view, mount in enumerate(rig.mounts):
        if len((found := watch.at(mount, time_s))[0]):
            corners[view], speed[view] = np.where(np.isfinite(found[0][0, :, :1]), found[0][0], 0), found[1][0]
    return corners, speed


def _seen(rig: Rig, watch: Watch, pattern: Pattern) -> Seen | None:
    rows, focal = [], np.array([[mount.lens.focal[0]] for mount in rig.mounts])
    for time_s in _frames(rig, watch):
        corners, speed = _corners(rig, watch, pattern, time_s)
        view = int(np.argmax(corners[..., 2].sum(1) + corners[..., :2].std(1).sum(1) / focal[:, 0]))
        if (pose := pattern.pose(rig.mounts[view], corners[view])) is not None:
            points = transform(np.linalg.inv(rig.mounts[view].cam_from_world[0]) @ pose, pattern.points)
            error_px = np.hypot(CORNER_PX, JITTER_S * length(speed) * (len(focal) > 1))
            rows.append((time_s, points, corners[..., :2], speed, corners[..., 2] * focal / error_px))
    return Seen(*map(np.array, zip(*rows, strict=True))) if rows else None


def _chained(rig: Rig, watch: Watch, pattern: Pattern) -> Rig:
    """Cameras placed one by one, each from the placed one with which it saw the board most often."""
    links: dict[tuple[int, int], list[Array]] = {}
    for time_s in _frames(rig, watch):
        poses = list(map(pattern.pose, rig.mounts, _corners(rig, watch, pattern, time_s)[0]))
        known = [(view, pose) for view, pose in enumerate(poses) if pose is not None]
        for (a, first), (b, second) in permutations(known, 2):
            links.setdefault((a, b), []).append(second @ np.linalg.inv(first))
    order = sorted(links, key=lambda pair: -len(links[pair]))
    placed = {a: np.eye(4) for a, _ in order[:1]}
    while pair := next(((a, b) for a, b in order if a in placed and b not in placed), None):
        options = np.array(links[pair])
        usual = options[np.abs(options - np.median(options, 0)).sum((1, 2)).argmin()]
        placed[pair[1]] = usual @ placed[pair[0]]
    return Rig(tuple(replace(rig.mounts[view], cam_from_world=placed[view][None]) for view in sorted(placed)))
