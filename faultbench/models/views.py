"""Three views of a normal process. Each turns a row into residuals that are about N(0, 1) while it is normal.

LEVELS     the row less the mean of its nearest training rows, which know operating modes and curves
RELATIONS  the row less the training mean; once whitened, this is Hotelling's T^2 taken apart by variable
DYNAMICS   the row less its prediction from the rows before, by a ridge vector autoregression (VAR)

Each residual is divided by a scale for its operating mode, and whitened. Rows are robust standard scores. The
constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample
from faultbench.compiled import compiled
from faultbench.features.readings import BLANK, soften, typical_quantile
from faultbench.features.windows import smooth
from faultbench.models.neighbourhood import REFERENCES, Neighbourhood, mean_of

LEVELS, RELATIONS, DYNAMICS = range(3)
LAGS = 2
KNEE = 8.0  # rows are softened beyond this, so that a far mode or a wild cell cannot swamp the rest

_APART = 0.1  # a training row's neighbours lie at least this share of the record away, as new rows' do
_FOLDS, _PIECES = 5, 4  # a fold is this many stretches
_FLOORS = (0.1, 0.03, 0.07)  # the least deviation of each view's residual: no exact relation is trusted
_CONDITION_WEIGHT = 3.0  # in the search for neighbours
_ROOM_WEIGHT = 4.0  # how much a score's room to wander lightens it in that search
_CONDITION_FLOOR = 0.1  # of the least variance of other scores
_OWN_RIDGE, _CROSS_RIDGE = 1e-3, 5e-3  # for each row
_ODD_SPAN, _ODD_TIMES, _ODD_LEAST = 16, 2.5, 0.5
_ODD_NEIGHBOURS = 0.3  # a reference with this share of odd neighbours is in an odd mode
_NOISIER, _QUIETEST = 1.5, 0.2  # a mode gets a scale of its own from this ratio up, and down to that
_TAIL, _TAIL_ROWS = 0.997, 5  # a tail is measured at this quantile, or where so many rows lie beyond
_RESIDUAL_KNEE = 3.0  # whitened residuals are softened beyond this
_SPIKE, _SPIKE_DEVIATIONS = 0.9999, 4.5
_FEWEST_CELLS, _UNKNOWN = 10, 100.0  # a residual that was seen less often gets this much more variance
_SWEEPS = 8  # of Gauss-Seidel


@dataclass(frozen=True)
class Whitener:
    precision: Floats  # scores x scores
    whiten: Floats  # scores x scores; a condition's column is 0
    tail: Floats  # how much each output is scaled down
    knee: Floats
    typical: Floats  # the size of each output, which stands in for a blank's

    @classmethod
    def fit(
        cls, residuals: Floats, slack: Floats, usual: Bools, floor: Floats, is_condition: Bools, spiky: bool
    ) -> tuple["Whitener", Floats]:
        """Also returns each row's whitened residual under a fit without its fold.

        The covariance of the usual rows is shrunk towards its diagonal by columns / rows, and `floor` is
        added to that diagonal. A heavy-tailed output is scaled down until its tail fits a normal one. If
        `spiky`, it is also softened until its largest training values, such as a pump's starts, do.
        """
        rows, columns = residuals.shape
        seen = usual[:, None] & (slack < BLANK)
        known, fold_of = residuals * seen, np.arange(rows) * _FOLDS * _PIECES // rows % _FOLDS
        folds = [fold_of == fold for fold in range(_FOLDS)]
        moments = np.array([known[fold].T @ known[fold] for fold in folds])
        counts = np.array([seen[fold].sum(axis=0) for fold in folds])
        least = floor * np.where(is_condition, _CONDITION_FLOOR, 1)

        def fitted(used: np.ndarray) -> "Whitener":
            count = np.maximum(counts[used].sum(axis=0), 1)
            covariance = moments[used].sum(axis=0) / np.sqrt(np.outer(count, count))
            shrinkage = min(columns / count.max(), 1.0)
            diagonal = np.diag(shrinkage * covariance.diagonal() + least)
            diagonal += np.diag(_UNKNOWN * (count < _FEWEST_CELLS))
            precision = np.linalg.inv((1 - shrinkage) * covariance + diagonal)
            whiten, ones = _whitening(precision, ~is_condition), np.ones(columns)
            return cls(precision, whiten, ones, ones, 0 * ones)

        unseen = np.empty(residuals.shape)
        for at, fold in enumerate(folds):
            unseen[fold] = fitted(np.arange(_FOLDS) != at).linear(residuals[fold], slack[fold])
        typical = np.sqrt((np.minimum(unseen**2, 9) * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
        unseen = np.where(slack < BLANK, unseen, typical)
        share = min(max(1 - _TAIL_ROWS / usual.sum(), 0.5), _TAIL)
        tail = np.maximum(
            typical_quantile(np.abs(unseen[usual]), share) / NormalDist().inv_cdf(0.5 + share / 2), 1
        )
        knee = np.full(columns, _RESIDUAL_KNEE)
        if spiky:
            spikes = np.quantile(np.abs(unseen), _SPIKE, axis=0)[None]
            for _ in range(15):
                knee = np.where(soften(spikes, knee, tail)[0] > _SPIKE_DEVIATIONS, 0.85 * knee, knee)
        whole = replace(fitted(np.arange(_FOLDS)), tail=tail, knee=knee, typical=typical)
        return whole, whole.tamed(unseen)

    def linear(self, residuals: Floats, slack: Floats | None) -> Floats:
        """First moves each residual, in place and within its slack, to what the others make most likely."""
        if slack is None or not slack.any():
            return residuals @ self.whiten
        _settle(residuals, slack, self.precision)
        return np.where(slack < BLANK, residuals @ self.whiten, self.typical)

    def tamed(self, white: Floats) -> Floats:
        """With each output's heavy tail brought in."""
        return soften(white, self.knee, self.tail)


