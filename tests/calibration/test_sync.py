"""Clocks from sound and timecode."""

from dataclasses import replace

import numpy as np
import pytest

from clinch4d.calibration import calibrate, find_shots, write_rig
from clinch4d.calibration.sound import SOUND_M_S
from clinch4d.capture import find_takes, open_session
from clinch4d.geometry import Lens, Mount, Rig, look_at
from made import din, recorded


def heard(path, sound, start_s, seconds, rate=1.0, **options):
    """From a time on, with an echo and a hiss of its own."""
    rng = np.random.default_rng(round(1000 * start_s))
    own = np.interp(8000 * start_s + rate * np.arange(8000 * seconds), np.arange(len(sound)), sound)
    own += 0.5 * np.roll(own, rng.integers(50, 400)) + rng.normal(0, 0.01, len(own))
    return recorded(path, np.zeros((2 * seconds, 16, 32, 3), np.uint8), 2, own, **options)


def test_recordings_are_matched_into_takes_though_one_camera_restarts_and_one_misses_a_shot(tmp_path):
    sound = din(100)
    spans = {
        "a": [(1.0, 20), (60.25, 15)],
        "b": [(3.5137, 8), (14.0, 8), (61.0, 15)],
        "c": [(35.0, 6), (58.731, 15)],
    }
    for camera, own in spans.items():
        for number, span in enumerate(own):
            heard(tmp_path / camera / f"GX01004{number}.MP4", sound, *span)
    (first, second), faults = find_shots(session := open_session(tmp_path))
    assert {name: each.clock.offset_s for name, each in first.items()} == pytest.approx({"a": 0, "b": 2.5137}, abs=5e-4)
    np.testing.assert_allclose(first["b"].recordings, [(0, 0), (1, 10.4863)], atol=5e-4)
    assert [each.clock.offset_s for each in second.values()] == pytest.approx([1.519, 2.269, 0], abs=5e-4)
    assert [fault.partition(":")[0] for fault in faults] == [str(tmp_path / "c/GX010040.MP4")]

    lens, pose = Lens.centred((32, 16), 20), np.eye(4)[None]
    rigs = [
        Rig(tuple(Mount(name, lens, pose, **vars(each)) for name, each in shot.items())) for shot in (first, second)
    ]
    takes = find_takes(session, [replace(rig, shot=n) for n, rig in enumerate(rigs, 1)])
    assert [(take.name, round(take.time_s[0])) for take in takes] == [("take01", 2), ("take02", 13), ("take03", 2)]


def test_a_drifting_clock_is_followed_and_timecode_that_is_out_is_overruled(tmp_path):
    sound = din(210)
    heard(tmp_path / "a.mp4", sound, 0, 200, timecode="10:00:00:00")
    heard(tmp_path / "b.mp4", sound, 4.2, 200, 1 + 43e-6, timecode="10:00:04:00")
    clock = find_shots(open_session(tmp_path))[0][0]["b"].clock
    np.testing.assert_allclose(clock.to_shot(np.array([0, 4680])), [4.2, 4684.401], atol=0.005)
    assert clock.offset_s == pytest.approx(4.2, abs=5e-4)


def test_timecode_is_the_first_guess_for_silent_cameras_across_midnight(tmp_path):
    for name, timecode in (("a", "23:59:59:00"), ("b", "00:00:00:15")):
        recorded(tmp_path / f"{name}.mp4", np.zeros((90, 16, 32, 3), np.uint8), timecode=timecode)
    clock = find_shots(open_session(tmp_path))[0][0]["b"].clock
    assert (clock.offset_s, clock.by) == (1.5, "timecode")


def test_the_time_that_sound_takes_to_a_far_camera_is_allowed_for(tmp_path, networks):
    sound, mounts, source = din(8), [], np.array([0, 0, 1.0])
    for name, spot, start_s in (("a", (3, 0), 1.0), ("b", (0, 9), 1.3), ("c", (-5, 0), 1.7)):
        pose = look_at(np.array([*spot, 1.0]), source, source)
        mounts.append(Mount(name, Lens.centred((32, 16), 20), pose[None]))
        heard(tmp_path / f"{name}.mp4", sound, start_s - np.hypot(*spot) / SOUND_M_S, 5)
    write_rig(tmp_path / "calibration.toml", Rig(tuple(mounts)))
    [rig] = calibrate(open_session(tmp_path), lambda: networks).shots
    assert [mount.clock.offset_s for mount in rig.mounts] == pytest.approx([0, 0.3, 0.7], abs=1e-3)


@pytest.mark.parametrize("timecode", [True, False])
def test_takes_to_the_same_music_are_told_apart(tmp_path, timecode):
    starts = {"a": (0, 2), "b": (1, 0.5), "c": (1.5, 0)}
    for take, sound in enumerate(din(14) + 0.3 * din(14, seed) for seed in (1, 2)):
        for camera, own in starts.items():
            stamp = f"10:{take}0:0{int(own[take])}:0{int(2 * own[take]) % 2}" if timecode else None
            heard(
                tmp_path / camera / f"GX01004{take}.MP4",
                sound,
                own[take],
                8 + 2 * (take == (camera == "a")),
                timecode=stamp,
            )
    for cameras in ((), ("b", "c")):
        shots, faults = find_shots(open_session(tmp_path, cameras))
        assert ([{each.recordings[0][0] for each in shot.values()} for shot in shots], faults) == ([{0}, {1}], [])
        assert [shot["b"].clock.offset_s for shot in shots] == pytest.approx([1, 0.5], abs=5e-4)


def test_a_camera_whose_sound_and_timecode_match_no_other_is_left_out(tmp_path):
    for name, seed, hour in (("a", 0, 10), ("b", 0, 10), ("c", 1, 14)):
        heard(tmp_path / f"{name}.mp4", din(6, seed), 0, 5, timecode=f"{hour}:00:00:00")
    [shot], [fault] = find_shots(open_session(tmp_path))
    assert (list(shot), fault.partition(", since")[0]) == (["a", "b"], f"{tmp_path / 'c.mp4'}: is left out")
