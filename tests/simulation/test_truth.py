import numpy as np
import pytest

from clinch4d.flows.cli import main
from clinch4d.simulation import measure
from made import acted, keypoints_of


def test_errors_swaps_and_gaps_are_counted():
    true = keypoints_of(acted("hug"))
    found = true[:, ::-1] + np.array([0.03, 0.04, 0])
    assert measure(found, true).joints_m.mean() == pytest.approx(0.05)
    found[:7], found[50, 0] = found[:7, ::-1], np.nan
    errors = measure(found, true)
    assert (errors.subjects.tolist(), errors.swapped_frames, np.isnan(errors.joints_m).sum()) == ([1, 0], 7, 12)
    assert measure(found[:, :1], true).subjects.tolist() == [-1, 0]


def test_the_tumble_ends_upside_down_on_the_floor():
    bodies = acted("tumble", rate_hz=2)
    assert (keypoints_of(bodies)[-1, :, 0, 2] < 0.4).all()
    np.testing.assert_allclose(np.min([body.vertices[..., 2].amin(1) for body in bodies], 0), 0, atol=1e-5)


def test_simulate_never_writes_into_a_session(tmp_path, capsys):
    (tmp_path / "session").mkdir()
    assert main(["simulate", "hug", "--out", str(tmp_path)]) == 1
    assert "already there" in capsys.readouterr().err
