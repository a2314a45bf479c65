"""The significance tests of a comparison, for each config and each measure."""

from typing import NamedTuple

import pandas as pd

from faultbench.evaluation.significance import blocks_needed, friedman, friedman_verdict, wilcoxon_pairs
from faultbench.report.document import EVERYWHERE, PUBLISHED, Table

MEASURES = {"objective": "objective", "held_out_error": "held-out"}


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