class Past(NamedTuple):
    """What the dynamics need of the last LAGS rows."""

    rows: Floats
    slack: Floats
    excess: Floats

    @classmethod
    def unknown(cls, size: int, cut: int) -> "Past":
        return cls(np.zeros((LAGS, size)), np.full((LAGS, size), BLANK), np.zeros((LAGS, cut)))

    def then(self, *later: Floats) -> "Past":
        return Past(*(np.vstack([old, new[-LAGS:]])[-LAGS:] for old, new in zip(self, later, strict=True)))


@dataclass(frozen=True)
class Views:
    references: Floats  # a sample of training rows
    weights: Floats  # of each score in the distance to them
    mean: Floats
    log_scales: Floats  # references x views x scores: the size of residuals near each, against the usual
    whiteners: tuple[Whitener, ...]  # without the last if there are no dynamics
    own: Floats  # (LAGS + 1) x scores: the weights of a score's own past, the latest first, and a constant
    cross: Floats  # scores x scores: those of the others' last values
    usual_range: Floats  # 2 x scores; another's value counts only within it, so that a fault does not spread

    @classmethod
    def fit(
        cls,
        rows: Floats,
        slack: Floats,
        usual: Bools,
        follows: Bools | None,
        is_condition: Bools,
        wanders: Bools,
        room: Floats,
    ) -> tuple[Self, list[Floats]]:
        """The views, and each one's held-out residuals for these rows.

        `follows` is None for no dynamics. `room` is a deviation that is added to the level of each score.
        """
        blank, size = slack >= BLANK, len(room)
        mean = (rows * ~blank)[usual].sum(axis=0) / np.maximum((~blank)[usual].sum(axis=0), 1)
        centred, floors = rows - mean, [floor**2 + room**2 for floor in _FLOORS]
        if blank.any():
            Whitener.fit(centred, slack, usual, floors[RELATIONS], is_condition, False)[0].linear(
                centred, slack
            )
            rows = centred + mean
        weights = np.where(is_condition, _CONDITION_WEIGHT, 1 / np.sqrt(1 + _ROOM_WEIGHT * room**2))
        sample, near = _held_out_neighbours(rows, slack, weights)
        references = rows[sample]
        around = Neighbourhood(references, weights).nearest(references, np.zeros(references.shape))

        in_odd_mode = (~usual[sample])[around].mean(axis=1, keepdims=True) > _ODD_NEIGHBOURS

        def spread(local: Floats, from_zero: Bools | bool) -> Floats:
            centre = np.where(from_zero, 0, np.median(local, axis=1))
            return np.median(np.abs(local - centre[:, None]), axis=1) / 0.6745

        residuals = [rows - mean_of(references, near), centred]
        sizes = [spread(references[around], False), spread(references[around] - mean, True)]
        own, cross = np.zeros((LAGS + 1, size)), np.zeros((size, size))
        usual_range = np.stack([rows[usual].min(axis=0) - 1, rows[usual].max(axis=0) + 1])
        usual_range[:, is_condition] = [[-BLANK], [BLANK]]
        slacks, used = [slack, slack], [usual, usual]
        if follows is not None:
            own, cross, innovations = _autoregression(rows, usual, follows, wanders, usual_range)
            residuals.append(innovations)
            sizes.append(spread(innovations[sample][around], in_odd_mode))
            slacks.append(_slack_of_change(np.vstack([slack[:LAGS], slack]), follows))
            used.append(usual & follows)
            floors[DYNAMICS] = np.full(size, _FLOORS[DYNAMICS] ** 2)

        # Levels may be looser only in an odd mode; elsewhere, that would forgive leaving the known range.
        limits = [(_QUIETEST, in_odd_mode), (1.0, in_odd_mode), (1.0, True)]
        log_scales, whiteners, unseen = np.zeros((len(sample), len(residuals), size)), [], []
        for view, residual in enumerate(residuals):
            overall = typical_quantile(np.abs(residual), 0.9) / 1.645
            ratio = np.sqrt((sizes[view] ** 2 + floors[view]) / (overall**2 + floors[view])) / _NOISIER
            log_scales[:, view] = np.log(
                np.clip(ratio, limits[view][0], np.where(limits[view][1], np.inf, 1))
            )
            scaled = residual / np.exp(mean_of(log_scales[:, view].copy(), near))
            whitener, white = Whitener.fit(
                scaled, slacks[view], used[view], floors[view], is_condition, spiky=view == DYNAMICS
            )
            whiteners.append(whitener)
            unseen.append(white)
        return cls(references, weights, mean, log_scales, tuple(whiteners), own, cross, usual_range), unseen

    def residuals(
        self, rows: Floats, slack: Floats, cut_from: Ints, excess: Floats, follows: Bools, past: Past
    ) -> tuple[list[Floats], Floats, Past]:
        """Each view's whitened residuals, not yet tamed; the expected rows; and `past` for the next rows.

        `excess` is what was cut off the scores `cut_from` at the ends of their range. Only its changes count.
        """
        near = self._neighbourhood.nearest(rows, slack)
        expected = mean_of(self.references, near)
        scales = [None if table is None else np.exp(mean_of(table, near)) for table in self._scale_tables]
        loose = slack.any()

        def whitened(view: int, residual: Floats, slack: Floats | None) -> Floats:
            if (scale := scales[view]) is not None:
                _divide(residual, scale)
                slack = None if slack is None else slack / np.minimum(scale, 1)
            return self.whiteners[view].linear(residual, slack)

        level = rows - expected
        white = [
            whitened(view, residual, slack if loose else None)
            for view, residual in ((LEVELS, level), (RELATIONS, rows - self.mean))
        ]
        if len(self.whiteners) > DYNAMICS:
            if loose:  # the levels' residuals have settled
                settled = level if scales[LEVELS] is None else level * scales[LEVELS]
                rows = np.where(slack > 0, expected + settled, rows)
            rows = np.vstack([past.rows, rows])
            innovations = _innovations(rows, self.own, self.cross, self.usual_range)
            innovations[:, cut_from] += np.diff(excess, axis=0, prepend=past.excess[-1:])
            doubtful = loose or past.slack.any() or not follows.all()
            change = _slack_of_change(np.vstack([past.slack, slack]), follows) if doubtful else None
            white.append(whitened(DYNAMICS, innovations, change))
            past = past.then(rows[LAGS:], slack, excess)
        return white, expected, past

    @cached_property
    def _neighbourhood(self) -> Neighbourhood:
        return Neighbourhood(self.references, self.weights)

    @cached_property
    def _scale_tables(self) -> list[np.ndarray | None]:
        """Each view's log scales, or None where no mode has its own."""
        views = self.log_scales.swapaxes(0, 1)
        return [np.ascontiguousarray(table, np.float32) if table.any() else None for table in views]

    def expected(self, rows: Floats, slack: Floats) -> Floats:
        """The mean of each row's neighbours; of all training rows, for one that is blank throughout."""
        expected = mean_of(self.references, self._neighbourhood.nearest(rows, slack))
        return np.where((slack < BLANK).any(axis=1, keepdims=True), expected, self.mean)


