"""The paper's loop, one frame at a time: forecast, mask, pose, triangulate, update.

What is forecast is a body with fixed bones. Drawn into each view, it gives the prior of the masks, SAM's prompts,
what is hidden, and outlines to hold against the picture.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import numpy as np

from ..base import Array
from ..body import Planes
from ..body.solver import Term
from ..geometry import length
from ..geometry.association import Sightings
from ..geometry.skeleton import MIRROR, indices
from ..perception import Mask, Target, find_poses
from ..perception.crops import nobody
from .frame import Frame
from .masks import cheap_masks, colour_counts, doubt, overlap, packed, sam_masks
from .outline import REACH_M, skin_points
from .person import Person, detected
from .scout import Scout
from .subjects import in_contact
from .trail import Filmed, Sample, samples_of
from .view import Render, View, best_views

POSE_VIEWS_APART, POSE_VIEWS_IN_CONTACT = 4, 8
"""The pose network runs on this many views of a person. Outlines come from all."""
HIDDEN_WEIGHT = 0.3
REACH_BEFORE_M, REACH_AFTER_M = (0.12, 0.07), (0.07, REACH_M, REACH_M)
"""How far each round of outline fitting looks, before and after the pose network."""
TRUNK = indices("nose", "ear", "shoulder", "hip")
ANOTHER = 0.6
"""A pose is someone else's if its head and trunk are nearer to theirs than this share of the way to its own."""
ALIEN_SHARE = 1 / 3
SAM_EVERY_S, SAM_DOUBT = 0.25, 0.2
START_ROUNDS, START_SAM_ROUNDS = 5, 2
Pictures = Sequence[Array | None]


