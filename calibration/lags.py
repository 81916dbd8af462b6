"""The lags at which two signals are most alike."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import fftconvolve, find_peaks

from ..base import Array


def likely_lags(first: Array, second: Array, least_overlap: int, count: int) -> list[tuple[float, int]]:
    """Scores and lags, the best first. At a lag, sample n of the second [N, M] belongs to n + lag of the first."""
    overlap = fftconvolve(np.ones(len(first)), np.ones(len(second))).round()
    score = fftconvolve(first, second[::-1], axes=0).sum(1) / np.sqrt(np.maximum(overlap, 1))
    score = np.where(overlap >= min(least_overlap, len(first), len(second)), score, 0) / (score.std() + 1e-12)
    peaks = find_peaks(score, distance=5)[0]
    return [(float(score[peak]), int(peak) - len(second) + 1) for peak in peaks[np.argsort(-score[peaks])[:count]]]


def overlaid(signals: Sequence[Array], starts: Sequence[int]) -> tuple[Array, int]:
    """The sum of signals [N, M] that start at different samples, and the sample at which it starts."""
    first, last = min(starts), max(start + len(each) for start, each in zip(starts, signals, strict=True))
    total = np.zeros((last - first, signals[0].shape[1]), np.float32)
    for start, each in zip(starts, signals, strict=True):
        total[start - first :][: len(each)] += each
    return total, first
