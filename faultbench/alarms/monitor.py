"""The default monitor: from the views' residuals to one score and a latched alarm.

Each statistic is the root of an exponentially weighted moving average (EWMA) of squared residuals, put on a
scale from 0 at its median to 1 at its limit. The score is their 3-norm. An alarm starts above 1, and lasts
until the score falls under RELEASE. The constants are heuristics, tried in benchmarks/series.py.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from faultbench.alarms.drift import NEVER, Wander
from faultbench.alarms.limits import prediction_bound
from faultbench.arrays import Bools, Floats, squared_norms
from faultbench.compiled import compiled, is_cached
from faultbench.features.readings import BLANK, Readings, harden, soften, typical_quantile
from faultbench.features.timing import Ticks
from faultbench.features.windows import effective_rows, trailing_mean
from faultbench.models.neighbourhood import MOST_REFERENCES
from faultbench.models.views import (
    DYNAMICS,
    KNEE,
    LAGS,
    LEVELS,
    RELATIONS,
    Past,
    Views,
    usual_rows,
)

State = dict[str, np.ndarray]

RELEASE = 0.65
_NORM = 3.0
_QUICK_SPAN, _QUICK_TIMES = 3, 2.0
_NOISE_DEVIATIONS = 5.5
_SHORT_RECORD, _SHORT_TABLE = 40, 15  # rows
_FEW_ROWS = 1.2  # a limit on n independent values is further out by this over sqrt(n)
_OUTSIDE, _OUTSIDE_FROM = 3.0, 0.5  # limits widen this much, so many deviations out of the range
_MARGINS_UP_TO = 0.01  # margins keep episodes rare; only a wish for more false alarms undoes them
_QUIET_WEEKS, _QUIET_MARGIN = 4, 1.25  # a limit on the dynamics lies beyond the usual peak of so many weeks
_ANGLE_ROOM = 0.25  # 10 degrees: a sine and a cosine lie on a curve, which no linear relation follows
_LEAST_FOLLOWING = 0.2  # of the rows, or there are no dynamics to learn
_BLOCK_CELLS = 2**16  # so that the many passes over a block stay in the processor's cache
_FACTORS = 64  # a tamed residual is under 100, so the product of so many terms is under 1e218
_PAST = [f"past {name}" for name in Past._fields]
_BRIDGE_ROWS = 25
_MOST_JUDGED = 5000  # rows, for a statistic's autocorrelation


class Tracked(NamedTuple):
    value: Floats  # for each row, the root of its largest EWMA
    by_column: Floats  # rows x columns: the EWMAs
    averages: Floats  # to pass with the next rows


@dataclass(frozen=True)
class Statistic:
    view: int
    pool: Literal["largest", "mean", "log"]  # the largest EWMA of z^2, or that of mean z^2 or ln(1 + z^2 / 4)
    span: int
    margin: float  # its limit lies this many times further above its median than its 99th percentile does
    least: float = 0.0  # and is at least this
    rest: float = 0.0  # where its average starts, and what stands in for a blank
    median: float = 0.0
    limit: float = 1.0

    def track(self, white: Floats, held: Bools, starts: Bools, averages: Floats | None = None) -> Tracked:
        """`averages` are those after the rows before."""
        sizes = self._sizes(white)
        averages = np.full((2, sizes.shape[1]), self.rest) if averages is None else averages.copy()
        return Tracked(*_average(sizes, held, starts, 2 / (self.span + 1), self.rest, averages), averages)

    def calibrated(self, white: Floats, starts: Bools, quiet_rows: int = 0) -> Self:
        """On held-out residuals. The limit also clears the median peak of their stretches of `quiet_rows`."""
        started = replace(self, rest=float(np.median((self._sizes(white) ** 2).mean(axis=1))))
        values = started.track(white, np.zeros(len(white), bool), starts).value
        median = float(np.median(values))
        worth = effective_rows(values[:_MOST_JUDGED]) * max(len(values) / _MOST_JUDGED, 1)
        reach = float(typical_quantile(values - median, 0.99)) * self.margin * (1 + _FEW_ROWS / worth**0.5)
        if quiet_rows and (stretches := len(values) // quiet_rows) >= 2:
            peak = float(np.median([part.max() for part in np.array_split(values, stretches)]))
            reach = max(reach, _QUIET_MARGIN * (peak - median))
        least = self.least
        if self.span > 1:
            # The root of a mean of n squares of normal noise has a relative deviation of 1 / sqrt(2 n).
            noise = median / (2 * self.span * white.shape[1]) ** 0.5
            reach = max(reach, _NOISE_DEVIATIONS * noise * (self.pool == "mean"))
            # In a short record even held-out rows lie close to those that were learnt from.
            flattered = ((white.shape[1] + _SHORT_RECORD) / len(white)) ** 2 / 2
            reach, least = reach + flattered * median, least * (1 + flattered)
        return replace(started, median=median, limit=max(median + max(reach, 1e-3), least))

    def scaled(self, tracked: Tracked) -> Floats:
        return np.maximum(tracked.value - self.median, 0) / (self.limit - self.median)

    def _sizes(self, white: Floats) -> Floats:
        """What is squared and averaged: each column, or one for all."""
        if self.pool == "largest":
            return white
        sums = squared_norms(white) if self.pool == "mean" else _log_sums(white)
        return np.sqrt(sums / white.shape[1])[:, None]


_ORDERED = (
    Statistic(LEVELS, "largest", 10, 1.6, least=4.0),
    Statistic(RELATIONS, "largest", 10, 1.6, least=4.0),
    Statistic(DYNAMICS, "mean", 3, 1.6),  # short events
    Statistic(DYNAMICS, "log", 16, 2.5),  # small changes in many variables, which no wild one can swamp
    Statistic(DYNAMICS, "largest", 48, 2.5, least=1.9),  # a small change in one
)
_SURPRISES = Statistic(DYNAMICS, "largest", 4, 1.0)  # only to name causes
_UNORDERED = tuple(
    Statistic(view, pool, 1, 1.0) for view in (LEVELS, RELATIONS) for pool in ("largest", "mean")
)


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

        At most the share `false_alarms` of held-out usual rows scores above 1.
        """
        readings = Readings.fit(values, is_angle)
        scores, slack, _ = readings.transform(values, np.zeros(values.shape[1]))
        rows, is_condition = soften(scores, KNEE), is_condition[readings.sources]
        seen, odd = slack < BLANK, ~usual_rows(rows, slack, ticks is not None)
        usual = seen.any(axis=1) & ~odd
        wander = Wander.fit(_bridged(scores, slack), usual, ticks.elapsed.sum() if ticks else 0, is_condition)
        follows = _has_past(ticks.follows, np.zeros(LAGS - 1, bool))[0] if ticks and dynamics else None
        in_a_run = np.all([np.roll(seen, lag, axis=0) for lag in range(LAGS + 1)], axis=0).any(axis=1)
        if follows is not None and (follows & in_a_run)[usual].mean() < _LEAST_FOLLOWING:
            follows = None
        room = np.maximum(wander.room, _ANGLE_ROOM * is_angle[readings.sources])
        views, unseen = Views.fit(rows, slack, usual, follows, is_condition, wander.wanders, room)

        starts, statistics = ticks.starts if ticks else usual, []
        for plan in (plan for plan in (_ORDERED if ticks else _UNORDERED) if plan.view < len(unseen)):
            judged = usual & follows if plan.view == DYNAMICS and follows is not None else usual
            # Not for levels, where what recurs in a long record may be a fault that nobody has marked.
            quiet_rows = int(_QUIET_WEEKS * rows_a_week) if plan.view == DYNAMICS else 0
            statistics.append(plan.calibrated(unseen[plan.view][judged], starts[judged], quiet_rows))
        scaled = [one.scaled(one.track(unseen[one.view], ~usual, starts))[usual] for one in statistics]
        score = np.linalg.norm(scaled, _NORM, axis=0)
        if not ticks:
            bound = prediction_bound((1 + score) ** 2, false_alarms) ** 0.5 - 1
            # The held-out rows had a part in the scales, which flatters a short table.
            unit = max(np.quantile(score, 1 - false_alarms), bound, 1e-3) * (1 + _SHORT_TABLE / len(score))
        elif false_alarms <= _MARGINS_UP_TO:
            unit = max(np.quantile(score, 1 - false_alarms), 1.0)
        else:  # the latch holds about as many rows again in alarm
            unit = max(np.quantile(score, 1 - false_alarms / 2), 1e-3)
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

        def track(key: str, statistic: Statistic, residuals: Floats) -> Tracked:
            tracked = statistic.track(residuals, unjudged, ticks.starts, state.get(key))
            after[key] = tracked.averages
            return tracked

        # Both are for the levels and relations, then for the dynamics. A cause is measured against its
        # everyday noise, however spiky it is.
        powers, causes = np.zeros((2, len(values))), [np.zeros(scores.shape)]
        for at, statistic in enumerate(self.statistics):
            tracked = track(f"averages {at}", statistic, tamed[statistic.view])
            powers[int(statistic.view == DYNAMICS)] += (statistic.scaled(tracked) / self.unit) ** _NORM
            if statistic.view != DYNAMICS and statistic.pool == "largest":
                causes[0] += tracked.by_column * self.views.whiteners[statistic.view].tail ** 2
        if len(white) > DYNAMICS:
            causes.append(track("surprises", _SURPRISES, white[DYNAMICS]).by_column)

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


