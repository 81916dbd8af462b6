"""Track and fit a scene whose truth is known, and say how wrong the result is: in all, by frame, joint and view.

A scene is a folder with session/ and truth.npz, as `clinch4d simulate` writes. If it has masks/CAMERA_FRAME.png, with
0 for the room and n + 1 for person n, masks are scored too.
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal
from unittest.mock import patch

import cv2
import numpy as np
from cyclopts import run

from clinch4d.base import Array, read_arrays
from clinch4d.base.native import workers
from clinch4d.body import default_body
from clinch4d.calibration import calibrate, write_rig
from clinch4d.capture import Take, find_takes, open_session
from clinch4d.capture.encoding import write_video
from clinch4d.dataset import Annotations, export_npz
from clinch4d.fitting import FitSettings, find_contacts, fit, fit_shape
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import COCO, KEYPOINTS, LIMB_JOINTS, mean_known
from clinch4d.geometry.stage import spread_out
from clinch4d.review.overlay import close_up, draw_skeletons, write_text
from clinch4d.simulation import measure
from clinch4d.simulation.film import bumped
from clinch4d.tracking import Tracks, track
from clinch4d.tracking.masks import cheap_masks

Part = Literal["masks", "sam", "outlines", "recovery", "smoothing", "collision"]
SWITCHED_OFF = {
    "masks": ("loop.Mask", lambda *_: None),
    "sam": ("loop.sam_masks", lambda renders, *_: [cheap_masks(each) for each in renders]),
    "outlines": ("outline.POINT_ERROR_M", 1e3),
    "recovery": ("frame.Frame.find_lost_limbs", lambda *_: False),
    "smoothing": ("tracks.smooth_take", lambda keypoints, *_: keypoints),
}
FAR_OFF_M = 0.06


def main(
    scene: Path,
    *,
    cameras: int = 0,
    backwards: bool = False,
    bump_deg: float = 0,
    without: Part | None = None,
    out: Path | None = None,
) -> None:
    """Print the figures as a line of JSON.

    Args:
        scene: The scene's folder.
        cameras: Use this many, evenly spaced.
        backwards: Play the videos backwards.
        bump_deg: Turn the second camera by this much, half-way through.
        without: A part to switch off.
        out: A folder for the tables, pictures of the worst frames, and the exported take.
    """
    with ExitStack() as stack:
        take = opened(scene / "session", cameras)
        true = true_keypoints(scene, take)
        if backwards or bump_deg:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            take = opened(refilmed(take, folder, -1 if backwards else 1, bump_deg))
            true = true[::-1] if backwards else true
        if without in SWITCHED_OFF:
            stack.enter_context(patch(f"clinch4d.tracking.{SWITCHED_OFF[without][0]}", SWITCHED_OFF[without][1]))
        started = time.process_time()
        tracks = track(take)
        tracked = time.process_time()
        result = fitted(tracks, take, FitSettings(collide=without != "collision"))
        figures = {"scene": scene.name, "cameras": len(take.footage), "backwards": backwards, "without": without}
        figures |= {"track_cpu_s": round(tracked - started), "fit_cpu_s": round(time.process_time() - tracked)}
        figures |= scores(result, true) | ({} if backwards or bump_deg else mask_scores(result, true, scene / "masks"))
        print(json.dumps(figures))
        if out:
            export_npz(result, out / "take.npz")
            (out / "errors.json").write_text(json.dumps(tables(result, true), indent=1))
            cv2.imwrite(str(out / "worst.jpg"), worst_frames(result, take, true)[..., ::-1])


def opened(folder: Path, cameras: int = 0) -> Take:
    names = list(open_session(folder).recordings)
    session = open_session(folder, [names[n * len(names) // cameras] for n in range(cameras)])
    calibration = calibrate(session)
    print(*calibration.notes, calibration.gaps_m, sep="\n", file=sys.stderr)
    return find_takes(session, calibration.shots)[0]


def true_keypoints(scene: Path, take: Take) -> Array:
    truth = read_arrays(scene / "truth.npz")
    return truth["keypoints3d"][np.abs(truth["time_s"] - take.time_s[:, None]).argmin(1), :, COCO]


def refilmed(take: Take, folder: Path, direction: int, bump_deg: float) -> Path:
    for view, (name, video, frames) in enumerate(zip(take.rig.names, take.videos, take.frames.T, strict=True)):
        pictures = video.pictures(frames[::direction].tolist())
        if bump_deg and view == 1:
            pictures = bumped(pictures, take.cameras(0)[view].lens, bump_deg, len(frames) // 2)
        elif direction == 1:
            (folder / f"{name}.mp4").symlink_to(video.path.resolve())
            continue
        write_video(folder / f"{name}.mp4", pictures, video.picture_size, 1 / take.step_s)
    write_rig(folder / "calibration.toml", take.rig)
    return folder


def fitted(tracks: Tracks, take: Take, settings: FitSettings) -> Annotations:
    model = default_body()
    shapes = [model.shaped(fit_shape(tracks, person, model)) for person in range(len(tracks.subjects))]
    bodies = fit(tracks, take.rig, take.lag_s, shapes, settings)
    result = Annotations("benchmark", take.name, take.rig, take.time_s, take.frames, take.lag_s, tracks, bodies)
    return replace(result, contacts=find_contacts(bodies, take.time_s))


def scores(result: Annotations, true: Array) -> dict[str, float]:
    errors = measure(result.keypoints3d[:, :, COCO], true)
    off = (result.keypoints3d[:, errors.subjects, COCO] - true)[:, :, LIMB_JOINTS]
    known = np.isfinite(errors.joints_m)
    error, radius = errors.joints_m[known], result.tracks.uncertainty_m[:, errors.subjects, LIMB_JOINTS][known]
    figures = {
        "subjects": len(result.subjects),
        "tracked_mm": 1000 * np.nanmean(measure(result.tracks.keypoints[:, :, COCO], true).joints_m),
        "joints_mm": 1000 * error.mean(),
        "joints_p95_mm": 1000 * np.percentile(error, 95),
        "missing": (~known & np.isfinite(true[:, :, LIMB_JOINTS, 0])).mean(),
        "swapped_frames": errors.swapped_frames,
        "jitter_m_s2": np.nanmean(length(np.diff(off, 2, axis=0))) / result.tracks.step_s**2,
        "within_radius": (error <= radius).mean(),
        "far_off": (error > FAR_OFF_M).sum(),
        "far_off_in_least_trusted_tenth": ((error > FAR_OFF_M) & (radius >= np.quantile(radius, 0.9))).sum(),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


def mask_scores(result: Annotations, true: Array, folder: Path) -> dict[str, float]:
    subjects, ious = measure(result.keypoints3d[:, :, COCO], true).subjects, []
    for camera in result.rig.names:
        for path in folder.glob(f"{camera}_*.png"):
            people, frame = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), int(path.stem.rpartition("_")[2])
            for person, subject in enumerate(subjects):
                found, real = result.mask(frame, subject, camera, people.shape[::-1]), people == person + 1
                ious += [(found & real).sum() / (found | real).sum()] if real.any() else []
    return {"mask_iou": round(float(np.mean(ious)), 3)} if ious else {}


def tables(result: Annotations, true: Array) -> dict[str, object]:
    """Errors in mm by frame and by joint, and those of the pose network in pixels by view."""
    errors = measure(result.keypoints3d[:, :, COCO], true)
    by_frame, by_joint = (mean_known(mean_known(1000 * errors.joints_m, 1), axis).round(1).tolist() for axis in (1, 0))
    detected = result.tracks.poses2d[:, errors.subjects][..., LIMB_JOINTS, :2]
    by_view = {
        mount.name: round(
            float(mean_known(length(detected[:, :, n] - mount.at(0).project(true[:, :, LIMB_JOINTS])).ravel(), 0)), 1
        )
        for n, mount in enumerate(result.rig.mounts)
    }
    return {
        "by_frame_mm": by_frame,
        "by_joint_mm": dict(zip(KEYPOINTS[LIMB_JOINTS], by_joint, strict=True)),
        "by_view_px": by_view,
    }


def worst_frames(result: Annotations, take: Take, true: Array, count: int = 4, tile_px: int = 320) -> Array:
    """The worst frame of each quarter of the take in several views, with rings on the true joints."""
    worst = np.nan_to_num(measure(result.keypoints3d[:, :, COCO], true).joints_m).max((1, 2))
    ticks = [int(part[worst[part].argmax()]) for part in np.array_split(np.arange(len(worst)), count)]
    views, rows = spread_out(result.rig.at(0), count), []
    with workers() as pool:
        for tick, pictures in zip(ticks, take.pictures(ticks, pool, views), strict=True):
            rows.append([])
            for view, picture in zip(views, pictures, strict=True):
                camera = take.cameras(tick)[view]
                low, high = np.nanquantile(camera.project(true[tick]).reshape(-1, 2), [0, 1], axis=0)
                tile, camera = close_up(picture, camera, (low + high) / 2, 1.3 * (high - low).max(), tile_px)
                draw_skeletons(tile, camera.project(result.keypoints3d[tick]))
                for spot in np.nan_to_num(camera.project(true[tick, :, LIMB_JOINTS]), nan=-9).reshape(-1, 2):
                    cv2.circle(tile, spot.round().astype(int).tolist(), 4, (255, 255, 255), 1, cv2.LINE_AA)
                write_text(tile, f"frame {tick}, {result.rig.names[view]}: {1000 * worst[tick]:.0f} mm", (6, 18))
                rows[-1].append(tile)
    return np.vstack([np.hstack(row) for row in rows])


if __name__ == "__main__":
    run(main)
