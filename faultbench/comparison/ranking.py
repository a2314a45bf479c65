"""The significance tests of a comparison, for each config and each measure."""

import pandas as pd

from faultbench.evaluation.significance import ALPHA, blocks_needed, friedman, wilcoxon_pairs
from faultbench.report.document import Table

MEASURES = {"objective": "objective", "held_out_error": "held-out"}


def significance(runs: pd.DataFrame) -> list[Table]:
    overall, pairs, against_best = [], [], []
    for case, of_case in runs.groupby("config", sort=False):
        for column, measure in MEASURES.items():
            scores = of_case.pivot(index="seed", columns="method", values=column)[of_case["method"].unique()]
            if scores.shape[1] < 2 or scores.isna().any(axis=None):
                continue
            best, p = scores.rank(axis=1).mean().idxmin(), friedman(scores)
            overall.append((case, measure, best, p, _verdict(p, scores)))
            tests = wilcoxon_pairs(scores)
            tests.insert(0, "measure", measure)
            tests.insert(0, "config", case)
            pairs.append(tests)
            for test in tests[(tests["first"] == best) | (tests["second"] == best)].itertuples():
                other = test.second if test.first == best else test.first
                against_best.append((case, measure, other, test.p_holm, test.verdict))
    if not overall:
        return []
    scope = "Results are paired by seed, so the tests speak of these data sets, not of other data."
    frame = pd.DataFrame(overall, columns=["config", "measure", "ranked_first", "p", "verdict"]).astype(
        {"p": float}
    )
    short = pd.DataFrame(against_best, columns=["config", "measure", "against", "p_holm", "verdict"])
    title = "Wilcoxon signed-rank tests, with Holm's correction"
    return [
        Table("friedman", "Friedman's test", frame, scope, ("page", "terminal", "csv", "paper")),
        Table("wilcoxon", title, pd.concat(pairs, ignore_index=True), scope, ("page", "csv", "paper")),
        Table("wilcoxon", f"{title}: the first-ranked against the rest", short, places=("terminal",)),
    ]


def _verdict(p: float | None, scores: pd.DataFrame) -> str:
    if scores.shape[1] < 3:
        return "needs 3 methods"
    # Friedman's p is a large-sample one. It is trusted from where a single pair could be told apart.
    if p is None or len(scores) < blocks_needed(2):
        return "too few seeds to tell"
    return "they differ" if p <= ALPHA else "no clear difference"