def usual_rows(rows: Floats, slack: Floats, ordered: bool) -> Bools:
    """False on start-ups, rare modes and spikes: stretches far from any row of another time.

    They stay among the references, but have no part in any scale, relation or limit.
    """
    sample, near = _held_out_neighbours(rows, slack, np.ones(rows.shape[1]))
    away = smooth(np.abs(rows - mean_of(rows[sample], near)) * (slack < BLANK), _ODD_SPAN if ordered else 1)
    usual = (away <= _ODD_TIMES * np.maximum(typical_quantile(away, 0.99, 1.0), _ODD_LEAST)).all(axis=1)
    return usual | (usual.mean() < 0.5)


def _whitening(precision: Floats, watched: Bools) -> Floats:
    """Whitens the watched residuals given the others, by the symmetric root of their correlations.

    That root keeps each output closest to its own variable, so that it can name a cause (Kessy et al., 2018).
    """
    given = precision[np.ix_(watched, watched)]
    deviation = np.sqrt(np.linalg.inv(given).diagonal())
    variances, axes = np.linalg.eigh(given * np.outer(deviation, deviation))
    whiten = np.zeros(precision.shape)
    whiten[:, watched] = precision[:, watched] * deviation @ (axes / np.sqrt(variances)) @ axes.T
    return whiten


