"""A fitted regression model, as model.zip holds it. It predicts without scikit-learn."""

from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats, even_sample
from faultbench.evaluation.regression import Intervals
from faultbench.features.cleaning import look_like_codes
from faultbench.features.encoding import Inputs, Target, owners
from faultbench.kinds.regression.domain import Domain
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees

Predictor = KernelMachine | Network | Trees
_DONORS = 39  # each costs one more prediction of the rows that have blanks


@dataclass(frozen=True)
class Blend:
    """A weighted mean of learners; a single learner is a blend of one."""

    inputs: Inputs
    target: Target
    members: tuple[Predictor, ...]
    weights: tuple[float, ...]
    never_negative: bool

    def predict(self, values: Floats) -> Floats:
        return self.of_scaled(self.inputs.apply(values))

    def of_scaled(self, rows: Floats) -> Floats:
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
        beyond = self.domain.beyond_range(inputs, values)
        if beyond.any():  # an error code is a blank, as in training, and its row stays flagged
            values = values.copy()
            values[beyond] = np.where(look_like_codes(values[beyond]), np.nan, values[beyond])
        rows, blank = inputs.apply(values), np.isnan(values)
        value = np.where(blank.all(axis=1), np.nan, self.blend.of_scaled(rows))
        lower, upper, _ = self.intervals.around(value)
        if (gappy := blank.any(axis=1) & ~np.isnan(value)).any():
            below, above = self._doubt_from_blanks(rows[gappy], blank[gappy], value[gappy])
            lower[gappy] -= below
            upper[gappy] += above
        return Predictions(value, self.blend.floored(lower), upper, beyond, self.domain.far(rows))

    def _doubt_from_blanks(self, rows: Floats, blank: Bools, value: Floats) -> Floats:
        """How far below and above the prediction it goes when training rows' values fill the blanks."""
        landmarks, blank = self.domain.landmarks, blank[:, owners(self.blend.inputs.variables)]
        donors = landmarks[even_sample(len(landmarks), _DONORS)]
        tried = [self.blend.of_scaled(np.where(blank, donor, rows)) for donor in donors]
        tail = (1 - self.coverage) / 2
        low, high = np.quantile(tried, [tail, 1 - tail], axis=0, method="weibull")
        return np.maximum([value - low, high - value], 0)

    def check(self) -> None:
        trial = self.predict(np.ones((2, len(self.names))))
        if trial.value.shape != (2,) or not np.isfinite(trial.upper).all():
            raise ValueError("the model gives no prediction")
