"""Film moving bodies with a ring of fisheye cameras, into a session folder."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ..base import Array, Progress, silent
from ..base.native import workers
from ..body import Posed, draw, vertex_normals
from ..calibration import write_rig
from ..capture.encoding import write_video
from ..geometry import Camera, Lens, Mount, Rig, look_at, unit
from .dress import Outfit, dress, folds, weave
from .room import room
from .truth import Truth

LIGHT = unit(np.array([0.35, 0.2, 1.0]))
SHADOW = 0.75
BLUR_SAMPLES = 5


@dataclass(frozen=True)
class Shoot:
    cameras: int = 8
    size: tuple[int, int] = (1280, 720)
    radius_m: float = 2.9
    rate_hz: float = 20.0
    shutter_s: float = 0.0
    """Above zero, motion blurs."""
    noise: float = 0.0
    """The sensor's standard deviation, in levels of 255."""
    loose_m: float = 0.0
    """How far, on average, clothes stand off the body."""
    dark_s: tuple[float, float] = (0, 0)
    """The first camera is covered from the one time until the other."""
    seed: int = 0


ROUGH = Shoot(shutter_s=1 / 60, noise=4, loose_m=0.015, seed=1)


def ring(shoot: Shoot) -> Rig:
    """Cameras on tripods of three heights, all aimed near the middle."""
    rng = np.random.default_rng(shoot.seed)
    lens = Lens.centred(shoot.size, 0.47 * shoot.size[0], (0.04, 0.01, -0.006, 0.001), fisheye=True)
    mounts = []
    for n in range(shoot.cameras):
        angle = 2 * np.pi * (n + rng.uniform(0.2, 0.5)) / shoot.cameras
        centre = np.array([shoot.radius_m * np.cos(angle), shoot.radius_m * np.sin(angle), (1.1, 1.9, 1.5)[n % 3]])
        pose = look_at(centre, rng.normal([0, 0, 0.95], 0.05), np.array([0.0, 0, 1]))
        mounts.append(Mount(f"cam{n + 1:02d}", lens, pose[None]))
    return Rig(tuple(mounts))


def film(
    folder: Path, bodies: Sequence[Posed], outfits: Sequence[Outfit], shoot: Shoot, progress: Progress = silent
) -> Truth:
    """Write videos/ and calibration.toml of bodies that have a pose for each frame."""
    rig, stage = ring(shoot), Stage(bodies, outfits, shoot)
    rays, frames = pixel_rays(rig.mounts[0].lens), len(stage.skins)

    def record(n: int) -> None:
        camera, rng = rig.mounts[n].at(0), np.random.default_rng([shoot.seed, n])
        empty = room(camera.centre, np.nan_to_num(rays @ camera.cam_from_world[:3, :3]), shoot.seed)
        lit = (n > 0) | (stage.time_s < shoot.dark_s[0]) | (stage.time_s >= shoot.dark_s[1])
        pictures = (stage.picture(camera, empty, frame, rng) * lit[frame] for frame in range(frames))
        write_video(folder / "videos" / f"{rig.names[n]}.mp4", pictures, shoot.size, shoot.rate_hz)

    progress("Filming", 0, shoot.cameras)
    with workers() as pool:
        for done, _ in enumerate(pool.map(record, range(shoot.cameras)), 1):
            progress("Filming", done, shoot.cameras)
    write_rig(folder / "calibration.toml", rig)
    return Truth(stage.time_s, np.stack([body.keypoints.numpy() for body in bodies], 1))


def bumped(pictures: Iterable[Array], lens: Lens, degrees: float, frame: int) -> Generator[Array]:
    """A camera's pictures as though it had been turned to the side, and a little down, at a frame."""
    turn = Rotation.from_rotvec(degrees * np.array([0.6, 0.8, 0]), degrees=True).as_matrix()
    source = lens.project(pixel_rays(lens) @ turn).astype(np.float32)
    for n, picture in enumerate(pictures):
        yield (
            cv2.remap(picture, source, np.zeros(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
            if n >= frame
            else picture
        )


def pixel_rays(lens: Lens) -> Array:
    """[H, W, 3]"""
    return lens.rays(np.moveaxis(np.mgrid[: lens.size[1], : lens.size[0]][::-1], 0, -1))


class Stage:
    """The dressed people in every frame."""

    def __init__(self, bodies: Sequence[Posed], outfits: Sequence[Outfit], shoot: Shoot) -> None:
        self.shoot, self.faces = shoot, bodies[0].shaped.model.faces
        self.skins = np.stack([body.vertices.numpy() for body in bodies], 1)
        self.time_s = np.arange(len(self.skins)) / shoot.rate_hz
        self.rest = np.array([body.shaped.vertices.numpy() for body in bodies])
        self.colours, self.cloth = (
            np.array(part) for part in zip(*map(dress, [body.shaped for body in bodies], outfits), strict=True)
        )
        loose_m = shoot.loose_m * self.cloth
        for skin, time_s in zip(self.skins, self.time_s, strict=True):
            skin += vertex_normals(skin, self.faces) * (loose_m * folds(self.rest, time_s))[..., None]
        self.velocity = (
            np.nan_to_num(np.gradient(self.skins, axis=0)) * shoot.rate_hz if shoot.shutter_s else 0 * self.skins
        )

    def picture(self, camera: Camera, empty: Array, frame: int, rng: np.random.Generator) -> Array:
        shoot = self.shoot
        moments = np.linspace(-0.4, 0.4, BLUR_SAMPLES) * shoot.shutter_s if shoot.shutter_s else [0.0]
        picture = np.zeros(empty.shape, np.float32)
        for moment in moments:
            cv2.accumulate(self._sharp(camera, empty, self.skins[frame] + moment * self.velocity[frame]), picture)
        picture = cv2.GaussianBlur(picture, (3, 3), 0.6) * np.float32(
            (1 + 0.03 * np.sin(self.time_s[frame] + camera.centre[0])) / len(moments)
        )
        if shoot.noise:
            picture += shoot.noise * rng.standard_normal(picture.shape, np.float32)
        return picture.clip(0, 255).astype(np.uint8)

    def _sharp(self, camera: Camera, empty: Array, skins: Array) -> Array:
        picture = empty.copy()
        shadow = draw(camera, skins - skins[..., 2:] / LIGHT[2] * LIGHT, self.faces)
        picture[shadow.region][shadow.face >= 0] = SHADOW * picture[shadow.region][shadow.face >= 0]
        drawing, normals = draw(camera, skins, self.faces), vertex_normals(skins, self.faces)
        light = 0.55 + 0.3 * (normals @ LIGHT).clip(-0.3, 1) + 0.25 * (normals @ unit(np.array([-0.8, -0.5, 0.2]))) ** 2
        values = np.concatenate([self.colours * light[..., None], self.cloth[..., None], self.rest], -1)
        seen = drawing.interpolate(values)[drawing.face >= 0]
        picture[drawing.region][drawing.face >= 0] = (
            seen[:, :3] * np.where(seen[:, 3] > 0.5, weave(seen[:, 4:]), 1)[:, None]
        ).clip(0, 255)
        return picture
