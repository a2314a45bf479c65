"""The user's own detectors and optimizers.

Only --plugin and installed entry points import code. A config merely looks a name up here, and then carries
what it found, so that a task takes its plug-in along to any worker.
"""

import re
import sys
from collections.abc import Callable, Container, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError, WrapValidator

from faultbench.errors import InputError, blamed_on
from faultbench.models.registry import Learner, detectors
from faultbench.selection.optimizers import OPTIMIZERS

DETECTOR_PLUGINS: dict[str, Learner] = {}
OPTIMIZER_PLUGINS: dict[str, Callable[..., object]] = {}
SOURCES: dict[Path, bytes] = {}  # of the plug-ins that were loaded; a run resumes only if they are unchanged


def register_detector(name: str, estimator: Any) -> None:
    """Let configs name a scikit-learn or PyOD estimator as their `classifier`.

    An outlier detector learns from the normal rows, and a classifier from the faults too.
    """
    from faultbench.models.plugged import learner_for

    DETECTOR_PLUGINS[_checked(name, detectors())] = learner_for(name, estimator)


def register_optimizer(name: str, function: Callable[..., object]) -> None:
    """Let configs name `function(objective, space, plan, rng)` as their `optimizer`."""
    if not callable(function):
        raise InputError(f"register_optimizer: '{name}' needs a function(objective, space, plan, rng).")
    OPTIMIZER_PLUGINS[_checked(name, OPTIMIZERS)] = function


def _checked(name: str, built_in: Container[str]) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][\w-]*", name):
        raise InputError(f"A plug-in's name is a letter and then letters, digits, _ or -, not {name!r}.")
    if name in built_in:
        raise InputError(f"'{name}' is built in; give the plug-in another name, such as my_{name}.")
    return name


def or_plugin(registered: Container[str]) -> WrapValidator:
    """For a name that is otherwise one of a fixed list."""

    def check(name: Any, built_in: Callable[[Any], str]) -> str:
        try:
            return name if isinstance(name, str) and name in registered else built_in(name)
        except ValidationError as error:
            expected = error.errors()[0]["ctx"]["expected"]
            raise ValueError(f"expected {expected}, not {name!r}. A plug-in's name needs --plugin") from None

    return WrapValidator(check)


def load_plugins(given: Sequence[str], warn: Callable[[str], None]) -> None:
    """Those of installed packages, and then the given files or modules."""
    from importlib.metadata import entry_points

    for point in entry_points(group="faultbench"):
        try:
            with blamed_on(f"The installed plug-in {point.name}"):
                if callable(register := point.load()):
                    register()
                _remember(sys.modules[point.module])
        except InputError as error:  # it must not stop the runs that do not need it
            warn(str(error))
    for name in given:
        if file := plugin_file(name):
            with blamed_on(f"--plugin {name}"):
                _run_file(file)
        elif name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
            raise InputError(f"--plugin {name}: no such file.")
        else:
            _import_also_from(Path.cwd())
            with blamed_on(f"--plugin {name}"):
                _remember(import_module(name))


def plugin_file(name: str) -> Path | None:
    return next((path.resolve() for path in (Path(name), Path(f"{name}.py")) if path.is_file()), None)


def _run_file(file: Path) -> None:
    """It does not stay in sys.modules, so its classes are sent by value, and no worker needs the file."""
    module = ModuleType("faultbench_plugin")
    module.__file__ = str(file)
    _remember(module)
    _import_also_from(file.parent)  # like a script, it may import its neighbours
    sys.modules[module.__name__] = module
    try:
        exec(compile(SOURCES[file], file, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]


def _remember(module: ModuleType) -> None:
    if module.__file__ and Path(module.__file__).is_file():
        SOURCES[Path(module.__file__)] = Path(module.__file__).read_bytes()


def _import_also_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