def _autoregression(
    rows: Floats, usual: Bools, follows: Bools, wanders: Bools, usual_range: Floats
) -> tuple[Floats, Floats, Floats]:
    """The own and cross weights, and each row's innovation under a fit without its block of time.

    A wandering score predicts no other, as its correlations may be chance.
    """
    count, size = rows.shape
    padded = np.vstack([rows[:LAGS], rows])
    design = np.hstack([*(padded[LAGS - lag : -lag] for lag in range(1, LAGS + 1)), np.ones((count, 1))])
    design *= (follows & np.all([np.roll(usual, lag) for lag in range(LAGS + 1)], axis=0))[:, None]
    blocks = [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(count), _FOLDS)]
    moments = np.array([design[block].T @ np.hstack([design[block], rows[block]]) for block in blocks])

    def fitted(moment: Floats) -> tuple[Floats, Floats]:
        own, cross, used = np.zeros((LAGS + 1, size)), np.zeros((size, size)), max(moment[-1, LAGS * size], 1)
        for j in range(size):
            others = np.flatnonzero(~wanders & (np.arange(size) != j))
            inputs = np.concatenate([j + size * np.arange(LAGS), [LAGS * size], others])
            ridge = used * np.repeat([_OWN_RIDGE, 1e-9, _CROSS_RIDGE], [LAGS, 1, len(others)])
            solution = np.linalg.solve(
                moment[np.ix_(inputs, inputs)] + np.diag(ridge), moment[inputs, j - size]
            )
            own[:, j], cross[others, j] = solution[: LAGS + 1], solution[LAGS + 1 :]
        return own, cross

    total = moments.sum(axis=0)
    unseen = [
        _innovations(padded[block.start : block.stop + LAGS], *fitted(total - moment), usual_range)
        for block, moment in zip(blocks, moments, strict=True)
    ]
    return *fitted(total), np.vstack(unseen) * follows[:, None]


