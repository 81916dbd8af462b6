import pickle
import sys
import types

import numpy as np
import pytest
import smplx
import torch
from scipy.sparse import csc_matrix
from smplx.utils import Struct

from clinch4d.base import InputError
from clinch4d.body import BETAS, JOINTS, Pose, settle
from clinch4d.body.licensed import find_model, read_model, read_prior
from clinch4d.body.regions import regions
from clinch4d.geometry import length
from made import acted, smpl_arrays


def save_as_shipped(path, arrays, monkeypatch):
    """A pickle that holds chumpy arrays and a sparse matrix, as SMPL's makers wrote theirs."""
    chumpy = types.ModuleType("chumpy.ch")
    chumpy.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    shapes = chumpy.Ch()
    vars(shapes).update(x=arrays["shapedirs"], _dirty_vars={"x"}, _itr=None)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", chumpy)
        patch.setitem(sys.modules, "chumpy.ch", chumpy)
        extras = {"shapedirs": shapes, "J_regressor": csc_matrix(arrays["J_regressor"]), "bs_style": "lbs"}
        path.write_bytes(pickle.dumps(arrays | extras, 2))


def any_parameters():
    rng = np.random.default_rng(0)
    return rng.normal(0, 1, BETAS), rng.normal(0, 0.4, (3, len(JOINTS), 3)), rng.normal(0, 1, (3, 3))


def assert_same_forward_pass(ours, theirs, joints):
    betas, turns, shift = any_parameters()
    body = ours.shaped(betas).posed(Pose.from_vectors(turns, shift))
    values = {
        "betas": np.tile(betas, (3, 1)),
        "global_orient": turns[:, 0],
        "body_pose": turns[:, 1:joints].reshape(3, -1),
        "transl": shift,
    }
    with torch.no_grad():
        expected = theirs(**{name: torch.tensor(value).float() for name, value in values.items()})
    np.testing.assert_allclose(body.vertices, expected.vertices, atol=2e-5)
    np.testing.assert_allclose(body.joints[:, :joints], expected.joints[:, :joints], atol=2e-5)
    np.testing.assert_allclose(body.keypoints, ours.keypoint_regressor @ expected.vertices.numpy(), atol=1e-4)


def test_smpl_matches_the_smplx_package(tmp_path, monkeypatch):
    save_as_shipped(tmp_path / "SMPL_NEUTRAL.pkl", arrays := smpl_arrays(), monkeypatch)
    assert_same_forward_pass(
        read_model(tmp_path / "SMPL_NEUTRAL.pkl"), smplx.SMPL("", data_struct=Struct(**arrays), batch_size=3), 24
    )


def test_smplx_matches_the_smplx_package(tmp_path, monkeypatch):
    hands = {
        f"hands_{name}{side}": each
        for side in "lr"
        for name, each in (("components", np.eye(45)), ("mean", np.zeros(45)))
    }
    face = {"lmk_faces_idx": np.zeros(51, int), "lmk_bary_coords": np.full((51, 3), 1 / 3)}
    np.savez(path := tmp_path / "SMPLX_NEUTRAL.npz", **smpl_arrays(55), **hands, **face, joint2num=np.array({}))
    for landmark in smplx.vertex_ids.vertex_ids["smplx"]:  # The real mesh has more vertices than this one.
        monkeypatch.setitem(smplx.vertex_ids.vertex_ids["smplx"], landmark, 0)
    theirs = smplx.SMPLX(str(path), batch_size=3, use_pca=False, flat_hand_mean=True)
    assert_same_forward_pass(read_model(path), theirs, 22)


def test_keypoints_and_regions_do_not_depend_on_vertex_numbers_or_on_where_the_joints_are(tmp_path, model):
    arrays = smpl_arrays()
    arrays["posedirs"] *= 0
    arrays["v_template"] += [0, 0.3, 0.02]
    arrays["J_regressor"][1:3] = 0.7 * arrays["J_regressor"][1:3] + 0.3 * arrays["J_regressor"][1:3].mean(0)
    np.savez(tmp_path / "model.npz", **arrays)
    theirs = read_model(tmp_path / "model.npz")
    assert length(theirs.shaped().keypoints.numpy() - [0, 0.3, 0.02] - model.shaped().keypoints.numpy()).max() < 0.008
    order = np.random.default_rng(0).permutation(len(model.template))
    assert (regions(theirs) == regions(model)[order]).mean() > 0.98


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    (path := tmp_path / "SMPL.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="is not an SMPL"):
        read_model(path)
    assert not (tmp_path / "sprung").exists()


def test_models_are_found_by_gender_or_the_message_says_where_to_get_them(tmp_path):
    for name in ("SMPL_MALE.pkl", "SMPL_FEMALE.pkl", "basicmodel_neutral_lbs_10_207_0_v1.1.0.pkl"):
        (tmp_path / name).touch()
    assert [find_model(tmp_path, gender).name[:7] for gender in ("male", "female", "neutral")] == [
        "SMPL_MA",
        "SMPL_FE",
        "basicmo",
    ]
    with pytest.raises(InputError, match=r"smpl\.is\.tue\.mpg\.de"):
        find_model(tmp_path / "nothing")
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "SMPL_MALE.pkl")


def test_the_users_prior_draws_a_pose_to_its_nearest_gaussian(tmp_path):
    body = acted("hug", 2, 2.1)[0]
    near = body.pose.rotation_vectors()[0, 1:].ravel() + 0.05
    mixture = {
        "means": np.array([-near, near]),
        "covars": np.tile(1e-5 * np.eye(69), (2, 1, 1)),
        "weights": np.array([0.5, 0.5]),
    }
    (tmp_path / "gmm_08.pkl").write_bytes(pickle.dumps(mixture))
    settled = settle(body, [read_prior(tmp_path / "gmm_08.pkl")], 5)
    np.testing.assert_allclose(settled.pose.rotation_vectors()[0, 1:].ravel(), near, atol=0.01)
