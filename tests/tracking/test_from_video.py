"""The loop on generated videos, with the real networks."""

from dataclasses import replace

import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.base.native import workers
from clinch4d.body import JOINTS, Targets, settle
from clinch4d.calibration import write_rig
from clinch4d.capture.encoding import write_video
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import KEYPOINTS, LIMB_JOINTS
from clinch4d.perception.crops import nobody
from clinch4d.simulation import OUTFITS, ROUGH, SCENES, Shoot, measure, ring
from clinch4d.simulation.trial import passes_trial
from clinch4d.tracking import track
from clinch4d.tracking.loop import Loop
from clinch4d.tracking.person import Person
from clinch4d.tracking.scout import Scout
from clinch4d.tracking.trail import Sample
from made import opened

pytestmark = pytest.mark.usefixtures("brief_search")
SMALL = replace(ROUGH, cameras=5, size=(800, 450), rate_hz=10, shutter_s=0)


def errors_of(folder, truth, networks):
    tracks = track(opened(folder), networks)
    errors = measure(tracks.keypoints, truth.keypoints3d)
    assert (len(tracks.subjects), errors.swapped_frames) == (truth.keypoints3d.shape[1], 0)
    return tracks, errors.joints_m


def test_a_twin_who_is_buried_in_an_embrace_is_not_taken_for_the_other(tmp_path, networks):
    truth = SCENES["tumble"].film(tmp_path, replace(SMALL, cameras=6), OUTFITS[:1] * 2, (0, 1.1))
    assert errors_of(tmp_path, truth, networks)[1].mean() < 0.04


def test_a_clinch_is_followed_upside_down_while_a_view_goes_dark(tmp_path, networks):
    truth = SCENES["tumble"].film(tmp_path, replace(SMALL, dark_s=(1, 1.5), loose_m=0, seed=0), span_s=(0, 3.1))
    tracks, errors = errors_of(tmp_path, truth, networks)
    assert errors.mean() < 0.05
    assert np.flatnonzero(np.isnan(tracks.boxes[:, 0, 0, 0])).tolist() == list(range(10, 15))


def test_three_people_end_in_contact(tmp_path, networks):
    tracks, errors = errors_of(tmp_path, SCENES["huddle"].film(tmp_path, SMALL, span_s=(0, 1.2)), networks)
    assert errors.mean() < 0.03
    assert tracks.near_contact[-1].all()


def test_someone_who_leaves_and_returns_keeps_their_name(tmp_path, networks):
    truth = SCENES["errand"].film(tmp_path, replace(SMALL, cameras=4, rate_hz=6), span_s=(0.6, 4.6))
    tracks, errors = errors_of(tmp_path, truth, networks)
    assert np.nanmean(errors) < 0.04
    assert tracks.present.all(1)[[0, 4, 10, 18, 23]].tolist() == [True, True, False, True, True]


def test_a_ghost_is_dropped_and_a_lost_leg_is_found_again(tmp_path, networks, model):
    true = SCENES["hug"].film(tmp_path, SMALL, span_s=(1.2, 1.5)).keypoints3d
    take, count = opened(tmp_path), len(KEYPOINTS)
    seen = np.tile(0.02**2 * np.eye(3), (count, 1, 1)), np.ones((count, 5), bool), np.zeros((5, count, 3))
    people = [Person(model, Sample(each, *seen)) for each in (*true[0], true[0, 0] + [0.04, 0.03, 0])]
    with workers() as pool:
        loop, pictures = Loop(Scout(take, networks, pool, lambda *_: None), []), list(take.pictures([0, 1], pool))
        people = loop.start(people, 0, pictures[0])
        assert len(people) == 2

        lost = people[0]
        lost.body.pose.rotations[0, JOINTS.index("left_hip")] = lost.body.pose.rotations.new_tensor(
            [[0.5, -0.866, 0], [0.866, 0.5, 0], [0, 0, 1]]
        )
        lost.body = lost.body.shaped.posed(lost.body.pose)
        lost.body = settle(lost.body, [Targets.of(lost.body.keypoints.numpy(), 0.01**2 * np.eye(3))], 1)
        assert length(lost.body.keypoints.numpy() - true[1])[:, LIMB_JOINTS].max(1).min() > 0.4
        loop.networks = replace(
            networks, pose=lambda targets, _: [np.tile([np.nan, np.nan, 0], (count, 1))] * len(targets)
        )
        loop.step(people, 1, pictures[1], 0)
    assert length(lost.body.keypoints.numpy() - true[1])[:, LIMB_JOINTS].max(1).min() < 0.1


def test_the_gpu_profiles_loop_passes_its_trial_only_with_a_network_that_works(tmp_path, networks):
    assert passes_trial(replace(networks, lavish=True), tmp_path / "good")

    def blind(targets, _):
        return [nobody()] * len(targets)

    assert not passes_trial(replace(networks, pose=blind), tmp_path / "bad")


def test_an_empty_room_is_said_plainly(tmp_path, networks):
    write_rig(tmp_path / "calibration.toml", rig := ring(Shoot(cameras=2, size=(320, 180))))
    for name in rig.names:
        write_video(tmp_path / f"{name}.mp4", np.full((2, 180, 320, 3), 128, np.uint8), (320, 180), 20)
    with pytest.raises(InputError, match="nobody is in view"):
        track(opened(tmp_path), networks)
