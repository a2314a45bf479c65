"""Which variables wandered in training, and how far and how fast they may go on.

Such a variable is cut off at the ends of its training range before the views see it. What is cut off, its
excess, is followed by a baseline with a limited pace, and only a lead over that baseline is a fault. The
constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.features.windows import effective_rows

_BLOCKS = 32
_FEW = 8  # a variable wanders if its block means are worth fewer independent values than this
_BEYOND_NOISE = 4.0  # and vary this many times more than noise would make them
_STEP = 4.0  # a move between blocks of this many times their upper quartile is a step, and no wander
_LEAST_COVERED = 0.25  # of its range counts as covered by wandering, however much was by steps
_RARE = 1e-3
_PACE = 2.0  # times the fastest pace that training kept up
_LEAD_RANGES, _LEAD_DEVIATIONS = 0.5, 8.0
_LEAP_RANGES, _LEAP_STEPS = 0.5, 1.5  # of the largest move between usual rows, lest its spikes alarm
_INTERPOLATED, _INTERPOLATED_RANGES = 0.1, 5.0
_CONDITION_ROWS = 200  # a condition's baseline crosses its range in this many rows
_NOTABLE_RANGES, _NOTABLE_DEVIATIONS = 0.05, 2.0
NEVER = 1e30  # the lead of what cannot alarm by drifting


@dataclass(frozen=True)
class Wander:
    """Each field has an entry for each standard score."""

    wanders: Bools
    bounds: Floats  # 2 x scores: the training range
    pace: Floats  # of the baseline, for each step; 0 unless it wanders or is a condition
    lead: Floats  # over the baseline, that alarms
    leap: Floats  # a lead that is gained in one step alarms from this size
    notable: Floats  # a baseline that is no further out than this is what any new sample shows
    room: Floats  # a deviation to allow its level within the range, where its relations may be chance

    @classmethod
    def fit(cls, scores: Floats, seen: Bools, usual: Bools, steps: float, is_condition: Bools) -> Self:
        """`steps` is how long training lasted, or 0 if its rows have no order. Blanks are not `seen`."""
        from scipy import special  # only training needs it

        def widening(series: Floats) -> Floats:
            """Student's bound on so few independent values, over the normal one."""
            return special.stdtrit(np.maximum(_worth(series), 3) - 1, _RARE) / special.ndtri(_RARE)

        bounds = np.stack([scores.min(axis=0), scores.max(axis=0)])
        extent, none = bounds[1] - bounds[0], np.zeros(scores.shape[1])
        pace = extent / _CONDITION_ROWS * is_condition
        if not steps or usual.sum() < 2 * _BLOCKS:
            return cls(none > 0, bounds, pace, none + NEVER, none + NEVER, _NOTABLE_RANGES * extent, none)
        scores = _bridged(scores, seen)
        rows = _without_steps(scores[usual])
        # Both, as taking out a rise without its slow fall leaves a trend that was never there.
        wanders = _has_trend(scores[usual], is_condition) & _has_trend(rows, is_condition)

        # Two trends correlate by chance (Granger and Newbold, 1974). A tie to steady variables is real.
        alone, wider = _unexplained(rows, ~wanders), widening(_block_means(rows))
        room = (np.minimum(wider, widening(alone)) - 1) * alone.std(axis=0)

        calm = _without_steps(scores)
        covered = np.clip(np.ptp(calm, axis=0), extent * _LEAST_COVERED, extent)
        course, line = _block_means(calm), np.vander(np.arange(_BLOCKS), 2)
        fastest = np.quantile(np.abs(np.diff(course, axis=0)), 0.9, axis=0) * _BLOCKS / steps
        # A steady trend foretells its future, and an unsteady one does not.
        unsteady = (course - line @ np.linalg.lstsq(line, course)[0]).std(axis=0)
        lead = _LEAD_RANGES * covered + _LEAD_DEVIATIONS * wider * unsteady
        # A line without noise was drawn by a historian between a few readings, and shows no steadiness.
        drawn = np.array([_turns(column) < _INTERPOLATED for column in scores.T])
        lead = np.maximum(lead, _INTERPOLATED_RANGES * extent * drawn)
        leap = np.maximum(_LEAP_RANGES * covered, _LEAP_STEPS * np.abs(np.diff(rows, axis=0)).max(axis=0))
        return cls(
            wanders,
            bounds,
            np.where(wanders, _PACE * fastest, pace),
            np.where(wanders, lead, NEVER),
            np.where(wanders, np.minimum(leap, lead), NEVER),
            _NOTABLE_RANGES * extent + _NOTABLE_DEVIATIONS * unsteady,
            room * wanders,
        )

    @property
    def unit(self) -> Floats:
        """Of the excess: the deviation that would fill the range, which a late rise may have stretched."""
        return np.maximum((self.bounds[1] - self.bounds[0]) / 4, 1)

    @property
    def moving(self) -> Ints:
        """The scores that have a baseline: those that wander, and the conditions."""
        return np.flatnonzero(self.pace > 0)

    def excess(self, scores: Floats) -> Floats:
        """Rows x moving scores: how far outside its range each lies."""
        moving = scores.take(self.moving, axis=1)
        return moving - np.clip(moving, *self.bounds[:, self.moving])


