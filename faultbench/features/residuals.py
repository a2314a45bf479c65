"""Residuals that stay near 0 while the plant is healthy: between redundant sensors, and against a model."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from faultbench.arrays import LARGEST, Bools, Floats, Ints, by_sequence, even_sample, in_blocks
from faultbench.features.kernels import Kernel, gaussian_units
from faultbench.features.step import ONE_STREAM, Select, Source, Step, Stream, mixed
from faultbench.features.windows import trailing_mean

_MOST_ROWS, _ROWS_TO_CLUSTER, _ROWS_PER_UNIT = 20_000, 3000, 20
_RIDGES = np.logspace(-6, 3, 10)
_GROWTH = 1.1  # from one span of the filter to the next; at 1.3 it misses the turbine's fast swings
_WIDTH, _BALANCE_WIDTH = 2.5, 4.0  # of a unit, in gaps between centres; heuristics, tried on the turbine
_LEAST_EXPLAINED = 0.2  # a heuristic: the turbine's slowed actuators give 0.5, and its other faults up to 0.3


@dataclass(frozen=True)
class Differences(Step):
    """Of redundant sensors, in their own units: scaling each would leave some of the common signal in."""

    pairs: Ints  # pairs x 2
    type: Literal["differences"] = "differences"

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        bounded = np.clip(rows[:, self.pairs], -LARGEST, LARGEST)
        return bounded[..., 0] - bounded[..., 1]

    def sources(self, inputs: list[Source]) -> list[Source]:
        pairs = ((inputs[a], inputs[b]) for a, b in self.pairs.tolist())
        return [Source(f"{a.name} - {b.name}", a.owners + b.owners, a.reads + b.reads) for a, b in pairs]


class Design(NamedTuple):
    """What a residual relates: the mean y of some columns, to the inputs u and their past."""

    outputs: Ints
    inputs: Ints
    lags: int
    stores: tuple[int, ...] = ()  # among the inputs; with any, the residual is a balance
    growth: float = _GROWTH

    def table(self, rows: Floats, sequences: Ints | None) -> Floats:
        """Rows x (y, then its regressors). NaN until a sequence has `lags` rows behind it.

        The regressors are trailing means of u. In a balance, y and u are means with triangular weights, and
        each store, such as a rotor's speed or a tank's level, also gives its change.
        """

        def of(part: Floats) -> Floats:
            both = np.column_stack([part[:, self.outputs].mean(axis=1), part[:, self.inputs]])
            if self.stores:
                half = (self.lags + 1) // 2
                means = trailing_mean(both, half)
                stored = means[:, 1:][:, self.stores]
                table = np.hstack([trailing_mean(means, half), stored - np.roll(stored, half, axis=0)])
            else:
                lagged = [trailing_mean(both[:, 1:], span) for span in _spans(self.lags, self.growth)]
                table = np.column_stack([both[:, 0], *lagged])
            table[: self.lags] = np.nan
            return table

        return by_sequence(of, rows, sequences)


@dataclass(frozen=True)
class RbfResidual(Step):
    """r = y - (a linear filter of u) - sum_k h_k exp(-|u - c_k|^2 / width^2), then r tanh(d) for each fault.

    A fault that changes the dynamics, as of a slowed actuator, leaves a swing d in r that follows from how u
    moved. The mean of r tanh(d) is then a matched filter, which finds swings far smaller than the noise.
    """

    outputs: Ints  # their mean is what is predicted
    inputs: Ints
    lags: int
    linear: Floats  # on the regressors
    intercept: float
    centres: Floats
    width: float
    heights: Floats
    stores: tuple[int, ...] = ()
    growth: float = 1.3  # that of format 1
    scale: Floats | None = None  # of the regressors that the units see, where they are not the inputs
    # e, of a balance: r becomes asinh(r / e), as it errs badly in rare states.
    usual_error: float | None = None
    swings: tuple[Floats, ...] = ()  # from the motion of the inputs to d, in its usual size
    type: Literal["rbf_residual"] = "rbf_residual"

    @property
    def memory(self) -> int:
        return self.lags

    @property
    def signals(self) -> int:
        return 1 + len(self.swings)

    @classmethod
    def fit(
        cls, design: Design, rows: Floats, sequences: Ints | None, faults: Ints, units: int
    ) -> Self | None:
        """`faults` is 0 in the normal rows to learn from, and positive in each fault's rows.

        None when too few normal rows have that much history. The linear part comes first, and alone, so that
        it still holds at operating points where the units have faded.
        """
        from sklearn.cluster import kmeans_plusplus
        from sklearn.linear_model import RidgeCV

        whole = design.table(rows, sequences)
        faults = np.where(np.isnan(whole).any(axis=1), -1, faults)
        table = _sample(whole, faults == 0)
        if len(table) < _ROWS_PER_UNIT:
            return None
        target, regressors = table[:, 0], table[:, 1:]
        scale = regressors.std(axis=0) + 1e-12 if design.stores else None
        now = regressors[:, : len(design.inputs)] if scale is None else regressors / scale
        linear = RidgeCV(_RIDGES).fit(regressors, target)
        coefficients, intercept = linear.coef_, linear.intercept_
        centres, width, heights = np.empty((0, now.shape[1])), 1.0, np.empty(0)
        distinct = np.unique(now[:: len(now) // _ROWS_TO_CLUSTER + 1], axis=0)
        if (units := min(units, len(distinct) // _ROWS_PER_UNIT)) > 1:
            centres = kmeans_plusplus(distinct, units, random_state=0)[0]
            gaps = np.sort(Kernel("linear").distances(centres, centres), axis=1)[:, 1]
            width = (_BALANCE_WIDTH if design.stores else _WIDTH) * float(np.sqrt(gaps).mean())
            activations = gaussian_units(now, centres, width)
            if design.stores:  # so far from linear that a line fitted alone misleads in rare states
                whole_fit = RidgeCV(_RIDGES[2:]).fit(np.hstack([regressors, activations]), target)
                (coefficients, heights), intercept = np.split(whole_fit.coef_, [-units]), whole_fit.intercept_
            else:
                network = RidgeCV(_RIDGES[3:], fit_intercept=False)
                heights = network.fit(activations, target - linear.predict(regressors)).coef_
        fitted = (coefficients, float(intercept), centres, width, heights)
        model = cls(design.outputs, design.inputs, design.lags, *fitted, design.stores, design.growth, scale)
        if design.stores:
            return replace(model, usual_error=float(model._residual(table).std()) + 1e-12)
        codes = np.unique(faults[faults > 0]) if design.lags else ()
        swings = (model._swing(_sample(whole, faults == code)) for code in codes)
        return replace(model, swings=tuple(swing for swing in swings if swing is not None))

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        """NaN where a reading is missing, and until a sequence has `lags` rows behind it."""
        table = Design(self.outputs, self.inputs, self.lags, self.stores, self.growth).table(
            rows, stream.sequences
        )
        residual = self._residual(table)
        if self.usual_error:
            residual = np.arcsinh(residual / self.usual_error)
        matched = [residual * np.tanh(self._motion(table) @ swing) for swing in self.swings]
        return np.column_stack([residual, *matched])

    def sources(self, inputs: list[Source]) -> list[Source]:
        outputs = Select(self.outputs).sources(inputs)
        owners = tuple(column for source in outputs for column in source.owners)
        reads = mixed([*outputs, *Select(self.inputs).sources(inputs)])[0].reads
        kinds = ["residual", *(f"matched filter {at}" for at in range(1, self.signals))]
        return [Source(f"{outputs[0].name} {kind}", owners, reads) for kind in kinds]

    def _residual(self, table: Floats) -> Floats:
        now = table[:, 1 : 1 + len(self.inputs)] if self.scale is None else table[:, 1:] / self.scale
        units = in_blocks(
            lambda b: gaussian_units(b, self.centres, self.width) @ self.heights, now, len(self.centres)
        )
        return np.asarray(table[:, 0] - self.intercept - table[:, 1:] @ self.linear - units)

    def _motion(self, table: Floats) -> Floats:
        """Each mean of the inputs less the next shorter one, which is 0 while they rest."""
        return table[:, 1 + len(self.inputs) :] - table[:, 1 : -len(self.inputs)]

    def _swing(self, table: Floats) -> Floats | None:
        """From one fault's rows. None if the motion of the inputs explains little of their residual."""
        from sklearn.linear_model import RidgeCV

        residual, motion = self._residual(table), self._motion(table)
        if len(motion) < _ROWS_PER_UNIT * motion.shape[1]:
            return None
        fitted = RidgeCV(_RIDGES, fit_intercept=False).fit(motion, residual)
        usual = np.median(np.abs(motion @ fitted.coef_))
        explains = -fitted.best_score_ < (1 - _LEAST_EXPLAINED) * np.mean(residual**2)
        return fitted.coef_ / usual if explains and usual > 0 else None


def _sample(table: Floats, kept: Bools) -> Floats:
    rows = np.flatnonzero(kept)
    return table[rows[even_sample(len(rows), _MOST_ROWS)]]


def _spans(lags: int, growth: float) -> list[int]:
    """Means over these spans add up to a filter that is fine for recent rows and coarse for old ones."""
    spans = [1]
    while spans[-1] <= lags:
        spans.append(min(max(spans[-1] + 1, round(spans[-1] * growth)), lags + 1))
    return spans
