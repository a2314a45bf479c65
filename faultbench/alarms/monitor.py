"""The default monitor: from the views' residuals to one score and a latched alarm.

The score is the 3-norm of the statistics and of any drift's lead. An alarm starts above 1, and lasts until
the score falls under RELEASE. The constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from faultbench.alarms.drift import NEVER, Wander
from faultbench.alarms.limits import prediction_bound
from faultbench.alarms.result import State
from faultbench.alarms.statistics import Statistic, planned_statistics
from faultbench.arrays import Bools, Floats
from faultbench.compiled import compiled, is_cached
from faultbench.features.readings import BLANK, Readings, harden, soften, typical_quantile
from faultbench.features.timing import Ticks
from faultbench.models.neighbourhood import MOST_REFERENCES
from faultbench.models.views import (
    DYNAMICS,
    KNEE,
    LAGS,
    Past,
    Views,
    usual_rows,
)

RELEASE = 0.65
_NORM = 3.0
_SHORT_TABLE = 15  # rows
_OUTSIDE, _OUTSIDE_FROM = 3.0, 0.5  # limits widen this much, so many deviations out of the range
_MARGINS_UP_TO = 0.01  # margins keep episodes rare; only a wish for more false alarms undoes them
_QUIET_WEEKS = 4  # a limit on the dynamics lies beyond the usual peak of so many weeks
_ANGLE_ROOM = 0.25  # 10 degrees: a sine and a cosine lie on a curve, which no linear relation follows
_LEAST_FOLLOWING = 0.2  # of the rows, or there are no dynamics to learn
_BLOCK_CELLS = 2**16  # so that the many passes over a block stay in the processor's cache
_PAST = [f"past {name}" for name in Past._fields]


class Verdicts(NamedTuple):
    score: Floats  # 1 is the limit
    judged: Bools
    alarm: Bools
    parts: Floats  # rows x columns: each one's part in the score's cube
    expected: Floats  # rows x columns, in their units
    drift: Floats  # likewise
    rounded: Bools  # rows x columns: more coarsely than in training


@dataclass(frozen=True)
class NormalMonitor:
    readings: Readings
    wander: Wander
    views: Views
    is_condition: Bools  # for each score
    statistics: tuple[Statistic, ...]
    ordered: bool
    unit: float = 1.0  # the norm of the statistics that scores 1

    @classmethod
    def fit(
        cls,
        values: Floats,
        ticks: Ticks | None,
        is_condition: Bools,
        is_angle: Bools,
        false_alarms: float,
        dynamics: bool = True,
        rows_a_week: float = 0.0,
    ) -> tuple[Self, Bools]:
        """The monitor, and the rows that it takes for usual. `ticks` is None for rows in no order.

        At most the share `false_alarms` of held-out usual rows scores above 1, but for any one stretch.
        """
        readings = Readings.fit(values, is_angle)
        scores, slack, _ = readings.transform(values, np.zeros(values.shape[1]))
        rows, is_condition = soften(scores, KNEE), is_condition[readings.sources]
        seen, odd = slack < BLANK, ~usual_rows(rows, slack, ticks is not None)
        usual = seen.any(axis=1) & ~odd
        wander = Wander.fit(scores, seen, usual, ticks.elapsed.sum() if ticks else 0, is_condition)
        follows = _has_past(ticks.follows, np.zeros(LAGS - 1, bool))[0] if ticks and dynamics else None
        in_a_run = np.all([np.roll(seen, lag, axis=0) for lag in range(LAGS + 1)], axis=0).any(axis=1)
        if follows is not None and (follows & in_a_run)[usual].mean() < _LEAST_FOLLOWING:
            follows = None
        room = np.maximum(wander.room, _ANGLE_ROOM * is_angle[readings.sources])
        views, unseen = Views.fit(rows, slack, usual, follows, is_condition, wander.wanders, room)

        starts, statistics = ticks.starts if ticks else usual, []
        for plan in (plan for plan in planned_statistics(ticks is not None) if plan.view < len(unseen)):
            judged = usual & follows if plan.view == DYNAMICS and follows is not None else usual
            # Not for levels, where what recurs in a long record may be a fault that nobody has marked.
            quiet_rows = int(_QUIET_WEEKS * rows_a_week) if plan.view == DYNAMICS else 0
            statistics.append(plan.calibrated(unseen[plan.view][judged], starts[judged], quiet_rows))
        scaled = [one.scaled(one.track(unseen[one.view], ~usual, starts))[usual] for one in statistics]
        unit = _unit(np.linalg.norm(scaled, _NORM, axis=0), false_alarms, ticks is not None)
        return cls(readings, wander, views, is_condition, tuple(statistics), ticks is not None, unit), ~odd

    def check(self, columns: int) -> None:
        """Raise ValueError unless the arrays have the sizes that the compiled loops take on trust."""
        readings, views, size = self.readings, self.views, columns + len(self.readings.angles)
        by_score = [readings.scale, self.wander.pace, views.weights, views.log_scales]
        for whitener in views.whiteners:
            by_score += [whitener.precision, whitener.precision.T, whitener.knee]
        if (
            any(array.shape[-1] != size for array in by_score)
            or not readings.centre.shape == readings.rounding.shape == (columns,)
            or not 0 < len(views.log_scales) == len(views.references) <= MOST_REFERENCES
        ):
            raise ValueError("its arrays do not match its columns")

    def advance(self, state: State, values: Floats, ticks: Ticks) -> tuple[Verdicts, State]:
        """The verdicts on the next rows, and the state after them. An empty state is a fresh start."""
        step, parts = max(_BLOCK_CELLS // values.shape[1], 1), []
        for rows in (slice(at, at + step) for at in range(0, len(values), step)):
            verdicts, state = self._advance(state, values[rows], ticks.take(rows))
            parts.append(verdicts)
        return Verdicts(*map(np.concatenate, zip(*parts, strict=True))), state

    def _advance(self, state: State, values: Floats, ticks: Ticks) -> tuple[Verdicts, State]:
        readings, wander, size = self.readings, self.wander, len(self.readings.scale)
        scores, slack, rounding = readings.transform(values, state.get("rounding", readings.coarsest))
        blank = slack >= BLANK
        watched = ~(blank | self.is_condition)
        unjudged = np.asarray(~watched.any(axis=1))
        moving, excess = wander.moving, wander.excess(scores)
        cut = excess * wander.wanders[moving]
        scores[:, moving] -= cut
        follows, followed = _has_past(ticks.follows, state.get("follows", np.zeros(LAGS - 1, bool)))
        past = Past(*(state[key] for key in _PAST)) if state else Past.unknown(size, len(moving))
        rows = soften(scores, KNEE)
        white, expected, past = self.views.residuals(
            rows, slack, moving, cut / wander.unit[moving], follows, past
        )
        after: State = {"rounding": rounding, "follows": followed, **dict(zip(_PAST, past, strict=True))}

        tamed = [whitener.tamed(one) for whitener, one in zip(self.views.whiteners, white, strict=True)]
        # Both are for the levels and relations, then for the dynamics. A cause is measured against its
        # everyday noise, however spiky it is, so the dynamics' residuals are not tamed for it.
        powers, causes = np.zeros((2, len(values))), [np.zeros(scores.shape)]
        for at, statistic in enumerate(self.statistics):
            key, kind = f"averages {at}", int(statistic.view == DYNAMICS)
            tracked = statistic.track(tamed[statistic.view], unjudged, ticks.starts, state.get(key))
            after[key] = tracked.averages
            powers[kind] += (statistic.scaled(tracked) / self.unit) ** _NORM
            if statistic.pool == "largest" and statistic.view == DYNAMICS:
                tracked = statistic.track(white[DYNAMICS], unjudged, ticks.starts, state.get("surprises"))
                after["surprises"] = tracked.averages
                causes.append(tracked.by_column)
            elif statistic.pool == "largest":
                causes[0] += tracked.by_column * self.views.whiteners[statistic.view].tail ** 2

        baseline = after["baseline"] = state.get("baseline", np.zeros((3, len(moving)))).copy()
        latch = after["latch"] = state.get("latch", np.array([0.0, 1.0, 1.0])).copy()
        release = RELEASE if self.ordered else 1.0
        limits = np.stack([wander.pace, wander.lead, wander.leap]).take(moving, axis=1)
        score, alarm, baselines, leads = _latch(
            powers, excess, blank.take(moving, axis=1), unjudged, ticks, limits, release, baseline, latch
        )

        drift, parts = np.zeros(scores.shape), np.zeros(scores.shape)
        far = np.abs(baselines) > wander.notable[moving]
        drift[:, moving], parts[:, moving] = baselines * far * readings.scale[moving], leads
        drift[:, readings.angles] = np.degrees(drift[:, readings.angles])
        drift, rounded = drift[:, : values.shape[1]], ((slack > 0) & ~blank)[:, : values.shape[1]]
        for power, cause in zip(powers, causes, strict=False):
            _share_out(parts, power, cause, watched)
        # A faulty reading draws its neighbours to the end of its range, so they are sought again without it.
        first, others = parts[alarm].argmax(axis=1), slack[alarm]
        others[np.arange(len(first)), first] += BLANK * ~wander.wanders[first]
        expected[alarm] = self.views.expected(rows[alarm], others)
        expected = harden(expected, KNEE)
        expected[:, moving] += baselines
        expected = readings.in_units(expected)
        return Verdicts(score, ~unjudged, alarm, readings.by_column(parts), expected, drift, rounded), after


def is_compiled() -> bool:
    return is_cached(_latch)


def _unit(scores: Floats, false_alarms: float, ordered: bool) -> float:
    """The norm of the statistics that is to score 1, from its values on held-out rows."""
    if not ordered:
        bound = prediction_bound((1 + scores) ** 2, false_alarms) ** 0.5 - 1
        # The held-out rows had a part in the scales, which flatters a short table.
        flattery = 1 + _SHORT_TABLE / len(scores)
        return float(max(np.quantile(scores, 1 - false_alarms), bound, 1e-3) * flattery)
    if false_alarms <= _MARGINS_UP_TO:
        return max(float(typical_quantile(scores, 1 - false_alarms)), 1.0)
    # The latch holds about as many rows again in alarm.
    return max(float(np.quantile(scores, 1 - false_alarms / 2)), 1e-3)


def _has_past(follows: Bools, before: Bools) -> tuple[Bools, Bools]:
    """Where each of the last LAGS rows follows the one before, and `before` for the next rows."""
    flags = np.append(before, follows)
    return np.all([flags[lag : lag + len(follows)] for lag in range(LAGS)], axis=0), flags[len(follows) :]


@compiled
def _share_out(parts: Floats, powers: Floats, causes: Floats, watched: Bools) -> None:
    """Adds each row's power to its parts, in proportion to the causes that are watched."""
    for i in range(len(parts)):
        total = 1e-12
        for j in range(parts.shape[1]):
            total += causes[i, j] * watched[i, j]
        for j in range(parts.shape[1]):
            parts[i, j] += causes[i, j] * watched[i, j] * (powers[i] / total)


