import numpy as np
import pytest
import torch
import warp
from scipy.spatial import ConvexHull

from clinch4d.body import JOINTS, Pose, Targets, distance, settle
from clinch4d.body.collision import Firmness, gaps_to_others, gaps_to_self, pressing
from clinch4d.body.model import tensor
from clinch4d.fitting.overlap import volume_iou

CORNERS = np.array([[x, y, z] for x in (-0.1, 0.1) for y in (-0.1, 0.1) for z in (-0.1, 0.1)])
_HULL = ConvexHull(CORNERS).simplices
FACES = np.where(np.linalg.det(CORNERS[_HULL])[:, None] > 0, _HULL, _HULL[:, ::-1])


def posed(model, shift=(0, 0, 0), **turns):
    vectors = np.array([turns.get(name, (0, 0, 0)) for name in JOINTS], float)
    return model.shaped().posed(Pose.from_vectors(vectors[None], np.array([shift], float)))


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_signed_distances_from_a_cube_are_exact(device):
    points = np.random.default_rng(0).uniform(-0.2, 0.2, (500, 3))
    beyond = np.abs(points) - 0.1
    expected = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(1).clip(None, 0)
    result = distance.Surface(2 * CORNERS, FACES, device).signed_distance(
        tensor(points).to(device), tensor(CORNERS).to(device), 1
    )
    found, direction, _ = (each.cpu().numpy() for each in result)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(np.abs(points - found[:, None] * direction).max(1), 0.1, atol=1e-6)


def test_a_point_is_inside_where_a_mesh_overlaps_itself():
    both, faces = np.vstack([CORNERS, CORNERS / 2]), np.vstack([FACES, FACES + 8])
    points = np.array([[0, 0, 0.04], [0, 0, 0.06], [0, 0, 0.11], [0, 0, 0.5]])
    found = distance.Surface(both, faces).signed_distance(tensor(points), tensor(both), 0.02)[0]
    np.testing.assert_allclose(found, [-0.01, -0.01, 0.01, np.inf], atol=1e-6)


def test_the_kernel_compiles_for_cuda(tmp_path):
    warp.init()
    warp.compile_aot_module(distance, arch=90, module_dir=tmp_path, use_ptx=True)
    assert ".entry _nearest" in next(tmp_path.glob("*.ptx")).read_text()


def test_two_cubes_share_the_volume_that_they_should():
    assert volume_iou(CORNERS, CORNERS + np.array([0.1, 0, 0]), FACES) == pytest.approx(1 / 3, rel=0.1)
    assert volume_iou(CORNERS, CORNERS + 1, FACES) == 0


def test_overlapping_bodies_are_drawn_apart(model):
    bodies = [posed(model), posed(model, (0.05, 0, 0.17))]
    held = [Targets.of(body.keypoints.numpy(), 0.05**2 * np.eye(3)) for body in bodies]
    depths = []
    for _ in range(6):
        skins = torch.stack([body.vertices for body in bodies], 1)
        depths.append(-float(gaps_to_others(skins[0], model, 0, 0.01).distance.min()))
        bodies = [
            settle(body, [held[n], pressing(skins, model, n, Firmness(0.005))], 2) for n, body in enumerate(bodies)
        ]
    assert depths[0] > 0.03
    assert depths[-1] < 0.012


def test_a_hand_in_its_own_belly_comes_out(model):
    body = posed(model, left_shoulder=(0.9, -0.9, -1.1), left_elbow=(0, -1.9, 0))
    held, before = Targets.of(body.keypoints.numpy(), 0.05**2 * np.eye(3)), gaps_to_self(body.vertices, model, 0, 0.01)
    for _ in range(6):
        body = settle(body, [held, pressing(body.vertices[:, None], model, 0, Firmness(0.005), itself=True)], 2)
    assert before.distance.min() < -0.03
    assert gaps_to_self(body.vertices, model, 0, 0.01).distance.min() > -0.012


def test_armpits_and_the_crotch_are_not_forced_open(model):
    body = posed(model, left_shoulder=(0, 0, -1.2), right_shoulder=(0, 0, 1.2))
    assert not pressing(body.vertices[:, None], model, 0, Firmness(0.005), itself=True).rows(body, False)[0].any()
