"""Whether the methods differ: within each config, and by their ranks over all configs."""

from collections.abc import Iterator
from math import nan
from typing import NamedTuple

import pandas as pd

from faultbench.evaluation.significance import (
    ALPHA,
    blocks_needed,
    critical_difference,
    friedman,
    friedman_verdict,
    wilcoxon_pairs,
)
from faultbench.report.document import Number, Part, Table
from faultbench.run.compare.charts import critical_difference_chart
from faultbench.wording import listed

ALL_CONFIGS = "all configs"


class _Paired(NamedTuple):
    case: str
    measure: str
    scores: pd.DataFrame  # blocks x methods
    unit: str = "seeds"
    overlap: float = 0.0


def paired_by_split(runs: pd.DataFrame) -> bool:
    return bool(runs["split_errors"].map(len).all())


def _mean_scores(runs: pd.DataFrame) -> pd.DataFrame:
    """Configs x methods, rounded so that equal means tie. Empty unless each has run on each of several."""
    means = runs.pivot_table("score", "config", "method", sort=False, dropna=False).round(12)
    return means if min(means.shape) > 1 and means.notna().all(axis=None) else pd.DataFrame()


def _paired(runs: pd.DataFrame) -> Iterator[_Paired]:
    for case, of_case in runs.groupby("config", sort=False):
        methods = of_case["method"].unique()
        if paired_by_split(of_case):
            # Seeds that were scored on the same rows are one block, not several.
            errors = pd.DataFrame(list(of_case["split_errors"]), index=of_case["method"])
            by_split = errors.groupby(level=0).mean().T[methods]
            yield _Paired(case, "held-out", by_split, "splits", of_case["overlap"].max())
            continue
        for column, measure in (("rival_objective", "objective"), ("score", "held-out")):
            yield _Paired(
                case, measure, of_case.pivot(index="repeat", columns="method", values=column)[methods]
            )
    yield _Paired(ALL_CONFIGS, "held-out", _mean_scores(runs), "configs")


def significance(runs: pd.DataFrame, useless: pd.DataFrame) -> list[Table]:
    """`useless` lists the configs and methods where a constant answer does as well."""
    overall, pairs, against_best = [], [], []
    for case, measure, scores, unit, overlap in _paired(runs):
        if scores.shape[1] < 2 or scores.isna().any(axis=None):
            continue
        best, p = scores.rank(axis=1).mean().idxmin(), friedman(scores, overlap)
        verdict, tests = friedman_verdict(p, scores, unit), wilcoxon_pairs(scores, unit, overlap)
        if measure == "held-out" and unit == "seeds" and len(scores) > 1:
            # Copies of one result are no evidence, however many they are.
            fixed = scores.columns[scores.nunique() == 1]
            copies = (
                tests["first"].isin(fixed) & tests["second"].isin(fixed) & (tests["median_difference"] != 0)
            )
            tests.loc[copies, ["p", "p_holm", "verdict"]] = [nan, nan, "no test: the seeds change nothing"]
            if len(fixed) == scores.shape[1]:
                p, verdict = None, "no test: the seeds change nothing"
        if measure == "held-out" and ((useless["config"] == case) & (useless["method"] == best)).any():
            verdict += "; the first does not clearly beat a constant answer"
        overall.append((case, measure, best, p, verdict))
        tests.insert(0, "measure", measure)
        tests.insert(0, "config", case)
        pairs.append(tests)
        for test in tests[(tests["first"] == best) | (tests["second"] == best)].itertuples():
            other = test.second if test.first == best else test.first
            if len(scores) >= blocks_needed(scores.shape[1]):
                against_best.append((case, measure, other, test.p_holm, test.verdict))
    if not overall:
        return []
    scope = "Within a config, results are paired by seed, so the tests speak of that data, not of other data."
    if paired_by_split(runs):
        scope = (
            "Within a config, results are paired by held-out rows, with a correction where splits overlap."
        )
    frame = pd.DataFrame(overall, columns=["config", "measure", "ranked_first", "p", "verdict"])
    short = pd.DataFrame(against_best, columns=["config", "measure", "against", "p_holm", "verdict"])
    title = "Wilcoxon signed-rank tests, with Holm's correction"
    every_pair = pd.concat(pairs, ignore_index=True)
    return [
        *_tables("friedman", "Friedman's test", frame.astype({"p": float}), scope),
        Table.file("wilcoxon", every_pair),
        Table("wilcoxon", title, _for_people(every_pair), scope, ("page",)),
        Table(
            "wilcoxon",
            f"{title}: the first-ranked against the rest",
            _for_people(short),
            scope,
            ("terminal", "paper") if against_best else (),
        ),
    ]


def _tables(name: str, title: str, frame: pd.DataFrame, caption: str) -> list[Table]:
    return [
        Table.file(name, frame),
        Table(name, title, _for_people(frame), caption, ("page", "terminal", "paper")),
    ]


def _for_people(frame: pd.DataFrame) -> pd.DataFrame:
    def cell(value: float, column: str) -> Number | None:
        if column in ("p", "p_holm", "p_overlap") and value < 1e-4:
            return Number("<0.0001")
        return None if pd.isna(value) else Number(f"{value:.{2 if column == 'mean_rank' else 4}f}")

    cells = {
        column: pd.Series([cell(value, column) for value in frame[column]], frame.index, dtype=object)
        for column in frame.select_dtypes(float)
    }
    return frame.assign(**cells).rename(columns=lambda column: column.replace("_", " "))


def over_all_configs(runs: pd.DataFrame, measure: str) -> tuple[list[str], list[Part]]:
    """Sentences, the table of mean ranks and its diagram, as Demšar (2006) advises."""
    if (scores := _mean_scores(runs)).empty:
        return [], []
    places = scores.rank(axis=1)
    ranks = places.mean().sort_values(kind="stable")
    p, critical = friedman(scores), critical_difference(len(ranks), len(scores))
    first = listed(ranks.index[ranks == ranks.min()])
    sentence = f"Over the {len(scores)} configs, the best mean rank is {ranks.min():.2f} ({first})."
    if p is not None:
        sentence += f" Friedman's test gives p = {p:.2g}: {friedman_verdict(p, scores, 'configs')}."
    frame = pd.DataFrame(
        {"mean_rank": ranks, "wins": (scores.rank(axis=1, method="min") == 1).sum()[ranks.index]}
    )
    caption = (
        f"By the mean {measure} on each of {len(scores)} configs; 1 is best, and ties share their places."
    )
    drawn = (
        f"Mean ranks over {len(scores)} configs. Nemenyi's test at the {ALPHA:.0%} level cannot tell apart "
        "the methods that a bar joins. A wider gap counts only if Friedman's test finds that they differ."
    )
    return [sentence], [
        *_tables("ranks", "Mean ranks", frame.rename_axis("method").reset_index(), caption),
        critical_difference_chart(ranks, critical, drawn),
    ]
