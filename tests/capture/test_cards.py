"""Cards as they come out of the cameras."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

from clinch4d.capture import Video, open_session
from clinch4d.capture.clip import open_clip
from clinch4d.capture.gopro import Mode, chapters, entries, timecode_seconds
from clinch4d.flows.cli import main
from made import recorded, shared

NTSC = Fraction(60000, 1001)


def greys(numbers):
    return [np.full((48, 64, 3), 20 + 3 * n, np.uint8) for n in numbers]


def numbers(video, frames=None):
    return [round((picture.mean() - 19) / 3) for picture in video.pictures(frames or range(len(video.time_s)))]


def test_chapters_are_joined_with_no_frame_lost_or_doubled_and_side_files_are_skipped(tmp_path):
    for camera in ("cám 1", "cám 2"):
        card = tmp_path / camera / "DCIM/100GOPRO"
        for name, frames in (("GX010042", range(20)), ("GX010043", range(60, 65)), ("GX020042", range(20, 33))):
            recorded(card / f"{name}.MP4", greys(frames), NTSC)
        for name in ("GL010042.LRV", "GX010042.THM", "._GX010042.MP4"):
            (card / name).write_bytes(b"not footage")
    session = open_session(tmp_path)
    joined, later = session.recordings["cám 2"]
    assert (numbers(joined), numbers(later), session.faults) == ([*range(33)], [*range(60, 65)], [])
    assert numbers(joined, [25, 21, 19, 3]) == [25, 21, 19, 3]
    np.testing.assert_allclose(joined.time_s, np.arange(33) / float(NTSC))


def test_chapters_are_found_in_any_order_under_old_and_new_names():
    wanted = [["GOPR0007.MP4", "GP010007.MP4"], ["GX010009.MP4", "gx020009.mp4", "GX030009.MP4"], ["GH010010.MP4"]]
    for seed in range(5):
        paths = [Path(name) for name in np.random.default_rng(seed).permutation(np.concatenate(wanted))]
        assert [[path.name for path in each] for each in chapters(paths)] == wanted


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_the_pictures_of_a_file_that_a_dead_battery_cut_off_are_used(tmp_path, codec):
    recorded(tmp_path / "cam02.mp4", greys(range(5)))
    recorded(tmp_path / "cam01/GX010001.MP4", greys(range(10)), codec=codec)
    last = recorded(tmp_path / "cam01/GX020001.MP4", greys(range(10, 60)), codec=codec)
    last.write_bytes(last.read_bytes().rpartition(b"moov")[0][:-30])
    session = open_session(tmp_path)
    found = numbers(session.recordings["cam01"][0])
    assert found == list(range(max(45, len(found))))
    assert "GX020001.MP4: is cut off" in session.faults[0]


def test_a_card_whose_only_file_is_cut_off_borrows_the_settings_of_another(tmp_path):
    for camera in ("cam01", "cam02"):
        path = recorded(tmp_path / camera / "card/DCIM/100GOPRO/GX010001.MP4", greys(range(30)))
    path.write_bytes(path.read_bytes().rpartition(b"moov")[0])
    assert numbers(open_session(tmp_path).recordings["cam02"][0]) == list(range(22))


def test_a_copy_that_stopped_short_gives_the_frames_that_are_there(tmp_path):
    path = recorded(tmp_path / "a.mp4", greys(range(70)), movflags="faststart")
    path.write_bytes(path.read_bytes()[:-400])
    video = Video.of(open_clip(path))
    assert 30 < len(video.time_s) < 70
    assert numbers(video) == np.round(30 * video.time_s).tolist()


def test_ten_bit_hevc_at_5k_from_a_camera_that_hangs_upside_down(tmp_path):
    picture = np.zeros((2988, 5312, 3), np.uint8)
    picture[:1000, :2000] = 200, 40, 40
    video = Video.of(
        open_clip(recorded(tmp_path / "a.mp4", [picture], codec="libx265", pixels="yuv420p10le", turn=180))
    )
    [shown] = video.pictures([0])
    assert (video.size, shown.shape) == ((5312, 2988), (1080, 1920, 3))
    np.testing.assert_allclose([shown[-9, -9], shown[9, 9]], [(200, 40, 40), (0, 0, 0)], atol=6)


def test_folders_of_frames_keep_their_numbers_as_times(tmp_path):
    (tmp_path / "session.toml").write_text("fps = 10")
    for camera in ("a", "b"):
        (tmp_path / camera).mkdir()
        for n in (8, 9, 11):
            cv2.imwrite(str(tmp_path / camera / f"frame{n}.png"), greys([n])[0])
    [video] = open_session(tmp_path).recordings["b"]
    assert (numbers(video), video.time_s.tolist()) == ([8, 9, 11], [0, 0.1, 0.3])


def test_drop_frame_timecode_keeps_to_the_clock():
    rate = Fraction(30000, 1001)
    assert timecode_seconds("00:01:00;02", rate) - timecode_seconds("00:00:59;29", rate) == pytest.approx(1 / rate)
    assert timecode_seconds("01:00:00;00", rate) == pytest.approx(3600, abs=0.004)
    assert timecode_seconds("01:00:00:00", rate) == pytest.approx(3603.6)


def test_any_bytes_can_be_read_as_sensor_data():
    rng = np.random.default_rng(0)
    for _ in range(200):
        data = rng.integers(0, 3, rng.integers(200), np.uint8).tobytes()
        assert sum(len(value) for _, value in entries(data)) <= len(data)


def test_real_gopro_files_give_their_settings():
    hero, karma = (open_clip(shared(f"data/gopro-files/{name}.mp4")) for name in ("hero7", "karma"))
    assert (len(hero.time_s), hero.mode.stabilised, hero.mode.readout_s) == (352, True, pytest.approx(0.008015, 1e-3))
    assert hero.mode.timecode_s == pytest.approx(1.001 * (11 * 3600 + 12 * 60 + 47 + 22 / 30))
    assert (len(karma.time_s), karma.mode.fault) == (362, None)


def test_check_names_what_spoils_a_camera_and_the_remedy(tmp_path, capsys):
    for camera in ("cam01", "cam02", "cam03", "cam04"):
        path = recorded(
            tmp_path / camera / "GX010001.MP4", greys(range(30)), timecode=f"1{camera == 'cam04':d}:00:00:00"
        )
    recorded(tmp_path / "cam04/GX010002.MP4", greys(range(30)), timecode="12:00:00:00")
    header = b"VFOVc\x01\x00\x01S\0\0\0"
    for name in (b"GPMF", b"udta"):
        header = (8 + len(header)).to_bytes(4) + name + header
    path = tmp_path / "cam03/GX010001.MP4"
    before, _, index = path.read_bytes().rpartition(b"moov")
    path.write_bytes(before[:-4] + (8 + len(index + header)).to_bytes(4) + b"moov" + header + index)
    assert main(["check", str(tmp_path)]) == 1
    faults = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Fault")]
    assert [Path(line.split(": ")[1]).parent.name for line in faults] == ["cam03", "cam04", "cam04"]
    assert "SuperView" in faults[0]
    assert "overlaps no other camera" in faults[1]
    assert "HyperSmooth off" in Mode(stabilised=True).fault


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("lens.json", "{", "Invalid JSON"),
        ("session.toml", '[scale]\ncameras = ["a", "z"]\ndistance_m = 3', "[scale] names z"),
        ("session.toml", '[board]\ncolumns = 4\nrows = 5\nsquare_m = 0.1\ndictionary = ""', "dictionary is unknown"),
        ("session.toml", 'takes = [{name = "late", shot = 7}]', "is in shot 7, of 1"),
    ],
)
def test_check_names_a_bad_setting(tmp_path, capsys, name, text, cause):
    for camera in "ab":
        recorded(tmp_path / f"{camera}.mp4", greys(range(3)))
    assert main(["check", str(tmp_path)]) == 0
    (tmp_path / name).write_text(text)
    assert main(["check", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().out.partition(f"Fault: {tmp_path / name}")[2]
