import json

import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.capture.estimates import read_estimates
from clinch4d.capture.openpose import open_keypoints
from clinch4d.capture.settings import read_settings
from clinch4d.geometry.skeleton import KEYPOINTS

SETTINGS = 'fps = 25\nsubjects = ["Zoé", "Bo"]\n[gender]\n"Zoé" = "female"\n[[takes]]\nname = "first"\nend_s = 2\n'


def one_file(tmp_path, content):
    (path := tmp_path / "0001.json").write_bytes(content)
    return open_keypoints({"cam": [path]}, 25)["cam"]


@pytest.mark.parametrize(
    ("length", "places"),
    [
        (17, {"right_wrist": 10, "left_ankle": 15}),
        (25, {"right_wrist": 4, "left_ankle": 14, "left_eye": 16, "right_heel": 24, "left_big_toe": 19}),
        (26, {"right_wrist": 10, "right_big_toe": 21, "left_heel": 24}),
    ],
)
def test_each_detectors_order_is_understood(tmp_path, length, places):
    row = [value for n in range(length) for value in (n, 7, 0.5)]
    person = one_file(tmp_path, json.dumps({"people": [{"pose_keypoints_2d": row}]}).encode()).people(0)[0]
    assert {name: person[KEYPOINTS.index(name), 0] for name in places} == places
    assert np.isnan(person[KEYPOINTS.index("left_pinky"), 0])


def test_a_damaged_keypoint_file_gives_people_or_an_error_that_names_it(tmp_path):
    rng, whole = np.random.default_rng(0), json.dumps({"people": [{"pose_keypoints_2d": [1.5, 2, 0.5] * 17}]}).encode()
    errors = []
    for _ in range(300):
        start = rng.integers(len(whole))
        try:
            people = one_file(
                tmp_path, whole[:start] + rng.bytes(rng.integers(2)) + whole[start + rng.integers(6) :]
            ).people(0)
            assert ((people[..., 2] >= 0) & (people[..., 2] <= 1)).all()
        except InputError as error:
            errors.append(str(error))
    assert len(errors) > 100
    assert all("0001.json" in error and "\n" not in error for error in errors)


@pytest.mark.parametrize(
    "saved",
    [
        SETTINGS,
        "\ufeff" + SETTINGS,
        SETTINGS.replace("\n", "\r\n\r\n"),
        SETTINGS.replace("fps", "FPS").replace("female", "Female"),
    ],
)
def test_settings_mean_the_same_however_they_are_saved(tmp_path, saved):
    (path := tmp_path / "session.toml").write_bytes(saved.encode())
    settings = read_settings(path)
    assert (settings.fps, settings.subjects, settings.takes[0].end_s) == (25, ("Zoé", "Bo"), 2)
    assert [settings.gender_of(name) for name in settings.subjects] == ["female", "neutral"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fsp = 25", "fsp: is not a known key"),
        ("fps = 29,97", "not valid TOML"),
        ("fps = -1", "fps"),
        ('subjects = ["a", "A"]', "used twice"),
        ('[[takes]]\nname = "../up"', "names a folder"),
        ('subjects = ["Ana"]\n[gender]\nAnna = "female"', "not among the subjects"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=range(7),
)
def test_wrong_settings_are_named(tmp_path, text, cause):
    (path := tmp_path / "session.toml").write_text(text)
    with pytest.raises(InputError, match=f"session.toml.*{cause}"):
        read_settings(path)


def test_estimates_must_cover_the_take(tmp_path):
    (folder := tmp_path / "estimates" / "take01").mkdir(parents=True)
    np.savez(folder / "ana.npz", body_pose=np.ones((5, 69)))
    assert read_estimates(tmp_path, "take01", "Ana", 5).shape == (5, 23, 3)
    assert read_estimates(tmp_path, "take01", "Bo", 5) is None
    with pytest.raises(InputError, match="6 frames"):
        read_estimates(tmp_path, "take01", "Ana", 6)
