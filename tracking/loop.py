"""The paper's loop, one frame at a time: forecast, mask, pose, triangulate, update.

What is forecast is a body with fixed bones. Drawn into each view, it gives the prior of the masks, SAM's prompts,
what is hidden, and outlines to hold against the picture.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from ..base import Array
from ..body import BodyModel, Planes, Posed, settle, vertex_normals
from ..body.collision import pressing
from ..body.solver import Term
from ..capture import Take
from ..geometry import Camera, Rig, unit
from ..geometry.stage import aim_point
from ..perception import Mask, Networks
from ..perception.pose import nobody
from .association import Sightings
from .colours import face_parts
from .from_keypoints import samples_of
from .masks import cheap_masks, colour_counts, doubt, sam_masks
from .outline import EDGE_SOFT_BEYOND, OUTLINE_POINTS, find_edges
from .person import Person, detected
from .subjects import in_contact
from .trail import Sample
from .view import Crowd, Render, View, backdrop_for

POSE_VIEWS = 8
"""The pose network runs on this many views of a person. Outlines come from all."""
HIDDEN_WEIGHT = 0.3
REACH_BEFORE_M, REACH_AFTER_M = (0.12, 0.07), (0.07, 0.04, 0.04)
"""How far each round of outline fitting looks, before and after the pose network."""
SAM_EVERY_S, SAM_DOUBT = 0.25, 0.25
START_ROUNDS, START_SAM_ROUNDS = 5, 2
PRESS_M = 0.03


class Loop:
    """Follows some people through a take, in front of others whose trails are already known."""

    def __init__(
        self, take: Take, rig: Rig, model: BodyModel, networks: Networks, pool: Executor, others: Sequence[Person]
    ) -> None:
        self.take, self.rig, self.model, self.networks, self.pool, self.others = take, rig, model, networks, pool, others
        self._face_parts = face_parts(model)
        cameras = picture_cameras(take, rig, 0)
        self._backdrops = [backdrop_for(camera, aim_point(cameras)) for camera in cameras]
        self._since_sam_s = 0.0

    def start(self, people: Sequence[Person], tick: int, pictures: Sequence[Array | None]) -> None:
        """Go round on one frame until the bodies sit on the people. SAM teaches the first colours."""
        for turn in range(START_ROUNDS):
            self.step(people, tick, pictures, 0, by_sam=turn < START_SAM_ROUNDS)

    def step(
        self, people: Sequence[Person], tick: int, pictures: Sequence[Array | None], direction: int, by_sam: bool = False
    ) -> None:
        """Add a frame to the people's trails. `direction` is 1 or -1 in time, or 0 to look at the same frame again."""
        before = np.array([person.body.vertices[0].numpy() for person in people])
        terms: list[list[Term]] = [[person.predict()] for person in people]
        frame = _Frame(self, people, tick, before, direction)
        views = frame.views(pictures, self._backdrops)
        if not by_sam:
            frame.fit_outlines(views, terms, REACH_BEFORE_M)

        crowd = frame.crowd()
        renders = list(self.pool.map(lambda view: view.render(crowd), views))
        visible = np.array([view.visible(render) for view, render in zip(views, renders, strict=True)])
        posed = [_best_views(views, visible[:, n], crowd.keypoints[n]) for n in range(len(people))]
        masks = self._masks(views, renders, sorted(set().union(*posed)), by_sam)
        samples = frame.triangulated(self._poses(views, crowd, masks, visible, posed))

        for person, own, sample in zip(people, terms, samples, strict=True):
            own.append(detected(sample))
            person.body = settle(person.body, [own[0], detected(sample, 5)], 3)
        if by_sam:
            frame.learn_colours(views, masks)
        edges = frame.fit_outlines(views, terms, REACH_AFTER_M)
        frame.learn_colours(views, masks)

        for person, own, sample, outline in zip(people, terms, samples, edges, strict=True):
            evidence = [detected(sample), outline]
            keypoints, covariance = person.update([*own, outline])
            person.trail.samples[tick] = replace(
                sample, keypoints=keypoints, covariance=covariance, pose=person.body.pose, outline=_handed_on(person.body, outline)
            )
            person.unseen_s = 0 if sample.seen else person.unseen_s + self.take.step_s
            if sample.seen:
                person.learn_shape(evidence, afresh=direction == 0)

    def _masks(self, views: Sequence[View], renders: Sequence[Render], wanted: list[int], by_sam: bool) -> dict[int, Array]:
        """Masks [P, H, W] by place in `views`. In contact, SAM now and then checks the view that is most in doubt."""
        if by_sam:
            return dict(zip(wanted, self.pool.map(lambda n: sam_masks(views[n], renders[n], self.networks.segmenter), wanted), strict=True))
        masks = dict(zip(wanted, self.pool.map(lambda n: cheap_masks(views[n], renders[n]), wanted), strict=True))
        self._since_sam_s += self.take.step_s
        if wanted and self._since_sam_s >= SAM_EVERY_S and in_contact(renders[0].crowd.keypoints[None]).any():
            most, worst = max((doubt(masks[n], renders[n]), n) for n in wanted)
            if most > SAM_DOUBT:
                self._since_sam_s = 0
                masks[worst] = (masks[worst] + sam_masks(views[worst], renders[worst], self.networks.segmenter)) / 2
        return masks

    def _poses(self, views: Sequence[View], crowd: Crowd, masks: dict[int, Array], visible: Array, posed: list[list[int]]) -> Array:
        """[C, P, K, 3] from the pose network, which sees only its own person."""

        def pose(person: int, n: int) -> None:
            view = views[n]
            found = self.networks.pose(view.picture, view.camera.project(crowd.keypoints[person]), Mask(masks[n][person], view.picture_box))
            found[:, 2] *= np.where(visible[n, person], 1, HIDDEN_WEIGHT)
            poses[view.index, person] = found

        poses = np.tile(nobody(), (len(self.rig.mounts), len(posed), 1, 1))
        for job in [self.pool.submit(pose, person, n) for person, chosen in enumerate(posed) for n in chosen]:
            job.result()
        return poses


