"""Check a real session, which has no truth: meshes against SAM's masks, and joints in a camera that is left out."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from accuracy import fitted, opened
from cyclopts import run
from torch.nn.functional import interpolate
from torchvision.ops import box_iou, masks_to_boxes

from clinch4d.base import Array
from clinch4d.body import draw
from clinch4d.calibration import calibrate
from clinch4d.capture import Take, find_takes, open_session
from clinch4d.dataset import Annotations
from clinch4d.fitting import FitSettings
from clinch4d.geometry import length, triangulate
from clinch4d.geometry.skeleton import LIMB_JOINTS
from clinch4d.perception import Networks
from clinch4d.perception.inference import inference, load, pixel_values, transformers
from clinch4d.perception.weights import SAM
from clinch4d.simulation import measure
from clinch4d.tracking import track

SAM_FRAMES = 3


def main(session: Path, *, leave_out: bool = True) -> None:
    networks, take = Networks.load(), opened(session)
    whole = fitted(track(take, networks), take, FitSettings())
    figures = {"present": whole.tracks.present.mean(0).tolist(), "sam_iou": mesh_iou(whole, take, networks)}
    if leave_out:
        errors = np.array([left_out(session, whole, name, networks) for name in take.rig.names])
        figures |= dict(zip(("left_out_px", "triangulated_left_out_px"), errors.mean(0).round(1).tolist(), strict=True))
    print(json.dumps(figures))


def mesh_iou(result: Annotations, take: Take, networks: Networks) -> list[float]:
    """Each subject's mean over views and frames. SAM runs at full size, prompted with the nearest detected box."""
    sam, ious = load(transformers().Sam2Model, SAM.fetch()), []
    ticks = np.linspace(0, len(take.time_s) - 1, SAM_FRAMES + 2)[1:-1].astype(int).tolist()
    with ThreadPoolExecutor() as pool:
        for tick, pictures in zip(ticks, take.pictures(ticks, pool), strict=True):
            skins = result.bodies.vertices(slice(tick, tick + 1))[0]
            for camera, picture in zip(take.cameras(tick), pictures, strict=True):
                drawing = draw(camera, skins, result.bodies.faces, (0, 0, *camera.lens.size))
                meshes = torch.from_numpy(drawing.person == np.arange(len(skins))[:, None, None])
                if not len(boxes := torch.from_numpy(networks.detector(picture))):
                    continue
                boxes = (
                    boxes[box_iou(masks_to_boxes(meshes), boxes).argmax(1)] * 1024 / torch.tensor(camera.lens.size * 2)
                )
                with inference("cpu"):
                    logits = sam(
                        pixel_values(picture, (1024, 1024), "cpu"), input_boxes=boxes[None], multimask_output=False
                    )
                masks = interpolate(logits.pred_masks[0].float(), picture.shape[:2], mode="bilinear")[:, 0] > 0
                ious.append(((masks & meshes).sum((1, 2)) / (masks | meshes).sum((1, 2))).tolist())
    return np.mean(ious, 0).round(3).tolist()


def left_out(folder: Path, whole: Annotations, camera: str, networks: Networks) -> tuple[float, float]:
    """The mean distance from that camera's 2D poses: of the other cameras' result, and of their plain triangulation."""
    session = open_session(folder, [name for name in whole.rig.names if name != camera])
    take, view = find_takes(session, calibrate(session).shots)[0], whole.rig.names.index(camera)
    result = fitted(track(take, networks), take, FitSettings())
    poses, cameras = result.tracks.poses2d, take.rig.at(0)
    rays = np.stack([each.rays(poses[:, :, n, :, :2]) for n, each in enumerate(cameras)], -2)
    plain = triangulate(np.array([each.centre for each in cameras]), rays, poses[..., 2].swapaxes(2, 3)).points
    subjects, seen = measure(result.keypoints3d, whole.keypoints3d).subjects, whole.tracks.poses2d[:, :, view]

    def error(points: Array) -> float:
        gaps = length(whole.rig.mounts[view].at(0).project(points[:, subjects]) - seen[..., :2])
        return float(np.nanmean(np.where(seen[..., 2] > 0.5, gaps, np.nan)[..., LIMB_JOINTS]))

    return error(result.keypoints3d), error(plain)


if __name__ == "__main__":
    run(main)
