"""The decorator for compiled loops, and where their machine code is kept between runs."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_ARITHMETIC: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}


@cache
def _sources(module: str) -> frozenset[str]:
    """The files of a module and of all that it imports from this package."""
    members = vars(sys.modules[module]).values()
    homes = {getattr(member, "__module__", getattr(member, "__name__", "")) for member in members}
    imported = (_sources(home) for home in homes - {module} if str(home).startswith("faultbench."))
    return frozenset([str(sys.modules[module].__file__)]).union(*imported)


@cache
def cache_folder(module: str) -> Path:
    """Named after those sources, as numba misses an edit to a helper in another file."""
    sources = b"".join(Path(file).read_bytes() for file in sorted(_sources(module)))
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    root = os.environ.get("NUMBA_CACHE_DIR") or home
    return Path(root, "faultbench", hashlib.sha256(sources).hexdigest()[:16])


class _SelfMendingCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """A file that a crash or a full disk cut short is compiled again."""
        # numba would first load all that it needs to compile, which takes a third of a second.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling damaged bytes may raise anything
            with suppress(OSError):
                self.flush()
            return None


def compiled(function: Function, **options: bool) -> Function:
    """Compile on first use. The code releases the GIL, and must be given no NaN or infinity."""
    settings: dict[str, Any] = {"nogil": True, **_ARITHMETIC, **options}
    dispatcher = numba.njit(**settings)(function)
    shared = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache_folder(function.__module__))  # type: ignore[attr-defined]
    # numba raises when no folder is writable; every run then compiles afresh.
    with suppress(RuntimeError):
        dispatcher._cache = _SelfMendingCache(function)  # as `enable_caching` does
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
