"""The forward pass of a multilayer perceptron. With one layer it is a linear model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from faultbench.arrays import Floats, in_blocks

_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda sums: sums,
    "relu": lambda sums: np.maximum(sums, 0),
    "tanh": np.tanh,
    "logistic": lambda sums: (1 + np.tanh(sums / 2)) / 2,  # this form cannot overflow
}


@dataclass(frozen=True)
class Network:
    """x -> activation(x W + b) for each layer, with none after the last."""

    weights: tuple[Floats, ...]  # inputs x outputs, for each layer
    biases: tuple[Floats, ...]
    activation: Literal["identity", "relu", "tanh", "logistic"] = "identity"
    type: Literal["network"] = "network"

    @classmethod
    def from_mlp(cls, fitted: Any) -> Self:
        """A classifier's outputs are its logits: one for two classes, else one a class."""
        return cls(tuple(fitted.coefs_), tuple(fitted.intercepts_), fitted.activation)

    @classmethod
    def from_linear(cls, fitted: Any) -> Self:
        """Any model with `coef_` and `intercept_`."""
        weights = np.ascontiguousarray(np.atleast_2d(fitted.coef_).T, dtype=float)
        return cls((weights,), (np.zeros(weights.shape[1]) + fitted.intercept_,))

    def predict(self, rows: Floats) -> Floats:
        def forward(block: Floats) -> Floats:
            for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
                block = _ACTIVATIONS[self.activation](block @ weights + biases)
            return block @ self.weights[-1] + self.biases[-1]

        return in_blocks(forward, rows, width=max(map(len, self.biases)))
