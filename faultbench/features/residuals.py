"""Residuals that stay near 0 while the plant is healthy: between redundant sensors, and against a model."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, by_sequence, in_blocks, stretches
from faultbench.features.kernels import Kernel
from faultbench.features.step import ONE_STREAM, Select, Source, Step, Stream, mixed
from faultbench.features.windows import trailing_mean

_MOST_ROWS, _ROWS_TO_CLUSTER, _ROWS_PER_UNIT = 50_000, 3000, 20
_RIDGES = np.logspace(-6, 3, 10)


@dataclass(frozen=True)
class Differences(Step):
    """Of redundant sensors, in their own units: scaling each would leave some of the common signal in."""

    pairs: Ints  # pairs x 2
    type: Literal["differences"] = "differences"

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        bounded = np.clip(rows[:, self.pairs], -1e100, 1e100)
        return bounded[..., 0] - bounded[..., 1]

    def sources(self, inputs: list[Source]) -> list[Source]:
        pairs = ((inputs[a], inputs[b]) for a, b in self.pairs.tolist())
        return [Source(f"{a.name} - {b.name}", a.owners + b.owners, a.reads + b.reads) for a, b in pairs]


@dataclass(frozen=True)
class RbfResidual(Step):
    """y - (a linear filter of u) - sum_k h_k exp(-|u - c_k|^2 / width^2), for an output y and inputs u."""

    outputs: Ints  # their mean is what is predicted
    inputs: Ints
    lags: int
    linear: Floats  # on trailing means of the inputs
    intercept: float
    centres: Floats
    width: float
    heights: Floats
    type: Literal["rbf_residual"] = "rbf_residual"

    @property
    def memory(self) -> int:
        return self.lags

    @classmethod
    def fit(
        cls,
        rows: Floats,
        sequences: Ints | None,
        usable: Bools,
        outputs: Ints,
        inputs: Ints,
        lags: int,
        units: int,
    ) -> Self | None:
        """None when too few usable rows have that much history. The linear part comes first, and alone, so
        that it still holds at operating points where the units have faded."""
        from sklearn.cluster import kmeans_plusplus
        from sklearn.linear_model import RidgeCV

        stride, parts = int(usable.sum()) // _MOST_ROWS + 1, []
        for part in stretches(sequences, len(rows)):
            at = np.flatnonzero(usable[part])[::stride]
            means = [trailing_mean(rows[part][:, inputs], span)[at] for span in _spans(lags)]
            parts.append(np.column_stack([rows[part][at][:, outputs].mean(axis=1), *means])[at >= lags])
        table = np.vstack(parts)
        table = table[~np.isnan(table).any(axis=1)]
        if len(table) < _ROWS_PER_UNIT:
            return None
        target, design, now = table[:, 0], table[:, 1:], table[:, 1 : 1 + len(inputs)]
        linear = RidgeCV(_RIDGES).fit(design, target)
        centres, width, heights = np.empty((0, len(inputs))), 1.0, np.empty(0)
        distinct = np.unique(now[:: len(now) // _ROWS_TO_CLUSTER + 1], axis=0)
        if (units := min(units, len(distinct) // _ROWS_PER_UNIT)) > 1:
            centres = kmeans_plusplus(distinct, units, random_state=0)[0]
            gaps = np.sort(Kernel("linear").distances(centres, centres), axis=1)[:, 1]
            width = 2.5 * float(np.sqrt(gaps).mean())
            network = RidgeCV(_RIDGES[3:], fit_intercept=False)
            heights = network.fit(_units(now, centres, width), target - linear.predict(design)).coef_
        return cls(outputs, inputs, lags, linear.coef_, float(linear.intercept_), centres, width, heights)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        """NaN where a reading is missing, and until a sequence has `lags` rows behind it."""

        def residual(part: Floats) -> Floats:
            now = part[:, self.inputs]
            left = part[:, self.outputs].mean(axis=1) - self.intercept
            for span, weights in zip(
                _spans(self.lags), self.linear.reshape(-1, len(self.inputs)), strict=True
            ):
                left -= trailing_mean(now, span) @ weights
            left -= in_blocks(
                lambda b: _units(b, self.centres, self.width) @ self.heights, now, len(self.centres)
            )
            left[: self.lags] = np.nan
            return left

        return by_sequence(residual, rows, stream.sequences)[:, None]

    def sources(self, inputs: list[Source]) -> list[Source]:
        outputs = Select(self.outputs).sources(inputs)
        owners = tuple(column for source in outputs for column in source.owners)
        reads = mixed([*outputs, *Select(self.inputs).sources(inputs)])[0].reads
        return [Source(f"{outputs[0].name} residual", owners, reads)]


def _spans(lags: int) -> list[int]:
    """Means over these spans add up to a filter that is fine for recent rows and coarse for old ones."""
    spans = [1]
    while spans[-1] <= lags:
        spans.append(min(max(spans[-1] + 1, round(spans[-1] * 1.3)), lags + 1))
    return spans


def _units(rows: Floats, centres: Floats, width: float) -> Floats:
    return 1 - Kernel("rbf", width).distances(rows, centres) / 2
