"""The default search with labelled faults, and its whole command, beside scikit-learn's forward selection."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks.common import COMMAND, config, show
from benchmarks.labelled import dataset, forward_svc
from benchmarks.search_speed import seconds
from faultbench.kinds.detection.selection import selection_for
from faultbench.selection.brier import load_loops


def overlapping(rows, variables, seed=0):
    """Correlated readings, of which four move a fifth of the rows towards a fault."""
    rng = np.random.default_rng(seed)
    values = (
        rng.normal(size=(rows, variables)) + 0.7 * rng.normal(size=(rows, 5))[:, np.arange(variables) % 5]
    )
    risk = (
        values[:, 3] - values[:, 11] + 0.5 * values[:, 17] ** 2 + 0.7 * values[:, 24] + rng.normal(size=rows)
    )
    return dataset(values, risk > np.quantile(risk, 0.8))


def _whole_command(data):
    with TemporaryDirectory() as folder:
        pd.DataFrame(data.values, columns=data.names).assign(fault=data.is_fault * 1).to_csv(
            Path(folder, "rows.csv"), index=False
        )
        Path(folder, "run.yaml").write_text("dataset: {path: rows.csv, label: fault, normal: 0}")
        before = sum(os.times()[2:4])  # the processor time of child processes
        subprocess.run(
            [*COMMAND, "run", "run.yaml", "--jobs", "1"], cwd=folder, check=True, capture_output=True
        )
        return sum(os.times()[2:4]) - before


def default_search():
    load_loops()
    lines = []
    for rows, variables in ((500, 30), (2000, 40)):
        data = overlapping(rows, variables)

        def search(data=data):
            selection = selection_for(data, config())
            selection.search(selection.objective())

        scaled, (selector, _) = StandardScaler().fit_transform(data.values), forward_svc(4)
        ours, peer = seconds(search, 3), seconds(lambda s=selector, x=scaled, y=data.is_fault: s.fit(x, y))
        line = {
            "data": f"{rows} x {variables}",
            "search, s": ours,
            "forward SVC, s": peer,
            "times faster": peer / ours,
        }
        lines.append(line | {"whole command, s": _whole_command(data)})
    show("The default search, with its scaling, against scikit-learn's forward selection of four", lines)


TABLES = (default_search,)
