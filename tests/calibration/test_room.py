"""Cards with no calibration, filmed in a mottled room: SfM, Aria glasses, a bump, and COLMAP's own files."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clinch4d.base import InputError
from clinch4d.body import draw
from clinch4d.calibration import calibrate
from clinch4d.calibration.lenses import LINEAR, WIDE, starting_lens
from clinch4d.calibration.moves import with_moves
from clinch4d.capture import Video, find_takes, open_session
from clinch4d.capture.clip import open_clip
from clinch4d.dataset import Annotations
from clinch4d.geometry import Camera, Lens, length, look_at, procrustes, rigid, transform, turn_deg
from clinch4d.simulation import OUTFITS, Shoot, measure, ring
from clinch4d.simulation.film import Stage, bumped, pixel_rays
from clinch4d.tracking import track
from made import acted, din, keypoints_of, recorded

pytestmark = pytest.mark.usefixtures("brief_search")
SHOOT = Shoot(cameras=4, size=(640, 360), rate_hz=5)
RIG, UP = ring(SHOOT), np.array([0.0, 0, 1])
FRAMES = 12
STARTS = (1, 0, 2, 1)
EYE = Lens((400, 400), (170, 170), (203, 197), (0.3, -0.1, 0, 0, 0, 0, 0.002, -0.001, 0.001, 0, -0.002, 0), True)
MOTTLE = sum(
    cv2.resize(np.random.default_rng(n).normal(0, 30, (n, n)), (2048, 2048), interpolation=cv2.INTER_CUBIC)
    for n in (40, 90, 200)
)


def room(camera):
    rays = np.nan_to_num(pixel_rays(camera.lens), nan=1) @ camera.cam_from_world[:3, :3]
    reach = (np.where(rays > 0, [4.5, 4.5, 3.5], [-4.5, -4.5, 0]) - camera.centre) / (rays - 1e-12)
    spots = (camera.centre + rays * reach.min(-1, keepdims=True)) @ [[1, 0.2], [-0.3, 1], [0.8, -0.7]]
    grey = cv2.remap(MOTTLE, np.float32(1024 + 110 * spots), None, cv2.INTER_LINEAR)
    return np.repeat(np.clip(140 + grey, 0, 255).astype(np.uint8)[..., None], 3, -1)


def wearer(frame):
    """Someone who walks round the pair, and watches them."""
    angle = 2 * np.pi * frame / 42
    return Camera(EYE, look_at(np.array([2.3 * np.cos(angle), 2.3 * np.sin(angle), 1.6]), UP, UP))


def write_aria(folder, pictures, sound):
    """As Meta's tools write them: in a world of their own, for a camera that lies on its side."""
    device_ns = 5 * 10**11 + 2 * 10**8 * np.arange(len(pictures))
    recorded(folder / "walk.mp4", pictures, 5, sound, metadata={"description": str(device_ns.tolist())})
    world = rigid(Rotation.from_rotvec([0.3, -0.2, 2]).as_matrix(), np.array([4.0, -7, 1]))
    device_from_cam = rigid(Rotation.from_rotvec([0.5, 0.1, 0]).as_matrix(), np.array([0.0, -0.01, 0.005]))
    upright_from_cam = rigid(Rotation.from_euler("z", 90, degrees=True).as_matrix(), np.zeros(3))
    names = "tx_world_device,ty_world_device,tz_world_device,qx_world_device,qy_world_device,qz_world_device"
    rows = [f"graph_uid,tracking_timestamp_us,{names},qw_world_device,gravity_x_world,gravity_y_world,gravity_z_world"]
    for frame in np.arange(0, len(pictures), 0.1):
        pose = world @ np.linalg.inv(wearer(frame).cam_from_world) @ upright_from_cam @ np.linalg.inv(device_from_cam)
        numbers = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat(), *(-9.81 * world[:3, 2])]
        rows.append(",".join(map(str, ["one", round(5e8 + 2e5 * frame), *numbers])))
    (folder / "slam").mkdir()
    (folder / "slam/closed_loop_trajectory.csv").write_text("\n".join(rows))
    *turn, real = Rotation.from_matrix(device_from_cam[:3, :3]).as_quat()
    camera = {
        "Label": "camera-rgb",
        "Projection": {"Params": [170, 197, 196, 0.3, -0.1, 0, 0, 0, 0, -0.001, -0.002, -0.002, 0, -0.001, 0]},
        "T_Device_Camera": {"Translation": device_from_cam[:3, 3].tolist(), "UnitQuaternion": [real, turn]},
    }
    (folder / "slam/online_calibration.jsonl").write_text(json.dumps({"CameraCalibrations": [camera]}))


