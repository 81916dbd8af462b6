"""The commands on a keypoint session, which needs no network."""

import json
import os
import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import psutil
import pytest
from filelock import FileLock

from clinch4d.base import InputError
from clinch4d.dataset import load
from clinch4d.flows.cli import main
from clinch4d.flows.pipeline import run_session
from clinch4d.flows.server import prefect_server
from clinch4d.flows.setup import Setup
from clinch4d.simulation import measure
from made import acted, keypoint_session, keypoints_of, smpl_arrays

SETTINGS = """
subjects = ["Zoé", "Bo"]
takes = [{name = "meet", end_s = 0.5}, {name = "hold", start_s = 0.5}]
"""


@pytest.fixture(scope="module")
def truth():
    return keypoints_of(acted("hug", 1, 2.2))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, truth):
    """A run by the real command, and what the session held before it."""
    root = tmp_path_factory.mktemp("día uno")
    before = stamps(keypoint_session(root / "my session", truth, settings=SETTINGS))
    command = [
        sys.executable,
        "-m",
        "clinch4d.flows",
        "run",
        root / "my session",
        root / "missing",
        "--out",
        root / "out",
    ]
    return (
        root,
        before,
        subprocess.run(command, capture_output=True, text=True, env=os.environ | {"A_RUN_OF": str(root)}, check=False),
    )


@pytest.fixture(scope="module")
def server():
    with prefect_server():
        yield


@pytest.fixture
def copy(first_run, tmp_path, server):
    """The session and its results, both moved."""
    shutil.copytree(first_run[0], tmp_path, dirs_exist_ok=True)
    index = tmp_path / "out/my session/session.json"
    index.write_text(json.dumps(json.loads(index.read_bytes()) | {"source": str(tmp_path / "where it was")}))
    return tmp_path / "my session", tmp_path / "out"


