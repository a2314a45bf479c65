"""Running totals give back the use that they were summed from."""

import numpy as np
import pytest

from faultbench.data.prepare.counters import adds_up_a_flow, increments, is_counter

USE = np.random.default_rng(0).uniform(50, 150, 24 * 40)
TOTALS = {
    "lifetime": 5e6 + USE.cumsum(),
    "daily": USE.reshape(-1, 24).cumsum(axis=1).ravel(),
    "rolls over": (5e4 + USE.cumsum()) % 1e5,
}


@pytest.mark.parametrize("kind", TOTALS)
def test_a_total_is_known_and_gives_its_use(kind):
    assert is_counter(TOTALS[kind]) and adds_up_a_flow(TOTALS[kind])
    np.testing.assert_allclose(increments(TOTALS[kind]), [np.nan, *USE[1:]])


def test_loads_setpoints_and_sawteeth_are_no_totals():
    hours = np.arange(len(USE))
    for readings in (USE, 30.0 * (hours % 24 > 8), 1.0 + hours // 200, 60.0 + hours % 24, hours + USE):
        assert not is_counter(readings)


def test_a_reading_that_happens_to_rise_adds_up_no_flow():
    rows, rng = np.arange(400), np.random.default_rng(0)
    line = np.interp(rows, [0, 200, 201, 400], [0.0963, 0.0987, 0.4978, 0.5019])  # as a historian draws it
    for readings in (line.astype(np.float32), line.round(7), 20 + rows + rng.normal(0, 0.1, 400), rows**1.1):
        assert is_counter(readings) and not adds_up_a_flow(readings)


def test_a_blank_is_bridged_and_a_dropout_books_nothing():
    found = increments(np.array([500, 510, np.nan, 530, 0, 550, 560, 559]))
    np.testing.assert_array_equal(found, [np.nan, 10, np.nan, 20, np.nan, np.nan, 10, np.nan])
