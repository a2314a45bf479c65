"""Tables that say whether models differ, from their errors on the same splits or weeks."""

import pandas as pd

from faultbench.evaluation.significance import friedman, friedman_verdict, wilcoxon_pairs
from faultbench.report.document import PUBLISHED, Table


def ranking_tables(scores: pd.DataFrame, unit: str, overlap: float = 0.0) -> list[Table]:
    """For blocks x models, where a block is one of the `unit`."""
    if min(scores.shape) < 2:
        return []
    caption = f"Errors are paired over {len(scores)} {unit}. p_holm allows for the number of pairs."
    if overlap:
        caption += " The splits share rows, which makes p too small; p_overlap corrects that, and decides."
    tables = [
        Table(
            "wilcoxon",
            "Wilcoxon signed-rank tests",
            wilcoxon_pairs(scores, unit, overlap),
            caption,
            PUBLISHED,
        )
    ]
    if scores.shape[1] > 2:
        p = friedman(scores, overlap)
        line = {"ranked_first": scores.rank(axis=1).mean().idxmin(), "p": friedman(scores)}
        line |= ({"p_overlap": p} if overlap else {}) | {"verdict": friedman_verdict(p, scores, unit)}
        tables.insert(0, Table("friedman", "Friedman's test", pd.DataFrame([line]), places=PUBLISHED))
    return tables