@compiled
def _latch(
    powers: Floats,
    excess: Floats,
    blank: Bools,
    unjudged: Bools,
    ticks: Ticks,
    limits: Floats,
    release: float,
    followed: Floats,
    latch: Floats,
) -> tuple[Floats, Bools, Floats, Floats]:
    """Each row's score, alarm, baselines and cubed leads over them. It updates `powers` and the last two.

    Out of the known range, what to expect is an extrapolation. So the limits on levels widen as a baseline
    leaves it, and all limits as a condition does. An alarm holds these, and the baselines it rests on.
    `limits` is Wander's pace, lead and leap. `followed` is each baseline, the last lead over it, and whether
    that came by a leap. `latch` is the alarm and the two widenings.
    """
    pace, baseline, last, leapt = limits[0], followed[0], followed[1], followed[2]
    score, alarm = np.empty(len(excess)), np.empty(len(excess), np.bool_)
    baselines, parts = np.zeros(excess.shape), np.zeros(excess.shape)
    for i in range(len(score)):
        latched = latch[0] > 0 and not ticks.starts[i]
        furthest, drifted, driven = 0.0, 0.0, 0.0
        for j in range(len(baseline)):
            if not blank[i, j]:
                ahead, leap = _ahead(excess[i, j], baseline[j]), limits[2, j]
                sudden = ticks.follows[i] and ahead - last[j] > leap
                leapt[j] = sudden or (leapt[j] > 0 and ahead > release * leap)
                lead, last[j] = leap if leapt[j] else limits[1, j], ahead
                if not (latched and ahead > release * lead):
                    step = pace[j] * ticks.elapsed[i]
                    baseline[j] += min(max(excess[i, j] - baseline[j], -step), step)
                parts[i, j] = (_ahead(excess[i, j], baseline[j]) / lead) ** _NORM
                furthest = max(furthest, parts[i, j])
                driven = max(driven, abs(excess[i, j]) * (lead == NEVER))
            baselines[i, j], drifted = baseline[j], max(drifted, abs(baseline[j]))
        if not latched:
            latch[1] = 1 + (_OUTSIDE - 1) * min(max(drifted, driven) / _OUTSIDE_FROM, 1.0)
            latch[2] = 1 + (_OUTSIDE - 1) * min(driven / _OUTSIDE_FROM, 1.0)
        powers[0, i] /= latch[1] ** _NORM
        powers[1, i] /= latch[2] ** _NORM
        score[i] = (powers[0, i] + powers[1, i] + furthest) ** (1 / _NORM)
        latch[0] = latched if unjudged[i] else score[i] > (release if latched else 1.0)
        alarm[i] = latch[0] > 0 and not unjudged[i]
    return score, alarm, baselines, parts


@compiled
def _ahead(excess: float, baseline: float) -> float:
    """How far a score lies outside its range, once that is stretched to the baseline."""
    return max(excess - max(baseline, 0.0), min(baseline, 0.0) - excess, 0.0)
