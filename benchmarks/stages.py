"""The other optimizers and the stages around the search, small and large."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.common import THESIS, config, show, simulated
from benchmarks.search_speed import searched, seconds
from faultbench.evaluation.correlation import correlate
from faultbench.kinds.detection.grid import denoising_variants


def optimizers():
    lines = []
    for name in ("ga", "bpso", "gbpso", "auto", "exact"):
        line = {"optimizer": name}
        for rows, variables in ((218, 36), (2000, 50)):
            if name != "exact" or rows < 1000:
                line[f"{rows} x {variables}, s"] = searched(
                    simulated(rows, variables), config(optimizer=name, **THESIS)
                )[0]
        lines.append(line)
    show("One SVDD search on the thesis's grid", lines)


def preparation():
    lines, denoise = [], config(denoise={"level": 10}).denoise
    correlate(np.eye(3))  # imports SciPy
    for rows, variables in ((218, 36), (1500, 600), (50_000, 50)):
        values = np.random.default_rng(0).normal(size=(rows, variables))
        sample = np.linspace(0, rows - 1, min(rows, 2000)).astype(int)
        one_pair = seconds(partial(stats.kendalltau, values[:, 0], values[:, 1]), repeats=5)
        lines.append(
            {
                "data": f"{rows} x {variables}",
                "denoising at every depth, s": seconds(
                    partial(denoising_variants, denoise, values, None, sample, True)
                ),
                "Pearson and Kendall, s": seconds(partial(correlate, values)),
                "SciPy's Kendall, one pair times all, s": one_pair * variables * (variables - 1) / 2,
            }
        )
    show("Denoising and correlations", lines)


def genetic_opt():
    """sklearn-genetic-opt is no dependency; install it to get this table."""
    try:
        from sklearn_genetic import GAFeatureSelectionCV
    except ImportError:
        print("sklearn-genetic-opt is not installed, so its table is left out.\n")
        return
    from sklearn.model_selection import StratifiedKFold
    from sklearn.svm import SVC

    data = simulated(218, 36)
    rows = pd.DataFrame(stats.zscore(data.values))
    # Its default scheme breeds two children for each member, so 25 members spend 50 evaluations a generation.
    peer = GAFeatureSelectionCV(
        SVC(class_weight="balanced"),
        cv=StratifiedKFold(10),
        scoring="balanced_accuracy",
        population_size=25,
        generations=80,
        verbose=False,
        n_jobs=1,
    )
    theirs, ours = (
        seconds(partial(peer.fit, rows, data.is_fault)),
        searched(data, config(optimizer="ga", **THESIS))[0],
    )
    show(
        "A genetic search of 4,000 evaluations, 218 x 36",
        [{"ga, s": ours, "sklearn-genetic-opt, s": theirs, "ratio": theirs / ours}],
    )


TABLES = (optimizers, preparation, genetic_opt)
