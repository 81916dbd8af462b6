from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clinch4d.body import JOINTS, Pose
from clinch4d.body.regions import REGIONS
from clinch4d.fitting import Bodies, FitSettings, find_contacts, fit, fit_shape, window
from clinch4d.fitting.contact import FLOOR
from clinch4d.fitting.crossings import uncrossing
from clinch4d.fitting.evidence import starting_body, starting_from
from clinch4d.fitting.floor import find_floor, height
from clinch4d.geometry import Rig, length, rigid, transform
from clinch4d.geometry.skeleton import KEYPOINTS, LIMB_JOINTS, indices
from clinch4d.simulation import Shoot, measure, ring
from clinch4d.tracking import track
from made import acted, keypoint_session, keypoints_of, opened


@pytest.fixture(scope="module")
def hug(tmp_path_factory):
    """The true bodies, in the order of the tracks; the tracks; the rig; and the lags."""
    true = acted("hug", 1, 2.6)
    take = opened(keypoint_session(tmp_path_factory.mktemp("hug"), keypoints_of(true), noise_px=2))
    tracks = track(take)
    return [true[n] for n in measure(tracks.keypoints, keypoints_of(true)).subjects], tracks, take.rig, take.lag_s


def as_bodies(posed):
    turns, shifts = zip(*((body.pose.rotation_vectors(), body.pose.translation.numpy()) for body in posed), strict=True)
    shapes = tuple(body.shaped for body in posed)
    return Bodies(shapes, np.stack(turns, 1), np.stack(shifts, 1), keypoints_of(posed), np.array([0.0, 0, 1, 0]))


def test_fitted_bodies_match_the_people_and_improve_on_the_tracks(hug, model):
    true, tracks, rig, lag_s = hug
    bodies = fit(tracks, rig, lag_s, [model.shaped(fit_shape(tracks, n, model)) for n in (0, 1)])
    before, after = (length(each.keypoints - keypoints_of(true))[..., LIMB_JOINTS].mean() for each in (tracks, bodies))
    assert after < before
    assert length(bodies.vertices() - as_bodies(true).vertices()).mean() < 0.02


def test_collision_and_the_floor_undo_what_wrong_tracks_would_do(hug):
    true, tracks, rig, lag_s = hug
    middle = tracks.keypoints[:, :, 11:13].mean((1, 2), keepdims=True)
    squeezed = tracks.keypoints - 0.3 * (tracks.keypoints[:, :, 11:13].mean(2, keepdims=True) - middle)
    squeezed[-8:] -= [0, 0, 0.03]
    tracks = replace(tracks, keypoints=squeezed, poses2d=0 * tracks.poses2d)
    fits = [fit(tracks, rig, lag_s, [body.shaped for body in true], FitSettings(collide)) for collide in (False, True)]
    loose, held = (find_contacts(bodies, tracks.time_s) for bodies in fits)
    assert held.depth_m.max() < 0.5 * loose.depth_m.max()
    assert held.iou < 0.2 * loose.iou
    assert held.area_m2.max() < loose.area_m2.max()
    assert height(fits[1].floor, fits[1].vertices()).min() > -0.02


def test_planted_feet_stay_still(hug):
    true, tracks, rig, lag_s = hug
    still = replace(
        tracks, keypoints=tracks.keypoints[:1] + np.random.default_rng(0).normal(0, 0.005, tracks.keypoints.shape)
    )
    moves = length(
        np.diff(
            fit(replace(still, poses2d=0 * still.poses2d), rig, lag_s, [each.shaped for each in true]).keypoints, axis=0
        )
    )
    assert moves[..., indices("big_toe")].mean() < 0.2 * moves[..., indices("knee")].mean()


def test_windows_leave_no_seam_and_absence_stays_unknown(hug, monkeypatch):
    true, tracks, rig, lag_s = hug
    keypoints = tracks.keypoints.copy()
    keypoints[:3, 1] = keypoints[15, 0] = np.nan
    arguments = replace(tracks, keypoints=keypoints), rig, lag_s, [body.shaped for body in true]
    whole = fit(*arguments).keypoints
    monkeypatch.setattr(window, "WINDOW", 8)
    parts = fit(*arguments).keypoints
    np.testing.assert_array_equal(np.isnan(parts[..., 0, 0]), np.isnan(keypoints[..., 0, 0]))
    jerks = [
        np.nanmean(length(np.diff(each - keypoints_of(true), 2, axis=0))[..., LIMB_JOINTS], (1, 2))
        for each in (parts, whole)
    ]
    assert (jerks[0] < jerks[1] + 0.003).all()


def test_a_users_estimate_is_where_the_fit_starts(hug):
    true, tracks, _, _ = hug
    given = true[0].pose.rotation_vectors()[:, 1:22]
    started = starting_from([given, None], tracks)
    np.testing.assert_allclose(started.rotations[:, 0, 1:22], given)
    assert np.isnan(started.rotations[:, 1]).all()
    assert (starting_body(true[0].shaped, started, 0, slice(None)).vertices - true[0].vertices).norm(
        dim=-1
    ).mean() < 0.02


