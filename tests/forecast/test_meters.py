"""One simulated meter, exported in many ways, gives one bill and one forecast."""

import numpy as np
import pandas as pd
import pytest

from faultbench.kinds.forecast.clock import Clock
from faultbench.kinds.forecast.meter import Expected, read_meter

TARIFF = {"energy": {"price": 0.1}, "time_of_use": [{"name": "day", "price": 0.3, "hours": "08:00-17:00"}]}
SETTINGS = {"timezone": "Europe/Berlin", "tariff": TARIFF, "model": "linear", "validation": {"days": 0}}


def meter(start="2025-01-06", days=40, step="h"):
    time = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, tz="Europe/Berlin")[
        :-1
    ]
    working = (time.hour >= 8) & (time.hour < 17) & (time.day_of_week < 5)
    return time, 100 + 200 * working + np.random.default_rng(0).normal(0, 4, len(time))


def exports(time, use):
    wall, ends = time.tz_localize(None), time + (time[1] - time[0])
    columns = {
        "plain": (wall, use),
        "utc": (time.tz_convert("UTC").strftime("%Y-%m-%dT%H:%M:%SZ"), use),
        "abroad": (time.tz_convert("America/New_York"), use),
        "daily": (ends, pd.Series(use).groupby(wall.date).cumsum()),
        "daily, stamped at the start": (wall, pd.Series(use).groupby(wall.date).cumsum()),
        "monthly": (ends, pd.Series(use).groupby(wall.month).cumsum()),
        "lifetime": (ends.insert(0, time[0]), 7e6 + np.append(0, use).cumsum()),
        "rolls over": (ends.insert(0, time[0]), (5e4 + np.append(0, use).cumsum()) % 1e5),
    }
    return {name: pd.DataFrame({"time": at, "kWh": kwh}) for name, (at, kwh) in columns.items()}


def cost(time, use):
    return np.sum(use * np.where((time.hour >= 8) & (time.hour < 17), 0.3, 0.1))


def billed(run, table, dataset=None, **blocks):
    ran = run(table, {"target": "kWh", **(dataset or {})}, **SETTINGS | blocks)
    return sum(bill["total"] for bill in ran.result("model")["bills"]), " ".join((ran.out + ran.err).split())


def test_every_export_gives_the_same_forecast_and_bill_in_predict(run, predict):
    tables = exports(*meter())
    billed(run, tables["plain"])
    forecast, bill = predict(tables.pop("plain")), pd.read_csv("new/bills.csv")
    for table in tables.values():
        np.testing.assert_allclose(predict(table)["prediction"], forecast["prediction"], rtol=1e-6)
        pd.testing.assert_frame_equal(pd.read_csv("new/bills.csv"), bill)


@pytest.mark.parametrize(
    ("export", "start", "step"),
    [("utc", "2025-03-10", "h"), ("daily", "2025-01-06", "h"), ("daily", "2025-10-10", "15min"),
     ("daily", "2025-03-10", "h"), ("lifetime", "2025-10-10", "15min")],
)  # fmt: skip
def test_run_bills_what_was_used(run, export, start, step):
    time, use = meter(start, 24, step)
    total, said = billed(run, exports(time, use)[export], utc=True)  # a written offset counts only once
    assert "no reading" not in said  # nor for the hour that a clock change skips
    assert total == pytest.approx(cost(time, use), abs=0.02)


def test_hours_1_to_24_end_their_intervals(run):
    time, use = (part[5:-5] for part in meter(days=24))
    table = pd.DataFrame({"time": time.strftime("%m/%d/%Y"), "Hour Ending": time.hour + 1, "kWh": use})
    assert billed(run, table)[0] == pytest.approx(cost(time, use), abs=0.02)


def test_a_coarser_step_adds_energy_up(run):
    time, use = meter(days=24, step="15min")
    total, _ = billed(run, exports(time, use)["plain"], {"every": "1h"})
    assert total == pytest.approx(cost(time, use), abs=0.02)


def test_codes_and_impossible_readings_are_named_gaps_and_a_real_peak_is_billed(run):
    time, use = meter()
    use[500:503] = 900
    wrong = use.copy()
    wrong[100:300], wrong[600], wrong[700:704], wrong[800:830] = -9999, 612345.7, 7e5 + np.arange(4), 65535
    total, said = billed(run, exports(time, wrong)["plain"])
    assert total == pytest.approx(cost(time, use * (wrong == use)), abs=0.02)
    assert "-9999 at 2025-01-10 04:00 and 199 more" in said and "612345.7 at 2025-01-31 00:00" in said