def stamps(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def redone(session, out, **options):
    before = stamps(out)
    assert not run_session(session, out, **options).failures
    return {
        name.rpartition("/")[2]
        for name, stamp in stamps(out).items()
        if stamp != before.get(name) and name.endswith("npz")
    }


def test_a_run_says_what_it_did_and_one_bad_session_does_not_stop_it(first_run):
    root, before, result = first_run
    assert result.returncode == 1
    assert "Zoé: in 100% of frames" in result.stdout
    assert f"results: {root / 'out/my session/hold'}" in result.stdout
    assert result.stderr.splitlines()[-1].startswith(f"Error: {root / 'missing'}: is not a folder")
    assert "Traceback" not in result.stderr
    assert stamps(root / "my session") == before
    assert not [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("A_RUN_OF") == str(root)
    ]


def test_takes_share_names_and_shapes_and_match_the_truth(first_run, truth):
    meet, hold = load(first_run[0] / "out")
    assert meet.subjects == hold.subjects == ("Zoé", "Bo")
    np.testing.assert_array_equal(meet.bodies.betas, hold.bodies.betas)
    errors = measure(np.concatenate([meet.keypoints3d, hold.keypoints3d]), truth)
    assert errors.swapped_frames == 0
    assert errors.joints_m.mean() < 0.01
    assert np.nanmedian(np.abs(hold.keypoints2d("cam02") - hold.tracks.poses2d[:, :, 1, :, :2])) < 2


def test_the_report_the_heat_map_and_the_preview_show_the_contact(first_run):
    folder = first_run[0] / "out/my session/hold"
    report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    assert 0 < report["mP2S_mm"] < 30
    assert [report["events"]["other"][0][key] for key in ("person", "partner")] == ["Zoé", "Bo"]
    assert np.ptp(cv2.imread(str(folder / "contact.png"))[:-24], axis=2).astype(bool).sum() > 500
    with av.open(folder / "preview.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    assert len(frames) == 14
    assert (frames[-1][..., 2] - frames[-1][..., 0] > 40).mean() > 0.02


def test_the_export_has_the_documented_arrays(first_run, tmp_path):
    assert main(["export", str(first_run[0] / "out"), "--format", "npz", "--to", str(tmp_path)]) == 0
    arrays, hold = np.load(tmp_path / "my session_hold.npz"), load(first_run[0] / "out")[1]
    assert {name: array.shape for name, array in arrays.items()} == {
        **dict.fromkeys(["cameras", "offset_s"], (5,)),
        "scale": (),
        **dict.fromkeys(["uncertainty_mm", "measured"], (14, 2, 17)),
        **dict.fromkeys(["contact", "self_contact", "floor_contact"], (14, 2, 6890)),
        **{"time_s": (14,), "subjects": (2,), "cam_from_world": (5, 4, 4), "support": (14, 2, 17, 5)},
        **{"keypoints3d": (14, 2, 17, 3), "vertices": (14, 2, 6890, 3), "faces": (13776, 3)},
    }
    np.testing.assert_allclose(
        hold.bodies.shapes[0].model.keypoint_regressor[:17] @ arrays["vertices"], arrays["keypoints3d"], atol=1e-4
    )


def test_a_rerun_redoes_only_what_a_change_touches(copy):
    session, out = copy
    assert redone(session, out) == set()
    (session / "session.toml").write_text(f"fps = 20\ncontact_distance_m = 0.02\n{SETTINGS}", encoding="utf-8")
    assert redone(session, out) == {"contacts.npz"}
    assert redone(session, out, until="track", cameras=["cam01", "cam02", "cam04"]) == {"cameras.npz", "tracks.npz"}
    assert load(out)[0].bodies is None


def test_adding_smpl_later_refits_without_tracking_again(copy, truth, tmp_path):
    session, out = copy
    with pytest.raises(InputError, match=r"smpl\.is\.tue\.mpg\.de"):
        run_session(session, out, setup=Setup(body=str(tmp_path / "smpl")))
    (tmp_path / "smpl").mkdir()
    arrays = smpl_arrays(55)
    np.savez(tmp_path / "smpl/SMPLX_NEUTRAL.npz", **arrays)
    np.savez(tmp_path / "smpl/SMPLX_FEMALE.npz", **arrays | {"posedirs": 0 * arrays["posedirs"]})
    (session / "session.toml").write_text(f'fps = 20\n{SETTINGS}\n[gender]\n"zoé" = "female"', encoding="utf-8")
    assert redone(session, out, setup=Setup(body=str(tmp_path / "smpl"))) == {"bodies.npz", "contacts.npz"}
    assert redone(session, out) == set()
    hold = load(out)[1]
    assert [(each.model.kind, each.model.pose_directions.any()) for each in hold.bodies.shapes] == [
        ("smplx", False),
        ("smplx", True),
    ]
    assert measure(hold.keypoints3d, truth[10:]).joints_m.mean() < 0.012
    assert hold.contacts.labels().any()


def test_what_would_harm_the_users_files_is_refused(copy, capsys):
    session, out = copy
    with pytest.raises(InputError, match="inside the session"):
        run_session(session, session / "out")
    with FileLock(out / "my session/.lock"), pytest.raises(InputError, match="another run"):
        run_session(session, out)
    assert main(["export", str(out), "--to", str(session / "npz")]) == 1
    assert main(["export", str(out), "--format", "coco", "--to", str(out / "coco")]) == 1
    assert "has no tracked video" in capsys.readouterr().err


def test_a_folder_keeps_its_profile(tmp_path):
    Setup(profile="cpu", sam="sam-vit-b").remember(tmp_path)
    assert Setup().in_folder(tmp_path).with_profile().choices.sam == "sam-vit-b"
    with pytest.raises(InputError, match="began with the cpu profile"):
        Setup(profile="gpu").in_folder(tmp_path)


def test_importing_the_flows_turns_usage_reports_off():
    code = "import clinch4d.flows, prefect.settings as s; print(s.get_current_settings().server.analytics_enabled)"
    environment = {
        name: value for name, value in os.environ.items() if "PREFECT" not in name and name != "DO_NOT_TRACK"
    }
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == "False"
