"""Pearson's and Kendall's coefficients with their p-values, one line for each pair of variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.evaluation.correlation import pearson, pearson_p
from faultbench.evaluation.kendall import kendall


@dataclass(frozen=True)
class Correlations:
    pairs: Floats  # pearson, its p, kendall, its p; in the order of the upper triangle

    def table(self, names: Sequence[str]) -> pd.DataFrame:
        first, second = (np.array(names, object)[index] for index in np.triu_indices(len(names), 1))
        columns = dict(zip(("pearson", "pearson_p", "kendall", "kendall_p"), self.pairs, strict=True))
        return pd.DataFrame({"first": first, "second": second, **columns})


def correlate(values: Floats) -> Correlations:
    upper = np.triu_indices(values.shape[1], 1)
    (r, counts), (tau, tau_p) = pearson(values), kendall(values)
    return Correlations(np.array([r[upper], pearson_p(r[upper], counts[upper]), tau[upper], tau_p[upper]]))
