"""Pictures of two people in random poses, one across the other, with exact labels: data to check training on."""

from collections.abc import Generator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ..body import BETAS, JOINTS, BodyModel, Pose, Posed, draw
from ..body.prior import usual_rotations
from ..geometry import Camera, Lens, look_at
from ..geometry.skeleton import COCO
from ..perception.coco import HIDDEN, Photo, write_coco
from .dress import Outfit
from .film import Shoot, Stage
from .room import room

SIDE_PX = 160
_SWING_RAD = {"shoulder": 0.55, "elbow": 0.45, "hip": 0.3, "knee": 0.3}


def write_overlaps(folder: Path, model: BodyModel, pairs: int, seed: int, views: int = 8) -> Path:
    """Write each pair from several sides in COCO's format, and return the labels' file."""
    return write_coco(folder, _photos(model, pairs, views, np.random.default_rng(seed)))


def _photos(model: BodyModel, pairs: int, views: int, rng: np.random.Generator) -> Generator[Photo]:
    lens = Lens.centred((SIDE_PX, SIDE_PX), 1.3 * SIDE_PX)
    rays = lens.rays(np.moveaxis(np.mgrid[:SIDE_PX, :SIDE_PX][::-1], 0, -1))
    for pair in range(pairs):
        bodies = [_anyone(model, x, rng) for x in (-0.17, 0.17)]
        outfits = [Outfit(*(tuple(each) for each in rng.integers(30, 230, (2, 3)).tolist())) for _ in bodies]
        stage, keypoints = Stage(bodies, outfits, Shoot()), np.array([body.keypoints[0, COCO] for body in bodies])
        for view, angle in enumerate(rng.uniform(0, 2 * np.pi, views)):
            centre = np.array([3 * np.cos(angle), 3 * np.sin(angle), rng.uniform(1, 2)])
            camera = Camera(lens, look_at(centre, np.array([0, 0, 0.9]), np.array([0.0, 0, 1])))
            picture = stage.picture(camera, room(centre, rays @ camera.cam_from_world[:3, :3], pair), 0, rng)
            drawing = draw(camera, stage.skins[0], model.faces, (0, 0, SIDE_PX, SIDE_PX))
            labels = np.dstack([camera.project(keypoints), HIDDEN + drawing.shows(camera, keypoints)])
            yield Photo(f"{pair:04d}_{view}", picture, [(labels[n], drawing.person == n) for n in range(len(bodies))])


def _anyone(model: BodyModel, x: float, rng: np.random.Generator) -> Posed:
    swing = np.array([_SWING_RAD.get(joint.rpartition("_")[2], 0.06) for joint in JOINTS])
    turns = Rotation.from_matrix(usual_rotations().numpy()).as_rotvec() + swing[:, None] * rng.normal(
        size=(len(JOINTS), 3)
    )
    turns[0] = Rotation.from_euler("xz", [np.pi / 2, rng.uniform(0, 2 * np.pi)]).as_rotvec()
    return model.shaped(rng.normal(0, 0.6, BETAS)).posed(Pose.from_vectors(turns[None], np.array([[x, 0, 0.95]])))
