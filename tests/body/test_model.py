import numpy as np
import pytest
import torch

from clinch4d.body import BETAS, JOINTS, Pose, Targets, draw, first_pose, settle
from clinch4d.body.model import UNKNOWNS
from clinch4d.body.regions import REGIONS, regions
from clinch4d.body.solver import keypoint_jacobian, likeliest_betas, shape_evidence
from clinch4d.geometry import Camera, Lens, length
from clinch4d.geometry.skeleton import KEYPOINTS, LIMB_JOINTS, LIMBS
from made import acted


def test_the_default_body_is_closed_and_of_a_persons_size(model):
    edges = np.stack([model.faces, np.roll(model.faces, -1, 1)], -1).reshape(-1, 2)
    assert len(np.unique(edges, axis=0)) == len(edges)
    assert set(map(tuple, edges)) == set(map(tuple, edges[:, ::-1]))
    assert 0.05 < np.linalg.det(model.template[model.faces]).sum() / 6 < 0.09
    assert 1.55 < np.ptp(model.template[:, 1]) < 1.85
    np.testing.assert_allclose(model.skin_weights.sum(1), 1, atol=1e-5)


def test_the_jacobian_matches_finite_differences():
    body = acted("hug", 2, 2.2)[0]
    step = 1e-3 * torch.randn(len(body.keypoints), UNKNOWNS, generator=torch.Generator().manual_seed(0))
    moved = body.shaped.posed(body.pose.stepped(step)).keypoints - body.keypoints
    assert (moved - (keypoint_jacobian(body) @ step[:, None, :, None])[..., 0]).norm() < 0.03 * moved.norm()


def test_rotations_stay_rotations_over_many_steps(model):
    pose, steps = Pose.from_vectors(np.zeros((1, len(JOINTS), 3)), np.zeros((1, 3))), torch.Generator().manual_seed(0)
    for _ in range(2000):
        pose = pose.stepped(0.1 * torch.randn(1, UNKNOWNS, generator=steps))
    np.testing.assert_allclose(
        pose.rotations @ pose.rotations.mT, np.tile(np.eye(3), (1, len(JOINTS), 1, 1)), atol=1e-6
    )


def test_keypoints_alone_give_back_the_pose_any_way_up():
    true = acted("tumble", rate_hz=2)[0]
    wanted = true.keypoints.numpy()
    start = true.shaped.posed(first_pose(true.shaped, wanted))
    assert length(start.keypoints.numpy() - wanted)[:, LIMB_JOINTS].mean() < 0.04
    assert (settle(start, [Targets.of(wanted, 0.003**2 * np.eye(3))], 10).vertices - true.vertices).norm(
        dim=-1
    ).mean() < 0.01


def test_keypoints_give_back_the_lengths_of_the_limbs(model):
    true = acted("hug", rate_hz=2)[0]
    true = model.shaped(np.eye(BETAS)[0] * 1.5).posed(true.pose)
    body, terms = model.shaped().posed(true.pose), [Targets.of(true.keypoints.numpy(), 0.002**2 * np.eye(3), np.inf)]
    for _ in range(4):
        body = settle(model.shaped(likeliest_betas(*shape_evidence(body, terms))).posed(body.pose), terms, 3)
    found, wanted = (np.diff(each.shaped.keypoints.numpy()[LIMBS], axis=1) for each in (body, true))
    np.testing.assert_allclose(length(found), length(wanted), atol=0.003)


def test_a_knee_is_not_bent_forwards_to_reach_a_wrong_keypoint(model):
    bent = np.zeros((1, len(JOINTS), 3))
    bent[0, JOINTS.index("left_knee"), 0] = -0.8
    wanted = model.shaped().posed(Pose.from_vectors(bent, np.zeros((1, 3)))).keypoints.numpy()
    body = settle(
        model.shaped().posed(Pose.from_vectors(0 * bent, np.zeros((1, 3)))),
        [Targets.of(wanted, 0.03**2 * np.eye(3))],
        10,
    )
    assert body.pose.rotation_vectors()[0, JOINTS.index("left_knee"), 0] > -0.2


@pytest.mark.parametrize(
    ("keypoint", "offset", "region"),
    [
        ("nose", (0, 0, 0), "head"),
        ("left_index", (0, 0, 0), "left_hand"),
        ("right_heel", (0, 0, 0), "right_foot"),
        ("right_shoulder", (0, 0.05, 0), "right_shoulder"),
        ("left_elbow", (0.1, 0, 0), "left_forearm"),
        ("left_knee", (0, 0.15, 0.1), "left_thigh"),
        ("left_shoulder", (-0.12, -0.12, 0.2), "chest"),
        ("left_shoulder", (-0.12, -0.12, -0.2), "upper_back"),
        ("left_hip", (0, 0, -0.2), "buttocks"),
    ],
)
def test_regions_lie_where_their_names_say(model, keypoint, offset, region):
    spot = model.shaped().keypoints.numpy()[KEYPOINTS.index(keypoint)] + offset
    assert REGIONS[regions(model)[length(model.template - spot).argmin()]] == region
    assert len(set(regions(model))) == len(REGIONS)


def test_the_nearer_of_two_squares_is_drawn_on_exactly_its_pixels():
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    meshes = np.array([square + np.array([0, 0, 10]), 0.25 * square + [0, 0, 5], np.nan * square])
    camera = Camera(Lens((40, 40), (100, 100), (19.5, 19.5)), np.eye(4))
    drawing = draw(camera, meshes, np.array([[0, 2, 1], [0, 3, 2]]), (0, 0, 40, 40))
    expected = np.full((40, 40), -1)
    expected[10:30, 10:30], expected[15:25, 15:25] = 0, 1
    np.testing.assert_array_equal(drawing.person, expected)