def series_of(readings, **expected):
    slots = np.arange(1, len(readings) + 1)
    return read_meter(Clock(3600), slots, readings[:, None], ["kWh"], Expected(**expected), "meter").series


@pytest.mark.parametrize("export", ["lifetime", "daily"])
@pytest.mark.parametrize("cell", [np.nan, 0, -9999, 99999999])
def test_a_register_bridges_lost_readings(export, cell):
    time, use = meter()
    readings = exports(time, use)[export]["kWh"].to_numpy(copy=True)
    readings[222:228] = cell
    series = series_of(readings)
    assert len(series.readings) == len(use) - 7
    assert series.billed[1].sum() == pytest.approx(use.sum())


def test_registers_that_seldom_move_or_that_run_backward():
    use = meter()[1][:936]
    seldom = use * (np.arange(936) % 72 // 3 == 4)
    daily, net = seldom.reshape(-1, 24).cumsum(axis=1).ravel(), use - 102
    for total, of in ((5e6 + seldom.cumsum(), seldom), (daily, seldom), (5e6 + net.cumsum(), net)):
        assert series_of(total).billed[1].sum() == pytest.approx(of[1:].sum())


def test_a_new_meter_books_nothing_for_its_first_reading():
    use = meter()[1]
    readings = np.append(7e6 + use[:500].cumsum(), 2e5 + use[500:].cumsum())
    assert series_of(readings).billed[1].sum() == pytest.approx(use.sum() - use[0] - use[500])


def test_odd_loads_that_are_real_are_kept():
    use, hours = meter(days=200)[1], np.arange(4799)
    rare_runs = np.where((hours > 900) & (hours < 930), use, use / 1000)
    moved = use / 1000 + 5000 * (hours > 2000) + 1
    for readings in (
        rare_runs,
        moved,
        use - 110,
        -use,
        np.where(use > 200, 99.0, 5.0),
        use * (hours % 168 == 9),
    ):
        np.testing.assert_array_equal(series_of(readings).readings, readings)
    ramp = 1.0 + hours % 24
    np.testing.assert_array_equal(series_of(ramp, may_differ=False).readings, ramp)


def solar_site(days=40):
    """Net use in each hour: a works under a solar roof, which exports on bright days."""
    rng, hours = np.random.default_rng(1), np.arange(24 * days)
    sun = np.maximum(np.sin((hours % 24 - 6) / 12 * np.pi), 0) * rng.uniform(0.2, 1, days).repeat(24)
    return meter(days=days)[1] - 500 * sun


@pytest.mark.parametrize("hours", [24, 24 * 30])
def test_a_net_register_that_restarts(hours):
    use = solar_site()
    readings = pd.Series(use).groupby(np.arange(len(use)) // hours).cumsum().to_numpy(copy=True)
    np.testing.assert_allclose(series_of(readings, is_energy=True).readings, use)
    readings[222:228] = -9999
    assert series_of(readings, is_energy=True).billed[1].sum() == pytest.approx(use.sum())
    np.testing.assert_array_equal(series_of(use, is_energy=True).readings, use)


def coarse(use, readings_a_day):
    time = pd.date_range("2025-01-06", periods=len(use) + 1, freq="h")[:: 24 // readings_a_day][1:]
    return pd.DataFrame({"time": time, "kWh": use.reshape(len(time), -1).sum(axis=1)})


@pytest.mark.parametrize(
    ("use", "readings_a_day", "restarts"),
    [(meter()[1], 4, True), (meter()[1], 2, True), (solar_site(), 3, True),
     (meter()[1] * (np.arange(960) % 100 == 9), 24, False)],
)  # fmt: skip
def test_what_may_be_a_register_is_asked_about_and_then_billed(run, predict, use, readings_a_day, restarts):
    plain = coarse(use, readings_a_day)
    days = plain.index // readings_a_day * restarts
    table = plain.assign(kWh=plain["kWh"].groupby(days).cumsum() + (0 if restarts else 5e6))
    settings = {"tariff": {"energy": {"price": 1}}, "horizon": readings_a_day}
    asked = run(table, {"target": "kWh"}, **SETTINGS | settings)
    assert asked.status != 0 and "dataset.counters" in asked.err
    assert billed(run, table, {"counters": ["kWh"]}, **settings)[0] == pytest.approx(use.sum(), abs=0.02)


def test_training_settles_a_doubt_about_later_readings():
    use = meter()[1] * (np.arange(960) % 100 == 9)
    trained = {"register": True, "is_energy": True, "busy_use": 300}
    for readings in (use, 5e6 + use.cumsum()):
        assert series_of(readings, **trained).billed[1].sum() == pytest.approx(use.sum())
    assert not series_of(np.full(960, 5e6), **trained).readings.any()
