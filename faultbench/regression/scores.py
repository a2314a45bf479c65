"""Held-out errors, and the tables that rank models by them."""

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.evaluation.significance import friedman, friedman_verdict, wilcoxon_pairs
from faultbench.report.document import Place, Table

EVERYWHERE: tuple[Place, ...] = ("page", "terminal", "csv", "paper")


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def mae(errors: Floats) -> float:
    return float(np.mean(np.abs(errors)))


def covered(actual: Floats, lower: Floats, upper: Floats) -> float:
    return float(np.mean((lower <= actual) & (actual <= upper)))


def ranking_tables(scores: pd.DataFrame, unit: str, overlap: float = 0.0) -> list[Table]:
    """For blocks x models, where a block is one of the `unit`."""
    if min(scores.shape) < 2:
        return []
    places: tuple[Place, ...] = ("page", "csv", "paper")
    caption = f"Errors are paired over {len(scores)} {unit}. p_holm allows for the number of pairs."
    if overlap:
        caption += " The splits share rows, which makes p too small; p_overlap corrects that, and decides."
    tables = [
        Table(
            "wilcoxon", "Wilcoxon signed-rank tests", wilcoxon_pairs(scores, unit, overlap), caption, places
        )
    ]
    if scores.shape[1] > 2:
        p = friedman(scores, overlap)
        line = {"ranked_first": scores.rank(axis=1).mean().idxmin(), "p": friedman(scores)}
        line |= ({"p_overlap": p} if overlap else {}) | {"verdict": friedman_verdict(p, scores, unit)}
        tables.insert(0, Table("friedman", "Friedman's test", pd.DataFrame([line]), places=places))
    return tables


def settings_table(hyperparameters: dict[str, object]) -> Table:
    frame = pd.DataFrame(
        {"name": list(hyperparameters), "value": pd.Series(hyperparameters.values(), dtype=object)}
    )
    return Table(
        "hyperparameters", "Hyperparameters", frame, "Of the saved model, which is fitted on all rows."
    )
