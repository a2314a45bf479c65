"""A fitted regression model, as model.zip holds it. It predicts without scikit-learn."""

from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.learners.kernel_machine import KernelMachine
from faultbench.learners.network import Network
from faultbench.learners.trees import Trees
from faultbench.regression.domain import Domain
from faultbench.regression.inputs import Inputs, Target
from faultbench.regression.intervals import Intervals

Predictor = KernelMachine | Network | Trees


@dataclass(frozen=True)
class Blend:
    """A weighted mean of learners; a single learner is a blend of one."""

    inputs: Inputs
    target: Target
    members: tuple[Predictor, ...]
    weights: tuple[float, ...]
    never_negative: bool

    def predict(self, values: Floats) -> Floats:
        rows = self.inputs.apply(values)
        return self.combined([member.predict(rows)[:, 0] for member in self.members])

    def combined(self, outputs: list[Floats] | Floats) -> Floats:
        return self.floored(np.array(self.weights) @ self.target.restored(np.array(outputs)))

    def floored(self, values: Floats) -> Floats:
        return np.maximum(values, 0) if self.never_negative else values


@dataclass(frozen=True)
class Predictions:
    value: Floats  # NaN for a row without any input
    lower: Floats
    upper: Floats
    beyond_range: Bools  # rows x variables
    far: Bools

    @property
    def outside(self) -> Bools:
        return self.far | self.beyond_range.any(axis=1)


@dataclass(frozen=True)
class RegressionModel:
    blend: Blend
    intervals: Intervals
    coverage: float
    domain: Domain

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.blend.inputs.variables]

    def predict(self, values: Floats) -> Predictions:
        inputs = self.blend.inputs
        value = np.where(np.isnan(values).all(axis=1), np.nan, self.blend.predict(values))
        lower, upper, _ = self.intervals.around(value)
        beyond, far = self.domain.beyond_range(inputs, values), self.domain.far(inputs.apply(values))
        return Predictions(value, self.blend.floored(lower), upper, beyond, far)

    def check(self) -> None:
        trial = self.predict(np.ones((2, len(self.names))))
        if trial.value.shape != (2,) or not np.isfinite(trial.upper).all():
            raise ValueError("the model gives no prediction")
