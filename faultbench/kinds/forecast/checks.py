"""From a config and its data to everything that the tasks need, refusing what could not run."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from faultbench.arrays import Ints
from faultbench.config.forecast import ForecastConfig, Unit
from faultbench.config.problems import validate
from faultbench.config.tariff import Tariff
from faultbench.config.yaml_text import read_yaml
from faultbench.data.dataset import Dataset
from faultbench.data.names import match_columns
from faultbench.errors import InputError
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.billing import Load, load_of
from faultbench.kinds.forecast.clock import Clock, span_text
from faultbench.kinds.forecast.meter import Expected, read_meter
from faultbench.kinds.forecast.register import busy_level
from faultbench.kinds.forecast.series import Series
from faultbench.kinds.forecast.training import readings_needed
from faultbench.kinds.regression.experiment import require_usable_target
from faultbench.wording import quoted


@dataclass(frozen=True)
class Study:
    config: ForecastConfig  # with the tariff's content, and what was judged from the data
    data: Dataset
    series: Series
    meter: Expected  # of later exports
    known: tuple[Variable, ...]
    folds: list[Ints]  # the origins that each fit is scored on
    notes: list[str]

    @property
    def tariff(self) -> Tariff | None:
        return self.config.tariff if isinstance(self.config.tariff, Tariff) else None

    def load(self, places: Ints, values: np.ndarray) -> Load:
        return load_of(self.series, places, values, self.config.unit or "kW")


def checked(config: ForecastConfig, data: Dataset) -> Study:
    assert data.time is not None and data.target is not None
    if data.reading["hour_ending"] and not config.stamps:
        config = config.model_copy(update={"stamps": "end"})
    clock, names = Clock.of(data.time, data.utc_offsets, config, data.source), _known_names(config, data)
    values = np.column_stack([data.target, data.values[:, [data.names.index(name) for name in names]]])
    slots, expected = clock.slots(data.time, data.utc_offsets, data.source), _expected(config)
    metered = read_meter(clock, slots, values, [config.target, *names], expected, data.source)
    series, clock = metered.series, metered.series.clock
    require_usable_target(replace(data, target=series.readings), config.target)
    notes = [*data.notes, *metered.notes]
    if clock.offset == 0 and not (clock.timezone or np.any(data.utc_offsets)):
        notes.append(
            "The times are in UTC, and so are days and tariff hours. Set `timezone` to the plant's own."
        )
    # `known: []` says that none is.
    if "known" not in config.model_fields_set and (unused := data.names):
        notes.append(f"Not used: {quoted(unused)}. List under `known` any that are known in advance.")
    stamps, tariff = "end" if clock.stamps_end else "start", config.tariff
    if tariff and not config.stamps:
        notes.append(f"Each time is taken to mark the {stamps} of its interval; `stamps` changes that.")
    if isinstance(tariff, Path):
        tariff = validate(Tariff, read_yaml(tariff), str(tariff))
    filled = {"known": names, "stamps": stamps, "tariff": tariff, "unit": _unit(config)}
    config = config.model_copy(update=filled)
    known = tuple(Variable(name, data.levels.get(name, ()), is_angle=name in data.angles) for name in names)
    meter = replace(
        expected,
        register=metered.is_register,
        stamps_hold_for=(metered.is_register,),
        busy_use=busy_level(series.readings),
    )
    return Study(config, data, series, meter, known, _folds(series, config, data.source), notes)


def _expected(config: ForecastConfig) -> Expected:
    listed = config.dataset.counters
    register = bool(match_columns([config.target], listed or []))
    return Expected(
        register, not register and listed != [], (False, True) if config.stamps else (), config.counts_energy
    )


def _known_names(config: ForecastConfig, data: Dataset) -> list[str]:
    others = data.reading["not_variables"]
    for name in match_columns(config.known, [*data.names, *others]).values():
        if name in others:
            raise InputError(
                f"known: '{name}' is {others[name]}, so it is not an input. Remove it from `known`, or if it "
                "is a planned quantity, list it in dataset.variables."
            )
    return data.variables_named(config.known, "known")


def _unit(config: ForecastConfig) -> Unit | None:
    unit = config.target_unit
    if unit is None and (config.tariff or config.scenarios):
        raise InputError(
            f"Bills and scenarios need the unit of '{config.target}'. Add `unit: kWh` if a row holds the "
            "energy of its interval, or `unit: kW` if it holds the mean power."
        )
    return unit


def _folds(series: Series, config: ForecastConfig, source: str) -> list[Ints]:
    """Forecasts follow one another without overlap, and the last ends with the data."""
    clock, horizon, days = series.clock, config.horizon, config.validation.days
    needed, measured = readings_needed(series, config), np.unique(series.places)
    spare = len(series) - measured[needed] if len(measured) > needed else 0
    wanted = min(len(series) // 4, spare) if days is None else round(days * clock.day)
    count = 0 if days == 0 else max(wanted // horizon, 1)
    if len(measured) <= needed or count * horizon > spare:
        raise InputError(
            f"{source} has {span_text(len(measured) * clock.step)} of readings. With horizon {horizon:,}, it "
            f"takes {span_text(needed * clock.step)} to train on and "
            f"{span_text(count * horizon * clock.step)} more to hold out. Add data, or lower horizon or "
            "validation.days."
        )
    origins = len(series) - horizon * np.arange(count, 0, -1)
    return np.array_split(origins, min(config.validation.folds, count)) if count else []
