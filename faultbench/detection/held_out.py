"""The held-out estimate: counts pooled over the outer folds."""

from dataclasses import dataclass
from typing import Any, Literal

from faultbench.arrays import Bools
from faultbench.config.detection import Weights
from faultbench.datasets.dataset import Dataset
from faultbench.evaluation.rates import POOLED_WORTH, Rate, rate, weighted

_WEAK = 0.25  # a balanced error from here up is nearer to chance than to perfect


@dataclass(frozen=True)
class Estimate:
    false_alarms: Rate
    misses: Rate | None = None  # these three are None when there are no faults
    error: Rate | None = None
    balanced: Rate | None = None

    @property
    def signal(self) -> Literal["none", "weak", "clear"] | None:
        if self.balanced is None:
            return None
        return "none" if self.balanced.high >= 0.5 else "weak" if self.balanced.value >= _WEAK else "clear"

    def summary(self) -> dict[str, Any]:
        def entries(name: str, interval_name: str, rate: Rate | None) -> dict[str, Any]:
            return {name: rate and rate.value, interval_name: rate and [rate.low, rate.high]}

        return (
            entries("error", "interval", self.error)
            | entries("false_alarm_rate", "false_alarm_interval", self.false_alarms)
            | entries("miss_rate", "miss_interval", self.misses)
            | entries("balanced_error", "balanced_interval", self.balanced)
        )


def estimate(alarm: Bools, judged: Bools, data: Dataset, weights: Weights) -> Estimate:
    """False alarms are a share of the normal rows that were judged. A fault that was not is a miss."""

    def rate_among(rows: Bools) -> Rate:
        groups = None if data.groups is None else data.groups[rows]
        return rate((alarm != data.is_fault)[rows], groups, POOLED_WORTH)

    normal = ~data.is_fault & (judged | alarm)
    false_alarms = rate_among(normal if normal.any() else ~data.is_fault)
    if not data.is_fault.any():
        return Estimate(false_alarms)
    misses = rate_among(data.is_fault)
    error = weighted(false_alarms, misses, *weights.normalised)
    return Estimate(false_alarms, misses, error, weighted(false_alarms, misses, 0.5, 0.5))
