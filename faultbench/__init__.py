"""Fault detection with a search for the few variables that matter."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultbench.config.plugins import register_detector, register_optimizer
    from faultbench.errors import InputError
    from faultbench.estimators.denoiser import WaveletDenoiser
    from faultbench.estimators.detectors import MDDM, SVDD
    from faultbench.estimators.selector import WrapperSelector
    from faultbench.run.runner import run_config

__version__ = "0.3.0"
__all__ = [
    "MDDM",
    "SVDD",
    "InputError",
    "WaveletDenoiser",
    "WrapperSelector",
    "register_detector",
    "register_optimizer",
    "run_config",
]

# Imported on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "MDDM": "estimators.detectors",
    "SVDD": "estimators.detectors",
    "InputError": "errors",
    "WaveletDenoiser": "estimators.denoiser",
    "WrapperSelector": "estimators.selector",
    "register_detector": "config.plugins",
    "register_optimizer": "config.plugins",
    "run_config": "run.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'faultbench' has no attribute '{name}'")
    return resolve_name(f"faultbench.{_HOMES[name]}:{name}")
