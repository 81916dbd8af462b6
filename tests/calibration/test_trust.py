"""A rig against the people in it, on keypoint files, which need no network."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clinch4d.base import InputError, silent
from clinch4d.calibration import calibrate, write_rig
from clinch4d.calibration.evidence import people_in
from clinch4d.calibration.lenses import AS_GIVEN
from clinch4d.calibration.people import rig_from_people
from clinch4d.calibration.trust import anchored
from clinch4d.calibration.watch import Lookout
from clinch4d.calibration.world import by_stature, levelled
from clinch4d.capture import find_takes, open_session
from clinch4d.geometry import Rig, length, procrustes, rigid, transform, turn_deg
from clinch4d.simulation import Shoot, measure, ring
from clinch4d.tracking import track
from made import acted, keypoint_session, keypoints_of

RIG = ring(Shoot(cameras=5))


@pytest.fixture(scope="module")
def hug():
    return keypoints_of(acted("hug"))


def at(people, frames):
    """The people [T, P, K, 3] between frames, each keypoint at its own."""
    low = np.clip(np.floor(np.broadcast_to(frames, people.shape[1:3])).astype(int), 0, len(people) - 2)
    before, after = (np.take_along_axis(people, (low + n)[None, ..., None], 0)[0] for n in (0, 1))
    return before + (frames - low)[..., None] * (after - before)


def with_pose(rig, view, change):
    return rig.with_mount(view, replace(rig.mounts[view], cam_from_world=change @ rig.mounts[view].cam_from_world))


def test_a_good_rig_is_kept_exactly(tmp_path, hug):
    found = calibrate(open_session(keypoint_session(tmp_path, hug)))
    np.testing.assert_allclose(found.shots[0].centres, RIG.centres)
    assert {(mount.clock.offset_s, mount.clock.by) for mount in found.shots[0].mounts} == {(0, "assumed")}
    assert max(found.gaps_m[0].values()) < 0.015
    assert not found.notes


def test_a_camera_that_does_not_match_its_calibration_is_placed_again(tmp_path, hug):
    moved = with_pose(RIG, 1, rigid(Rotation.from_euler("y", 4, degrees=True).as_matrix(), np.array([0.1, 0.05, 0])))
    write_rig(keypoint_session(tmp_path, hug, moved) / "calibration.toml", RIG)
    found = calibrate(open_session(tmp_path))
    assert length(found.shots[0].centres - moved.centres).max() < 0.02
    assert turn_deg(found.shots[0].mounts[1].cam_from_world, moved.mounts[1].cam_from_world) < 0.3
    assert [note[:13] for note in found.notes] == ["cam02 was 4.0"]


def test_a_camera_that_filmed_something_else_is_left_out(tmp_path, hug):
    def spoil(pixels, frame, view):
        return pixels + np.random.default_rng(frame).normal(0, 150, 2) * (view == 3)

    found = calibrate(open_session(keypoint_session(tmp_path, hug, spoil=spoil)))
    assert found.shots[0].names == ["cam01", "cam02", "cam03", "cam05"]
    assert found.notes[0].startswith("cam04 is left out")


def test_people_on_the_floor_whom_no_view_makes_out_are_not_held_against_the_rig(tmp_path, hug):
    def spoil(pixels, frame, view):
        return pixels + np.random.default_rng([frame, view]).normal(0, 60, 2)

    lying = hug[:20, ..., [2, 1, 0]] * [1, 1, 0.1] + [-0.9, 0, 0.2]
    found = calibrate(open_session(keypoint_session(tmp_path, lying, spoil=spoil)))
    np.testing.assert_allclose(found.shots[0].centres, RIG.centres)
    assert not found.notes


def test_a_calibration_of_other_footage_is_refused(tmp_path, hug):
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.3, (5, 3))).as_matrix()
    mounts = (
        replace(each, cam_from_world=rigid(turn, np.zeros(3)) @ each.cam_from_world)
        for each, turn in zip(RIG.mounts, turns, strict=True)
    )
    write_rig(keypoint_session(tmp_path, hug[:30]) / "calibration.toml", Rig(tuple(mounts)))
    with pytest.raises(InputError, match="do not agree on where the people are"):
        calibrate(open_session(tmp_path))


def test_footage_that_contradicts_its_sync_is_synchronised_by_motion(tmp_path, hug):
    starts = np.array([0, 7.3, 2.5, 12.8, 0.4])
    keypoint_session(
        tmp_path, hug[:85], spoil=lambda _, frame, view: RIG.at(0)[view].project(at(hug, frame + starts[view]))
    )
    [rig] = calibrate(open_session(tmp_path)).shots
    np.testing.assert_allclose([mount.clock.offset_s for mount in rig.mounts], starts / 20, atol=0.005)


def test_one_late_camera_is_found_though_another_sees_nobody(tmp_path, hug):
    def spoil(pixels, frame, view):
        return RIG.at(0)[view].project(hug[frame + 15]) if view == 2 else pixels if view else np.nan * pixels

    [rig] = calibrate(open_session(keypoint_session(tmp_path, hug[:80], spoil=spoil))).shots
    np.testing.assert_allclose(
        np.diff([mount.clock.offset_s for mount in rig.mounts[1:]]), [0.75, -0.75, 0], atol=0.005
    )


def test_people_tell_whether_a_calibration_was_made_before_a_turn_or_after(tmp_path, hug):
    turn = rigid(Rotation.from_euler("y", 0.8, degrees=True).as_matrix(), np.zeros(3))
    lookout = Lookout(open_session(keypoint_session(tmp_path, hug[:20])), None, None, silent)
    keys = replace(RIG.mounts[1], key_time_s=np.array([0.05, 0.1]))
    right, wrong = (
        RIG.with_mount(
            1, replace(keys, cam_from_world=np.array([np.linalg.inv(turn), np.eye(4)]) @ each @ keys.cam_from_world)
        )
        for each in (np.eye(4), turn)
    )
    for rig in (right, wrong):
        np.testing.assert_allclose(
            anchored([rig], lookout)[0].mounts[1].cam_from_world, right.mounts[1].cam_from_world, atol=1e-9
        )


def test_each_row_is_taken_at_its_own_time(tmp_path, hug):
    fast, errors = hug[:12] + np.linspace(-1, 1, 12)[:, None, None, None] * [1, 0.5, 0], []

    def rolling(pixels, frame, view):
        camera = replace(RIG.at(0)[view], readout_s=(0, 0.03))
        return camera.project(at(fast, frame + 20 * camera.pixel_lag_s(pixels)))

    session = open_session(keypoint_session(tmp_path, fast, spoil=rolling))
    for readout_s in (0, 0.03):
        rig = Rig(tuple(replace(mount, readout_s=(0, readout_s)) for mount in RIG.mounts))
        errors.append(measure(track(find_takes(session, [rig])[0]).keypoints, fast).joints_m[4:].mean())
    assert errors[1] < 0.5 * errors[0]


def test_the_people_alone_give_the_rig_its_size_up_and_the_floor(tmp_path, hug):
    height_m = max(float(np.ptp(body.shaped.vertices[:, 1].numpy())) for body in acted("hug"))
    session = open_session(keypoint_session(tmp_path, hug, settings=f"[scale]\nheight_m = {height_m}"))
    unknown = Rig(tuple(replace(mount, cam_from_world=np.eye(4)[None]) for mount in RIG.mounts))
    watch = Lookout(session, None, None, silent).watch(unknown)
    rig = rig_from_people(unknown, watch, AS_GIVEN)
    assert length(transform(procrustes(rig.centres, RIG.centres), rig.centres) - RIG.centres).max() < 0.015

    seen = people_in(watch, rig)
    metres, kind = by_stature(session, rig, seen.time_s, seen.points)
    rig = rig.moved(np.diag([metres, metres, metres, 1]))
    rig = rig.moved(levelled(rig, np.zeros((0, 3)), metres * seen.points, None)[0])
    assert (kind, length(rig.centres[0] - rig.centres[2])) == (
        "height",
        pytest.approx(length(RIG.centres[0] - RIG.centres[2]), 0.04),
    )
    np.testing.assert_allclose(rig.centres[:, 2], RIG.centres[:, 2], atol=0.1)
