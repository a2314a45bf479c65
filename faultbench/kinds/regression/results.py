"""What the tasks of a regression found, as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.config.regression import RegressionConfig
from faultbench.evaluation.regression import covered, mae, rmse
from faultbench.kinds.held_out import HeldOutResults
from faultbench.kinds.regression.training import FullRun, Scored


@dataclass(frozen=True)
class Results(HeldOutResults):
    config: RegressionConfig
    full: FullRun
    scored: dict[str, list[Scored]]  # by model and split; the config's own model is first

    @property
    def actual(self) -> Floats:
        assert self.data.target is not None
        return self.data.target

    @property
    def overlap(self) -> float:
        return float(np.mean([test.sum() / (~test).sum() for test in self.tests]))

    @cached_property
    def split_rmse(self) -> pd.DataFrame:
        return self._by_split(rmse)

    @cached_property
    def models(self) -> pd.DataFrame:
        errors = self.split_rmse
        columns = {"rmse": errors.mean(), "sd": errors.std(), "mae": self._by_split(mae).mean()}
        return pd.DataFrame(columns | {"mean_rank": errors.rank(axis=1).mean()}).reset_index(names="model")

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each held-out prediction of the config's own model."""
        return pd.concat(
            pd.DataFrame(
                {
                    "split": split,
                    "row": np.flatnonzero(test) + 1,
                    "actual": self.actual[test],
                    "prediction": scored.value,
                    "lower": scored.lower,
                    "upper": scored.upper,
                    "outside": np.asarray(scored.outside, int),
                }
            )
            for split, (test, scored) in enumerate(
                zip(self.tests, self.scored[self.config.model.title], strict=True), 1
            )
        )

    @cached_property
    def held_out(self) -> dict[str, Any] | None:
        if not self.tests:
            return None
        own, rows = self.models.iloc[0], self.rows
        of_the_mean = [rmse(self.actual[test] - self.actual[~test].mean()) for test in self.tests]
        return {
            "rmse": own["rmse"],
            "mae": own["mae"],
            "rmse_sd": own["sd"],
            "r2": 1 - rmse(rows["prediction"] - rows["actual"]) ** 2 / self.actual.var(),
            "baseline_rmse": np.mean(of_the_mean),
            "coverage": covered(rows["actual"], rows["lower"], rows["upper"]),
            "interval_width": (rows["upper"] - rows["lower"]).mean(),
            "outside": rows["outside"].mean(),
            "splits": len(self.tests),
        }

    def summary(self) -> dict[str, Any]:
        models = self.models.to_dict("records") if self.tests else []
        return super().summary() | {"target": self.config.target, "held_out": self.held_out, "models": models}

    def _by_split(self, measure: Callable[[Floats], float]) -> pd.DataFrame:
        return pd.DataFrame(
            {
                title: [
                    measure(one.value - self.actual[test])
                    for one, test in zip(splits, self.tests, strict=True)
                ]
                for title, splits in self.scored.items()
            }
        )