def test_the_floor_is_found_in_a_world_of_any_orientation(tmp_path):
    world, people, rig = (
        rigid(Rotation.from_rotvec([1.3, 0.4, -0.6]).as_matrix(), np.array([1.0, 2, 3])),
        acted("hug"),
        ring(Shoot(cameras=5)),
    )
    rig = Rig(tuple(replace(mount, cam_from_world=mount.cam_from_world @ np.linalg.inv(world)) for mount in rig.mounts))
    tracks = track(opened(keypoint_session(tmp_path, transform(world, keypoints_of(people)), rig)))
    floor = find_floor(
        tracks,
        [people[n].shaped for n in measure(tracks.keypoints, transform(world, keypoints_of(people))).subjects],
        rig,
    )
    np.testing.assert_allclose(
        height(floor, transform(world, np.array([[-1.0, 0, 0], [1, 0, 0], [0, 0, 1]]))), [0, 0, 1], atol=0.025
    )


@pytest.mark.parametrize("mat_m", [0, 0.045])
def test_the_floor_is_the_top_of_the_mat(hug, mat_m):
    true, tracks, rig, _ = hug
    raised = replace(tracks, keypoints=tracks.keypoints + np.array([0, 0, mat_m]))
    np.testing.assert_allclose(find_floor(raised, [body.shaped for body in true], rig), [0, 0, 1, -mat_m], atol=0.006)


def test_a_forearm_that_passes_through_another_and_back_is_put_on_its_own_side():
    keypoints = np.full((9, 2, len(KEYPOINTS), 3), np.nan)
    forearm = indices("left_elbow", "left_wrist")
    keypoints[:, 0, forearm], keypoints[:, 1, forearm] = [[-0.15, 0, 1], [0.15, 0, 1]], [[0, -0.15, 1], [0, 0.15, 1]]
    keypoints[:, 1, forearm, 2] += np.array([0.1, 0.06, 0.02, -0.02, -0.05, -0.03, 0.03, 0.07, 0.1])[:, None]
    wanted = uncrossing(keypoints, 0.05)[:, :, forearm, 2]
    assert np.flatnonzero(np.isfinite(wanted).any((1, 2))).tolist() == [2, 3, 4, 5, 6]
    np.testing.assert_allclose((wanted[:, 1] - wanted[:, 0])[2:7], 0.06, atol=1e-6)
    assert (
        np.diff(uncrossing(keypoints[:6], 0.05)[5, :, forearm[0], 2]) < 0
    )  # With no return, it has really changed sides.


def test_contact_has_the_right_vertices_regions_and_times(model):
    """Two people stand side by side with their arms out. Their fingertips are 5 mm apart, twice."""
    rest = model.shaped().vertices.numpy()
    gaps = np.array([0.3, 0.005, 0.005, 0.3, 0.005, *[0.3] * 6, 0.005])
    turns = np.zeros((len(gaps), len(JOINTS), 3))
    turns[:, 0, 0] = np.pi / 2
    shifts = [np.column_stack([x, 0 * x, 0 * x - rest[:, 1].min()]) for x in (0 * gaps, np.ptp(rest[:, 0]) + gaps)]
    bodies = as_bodies([model.shaped().posed(Pose.from_vectors(turns, shift)) for shift in shifts])
    contacts = find_contacts(bodies, np.arange(len(gaps)) / 20)

    rows = contacts.rows()
    assert rows["distance_m"].min() == pytest.approx(0.005, abs=0.002)
    assert (rows["partner"] == 1 - rows["person"]).all()
    np.testing.assert_array_equal(contacts.labels().any(2), np.column_stack([gaps < 0.01] * 2))
    assert [(each.start_s, each.end_s, each.regions) for each in contacts.events()] == [
        (0.05, 0.2, (("left_hand", "right_hand"),)),
        (0.55, 0.55, (("left_hand", "right_hand"),)),
    ]
    assert contacts.heat().max() == pytest.approx(4 / 12)
    np.testing.assert_array_equal(contacts.labels("floor"), bodies.vertices()[..., 2] < 0.01)
    assert {(REGIONS[region], partner) for _, _, region, partner, _ in contacts.region_pairs("floor")} == {
        ("left_foot", FLOOR),
        ("right_foot", FLOOR),
    }
    assert not contacts.events("self")
    assert (contacts.depth_m.max(), contacts.area_m2.max(), contacts.iou) == (0, 0, 0)


def test_a_hand_on_the_belly_is_self_contact_on_both_sides(model):
    turns = np.zeros((1, len(JOINTS), 3))
    turns[0, [JOINTS.index("left_shoulder"), JOINTS.index("left_elbow")]] = (0.9, -0.9, -1.1), (0, -1.9, 0)
    contacts = find_contacts(
        as_bodies([model.shaped().posed(Pose.from_vectors(turns, np.array([[0, 0, 2.0]])))]), np.zeros(1)
    )
    touched = {REGIONS[region] for region in contacts.regions[contacts.labels("self")[0]]}
    assert {"left_hand", "belly"} <= touched
    assert not contacts.labels().any()
