"""What a model's health is later judged against: its inputs in training, and the errors that it promised."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from faultbench.arrays import Floats
from faultbench.data.dataset import Dataset
from faultbench.features.cleaning import error_codes
from faultbench.features.windows import effective_rows

# These are heuristics, tried in benchmarks/standing.py.
_Z = 4.0  # high, since every column is tested again at every row
_USUAL = 0.1  # a mean between this quantile and its mirror is never drift: it may be one operating mode
LEAST_SHIFT, MOST_SHIFT = 1.0, 8.0  # deviations
_MAE_MARGIN = 1.25  # an error that is larger by less than this is not worth a new model
_LATEST_ROWS = 50_000  # are enough to learn from


@dataclass(frozen=True)
class Baseline:
    names: tuple[str, ...]
    # For each variable, over the normal training rows; NaN where a mean says nothing, as for text.
    mean: Floats
    deviation: Floats
    usual: Floats  # 2 x variables: the ends of the usual range, in deviations from the mean
    correlation_time: Floats  # how many rows are worth one independent row
    rows: int
    promised: dict[str, tuple[float, float]]  # for each kind of error: held out, and the most it could be
    end: str  # of the training rows, as dataset.to would give it; empty without dates

    @classmethod
    def of(cls, data: Dataset, held_out: Mapping[str, Any] | None) -> Self:
        """`held_out` is that of result.json."""
        values = (data.values if data.is_fault.all() else data.values[~data.is_fault])[-_LATEST_ROWS:]
        found = np.full((5, len(data.names)), np.nan)
        for at, (name, column, is_code) in enumerate(
            zip(data.names, values.T, error_codes(values).T, strict=True)
        ):
            column = column[~is_code & (np.abs(column) < 1e150)]  # whose squares do not overflow
            if len(column) and name not in (*data.levels, *data.angles):
                found[:2, at] = column.mean(), column.std() * (np.ptp(column) > 0)
            if found[1, at] > 0:
                scores = (column - found[0, at]) / found[1, at]
                found[2:, at] = (
                    *np.quantile(scores, [_USUAL, 1 - _USUAL]),
                    max(len(column) / effective_rows(scores), 1),
                )
        return cls(
            data.names,
            found[0],
            found[1],
            found[2:4],
            found[4],
            len(values),
            _promises(held_out or {}, len(data)),
            end_of(data),
        )

    def shift_limits(self, columns: list[int], rows: Floats) -> tuple[Floats, Floats]:
        """How far below and above the training mean, in deviations, the mean of so many new rows may lie.

        The standard error is sqrt(tau / N + min(tau / rows, 1)), for a correlation time tau and N training
        rows. Student's quantile on N / tau - 1 degrees of freedom is Wallace's approximation (1959).
        """
        tau = self.correlation_time[columns]
        freedom = np.maximum(self.rows / tau - 1, 1)
        quantile = np.sqrt(freedom * np.expm1(_Z**2 / (freedom - 0.5)))
        error = np.sqrt(tau / self.rows + tau / np.maximum(rows, tau))
        shift = np.clip(quantile * error, LEAST_SHIFT, MOST_SHIFT)
        return np.minimum(-shift, self.usual[0, columns]), np.maximum(shift, self.usual[1, columns])


def end_of(data: Dataset) -> str:
    if data.time is None or data.time.dtype.kind != "M":
        return ""
    return str(data.time.max().astype("datetime64[ms]") + np.timedelta64(1, "ms"))


def _promises(held_out: Mapping[str, Any], rows: int) -> dict[str, tuple[float, float]]:
    rates = {"miss_rate": "miss_interval", "false_alarm_rate": "false_alarm_interval"}
    if "accuracy" in held_out:
        rates["error"] = "interval"
    promised = {
        key: (held_out[key], held_out[interval][1])
        for key, interval in rates.items()
        if held_out.get(interval)
    }
    if (mae := held_out.get("mae")) is not None:
        # Two standard errors, if absolute errors vary as much as exponential ones do.
        promised["mae"] = (mae, mae * max(_MAE_MARGIN, 1 + 2 / rows**0.5))
    return promised
