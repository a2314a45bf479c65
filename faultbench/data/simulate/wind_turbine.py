"""Runs of the simulated wind turbine: its wind, its noise and its faults."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from faultbench.arrays import Floats
from faultbench.data.prepare.row_labels import NORMAL
from faultbench.data.simulate.turbine_faults import (
    BENCHMARK,
    Fault,
    parse_fault,
    require_schedule,
    scattered,
)
from faultbench.data.simulate.turbine_loop import PARAMETERS, REFERENCES, SENSORS, STEP, run_loop
from faultbench.errors import InputError

COLUMNS = (*SENSORS, *REFERENCES)
DURATION = 4400.0
# Mean speeds, evenly spread over a run: partial load, then full load where the pitch faults fall.
_SWEEP = (6, 8, 9, 11, 13, 17, 19, 18, 18, 17, 14, 12)
_SWEEP_JITTER = 1.0  # m/s, either way
_GUST_TIME = 10.0  # s, the correlation time of the turbulence
_CUT_IN, _FULL_LOAD_WIND, _CUT_OUT = 3, 15, 25
_DECIMALS = 5
# The built-in training set: short faults, many times over, in winds that go up and down.
_TRAINING_RUNS, _TRAINING_DURATION, _TRAINING_FAULTS = 3, 2000.0, (15.0, 3)  # their seconds, and how many
# More onsets show a sensor stuck near the true pitch, and fault 6 early. 7 and 9 need time to show at all.
_TRAINING_EXCEPTIONS = {"1": (15.0, 5), "3": (15.0, 6), "6": (15.0, 7), "7": (60.0, 2), "9": (60.0, 3)}
_TRAINING_WIND = (5, 9, 13, 17, 24, 19, 16, 22, 16, 12, 7)
_TRAINING_SEED = 2**40  # far from any seed that a user will give to `simulate`


@dataclass(frozen=True)
class Scenario:
    duration: float = DURATION
    faults: tuple[Fault, ...] = BENCHMARK
    wind: tuple[float, ...] | None = None  # mean speeds; by default a sweep that differs with the seed
    turbulence: float = 0.12
    noise: float = 1.0  # a multiple of the benchmark's noise deviations
    random_times: bool = False

    @classmethod
    def from_options(
        cls,
        duration: float,
        faults: list[str],
        wind: str | None,
        turbulence: float,
        noise: float,
        random_times: bool,
    ) -> Self:
        """With no faults given, a shorter or longer run has the benchmark's nine, with their times scaled."""
        if not np.isfinite([duration, turbulence, noise]).all():
            raise InputError("--duration, --turbulence and --noise must be numbers.")
        scale = duration / DURATION
        nine = tuple(
            replace(f, start=round(f.start * scale, 2), end=round(f.end * scale, 2)) for f in BENCHMARK
        )
        chosen = tuple(parse_fault(text) for text in faults if text != "none") if faults else nine
        return cls(duration, chosen, None if wind is None else _speeds(wind), turbulence, noise, random_times)


@dataclass(frozen=True)
class Run:
    table: pd.DataFrame  # time, the columns, and the label `fault`
    faults: tuple[Fault, ...]
    misreading: Floats  # the most that a fault changes any sensor's reading by, in noise deviations


def simulate(scenario: Scenario, seed: int) -> Run:
    weather, sensors, schedule = np.random.default_rng(seed).spawn(3)
    time = np.round(np.arange(round(scenario.duration / STEP)) * STEP, 2)
    knots = scenario.wind or _SWEEP + weather.uniform(-_SWEEP_JITTER, _SWEEP_JITTER, len(_SWEEP))
    mean_wind = np.interp(time, np.linspace(0, scenario.duration, len(knots)), knots)
    wind = np.maximum(mean_wind * (1 + scenario.turbulence * _gusts(len(time), weather)), 0.5)
    faults = scenario.faults
    if scenario.random_times:
        faults = scattered(faults, mean_wind >= _FULL_LOAD_WIND, STEP, schedule)
    require_schedule(faults, scenario.duration)

    deviations = np.sqrt(list(SENSORS.values()))
    noise = sensors.standard_normal((len(time), len(SENSORS))) * (scenario.noise * deviations)
    plant = np.tile(list(PARAMETERS.values()), (len(time), 1))
    gain, added, codes = np.ones(noise.shape), noise.copy(), np.zeros(len(time), np.int64)
    labels = list(dict.fromkeys([NORMAL, *(fault.label for fault in faults)]))
    for fault in faults:
        during = slice(*np.searchsorted(time, [fault.start, fault.end]))
        strength = fault.strength(time[during])
        codes[during] = labels.index(fault.label) * (strength > 0)
        _inject(fault, strength, plant[during], gain[during], added[during])

    true, references = np.empty(noise.shape), np.empty((len(time), len(REFERENCES)))
    run_loop(wind, plant, gain, added, true, references)
    readings = gain * true + added
    table = pd.DataFrame(np.hstack([readings, references]).round(_DECIMALS), columns=COLUMNS)
    table.insert(0, "time", time)
    table["fault"] = pd.Categorical.from_codes(codes, labels)
    return Run(table, faults, (np.abs(readings - true - noise) / deviations).max(axis=1))


def training_table() -> pd.DataFrame:
    """The runs behind `builtin: wind_turbine`, told apart by the column `run`."""
    faults: tuple[Fault, ...] = ()
    for fault in BENCHMARK:
        seconds, count = _TRAINING_EXCEPTIONS.get(fault.label, _TRAINING_FAULTS)
        faults += (replace(fault, start=0, end=seconds),) * count
    scenario = Scenario(_TRAINING_DURATION, faults, _TRAINING_WIND, random_times=True)
    runs = [
        simulate(scenario, _TRAINING_SEED + run).table.assign(run=run + 1) for run in range(_TRAINING_RUNS)
    ]
    return pd.concat(runs, ignore_index=True)


def _speeds(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        speeds = tuple(map(float, text.split(",")))
        if all(_CUT_IN <= speed <= _CUT_OUT for speed in speeds):
            return speeds
    raise InputError(
        f"--wind {text}: give mean speeds from {_CUT_IN} to {_CUT_OUT} m/s, such as 16 or 8,20,12."
    )


def _gusts(samples: int, rng: np.random.Generator) -> Floats:
    """First-order noise that starts at 0 and settles to unit variance."""
    kept = np.exp(-STEP / _GUST_TIME)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(samples))


def _inject(fault: Fault, strength: Floats, plant: Floats, gain: Floats, added: Floats) -> None:
    for change in fault.changes:
        if change.mode == "set":
            column = list(PARAMETERS).index(change.target)
            plant[:, column] += strength * (change.value - plant[:, column])
            continue
        column = list(SENSORS).index(change.target)
        if change.mode == "scaled":
            gain[:, column] += strength * (change.value - 1)
        elif change.mode == "offset":
            added[:, column] += strength * change.value
        else:  # a stuck sensor loses its noise too
            gain[:, column] = 1 - strength
            added[:, column] = (1 - strength) * added[:, column] + strength * change.value
