"""A support-vector expansion: f(x) = sum_i w_i K(x, x_i) + b, for one output or many."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np

from faultbench.arrays import Floats, in_blocks, squared_norms


@dataclass(frozen=True)
class KernelMachine:
    """rbf: exp(-gamma |x - y|^2). poly: (gamma x.y + coef0)^degree. linear: x.y."""

    kernel: Literal["rbf", "poly", "linear"]
    support: Floats
    weights: Floats  # support vectors x outputs
    intercepts: Floats
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    stretch: Floats | None = None  # a factor for each input, which the support vectors already have
    type: Literal["kernel_machine"] = "kernel_machine"

    def __post_init__(self) -> None:
        if not 1 <= self.degree <= 10:
            raise ValueError(f"the degree must be from 1 to 10, not {self.degree}")

    @classmethod
    def from_svm(cls, fitted: Any) -> Self:
        """An SVR's prediction, or an SVC's `decision_function` in its one-against-one shape."""
        weights = _pairwise_weights(fitted) if len(fitted.dual_coef_) > 1 else fitted.dual_coef_.T
        return cls(
            fitted.kernel,
            fitted.support_vectors_,
            np.ascontiguousarray(weights),
            fitted.intercept_,
            float(fitted._gamma),  # the only place that holds what "scale" came to
            int(fitted.degree),
            float(fitted.coef0),
        )

    def predict(self, rows: Floats) -> Floats:
        rows = rows if self.stretch is None else rows * self.stretch
        if self.kernel == "linear":
            return rows @ (self.support.T @ self.weights) + self.intercepts
        return (
            in_blocks(lambda block: self.gram(block) @ self.weights, rows, len(self.support))
            + self.intercepts
        )

    def gram(self, rows: Floats) -> Floats:
        """Rows x support vectors: the kernel's values."""
        products = rows @ self._scaled_support
        if self.kernel == "linear":
            return products / self.gamma
        if self.kernel == "poly":
            products += self.coef0
            kernel = products.copy()
            for _ in range(self.degree - 1):  # several times faster than pow
                kernel *= products
            return kernel
        products *= 2
        products -= self._support_norms
        products -= self.gamma * squared_norms(rows)[:, None]
        # The floor spares exp its slow path for results too small to matter.
        return np.exp(np.clip(products, -200, 0, out=products), out=products)

    @cached_property
    def _scaled_support(self) -> Floats:
        return self.gamma * self.support.T

    @cached_property
    def _support_norms(self) -> Floats:
        return self.gamma * squared_norms(self.support)


def _pairwise_weights(fitted: Any) -> Floats:
    """libsvm packs each vector's weight against every other class; unpack to one column a pair of classes."""
    class_of = np.repeat(np.arange(len(fitted.n_support_)), fitted.n_support_)
    packed = fitted.dual_coef_
    return np.column_stack(
        [
            (class_of == first) * packed[second - 1] + (class_of == second) * packed[first]
            for first, second in combinations(range(len(fitted.n_support_)), 2)
        ]
    )


@dataclass(frozen=True)
class PairwiseVote:
    """A support-vector classifier: one machine for each pair of classes, and their vote."""

    machine: KernelMachine  # an output for each pair, positive for the pair's first class
    classes: int
    type: Literal["pairwise_vote"] = "pairwise_vote"

    @classmethod
    def from_svc(cls, fitted: Any) -> Self:
        machine = KernelMachine.from_svm(fitted)
        if len(fitted.classes_) == 2:  # scikit-learn turns this one sign around
            machine = replace(machine, weights=-machine.weights, intercepts=-machine.intercepts)
        return cls(machine, len(fitted.classes_))

    def predict(self, rows: Floats) -> Floats:
        """Each class's closest contest: positive if it wins every vote, and 1 on the margin."""
        decisions = self.machine.predict(rows)
        closest = np.full((self.classes, len(rows)), np.inf)
        for pair, (first, second) in enumerate(zip(*np.triu_indices(self.classes, 1), strict=True)):
            np.minimum(closest[first], decisions[:, pair], out=closest[first])
            np.minimum(closest[second], -decisions[:, pair], out=closest[second])
        return closest.T

    @property
    def margin(self) -> float:
        """1 / |w| in the kernel's feature space, for the narrowest pair."""
        machine = self.machine
        squares = (machine.weights * (machine.predict(machine.support) - machine.intercepts)).sum(axis=0)
        return float(max(squares.max(), np.finfo(float).tiny) ** -0.5)
