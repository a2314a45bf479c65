"""Simulated 15-minute demand of a small foundry, from a known dynamic system."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

GAINS = {"furnace_t_h": 55.0, "mill_t_h": 18.0}  # lasting kW for each t/h
POLE = 0.6
_DAY = 96


def simulate_foundry(seed: int = 0, rows: int | None = None) -> pd.DataFrame:
    """Demand is a first-order response to the production plan, a base load by the calendar, and noise."""
    rng, rows = np.random.default_rng(seed), rows or 91 * _DAY
    time = pd.date_range("2024-01-01", periods=rows, freq="15min")
    plan = np.zeros((rows + 2 * _DAY, 2))
    for day in range(rows // _DAY + 1):
        if rng.random() < (0.93, 0.4, 0.0)[max(day % 7 - 4, 0)]:  # weekday, Saturday, Sunday
            for column, (earliest, rates) in enumerate([(8, (3, 4, 5, 6)), (10, (4, 6, 8))]):
                start = day * _DAY + 4 * earliest + rng.integers(12)
                plan[start : start + rng.integers(24, 40), column] = rng.choice(rates)
    plan = plan[:rows]
    production = lfilter([1 - POLE], [1, -POLE], plan @ list(GAINS.values()))
    base = 60 + 35 * ((time.hour >= 7) & (time.hour < 19) & (time.day_of_week < 5))
    drift = lfilter([1], [1, -0.95], rng.normal(0, 2, rows))
    noise = rng.normal(0, 1, rows) * (2 + 0.03 * production)
    columns = dict(zip(GAINS, plan.T.astype(int), strict=True))
    demand = (base + production + drift + noise).round(1)
    return pd.DataFrame({"time": time.strftime("%Y-%m-%d %H:%M"), **columns, "demand_kw": demand})
