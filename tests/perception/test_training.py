import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from safetensors.torch import load_file

from clinch4d.base import InputError
from clinch4d.perception.coco import read_coco
from clinch4d.perception.examples import Examples
from clinch4d.perception.segpose import SegPose2D
from clinch4d.perception.training import Schedule, train
from clinch4d.simulation.overlaps import write_overlaps
from made import shared, tiny_vitpose


@pytest.fixture(scope="module")
def labels(tmp_path_factory, model):
    return write_overlaps(tmp_path_factory.mktemp("overlaps"), model, pairs=6, seed=0, views=4)


def fresh(tmp_path):
    tiny_vitpose(tmp_path / "start")
    return SegPose2D.load(tmp_path / "start", add_masks=True)


def test_pycocotools_reads_what_is_written(labels):
    coco, people = COCO(labels), read_coco(labels)
    assert len(people) == len(coco.anns) == 48
    for person, annotation in zip(people, coco.anns.values(), strict=True):
        np.testing.assert_array_equal(person.read()[1], coco.annToMask(annotation))


def test_cocos_own_polygons_give_the_masks_that_pycocotools_does():
    coco = COCO(path := shared("data/coco-people/person_keypoints.json"))
    labelled = [each for each in coco.anns.values() if each["num_keypoints"]]
    pairs = [(person.read()[1], coco.annToMask(each)) for person, each in zip(read_coco(path), labelled, strict=True)]
    assert np.median([(ours & theirs).sum() / (ours | theirs).sum() for ours, theirs in pairs]) > 0.93


def test_keypoints_stay_on_their_person_through_augmentation(labels):
    examples = Examples(read_coco(labels), (96, 128), epoch=0)
    on_mask = []
    for index in range(len(examples)):
        _, mask, keypoints = examples[index]
        x, y = (
            keypoints[(examples.people[index].keypoints[:, 2] == 2) & (keypoints[:, 2] > 0), :2].round().astype(int).T
        )
        on_mask += (mask[y, x] > 0.5).tolist()
    assert 0.6 < np.mean(on_mask) < 0.99
    np.testing.assert_array_equal(examples[3][0], examples[3][0])


def test_training_converges_and_a_resumed_one_ends_where_an_unbroken_one_does(tmp_path, labels):
    people, schedule = read_coco(labels), Schedule(epochs=8, batch=8, learning_rate=5e-3)
    whole = list(train(fresh(tmp_path), people, tmp_path / "whole", schedule, people))
    assert whole[-1].loss < 0.9 * whole[0].loss
    assert whole[-1].error < 0.8 * whole[0].error

    next(epoch for epoch in train(fresh(tmp_path), people, tmp_path / "broken", schedule) if epoch.number == 3)
    assert [epoch.number for epoch in train(fresh(tmp_path), people, tmp_path / "broken", schedule)] == [4, 5, 6, 7, 8]
    torch.testing.assert_close(*(load_file(tmp_path / name / "checkpoint.safetensors") for name in ("whole", "broken")))
    with pytest.raises(InputError, match="another training"):
        next(train(fresh(tmp_path), people[:9], tmp_path / "whole", schedule))
    with pytest.raises(InputError, match="already holds a model"):
        next(train(fresh(tmp_path), people, tmp_path / "start", schedule))


def test_two_processes_train_one_model(tmp_path, labels):
    tiny_vitpose(tmp_path / "start")
    command = [
        sys.executable,
        "-m",
        "clinch4d.flows",
        "train",
        labels,
        "--held-out",
        labels,
        "--epochs",
        "2",
        "--batch",
        "5",
    ]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--no-python",
        "--",
    ]
    places = ["--start", tmp_path / "start", "--out", tmp_path / "out"]
    output = subprocess.check_output(
        [*launch, *command, *places], env=os.environ | {"ACCELERATE_USE_CPU": "true"}, text=True, timeout=240
    )
    assert output.count("Epoch 2: loss") == 1
    assert load_file(tmp_path / "out/checkpoint.safetensors")["0/step"] == 2 * 5
    assert SegPose2D.load(tmp_path / "out").mask_branch.gates[0].weight.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data["annotations"][0]["keypoints"].extend([1, 1, 2]), "18 keypoints"),
        (lambda data: data["images"].pop(), "does not list"),
        (lambda data: data["annotations"].clear(), "has nobody"),
        (lambda data: data["images"][0].update(file_name="gone.jpg"), "gone.jpg: is listed"),
    ],
)
def test_bad_labels_are_named(tmp_path, labels, change, cause):
    change(data := json.loads(labels.read_text()))
    (tmp_path / "labels.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=cause):
        read_coco(tmp_path / "labels.json", labels.parent / "images")