def _has_past(follows: Bools, before: Bools) -> tuple[Bools, Bools]:
    """Where each of the last LAGS rows follows the one before, and `before` for the next rows."""
    flags = np.append(before, follows)
    return np.all([flags[lag : lag + len(follows)] for lag in range(LAGS)], axis=0), flags[len(follows) :]


def _bridged(scores: Floats, slack: Floats) -> Floats:
    """With straight lines between local means across the blanks, which would break a trend."""
    bridged, place = scores.copy(), np.arange(len(scores))
    for column in np.flatnonzero((slack >= BLANK).any(axis=0)):
        seen = slack[:, column] < BLANK
        means = trailing_mean(scores[seen, column, None], _BRIDGE_ROWS)[:, 0]
        means[:_BRIDGE_ROWS] = scores[seen, column][:_BRIDGE_ROWS].mean()
        bridged[~seen, column] = np.interp(place[~seen], place[seen], means)
    return bridged


@compiled
def _average(
    sizes: Floats, held: Bools, starts: Bools, weight: float, rest: float, averages: Floats
) -> tuple[Floats, Floats]:
    """EWMAs of the squares. Each is capped by a quicker one, lest it linger after a large event."""
    slow, quick, quick_weight = averages[0], averages[1], max(2 / (_QUICK_SPAN + 1), weight)
    largest, tracked = np.empty(len(sizes)), np.empty(sizes.shape)
    bits = slow.view(np.int64)  # which sort as positive floats do, and whose maximum vectorises
    for i in range(len(sizes)):
        if starts[i]:
            averages[:] = rest
        for j in range(0 if held[i] else len(slow)):
            square = sizes[i, j] ** 2
            quick[j] += quick_weight * (square - quick[j])
            slow[j] = min(slow[j] + weight * (square - slow[j]), _QUICK_TIMES * quick[j] + rest)
        top = 0
        for j in range(len(slow)):
            tracked[i, j] = slow[j]
            top = max(top, bits[j])
        largest[i] = np.sqrt(np.int64(top).view(np.float64))
    return largest, tracked


@compiled
def _log_sums(white: Floats) -> Floats:
    """Each row's sum of ln(1 + z^2 / 4), from products of as many terms as cannot overflow."""
    sums = np.zeros(len(white))
    for i in range(len(white)):
        for first in range(0, white.shape[1], _FACTORS):
            part, product = white[i, first : first + _FACTORS], 1.0
            for j in range(len(part)):
                product *= 1 + part[j] ** 2 / 4
            sums[i] += np.log(product)
    return sums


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