class Loop:
    """Follows people through a take, among others whose trails are already known."""

    def __init__(self, scout: Scout, others: Sequence[Person]) -> None:
        self.take, self.networks, self.pool = scout.take, scout.networks, scout.pool
        self.others = others
        # A copy, since this loop will take anyone whom it does not follow for part of the room.
        self._backdrops = deepcopy(scout.backdrops)
        self._since_sam_s = 0.0

    def start(self, people: Sequence[Person], tick: int, pictures: Pictures) -> list[Person]:
        """Go round on one frame until the bodies sit on the people, and return those who prove to be real.

        SAM teaches the first colours.
        """
        people = list(people)
        for turn in range(START_ROUNDS):
            frame = self.step(people, tick, pictures, 0, by_sam=turn < START_SAM_ROUNDS)
            if turn and (ghost := frame.ghost()):
                people.remove(ghost)
            if not people:
                break
        return people

    def step(
        self, people: Sequence[Person], tick: int, pictures: Pictures, direction: int, by_sam: bool = False
    ) -> Frame:
        """Add a frame to the people's trails. `direction` is 1 or -1 in time, or 0 to look at the same frame again."""
        frame, terms = self._forecast(people, tick, pictures, direction)
        if not by_sam:
            frame.fit_outlines(terms, REACH_BEFORE_M)
        renders = frame.renders()
        posed = self._views_to_pose(frame, renders, thorough=direction == 0)
        masks = self._masks(frame, renders, sorted(set().union(*posed)), by_sam)
        samples = self._triangulated(frame, tick, self._poses(frame, renders, masks, posed))
        for person, own, sample in zip(people, terms, samples, strict=True):
            person.heed(sample, own[0])
            own.append(detected(sample))
        if by_sam:
            self._learn(frame, frame.renders(), masks)
        outlines = frame.fit_outlines(terms, REACH_AFTER_M)
        if not by_sam and frame.find_lost_limbs(samples, terms):
            outlines = frame.fit_outlines(terms, [REACH_M])
        self._update(frame, tick, samples, terms, outlines, masks, direction)
        return frame

    def _forecast(
        self, people: Sequence[Person], tick: int, pictures: Pictures, direction: int
    ) -> tuple[Frame, list[list[Term]]]:
        before = np.array([person.body.vertices[0].numpy() for person in people])
        terms: list[list[Term]] = [[person.predict(moving=direction != 0)] for person in people]
        moved = np.array([person.body.vertices[0].numpy() for person in people]) - before
        fixed = [(other, body) for other in self.others if other not in people and (body := other.at(tick))]
        velocity = np.pad(moved * direction / self.take.step_s, ((0, len(fixed)), (0, 0), (0, 0)))

        cameras, keypoints = (
            self.take.cameras(tick),
            np.array([person.body.keypoints[0].numpy() for person in people]),
        )
        self._backdrops = [each.seen_from(camera) for each, camera in zip(self._backdrops, cameras, strict=True)]
        lags_s = self.take.lag_s[tick].tolist()
        views = self.pool.map(
            View.of, range(len(cameras)), pictures, cameras, lags_s, self._backdrops, [keypoints] * len(cameras)
        )
        return Frame(people, fixed, velocity, [view for view in views if view], self.pool), terms

    def _views_to_pose(self, frame: Frame, renders: Sequence[Render], thorough: bool) -> list[list[int]]:
        """For each person, places in the frame's views."""
        close = in_contact(frame.crowd().keypoints[None])[0]
        counts = np.where(close | thorough, POSE_VIEWS_IN_CONTACT, POSE_VIEWS_APART)[: len(frame.people)]
        return [
            best_views(renders, n, len(renders) if self.networks.lavish else count) for n, count in enumerate(counts)
        ]

    def _masks(self, frame: Frame, renders: Sequence[Render], wanted: list[int], by_sam: bool) -> dict[int, Array]:
        """Masks [P, H, W] by place in the frame's views. SAM is spent on the view that is most in doubt."""
        if by_sam:
            return dict(
                zip(wanted, sam_masks([renders[n] for n in wanted], self.networks.segmenter, self.pool), strict=True)
            )
        masks = dict(zip(wanted, self.pool.map(cheap_masks, [renders[n] for n in wanted]), strict=True))
        self._since_sam_s += self.take.step_s
        asked = (
            [n for n in wanted if overlap(renders[n])]
            if self.networks.lavish or self._since_sam_s >= SAM_EVERY_S
            else []
        )
        if asked and not self.networks.lavish:
            most, worst = max((doubt(masks[n], renders[n]), n) for n in asked)
            asked = [worst] if most > SAM_DOUBT else []
        for n, found in zip(
            asked, sam_masks([renders[n] for n in asked], self.networks.segmenter, self.pool), strict=True
        ):
            frame.sam_masks[n], masks[n], self._since_sam_s = found, (masks[n] + found) / 2, 0.0
        return masks

    def _poses(self, frame: Frame, renders: Sequence[Render], masks: dict[int, Array], posed: list[list[int]]) -> Array:
        """[C, P, K, 3] from the pose network, which sees only its own person."""
        jobs = [(person, renders[n], masks[n][person]) for person, chosen in enumerate(posed) for n in chosen]
        targets = [
            Target.around(
                view.picture, view.camera.project(render.crowd.keypoints[person]), Mask(mask, view.picture_box)
            )
            for person, render, mask in jobs
            for view in [render.view]
        ]
        poses = np.tile(nobody(), (len(self.take.footage), len(frame.people), 1, 1))
        for (person, render, _), pose in zip(jobs, find_poses(self.networks.pose, targets, self.pool), strict=True):
            pose[:, 2] *= np.where(render.visible[person], 1, HIDDEN_WEIGHT)
            if _is_another(pose, person, render):
                frame.mistaken.add(person)
            else:
                poses[render.view.index, person] = pose
        return poses

    def _triangulated(self, frame: Frame, tick: int, poses: Array) -> list[Sample]:
        count, cameras = len(frame.people), self.take.cameras(tick)
        velocity = frame.people[0].body.shaped.model.keypoint_regressor @ frame.velocity[:count]
        expected = frame.crowd().keypoints[:count]
        drift = velocity[:, :, None] * self.take.lags(tick, expected)[..., None]
        own = np.tile(np.arange(count)[:, None], (1, len(cameras)))
        return samples_of(Sightings.of(cameras, list(poses)), own, expected, drift)

    def _update(
        self,
        frame: Frame,
        tick: int,
        samples: Sequence[Sample],
        terms: Sequence[list[Term]],
        outlines: Sequence[Planes],
        earlier_masks: dict[int, Array],
        direction: int,
    ) -> None:
        renders = frame.renders()
        masks = dict(enumerate(self.pool.map(cheap_masks, renders)))
        masks |= {n: (masks[n] + found) / 2 for n, found in frame.sam_masks.items()}
        agreement = frame.agreement(renders)
        self._learn(frame, renders, masks | earlier_masks)
        for n, (person, sample, outline) in enumerate(zip(frame.people, samples, outlines, strict=True)):
            filmed = Filmed.blank(
                person.body.pose,
                skin_points(person.body, outline),
                sample.keypoints,
                np.array([agreement.seen[n], agreement.alien[n]]),
                self.take.views,
            )
            own_colours = agreement.alien[n].sum() < ALIEN_SHARE * agreement.seen[n].sum()
            filmed = replace(filmed, buried=bool(direction and own_colours and n in frame.mistaken))
            for render, mask in zip(renders, masks.values(), strict=True):
                at = render.view.index
                filmed.visible[at] = render.visible[n]
                filmed.boxes[at], filmed.masks[at] = packed(mask[n], render.view)
            keypoints, covariance = person.update([*terms[n], outline])
            sample = person.trail.samples[tick] = replace(
                sample, keypoints=keypoints, covariance=covariance, filmed=filmed
            )
            person.unseen_s = 0 if sample.seen else person.unseen_s + self.take.step_s
            if sample.posed:
                person.learn_shape([terms[n][-1], outline], afresh=direction == 0)

    def _learn(self, frame: Frame, renders: Sequence[Render], masks: dict[int, Array]) -> None:
        """Teach the backdrops and the people's palettes."""

        def learn(n: int) -> Array:
            renders[n].view.learn_room((renders[n].labels >= 0) | (masks[n].sum(0) > 0.5))
            return colour_counts(renders[n], masks[n])

        if masks:
            for person, counts in zip(frame.people, np.sum(list(self.pool.map(learn, masks)), 0), strict=False):
                person.palette.learn(counts)


def _is_another(pose: Array, person: int, render: Render) -> bool:
    """Asked for someone who is buried in a partner, a network answers with the partner, in all views alike."""
    people = render.view.camera.project(render.crowd.keypoints)
    apart = np.minimum(*(length(people[:, order] - pose[TRUNK, :2]).mean(1) for order in (TRUNK, MIRROR[TRUNK])))
    return bool((apart < ANOTHER * apart[person]).any())
