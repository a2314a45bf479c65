"""Columns that say how the plant is being run, and not how well: its conditions, and codes for its state."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample, in_blocks
from faultbench.features.kernels import gaussian_units
from faultbench.features.step import ONE_STREAM, Select, Source, Step, Stream, mixed

# Heuristics, tried on simulated chillers and on a multiphase flow rig.
_MOST_ROWS, _ROWS_PER_UNIT, _MOST_UNITS = 10_000, 20, 40
_RIDGE = 1e-3  # on the units' heights, for a total weight of 1
_FAULT_WEIGHT = 0.05  # of all fault rows together, so they matter only at conditions that no normal row had
_STATE_NAME = re.compile(r"(?<![a-z])(state|status|mode|code|step|phase|stage|alarm|flag)(?![a-z])")
_MOST_NAMED_STATES, _MOST_STATES, _LEAST_STAY = 32, 8, 20


@dataclass(frozen=True)
class Unexplained(Step):
    """x - W' [c, exp(-|c - centre_k|^2 / width^2)] for each scaled column x, given the conditions c."""

    conditions: Ints
    centres: Floats
    width: float
    weights: Floats  # regressors x columns
    type: Literal["unexplained"] = "unexplained"

    @classmethod
    def fit(cls, rows: Floats, conditions: Ints, classes: Ints, normal: Bools) -> Self:
        """Each class has its own intercept, so that a fault's shift is never put down to the conditions."""
        known = np.flatnonzero(~np.isnan(rows[:, conditions]).any(axis=1))
        groups = [known[normal[known] == wanted] for wanted in (True, False)]
        groups = [group[even_sample(len(group), _MOST_ROWS)] for group in groups]
        shares = np.repeat(
            [1 / max(len(groups[0]), 1), _FAULT_WEIGHT / max(len(groups[1]), 1)], [*map(len, groups)]
        )
        sample = np.concatenate(groups)
        centres = _far_apart(
            rows[np.ix_(sample, conditions)], min(len(sample) // _ROWS_PER_UNIT, _MOST_UNITS)
        )
        step = cls(conditions, centres, float(np.sqrt(2 * len(conditions))), np.empty(0))
        table = np.hstack([step._regressors(rows[sample]), rows[sample]])
        for code in np.unique(classes[sample]):
            own = classes[sample] == code
            table[own] -= np.ma.masked_invalid(table[own]).mean(axis=0).filled(0)
        seen, table = ~np.isnan(table[:, -rows.shape[1] :]), np.nan_to_num(table) * np.sqrt(shares)[:, None]
        regressors, targets = np.hsplit(table, [-rows.shape[1]])
        ridge = np.diag(np.repeat([1e-6, _RIDGE], [len(conditions), len(centres)]))
        weights = np.linalg.solve(regressors.T @ regressors + ridge, regressors.T @ targets)
        for column in np.flatnonzero(~seen.all(axis=0)):
            some = regressors[seen[:, column]]
            weights[:, column] = np.linalg.solve(some.T @ some + ridge, regressors.T @ targets[:, column])
        return replace(step, weights=weights)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return rows - self.explained(rows)

    def explained(self, rows: Floats) -> Floats:
        return in_blocks(lambda block: self._regressors(block) @ self.weights, rows, len(self.weights))

    def sources(self, inputs: list[Source]) -> list[Source]:
        conditions = Select(self.conditions).sources(inputs)
        return [mixed([source, *conditions], " for its conditions")[0] for source in inputs]

    def _regressors(self, rows: Floats) -> Floats:
        given = rows[:, self.conditions]
        return np.hstack([given, gaussian_units(given, self.centres, self.width)])


def _far_apart(points: Floats, count: int) -> Floats:
    """Each is the furthest from those before it (Gonzalez, 1985)."""
    chosen, nearest = [], np.full(len(points), np.inf)
    for _ in range(count):
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
    return points[chosen]


def state_codes(values: Floats, names: tuple[str, ...]) -> tuple[int, ...]:
    """The columns of a few whole numbers that stand for states, and measure nothing. None if all look so."""
    codes = tuple(at for at, name in enumerate(names) if _is_state_code(values[:, at], name))
    return codes if len(codes) < (np.fmax.reduce(values) > np.fmin.reduce(values)).sum() else ()


def _is_state_code(column: Floats, name: str) -> bool:
    column = column[~np.isnan(column)]
    if (column != column.round()).any() or not 2 <= len(states := np.unique(column)) <= _MOST_NAMED_STATES:
        return False
    if _STATE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
        return True
    # A coarse sensor or a count moves through neighbouring values, and often.
    lasts = np.count_nonzero(np.diff(column)) * _LEAST_STAY <= len(column)
    like_a_scale = states[0] > 1 and (np.diff(states) == 1).all()
    return bool(states.tolist() == [0, 1] or (len(states) <= _MOST_STATES and lasts and not like_a_scale))
