"""Fitted two-class models. They are what a model file stores, and a score is the log-odds of a fault."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, in_blocks, squared_norms
from faultbench.compiled import compiled
from faultbench.features.warping import Warp
from faultbench.models.exported.trees import Trees
from faultbench.models.vectorised import one_minus_exp

_MOST_OCCLUDED = 12  # each variable costs one more scoring of the rows in alarm
_VOTE_FLOOR = 0.05  # keeps the log-odds of a unanimous forest finite


@dataclass(frozen=True)
class MaternExpansion:
    """f(x) = sum_j weights_j (1 + r_j) exp(-r_j) + intercept, with r_j = |x metric - landmark_j|.

    The kernel is Matern's of order 3/2 (Rasmussen and Williams, 2006, equation 4.17).
    """

    metric: Floats  # features x features, or a factor for each feature
    landmarks: Floats
    weights: Floats
    intercept: float

    def times(self, factor: float) -> "MaternExpansion":
        return replace(self, weights=factor * self.weights, intercept=float(factor * self.intercept))

    def project(self, features: Floats) -> Floats:
        return features * self.metric if self.metric.ndim == 1 else features @ self.metric

    def distances(self, points: Floats) -> Floats:
        squares = points @ (-2 * self.landmarks.T)
        squares += squared_norms(self.landmarks)
        squares += squared_norms(points)[:, None]
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def predict(self, features: Floats) -> Floats:
        own = squared_norms(self.landmarks)

        def expand(block: Floats) -> Floats:
            points = self.project(block)
            return _matern_sums(self.landmarks @ points.T, own, squared_norms(points), self.weights)

        return in_blocks(expand, features, width=len(self.landmarks)) + self.intercept


@compiled
def _matern_sums(products: Floats, landmark_norms: Floats, norms: Floats, weights: Floats) -> Floats:
    """From the inner products, landmarks x rows, and the squared norms of both."""
    sums = np.zeros(len(norms))
    for j in range(min(len(weights), len(products))):
        for i in range(len(norms)):
            r = np.sqrt(abs(norms[i] + landmark_norms[j] - 2 * products[j, i]))
            sums[i] += weights[j] * (1 + r) * (1 - one_minus_exp(r))
    return sums


def vote_log_odds(votes: Floats) -> Floats:
    return np.log((votes + _VOTE_FLOOR) / (1 - votes + _VOTE_FLOOR))


@dataclass(frozen=True)
class Blend:
    """The log-odds of a fault if both classes were equally common: kernel expansions plus a forest."""

    warp: Warp
    expansions: tuple[MaternExpansion, ...]
    forest: Trees
    forest_weight: float
    intercept: float
    type: Literal["blend"] = "blend"

    def score(self, rows: Floats) -> Floats:
        features = self.warp.apply(rows)
        votes = vote_log_odds(self.forest.predict(features)[:, 0])
        return self._smooth_part(features) + self.forest_weight * votes + self.intercept

    def causes(self, rows: Floats) -> Floats:
        """Rows x variables: how far the kernels' score falls when that variable alone is made ordinary.

        The ordinary value of a scaled number is 0, and of text no level at all. Where nothing falls, the
        squared deviations decide.
        """
        features, is_text = self.warp.apply(rows), self.warp.levels > 0
        ordinary, whole = self.warp.apply(np.where(is_text, -1.0, 0.0)[None]), self._smooth_part(features)
        falls = np.zeros(rows.shape)
        for variable in range(rows.shape[1] if 1 < rows.shape[1] <= _MOST_OCCLUDED else 0):
            changed = np.where(self.warp.sources == variable, ordinary, features)
            falls[:, variable] = np.maximum(whole - self._smooth_part(changed), 0)
        return np.where(falls.any(axis=1, keepdims=True), falls, np.where(is_text, 1, rows**2) + 1e-12)

    def _smooth_part(self, features: Floats) -> Floats:
        return sum((expansion.predict(features) for expansion in self.expansions), np.zeros(len(features)))
