from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from clinch4d.base import InputError
from clinch4d.calibration import write_rig
from clinch4d.capture import Video, open_session
from clinch4d.capture.clip import open_clip
from clinch4d.capture.encoding import write_video
from clinch4d.simulation import Shoot, ring
from made import opened


def counting(path, frames, rate_hz):
    """A video whose frame n has the grey level 2 n."""
    write_video(path, (np.full((36, 64, 3), 2 * n, np.uint8) for n in range(frames)), (64, 36), rate_hz)
    return path


def open_video(path):
    return Video.of(open_clip(path))


def number(picture):
    return round(picture.mean() / 2 + 0.3)


def test_frames_come_in_any_order_with_their_exact_times(tmp_path):
    video = open_video(counting(tmp_path / "é a.mp4", 100, 60000 / 1001))
    np.testing.assert_allclose(video.time_s, np.arange(100) * 1001 / 60000)
    forwards = list(video.pictures(range(100)))
    assert all(abs(number(picture) - n) <= 1 for n, picture in enumerate(forwards))
    order = [*range(99, 40, -1), *np.random.default_rng(0).integers(0, 100, 30).tolist()]
    for n, picture in zip(order, video.pictures(order), strict=True):
        np.testing.assert_array_equal(picture, forwards[n])


def test_a_variable_rate_keeps_its_times(tmp_path):
    stamps = [0, 20, 40, 100, 110, 200]
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", width=64, height=36, time_base=Fraction(1, 1000))
        for stamp in stamps:
            frame = av.VideoFrame(64, 36)
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    np.testing.assert_allclose(open_video(tmp_path / "a.mp4").time_s, np.array(stamps) / 1000)


def test_mixed_rates_and_lengths_are_resampled_to_one_take(tmp_path):
    write_rig(tmp_path / "calibration.toml", ring(Shoot(cameras=3, size=(64, 36))))
    for name, frames, rate_hz in (("cam01", 120, 60000 / 1001), ("cam02", 50, 25), ("cam03", 30, 30)):
        counting(tmp_path / "videos" / f"{name}.mp4", frames, rate_hz)
    take = opened(tmp_path)
    np.testing.assert_allclose(take.time_s, np.arange(40) / 20)
    assert take.frames[[4, 32]].tolist() == [[12, 5, 6], [96, 40, -1]]
    np.testing.assert_allclose(take.lag_s[32, 0], 96 * 1001 / 60000 - 1.6)
    with ThreadPoolExecutor(2) as pool:
        first, _, ended = [*take.pictures([32], pool)].pop()
    assert abs(number(first) - 96) <= 1
    assert ended is None


@pytest.mark.parametrize("pattern", ["{}.mp4", "Videos/{}.MP4", "{}/clip.mov", "{}/DCIM/100GOPRO/GX010042.MP4"])
def test_each_layout_of_a_session_is_found(tmp_path, pattern):
    for camera in ("cam01", "cam02"):
        path = counting(tmp_path / pattern.format(camera), 3, 30)
        path.with_name(f"._{path.name}").write_bytes(b"resource fork")
    assert list(open_session(tmp_path).recordings) == ["cam01", "cam02"]


def test_bad_footage_is_named(tmp_path):
    with pytest.raises(InputError, match="has no videos"):
        open_session(tmp_path)
    whole = counting(tmp_path / "cam01.mp4", 30, 30).read_bytes()
    with pytest.raises(InputError, match="gives 1 camera"):
        open_session(tmp_path)
    for content in (b"", b"not a video", whole[: len(whole) // 3]):
        (tmp_path / "cam02.mp4").write_bytes(content)
        with pytest.raises(InputError, match=r"cam02\.mp4: cannot be read"):
            open_session(tmp_path)
    with pytest.raises(InputError, match="has no camera cam9"):
        open_session(tmp_path, ["cam01", "cam9"])
