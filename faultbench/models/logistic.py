"""Logistic regression."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.network import Network


@dataclass(frozen=True)
class Logistic:
    """Minimises |w|^2 / 2 + C times the summed log loss, with a softmax over more than two classes."""

    C: float = 1.0

    def fit(self, rows: Floats, classes: Ints) -> Network:
        weights = np.full(len(rows), self.C)  # the same as C, which scikit-learn 1.10 renames
        return Network.from_linear(LogisticRegression(max_iter=1000).fit(rows, classes, weights))