class _Frame:
    """The bodies of one tick, while they are being fitted."""

    def __init__(self, loop: Loop, people: Sequence[Person], tick: int, before: Array, direction: int) -> None:
        self.loop, self.people, self.tick = loop, people, tick
        self.cameras = picture_cameras(loop.take, loop.rig, tick)
        self.fixed = [(other, body) for other in loop.others if (body := other.at(tick)) is not None]
        after = np.array([person.body.vertices[0].numpy() for person in people])
        self.velocity = np.pad((after - before) * direction / loop.take.step_s, ((0, len(self.fixed)), (0, 0), (0, 0)))

    def crowd(self) -> Crowd:
        everyone = [(person, person.body) for person in self.people] + self.fixed
        return Crowd(
            np.array([body.vertices[0].numpy() for _, body in everyone]),
            np.array([body.keypoints[0].numpy() for _, body in everyone]),
            self.velocity,
            np.concatenate([person.palette.shares for person, _ in everyone]),
            self.loop.model.faces,
            self.loop._face_parts,
        )

    def views(self, pictures: Sequence[Array | None], backdrops: Sequence) -> list[View]:
        keypoints, lag_s = self.crowd().keypoints[: len(self.people)], self.loop.take.lag_s[self.tick]

        def view(n: int) -> View | None:
            picture = pictures[n]
            return None if picture is None else View.of(n, picture, self.cameras[n], lag_s[n], backdrops[n], keypoints)

        return [found for found in self.loop.pool.map(view, range(len(pictures))) if found]

    def triangulated(self, poses: Array) -> list[Sample]:
        count, lag_s = len(self.people), np.nan_to_num(self.loop.take.lag_s[self.tick])
        chosen = np.tile(np.arange(count)[:, None], (1, len(self.cameras)))
        drift = (self.loop.model.keypoint_regressor @ self.velocity[:count])[:, :, None] * lag_s[:, None]
        return samples_of(Sightings.of(self.cameras, list(poses)), chosen, self.crowd().keypoints[:count], drift)

    def fit_outlines(self, views: Sequence[View], terms: list[list[Term]], reaches_m: Sequence[float]) -> list[Planes]:
        outlines: list[Planes] = []
        crowd = self.crowd()
        pressed = list(self.loop.pool.map(lambda n: pressing(crowd.vertices[None], self.loop.model, n, PRESS_M), range(len(self.people))))
        for reach_m in reaches_m:
            crowd = self.crowd()
            normals = vertex_normals(crowd.vertices, crowd.faces)
            found = list(self.loop.pool.map(lambda view: find_edges(view, view.render(crowd), normals, reach_m), views))
            outlines = []
            for n, person in enumerate(self.people):
                parts = (np.concatenate([getattr(e, name)[e.person == n] for e in found])[None] for name in ("vertex", "point", "normal"))
                outlines.append(Planes.of(*parts, soft_beyond=EDGE_SOFT_BEYOND * reach_m / 0.04))
                person.body = settle(person.body, [*terms[n], outlines[-1], pressed[n]], 2)
        return outlines

    def learn_colours(self, views: Sequence[View], masks: dict[int, Array]) -> None:
        crowd = self.crowd()

        def learn(n: int) -> Array | None:
            render = views[n].render(crowd)
            covered = render.labels >= 0
            views[n].learn_room(covered | (masks[n].sum(0) > 0.5) if n in masks else covered)
            return colour_counts(views[n], render, masks[n]) if n in masks else None

        counts = [found for found in self.loop.pool.map(learn, range(len(views))) if found is not None]
        for n, person in enumerate(self.people):
            if counts:
                person.palette.learn(sum(found[n] for found in counts))