@pytest.fixture(scope="module")
def cards(tmp_path_factory, networks):
    folder, bodies = tmp_path_factory.mktemp("cards"), acted("hug", 0, 0.84, 50)
    stage, sound = Stage(bodies, OUTFITS[:2], SHOOT), din(10)
    for mount, start in zip(RIG.mounts, STARTS, strict=True):
        camera = mount.at(0)
        empty, heard = room(camera), sound[round(8000 * (1 + start / 5 - 2.9 / 343)) :][: 1600 * FRAMES]
        pictures = [stage.picture(camera, empty, start + n, None) for n in range(FRAMES)]
        recorded(folder / mount.name / "DCIM/100GOPRO/GX010001.MP4", pictures, 5, heard)
    pictures = [stage.picture(wearer(n), room(wearer(n)), n, None) for n in range(42)]
    write_aria(folder / "aria", pictures, sound[8000:][: 1600 * 42])
    return open_session(folder), bodies, calibrate(open_session(folder), lambda: networks)


def true_from_found(rig):
    return procrustes(rig.fixed.centres, RIG.centres, scaled=False)


def test_the_room_and_a_wearer_give_a_metric_level_rig(cards):
    [rig] = cards[2].shots
    assert (rig.names, rig.scale, cards[2].notes) == ([*RIG.names, "aria"], "aria", [])
    np.testing.assert_allclose([mount.clock.offset_s for mount in rig.mounts], np.array([*STARTS, 0]) / 5, atol=0.002)
    np.testing.assert_allclose((move := true_from_found(rig))[2], [0, 0, 1, 0], atol=0.02)
    for found, true in zip(rig.moved(move).at(1.0), [*RIG.at(0), wearer(5)], strict=True):
        assert length(found.centre - true.centre) < 0.03
        assert turn_deg(found.cam_from_world, true.cam_from_world) < 0.5


def test_the_wearers_moving_view_is_annotated(cards, networks):
    session, bodies, calibration = cards
    take = find_takes(session, calibration.shots)[0].part("a", (), slice(2, 6))
    tracks, frames = track(take, networks), take.frames[:, -1]
    result = Annotations("", "", take.rig, take.time_s, take.frames, take.lag_s, tracks)
    errors = measure(transform(true_from_found(take.rig), tracks.keypoints), true := keypoints_of(bodies)[frames])
    assert errors.joints_m.mean() < 0.04
    assert np.nanmedian(length(result.keypoints2d("aria")[3, errors.subjects] - wearer(frames[3]).project(true[3]))) < 3
    skins = np.array([body.vertices[frames[3]].numpy() for body in bodies])
    real = draw(wearer(frames[3]), skins, bodies[0].shaped.model.faces, (0, 0, 400, 400)).person == 0
    mask = result.mask(3, errors.subjects[0], "aria")
    assert (mask & real).sum() > 0.6 * (mask | real).sum()


def test_a_bump_is_found_to_the_frame_and_so_is_one_between_shots(tmp_path):
    mount = RIG.mounts[0]
    pictures = list(bumped([room(mount.at(0))] * 30, mount.lens, 2, 17))
    videos = [Video.of(open_clip(recorded(tmp_path / f"{n}.mp4", pictures[n:], 10))) for n in (0, 20)]
    moved, sight = with_moves(mount, videos[0], None)
    np.testing.assert_allclose(moved.key_time_s, [1.6, 1.7])
    turn = rigid(Rotation.from_rotvec([1.2, 1.6, 0], degrees=True).as_matrix(), np.zeros(3))
    assert turn_deg(moved.cam_from_world, np.array([np.eye(4), turn]) @ mount.cam_from_world).max() < 0.03
    [later] = with_moves(mount, videos[1], sight)[0].cam_from_world
    assert turn_deg(later, moved.cam_from_world[1]) < 0.03


