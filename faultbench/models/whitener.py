"""From correlated residuals, some of them blank or rounded, to ones that are about N(0, 1) and independent.

The constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.compiled import compiled
from faultbench.features.readings import BLANK, soften, typical_quantile

FOLDS, _PIECES = 5, 4  # a fold is this many stretches
_CONDITION_FLOOR = 0.1  # of the least variance of other scores
_FEWEST_CELLS, _UNKNOWN = 10, 100.0  # a residual that was seen less often gets this much more variance
_TAIL, _TAIL_ROWS = 0.997, 5  # a tail is measured at this quantile, or where so many rows lie beyond
_KNEE = 3.0  # outputs are softened beyond this
_SPIKE, _SPIKE_DEVIATIONS = 0.9999, 4.5  # or from lower down, until this quantile is no larger than that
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
        known, fold_of = residuals * seen, np.arange(rows) * FOLDS * _PIECES // rows % FOLDS
        folds = [fold_of == fold for fold in range(FOLDS)]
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
            unseen[fold] = fitted(np.arange(FOLDS) != at).linear(residuals[fold], slack[fold])
        typical = np.sqrt((np.minimum(unseen**2, 9) * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
        unseen = np.where(slack < BLANK, unseen, typical)
        share = min(max(1 - _TAIL_ROWS / usual.sum(), 0.5), _TAIL)
        tail = np.maximum(
            typical_quantile(np.abs(unseen[usual]), share) / NormalDist().inv_cdf(0.5 + share / 2), 1
        )
        knee = np.full(columns, _KNEE)
        if spiky:
            spikes = np.quantile(np.abs(unseen), _SPIKE, axis=0)[None]
            for _ in range(15):
                knee = np.where(soften(spikes, knee, tail)[0] > _SPIKE_DEVIATIONS, 0.85 * knee, knee)
        whole = replace(fitted(np.arange(FOLDS)), tail=tail, knee=knee, typical=typical)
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