def picture_cameras(take: Take, rig: Rig, tick: int) -> list[Camera]:
    """The cameras at the size at which their pictures are decoded."""
    return [
        Camera(camera.lens.resized(video.picture_size), camera.cam_from_world)
        for camera, video in zip(rig.at(take.time_s[tick]), take.videos, strict=True)
    ]


def _best_views(views: Sequence[View], visible: Array, keypoints: Array) -> list[int]:
    """Up to `POSE_VIEWS` places in `views`, which between them see the keypoints [C, K] from the most sides."""
    sights = unit(keypoints.mean(0) - np.array([view.camera.centre for view in views]))
    alike = (sights @ sights.T) ** 4
    inside = np.array([view.camera.sees(keypoints).mean() > 0.4 for view in views])
    chosen: list[int] = []
    for _ in range(POSE_VIEWS):
        gain = inside * (visible / (0.5 + (alike[:, chosen] + 0.2) @ visible[chosen])).sum(1)
        gain[chosen] = 0
        if gain.max() <= 0:
            break
        chosen.append(int(gain.argmax()))
    return chosen


def _handed_on(body: Posed, outline: Planes) -> Array:
    """An even sample of the outline's points [OUTLINE_POINTS, 6], weighted to count as much as all of them."""
    normals, vertices = outline.normals[0].numpy(), body.vertices[0, outline.vertices[0]].numpy()
    gaps = outline.offsets[0].numpy() - (vertices * normals).sum(1)
    points = vertices + normals * (gaps / (normals**2).sum(1))[:, None]
    kept = np.linspace(0, len(points) - 1, min(len(points), OUTLINE_POINTS)).astype(int)
    sample = np.full((OUTLINE_POINTS, 6), np.nan, np.float32)
    sample[: len(kept)] = np.hstack([points[kept], normals[kept]])
    return sample
