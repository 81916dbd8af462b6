import json
import subprocess
import sys

import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import KEYPOINTS, LIMB_JOINTS, LIMBS, MIRROR
from clinch4d.simulation import measure
from clinch4d.tracking import choose_names, track
from clinch4d.tracking.smoothing import smooth_take
from made import acted, keypoint_session, keypoints_of, opened, shared


@pytest.fixture(scope="module")
def hug():
    return keypoints_of(acted("hug"))


def tracked(folder, keypoints, **options):
    return track(opened(keypoint_session(folder, keypoints, **options)))


@pytest.mark.parametrize("layout", [17, 25, 26])
def test_two_people_keep_their_identities_through_a_hug(tmp_path, hug, layout):
    tracks = tracked(tmp_path, hug, length=layout)
    errors = measure(tracks.keypoints, hug)
    assert (tracks.subjects, errors.swapped_frames) == (("subject01", "subject02"), 0)
    assert errors.joints_m.mean() < 0.008
    assert 0.8 < tracks.contact_starts_s < 1.7


def test_three_in_contact_and_a_bystander(tmp_path):
    people = keypoints_of(acted("huddle"))
    bystander = np.repeat(people[:1, :1], len(people), 0) + np.array([2.6, 1.5, 0])
    tracks = tracked(tmp_path, np.concatenate([people, bystander], 1))
    assert len(tracks.subjects) == 3
    assert measure(tracks.keypoints, people).joints_m.max() < 0.05


def test_flipped_views_wild_points_and_an_empty_view_do_no_harm(tmp_path, hug):
    rng = np.random.default_rng(0)

    def spoil(pixels, frame, view):
        pixels = pixels[:, MIRROR] if (frame + view) % 5 == 0 else pixels
        return pixels + (rng.random((*pixels.shape[:2], 1)) < 0.04) * 90 if view or frame < 50 else np.nan * pixels

    errors = measure(tracked(tmp_path, hug, spoil=spoil).keypoints, hug)
    assert errors.swapped_frames == 0
    assert errors.joints_m.mean() < 0.012


def test_a_hidden_joint_is_inferred_and_trusted_less(tmp_path, hug):
    wrist = KEYPOINTS.index("left_wrist")

    def hide(pixels, frame, _):
        pixels[:, wrist] = np.nan if 20 <= frame < 30 else pixels[:, wrist]
        return pixels

    tracks = tracked(tmp_path, hug, spoil=hide)
    assert np.flatnonzero(~tracks.measured[:, 0, wrist]).tolist() == list(range(20, 30))
    assert tracks.uncertainty_m[25, 0, wrist] > 2 * tracks.uncertainty_m[5, 0, wrist]
    assert measure(tracks.keypoints, hug).joints_m.max() < 0.1


def test_someone_who_leaves_and_returns_is_one_subject_and_absent_between(tmp_path):
    people = keypoints_of(acted("errand"))
    tracks = tracked(tmp_path, people)
    assert len(tracks.subjects) == 2
    np.testing.assert_array_equal(
        tracks.present[:, measure(tracks.keypoints, people).subjects], np.isfinite(people[..., 0, 0])
    )


def test_named_subjects_are_those_in_contact_and_not_the_referee(tmp_path):
    people = keypoints_of(acted("bout"))
    people[:4, 0] = np.nan
    tracks = tracked(tmp_path, people, settings='subjects = ["Ana", "Bo"]')
    assert tracks.subjects == ("Ana", "Bo")
    assert np.nanmax(measure(tracks.keypoints, people[:, :2]).joints_m) < 0.05


def test_names_follow_people_from_take_to_take(tmp_path, hug):
    sizes = hug * np.array([1.08, 0.92])[:, None, None]
    first, second = tracked(tmp_path / "a", sizes[:15]), tracked(tmp_path / "b", sizes[:15] * [-1, -1, 1])
    names = choose_names(second.looks, (), dict(zip(first.subjects, first.looks, strict=True)))
    assert names == ("subject02", "subject01")


def test_nobody_in_view_is_said_plainly(tmp_path, hug):
    with pytest.raises(InputError, match="nobody is in view"):
        tracked(tmp_path, np.nan * hug[:5])


def test_smoothing_steadies_motion_and_bones_across_its_windows(hug):
    true = np.concatenate([hug[:, 0], hug[::-1, 0]] * 3)
    noisy = true + np.random.default_rng(0).normal(0, 0.02, true.shape)
    smoothed = smooth_take(noisy, np.broadcast_to(0.02**2 * np.eye(3), (*true.shape, 3)), 0.05)
    assert length(smoothed - true)[:, LIMB_JOINTS].mean() < 0.7 * length(noisy - true).mean()
    assert length(np.diff(smoothed[:, LIMBS], axis=2)).std(0).max() < 0.008


def test_shelf(tmp_path):
    subprocess.run([sys.executable, shared("bench/shelf_session.py"), tmp_path / "shelf"], check=True)
    tracks = track(opened(tmp_path / "shelf"))
    np.savez(tmp_path / "found.npz", keypoints3d=tracks.keypoints[:, :, :17], time_s=tracks.time_s)
    score = json.loads(
        subprocess.check_output(
            [sys.executable, shared("bench/shelf_score.py"), tmp_path / "found.npz", tmp_path / "shelf/truth.npz"]
        )
    )
    assert score["pcp_mean"] >= 97
    assert score["id_switches"] == [0, 0, 0]
