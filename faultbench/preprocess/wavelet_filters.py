"""The last point of a trailing window's wavelet transform, written as fixed filters."""

from difflib import get_close_matches

import pywt


def require_wavelet(name: str) -> None:
    known = pywt.wavelist(kind="discrete")
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1) or ["db5"]
        raise ValueError(f"'{name}' is not a discrete wavelet; did you mean '{nearest[0]}'?")
