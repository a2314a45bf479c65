"""A comparison's trials as a short answer and as tables: a line for each method, and methods by cases."""

from math import ceil, floor, log10

import numpy as np
import pandas as pd

from faultbench.evaluation.significance import blocks_needed
from faultbench.kinds.experiment import Outcome, Trial
from faultbench.report.document import PAGE_AND_TERMINAL, Best, Number, Part, Place, Report, Table, as_text
from faultbench.run.compare.charts import convergence_sections
from faultbench.run.compare.plan import Entry
from faultbench.run.compare.ranking import over_all_configs, paired_by_split, significance
from faultbench.wording import counted, listed

_SAME = 1e-9
_LETTERS_ACROSS = 72  # of a page, beside the methods' names
_DECIMALS = {"share": 2, "reached": 2, "size": 1, "mean_size": 1, "unique_evaluations": 0, "seconds": 4}
_TIMED = "One search or fit on all rows, on one core."
_RATES = [
    "false_alarm_rate",
    "miss_rate",
    "balanced_error",
    "roc_auc",
    "average_precision",
    "constant_answer",
]
_NOT_WRITTEN = ["repeat", "split_errors", "overlap", "costs", "loss", "score", "rival_objective", "no_signal"]
_OVER_SEEDS = "Mean and standard deviation over the seeds."


def outcome(entries: list[Entry], trials: list[Trial], notes: list[str]) -> Outcome:
    runs = own = _runs(entries, trials)
    measure = "held-out error"
    # Errors under different weights answer different questions.
    if (runs.groupby("config")["costs"].nunique() > 1).any():
        runs, measure = runs.assign(score=runs["balanced_error"], constant_answer=0.5), "balanced error"
        notes = [*notes, "The methods weigh errors differently, so they are ranked by the balanced error."]
    means, (verdict, ranks) = _means(runs), over_all_configs(runs, measure)
    sections: list[Part] = [
        *ranks,
        *_summaries(own),
        *_by_cases(means, measure),
        *convergence_sections(entries, trials),
        *significance(runs, means[~means["useful"]]),
        Table.file("runs", own.drop(columns=_NOT_WRITTEN)),
    ]
    report = Report("Comparison", _answer(runs, means, measure, verdict), {}, sections, notes)
    written = {
        table.name: table.frame.to_dict("records")
        for table in report.tables("csv")
        if table.name not in ("runs", "convergence")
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
            **{rate: trial.rates.get(rate) for rate in _RATES},
            "no_signal": trial.rates.get("signal") == "none",
            "repeat": entry.repeat,
            "split_errors": trial.split_errors,
            "overlap": trial.overlap,
            "costs": str(getattr(getattr(entry.config, "weights", None), "normalised", "")),
            "loss": trial.loss,
        }
        for entry, trial in zip(entries, trials, strict=True)
    ).astype(
        dict.fromkeys(("held_out_error", "objective", "search_error", "unique_evaluations", *_RATES), float)
    )
    # Each classifier has its own objective, so each has its own best.
    best = runs.groupby(["config", "classifier", "loss"])["objective"].transform("min")
    one_loss = runs.groupby("config")["loss"].transform("nunique") == 1
    return runs.assign(
        gap=runs["objective"] - best,
        score=runs["held_out_error"],
        rival_objective=runs["objective"].where(one_loss),
    )


def _usual(column: pd.Series) -> str:
    return column.value_counts(sort=False).idxmax()


def _share(column: pd.Series) -> float:
    return column.value_counts().max() / len(column)


def _spread(column: pd.Series) -> float:
    return round(column.std(), 12)  # equal values would show as a spread of 1e-17


