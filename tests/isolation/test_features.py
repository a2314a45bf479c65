import numpy as np
import pandas as pd
import pytest

from faultbench.features.residuals import Design, RbfResidual
from faultbench.features.windows import trailing_mean, trailing_sum


@pytest.mark.parametrize("window", [1, 2, 7, 16, 45, 300])
def test_windows_equal_those_of_pandas(window):
    values = np.random.default_rng(0).normal(size=(100, 2))
    np.testing.assert_allclose(trailing_sum(values, window), pd.DataFrame(values).rolling(window, 1).sum())
    values[20:40, 0] = np.nan
    np.testing.assert_allclose(trailing_mean(values, window), pd.DataFrame(values).rolling(window, 1).mean())


def test_each_feature_is_what_its_name_says(plant, fitted):
    table = plant(0)
    model = fitted(table, True, features={"redundant": [["heat", "heat_spare"]]}, alarm={"false_alarm": 1})
    rows = model.features.transform(table[list(model.names)].to_numpy())
    features = pd.DataFrame(rows, columns=[source.name for source in model.sources])
    gap = features["heat - heat_spare"]
    expected = {
        "heat - heat_spare": table.heat - table.heat_spare,
        "flow, mean of 16": table.flow.rolling(16).mean(),
        "level, deviation of 4": table.level.rolling(4).std(),
        "heat - heat_spare, size of 16": (gap**2).rolling(16).mean() ** 0.5,
        "heat - heat_spare, swell of 64": (gap.rolling(4).mean() ** 2).rolling(64).mean() ** 0.5,
        "heat, repeats up to 3": np.log2(
            table.groupby((table.heat.diff() != 0).cumsum()).cumcount().clip(upper=2) + 1
        ),
    }
    for name, column in expected.items():
        assert features[name].corr(column) == pytest.approx(1), name


def test_the_network_learns_a_curve_and_the_filter_a_delay():
    rng = np.random.default_rng(0)
    command = rng.uniform(-2, 2, 4000)
    rows = np.column_stack([np.sin(2 * command) + np.roll(command, 2) + rng.normal(0, 0.05, 4000), command])

    def error(lags, units):
        design = Design(np.array([0]), np.array([1]), lags)
        model = RbfResidual.fit(design, rows[:3000], None, np.zeros(3000, int), units)
        return np.nanstd(model.transform(rows[3000:]))

    assert error(3, 20) < 0.08
    assert min(error(3, 0), error(0, 20)) > 0.5
