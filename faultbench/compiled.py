"""The decorator for compiled loops, and where their machine code is kept between runs."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_ARITHMETIC: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
_PACKAGE = Path(__file__).parent


@cache
def cache_folder() -> Path:
    """Named after the solver's sources, as numba misses an edit to a helper in another file."""
    sources = b"".join(path.read_bytes() for path in sorted(_PACKAGE.glob("detectors/**/*.py")))
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    root = os.environ.get("NUMBA_CACHE_DIR") or home
    return Path(root, "faultbench", hashlib.sha256(sources).hexdigest()[:16])


def compiled(function: Function, **options: bool) -> Function:
    """Compile on first use. The code releases the GIL, and must be given no NaN or infinity."""
    settings: dict[str, Any] = {"nogil": True, **_ARITHMETIC, **options}
    dispatcher = numba.njit(**settings)(function)
    shared = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache_folder())  # type: ignore[attr-defined]
    # numba raises when no folder is writable; every run then compiles afresh.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    numba.config.CACHE_DIR = shared  # type: ignore[attr-defined]
    return dispatcher


def allocation_free(function: Function) -> Function:
    """For code that makes no array. It skips reference counting, which costs more than a short loop."""
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A scalar helper, pasted into its callers so that their loops vectorise."""
    return numba.njit(inline="always", **_ARITHMETIC)(function)


def is_cached(function: Any) -> bool:
    """Whether a call will find machine code, in memory or on disk."""
    folder = function.stats.cache_path
    return bool(function.signatures or (folder and any(Path(folder).glob(f"*.{function.__name__}-*.nbc"))))