def _summaries(runs: pd.DataFrame) -> list[Table]:
    def table(name: str, title: str, caption: str, **columns: tuple[str, object]) -> list[Table]:
        frame = runs.groupby(["config", "method"], sort=False).agg(**columns).reset_index()
        if frame.iloc[:, 2].replace("", np.nan).isna().all():
            return []
        shown = frame.drop(columns=["balanced_error", "average_precision"], errors="ignore").astype(object)
        for column in shown.columns[2:]:
            shown[column] = pd.Series(_cells(frame[column], _DECIMALS.get(column, decimals)), dtype=object)
        return [Table.file(name, frame), Table(name, title, shown, caption, PAGE_AND_TERMINAL)]

    decimals = _error_decimals(runs["held_out_error"])
    most_often = "The most frequent choice, and the share of seeds that made it."
    searched = runs["unique_evaluations"].notna().any()
    return [
        *table(
            "held_out",
            "Held-out error",
            f"{_OVER_SEEDS} The rest are means.",
            mean=("held_out_error", "mean"),
            sd=("held_out_error", _spread),
            **{rate: (rate, "mean") for rate in _RATES if runs[rate].notna().any()},
        ),
        *table(
            "objective",
            "Objective",
            "Means over the seeds; f1 is the search's own, optimistic error. gap is the distance from the "
            "best f known for that config and classifier, and reached is the share of seeds that got there.",
            f=("objective", "mean"),
            sd=("objective", _spread),
            f1=("search_error", "mean"),
            gap=("gap", "mean"),
            reached=("gap", lambda gap: (gap < _SAME).mean()),
        ),
        *table(
            "selected_variables",
            "Selected variables",
            most_often,
            variables=("variables", _usual),
            share=("variables", _share),
            mean_size=("size", "mean"),
        ),
        *table(
            "hyperparameters",
            "Hyperparameters",
            most_often,
            hyperparameters=("hyperparameters", _usual),
            share=("hyperparameters", _share),
        ),
        *table(
            "time",
            "Time",
            _TIMED,
            seconds=("seconds", "mean"),
            **({"sd": ("seconds", _spread)} if runs["repeat"].any() else {}),
            **({"unique_evaluations": ("unique_evaluations", "mean")} if searched else {}),
        ),
    ]


def _error_decimals(errors: pd.Series) -> int:
    """Four for rates; four digits for errors in a target's own units."""
    if not errors.max() > 1:
        return 4
    return max(3 - floor(log10(max(errors.min(), 0.1))), 0)


def _cells(column: pd.Series, decimals: int) -> list[str | None]:
    if column.name == "variables":
        return [listed(text.split(", "), 4) or None for text in column]
    if column.dtype.kind != "f":
        return [text or None for text in column]
    return [None if np.isnan(value) else Number(f"{value:.{decimals}f}") for value in column]


def _means(runs: pd.DataFrame) -> pd.DataFrame:
    """A line for each config and method. `useful` is false where a constant answer or chance does as well."""
    numbers = ["score", "objective", "rival_objective", "size", "seconds", "no_signal", *_RATES]
    means = runs.groupby(["config", "method"], sort=False).agg(
        **{name: (name, "mean") for name in numbers},
        sd=("score", _spread),
        variables=("variables", _usual),
        hyperparameters=("hyperparameters", _usual),
    )
    useless = (means["score"] >= means["constant_answer"] - _SAME) | (means["no_signal"] > 0.5)
    return means.assign(useful=~useless).reset_index()


def _by_cases(means: pd.DataFrame, measure: str) -> list[Table]:
    """For a paper, as in the thesis: a line for each method, and a column for each config."""
    decimals, useful = _error_decimals(means["score"]), means[means["useful"]]
    bold = "The best of each column is bold"
    among = "." if means["useful"].all() else ", among the methods that beat chance and a constant answer."
    usual = "The most frequent choice over the seeds."
    # The last of each is lowest for the best method, and missing for one that cannot be the best.
    specs = [
        ("held_out", "score", measure.capitalize(), f"{_OVER_SEEDS} {bold}{among}", useful["score"]),
        ("false_alarms", "false_alarm_rate", "False-alarm rate", bold + among, useful["false_alarm_rate"]),
        ("misses", "miss_rate", "Miss rate", bold + among, useful["miss_rate"]),
        ("roc_auc", "roc_auc", "Area under the ROC curve", f"{bold}.", -means["roc_auc"]),
        (
            "objective",
            "objective",
            "Objective f",
            "The search's own, optimistic figure.",
            means["rival_objective"],
        ),
        ("size", "size", "Number of variables", "Mean over the seeds.", None),
        ("selected_variables", "variables", "Selected variables", usual, None),
        ("hyperparameters", "hyperparameters", "Hyperparameters", usual, None),
        ("time", "seconds", "Seconds", _TIMED, None),
    ]
    tables = []
    for name, column, title, caption, merit in specs:
        cells = _cells(means[column], _DECIMALS.get(column, decimals))
        if column == "score":
            spreads = _cells(means["sd"], decimals)
            cells = [
                Number(f"{mean} ± {sd}") if sd else mean for mean, sd in zip(cells, spreads, strict=True)
            ]
        if merit is not None:
            for best in merit.index[merit <= merit.groupby(means["config"]).transform("min") + _SAME]:
                cells[best] = Best(cells[best])
        at = dict(zip(zip(means["method"], means["config"], strict=True), cells, strict=True))
        if column == "score":
            for case, own in means.dropna(subset="constant_answer").groupby("config"):
                kind = Number if own["useful"].any() else Best
                at["constant answer", case] = kind(f"{own['constant_answer'].min():.{decimals}f}")
        if any(cells):
            tables += _pivoted(at, name, title, caption)
    return tables