def _block_means(rows: Floats) -> Floats:
    return np.array([block.mean(axis=0) for block in np.array_split(rows, min(_BLOCKS, len(rows)))])


def _has_trend(rows: Floats, is_condition: Bools) -> Bools:
    """For each column: whether it moves slowly, by more than noise and the conditions account for."""
    noise = rows.var(axis=0) * _BLOCKS / len(rows) + 1e-12
    is_slow = _worth(_unexplained(rows, is_condition)) < _FEW
    return np.asarray(is_slow & (_block_means(rows).var(axis=0) > _BEYOND_NOISE * noise) & ~is_condition)


def _unexplained(rows: Floats, by: Bools) -> Floats:
    """The block means of the residuals of a linear regression on the columns `by`."""
    given = np.column_stack([np.ones(len(rows)), rows[:, by]])
    return _block_means(rows) - _block_means(given) @ np.linalg.lstsq(given, rows)[0]


def _bridged(scores: Floats, seen: Bools) -> Floats:
    """With straight lines between block means across the blanks, which would break a trend."""
    bridged, place = scores.copy(), np.arange(len(scores))
    for column in np.flatnonzero(~seen.all(axis=0)):
        known, blank = np.column_stack([place, scores[:, column]])[seen[:, column]], ~seen[:, column]
        bridged[blank, column] = np.interp(place[blank], *_block_means(known).T)
    return bridged


def _without_steps(rows: Floats) -> Floats:
    """Each column as if it had never stepped to another level, as it does when the operating point changes.

    A step would pass for a trend that is worth one value, and earn its variable room for any fault. The two
    blocks on either side of it may hold part of it, and become level.
    """
    means, sizes = _block_means(rows), [len(block) for block in np.array_split(rows, _BLOCKS)]
    moves = np.diff(means, axis=0, prepend=means[:1])
    is_step = np.abs(moves) > _STEP * np.quantile(np.abs(moves), 0.75, axis=0)
    levels, is_calm = np.cumsum(moves * ~is_step, axis=0), ~(is_step | np.roll(is_step, -1, axis=0))
    means, levels, is_calm = (part.repeat(sizes, axis=0) for part in (means, levels, is_calm))
    return levels + (rows - means) * is_calm


def _turns(series: Floats) -> float:
    """The share of its moves that reverse the one before: 2/3 for noise."""
    moves = np.sign(np.diff(series))
    return float(np.mean(np.diff(moves[moves != 0], prepend=0) != 0)) if moves.any() else 0.0


def _worth(series: Floats) -> Floats:
    """How many independent values each column holds. Ranks keep one far block from deciding it."""
    return np.array(
        [effective_rows(column) for column in series.argsort(axis=0, kind="stable").argsort(axis=0).T * 1.0]
    )
