from dataclasses import replace

import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.calibration import given_rig, read_rig, write_rig
from clinch4d.capture import open_session
from clinch4d.capture.encoding import write_video
from clinch4d.geometry import Rig, rigid
from clinch4d.simulation import Shoot, ring
from made import shared

RIG = ring(Shoot(cameras=3, size=(128, 72)))
POINT = np.array([0.2, 0.1, 1.3])


def calibrated(folder, rig, size=(128, 72)):
    for name in RIG.names:
        write_video(folder / f"{name}.mp4", np.zeros((2, size[1], size[0], 3), np.uint8), size, 30)
    write_rig(folder / "calibration.toml", rig)
    return given_rig(open_session(folder))


def scaled(factor):
    poses = (rigid(each.cam_from_world[:, :3, :3], factor * each.cam_from_world[:, :3, 3]) for each in RIG.mounts)
    return Rig(tuple(replace(mount, cam_from_world=pose) for mount, pose in zip(RIG.mounts, poses, strict=True)))


def pixels(rig):
    return np.array([camera.project(POINT) for camera in rig.at(0)])


def test_a_rig_survives_its_file(tmp_path):
    found, notes = calibrated(tmp_path, RIG)
    np.testing.assert_allclose(pixels(found), pixels(RIG))
    assert not notes


def test_millimetres_become_metres_and_other_units_are_refused(tmp_path):
    found, notes = calibrated(tmp_path, scaled(1000))
    np.testing.assert_allclose(pixels(found), pixels(RIG))
    assert "millimetres" in notes[0]
    with pytest.raises(InputError, match="neither metres nor millimetres"):
        calibrated(tmp_path, scaled(100))


def test_a_lens_is_scaled_to_a_smaller_video_but_not_to_another_shape(tmp_path):
    np.testing.assert_allclose(pixels(calibrated(tmp_path, RIG, (64, 36))[0]), (pixels(RIG) + 0.5) / 2 - 0.5)
    with pytest.raises(InputError, match=r"cam01\.mp4: is 96x72 and its calibration is for 128x72"):
        calibrated(tmp_path, RIG, (96, 72))


def test_a_camera_that_the_calibration_lacks_is_named(tmp_path):
    with pytest.raises(InputError, match="no camera named cam02"):
        calibrated(tmp_path, RIG.select(["cam01", "cam03"]))


def test_a_taped_distance_that_contradicts_the_calibration_is_refused(tmp_path):
    (tmp_path / "session.toml").write_text('[scale]\ncameras = ["cam01", "cam02"]\ndistance_m = 9')
    with pytest.raises(InputError, match=r"under \[scale\] is 1\.\d+ times"):
        calibrated(tmp_path, RIG)


def test_a_file_with_a_line_lost_is_read_or_named(tmp_path):
    write_rig(path := tmp_path / "calibration.toml", RIG)
    lines, errors = path.read_text().splitlines(), []
    for lost in range(len(lines)):
        path.write_text("\n".join(lines[:lost] + lines[lost + 1 :]))
        try:
            assert set(read_rig(path).names) <= set(RIG.names)
        except InputError as error:
            errors.append(str(error))
    assert len(errors) > len(lines) / 2
    assert all(error.startswith(str(path)) for error in errors)


def test_pose2sims_own_file_gives_its_known_camera_centres():
    camera = read_rig(shared("data/pose2sim-demo/single/calibration.toml")).at(0)[2]
    np.testing.assert_allclose(camera.centre, [-3.217, 2.231, 2.088], atol=1e-3)
