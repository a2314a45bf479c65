"""Simulated tensile strength of cured resin parts, made in batches."""

import numpy as np
import pandas as pd

_PARTS_IN_A_BATCH = 8
_GRADES = {"standard": 0.0, "tough": 6.0, "fast": -4.0}  # MPa


def simulate_curing(seed: int = 0, rows: int | None = None) -> pd.DataFrame:
    """Strength rises with the degree of cure and falls with overheating. Pressure and line speed do nothing.

    Each batch has a recipe and an offset of its own, so parts of one batch are more alike than others.
    """
    rng, rows = np.random.default_rng(seed), rows or 480
    batch = np.arange(rows) // _PARTS_IN_A_BATCH
    batches = batch[-1] + 1
    grade = rng.choice(list(_GRADES), batches)[batch]
    hardener, humidity = rng.uniform(22, 38, batches)[batch], rng.uniform(25, 75, batches)[batch]
    temperature, minutes = rng.uniform(110, 180, rows), np.exp(rng.uniform(np.log(5), np.log(240), rows))
    rate = np.exp((temperature - 140) / 22) / 25 * np.where(grade == "fast", 2, 1)
    cure = 1 - np.exp(-rate * minutes)
    best = (
        62 + pd.Series(grade).map(_GRADES).to_numpy() - 0.12 * (hardener - 30) ** 2 - 0.08 * (humidity - 50)
    )
    strength = 12 + best * cure - 0.012 * np.maximum(temperature - 155, 0) ** 2
    strength += rng.normal(0, 1.2, batches)[batch] + rng.normal(0, 1.5, rows)
    return pd.DataFrame(
        {
            "batch": [f"B{number + 1:03}" for number in batch],
            "grade": grade,
            "hardener_pct": hardener,
            "humidity_pct": humidity,
            "oven_c": temperature,
            "cure_min": minutes,
            "pressure_bar": rng.normal(6, 0.4, rows),
            "line_speed": rng.normal(12, 1, rows),
            "strength_mpa": strength,
        }
    ).round(1)
