"""Structure from motion, on the room as the scan and the standing cameras show it, with the people masked out."""

import json
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import combinations, islice
from pathlib import Path

import cv2
import numpy as np

from ..base import Array, Progress
from ..capture import Session, Video
from ..capture.stills import open_stills
from ..geometry import Camera, Mount, Rig
from ..perception.detector import PersonDetector
from .bundle import Freedom, Seen, adjust
from .colmap import Model, as_colmap, run_colmap
from .lenses import AS_GIVEN, UNKNOWN, Start, starting_lens

SCAN_EVERY_S, MOST_SCAN_PICTURES = 0.45, 150
SHARPEST_OF = 3
NEIGHBOURS, LOOP_PICTURES = 4, 16
"""A scan's picture is matched with the next few, and a few that are spread over the scan with each other."""
FINE_BELOW_PX = 1600
"""Smaller pictures, and those of standing cameras, are enlarged to find features. That takes four times as long."""
OWN_LENS_GAIN = 0.8
"""With no scan, cameras of an unknown model get a lens each only if that brings the error down to this share."""


@dataclass(frozen=True, eq=False)
class Source:
    """Frames of one video that COLMAP is given."""

    video: Video
    frames: Sequence[int]
    start: Start


def scan_sources(session: Session) -> list[Source]:
    photos = session.photos[:: 1 + len(session.photos) // MOST_SCAN_PICTURES]
    every_s = max(SCAN_EVERY_S, sum(video.time_s[-1] for video in session.scan) / MOST_SCAN_PICTURES)
    videos = [*session.scan, *(Video.of(open_stills([photo], 1)) for photo in photos)]
    return [Source(video, spaced(video.time_s, every_s), starting_lens(session, video)) for video in videos]


def spaced(time_s: Array, every_s: float) -> list[int]:
    return np.unique(time_s // every_s, return_index=True)[1].tolist()


def reconstruct(
    standing: Sequence[Source], moving: Sequence[Source], detector: PersonDetector, pool: Executor, progress: Progress
) -> tuple[list[dict[int, Camera]], Array]:
    """For each source, those that stand first, the camera of each frame that found its place; and the room's points."""
    sources = [*standing, *moving]
    with tempfile.TemporaryDirectory(prefix="clinch4d-") as name:
        folder, lenses, done, total = Path(name), {}, 0, sum(len(source.frames) for source in sources)
        for kind in ("images", "masks"):
            (folder / kind).mkdir()

        def write(image: str, picture: Array) -> None:
            for kind, suffix, content in (
                ("images", "", picture[..., ::-1]),
                ("masks", ".png", _room(picture, detector)),
            ):
                cv2.imencode(".png", content)[1].tofile(folder / kind / f"{image}{suffix}")

        for number, source in enumerate(sources):
            lens = source.start.lens.resized(source.video.picture_size)
            fine = number < len(standing) or max(lens.size) < FINE_BELOW_PX
            # One picture pins a lens down only among points that a scan has fixed.
            fixed = source.start.freedom == AS_GIVEN or (not moving and source.start.freedom != UNKNOWN)
            key = (lens, number if moving and number < len(standing) else -1)
            entry = lenses.setdefault(key, as_colmap(lens) | {"fixed": fixed, "images": [], "fine": fine})
            pictures = _sharpest(source, number >= len(standing))
            while batch := list(islice(pictures, 8)):
                images = [f"{number:03d}_{frame:08d}.png" for frame, _ in batch]
                entry["images"] += images
                done += len(list(pool.map(write, images, [picture for _, picture in batch])))
                progress("Reading the room", done, total)
        images = sorted(image for entry in lenses.values() for image in entry["images"])
        job = {"lenses": list(lenses.values()), "pairs": _pairs(images, len(standing)), "scan": bool(moving)}
        (folder / "job.json").write_text(json.dumps(job))
        progress("Placing the cameras", 0, 1)
        model = run_colmap(folder) or Model({}, np.zeros((0, 3)), np.zeros((0, 4)))
        progress("Placing the cameras", 1, 1)
    if not moving and len(model.cameras) > 2 and standing[0].start.freedom != AS_GIVEN:
        model = _with_own_lenses(model, standing[0].start.freedom)
    found: list[dict[int, Camera]] = [{} for _ in sources]
    for image, camera in model.cameras.items():
        number, frame = map(int, Path(image).stem.split("_"))
        found[number][frame] = replace(camera, lens=camera.lens.resized(sources[number].video.size))
    return found, model.points


def _sharpest(source: Source, moving: bool) -> Generator[tuple[int, Array]]:
    """Each frame, or the least blurred of it and those just after it."""
    room = np.diff([*source.frames, len(source.video.time_s)])
    counts = np.clip(room // 3, 1, SHARPEST_OF if moving and source.start.freedom != AS_GIVEN else 1)
    runs = [range(frame, frame + count) for frame, count in zip(source.frames, counts, strict=True)]
    pictures = source.video.pictures([frame for run in runs for frame in run])
    for run in runs:
        yield max(
            zip(run, pictures, strict=False), key=lambda each: cv2.Laplacian(each[1][::2, ::2, 1], cv2.CV_32F).var()
        )
    pictures.close()


def _room(picture: Array, detector: PersonDetector) -> Array:
    mask = np.full(picture.shape[:2], 255, np.uint8)
    for left, top, right, bottom in detector(picture).clip(0).astype(int):
        mask[top : bottom + 1, left : right + 1] = 0
    return mask


def _pairs(images: list[str], standing: int) -> list[tuple[str, str]]:
    stride = max(1, (len(images) - standing) // LOOP_PICTURES)
    return [
        (images[a], images[b])
        for a, b in combinations(range(len(images)), 2)
        if a < standing or b - a <= NEIGHBOURS or a % stride == b % stride == 0
    ]


def _with_own_lenses(model: Model, freedom: Freedom) -> Model:
    rig = Rig(tuple(Mount(name, each.lens, each.cam_from_world[None]) for name, each in model.cameras.items()))
    point, view = model.sightings[:, :2].astype(int).T
    pixels, weight = (
        np.zeros((len(model.points), len(rig.mounts), 1, 2)),
        np.zeros((len(model.points), len(rig.mounts), 1)),
    )
    pixels[point, view, 0], weight[point, view] = model.sightings[:, 2:], 2 * rig.mounts[0].lens.focal[0]
    seen = Seen(np.zeros(len(pixels)), model.points[:, None], pixels, 0 * pixels, weight)
    own = adjust(rig, seen, freedom)
    if freedom == UNKNOWN and own.error > OWN_LENS_GAIN * adjust(rig, seen, AS_GIVEN).error:
        return model
    return replace(model, cameras=dict(zip(rig.names, own.rig.at(0), strict=True)), points=own.points[:, 0])
