"""format1/ is a take as the first release stored it, cut down to three frames and a coarse body. Never rewrite it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.dataset import load, store
from clinch4d.dataset.store import StoredTake, claim_session

STORED = Path(__file__).parent / "format1"


@pytest.fixture
def take(tmp_path):
    return StoredTake(shutil.copytree(STORED, tmp_path / "out") / "hug/take01")


def test_format_1_opens_whole():
    (take,), expected = load(STORED), json.loads((STORED / "expected.json").read_text())
    assert take.subjects == ("subject01", "subject02")
    assert (take.bodies.vertices() != 0).all()
    np.testing.assert_allclose(take.bodies.vertices()[2, 1, :5], expected["vertices"], atol=1e-5)
    np.testing.assert_allclose(take.keypoints2d("cam02")[1, 0, :5], expected["pixels"], atol=1e-2)
    assert take.mask(1, 1, "cam02").sum() == expected["mask_pixels"]
    assert take.contacts.labels().sum() == expected["contact_vertices"]
    assert list(take.contacts.events()[0].regions[0]) == expected["regions"]


def test_a_newer_format_a_damaged_file_and_a_wrong_folder_are_named(take, tmp_path):
    take.path("fit").write_bytes(take.path("fit").read_bytes()[:1000])
    with pytest.raises(InputError, match=r"bodies\.npz: is missing or damaged"):
        load(take.folder)
    (take.folder / "take.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade clinch4d"):
        load(take.folder)
    with pytest.raises(InputError, match="holds no results"):
        load(tmp_path / "elsewhere")


def test_a_crash_while_saving_leaves_fewer_stages_and_never_a_mix(take, monkeypatch):
    def full_disk(*_):
        raise OSError("no space")

    before = take.annotations()
    monkeypatch.setattr(store, "write_arrays", full_disk)
    with pytest.raises(OSError, match="no space"):
        take.save("fit", "new", before)
    after = take.annotations()
    assert (after.bodies, after.contacts, take.has("fit", "new")) == (None, None, False)
    np.testing.assert_array_equal(after.tracks.keypoints, before.tracks.keypoints)


def test_two_sessions_of_one_name_never_share_a_folder(tmp_path):
    first = claim_session(tmp_path, Path("/monday/session"), ["a", "b"])
    second = claim_session(tmp_path, Path("/tuesday/session"), ["c", "d"])
    assert (first.name, second.name) == ("session", "tuesday-session")
    assert claim_session(tmp_path, Path("/moved/renamed"), ["c"]) == second
    assert claim_session(tmp_path, Path("/friday/other"), ["a", "e"]).name == "other"
    with pytest.raises(InputError, match="results of other footage"):
        claim_session(tmp_path, Path("/monday/session"), ["x", "y"])
