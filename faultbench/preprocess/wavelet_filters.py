"""The last point of a trailing window's wavelet transform, written as fixed filters."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

import numpy as np
import pywt

from faultbench.arrays import Floats

MAX_WINDOW = 10_000  # rows
_MODE = "symmetric"
_IMPULSES_AT_ONCE = 256


def require_wavelet(name: str) -> None:
    known = pywt.wavelist(kind="discrete")
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1) or ["db5"]
        raise ValueError(f"'{name}' is not a discrete wavelet; did you mean '{nearest[0]}'?")


@dataclass(frozen=True)
class LevelFilters:
    """One level's part in the last point of a window. Each filter spans the window, oldest row first."""

    details: Floats  # a filter for each detail coefficient that reaches the last point
    weights: Floats  # what each of those coefficients adds to the last point
    approximation: Floats  # the last point of this level's approximation


def window_length(wavelet: str, level: int) -> int:
    """No older row reaches the last point, so a longer window would give the same output."""
    return (pywt.Wavelet(wavelet).dec_len - 1) * 2**level


def deepest_level(wavelet: str, rows: int) -> int:
    return pywt.dwt_max_level(min(rows, MAX_WINDOW), pywt.Wavelet(wavelet).dec_len)


def finest_details(wavelet: str, stream: Floats) -> Floats:
    """Without the coefficients at the two ends, which mirroring distorts."""
    edge = pywt.Wavelet(wavelet).dec_len // 2 - 1
    details = pywt.dwt(np.array(stream), wavelet, mode=_MODE, axis=0)[1]
    return details[edge : len(stream) // 2]


@cache
def level_filters(wavelet: str, level: int) -> LevelFilters:
    """The transform is linear, so its response to impulses gives the filters."""
    length, reach = window_length(wavelet, level), pywt.Wavelet(wavelet).dec_len
    tails = []
    for first in range(0, length, _IMPULSES_AT_ONCE):
        impulses = np.eye(min(_IMPULSES_AT_ONCE, length - first), length, first)
        smooth, detail, *_ = pywt.wavedec(impulses, wavelet, mode=_MODE, level=level)
        tails.append(np.stack([smooth[:, -reach:].T, detail[:, -reach:].T]))
    smooth_filters, detail_filters = np.concatenate(tails, axis=2)

    def last_point(band: int) -> Floats:
        bands = pywt.wavedec(np.zeros((len(detail_filters), length)), wavelet, mode=_MODE, level=level)
        bands[band][:, -len(detail_filters) :] = np.eye(len(detail_filters))
        return pywt.waverec(bands, wavelet, mode=_MODE)[:, length - 1]

    weights = last_point(1)
    return LevelFilters(detail_filters[weights != 0], weights[weights != 0], last_point(0) @ smooth_filters)
