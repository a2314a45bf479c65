"""Bills worked by hand, a known system, and load that is moved."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import dlsim

from faultbench.config.tariff import Tariff
from faultbench.kinds.forecast.billing import Load, bills
from faultbench.kinds.forecast.scenarios import capped, identify

TARIFF = {
    "fixed": 100,
    "energy": {"price": 0.1, "contracted": 54_000, "additional_price": 0.3},
    "demand": {"price": 5, "contracted": 300, "additional_price": 20},
    "time_of_use": [
        {"name": "peak", "price": 0.2, "hours": "18:00-20:00", "days": ["Monday", "tue"]},
        {"name": "night", "price": 0.05, "hours": "22:00-06:00"},
        {"name": "winter", "price": 9, "months": [12, 1]},
    ],
}


def april(minutes=15):
    """100 kW, except at noon on the 3rd: a quarter of an hour at 500 kW, and an hour off to make up."""
    starts = pd.date_range("2024-04-01", "2024-05-01", freq=f"{minutes}min", inclusive="left")
    kw = pd.Series(100.0, starts)
    kw["2024-04-03 12:00":"2024-04-03 12:14"] = 500
    kw["2024-04-03 12:15":"2024-04-03 13:14"] = 0
    return Load(starts.to_numpy(), kw.to_numpy(), minutes / 60)


def bill(load, **changes):
    return bills(Tariff.model_validate(TARIFF | changes), load).iloc[0].to_dict()


@pytest.mark.parametrize("minutes", [15, 5])
def test_bill_worked_by_hand(minutes):
    # April 2024 has 720 hours and ten Mondays and Tuesdays: 20 h of peak, 240 h of night, 460 h besides.
    # At base prices 2,000 x 0.2 + 24,000 x 0.05 + 46,000 x 0.1 = 6,200, of which 54 / 72 is in the contract.
    assert bill(april(minutes)) == {
        "month": "2024-04",
        "covered": 1,
        "energy_kwh": 72_000,
        "peak_kw": 500,
        "energy_base": 4650,
        "energy_additional": 5400,  # 18,000 x 0.3
        "demand_base": 1500,  # 300 x 5
        "demand_additional": 4000,  # 200 x 20
        "fixed": 100,
        "total": 15_650,
    }


def test_demand_rules():
    demand = TARIFF["demand"]
    assert bill(april(), demand=demand | {"periods": "peak"})["demand_base"] == 100 * 5
    assert bill(april(), demand=demand | {"periods": "peak", "take_or_pay": True})["demand_base"] == 300 * 5
    assert bill(april(), demand=demand | {"minutes": 30})["peak_kw"] == 250


def test_a_daily_reading_is_spread_over_the_periods():
    monday = Load(np.array(["2024-04-01"], "datetime64[s]"), np.array([10.0]), 24)
    assert bill(monday)["energy_base"] == pytest.approx(20 * 0.2 + 80 * 0.05 + 140 * 0.1)


def test_identification_recovers_a_noisy_second_order_system():
    rng, rows, week = np.random.default_rng(0), 6000, 168
    daytime = np.arange(rows) % 24 > 8
    inputs = np.repeat(rng.uniform(0, 5, (rows // 6, 2)), 6, axis=0) + 3 * daytime[:, None]
    inputs[0] = 0
    denominator, numerators = [1, -1.2, 0.45], [[2.0, 1.0, 0.0], [0.0, 0.0, 1.5]]
    demand = sum(
        dlsim((np.trim_zeros(taps, "f"), denominator, 1), column)[1][:, 0]
        for taps, column in zip(numerators, inputs.T, strict=True)
    )
    demand += 50 + 40 * daytime + rng.normal(0, 4, rows)  # a base load that moves with production
    demand[1000:1100] = np.nan
    plant = identify(inputs, demand, np.arange(rows) % week)
    np.testing.assert_allclose(plant.denominator, denominator, atol=0.03)
    np.testing.assert_allclose(plant.numerators, numerators, atol=0.2)
    np.testing.assert_allclose(plant.gains, [12, 6], rtol=0.02)


def test_load_goes_later_then_earlier_and_else_stays():
    load = np.array([0.0, 8, 20, 7, 9, 0])
    assert capped(load, np.arange(6), 10, reach=2).tolist() == [4, 10, 10, 10, 10, 0]
    assert capped(load, np.arange(6), 10, reach=1).tolist() == [0, 10, 15, 10, 9, 0]
    assert capped(load, np.array([0, 1, 2, 50, 51, 52]), 10, reach=2).tolist() == [8, 10, 10, 7, 9, 0]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.floats(0, 1000), min_size=1, max_size=40), st.floats(1, 1000), st.integers(0, 50))
def test_shifting_conserves_energy(values, cap, reach):
    load = np.array(values)
    moved = capped(load, np.arange(len(load)), cap, reach)
    assert moved.sum() == pytest.approx(load.sum())
    assert (moved <= np.maximum(load, cap) + 1e-9).all()
    if reach >= len(load) and load.mean() <= cap:
        assert moved.max() <= cap + 1e-9
