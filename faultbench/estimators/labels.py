"""Which rows of a scikit-learn target are faults."""

from typing import Any

import numpy as np

from faultbench.arrays import Bools


def normal_labels(y: np.ndarray, normal: Any) -> list[Any]:
    """As given; or 1 among -1 and 1, as for scikit-learn's outlier detectors; or else the smallest number."""
    labels = np.unique(y).tolist()
    if normal is not None:
        given = np.atleast_1d(normal).tolist()
        if not set(given) & set(labels):
            raise ValueError(f"normal={normal!r} is not in y, whose labels are {labels[:12]}.")
        return given
    if len(labels) > 1 and isinstance(labels[0], str):
        raise ValueError(
            f"y holds the labels {labels[:12]}; say which is normal, as in normal={labels[0]!r}."
        )
    return [1] if labels == [-1, 1] else labels[:1]


def faults_in(y: Any, normal: list[Any]) -> Bools:
    return ~np.isin(np.ravel(y), normal)
