"""Calibrate third-party sessions whose cameras are known, and print the errors as a line of JSON.

`folder` is the scene or dataset that each case names. A session is built from it in a temporary folder.
"""

import json
import shutil
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Literal

import av
import numpy as np
import tomli_w
from cyclopts import run

from clinch4d.base import Array, read_arrays
from clinch4d.calibration import calibrate, read_rig
from clinch4d.capture import open_session
from clinch4d.geometry import Rig, length, procrustes, rigid, turn_deg

Case = Literal["cards", "no-scan", "no-sound", "fountain", "fountain-lens", "caliscope", "pose2sim"]
BOARD = "[board]\ncolumns = 4\nrows = 5\nsquare_m = 0.054\n"


def main(case: Case, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as draft:
        true = prepared(case, folder, session := Path(draft, "session"))
        started = time.perf_counter()
        found = calibrate(open_session(session))
    rig = found.shots[0]
    figures = {"method": found.method, "cameras": len(rig.mounts), "seconds": round(time.perf_counter() - started)}
    figures |= errors(rig, true, scaled=case in ("fountain", "fountain-lens", "pose2sim"))
    if (folder / "truth.npz").exists():
        truth = read_arrays(folder / "truth.npz")
        offsets = dict(zip(truth["cameras"], truth["offset_s"], strict=True))
        late = np.array([mount.clock.offset_s - offsets[mount.name] for mount in rig.mounts])
        figures["sync_ms"] = round(1000 * np.abs(late - late.mean()).max(), 2)
    print(json.dumps(figures | {"notes": found.notes}))


def prepared(case: Case, folder: Path, session: Path) -> dict[str, Array]:
    """Write the session, and return each camera's true `cam_from_world`."""
    if case.startswith("fountain"):
        listed = json.loads((folder / "cameras.json").read_bytes())["cameras"]
        for each in listed:
            (session / each["name"]).mkdir(parents=True)
            shutil.copy(folder / each["image"], session / each["name"])
        if case == "fountain-lens":
            lens = {"size": [listed[0]["width"], listed[0]["height"]], "matrix": listed[0]["K"], "distortions": []}
            (session / "calibration.toml").write_text(tomli_w.dumps({each["name"]: lens for each in listed}))
        tape = {"cameras": [each["name"] for each in listed[:2]], "distance_m": 1.628}
        (session / "session.toml").write_text(tomli_w.dumps({"scale": tape}))
        return {each["name"]: rigid(np.array(each["R"]), np.array(each["t"])) for each in listed}
    if case in ("caliscope", "pose2sim"):
        shutil.copytree(folder / "videos", session / "videos", copy_function=shutil.copyfile)
    if case == "caliscope":
        (session / "session.toml").write_text(BOARD)
        listed = tomllib.loads((folder / "camera_array.toml").read_text())["cameras"]
        return {
            f"cam_{n}": rigid(np.array(each["rotation"]), np.ravel(each["translation"])) for n, each in listed.items()
        }
    if case == "pose2sim":
        tables = tomllib.loads((folder / "calibration.toml").read_text())
        lenses = {
            name: {key: each[key] for key in each.keys() - {"rotation", "translation"}} for name, each in tables.items()
        }
        (session / "calibration.toml").write_text(tomli_w.dumps(lenses))
        return {mount.name: mount.cam_from_world[0] for mount in read_rig(folder / "calibration.toml").mounts}
    copy = without_sound if case == "no-sound" else shutil.copyfile
    shutil.copytree(
        folder / "session", session, ignore=shutil.ignore_patterns("scan" * (case == "no-scan")), copy_function=copy
    )
    truth = read_arrays(folder / "truth.npz")
    turns = truth["camera_rotations"]
    return dict(
        zip(truth["cameras"], rigid(turns, -np.einsum("cij,cj->ci", turns, truth["camera_centres"])), strict=True)
    )


def without_sound(source: str, target: str) -> None:
    if not Path(source).match("G*.MP4"):
        shutil.copyfile(source, target)
        return
    with av.open(source) as heard, av.open(target, "w") as silent:
        stream = silent.add_stream_from_template(heard.streams.video[0])
        for packet in heard.demux(video=0):
            if packet.size:
                packet.stream = stream
                silent.mux(packet)


def errors(rig: Rig, true: dict[str, Array], scaled: bool) -> dict[str, float]:
    """After the cameras' centres are brought onto the true ones, with a change of scale or without."""
    wanted = np.array([true[name] for name in rig.names])
    goal, ours = np.linalg.inv(wanted)[:, :3, 3], rig.centres
    moved = rig.moved(move := procrustes(ours, goal, scaled)).at(0)
    a, b = np.triu_indices(len(goal), 1)
    figures = {
        "camera_mm": 1000 * length(np.array([camera.centre for camera in moved]) - goal).mean(),
        "camera_deg": turn_deg(np.array([camera.cam_from_world for camera in moved]), wanted).mean(),
        "worst_distance_percent": 100 * np.abs(length(ours[a] - ours[b]) / length(goal[a] - goal[b]) - 1).max(),
        "up_deg": np.degrees(np.arccos(min(1, move[2, 2] / length(move[:3, 2])))),
        "floor_mm": 1000 * abs(move[2, 3]),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


if __name__ == "__main__":
    run(main)
