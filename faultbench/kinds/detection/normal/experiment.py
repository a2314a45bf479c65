"""Training the default monitor, its self-test, and its false alarms on held-out blocks."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from faultbench.alarms.monitor import is_compiled
from faultbench.alarms.self_test import smallest_shifts
from faultbench.arrays import Bools, Floats, starts_of
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.alarms import Estimate, estimate, score_alarms
from faultbench.evaluation.correlation import correlated_groups
from faultbench.features.cleaning import error_codes
from faultbench.kinds.detection.experiment import CORRELATIONS, DetectionExperiment
from faultbench.kinds.detection.normal.model import NormalModel, times_of
from faultbench.kinds.detection.normal.report import build_report, caution
from faultbench.kinds.experiment import Outcome
from faultbench.kinds.held_out import Fold, HeldOutResults, Trained

_TRIALS, _FEWEST_TRIALS = 8, 2  # of the self-test; fewer where there are many groups of variables


def experiment_for(config: DetectionConfig, data: Dataset, brief: bool = False) -> DetectionExperiment:
    return (NormalExperiment if config.learns_normal(bool(data.is_fault.any())) else DetectionExperiment)(
        config, data, brief
    )


@dataclass(frozen=True, kw_only=True)
class NormalRun(Trained):
    model: NormalModel
    shifts: Floats  # for each column, the smallest that the self-test caught; NaN if it was not tested
    unusual: float  # the share of rows that had no part in the scales and limits


@dataclass(frozen=True, kw_only=True)
class NormalFold(Fold):
    alarm: Bools
    novel: Bools
    judged: Bools


def train_on_all(data: Dataset, config: DetectionConfig, brief: bool) -> NormalRun:
    began = time.perf_counter()
    model, learnt = NormalModel.fit(data, config)
    fitted, shifts = time.perf_counter(), np.full(len(data.names), np.nan)
    trials = max(_TRIALS // -(-len(model.groups) // 4), _FEWEST_TRIALS)
    for group, (rows, usual) in zip(model.groups, learnt, strict=True):
        shifts[group.columns] = smallest_shifts(group.monitor, rows, usual, trials)
    return NormalRun(
        model=model,
        selected=np.array(model.optional),
        hyperparameters={
            "groups": len(model.groups),
            "references": len(model.groups[0].monitor.views.references),
        },
        seconds={"search_s": 0.0, "fit_s": fitted - began, "self_test_s": time.perf_counter() - fitted},
        shifts=shifts,
        unusual=float(np.mean([~usual for _, usual in learnt])),
    )


def score_fold(training: Dataset, test: Dataset, config: DetectionConfig, brief: bool) -> NormalFold:
    model = NormalModel.fit(training, config)[0]
    # The saved model knows the codes of every fold.
    is_code = error_codes(np.vstack([training.values, test.values]))[len(training) :]
    result = model.score(np.where(is_code, np.nan, test.values), test.sequences, times_of(test))
    return NormalFold(
        selected=np.array(model.optional), alarm=result.alarm, novel=result.novel, judged=result.judged
    )


@dataclass(frozen=True)
class NormalResults(HeldOutResults):
    config: DetectionConfig
    full: NormalRun
    folds: list[NormalFold]

    @cached_property
    def groups(self) -> list[list[str]]:
        return correlated_groups(self.data.values, self.data.names)

    @cached_property
    def held_out(self) -> Estimate | None:
        return self._estimate("alarm")

    @cached_property
    def sensors_alone(self) -> Estimate | None:
        return self._estimate("novel") if self.full.model.sensors else None

    @cached_property
    def false_episodes(self) -> int:
        starts = starts_of(self.data.sequences, len(self.data))
        return score_alarms(self._pooled("alarm"), self._pooled("judged"), self.data.is_fault, starts)[
            "false_episodes"
        ]

    @cached_property
    def episodes_a_week(self) -> tuple[float, float, float] | None:
        """Over the time that the judged rows stand for, with Garwood's 95% interval for a Poisson count."""
        if not (self.folds and (rows_a_week := self.full.model.timing.rows_a_week)):
            return None
        count, weeks = self.false_episodes, self._pooled("judged").sum() / rows_a_week
        low = special.gammaincinv(count, 0.025) if count else 0.0
        return count / weeks, float(low / weeks), float(special.gammaincinv(count + 1, 0.975) / weeks)

    def summary(self) -> dict[str, Any]:
        weekly, shifts = self.episodes_a_week, zip(self.data.names, self.full.shifts.tolist(), strict=True)
        held_out: Any = self.held_out and self.held_out.summary() | {
            "guard_false_alarm_rate": self.sensors_alone and self.sensors_alone.false_alarms.value,
            "false_episodes": self.false_episodes,
            "false_episodes_a_week": weekly and weekly[0],
            "false_episodes_a_week_interval": weekly and list(weekly[1:]),
            "folds": len(self.folds),
            "detection_by_label": {},
            **dict.fromkeys(("signal", "constant_answer", "all_variables")),
        }
        return super().summary() | {
            "variables_read": self.selected,
            "not_judged": float(np.isnan(self.data.values[:, self.full.selected]).all(axis=1).mean()),
            "limit": 1.0,
            "held_out": held_out,
            "smallest_shift": {name: size if size < np.inf else None for name, size in shifts if size > 0},
            "correlated_groups": self.groups,
            # Those of a search, which scripts written for any detection run may ask for.
            "certified": False,
            "gap": None,
            "search": None,
            "stability": {},
        }

    def _pooled(self, name: str) -> Bools:
        return self.pooled([getattr(fold, name) for fold in self.folds])

    def _estimate(self, name: str) -> Estimate | None:
        if not self.folds:
            return None
        data = self.data
        return estimate(self._pooled(name), self._pooled("judged"), data.is_fault, data.groups, (0.5, 0.5))


class NormalExperiment(DetectionExperiment):
    train, score = staticmethod(train_on_all), staticmethod(score_fold)  # type: ignore[assignment]

    def prepare(self, announce: Callable[[str], None]) -> None:
        if not is_compiled():
            announce("Compiling the monitor. This takes a few seconds, and later runs reuse it.")
            values = np.random.default_rng(0).normal(size=(40, 2))
            rows = Dataset(values, ("a", "b"), np.zeros(40, bool), ordered=True)
            NormalModel.fit(rows, self.config)[0].score(values)

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = NormalResults(*self.gathered(done, self.rows))
        report = build_report(results, done[CORRELATIONS].table(self.rows.names))
        return Outcome(results.summary(), report, results.full.model, caution(results))
