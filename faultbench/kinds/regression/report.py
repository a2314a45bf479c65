"""What a regression run found, as numbers and as a report."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from faultbench.arrays import Floats, even_sample
from faultbench.config.regression import RegressionConfig
from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.regression import covered, mae, rmse
from faultbench.kinds.constraints import unmet_constraints
from faultbench.kinds.held_out import HeldOutResults
from faultbench.kinds.regression import charts
from faultbench.kinds.regression.training import FullRun, Scored
from faultbench.report.common import (
    HELD_OUT,
    NO_ESTIMATE,
    convergence_sections,
    hyperparameters_table,
    interval_sentence,
    ranking_tables,
)
from faultbench.report.document import PAGE_AND_TERMINAL, Chart, Part, Place, Report, Table, as_text
from faultbench.wording import counted, listed

_ECHO = 0.98  # an input that correlates with the target this closely may be the target in disguise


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


def build_report(results: Results) -> Report:
    sections = [*(_held_out_sections(results) if results.tests else []), *_model_sections(results)]
    figures = {}
    if held_out := results.held_out:
        figures = {
            "Held-out RMSE": as_text(held_out["rmse"]),
            "MAE": as_text(held_out["mae"]),
            "R²": f"{held_out['r2']:.3f}",
            f"Inside the {results.config.interval:.0%} interval": f"{held_out['coverage']:.1%}",
        }
    return Report(
        "Regression",
        _answer(results),
        figures,
        sections,
        [*_notes(results), *unmet_constraints(results.config)],
    )


def caution(results: Results) -> str | None:
    held_out = results.held_out
    useless = held_out and held_out["rmse"] > 0.97 * held_out["baseline_rmse"]
    return "The model does no better than guessing the mean, so do not rely on it." if useless else None


def _answer(results: Results) -> list[str]:
    config, names, held_out = results.config, results.full.model.names, results.held_out
    total = len(results.data.names)
    uses = f"from {listed(names)}" if len(names) < total or total < 4 else f"from all {total} variables"
    lead = f"{config.target} is predicted {uses}."
    if held_out is None:
        return [lead, NO_ESTIMATE]
    unseen = "groups" if config.dataset.group else "rows" if config.validation.shuffle else "blocks of rows"
    return [
        *filter(None, [caution(results)]),
        lead,
        f"Held-out RMSE {as_text(held_out['rmse'])}, against {as_text(held_out['baseline_rmse'])} for "
        f"guessing the mean, over {counted(held_out['splits'], 'split')} that hold out {unseen}.",
        interval_sentence(config.interval, held_out),
    ]


def _notes(results: Results) -> list[str]:
    data, target = results.data, results.config.target
    sample = even_sample(len(data), 5000)
    strengths = np.abs(
        [pearson(np.column_stack([x, results.actual[sample]]))[0][0, 1] for x in data.values[sample].T]
    )
    remedy = f"If that is measured with {target} or computed from it, put it in dataset.ignore."
    if echoes := [
        name for name in compress(data.names, strengths >= _ECHO) if name in results.full.model.names
    ]:
        return [*data.notes, f"{target} is almost a straight line in {listed(echoes)}. {remedy}"]
    if results.held_out and results.held_out["r2"] > 0.9999:
        return [*data.notes, "The fit is all but exact: check that no input is computed from the target."]
    return list(data.notes)


def _held_out_sections(results: Results) -> list[Part]:
    once = results.rows.drop_duplicates("row")
    points = {
        "name": results.config.target,
        "actual": once["actual"].to_numpy(),
        "predicted": once["prediction"].to_numpy(),
        "outside": once["outside"].to_numpy(bool),
    }
    by_split = results.split_rmse.set_axis(results.split_rmse.index + 1).reset_index(names="split number")
    assert results.held_out
    mean = {"model": "the mean", "rmse": results.held_out["baseline_rmse"]}
    shown = pd.DataFrame([*results.models.drop(columns="mean_rank").to_dict("records"), mean])
    caption = "Means over the splits; sd is the spread of the RMSE. The first model is the saved one."
    paper: tuple[Place, ...] = ("paper",) if len(results.scored) > 1 else ()
    return [
        Table("", HELD_OUT, shown, caption, PAGE_AND_TERMINAL),
        Table("models", HELD_OUT, results.models, caption, ("csv", *paper)),
        Chart("parity", "Parity", partial(charts.parity, **points), "Held-out rows only.", 4.2),
        Chart("residuals", "Residuals", partial(charts.residuals, **points), "Held-out rows only."),
        *ranking_tables(results.split_rmse, "splits", results.overlap),
        Table.file("splits", by_split),
        Table.file("held_out", results.rows),
    ]


def _model_sections(results: Results) -> list[Part]:
    lines = [
        (v.name, counted(len(v.levels), "text value") if v.levels else "number", v.transform)
        for v in results.full.model.blend.inputs.variables
    ]
    variables = pd.DataFrame(lines, columns=["variable", "read_as", "transform"])
    sections: list[Part] = [
        hyperparameters_table(results.full.hyperparameters),
        Table("selected_variables", "Variables", variables),
    ]
    return sections + (convergence_sections(results.full.record) if results.full.record else [])
