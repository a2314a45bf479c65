"""A comparison's trials as tables and a short answer."""

from functools import partial

import numpy as np
import pandas as pd

from faultbench.evaluation.significance import blocks_needed
from faultbench.kinds.experiment import Outcome, Trial
from faultbench.report.document import EVERYWHERE, Part, Report, Table, as_text
from faultbench.run.compare.convergence import convergence_sections
from faultbench.run.compare.plan import Entry
from faultbench.run.compare.ranking import paired_by_split, significance
from faultbench.wording import counted, listed

_table = partial(Table, places=EVERYWHERE)
_SAME = 1e-9


def outcome(entries: list[Entry], trials: list[Trial], notes: list[str]) -> Outcome:
    runs = _runs(entries, trials)
    tables = [table for table in _summaries(runs) if table.frame.iloc[:, 2].replace("", np.nan).notna().any()]
    tests = significance(runs)
    sections: list[Part] = [*tables, *convergence_sections(entries, trials), *tests]
    sections.append(Table.file("runs", runs.drop(columns=["split_errors", "overlap"])))
    report = Report("Comparison", _answer(runs), {}, sections, notes)
    written = {
        table.name: table.frame.to_dict("records") for table in [*tables, *tests] if "csv" in table.places
    }
    return Outcome({"kind": "comparison", "tables": written}, report)


def _runs(entries: list[Entry], trials: list[Trial]) -> pd.DataFrame:
    runs = pd.DataFrame(
        {
            "config": entry.case,
            "method": entry.method,
            "classifier": entry.learner,
            "seed": entry.config.seed,
            "held_out_error": trial.held_out,
            "objective": trial.objective,
            "search_error": trial.search_error,
            "certified": trial.certified,
            "size": len(trial.selected),
            "variables": ", ".join(trial.selected),
            "hyperparameters": ", ".join(f"{k}={as_text(v)}" for k, v in trial.hyperparameters.items()),
            "unique_evaluations": trial.unique_evaluations,
            "seconds": trial.seconds,
            "split_errors": trial.split_errors,
            "overlap": trial.overlap,
        }
        for entry, trial in zip(entries, trials, strict=True)
    ).astype(dict.fromkeys(("held_out_error", "objective", "search_error", "unique_evaluations"), float))
    # Each classifier has its own objective, so each has its own best.
    gap = runs["objective"] - runs.groupby(["config", "classifier"])["objective"].transform("min")
    return runs.assign(gap=gap)


def _summaries(runs: pd.DataFrame) -> list[Table]:
    groups = runs.groupby(["config", "method"], sort=False)

    def by_method(**columns: tuple[str, object]) -> pd.DataFrame:
        return groups.agg(**columns).reset_index()

    def usual(column: pd.Series) -> str:
        return column.value_counts(sort=False).idxmax()

    def share(column: pd.Series) -> float:
        return column.value_counts().max() / len(column)

    def spread(column: pd.Series) -> float:
        return round(column.std(), 12)  # equal values would show as a spread of 1e-17

    held_out = by_method(mean=("held_out_error", "mean"), sd=("held_out_error", spread))
    objective = by_method(
        f=("objective", "mean"),
        sd=("objective", spread),
        f1=("search_error", "mean"),
        gap=("gap", "mean"),
        reached=("gap", lambda gap: (gap < _SAME).mean()),
    )
    variables = by_method(
        variables=("variables", usual), share=("variables", share), mean_size=("size", "mean")
    )
    brief = variables.assign(variables=[listed(text.split(", "), 4) for text in variables["variables"]])
    settings = by_method(hyperparameters=("hyperparameters", usual), share=("hyperparameters", share))
    time = by_method(
        seconds=("seconds", "mean"), sd=("seconds", spread), unique_evaluations=("unique_evaluations", "mean")
    )
    most_often = "The most frequent choice, and the share of seeds that made it."
    return [
        _table("held_out", "Held-out error", held_out, "Mean and standard deviation over the seeds."),
        _table(
            "objective",
            "Objective",
            objective,
            "Means over the seeds; f1 is the search's own, optimistic error. gap is the distance from the "
            "best f known for that config and classifier, and reached is the share of seeds that got there.",
        ),
        Table.file("selected_variables", variables),
        Table("selected_variables", "Selected variables", brief, most_often, ("page", "terminal", "paper")),
        _table("hyperparameters", "Hyperparameters", settings, most_often),
        _table("time", "Time", time.dropna(axis=1, how="all"), "One search or fit on all rows, on one core."),
    ]


def _answer(runs: pd.DataFrame) -> list[str]:
    seeds, methods = runs.groupby("config")["seed"].nunique().min(), runs["method"].nunique()
    results = []
    for case, of_case in runs.groupby("config", sort=False):
        means = of_case.groupby("method", sort=False)[["held_out_error", "objective"]].mean()
        parts = [
            f"the lowest mean {measure} is {column.min():.4g} "
            f"({listed(column.index[column <= column.min() + _SAME])})"
            for measure, column in (
                ("held-out error", means["held_out_error"]),
                ("objective", means["objective"]),
            )
            if column.notna().any()
        ]
        if parts:
            results.append(f"On {case}, {', and '.join(parts)}.")
    cases = counted(runs["config"].nunique(), "config")
    scope = f"{counted(methods, 'method')} on {cases}, {counted(seeds, 'seed')} each."
    if methods > 1 and not paired_by_split(runs) and seeds < (needed := blocks_needed(methods)):
        results.append(f"That is too few seeds to tell these methods apart; use --repeats {needed} or more.")
    return [scope, *results]
