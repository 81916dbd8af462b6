"""Inputs with known answers, for tests in several folders."""

import json
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from scipy.signal import lfilter

from clinch4d.body import JOINTS, default_body
from clinch4d.calibration import given_rig, write_rig
from clinch4d.capture import find_takes, open_session
from clinch4d.geometry.skeleton import LAYOUTS
from clinch4d.perception.inference import transformers
from clinch4d.simulation import SCENES, Shoot, ring

SHARED = Path(__file__).parents[2] / "shared"


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}, which is not part of this repository")
    return SHARED / path


@cache
def acted(scene, start_s=0.0, end_s=None, rate_hz=20):
    return SCENES[scene].act(
        default_body(), np.arange(start_s, (end_s or SCENES[scene].seconds) - 1e-6, 1 / rate_hz), 0
    )


def keypoints_of(bodies):
    return np.stack([body.keypoints.numpy() for body in bodies], 1)


def keypoint_session(folder, keypoints, rig=None, length=25, noise_px=1.0, settings="", spoil=None):
    """OpenPose files of people [T, P, K, 3], who are listed in a new order in every file."""
    rig, rng, layout = rig or ring(Shoot(cameras=5)), np.random.default_rng(0), LAYOUTS[length]
    for view, camera in enumerate(rig.at(0)):
        (files := folder / "keypoints" / rig.names[view]).mkdir(parents=True)
        for frame, people in enumerate(keypoints):
            pixels = camera.project(people) + rng.normal(0, noise_px, (*people.shape[:2], 2))
            pixels = spoil(pixels, frame, view) if spoil else pixels
            seen = camera.lens.contains(pixels)[..., None]
            rows = np.zeros((len(people), length, 3))
            rows[:, layout] = np.where(seen, np.dstack([pixels, 0.9 * seen]), 0)[:, : len(layout)]
            listed = [{"pose_keypoints_2d": row.ravel().tolist()} for row in rng.permutation(rows) if row.any()]
            (files / f"{frame:06d}_keypoints.json").write_text(json.dumps({"people": listed}))
    write_rig(folder / "calibration.toml", rig)
    (folder / "session.toml").write_text(f"fps = 20\n{settings}", encoding="utf-8")
    return folder


def opened(folder):
    """A session's first take, with its calibration taken on trust."""
    return find_takes(session := open_session(folder), [given_rig(session)[0]])[0]


def tiny_vitpose(folder, size=(48, 64), **backbone):
    torch.manual_seed(0)
    library = transformers()
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": [8, 8]} | backbone
    config = library.VitPoseBackboneConfig(
        image_size=[size[1], size[0]], out_indices=[shape["num_hidden_layers"]], **shape
    )
    model = library.VitPoseForPoseEstimation(library.VitPoseConfig(backbone_config=config, num_labels=17))
    model.save_pretrained(folder)
    return model.eval()


def smpl_arrays(joints=24, seed=0):
    """The default body as an SMPL or SMPL-X file has it, with its vertices in another order and pose corrections."""
    body, rng = default_body(), np.random.default_rng(seed)
    order, count = rng.permutation(len(body.template)), len(JOINTS)
    parents = [2**32 - 1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21]
    regressor, weights = body.joint_regressor[:, order], body.skin_weights[order]
    if joints == 55:
        fingers = [wrist if n % 3 == 0 else first + n - 1 for wrist, first in ((20, 25), (21, 40)) for n in range(15)]
        parents, like = [*parents[:22], 15, 15, 15, *fingers], [*range(22), 15, 15, 15, *[22] * 15, *[23] * 15]
        regressor, weights = regressor[like], weights @ np.eye(joints)[[*range(22), 28, 43]][:count]
    return {
        "v_template": body.template[order].astype(float),
        "shapedirs": np.tile(body.shape_directions[order], 2 if joints == 55 else 1).astype(float),
        "posedirs": np.sin(9 * body.template[order, :, None] + rng.uniform(0, 6, (3, 9 * joints - 9))) / 2000,
        "J_regressor": regressor.astype(float),
        "weights": weights.astype(float),
        "kintree_table": np.array([parents, range(joints)], np.uint32),
        "f": np.argsort(order)[body.faces].astype(np.uint32),
    }


def din(seconds, seed=0):
    """Noise with a thud about every half second."""
    rng = np.random.default_rng(seed)
    loudness = lfilter([1], [1, -0.997], rng.random(8000 * seconds) < 2 / 8000)
    return 0.2 * (0.05 + loudness) * lfilter([0.5, 0.5], [1], rng.standard_normal(8000 * seconds))


def recorded(
    path,
    pictures,
    rate_hz=30,
    sound=None,
    codec="libx264",
    pixels="yuv420p",
    turn=0,
    timecode=None,
    metadata=(),
    **options,
):
    """A video as a camera writes it. `sound` is mono at 8 kHz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w", format="mp4", options=options) as container:
        container.metadata.update(metadata)
        height, width, _ = pictures[0].shape
        settings = {"g": "10", "crf": "14", "preset": "ultrafast" if width > 2000 else "veryfast"}
        video = container.add_stream(codec, Fraction(rate_hz), settings, width=width, height=height, pix_fmt=pixels)
        video.set_display_rotation(turn)
        video.metadata.update({"timecode": timecode} if timecode else {})
        audio = None if sound is None else container.add_stream("aac", 8000, layout="mono")
        for picture in pictures:
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(video.encode())
        if audio:
            frame = av.AudioFrame.from_ndarray(np.float32([sound]), "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux([*audio.encode(frame), *audio.encode()])
    return path
