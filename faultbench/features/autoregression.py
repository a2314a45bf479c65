"""Whitened one-step residuals of a ridge vector autoregression (VAR), tuned on blocks of time.

    e_t = W (x_t - c - A_1 x_{t-1} - ... - A_L x_{t-L}),  with W W the inverse of the residuals' covariance

With no lags this is plain whitening, with the covariance shrunk as far as held-out rows ask for.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, complete_rows, stretches
from faultbench.features.step import ONE_STREAM, Source, Step, Stream, mixed

MAX_LAGS = 4
# Few and long: a short block lies between its own neighbours, and hides how far new rows wander.
BLOCKS = 5
_PIECES = 4  # of a block
_RIDGES = (10.0, 1.0, 0.1, 0.01, 1e-3)  # a row's share of the penalty on the other variables' lags
_SHRINKAGES = (1.0, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4, 1e-6, 1e-8)  # of the correlations, towards none
_MAX_PREDICTORS = 600
_OWN_LAGS = 1e-3  # a variable's own past carries this share of the penalty, so that it can follow a drift
_FURTHER_LAG = 100.0  # each further lag of the other variables is penalised this much more
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class Autoregression(Step):
    """From rows x p scaled variables to rows x p residuals of about unit variance (Lütkepohl, 2005)."""

    # One map for each count of earlier rows at hand: [row, 1, row before, ...] -> whitened residual.
    maps: tuple[Floats, ...]
    ridge: float
    shrinkage: float
    called: str = "residual"  # in the names of its outputs
    type: Literal["autoregression"] = "autoregression"

    @property
    def lags(self) -> int:
        return len(self.maps) - 1

    @property
    def memory(self) -> int:
        return self.lags

    @classmethod
    def fit(cls, rows: Floats, history: Ints, lags: range, ridge: float | None = None) -> tuple[Self, Floats]:
        """The model, and residuals that each come from a fit without that row's block, as new rows' do."""
        p = rows.shape[1]
        deepest = min(lags[-1], max(_MAX_PREDICTORS // p, 1, lags[0]), int(np.median(history)))
        usable = np.flatnonzero(history >= deepest)
        blocks = [block for block in np.array_split(usable, BLOCKS) if len(block)]
        moments = np.array([_moments(rows, block, deepest) for block in blocks])

        tried = {
            order: _tune(moments, p, order, (ridge,) if ridge else _RIDGES) for order in range(deepest + 1)
        }
        order = min((order for order in tried if order >= min(lags[0], deepest)), key=lambda o: tried[o][0])
        _, ridge, shrinkage, size = tried[order]
        total = moments.sum(axis=0)
        # Rows with less history are judged by a simpler model, scaled to score alike.
        maps = [_map(total, p, o, *tried[o][1:3]) * np.sqrt(size / tried[o][3]) for o in range(order + 1)]
        unseen = [
            _design(rows, block, order) @ _map(total - held, p, order, ridge, shrinkage)
            for block, held in zip(blocks, moments, strict=True)
        ]
        gain = _gain_from_all_rows(rows, usable, total, order, ridge, shrinkage) if lags[-1] else 1.0
        return cls(tuple(maps), ridge, shrinkage), np.vstack(unseen) * gain

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        """NaN for a row with a blank. After it, or after a filled-in row, the history starts afresh."""
        if stream.complete is not None:
            return self.residuals(rows, history_of(stream.complete, stream.sequences))
        complete = complete_rows(rows, np.arange(rows.shape[1]))
        residuals = self.residuals(np.nan_to_num(rows), history_of(complete, stream.sequences))
        residuals[~complete] = np.nan
        return residuals

    def sources(self, inputs: list[Source]) -> list[Source]:
        return mixed(inputs, f" {self.called}")

    def residuals(self, rows: Floats, history: Ints | None = None) -> Floats:
        p, full = rows.shape[1], self.maps[-1]
        residuals = rows @ full[:p]
        residuals += full[p]
        for lag in range(1, min(self.lags + 1, len(rows))):
            residuals[lag:] += rows[:-lag] @ full[1 + lag * p : 1 + (lag + 1) * p]
        for order in range(self.lags):
            short = np.flatnonzero(history == order)
            residuals[short] = _design(rows, short, order) @ self.maps[order]
        return residuals


def history_of(complete: Bools, sequences: Ints | None) -> Ints:
    """How many complete rows of the same sequence come directly before each row."""
    position = np.arange(len(complete))
    restart = np.zeros(len(complete), np.int64)
    restart[1:] = np.where(complete[:-1], 0, position[1:])
    starts = [part.start for part in stretches(sequences, len(complete))][1:]
    restart[starts] = starts
    return position - np.maximum.accumulate(restart)


def _design(rows: Floats, at: Ints, order: int) -> Floats:
    return np.hstack([rows[at], np.ones((len(at), 1)), *(rows[at - lag] for lag in range(1, order + 1))])


def _moments(rows: Floats, at: Ints, order: int) -> Floats:
    designs = (_design(rows, part, order) for part in np.array_split(at, len(at) // 10_000 + 1))
    return np.sum([design.T @ design for design in designs], axis=0)


def _tune(
    moments: Floats, p: int, order: int, ridges: tuple[float, ...]
) -> tuple[float, float, float, float]:
    """Held-out log loss, ridge, shrinkage and mean squared whitened residual, at the best settings."""
    used = 1 + (order + 1) * p
    moments = moments[:, :used, :used]
    total, shrinkages = moments.sum(axis=0), np.array(_SHRINKAGES)[:, None]
    results = []
    for ridge in ridges if order else ridges[:1]:
        squares, log_volume = np.zeros((2, len(_SHRINKAGES)))
        for held in moments:
            to_residual, unit, variances, axes = _residual_axes(total - held, p, ridge)
            along = to_residual / unit @ axes
            shrunk = (1 - shrinkages) * variances + shrinkages
            squares += (np.einsum("ij,ij->j", along, held @ along) / shrunk).sum(axis=1)
            log_volume += held[p, p] * (np.log(shrunk).sum(axis=1) + 2 * np.log(unit).sum())
        # The overall size is fitted too: new residuals may all be larger, since the limit allows for that.
        sizes = np.maximum(squares / (total[p, p] * p), _LEAST_VARIANCE)
        losses = log_volume / total[p, p] + p * np.log(sizes)
        best = int(losses.argmin())
        results.append((float(losses[best]), ridge, _SHRINKAGES[best], float(sizes[best])))
    return min(results)


def _gain_from_all_rows(rows: Floats, usable: Ints, total: Floats, order: int, *settings: float) -> float:
    """How much smaller new residuals are under the full fit than under one that lacks a block.

    Short pieces are scored by fits that lack only them, and by fits that lack a block's worth of scattered
    pieces. The two differ in the number of rows alone, and their ratio is carried on to all rows.
    """
    p, used = rows.shape[1], 1 + (order + 1) * rows.shape[1]
    pieces, total = np.array_split(usable, BLOCKS * _PIECES), total[:used, :used]
    ratios = []
    for first in range(BLOCKS):
        held = [_moments(rows, piece, order) for piece in pieces[first::BLOCKS] if len(piece)]
        without_all = _map(total - np.sum(held, axis=0), p, order, *settings)
        for piece in held:
            maps = _map(total - piece, p, order, *settings), without_all
            near, far = (np.einsum("ij,ij->", whiten, piece @ whiten) + _LEAST_VARIANCE for whiten in maps)
            ratios.append(near / far)
    # The median, since two spikes that explain each other would pass for a great gain.
    return float(np.clip(np.median(ratios), 0.5, 1)) ** (_PIECES / (_PIECES - 1) / 2)


def _map(moments: Floats, p: int, order: int, ridge: float, shrinkage: float) -> Floats:
    used = 1 + (order + 1) * p
    to_residual, unit, variances, axes = _residual_axes(moments[:used, :used], p, ridge)
    # The symmetric root keeps each output closest to its own variable, so that it can name a cause.
    return to_residual / unit @ (axes / np.sqrt((1 - shrinkage) * variances + shrinkage)) @ axes.T


def _residual_axes(moments: Floats, p: int, ridge: float) -> tuple[Floats, Floats, Floats, Floats]:
    """The map to residuals, their deviations, and the eigenvalues and axes of their correlations."""
    to_residual = np.vstack([np.eye(p), -_coefficients(moments, p, ridge)])
    covariance = to_residual.T @ moments @ to_residual / moments[p, p]
    # A column that is frozen in these rows keeps the unit that scaling gave it.
    unit = np.sqrt(np.where(covariance.diagonal() > _LEAST_VARIANCE, covariance.diagonal(), 1))
    correlation = covariance / np.outer(unit, unit)
    np.fill_diagonal(correlation, 1)
    variances, axes = np.linalg.eigh(correlation)
    return to_residual, unit, np.maximum(variances, 0), axes


def _coefficients(moments: Floats, p: int, ridge: float) -> Floats:
    order = (len(moments) - p - 1) // p
    penalties = ridge * moments[p, p] * _FURTHER_LAG ** np.arange(order)
    inverse = np.linalg.inv(moments[p:, p:] + np.diag([0, *np.repeat(penalties, p)]))
    coefficients = inverse @ moments[p:, :p]
    if order:
        # Lift the penalty from each variable's own lags: a small update of the shared inverse (Woodbury).
        own = 1 + np.arange(p)[:, None] + p * np.arange(order)
        small = (
            np.diag(1 / (penalties - _OWN_LAGS * penalties[0])) - inverse[own[:, :, None], own[:, None, :]]
        )
        lift = np.linalg.solve(small, coefficients[own, np.arange(p)[:, None]][..., None])[..., 0]
        coefficients += np.einsum("ipl,pl->ip", inverse[:, own], lift)
    return coefficients
