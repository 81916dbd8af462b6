"""Crops and coordinates against transformers and rtmlib, on networks whose answer is known: they find coloured dots."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

from clinch4d.base import InputError
from clinch4d.perception import Mask, Target
from clinch4d.perception.inference import normalised, transformers
from clinch4d.perception.segpose import SegPose2D
from clinch4d.perception.topdown import OnnxPose, TransformerPose, heatmap_peaks, padded_crop
from made import tiny_vitpose

POOL = ThreadPoolExecutor(1)
BOX, DOT = np.array([210.0, 90, 380, 400]), np.array([330.0, 170])
_Y, _X = np.mgrid[:480, :640]
PICTURE = (255 * np.exp(-((_X - DOT[0]) ** 2 + (_Y - DOT[1]) ** 2) / 200))[..., None].repeat(3, 2).astype(np.uint8)


def dot_finder(path, simcc):
    """An ONNX model with the inputs and outputs of mmpose's, for which every keypoint is the brightest spot."""
    node, value = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    constants = {"weight": np.full((17, 3, 1, 1), 1 / 13.4), "bias": np.full(17, 0.445), "scales": [1, 1, 2]}
    nodes = [node("Conv", ["input", "weight", "bias"], ["bright"])]
    if simcc:
        for name, axis in (("simcc_x", 2), ("simcc_y", 3)):
            nodes.append(node("ReduceMax", ["bright"], [f"{name}_coarse"], axes=[axis], keepdims=0))
            nodes.append(
                node(
                    "Resize",
                    [f"{name}_coarse", "", "scales"],
                    [name],
                    mode="linear",
                    coordinate_transformation_mode="asymmetric",
                )
            )
    else:
        constants["scales"] = [1, 1, 0.25, 0.25]
        nodes.append(
            node(
                "Resize",
                ["bright", "", "scales"],
                ["heatmaps"],
                mode="linear",
                coordinate_transformation_mode="align_corners",
            )
        )
    outputs = [
        value(name, onnx.TensorProto.FLOAT, None) for name in (["simcc_x", "simcc_y"] if simcc else ["heatmaps"])
    ]
    tensors = [onnx.numpy_helper.from_array(np.array(each, np.float32), name) for name, each in constants.items()]
    graph = onnx.helper.make_graph(
        nodes, "dots", [value("input", onnx.TensorProto.FLOAT, ["n", 3, 256, 192])], outputs, tensors
    )
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8), path)
    return path


@pytest.mark.parametrize("simcc", [False, True])
def test_onnx_models_find_the_dot_in_crops_at_any_angle(tmp_path, simcc):
    targets = [Target.in_box(PICTURE, BOX, up) for up in ((0, -1), (1, 0), (-0.6, 0.8))]
    for found in OnnxPose(dot_finder(tmp_path / "pose.onnx", simcc))(targets, POOL):
        np.testing.assert_allclose(found[:17, :2], np.tile(DOT, (17, 1)), atol=1.2)
        assert found[:17, 2].min() > 0.8
        assert np.isnan(found[17:, 0]).all()


@pytest.mark.parametrize("simcc", [False, True])
def test_onnx_models_agree_with_rtmlib(tmp_path, simcc):
    rtmlib = pytest.importorskip("rtmlib", reason="scripts/setup installs it without its dependencies")
    path = dot_finder(tmp_path / "pose.onnx", simcc)
    theirs = (rtmlib.RTMPose if simcc else rtmlib.ViTPose)(str(path), model_input_size=(192, 256))(
        PICTURE, [BOX.tolist()]
    )[0]
    np.testing.assert_allclose(OnnxPose(path)([Target.in_box(PICTURE, BOX)], POOL)[0][:17, :2], theirs[0], atol=1.5)


def test_a_file_that_is_no_onnx_model_is_named(tmp_path):
    (tmp_path / "pose.onnx").write_text("<html>")
    with pytest.raises(InputError, match=r"pose\.onnx: is not an ONNX model"):
        OnnxPose(tmp_path / "pose.onnx")


def test_crops_and_peaks_agree_with_the_vitpose_processor():
    processor, boxes = transformers().VitPoseImageProcessor(), [[[*BOX[:2], *(BOX[2:] - BOX[:2])]]]
    crop = padded_crop(Target.in_box(PICTURE, BOX), (192, 256))
    ours = normalised(torch.from_numpy(crop.colours())[None])
    assert (ours - processor(PICTURE, boxes=boxes, return_tensors="pt").pixel_values).abs().max() < 0.12

    centres = torch.tensor(np.random.default_rng(0).uniform(5, 42, (17, 2, 1, 1)))
    heatmaps = (
        (-((torch.arange(48) - centres[:, 0]) ** 2 + (torch.arange(64)[:, None] - centres[:, 1]) ** 2) / 8)
        .exp()[None]
        .float()
    )
    output = transformers().models.vitpose.modeling_vitpose.VitPoseEstimatorOutput(heatmaps=heatmaps)
    theirs = processor.post_process_pose_estimation(output, boxes=boxes)[0][0]["keypoints"]
    pixels, scores = heatmap_peaks(heatmaps, (192, 256))
    np.testing.assert_allclose(crop.keypoints(pixels[0], scores[0], range(17))[:17, :2], theirs, atol=0.5)


@pytest.mark.parametrize("experts", [{}, {"num_experts": 2, "part_features": 8}])
def test_segpose_starts_out_as_plain_vitpose_and_keeps_what_it_learns(tmp_path, experts):
    vitpose = tiny_vitpose(tmp_path / "plain", **experts)
    model = SegPose2D.load(tmp_path / "plain", add_masks=True).eval()
    pictures, masks = torch.randn(2, 3, 64, 48), torch.rand(2, 64, 48)
    torch.testing.assert_close(
        model(pictures, masks), vitpose(pictures, dataset_index=torch.zeros(2, dtype=torch.long)).heatmaps
    )

    torch.nn.init.normal_(model.mask_branch.gates[1].weight)
    model.save(tmp_path / "trained")
    again = SegPose2D.load(tmp_path / "trained").eval()
    torch.testing.assert_close(again(pictures, masks), model(pictures, masks))
    assert not torch.allclose(again(pictures, masks), again(pictures, 1 - masks))


def test_a_batch_gives_each_target_what_it_would_get_alone(tmp_path):
    tiny_vitpose(tmp_path)
    network, mask = TransformerPose(tmp_path), Mask(np.ones((8, 8), np.float32), (200, 100, 400, 300))
    targets = [Target.in_box(PICTURE, BOX), Target.in_box(PICTURE, BOX + 30, (1, 0), mask)]
    np.testing.assert_allclose(network(targets, POOL)[1][:17, 2], network(targets[1:], POOL)[0][:17, 2], atol=1e-3)
