import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
import segment_anything
import torch
from segment_anything.build_sam import _build_sam

from clinch4d.base import InputError
from clinch4d.body import draw
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import LIMB_JOINTS
from clinch4d.perception import Choices, Mask, Networks, Segmenter, Target, weights
from clinch4d.perception.inference import transformers
from clinch4d.simulation import OUTFITS, Shoot, ring
from clinch4d.simulation.film import Stage
from made import acted, keypoints_of

POOL = ThreadPoolExecutor(1)


def photo(time_s, view):
    """A picture of the hug, both people's keypoints in it, and their masks."""
    bodies, camera = acted("hug", time_s, time_s + 0.1), ring(Shoot()).at(0)[view]
    stage = Stage(bodies, OUTFITS[:2], Shoot())
    picture = stage.picture(camera, np.full((720, 1280, 3), 150, np.uint8), 0, None)
    person = draw(camera, stage.skins[0], stage.faces, (0, 0, 1280, 720)).person
    return picture, camera.project(keypoints_of(bodies)[0]), np.array([person == 0, person == 1])


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_the_detector_finds_both_people(networks):
    picture, _, masks = photo(0.3, 1)
    true = sorted([x, y, x + w, y + h] for x, y, w, h in map(cv2.boundingRect, masks.astype(np.uint8)))
    np.testing.assert_allclose(sorted(networks.detector(picture).tolist()), true, atol=25)


def test_sam_tells_two_people_in_a_hug_apart(networks):
    picture, pixels, masks = photo(1.5, 1)
    found = networks.segmenter(
        [picture[100:620, 400:880]], pixels[None, :, [0, 5, 6, 11, 12, 13, 14]] - [400, 100], POOL
    )[0]
    assert min(map(iou, found > 0.5, masks[:, 100:620, 400:880])) > 0.6


def test_the_mask_decides_whom_the_pose_network_finds_any_way_up(networks):
    picture, pixels, masks = photo(1.4, 1)
    picture, pixels, masks = picture[::-1, ::-1].copy(), [1279, 719] - pixels, masks[:, ::-1, ::-1]
    targets = [
        Target.around(picture, pixels.mean(0), Mask(mask.astype(np.float32), (0, 0, 1280, 720))) for mask in masks
    ]
    found = np.array(networks.pose(targets, POOL))[:, None, :, :2]
    assert np.median(length(found - pixels)[..., LIMB_JOINTS], -1).argmin(1).tolist() == [0, 1]


def test_the_first_sam_gives_the_masks_of_its_own_processor(tmp_path):
    library, small = (
        transformers(),
        {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_dim": 32},
    )
    torch.manual_seed(0)
    model = library.SamModel(
        library.SamConfig(vision_config=small | {"global_attn_indexes": [], "initializer_range": 0.02})
    ).eval()
    model.save_pretrained(tmp_path)
    seen = {}
    segmenter = Segmenter.load(tmp_path)
    spy = Segmenter(lambda *inputs: segmenter.logits(*seen.setdefault("inputs", inputs)), 1024, False, "cpu")
    picture, points = photo(0.3, 1)[0][200:500, 400:900], np.array([[[[120.0, 80]], [[380, 200]]]])
    assert spy([picture], points, POOL)[0].shape == (2, 300, 500)
    theirs = library.SamProcessor(library.SamImageProcessor())(
        picture, input_points=points.reshape(1, 1, 2, 2).tolist(), return_tensors="pt"
    )
    assert (seen["inputs"][0] - theirs.pixel_values).abs().mean() < 0.01
    np.testing.assert_allclose(seen["inputs"][1][0, 0], theirs.input_points[0, 0], atol=1)
    assert seen["inputs"][2].tolist() == [[[1, 0], [0, 1]]]


def test_a_users_checkpoint_of_sam_is_loaded_as_plain_weights(tmp_path, monkeypatch):
    def shallow():
        """As wide as ViT-B, with one block."""
        return _build_sam(768, 1, 12, [])

    monkeypatch.setitem(segment_anything.sam_model_registry, "vit_b", shallow)
    torch.manual_seed(0)
    torch.save((model := shallow()).state_dict(), tmp_path / "sam.pth")
    picture, points = photo(0.3, 1)[0][200:500, 400:900], np.array([[120.0, 80], [380, 200]])
    (predictor := segment_anything.SamPredictor(model)).set_image(picture)
    expected = predictor.predict(points, np.array([1, 0]), multimask_output=False, return_logits=True)[0][0]
    found = Segmenter.load(tmp_path / "sam.pth")([picture], points[None, :, None], POOL)[0][0]
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.97

    torch.save({"anything": ThreadPoolExecutor}, tmp_path / "code.pth")
    with pytest.raises(InputError, match="not the plain weights"):
        Segmenter.load(tmp_path / "code.pth")


def test_a_download_is_checked_and_then_needs_no_server(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"weights")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("CLINCH4D_MODELS", str(tmp_path / "models"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(weights, "hf_hub_url", lambda *_, **__: f"http://127.0.0.1:{server.server_port}/file")
    good = weights.Weights("good", {"file": hashlib.sha256(b"weights").hexdigest()}, ("", ""))
    with server:
        with pytest.raises(InputError, match="checksum is wrong"):
            weights.Weights("bad", {"file": "0" * 64}, ("", "")).fetch()
        good.fetch()
        server.shutdown()
    assert (good.fetch() / "file").read_bytes() == b"weights"
    assert not (tmp_path / "models/bad/file").exists()


def test_an_unknown_network_is_named_with_the_choices():
    with pytest.raises(InputError, match=r"sam3: is not a file.*sam-vit-h"):
        Networks.load(Choices(sam="sam3"))
