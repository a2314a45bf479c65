"""From a table's columns to the numbers that a learner sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.data.dataset import Dataset
from faultbench.features.scaling import Scaler

Transform = Literal["none", "log", "log1p", "sqrt"]
_Function = Callable[[Floats], Floats]
_TRANSFORMS: dict[Transform, tuple[_Function, _Function]] = {
    "none": (np.asarray, np.asarray),
    "log": (np.log, lambda values: np.exp(np.minimum(values, 700))),
    "log1p": (np.log1p, lambda values: np.expm1(np.minimum(values, 700))),
    "sqrt": (np.sqrt, lambda values: np.maximum(values, 0) ** 2),
}
_MOST_DEGREES = 720


@dataclass(frozen=True)
class Variable:
    name: str
    levels: tuple[str, ...] = ()  # of a text column, whose values are positions among them
    transform: Transform = "none"
    least: float = 0.0  # a new value below the transform's reach is read as this
    is_angle: bool = False  # in degrees

    @property
    def width(self) -> int:
        return 2 if self.is_angle else len(self.levels) or 1

    def transformed(self, values: Floats) -> Floats:
        if self.transform == "none":
            return values
        return _TRANSFORMS[self.transform][0](np.maximum(values, self.least))

    def restored(self, values: Floats) -> Floats:
        return _TRANSFORMS[self.transform][1](values)

    def encoded(self, values: Floats) -> Floats:
        """One column, an angle's sine and cosine, or for text one 0/1 column a level. A blank stays NaN."""
        if self.is_angle:
            # An error code must not pass for a direction.
            radius = np.maximum(np.abs(values) / _MOST_DEGREES, 1)
            return np.column_stack([radius * wave(np.radians(values)) for wave in (np.sin, np.cos)])
        if not self.levels:
            return self.transformed(values)[:, None]
        return np.where(np.isnan(values)[:, None], np.nan, values[:, None] == np.arange(len(self.levels)))


def can_take(transform: Transform, values: Floats) -> bool:
    return transform == "none" or not (values <= 0 if transform == "log" else values < 0).any()


def variable_for(name: str, values: Floats, transform: Transform | None) -> Variable:
    """Without a given transform, a long-tailed column that spans decades gets a logarithm."""
    known = values[~np.isnan(values)]
    transform = transform or ("log" if _spans_decades(known) else "none")
    return Variable(name, (), transform, float(known.min(initial=1e300)) / 10 if transform == "log" else 0.0)


def variables_of(data: Dataset, transforms: Mapping[str, Transform]) -> tuple[Variable, ...]:
    def variable(name: str, column: Floats) -> Variable:
        if name in data.levels:
            return Variable(name, data.levels[name])
        if name in data.angles and name not in transforms:
            return Variable(name, is_angle=True)
        return variable_for(name, column, transforms.get(name))

    return tuple(map(variable, data.names, data.values.T))


def encoded(variables: Sequence[Variable], values: Floats) -> Floats:
    """From rows x variables to rows x columns: transformed numbers, and one-hot levels."""
    columns = [variable.encoded(column) for variable, column in zip(variables, values.T, strict=True)]
    return np.hstack(columns) if columns else np.empty((len(values), 0))


def owners(variables: Sequence[Variable]) -> Ints:
    """For each encoded column, the variable that it comes from."""
    return np.repeat(np.arange(len(variables)), [variable.width for variable in variables])


@dataclass(frozen=True)
class Inputs:
    """Encodes and then standardises rows x variables."""

    variables: tuple[Variable, ...]
    scaler: Scaler

    @classmethod
    def fit(cls, variables: Sequence[Variable], values: Floats) -> Self:
        scaler = Scaler.fit(encoded(variables, values))
        # Scaled by its own deviation, a rare level would lie far from every other row.
        is_level = np.array([bool(variable.levels) for variable in variables])[owners(variables)]
        scale = np.where(is_level & scaler.informative, np.maximum(scaler.scale, 0.5), scaler.scale)
        return cls(tuple(variables), replace(scaler, scale=scale))

    def apply(self, values: Floats) -> Floats:
        return self.scaler.transform(encoded(self.variables, values))


@dataclass(frozen=True)
class Target:
    """Transforms and standardises the target, and takes predictions back to its own unit."""

    variable: Variable
    centre: float
    scale: float

    @classmethod
    def fit(cls, variable: Variable, values: Floats) -> Self:
        scaler = Scaler.fit(variable.transformed(values)[:, None])
        return cls(variable, float(scaler.mean[0]), float(scaler.scale[0]) if scaler.informative[0] else 1.0)

    def scaled(self, values: Floats) -> Floats:
        return (self.variable.transformed(values) - self.centre) / self.scale

    def restored(self, outputs: Floats) -> Floats:
        return self.variable.restored(outputs * self.scale + self.centre)


def _spans_decades(values: Floats) -> bool:
    if not len(values) or values.min() <= 0:
        return False
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(middle > 5 * low and high > 5 * middle and high > 100 * low)
