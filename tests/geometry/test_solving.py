import numpy as np
import pytest

from clinch4d.geometry import length, triangulate, unit
from clinch4d.geometry.chain import ACCELERATION, Chain, runs, windows
from clinch4d.simulation import Shoot, ring

CENTRES = np.array([camera.centre for camera in ring(Shoot()).at(0)])


def test_triangulation_is_exact_over_any_batch_and_names_the_outliers():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (4, 2, 17, 3))
    wrong = rng.permuted(np.broadcast_to(np.arange(8) < 3, (4, 2, 17, 8)), axis=-1)
    seen = points[..., None, :] + wrong[..., None] * rng.uniform(0.3, 1.5, (*wrong.shape, 1)) * [0, 0, 1]
    found = triangulate(CENTRES, unit(seen - CENTRES), np.ones(wrong.shape))
    np.testing.assert_allclose(found.points, points, atol=1e-9)
    np.testing.assert_array_equal(found.inliers, ~wrong)


def test_its_covariance_matches_its_errors():
    rng = np.random.default_rng(1)
    points = rng.uniform(-1, 1, (2000, 3))
    found = triangulate(
        CENTRES, unit(points[:, None] + rng.normal(0, 0.02, (2000, 8, 3)) - CENTRES), np.ones((2000, 8))
    )
    error = found.points - points
    squared = np.einsum("ni,nij,nj->n", error, np.linalg.inv(found.covariance), error)
    assert 0.85 < (squared < 7.81).mean() < 0.99


@pytest.mark.parametrize("confidence", [[1, 0, 0, 0, 0, 0, 0, 0], [np.nan] * 8])
def test_fewer_than_two_views_give_no_point(confidence):
    found = triangulate(CENTRES, unit(-CENTRES), np.array(confidence, float))
    assert np.isnan(found.points).all()
    assert not found.inliers.any()


def test_confidence_or_else_the_forecast_decides_between_two_camps():
    a, b = np.array([0.0, 0, 0.5]), np.array([0.0, 0, 1.5])
    first = np.arange(8) % 2 == 0
    rays = unit(np.where(first[:, None], a, b) - CENTRES)
    assert length(triangulate(CENTRES, rays, np.where(first, 0.9, 0.5)).points - a) < 1e-9
    assert length(triangulate(CENTRES, rays, np.ones(8), expected=b + 0.05).points - b) < 1e-9


def test_a_chain_solves_the_same_problem_as_a_dense_solver():
    rng = np.random.default_rng(2)
    frames, size = 7, 3
    own, wanted = rng.normal(size=(frames, 5, size)), rng.normal(size=(frames, 5))
    values, slopes = rng.normal(size=(frames, 2)), rng.normal(size=(frames, 2, size))
    chain = Chain(own.mT @ own, np.einsum("tnd,tn->td", own, wanted))
    chain.add_difference(ACCELERATION, values, slopes, 0.5)

    def residuals(step):
        moved = values + np.einsum("tnd,td->tn", slopes, step)
        return np.append(np.einsum("tnd,td->tn", own, step) + wanted, np.diff(moved, 2, axis=0) / 0.5)

    at_zero = residuals(np.zeros((frames, size)))
    rows = np.array([residuals(step.reshape(frames, size)) - at_zero for step in np.eye(frames * size)]).T
    np.testing.assert_allclose(chain.solve().ravel(), np.linalg.lstsq(rows, -at_zero)[0], atol=1e-9)


def test_windows_keep_each_frame_once_and_runs_find_each_stretch():
    assert [n for _, kept in windows(25, 10, 3) for n in range(kept.start, kept.stop)] == list(range(25))
    assert runs(np.array([True, True, False, True])) == [slice(0, 2), slice(3, 4)]
