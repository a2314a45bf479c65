"""Halve and double the heuristic constants of a default, and show what each does to its benchmark."""

import ast
import inspect
import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module
from unittest.mock import patch

import numba
from numba.extending import is_jitted

from benchmarks.common import show


def halve_and_double(title, measure, constants):
    """Print `measure()`, a dict of figures, as it is and with each constant halved and doubled.

    A constant is named as in "models.views.KNEE". With a leading "1-", its distance from 1 is scaled.
    `measure` must work in this process, and keep nothing that a constant bears on from call to call.
    """
    lines = [{"constant": "as shipped", "value": ""} | measure()]
    for constant in constants:
        home, _, name = constant.removeprefix("1-").rpartition(".")
        module = import_module(f"faultbench.{home}")
        for factor in (0.5, 2):
            value = scaled(getattr(module, name), factor, constant.startswith("1-"))
            with replaced(module, name, value):
                lines.append({"constant": constant, "value": str(value)} | measure())
            print(lines[-1], file=sys.stderr, flush=True)  # a sweep takes minutes
    show(title, lines)


def scaled(value, factor, from_one=False):
    if isinstance(value, tuple):
        return tuple(scaled(one, factor, from_one) for one in value)
    if isinstance(value, int):
        return max(round(value * factor), 1)
    return round(1 - (1 - value) * factor, 12) if from_one else value * factor


@contextmanager
def replaced(home, name, value):
    """The constant has this value in its module, in those that import it, and in their compiled loops."""
    modules = [module for key, module in list(sys.modules.items()) if key.startswith("faultbench.")]
    users = [home, *(module for module in modules if _imports(module, home, name))]
    with ExitStack() as stack:
        for module in users:
            if name in _read_on_import(module):
                raise ValueError(f"{module.__name__} reads {name} on import, so a new value would be missed")
            stack.enter_context(patch.object(module, name, value))
        # numba freezes globals, so a loop that reads a changed one is compiled again, as are its callers.
        stale = {(module.__name__, name) for module in users}
        while loops := [loop for loop in _loops(modules) if _is_stale(loop, stale)]:
            for loop in set(loops):
                fresh = numba.jit(**loop.targetoptions)(loop.py_func)
                for module in modules:
                    for key in [key for key, member in vars(module).items() if member is loop]:
                        stack.enter_context(patch.object(module, key, fresh))
                        stale.add((module.__name__, key))
        yield


def _loops(modules):
    return [member for module in modules for member in vars(module).values() if is_jitted(member)]


def _is_stale(loop, stale):
    home, function = loop.py_func.__module__, loop.py_func
    reads = {(home, name) for name in function.__code__.co_names}
    return (home, function.__name__) not in stale and bool(reads & stale)


def _imports(module, home, name):
    if name not in vars(module):
        return False
    imports = (node for node in ast.walk(_tree(module)) if isinstance(node, ast.ImportFrom))
    return any(node.module == home.__name__ and name in [one.name for one in node.names] for node in imports)


def _read_on_import(module):
    """The names that are read outside the body of any function, as by a default or another constant."""
    tree = _tree(module)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.body = []
        elif isinstance(node, ast.Lambda):
            node.body = ast.Constant(None)
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is ast.Load}


def _tree(module):
    return ast.parse(inspect.getsource(module))
