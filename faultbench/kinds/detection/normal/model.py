"""The default model of normal rows: monitors and sensor checks, applied to named columns."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from faultbench.alarms.monitor import NormalMonitor, Verdicts
from faultbench.alarms.result import MAX_MEMORY, AlarmResult, AlarmRule, State
from faultbench.alarms.sensors import SensorChecks
from faultbench.arrays import Bools, Floats, Ints, columns_of, even_sample, starts_of
from faultbench.config.detection import DetectionConfig, FalseAlarm
from faultbench.data.dataset import Dataset
from faultbench.data.read.times import seconds_of
from faultbench.errors import InputError
from faultbench.features.cleaning import error_codes
from faultbench.features.timing import Ticks, Timing
from faultbench.kinds.detection.model import DetectionModel
from faultbench.models.views import LAGS

_MOST_COLUMNS = 64  # of one monitor; among more, all rows are about equally far apart
_MOST_CELLS, _STRETCHES = 4_000_000, 200  # a longer record is learnt from this many stretches of it
_ROWS_CORRELATED = 1000


@dataclass(frozen=True)
class Group:
    columns: Ints  # ascending
    monitor: NormalMonitor


@dataclass(frozen=True)
class NormalModel:
    names: tuple[str, ...]
    groups: tuple[Group, ...]  # each moving variable is in one, and each condition in all
    timing: Timing
    codes: Floats  # (column, value) of each error code seen in training, which counts as a blank
    sensors: SensorChecks | None
    rule: AlarmRule = field(default_factory=AlarmRule)
    labels: ClassVar[tuple[str, ...]] = ()
    has_normal: ClassVar[bool] = True

    @classmethod
    def fit(cls, data: Dataset, config: DetectionConfig) -> tuple[Self, list[tuple[Floats, Bools]]]:
        """The model, and for each group the rows that it learnt from and which of them are usual."""
        is_code = error_codes(data.values)
        codes = np.unique(np.column_stack([np.nonzero(is_code)[1], data.values[is_code]]), axis=0)
        values = np.where(is_code, np.nan, data.values) if len(codes) else data.values
        starts, times = starts_of(data.sequences, len(data)), times_of(data) if data.ordered else None
        timing = Timing.fit(data.time if data.ordered else None, starts)
        kept = _kept_rows(len(data), len(data.names))
        ticks = timing.ticks(times, starts, None)[0].take(kept) if data.ordered else None

        seen = ~np.isnan(values[kept]).all(axis=0)
        moves = np.fmax.reduce(values[kept]) > np.fmin.reduce(values[kept])
        is_condition, is_angle = np.isin(data.names, data.conditions), np.isin(data.names, data.angles)
        if not (moves & ~is_condition).any():
            which = "no variable but the conditions" if moves.any() else "no variable"
            raise InputError(
                f"{data.source}: {which} moves in the training rows, so there is nothing to learn."
            )
        sets = _related_sets(values[kept], np.flatnonzero(moves & ~is_condition))
        limit = config.limit_rule(False)
        assert isinstance(limit, FalseAlarm)
        groups, learnt = [], []
        for columns in (np.union1d(one, np.flatnonzero(moves & is_condition)) for one in sets):
            rows = values[np.ix_(kept, columns)]
            monitor, usual = NormalMonitor.fit(
                rows,
                ticks,
                is_condition[columns],
                is_angle[columns],
                limit.false_alarm / len(sets),
                config.dynamics is not False,
                timing.rows_a_week,
            )
            groups.append(Group(columns, monitor))
            learnt.append((rows, usual))
        frozen = np.fmax.reduce(values) == np.fmin.reduce(values)
        sensors = SensorChecks.fit(values, data.sequences, data.ordered, frozen, seen & ~is_condition)
        rule = AlarmRule(config.alarm.k, config.alarm.n or 1)
        return cls(
            data.names, tuple(groups), timing, codes, sensors if config.alarm.guard else None, rule
        ), learnt

    @property
    def optional(self) -> tuple[int, ...]:
        """The columns that the monitors read. A row is judged by whichever of them it has."""
        return tuple(np.unique(np.concatenate([group.columns for group in self.groups])).tolist())

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.names[column] for column in self.optional)

    @property
    def memory(self) -> int:
        """Only the rows kept as they are; all else that it remembers is in the state of `advance`."""
        return LAGS * self.groups[0].monitor.ordered + self.rule.n - 1

    def check(self) -> None:
        """Raise ValueError unless the parts fit together, as those of a damaged file may not."""
        if not 1 <= self.rule.k <= self.rule.n <= MAX_MEMORY:
            raise ValueError("its windows are out of range")
        if self.sensors and self.sensors.stuck_after.shape != (len(self.names),):
            raise ValueError("its names do not match its columns")
        for group in self.groups:
            group.monitor.check(len(group.columns))
        if not np.isfinite(self.score(np.zeros((LAGS + 1, len(self.names)))).score).all():
            raise ValueError("it gives no scores")

    def score(
        self, values: Floats, sequences: Ints | None = None, times: Floats | None = None
    ) -> AlarmResult:
        """Of a whole record."""
        return self.advance({}, values, starts_of(sequences, len(values)), times)[0]

    def advance(
        self, state: State, values: Floats, starts: Bools, times: Floats | None
    ) -> tuple[AlarmResult, State]:
        """The verdicts on the next rows, and the state to pass with those after. It starts empty.

        Where the rows are cut into blocks changes no verdict.
        """
        values, after = np.array(values, order="C"), {}
        for column, code in self.codes:
            values[values[:, int(column)] == code, int(column)] = np.nan
        ticks, after["clock"] = self.timing.ticks(times, starts, state.get("clock"))
        result = self._monitored(state, after, values, ticks)
        broken, stuck = np.zeros(values.shape, bool), np.zeros(len(values), bool)
        if self.sensors:
            broken, stuck, after["runs"] = self.sensors.advance(
                state.get("runs"), values, ticks, result.rounded
            )
        checked = broken.any(axis=1)

        flags = np.column_stack([starts, result.alarm, result.alarm | checked])
        flags = np.vstack([state.get("flags", flags[:0]), flags])
        after["flags"] = flags[max(len(flags) - self.rule.n + 1, 0) :].copy()
        detected, alarm = (
            self.rule.apply(flags[:, at], flags[:, 0].cumsum())[-len(values) :] for at in (1, 2)
        )
        judged = result.judged | checked
        alarm = alarm & judged
        # A sensor check names its sensor for certain, so it leads the causes.
        parts = result.parts[alarm] + 1e-12
        parts = parts / parts.sum(axis=1, keepdims=True) * detected[alarm, None] + broken[alarm] + 1e-12
        dead = np.isnan(values) & np.isin(np.arange(len(self.names)), self.optional)
        return AlarmResult(
            np.where(result.judged, result.score, np.nan),
            1.0,
            judged,
            alarm,
            alarm & ~(detected & result.judged),
            parts / parts.sum(axis=1, keepdims=True),
            stuck=stuck,
            expected=result.expected,
            dead=dead,
            drift=result.drift if result.drift.any() else None,
        ), after

    def _monitored(self, state: State, after: State, values: Floats, ticks: Ticks) -> Verdicts:
        """The worst of the groups' verdicts. Their states go into `after`."""
        found = []
        for number, group in enumerate(self.groups):
            prefix = f"{number} "
            own = {key.removeprefix(prefix): part for key, part in state.items() if key.startswith(prefix)}
            verdicts, own = group.monitor.advance(own, columns_of(values, group.columns), ticks)
            after.update({prefix + key: part for key, part in own.items()})
            found.append(verdicts)
        if len(self.groups[0].columns) == len(self.names):
            return found[0]
        score, judged, alarm = np.zeros(len(values)), np.zeros(len(values), bool), np.zeros(len(values), bool)
        parts, drift, expected = np.zeros(values.shape), np.zeros(values.shape), np.full(values.shape, np.nan)
        rounded = np.zeros(values.shape, bool)
        if self.sensors:
            expected[:, self.sensors.frozen] = self.sensors.levels[0]
        for group, verdicts in zip(self.groups, found, strict=True):
            score = np.maximum(score, verdicts.score * verdicts.judged)
            judged, alarm = judged | verdicts.judged, alarm | verdicts.alarm
            at = (slice(None), group.columns)
            parts[at], expected[at] = verdicts.parts, verdicts.expected
            drift[at], rounded[at] = verdicts.drift, verdicts.rounded
        return Verdicts(score, judged, alarm, parts, expected, drift, rounded)


AnyDetectionModel = NormalModel | DetectionModel


def times_of(data: Dataset) -> Floats | None:
    return None if data.time is None else seconds_of(data.time)


def _kept_rows(rows: int, columns: int) -> Ints:
    length = _MOST_CELLS // min(columns, _MOST_COLUMNS) // _STRETCHES
    if rows <= length * _STRETCHES:
        return np.arange(rows)
    return (length * even_sample(rows // length, _STRETCHES)[:, None] + np.arange(length)).ravel()


def _related_sets(values: Floats, columns: Ints) -> list[Ints]:
    """Sets of about equal size: the first column that is left, with those most correlated with it."""
    count = -(-len(columns) // _MOST_COLUMNS)
    if count == 1:
        return [columns]
    ranks = values[even_sample(len(values), _ROWS_CORRELATED)].argsort(axis=0).argsort(axis=0).T * 1.0
    ranks -= ranks.mean()
    sets = []
    for left in range(count, 0, -1):
        order = np.argsort(-np.abs(ranks[columns] @ ranks[columns[0]]), kind="stable")
        size = -(-len(columns) // left)
        sets.append(columns[order[:size]])
        columns = np.sort(columns[order[size:]])
    return sets
