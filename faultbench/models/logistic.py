"""Logistic regression."""

from dataclasses import dataclass

from sklearn.linear_model import LogisticRegression

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.network import Network


@dataclass(frozen=True)
class Logistic:
    """Minimises |w|^2 / 2 + C times the summed log loss, with a softmax over more than two classes."""

    C: float = 1.0

    def fit(self, rows: Floats, classes: Ints) -> Network:
        return Network.from_linear(LogisticRegression(C=self.C, max_iter=1000).fit(rows, classes))