def _innovations(padded: Floats, own: Floats, cross: Floats, usual_range: Floats) -> Floats:
    """For each row after the first LAGS."""
    innovations = _clipped(padded[LAGS - 1 : -1], usual_range) @ cross
    _subtract_from_own_past(innovations, padded, own)
    return innovations


@compiled
def _clipped(rows: Floats, bounds: Floats) -> Floats:
    """NumPy's is slow with bounds for each column."""
    clipped = np.empty(rows.shape)
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            clipped[i, j] = min(max(rows[i, j], bounds[0, j]), bounds[1, j])
    return clipped


@compiled
def _subtract_from_own_past(from_others: Floats, padded: Floats, own: Floats) -> None:
    """Turns the part of each row that the others predict into its innovation, in place."""
    for i in range(len(from_others)):
        for j in range(own.shape[1]):
            predicted = from_others[i, j] + own[LAGS, j]
            for lag in range(LAGS):
                predicted += own[lag, j] * padded[i + LAGS - 1 - lag, j]
            from_others[i, j] = padded[i + LAGS, j] - predicted


@compiled
def _divide(residuals: Floats, scales: np.ndarray) -> None:
    for i in range(len(residuals)):
        for j in range(residuals.shape[1]):
            residuals[i, j] *= np.float32(1) / scales[i, j]


def _slack_of_change(padded: Floats, follows: Bools) -> Floats:
    """An innovation is as uncertain as its cell and the earlier ones together, and unknown after a gap."""
    slack = padded[LAGS:].copy()
    for lag in range(1, LAGS + 1):
        slack += padded[LAGS - lag : -lag] / lag
    slack[(slack > BLANK / LAGS / 2) | ~follows[:, None]] = BLANK
    return slack


def _held_out_neighbours(rows: Floats, slack: Floats, weights: Floats) -> tuple[Ints, Ints]:
    """The rows that serve as references, and for every row its nearest among those of another time."""
    sample, place, apart = even_sample(len(rows), REFERENCES), np.arange(len(rows)), _APART * len(rows)
    barred = np.searchsorted(sample, np.stack([place - apart, place + apart], axis=1))
    return sample, Neighbourhood(rows[sample], weights).nearest(rows, slack, barred)


@compiled
def _settle(residuals: Floats, slack: Floats, precision: Floats) -> None:
    """Minimises r' P r over each cell's interval, by projected Gauss-Seidel."""
    read = np.empty(len(precision))
    for i in range(len(residuals)):
        loose = 0
        for j in range(len(read)):
            residuals[i, j] *= slack[i, j] < BLANK
            read[j] = residuals[i, j]
            loose += slack[i, j] > 0
        for _ in range(min(loose * loose, _SWEEPS)):
            for j in range(len(read)):
                if slack[i, j] > 0:
                    slope = 0.0
                    for other in range(len(read)):
                        slope += precision[j, other] * residuals[i, other]
                    best = residuals[i, j] - slope / precision[j, j]
                    residuals[i, j] = min(max(best, read[j] - slack[i, j]), read[j] + slack[i, j])