def _pivoted(cells: dict[tuple[str, str], str | None], name: str, title: str, caption: str) -> list[Table]:
    """Cells by method and config, in as many tables as it takes to fit across a page."""
    methods, cases = (list(dict.fromkeys(names)) for names in zip(*cells, strict=True))
    widest = max(len(text or "") for text in [*cases, *cells.values()])
    parts = ceil(len(cases) / (_LETTERS_ACROSS // min(widest + 2, 24)))  # longer cells wrap
    across, tables = ceil(len(cases) / parts), []
    places: tuple[Place, ...] = ("page", "paper") if name == "held_out" and len(cases) > 1 else ("paper",)
    for part, start in enumerate(range(0, len(cases), across), 1):
        shown = cases[start : start + across]
        lines = [[method, *(cells.get((method, case)) for case in shown)] for method in methods]
        frame = pd.DataFrame(lines, columns=["method", *shown], dtype=object)
        label, heading = (
            (name, f"{title}, by config") if part == 1 else (f"{name}_{part}", f"{title}, continued")
        )
        tables.append(Table(label, heading, frame, caption, places))
    return tables


def _answer(runs: pd.DataFrame, means: pd.DataFrame, measure: str, overall: list[str]) -> list[str]:
    seeds, methods = runs["repeat"].nunique(), runs["method"].nunique()
    cases = counted(runs["config"].nunique(), "config")
    answer = [f"{counted(methods, 'method')} on {cases}, {counted(seeds, 'seed')} each.", *overall]
    for case, of_case in means.groupby("config", sort=False):
        if of_case["score"].notna().any():
            answer.append(f"On {case}, {_best_of(of_case, measure)}")
        elif (objective := of_case["rival_objective"]).notna().any():
            best = listed(of_case["method"][objective <= objective.min() + _SAME])
            answer.append(f"On {case}, the lowest mean objective is {objective.min():.4g} ({best}).")
    if methods > 1 and not paired_by_split(runs) and seeds < (needed := blocks_needed(methods)):
        answer.append(f"That is too few seeds to tell them apart on one config; use --repeats {needed}.")
    return answer


def _best_of(means: pd.DataFrame, measure: str) -> str:
    """Alarming on nearly every row can give a low error, so the rates and the constant answer go with it."""

    def lowest(lines: pd.DataFrame) -> str:
        best = lines[lines["score"] <= lines["score"].min() + _SAME]
        error, alarms, misses = best[["score", "false_alarm_rate", "miss_rate"]].mean()
        rates = (
            "" if np.isnan(alarms + misses) else f", with {alarms:.1%} false alarms and {misses:.1%} misses"
        )
        return f"{error:.4g} ({listed(best['method'])}){rates}"

    useful, constant = means[means["useful"]], means["constant_answer"].min()
    if useful["score"].isna().all():
        return (
            f"no method clearly beats a constant answer, whose error is {constant:.4g}. "
            f"The lowest mean {measure} is {lowest(means)}."
        )
    text = f"the lowest mean {measure} is {lowest(useful)}"
    text += "." if np.isnan(constant) else f"; a constant answer has {constant:.4g}."
    if means["score"].min() < useful["score"].min() - _SAME:
        text += f" That leaves out {lowest(means)}, which is no better than chance."
    return text
