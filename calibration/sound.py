"""When two recordings heard the same thing."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import uniform_filter1d
from scipy.signal import ShortTimeFFT
from scipy.stats import theilslopes

from ..base import Array
from ..capture import Video
from ..capture.clip import SOUND_HZ
from ..geometry import Clock

SOUND_M_S = 343.0
ONSET_HZ = 50
WINDOW_S, MOST_WINDOWS = 10.0, 12
REACH_S = 0.3
"""How far a first guess may be out. Cameras drift apart by about 0.2 s in 80 minutes."""
CLEAR = 9.0
"""A match stands this many standard deviations above chance. Unrelated sound reaches about 5."""
DRIFT_SHOWS_S = 120.0
_BAND_EDGES = [2, 5, 10, 20, 40, 80]
_CHUNK_S = 120


def onsets(video: Video, seconds: float) -> Array:
    """[N, bands] at `ONSET_HZ`: how sharply the sound grows, over the first seconds of a recording."""
    hop, end_s = SOUND_HZ // ONSET_HZ, min(seconds, float(video.time_s[-1]))
    transform, levels = ShortTimeFFT(np.hanning(2 * hop), hop, SOUND_HZ), []
    for start_s in range(0, int(end_s) + 1, _CHUNK_S):
        samples = video.sound(start_s, min(_CHUNK_S, max(end_s - start_s, 1)))
        power = transform.spectrogram(samples, p0=0, p1=len(samples) // hop)
        levels.append(np.add.reduceat(power, _BAND_EDGES).T)
    level = np.concatenate(levels)
    level = np.log(level + 0.1 * np.median(level, 0) + 1e-9)
    rise = np.diff(level, axis=0, prepend=level[:1]).clip(0)
    rise -= uniform_filter1d(rise, ONSET_HZ, 0)
    return (rise / (rise.std(0) + 1e-9)).astype(np.float32)


def heard_by(first: Video, second: Video, lag_s: float) -> Clock | None:
    """The second's source time as the first's, if their sound agrees near the given lag."""
    start_s, end_s = max(0.0, lag_s), min(float(first.time_s[-1]), lag_s + float(second.time_s[-1]))
    seconds, found = min(WINDOW_S, end_s - start_s), []
    if seconds < 2 * REACH_S:
        return None
    for at_s in np.linspace(start_s, end_s - seconds, min(MOST_WINDOWS, int((end_s - start_s) / seconds))):
        late_s = _delay(first.sound(at_s, seconds), second.sound(at_s - lag_s, seconds))
        if late_s is not None:
            found.append((at_s - lag_s + seconds / 2, lag_s + late_s))
    if not found:
        return None
    source_s, lags_s = np.transpose(found)
    drift = (
        float(np.asarray(theilslopes(lags_s, source_s))[0])
        if len(found) > 2 and np.ptp(source_s) > DRIFT_SHOWS_S
        else 0.0
    )
    return Clock(float(np.median(lags_s - drift * source_s)), 1 + drift, "sound")


def _delay(first: Array, second: Array) -> float | None:
    """How much later a sound is in the first, by the phase of their cross-spectrum, which echoes hardly shift."""
    size, reach = next_fast_len(2 * len(first)) or 0, round(REACH_S * SOUND_HZ)
    cross = np.asarray(rfft(first, size)) * np.conj(np.asarray(rfft(second, size)))
    match = np.abs(np.roll(np.asarray(irfft(cross / (np.abs(cross) + 1e-12), size)), reach)[: 2 * reach + 1])
    peak = int(match.argmax())
    return (peak - reach) / SOUND_HZ if match[peak] > CLEAR * 1.48 * np.median(match) else None
