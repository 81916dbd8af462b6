"""From videos to exports, by the commands."""

import json

import numpy as np
import pytest

from clinch4d.body import draw
from clinch4d.dataset import load
from clinch4d.flows.cli import main
from clinch4d.geometry import length
from clinch4d.geometry.skeleton import LIMB_JOINTS
from clinch4d.perception.coco import read_coco
from clinch4d.simulation import SCENES, Shoot, Truth, measure
from made import acted, shared

pytestmark = pytest.mark.usefixtures("brief_search")
SPAN_S = (1.0, 2.2)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's command on a shorter, smaller film of its scene."""
    out = tmp_path_factory.mktemp("demo")
    SCENES["hug"].film(out / "session", Shoot(cameras=5, size=(960, 540)), span_s=SPAN_S).write(out / "truth.npz")
    assert main(["demo", "--out", str(out)]) == 0
    take, true = load(out / "run")[0], Truth.read(out / "truth.npz").keypoints3d
    return out, take, true, measure(take.keypoints3d, true)


def test_joints_meshes_and_contact_match_the_truth(demo):
    _, take, _, errors = demo
    assert (len(take.subjects), errors.swapped_frames) == (2, 0)
    assert errors.joints_m.mean() < 0.02
    assert (errors.joints_m < take.tracks.uncertainty_m[:, errors.subjects, LIMB_JOINTS]).mean() > 0.85
    true = np.stack([body.vertices.numpy() for body in acted("hug", *SPAN_S)], 1)
    assert np.median(length(take.bodies.vertices()[:, errors.subjects] - true)) < 0.02
    assert take.contacts.labels().any((1, 2))[[0, -1]].tolist() == [False, True]


def test_each_view_has_masks_boxes_and_visibility(demo):
    _, take, _, errors = demo
    skins = np.array([body.vertices[20].numpy() for body in acted("hug", *SPAN_S)])
    for view, camera in enumerate(take.rig.at(0)):
        drawing = draw(camera, skins, take.bodies.faces, (0, 0, 960, 540))
        for person, subject in enumerate(errors.subjects):
            mask, true = take.mask(20, subject, take.rig.names[view]), drawing.person == person
            assert (mask & true).sum() / (mask | true).sum() > 0.6
            y, x = np.nonzero(mask)
            np.testing.assert_allclose(
                take.tracks.boxes[20, subject, view], [x.min(), y.min(), x.max() + 1, y.max() + 1], atol=2
            )
        assert (take.tracks.visible[20, errors.subjects, view] == drawing.shows(camera, demo[2][20])).mean() > 0.8


def test_a_take_exports_as_training_data(demo, tmp_path):
    out, take, true, _ = demo
    assert main(["export", str(out / "run"), "--format", "coco", "--to", str(tmp_path)]) == 0
    people = read_coco(tmp_path / "person_keypoints.json")
    assert len(people) == 2 * 5 * len(take.time_s)
    person = next(each for each in people if each.path.match("cam02/000003.jpg"))
    assert np.median(length(take.rig.at(0)[1].project(true[3, :, :17]) - person.keypoints[:, :2]), 1).min() < 3
    assert str(out) not in json.dumps(json.loads((tmp_path / "person_keypoints.json").read_text()))


def test_real_video_has_its_subject_and_not_the_bystander(tmp_path):
    assert main(["run", str(shared("data/pose2sim-demo/single")), "--out", str(tmp_path)]) == 0
    take = load(tmp_path)[0]
    assert len(take.subjects) == 1
    assert np.isfinite(take.bodies.vertices()).all()
    # The data's notes place his cap here in the first frame.
    assert length(take.keypoints3d[0, 0, 3:5].mean(0) - [-1.32, -0.07, 1.65]) < 0.15
