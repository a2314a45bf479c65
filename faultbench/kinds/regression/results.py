"""What a regression run found, as numbers: held-out errors, coverage and importance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.config.regression import RegressionConfig
from faultbench.evaluation.regression import covered, falls_short, mae, rmse
from faultbench.kinds.held_out import HeldOutResults
from faultbench.kinds.regression.effects import permuted_errors
from faultbench.kinds.regression.training import FullRun, Scored

_MOST_EFFECTS, _LEAST_SHARE = 6, 0.03  # the main variables; of the first one's importance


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
    def errors(self) -> pd.DataFrame:
        """Held-out rows x models, indexed by split."""
        actual = np.concatenate([self.actual[test] for test in self.tests])
        errors = {
            title: np.concatenate([one.value for one in splits]) - actual
            for title, splits in self.scored.items()
        }
        return pd.DataFrame(errors, np.repeat(np.arange(len(self.tests)), np.sum(self.tests, axis=1)))

    @cached_property
    def split_rmse(self) -> pd.DataFrame:
        return (self.errors**2).groupby(level=0).mean() ** 0.5

    @cached_property
    def models(self) -> pd.DataFrame:
        """The errors are pooled, as a mean of the splits' RMSEs would hide a bad one."""
        splits = self.split_rmse
        columns = {"rmse": self.errors.apply(rmse), "sd": splits.std(), "mae": self.errors.apply(mae)}
        columns |= {"mean_rank": splits.rank(axis=1).mean(), "split_mean_rmse": splits.mean()}
        return pd.DataFrame(columns).reset_index(names="model")

    @cached_property
    def importance(self) -> dict[str, float]:
        """For the model's variables, the first the most needed: the rise in RMSE when each is permuted."""
        selected, squares = self.full.selected, np.zeros(len(self.data.names) + 1)
        found = [(fold.selected, fold.permuted) for fold in self.folds]
        if not found:
            values = self.data.values[:, selected]
            found = [(selected, permuted_errors(self.full.model.blend, values, self.actual, values, 1))]
        for columns, errors in found:
            squares += errors[0] / len(found)
            squares[columns] += (errors[1:] - errors[0]) / len(found)
        rises = squares[selected] ** 0.5 - squares[-1] ** 0.5
        return dict(sorted(zip(self.selected, rises.tolist(), strict=True), key=lambda pair: -pair[1]))

    @cached_property
    def main_variables(self) -> list[str]:
        least = max(_LEAST_SHARE * max(self.importance.values()), 0)
        return [name for name, rise in self.importance.items() if rise > least][:_MOST_EFFECTS]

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
        of_the_mean = [self.actual[test] - self.actual[~test].mean() for test in self.tests]
        coverage = covered(rows["actual"], rows["lower"], rows["upper"])
        return {
            "rmse": own["rmse"],
            "mae": own["mae"],
            "split_mean_rmse": own["split_mean_rmse"],
            "rmse_sd": own["sd"],
            "r2": 1 - own["rmse"] ** 2 / self.actual.var(),
            "baseline_rmse": rmse(np.concatenate(of_the_mean)),
            "coverage": coverage,
            "coverage_short": falls_short(coverage, self.config.interval, rows["row"].nunique()),
            "interval_width": (rows["upper"] - rows["lower"]).mean(),
            "outside": rows["outside"].mean(),
            "splits": len(self.tests),
        }

    def summary(self) -> dict[str, Any]:
        models = self.models.to_dict("records") if self.tests else []
        own = {"held_out": self.held_out, "models": models, "importance": self.importance}
        return super().summary() | {"target": self.config.target} | own
