"""A process window: a few thresholds in the plant's own units that part faults from normal rows.

The rule is a union of boxes, as in the patient rule induction method (Friedman and Fisher, 1999). It grows
one condition at a time, and after each step every threshold is set again with the others held still.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10
from typing import Literal

import numpy as np

from faultbench.arrays import Bools, Floats, stretches

_MOST_CONDITIONS = 4  # a longer rule is no longer read at a glance
_LEAST_GAIN = 0.01  # in balanced error, for each condition after the first
_LEAST_ERRORS = 0.4  # and at least this over the root of the effective rows, which is about a standard error
_ROUNDING_LOSS = 0.001  # in balanced error, which a threshold with fewer digits may cost


@dataclass(frozen=True)
class Condition:
    column: int
    relation: Literal["<=", ">", "in"]
    threshold: float = 0.0
    codes: tuple[int, ...] = ()  # the levels that "in" takes

    def holds(self, values: Floats) -> Bools:
        """Never for a missing cell."""
        cells = values[:, self.column]
        if self.relation == "in":
            return np.isin(cells, self.codes)
        return cells <= self.threshold if self.relation == "<=" else cells > self.threshold

    def text(self, names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> str:
        name = names[self.column]
        if self.relation != "in":
            return f"{name} {self.relation} {self.threshold:.15g}"
        chosen = [levels[name][code] for code in self.codes]
        return f"{name} is {chosen[0]}" if len(chosen) == 1 else f"{name} is one of {', '.join(chosen)}"


Box = tuple[Condition, ...]


@dataclass(frozen=True)
class Window:
    """A row is flagged when it meets every condition of some box."""

    boxes: tuple[Box, ...] = ()

    @property
    def columns(self) -> set[int]:
        return {condition.column for box in self.boxes for condition in box}

    def flags(self, values: Floats) -> Bools:
        flagged = np.zeros(len(values), bool)
        for box in self.boxes:
            flagged |= _inside(box, values)
        return flagged

    def text(self, names: Sequence[str], levels: Mapping[str, Sequence[str]]) -> str:
        boxes = (sorted(box, key=lambda part: (part.column, part.relation != ">")) for box in self.boxes)
        return ", or when ".join(" and ".join(part.text(names, levels) for part in box) for box in boxes)


def fit_window(values: Floats, is_fault: Bools, columns: Sequence[int], is_text: Bools) -> Window:
    """A short rule on the given columns with a low balanced error. `values` is rows x all variables."""
    # Flagging a row lowers the balanced error by its gain.
    gain = np.where(is_fault, 0.5 / is_fault.sum(), -0.5 / (~is_fault).sum())
    price = max(_LEAST_GAIN, _LEAST_ERRORS * float(np.linalg.norm(gain)))
    ascending = {
        column: np.argsort(values[:, column])[: np.isfinite(values[:, column]).sum()] for column in columns
    }

    def with_best(boxes: tuple[Box, ...], at: int, others: Box, column: int) -> tuple[Box, ...]:
        """The rule whose box `at` is `others` and the best condition on the column."""
        open_rows = _inside(others, values) & ~Window(boxes[:at] + boxes[at + 1 :]).flags(values)
        rows = ascending[column][open_rows[ascending[column]]]
        found = (_best_levels if is_text[column] else _best_threshold)(
            column, values[rows, column], gain[rows]
        )
        return boxes if found is None else (*boxes[:at], (*others, found), *boxes[at + 1 :])

    def worth(boxes: tuple[Box, ...]) -> float:
        return float(gain @ Window(boxes).flags(values))

    def settled(boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        for at in range(len(boxes)):
            for _ in boxes[at]:  # each turn takes the first condition and puts it last
                boxes = with_best(boxes, at, boxes[at][1:], boxes[at][0].column)
        return boxes

    boxes: tuple[Box, ...] = ()
    for _ in range(_MOST_CONDITIONS):
        grown = [
            with_best(boxes, at, box, column) for at, box in enumerate((*boxes, ())) for column in columns
        ]
        # A new condition may pay only once the old ones have moved, so the best few are settled first.
        best = max(map(settled, sorted(grown, key=worth)[-3:]), key=worth)
        if worth(best) <= worth(boxes) + (price if boxes else 0):
            break
        boxes = best
    return Window(boxes)


def _inside(box: Box, values: Floats) -> Bools:
    inside = np.ones(len(values), bool)
    for condition in box:
        inside &= condition.holds(values)
    return inside


def _best_levels(column: int, cells: Floats, gain: Floats) -> Condition | None:
    codes = np.flatnonzero(np.bincount(cells.astype(int), gain) > 0)
    return Condition(column, "in", codes=tuple(codes.tolist())) if len(codes) else None


def _best_threshold(column: int, ascending: Floats, gain: Floats) -> Condition | None:
    cuts = np.flatnonzero(np.diff(ascending) > 0)
    if not len(cuts):
        return None
    below = gain.cumsum()[cuts]
    above = gain.sum() - below
    relation: Literal["<=", ">"] = "<=" if below.max() > above.max() else ">"
    gains = below if relation == "<=" else above
    as_good = stretches(gains >= gains.max() - _ROUNDING_LOSS, len(gains))
    around = cuts[next(run for run in as_good if run.stop > gains.argmax())]
    return Condition(column, relation, _round_number_between(ascending[around[0]], ascending[around[-1] + 1]))


def _round_number_between(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of the gap."""
    middle, reach = float(low / 2 + high / 2), float(high / 4 - low / 4)
    digits = -floor(log10(reach)) - 2
    while abs(round(middle, digits) - middle) > reach:
        digits += 1
    rounded = round(middle, digits) + 0.0
    return rounded if rounded < high else float(low)
