import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clinch4d.geometry import Camera, Clock, Lens, Mount, look_at, rigid, unit
from clinch4d.geometry.stage import aim_point, on_stage
from clinch4d.simulation import Shoot, ring


def any_lens(rng, fisheye):
    distortion = rng.normal(0, 0.01, 4 if fisheye else 8)
    return Lens(
        (1920, 1080), tuple(rng.uniform(800, 1000, 2)), tuple(rng.normal([960, 540], 20)), tuple(distortion), fisheye
    )


@pytest.mark.parametrize("fisheye", [False, True])
def test_projection_matches_opencv_and_rays_undo_it(fisheye):
    rng = np.random.default_rng(0)
    for _ in range(20):
        lens, points = any_lens(rng, fisheye), rng.uniform([-1, -1, 1.5], [1, 1, 4], (50, 3))
        matrix = np.array([[lens.focal[0], 0, lens.centre[0]], [0, lens.focal[1], lens.centre[1]], [0, 0, 1]])
        project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
        expected = project(points[None], np.zeros(3), np.zeros(3), matrix, np.array(lens.distortion))[0].reshape(-1, 2)
        np.testing.assert_allclose(lens.project(points), expected, atol=1e-6)
        np.testing.assert_allclose(lens.rays(expected), unit(points), atol=1e-7)


def test_points_behind_or_past_the_fold_of_a_lens_are_unknown():
    lens = Lens((1920, 1080), (900, 900), (960, 540), (-0.3,))
    assert np.isnan(lens.project(np.array([[0, 0, -1.0], [1.7, 0, 1]]))).all()
    assert np.isnan(lens.rays(np.array([np.nan, 3.0]))).all()


def test_a_resized_or_cropped_lens_follows_its_picture():
    lens, point = any_lens(np.random.default_rng(1), True), np.array([0.4, -0.2, 2])
    pixel = lens.project(point)
    np.testing.assert_allclose(lens.resized((960, 540)).project(point), (pixel + 0.5) / 2 - 0.5)
    np.testing.assert_allclose(lens.cropped((100, 50, 1500, 900)).project(point), pixel - [100, 50])


def test_a_camera_looks_at_its_target_with_up_at_the_top():
    centre, target = np.array([3.0, 1, 2]), np.array([0.0, 0, 1])
    camera = Camera(Lens((101, 101), (100, 100), (50, 50)), look_at(centre, target, np.array([0.0, 0, 1])))
    np.testing.assert_allclose(camera.centre, centre)
    np.testing.assert_allclose(camera.project(target), [50, 50])
    assert camera.project(target + np.array([0, 0, 0.5]))[1] < 40


def test_a_mount_moves_evenly_between_its_keys_and_its_clock_inverts():
    poses = rigid(Rotation.from_euler("z", [[0], [1]]).as_matrix(), np.array([[0.0, 0, 0], [2, 0, 0]]))
    mount = Mount("a", Lens((2, 2), (1, 1), (0, 0)), np.linalg.inv(poses), np.array([10.0, 12]), Clock(0.5, 1.001))
    np.testing.assert_allclose(mount.at(11).centre, [1, 0, 0], atol=1e-12)
    assert Rotation.from_matrix(mount.at(11).cam_from_world[:3, :3]).magnitude() == pytest.approx(0.5)
    np.testing.assert_allclose(mount.at(99).centre, [2, 0, 0], atol=1e-12)
    assert mount.clock.to_source(mount.clock.to_shot(np.array(7.0))) == pytest.approx(7)


def test_the_stage_is_inside_the_ring():
    cameras = ring(Shoot()).at(0)
    np.testing.assert_allclose(aim_point(cameras), [0, 0, 0.95], atol=0.1)
    assert on_stage(cameras, np.array([[0, 0, 1], [1.9, 0, 1], [3.5, 0, 1], [np.nan] * 3])).tolist() == [
        True,
        True,
        False,
        False,
    ]
