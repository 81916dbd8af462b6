"""When a camera was bumped, and how it turned, from the room in its pictures."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..base import Array
from ..capture import Video
from ..geometry import Lens, Mount, length, rigid

LONGEST_SIDE_PX = 960
EVERY_S, SETTLED_S = 30.0, 2.0
"""A camera shakes for a moment at each end of a recording, while its button is pressed."""
AGREE_PX = 1.2
FEWEST_MATCHES = 20
TRIES = 200
MOST_MOVES = 30


@dataclass(frozen=True, eq=False)
class Sight:
    """The features of one picture."""

    rays: Array
    descriptors: Array
    pixel_rad: float

    @classmethod
    def of(cls, video: Video, frame: int, lens: Lens) -> Self:
        shrink = max(1, max(video.size) / LONGEST_SIDE_PX)
        lens = lens.resized((round(video.size[0] / shrink), round(video.size[1] / shrink)))
        grey = cv2.resize(
            cv2.cvtColor(picture_of(video, frame), cv2.COLOR_RGB2GRAY), lens.size, interpolation=cv2.INTER_AREA
        )
        points, descriptors = cv2.SIFT.create(1500, contrastThreshold=0.02).detectAndCompute(grey, None)
        rays = lens.rays(np.reshape([point.pt for point in points], (-1, 2)))
        known = np.isfinite(rays[:, 0])
        return cls(rays[known], descriptors[known] if len(rays) else rays, 1 / lens.focal[0])

    def turn_since(self, earlier: Self) -> Array | None:
        """The rotation from the earlier camera to this one, exactly none if it stood still, or None if unclear."""
        if min(len(self.rays), len(earlier.rays)) < FEWEST_MATCHES:
            return None
        matches = cv2.BFMatcher(crossCheck=True).match(self.descriptors, earlier.descriptors)
        now, then = self.rays[[each.queryIdx for each in matches]], earlier.rays[[each.trainIdx for each in matches]]

        def agreeing(turn: Rotation) -> Array:
            return length(turn.apply(then) - now) < AGREE_PX * self.pixel_rad

        still = agreeing(Rotation.identity()).sum()
        if still >= max(FEWEST_MATCHES, len(now) / 2) or len(now) < FEWEST_MATCHES:
            return np.eye(3) if still >= FEWEST_MATCHES else None
        pairs = np.random.default_rng(0).permuted(np.tile(np.arange(len(now)), (TRIES, 1)), axis=1)[:, :3]
        turn = max(
            (Rotation.align_vectors(now[pair], then[pair])[0] for pair in pairs), key=lambda each: agreeing(each).sum()
        )
        for _ in range(2):
            if (inliers := agreeing(turn)).sum() >= FEWEST_MATCHES:
                turn = Rotation.align_vectors(now[inliers], then[inliers])[0]
        # Features that move together in a small part of the picture are a person.
        wide = agreeing(turn).sum() >= FEWEST_MATCHES and now[agreeing(turn)].std(0).max() > 0.6 * now.std(0).max()
        if wide and agreeing(turn).sum() > 3 * still:
            return turn.as_matrix()
        return np.eye(3) if still >= FEWEST_MATCHES else None


def picture_of(video: Video, frame: int) -> Array:
    with closing(video.pictures([frame])) as pictures:
        return next(pictures)


def sample_frames(video: Video) -> list[int]:
    end_s = float(video.time_s[-1])
    margin_s = min(SETTLED_S, end_s / 20)
    return np.searchsorted(video.time_s, np.linspace(margin_s, end_s - margin_s, 2 + int(end_s / EVERY_S))).tolist()


def with_moves(mount: Mount, video: Video, reference: Sight | None) -> tuple[Mount | None, Sight]:
    """The mount with two keys at each bump, or None if it never rests; and the shot's first sight.

    Its pose holds for the reference, or else for that first sight.
    """
    frames = sample_frames(video)
    first = current = Sight.of(video, last := frames[0], mount.lens)
    turn = first.turn_since(reference) if reference else None
    turns, keys = [np.eye(3) if turn is None else turn], []
    for frame in frames[1:]:
        sight = Sight.of(video, frame, mount.lens)
        while (turn := sight.turn_since(current)) is not None and _has_moved(turn) and len(turns) <= MOST_MOVES:
            moved = frame
            while moved - last > 1:
                middle = (moved + last) // 2
                there = Sight.of(video, middle, mount.lens).turn_since(current)
                last, moved = (last, middle) if there is None or _has_moved(there) else (middle, moved)
            after = Sight.of(video, moved, mount.lens)
            # While the camera is still swinging, the next round finds the next step.
            if _has_moved(sight.turn_since(after)) and (step := after.turn_since(current)) is not None:
                turn, current = step, after
            else:
                current = sight
            keys += [last, moved]
            turns.append(turn @ turns[-1])
            last = moved
        last = last if turn is None else frame
    poses = rigid(np.array(turns), np.zeros((len(turns), 3))) @ mount.cam_from_world[0]
    if keys:
        key_time_s, once = np.unique(mount.clock.to_shot(video.time_s[keys]), return_index=True)
        mount, poses = replace(mount, key_time_s=key_time_s), np.repeat(poses, 2, 0)[1:-1][once]
    return (replace(mount, cam_from_world=poses) if len(turns) <= MOST_MOVES else None), first


def _has_moved(turn: Array | None) -> bool:
    return turn is not None and not np.array_equal(turn, np.eye(3))
