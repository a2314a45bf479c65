"""What the runner asks of an experiment. It lists tasks and summarises their results, and writes no files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Protocol, get_type_hints

import numpy as np

from faultbench.arrays import Floats
from faultbench.config.common import BaseConfig
from faultbench.config.kinds import KINDS
from faultbench.data.dataset import Dataset
from faultbench.report.document import Report


@dataclass(frozen=True)
class Task:
    """A module-level function of its arguments alone, so that it gives one result on any worker.

    Its annotated return type must suit storage.archive, which keeps the result until the run is complete.
    """

    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    scorer: Callable[..., Any] | None = None  # where `function` only passes on the result of this one

    @property
    def returns(self) -> Any:
        return get_type_hints(self.scorer or self.function)["return"]


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]  # result.json; its "timing" maps names ending in _s to seconds
    report: Report
    model: Any = None
    caution: str | None = None  # why not to rely on the model; it is repeated wherever the model is applied
    files: dict[str, bytes] = field(default_factory=dict)  # more for the results folder, by name


@dataclass(frozen=True)
class Trial:
    """One method's result on one config with one seed, as `compare` sets it beside the others."""

    held_out: float | None  # the kind's main error; lower is better
    seconds: float
    selected: tuple[str, ...] = ()
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    objective: float | None = None
    search_error: float | None = None
    certified: bool | None = None
    unique_evaluations: int | None = None
    curve: Floats | None = None  # the best objective after each iteration
    # Where the test rows vary, the errors on them are what is paired. Equal keys mean the same rows.
    split_errors: dict[str, float] = field(default_factory=dict)
    overlap: float = 0.0  # held-out rows over training rows, if the splits share rows
    rates: Mapping[str, Any] = field(default_factory=dict)  # as under "held_out" in a detector's result.json
    loss: str = ""  # objectives can be compared where this is equal
    notes: tuple[str, ...] = ()


class Work(Protocol):
    """Anything that the runner can run."""

    @property
    def use_threads(self) -> bool:
        """Threads start at once, but suit only short runs of code that releases the GIL."""

    def prepare(self, announce: Callable[[str], None]) -> None:
        """Called once before any worker starts, for example to compile."""

    def tasks(self) -> list[Task]: ...

    def summarise(self, results: Mapping[str, Any]) -> Outcome: ...


class Experiment(Work, Protocol):
    """A kind's experiment. Its constructor raises InputError for whatever could not run."""

    config: Any  # as given, with the defaults that depend on the data filled in

    def __init__(self, config: Any, data: Dataset, brief: bool = False) -> None:
        """`brief` asks only for the tasks that `trial` needs."""

    def trial(self, results: Mapping[str, Any]) -> Trial: ...


def experiment_for(config: BaseConfig, data: Dataset, brief: bool = False) -> Experiment:
    return resolve_name(KINDS[config.kind].experiment)(config, data, brief)


def data_summary(data: Dataset) -> dict[str, Any]:
    """The "data" entry of result.json."""
    return {
        "rows": len(data),
        "variables": len(data.names),
        "normal": int((~data.is_fault).sum()),
        "faults": int(data.is_fault.sum()),
        "missing_cells": int(np.isnan(data.values).sum()),
        "sha256": data.sha256,
        "ordered": data.ordered,
        "reading": data.reading,
    }
