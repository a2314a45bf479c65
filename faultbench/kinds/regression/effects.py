"""Which variables a regression needs, and what each does to the prediction."""

import numpy as np
import pandas as pd

from faultbench.arrays import Floats, even_sample
from faultbench.features.encoding import owners
from faultbench.kinds.regression.model import Blend

_PREDICTIONS = 60_000  # that all splits together spend on importance
_FEWEST_ROWS, _MOST_ROWS = 8, 500  # of one split
_EFFECT_ROWS, _LEVEL_ROWS = 2000, 100
_QUANTILES = np.linspace(0.01, 0.99, 21)


def permuted_errors(blend: Blend, values: Floats, actual: Floats, donors: Floats, splits: int) -> Floats:
    """The mean squared error as it is, and then with each variable in turn drawn from the rows of `donors`.

    This is permutation importance (Breiman, Machine Learning 45, 2001), for rows x variables. The donors are
    training rows, as a slow variable may hardly vary within one held-out block.
    """
    count, rng = values.shape[1], np.random.default_rng(0)
    size = int(np.clip(_PREDICTIONS / (count * splits), _FEWEST_ROWS, _MOST_ROWS))
    rows = np.resize(even_sample(len(values), size), min(size, 2 * len(values)))
    own, drawn = (blend.inputs.apply(part) for part in (values[rows], rng.choice(donors, len(rows))))
    columns = owners(blend.inputs.variables)
    tried = (np.where(columns == variable, drawn, own) for variable in range(-1, count))
    return np.array([np.mean((blend.of_scaled(one) - actual[rows]) ** 2) for one in tried])


def effect_of(blend: Blend, values: Floats, column: int) -> pd.DataFrame:
    """The prediction against one variable, both in their own units, for rows x variables.

    A number gets its accumulated local effect (Apley and Zhu, JRSS B 82, 2020), about the mean prediction:
    each row moves only across its own twentieth of the range, so no impossible mix of correlated inputs is
    asked about. A text gets the mean prediction with each of its values.
    """
    variable, known = blend.inputs.variables[column], values[~np.isnan(values[:, column])]
    rows = known[even_sample(len(known), _LEVEL_ROWS if variable.levels else _EFFECT_ROWS)]

    def predicted_at(value: Floats | int) -> Floats:
        changed = rows.copy()
        changed[:, column] = value
        return blend.predict(changed)

    if variable.levels:
        seen = np.unique(known[:, column]).astype(int)
        points, effect = (
            np.take(variable.levels, seen),
            np.array([predicted_at(level).mean() for level in seen]),
        )
    else:
        points = np.unique(np.quantile(rows[:, column], _QUANTILES, method="nearest"))
        points = points if len(points) > 1 else np.array([known[:, column].min(), known[:, column].max()])
        cell = np.searchsorted(points, rows[:, column]).clip(1, len(points) - 1)
        rises = np.bincount(cell, predicted_at(points[cell]) - predicted_at(points[cell - 1]), len(points))
        effect = np.cumsum(rises / np.bincount(cell, minlength=len(points)).clip(1))
        effect += blend.predict(rows).mean() - np.interp(rows[:, column], points, effect).mean()
    return pd.DataFrame({"variable": variable.name, "value": points, "prediction": effect})
