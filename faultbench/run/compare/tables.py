"""A comparison's trials as tables, significance tests, a chart of convergence and a short answer."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.evaluation.significance import blocks_needed, friedman, friedman_verdict, wilcoxon_pairs
from faultbench.kinds.experiment import Outcome, Trial
from faultbench.report import plots, style
from faultbench.report.document import EVERYWHERE, PUBLISHED, Chart, Part, Report, Table, as_text
from faultbench.run.compare.plan import Entry
from faultbench.wording import counted, listed

_table = partial(Table, places=EVERYWHERE)
_SAME = 1e-9
MEASURES = {"objective": "objective", "held_out_error": "held-out"}
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = dict[str, dict[str, Floats]]  # config -> method -> seeds x iterations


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


class _Paired(NamedTuple):
    measure: str
    scores: pd.DataFrame  # blocks x methods
    unit: str = "seeds"
    overlap: float = 0.0


def paired_by_split(runs: pd.DataFrame) -> bool:
    return bool(runs["split_errors"].map(len).all())


def _paired(of_case: pd.DataFrame) -> list[_Paired]:
    methods = of_case["method"].unique()
    if not paired_by_split(of_case):
        return [
            _Paired(measure, of_case.pivot(index="seed", columns="method", values=column)[methods])
            for column, measure in MEASURES.items()
        ]
    # Seeds that were scored on the same rows are one block, not several.
    errors = pd.DataFrame(list(of_case["split_errors"]), index=of_case["method"])
    return [
        _Paired("held-out", errors.groupby(level=0).mean().T[methods], "splits", of_case["overlap"].max())
    ]


def significance(runs: pd.DataFrame) -> list[Table]:
    overall, pairs, against_best = [], [], []
    for case, of_case in runs.groupby("config", sort=False):
        for measure, scores, unit, overlap in _paired(of_case):
            if scores.shape[1] < 2 or scores.isna().any(axis=None):
                continue
            best, p = scores.rank(axis=1).mean().idxmin(), friedman(scores, overlap)
            overall.append((case, measure, best, p, friedman_verdict(p, scores, unit)))
            tests = wilcoxon_pairs(scores, unit, overlap)
            tests.insert(0, "measure", measure)
            tests.insert(0, "config", case)
            pairs.append(tests)
            for test in tests[(tests["first"] == best) | (tests["second"] == best)].itertuples():
                other = test.second if test.first == best else test.first
                if len(scores) >= blocks_needed(scores.shape[1]):
                    against_best.append((case, measure, other, test.p_holm, test.verdict))
    if not overall:
        return []
    scope = "Results are paired by seed, so the tests speak of these data sets, not of other data."
    if paired_by_split(runs):
        scope = "Results are paired by held-out rows, with a correction where the splits overlap."
    frame = pd.DataFrame(overall, columns=["config", "measure", "ranked_first", "p", "verdict"]).astype(
        {"p": float}
    )
    short = pd.DataFrame(against_best, columns=["config", "measure", "against", "p_holm", "verdict"])
    title = "Wilcoxon signed-rank tests, with Holm's correction"
    return [
        Table("friedman", "Friedman's test", frame, scope, EVERYWHERE),
        Table("wilcoxon", title, pd.concat(pairs, ignore_index=True), scope, PUBLISHED),
        Table(
            "wilcoxon",
            f"{title}: the first-ranked against the rest",
            short,
            places=("terminal",) if against_best else (),
        ),
    ]


def convergence_sections(entries: list[Entry], trials: list[Trial]) -> list[Part]:
    collected: dict[str, dict[str, list[Floats]]] = {}
    for entry, trial in zip(entries, trials, strict=True):
        if trial.curve is not None:
            collected.setdefault(entry.case, {}).setdefault(entry.method, []).append(trial.curve)
    if not collected:
        return []
    curves = {case: {name: np.array(runs) for name, runs in of.items()} for case, of in collected.items()}
    lines = [
        (case, method, iteration, *quartiles)
        for case, methods in curves.items()
        for method, runs in methods.items()
        for iteration, quartiles in enumerate(np.quantile(runs, [0.5, 0.25, 0.75], axis=0).T, 1)
    ]
    frame = pd.DataFrame(
        lines, columns=["config", "method", "iteration", "median", "lower_quartile", "upper_quartile"]
    )
    caption = "The median over the seeds, with a band between the quartiles. The scale is logarithmic."
    chart = Chart("convergence", "Convergence", partial(_draw, curves), caption, 0.6 + 2.4 * len(curves))
    return [chart, Table.file("convergence", frame)]


def _draw(curves: Curves, figure: "Figure") -> None:
    panels = figure.subplots(
        len(curves), squeeze=False, gridspec_kw={"top": 1 - 0.6 / figure.get_figheight()}
    )[:, 0]
    for axes, (case, methods) in zip(panels, curves.items(), strict=True):
        _panel(axes, methods)
        axes.set(title=style.shortened(case, 60))
    panels[-1].set(xlabel="iteration")
    plots.legend(figure, panels[0])


def _panel(axes: "Axes", curves: Mapping[str, Floats]) -> None:
    """Each method's runs x iterations: the median, and with several runs a band between the quartiles."""
    from matplotlib.ticker import LogLocator

    for index, (name, runs) in enumerate(curves.items()):
        colour, iterations = style.SERIES[index % len(style.SERIES)], np.arange(1, runs.shape[1] + 1)
        low, middle, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
        axes.step(iterations, middle, where="post", color=colour, label=name)
        axes.fill_between(iterations, low, high, step="post", facecolor=colour, alpha=0.16)
    axes.set(ylabel="best objective f")
    if min(runs.min() for runs in curves.values()) > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    plots.whole_numbers(axes)