def test_a_colmap_model_is_scaled_by_the_tape_and_levelled(tmp_path, networks):
    (model := tmp_path / "colmap/sparse/0").mkdir(parents=True)
    world = rigid(3 * Rotation.from_rotvec([2, 0.3, 1]).as_matrix(), np.ones(3))
    floor = transform(world, np.random.default_rng(0).uniform(-2, 2, (200, 3)) * [1, 1, 0])
    (model / "points3D.txt").write_text("".join(f"{n} {x} {y} {z} 0 0 0 0\n" for n, (x, y, z) in enumerate(floor, 1)))
    (model / "cameras.txt").write_text("1 OPENCV_FISHEYE 64 36 30 30 32 18 0.04 0 0 0\n")
    lines = []
    for n, mount in enumerate(RIG.moved(world).mounts, 1):
        recorded(tmp_path / f"{mount.name}.mp4", np.zeros((1, 36, 64, 3), np.uint8))
        turn = Rotation.from_matrix(mount.cam_from_world[0, :3, :3]).as_quat(scalar_first=True)
        lines.append(" ".join(map(str, [n, *turn, *mount.cam_from_world[0, :3, 3], 1, f"{mount.name}/1.jpg\n\n"])))
    (model / "images.txt").write_text("".join(lines))
    apart_m = length(RIG.at(0)[0].centre - RIG.at(0)[2].centre)
    (tmp_path / "session.toml").write_text(f'[scale]\ncameras = ["cam01", "CAM03"]\ndistance_m = {apart_m}')
    [rig] = calibrate(open_session(tmp_path), lambda: networks).shots
    np.testing.assert_allclose(true_from_found(rig)[2], [0, 0, 1, 0], atol=1e-6)
    assert (rig.scale, rig.mounts[0].lens) == ("tape", Lens.centred((64, 36), 30, (0.04, 0, 0, 0), True))
    (model / "images.txt").write_text("1 broken")
    with pytest.raises(InputError, match="colmap: h"):
        calibrate(open_session(tmp_path), lambda: networks)


def test_a_lens_starts_from_the_mode_or_from_a_profile(tmp_path):
    for name in ("a", "b"):
        recorded(tmp_path / name / "GX010001.MP4", np.zeros((1, 96, 128, 3), np.uint8))
    [video] = (session := open_session(tmp_path)).recordings["a"]
    assert starting_lens(session, video).lens == Lens.centred((128, 96), WIDE.focal[0] / 30, WIDE.distortion, True)
    linear = Video.of(replace(video.parts[0], mode=replace(video.mode, field="Linear")))
    assert starting_lens(session, linear).lens.focal[0] == pytest.approx(LINEAR.focal[0] / 41.5)
    fisheye = {"camera_matrix": [[500, 0, 511.5], [0, 500, 383.5], [0, 0, 1]], "distortion_coeffs": [0.1, 0, 0, 0]}
    (tmp_path / "lens.json").write_text(
        json.dumps({"calib_dimension": {"w": 1024, "h": 768}, "fisheye_params": fisheye})
    )
    assert starting_lens(session, video).lens == Lens.centred((128, 96), 62.5, (0.1, 0, 0, 0), True)


def test_a_board_gives_lenses_and_metres(tmp_path, networks):
    board = cv2.aruco.CharucoBoard((5, 4), 0.1, 0.075, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    printed, lens = board.generateImage((500, 400)), Lens.centred((640, 480), 600, (-0.1,))
    spots = np.array([[-0.6, 0, -1.1], [0, -0.2, -1.3], [0.7, 0.1, -1.2]])
    for n, spot in enumerate(spots):
        camera, pictures = Camera(lens, look_at(spot, np.zeros(3), np.array([0.0, -1, 0]))), []
        rays = pixel_rays(lens) @ camera.cam_from_world[:3, :3]
        for phase in np.linspace(0, 2 * np.pi, 20):
            turn = Rotation.from_rotvec(0.4 * np.sin(phase * np.array([1, 2, 1]) + [0, 1, 2])).as_matrix()
            origin, along = (spot - 0.2 * np.cos(phase * np.array([1, 2, 3]))) @ turn, rays @ turn
            source = 1000 * (origin - along * origin[2] / along[..., 2:])[..., :2] + [249.5, 199.5]
            grey = cv2.remap(cv2.blur(printed, (3, 3)), np.float32(source), None, cv2.INTER_LINEAR, borderValue=255)
            pictures.append(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))
        recorded(tmp_path / f"cam{n}.mp4", pictures, 10)
    (tmp_path / "session.toml").write_text('[board]\ncolumns = 5\nrows = 4\nsquare_m = 0.1\ndictionary = "4x4_50"')
    nobody = replace(networks, detector=lambda _: np.zeros((0, 4)))
    [rig] = (found := calibrate(open_session(tmp_path), lambda: nobody)).shots
    centres = rig.centres
    np.testing.assert_allclose(length(centres - centres[[1, 2, 0]]), length(spots - spots[[1, 2, 0]]), rtol=0.01)
    np.testing.assert_allclose([mount.lens.focal[0] for mount in rig.mounts], 600, rtol=0.01)
    assert (rig.scale, found.notes[0][:17]) == ("board", "Neither the floor")
