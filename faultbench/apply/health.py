"""Whether a model can still be trusted on the rows that it is given.

It is blind while rows cannot be judged. It is stale while its inputs have drifted, or while labels or
measurements show larger errors than it promised. Each test looks at a trailing window at every row, so the
row on which the verdict changes does not depend on how the rows arrive.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, columns_of
from faultbench.compiled import compiled
from faultbench.evaluation.alarms import alarm_onsets
from faultbench.evaluation.baseline import LEAST_SHIFT, MOST_SHIFT, Baseline
from faultbench.features.cleaning import look_like_codes
from faultbench.report.document import Verdict, as_text
from faultbench.wording import counted, listed

# These are heuristics, tried in benchmarks/standing.py.
BLIND_ROWS = 5  # one after another, so that a stray blank is no event
_BLIND_SHARE = 0.1  # of a file's rows
_WINDOW, _LEAST_ROWS = 300, 30
_LEAST_FEW = 5  # of what comes seldom: fault rows, or days
_Z = 2.5  # standard errors, beyond the upper end of the promise's own interval
_FORECAST_WINDOWS = ((14, 1.0), (7, 1.2))  # days, and the further margin that so few need
_SURPRISE = 5.0  # a chance of under 1%
_RECOVERED = 0.75  # of the limit; without this gap the verdict would flicker

_RATES = {  # what a wrong row is called, and among which rows
    "miss_rate": ("missed", "fault row"),
    "false_alarm_rate": ("alarmed on", "normal row"),
    "error": ("misnamed", "labelled row"),
    "outside": ("had to extrapolate for", "row"),
}


class Change(NamedTuple):
    at: int  # the row's place in its block
    event: str
    reason: str
    causes: list[str]


def verdict(blind: Sequence[str], stale: Sequence[str]) -> Verdict:
    return Verdict("blind" if blind else "stale" if stale else "ok", [*blind, *stale])


def unjudged_reasons(unjudged: int, rows: int, verb: str = "judged") -> list[str]:
    """Whether so many rows went without an answer that the model was blind."""
    if unjudged and unjudged >= max(_BLIND_SHARE * rows, min(BLIND_ROWS, rows)):
        return [f"{unjudged:,} of {counted(rows, 'row')} could not be {verb}."]
    return []


def forecast_reasons(promised: tuple[float, float] | None, errors: Floats, day: int) -> list[str]:
    """Whether a forecast is stale, from its latest errors, with `day` rows a day.

    A forecast errs in spells, so each day counts once. It is the mean of the logarithm of the days' errors
    that must exceed the promise, as a heat wave would lift their plain mean.
    """
    days = errors[len(errors) % day :].reshape(-1, day)
    for count, margin in _FORECAST_WINDOWS:
        if promised and len(last := days[-count:]) >= _LEAST_FEW:
            logs = np.log(np.abs(last).mean(axis=1) / (margin * promised[1] + 1e-300) + 1e-9)
            if logs.mean() > _Z * logs.std() / np.sqrt(len(logs)):
                return [_larger_error(np.abs(last).mean(), last.mean(), f"{len(last)} days", promised[0])]
    return []


def dead_for(before: Ints, dead: Bools) -> Ints:
    """For each column of rows x columns, how many rows in a row it has been dead, up to the last."""
    return (
        np.where(dead.all(axis=0), before + len(dead), dead[::-1].argmin(axis=0))
        if dead.any()
        else before * (not len(dead))
    )


@dataclass
class Health:
    """Of one stream. Each method takes the next block, and returns what changed in it."""

    blind: str = ""  # why, while it is
    unjudged_run: int = 0
    stale: dict[str, str] = field(default_factory=dict)  # why, for each test that now fails
    recent: dict[str, np.ndarray] = field(default_factory=dict)  # each test's window

    @property
    def stale_reasons(self) -> list[str]:
        """Drift is told once, where both tests find it."""
        return [why for key, why in self.stale.items() if key != "drift" or "inputs" not in self.stale]

    def sight(self, judged: Bools, active: Bools, lacking: Callable[[int], list[str]]) -> list[Change]:
        """Only `active` rows count. `lacking` gives the variables that a row has no value for."""
        at = np.flatnonzero(active)
        if not len(at) or (judged[at].all() and not self.unjudged_run):
            return []
        place, seen = np.arange(1, len(at) + 1), judged[at]
        run = place - np.maximum.accumulate(np.where(seen, place, -self.unjudged_run))
        before = np.append(self.unjudged_run, run[:-1])
        self.unjudged_run, changes = int(run[-1]), []
        for row in at[(run == BLIND_ROWS) | (seen & (before >= BLIND_ROWS))].tolist():
            names = [] if judged[row] else lacking(row)
            why = f" for lack of {listed(names, 4)}" if names else ""
            self.blind = "" if judged[row] else f"The latest rows cannot be judged{why}."
            changes.append(Change(row, "blind" if self.blind else "sighted", self.blind, names))
        return changes

    def inputs(self, baseline: Baseline, names: Sequence[str], values: Floats, rows: Bools) -> list[Change]:
        """Drift: the mean of a variable over the last of the given rows, against its mean in training."""
        known = {name: at for at, name in enumerate(baseline.names) if baseline.deviation[at] > 0}
        watched = np.array([name in known for name in names])
        if not (watched.any() and rows.any()):
            return []
        names = list(compress(names, watched))
        columns, values = [known[name] for name in names], columns_of(values, np.flatnonzero(watched))[rows]
        mean, deviation = baseline.mean[columns], baseline.deviation[columns]
        with np.errstate(over="ignore"):
            scores = (values - mean) / deviation
        if (wild := np.abs(scores) > MOST_SHIFT).any():  # a few wild cells must not pass for drift
            clipped = np.sign(scores[wild]) * (MOST_SHIFT + 1)
            scores[wild] = np.where(look_like_codes(values[wild]), np.nan, clipped)
        count, shift = self._trailing("inputs", scores)
        # In a wide table, most variables are too near their mean for any limit to matter.
        near = np.flatnonzero(np.maximum(shift.max(axis=0), -shift.min(axis=0)) >= _RECOVERED * LEAST_SHIFT)
        count, shift = count[:, near], shift[:, near]
        names, mean, deviation = [names[j] for j in near], mean[near], deviation[near]
        low, high = baseline.shift_limits([columns[j] for j in near], count)
        excess = np.where(count >= _LEAST_ROWS, np.maximum(shift / low, shift / high), 0)

        def why(row: int) -> tuple[str, list[str]]:
            worst = np.argsort(-excess[row])[: max((excess[row] > 1).sum(), 1)].tolist()
            moved = (_moved(names[j], mean[j], deviation[j], shift[row, j]) for j in worst)
            return f"The inputs have drifted: {listed(moved, 4)}.", [names[j] for j in worst]

        most = excess.max(axis=1, initial=0)
        return self._latch("inputs", rows, most > 1, most < _RECOVERED, why)

    def drift(self, names: Sequence[str], drift: Floats | None, rows: Bools) -> list[Change]:
        """For a model that measures drift itself: rows x variables, in their units, 0 where there is none."""

        def why(row: int) -> tuple[str, list[str]]:
            assert drift is not None
            moved = {
                name: size
                for name, size in zip(names, drift[np.flatnonzero(rows)[row]].tolist(), strict=True)
                if size
            }
            sizes = listed((_outside(name, size) for name, size in moved.items()), 4)
            return f"The inputs have drifted out of the range that training saw: {sizes}.", list(moved)

        if not rows.any():
            return []
        drifted = np.zeros(rows.sum(), bool) if drift is None else np.asarray(drift[rows].any(axis=1))
        # It is over when a whole window has been without.
        lately = self._trailing("drift", drifted[:, None].astype(float))[1][:, 0]
        return self._latch("drift", rows, drifted, lately == 0, why)

    def rate(self, key: str, promised: tuple[float, float] | None, wrong: Bools, rows: Bools) -> list[Change]:
        """The share of the given rows that are wrong, against the upper end p of the promise.

        By Chernoff's bound, the chance of a share s > p in n trials is at most exp(-n KL(s, p)).
        """
        # Each stretch of such rows is at least one trial, also if all of its rows fare alike.
        stretches = (rows & ~np.append(self.recent.get(f"{key} last", False), rows[:-1]))[rows]
        self.recent[f"{key} last"] = rows[-1:]
        if promised is None or not rows.any():
            return []
        count, share, _, worth, (begun,) = self._mean_and_worth(key, wrong[rows].astype(float), stretches)
        s, p = np.clip(share, 1e-9, 1 - 1e-9), np.clip(promised[1], 1e-9, 1 - 1e-9)
        surprise = np.maximum(worth, begun * count) * (
            s * np.log(s / p) + (1 - s) * np.log((1 - s) / (1 - p))
        )
        verb, noun = _RATES[key]

        def why(row: int) -> tuple[str, list[str]]:
            text = f"The model {verb} {share[row]:.0%} of a stretch of {counted(int(count[row]), noun)}"
            if key == "outside":
                return f"{text}: the inputs have left the training data.", []
            if key == "miss_rate":
                return (
                    f"{text}: it promised to catch {1 - promised[0]:.0%}, and caught {1 - share[row]:.0%}.",
                    [],
                )
            return f"{text}, where it promised {promised[0]:.1%}.", []

        enough = count >= (_LEAST_FEW if key == "miss_rate" else _LEAST_ROWS)
        passes = share <= promised[1]
        if key != "outside":  # inputs may come back, but a few easy rows do not mend a broken promise
            passes &= self._arrears(key, wrong[rows].astype(float) - promised[1]) < 1
        return self._latch(key, rows, enough & (s > p) & (surprise > _SURPRISE), passes, why)

    def errors(self, promised: tuple[float, float] | None, errors: Floats) -> None:
        """The mean absolute error against the promise. An error is measured less predicted; NaN is none."""
        errors = errors[~np.isnan(errors)]
        if promised is None or not len(errors):
            return
        count, mae, deviation, worth, (bias,) = self._mean_and_worth("mae", np.abs(errors), errors)
        low = mae * np.exp(-_Z * deviation / (mae + np.finfo(float).tiny) / np.sqrt(worth))

        def why(row: int) -> tuple[str, list[str]]:
            return _larger_error(mae[row], bias[row], f"{count[row]:.0f} measured rows", promised[0]), []

        fails = (count >= 2 * _LEAST_FEW) & (low > promised[1])
        self._latch("mae", np.ones(len(mae), bool), fails, mae <= promised[1], why)

    def _arrears(self, key: str, excess: Floats) -> Floats:
        """The wrong rows beyond the promise that later rows have not made up for: a CUSUM (Page, 1954)."""
        total = self.recent.get(f"{key} arrears", 0) + excess.cumsum()
        arrears = total - np.minimum(np.minimum.accumulate(total), 0)
        self.recent[f"{key} arrears"] = arrears[-1:]
        return arrears

    def _trailing(self, key: str, values: Floats) -> tuple[Floats, Floats]:
        """For each row and column: how many values the window holds, and their mean."""
        window = np.vstack([self.recent.get(key, values[:0]), values])
        self.recent[key] = window[-_WINDOW:].copy()
        return _window_means(np.ascontiguousarray(window, float), len(values))

    def _mean_and_worth(self, key: str, loss: Floats, *others: np.ndarray) -> tuple[Floats, ...]:
        """Over the window: the rows, the loss's mean and deviation, the independent rows that they are worth,
        and the means of the others.

        The worth is n (1 - r) / (1 + r), for a lag-1 autocorrelation r = 1 - mean(step^2) / (2 variance).
        """
        loss = np.minimum(loss, 1e100)
        steps = np.diff(loss, prepend=self.recent[key][-1, 0] if key in self.recent else loss[0])
        count, means = self._trailing(key, np.column_stack([loss, loss**2, steps**2, *others]))
        variance = np.maximum(means[:, 1] - means[:, 0] ** 2, 0)
        r = np.clip(1 - means[:, 2] / (2 * variance + np.finfo(float).tiny), 0, 1)
        worth = np.maximum(count[:, 0] * (1 - r) / (1 + r), 1)
        return count[:, 0], means[:, 0], np.sqrt(variance), worth, means[:, 3:].T

    def _latch(
        self, key: str, rows: Bools, fails: Bools, passes: Bools, why: Callable[[int], tuple[str, list[str]]]
    ) -> list[Change]:
        """Stale from a row that fails a test to the next that clearly passes it."""
        onsets, is_stale = alarm_onsets(fails, passes, np.zeros(len(fails), bool), key in self.stale)
        if not is_stale:
            self.stale.pop(key, None)
        elif fails.any():
            self.stale[key] = why(int(np.flatnonzero(fails)[-1]))[0]
        at: Ints = np.flatnonzero(rows)
        return [Change(int(at[row]), "stale", *why(row)) for row in np.flatnonzero(onsets).tolist()]


def _moved(name: str, mean: float, deviation: float, shift: float) -> str:
    now = as_text(mean + shift * deviation)
    if abs(shift) > MOST_SHIFT:  # its values were clipped
        now = f"{'over' if shift > 0 else 'under'} {now}"
    return f"{name} ({as_text(mean)} in training, now {now})"


def _outside(name: str, size: float) -> str:
    return f"{name} is {abs(size):.3g} {'above' if size > 0 else 'below'} it"


def _larger_error(mae: float, bias: float, span: str, promised: float) -> str:
    text = f"The mean absolute error is {as_text(mae)} on the last {span}, "
    text += f"where the model promised {as_text(promised)}."
    if abs(bias) > mae / 2:
        side = "above" if bias > 0 else "below"
        text += f" It has a bias: measurements run {as_text(abs(bias))} {side} its predictions."
    return text


def _window_means(rows: Floats, last: int) -> tuple[Floats, Floats]:
    """Counts and means of the cells that are there, in the window that ends on each of the last rows."""
    columns, first = rows.shape[1], len(rows) - last
    counts, means = np.empty((last, columns)), np.empty((last, columns))
    count, total = np.zeros(columns), np.zeros(columns)
    for i in range(len(rows)):
        for j in range(columns):
            new, old = rows[i, j], rows[i - _WINDOW, j] if i >= _WINDOW else np.nan
            count[j] += 1.0 * np.isnan(old) - np.isnan(new)
            total[j] += (0.0 if np.isnan(new) else new) - (0.0 if np.isnan(old) else old)
        for j in range(columns if i >= first else 0):
            counts[i - first, j], means[i - first, j] = count[j], total[j] / max(count[j], 1.0)
    return counts, means


_window_means = compiled(_window_means, fastmath=False)  # it must see NaN
