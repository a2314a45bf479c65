"""Three views of a normal process. Each turns a row into residuals that are about N(0, 1) while it is normal.

LEVELS     the row less the mean of its nearest training rows, which know operating modes and curves
RELATIONS  the row less the training mean; once whitened, this is Hotelling's T^2 taken apart by variable
DYNAMICS   the row less its prediction from the rows before, by a ridge vector autoregression (VAR)

Each residual is divided by a scale for its operating mode, and whitened. Rows are robust standard scores. The
constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample
from faultbench.compiled import compiled
from faultbench.features.readings import BLANK, typical_quantile
from faultbench.features.windows import smooth
from faultbench.models.neighbourhood import REFERENCES, Neighbourhood, mean_of
from faultbench.models.whitener import FOLDS, Whitener

LEVELS, RELATIONS, DYNAMICS = range(3)
LAGS = 2
KNEE = 8.0  # rows are softened beyond this, so that a far mode or a wild cell cannot swamp the rest

_APART = 0.1  # a training row's neighbours lie at least this share of the record away, as new rows' do
_FLOORS = (0.1, 0.03, 0.07)  # the least deviation of each view's residual: no exact relation is trusted
_CONDITION_WEIGHT = 3.0  # in the search for neighbours
_ROOM_WEIGHT = 4.0  # how much a score's room to wander lightens it in that search
_OWN_RIDGE, _CROSS_RIDGE = 1e-3, 5e-3  # for each row
_ODD_SPAN, _ODD_TIMES, _ODD_LEAST = 16, 2.5, 0.5
_ODD_NEIGHBOURS = 0.3  # a reference with this share of odd neighbours is in an odd mode
_NOISIER, _QUIETEST = 1.5, 0.2  # a mode gets a scale of its own from this ratio up, and down to that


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


class _Training(NamedTuple):
    """One view of the training rows."""

    residuals: Floats
    slack: Floats
    used: Bools  # the rows to learn from
    floor: Floats  # each score's least variance
    sizes: Floats  # references x scores: the deviation of the residuals near each
    tightest: float  # of a mode's scale, against the usual one
    may_loosen: Bools | bool  # for each reference

    def log_scales(self) -> Floats:
        overall = typical_quantile(np.abs(self.residuals), 0.9) / 1.645
        ratio = np.sqrt((self.sizes**2 + self.floor) / (overall**2 + self.floor)) / _NOISIER
        return np.log(np.clip(ratio, self.tightest, np.where(self.may_loosen, np.inf, 1)))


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
            filler = Whitener.fit(centred, slack, usual, floors[RELATIONS], is_condition, spiky=False)[0]
            filler.linear(centred, slack)
            rows = centred + mean
        weights = np.where(is_condition, _CONDITION_WEIGHT, 1 / np.sqrt(1 + _ROOM_WEIGHT * room**2))
        sample, near = _held_out_neighbours(rows, slack, weights)
        references = rows[sample]
        around = Neighbourhood(references, weights).nearest(references, np.zeros(references.shape))
        odd = (~usual[sample])[around].mean(axis=1, keepdims=True) > _ODD_NEIGHBOURS

        # Levels may be looser only in an odd mode; elsewhere, that would forgive leaving the known range.
        levels, nearby = rows - mean_of(references, near), references[around]
        views = [
            _Training(levels, slack, usual, floors[LEVELS], _spread(nearby, False), _QUIETEST, odd),
            _Training(centred, slack, usual, floors[RELATIONS], _spread(nearby - mean, True), 1.0, odd),
        ]
        own, cross = np.zeros((LAGS + 1, size)), np.zeros((size, size))
        usual_range = np.stack([rows[usual].min(axis=0) - 1, rows[usual].max(axis=0) + 1])
        usual_range[:, is_condition] = [[-BLANK], [BLANK]]
        if follows is not None:
            own, cross, innovations = _autoregression(rows, usual, follows, wanders, usual_range)
            change = _slack_of_change(np.vstack([slack[:LAGS], slack]), follows)
            floor, sizes = np.full(size, _FLOORS[DYNAMICS] ** 2), _spread(innovations[sample][around], odd)
            views.append(_Training(innovations, change, usual & follows, floor, sizes, 1.0, True))

        log_scales, whiteners, unseen = np.stack([view.log_scales() for view in views], axis=1), [], []
        for at, view in enumerate(views):
            scaled = view.residuals / np.exp(mean_of(log_scales[:, at].copy(), near))
            whitener, white = Whitener.fit(
                scaled, view.slack, view.used, view.floor, is_condition, spiky=at == DYNAMICS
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


def _spread(nearby: Floats, from_zero: Bools | bool) -> Floats:
    """A robust deviation over each reference's neighbours, about their median unless `from_zero`."""
    centre = np.where(from_zero, 0, np.median(nearby, axis=1))
    return np.median(np.abs(nearby - centre[:, None]), axis=1) / 0.6745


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
    blocks = [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(count), FOLDS)]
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
