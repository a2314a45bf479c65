"""What a forecast run found, as numbers: held-out errors, months, bills and savings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from faultbench.arrays import Floats, Ints
from faultbench.evaluation.regression import covered, falls_short, mae, rmse
from faultbench.kinds.experiment import data_summary
from faultbench.kinds.forecast.billing import Load, bills, covered_share
from faultbench.kinds.forecast.checks import Study
from faultbench.kinds.forecast.model import Forecasts, lead_bands
from faultbench.kinds.forecast.scenarios import Plant, Savings, Scenarios
from faultbench.kinds.forecast.training import Trained

BASELINE = "same time last week"  # the seasonal naive forecast


@dataclass(frozen=True)
class Results:
    study: Study
    full: Trained
    folds: list[Forecasts]
    scenarios: Scenarios
    plant: Plant | None

    @cached_property
    def places(self) -> Ints:
        """Of the held-out readings."""
        return self.study.series.places[self.study.series.places >= self.study.folds[0][0]]

    @cached_property
    def rows(self) -> pd.DataFrame:
        series, leads = self.study.series, self._offsets % self.study.config.horizon
        return pd.DataFrame(
            {
                "time": series.stamps(self.places),
                "lead": leads + 1,
                "actual": series.readings[-len(self.places) :],
                "prediction": self._joined([fold.value for fold in self.folds]),
                "lower": self._joined([fold.lower for fold in self.folds]),
                "upper": self._joined([fold.upper for fold in self.folds]),
                "expected": self._joined([fold.expected for fold in self.folds]),
                "last_week": self._joined([fold.last_week for fold in self.folds]),
            }
        )

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Held-out readings x models; the config's own is first."""
        members = {
            name: self._joined([f.members[name] for f in self.folds]) for name in self.folds[0].members
        }
        own = {self.study.config.model.name: self.rows["prediction"]}
        return pd.DataFrame(own | members | {BASELINE: self.rows["last_week"]}).sub(
            self.rows["actual"], axis=0
        )

    @cached_property
    def weekly_mae(self) -> pd.DataFrame:
        """Neighbouring days err alike, so whole weeks are what is paired."""
        week = max(self.study.series.clock.week, self.study.config.horizon)
        last = max((self._offsets[-1] + 1) // week - 1, 0)  # the odd days at the end join the last week
        return self.errors.abs().groupby(np.minimum(self._offsets // week, last)).mean()

    @cached_property
    def models(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"model": name, "mae": mae(errors), "rmse": rmse(errors), "bias": errors.mean()}
            for name, errors in self.errors.items()
        )
        return table.assign(skill=1 - table["mae"] / (table["mae"].iloc[-1] or np.nan))

    @cached_property
    def held_out(self) -> dict[str, Any] | None:
        if not self.folds:
            return None
        own, baseline, rows = self.models.iloc[0], self.models.iloc[-1], self.rows
        coverage, forecasts = (
            covered(rows["actual"], rows["lower"], rows["upper"]),
            sum(map(len, self.study.folds)),
        )
        return {
            "mae": own["mae"],
            "rmse": own["rmse"],
            "baseline_mae": baseline["mae"],
            "baseline_rmse": baseline["rmse"],
            "skill": own["skill"],
            "coverage": coverage,
            # The rows of one forecast err together.
            "coverage_short": falls_short(coverage, self.study.config.interval, forecasts),
            "interval_width": (rows["upper"] - rows["lower"]).mean(),
            "forecasts": forecasts,
            "rows": len(rows),
        }

    @cached_property
    def months(self) -> pd.DataFrame:
        """Of the held-out readings, in the target's own unit."""
        actual = self._load(self.rows["actual"].to_numpy())
        by_month = self.rows.assign(peak=self._peaks).groupby(actual.months.astype(str))
        table = pd.DataFrame({"month": list(by_month.groups), "covered": covered_share(actual)})
        pairs = {
            "total": by_month[["actual", "expected"]].sum(),
            "peak": by_month[["actual", "peak"]].max(),
        }
        if (tariff := self.study.tariff) and self.forecast_bills is not None:
            pairs["bill"] = pd.concat([bills(tariff, actual)["total"], self.forecast_bills["total"]], axis=1)
        for name, pair in pairs.items():
            measured, forecast = pair.to_numpy().T
            error = (forecast - measured) / np.where(measured, np.abs(measured), np.nan)
            table[[name, f"{name}_forecast", f"{name}_error_%"]] = np.c_[
                measured, forecast, (100 * error).round(1)
            ]
        return table

    @cached_property
    def bills(self) -> pd.DataFrame | None:
        series, tariff = self.study.series, self.study.tariff
        return bills(tariff, self.study.load(*series.billed)) if tariff else None

    @cached_property
    def forecast_bills(self) -> pd.DataFrame | None:
        if not (self.folds and (tariff := self.study.tariff)):
            return None
        return bills(tariff, self._load(self.rows["expected"].to_numpy()), self._load(self._peaks))

    @cached_property
    def savings(self) -> Savings | None:
        return self.scenarios.savings(self.plant) if self.study.config.scenarios else None

    @property
    def hyperparameters(self) -> dict[str, Any]:
        ensemble = self.full.ensemble
        over_leads = ensemble.weights[lead_bands(self.study.config.horizon)].mean(axis=0)
        weights = zip(ensemble.members, over_leads.tolist(), strict=True)
        return {"lags": ensemble.lags} | {f"{member.learner}.weight": round(w, 3) for member, w in weights}

    def summary(self) -> dict[str, Any]:
        config, plant = self.study.config, self.plant
        tables = {
            "models": self.models if self.folds else None,
            "months": self.months if self.folds else None,
            "bills": self.bills,
            "scenarios": self.savings.table if self.savings else None,
        }
        return {
            "kind": "forecast",
            "data": data_summary(self.study.data) | {"step_s": self.study.series.clock.step},
            "target": config.target,
            "horizon": config.horizon,
            "selected_variables": config.known,
            "hyperparameters": self.hyperparameters,
            "held_out": self.held_out,
            **{name: [] if table is None else table.to_dict("records") for name, table in tables.items()},
            "identification": plant
            and {
                "gains": dict(zip(self.scenarios.input_names, plant.gains, strict=True)),
                "denominator": plant.denominator,
                "numerators": plant.numerators,
                "r2": plant.r2,
            },
            "timing": {"search_s": self.full.seconds},
        }

    @property
    def _offsets(self) -> Ints:
        return self.places - self.study.folds[0][0]

    @property
    def _peaks(self) -> Floats:
        return self._joined([fold.peak for fold in self.folds])

    def _joined(self, by_fold: list[Floats]) -> Floats:
        return np.vstack(by_fold).ravel()[self._offsets]

    def _load(self, values: Floats) -> Load:
        return self.study.load(self.places, values)
