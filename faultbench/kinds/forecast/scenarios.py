"""What the recorded period would have cost with another schedule, or under a cap, by an identified model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from faultbench.arrays import Floats, Ints
from faultbench.config.forecast import Scenario
from faultbench.data.names import require_columns
from faultbench.errors import InputError
from faultbench.kinds.forecast.billing import Load, bills
from faultbench.kinds.forecast.checks import Study
from faultbench.kinds.forecast.rows import read_plan
from faultbench.kinds.forecast.series import Series
from faultbench.wording import quoted

_ORDERS = (0, 1, 2)
_TAPS = 3  # an input acts at once, or one or two steps later
_LARGEST_REFLECTION = 0.995
_LEAST_OWN_VARIANCE = 0.01
RECORDED = "as recorded"


@dataclass(frozen=True)
class Plant:
    denominator: Floats  # A, which starts with 1
    numerators: Floats  # inputs x taps
    has_profile: bool  # False when the base load had to be taken as constant
    r2: float  # of the simulation, on the rows that it was fitted to

    @property
    def gains(self) -> Floats:
        """The lasting change in demand for one more unit of each input."""
        return self.numerators.sum(axis=1) / self.denominator.sum()

    def response(self, inputs: Floats) -> Floats:
        """The part of demand that the inputs cause."""
        return _regressors(inputs, self.denominator) @ self.numerators.ravel()


def identify(inputs: Floats, demand: Floats, time_of_week: Ints) -> Plant:
    """An output-error model, y(t) = sum_j [B_j(q) / A(q)] u_j(t) + base(time of week) + noise.

    It minimises the error of a free simulation, as least squares on past readings would be biased by their
    noise (Ljung, System Identification, 1999). BIC chooses the order. `inputs` is places x inputs, without
    blanks; `demand` is NaN in gaps.
    """
    seen = ~np.isnan(demand)

    def centred(values: Floats, groups: Ints) -> Floats:
        counts = np.maximum(np.bincount(groups), 1)
        return np.column_stack([v - (np.bincount(groups, v) / counts)[groups] for v in values.T])

    # Lighting and heating follow the calendar as production does, and must not be put down to it. They can
    # be told apart only if each input sometimes departs from its weekly routine.
    own_variance = centred(inputs[seen], time_of_week[seen]).var(axis=0)
    has_profile = bool(np.all(own_variance >= _LEAST_OWN_VARIANCE * inputs[seen].var(axis=0)))
    groups = time_of_week[seen] * has_profile
    actual = centred(demand[seen, None], groups)[:, 0]

    def solve(reflections: Floats) -> tuple[Floats, Floats]:
        """For given poles, the rest is linear."""
        regressors = centred(_regressors(inputs, _stable(reflections))[seen], groups)
        norms = np.linalg.norm(regressors, axis=0) + np.finfo(float).tiny
        taps = np.linalg.lstsq(regressors / norms, actual)[0] / norms
        return taps, actual - regressors @ taps

    candidates, size = [np.empty(0)], np.linalg.norm(actual) or 1.0
    for order in _ORDERS[1:]:
        start = np.append(candidates[-1], 0.5 if order == 1 else 0.0)
        limits = (-_LARGEST_REFLECTION, _LARGEST_REFLECTION)
        candidates.append(least_squares(lambda k: solve(k)[1] / size, start, bounds=limits, max_nfev=30).x)

    def bic(reflections: Floats) -> float:
        squares = np.sum(solve(reflections)[1] ** 2) + 1e-12 * size**2
        return float(len(actual) * np.log(squares) + len(reflections) * np.log(len(actual)))

    best = min(candidates, key=bic)
    taps, errors = solve(best)
    return Plant(
        _stable(best), taps.reshape(-1, _TAPS), has_profile, float(1 - errors.var() / demand[seen].var())
    )


def _stable(reflections: Floats) -> Floats:
    """Levinson's recursion: coefficients inside (-1, 1) give exactly the stable polynomials."""
    polynomial = np.ones(1)
    for reflection in reflections:
        padded = np.append(polynomial, 0)
        polynomial = padded - reflection * padded[::-1]
    return polynomial


def _regressors(inputs: Floats, denominator: Floats) -> Floats:
    """Each input through 1 / A, at each delay. The plant is taken to be at rest on the first inputs."""
    from scipy.signal import lfilter, lfilter_zi  # slow to import, and most runs identify nothing

    filtered = np.pad(inputs, [(_TAPS - 1, 0), (0, 0)], mode="edge")
    if len(denominator) > 1:
        at_rest = np.outer(lfilter_zi([1.0], denominator), inputs[0])
        filtered = lfilter([1.0], denominator, filtered, axis=0, zi=at_rest)[0]
    delayed = [filtered[_TAPS - 1 - tap : len(filtered) - tap] for tap in range(_TAPS)]
    return np.stack(delayed, axis=-1).reshape(len(inputs), -1)


@dataclass(frozen=True)
class Savings:
    table: pd.DataFrame
    loads: list[tuple[str, Load]]  # the recorded one first
    notes: list[str]


class Scenarios:
    """Its constructor raises InputError for a scenario that could not be simulated."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._columns = [at for at, variable in enumerate(study.known) if not variable.levels]
        self.input_names = [study.known[at].name for at in self._columns]
        self._inputs = self._numbers(study.series)
        self._changed = [self._changed_inputs(scenario) for scenario in study.config.scenarios]

    @property
    def identification(self) -> tuple[Floats, Floats, np.ndarray] | None:
        """The arguments of `identify`, if any scenario changes the inputs."""
        series = self._study.series
        if all(changed is None for changed in self._changed):
            return None
        return self._inputs, series.demand, np.arange(len(series)) % series.clock.week

    def savings(self, plant: Plant | None) -> Savings:
        study, series, notes = self._study, self._study.series, []
        places, recorded = series.billed
        loads = [(RECORDED, study.load(places, recorded))]
        for scenario, changed in zip(study.config.scenarios, self._changed, strict=True):
            readings = recorded
            if plant and changed is not None:
                # Only the difference is simulated, so what the model cannot explain stays in the peaks.
                change = plant.response(changed) - plant.response(self._inputs)
                readings = readings + change.take(places, mode="clip")
                readings = np.maximum(readings, 0) if series.readings.min() >= 0 else readings
            load = study.load(places, readings)
            if cap := scenario.peak_cap:
                kw = capped(load.kw, places, cap, int(scenario.within_hours / load.hours + 1e-9))
                load = Load(load.starts, kw, load.hours)
                if over := int(np.sum(kw > cap * (1 + 1e-9))):
                    notes.append(
                        f"'{scenario.name}': {over:,} intervals stay above {cap:g} kW, as there is no room "
                        f"for their load within {scenario.within_hours:g} hours."
                    )
            loads.append((scenario.name, load))
        if plant and not plant.has_profile:
            notes.append(
                "An input keeps the same routine every week, so its effect cannot be told from other load "
                "that follows the calendar. The scenarios put all such load down to the inputs."
            )
        return Savings(self._table(loads), loads, notes)

    def _table(self, loads: list[tuple[str, Load]]) -> pd.DataFrame:
        table = pd.DataFrame(
            {"scenario": name, "energy_kwh": load.kwh.sum(), "peak_kw": load.kw.max()} for name, load in loads
        )
        if tariff := self._study.tariff:
            table["cost"] = [bills(tariff, load)["total"].sum() for _, load in loads]
        for column in table.columns[1:]:
            table[f"{column}_change"] = table[column] - table[column][0]
        numbers = table.columns[1:]
        table[numbers] = table[numbers].round(2) + 0.0  # which also turns -0 into 0
        return table

    def _numbers(self, series: Series) -> Floats:
        return (
            pd.DataFrame(series.held_inputs(len(series))[:, self._columns]).bfill().to_numpy(float, copy=True)
        )

    def _changed_inputs(self, scenario: Scenario) -> Floats | None:
        if not (scenario.plan or scenario.schedule):
            return None
        where, series = f"scenario '{scenario.name}'", self._study.series
        if not self.input_names:
            raise InputError(
                f"{where} changes the schedule, so `known` must list the numeric production inputs."
            )
        inputs = self._numbers(self._planned(scenario) if scenario.plan else series)
        names = require_columns(list(scenario.schedule), self.input_names, f"{where}: `known`")
        for name, change in zip(names, scenario.schedule.values(), strict=True):
            column, steps = inputs[:, self.input_names.index(name)], change.shift_hours / series.clock.hours
            whole, part = int(steps // 1), steps % 1
            # What leaves one end of the record comes in at the other, so that production is kept.
            column[:] = change.scale * (
                (1 - part) * np.roll(column, whole) + part * np.roll(column, whole + 1)
            )
        touched = (inputs != self._inputs).any(axis=0) & (np.ptp(self._inputs, axis=0) == 0)
        if touched.any():
            constant = quoted(np.array(self.input_names)[touched].tolist())
            raise InputError(
                f"{where}: {constant} never varies in the data, so its effect is unknown. Leave it out."
            )
        return inputs

    def _planned(self, scenario: Scenario) -> Series:
        study = self._study
        assert scenario.plan
        spec = study.config.dataset.model_copy(update={"by": None})
        plan = read_plan(scenario.plan, spec, study.data.conventions, study.known).slotted(
            study.series.clock, study.known
        )
        if not np.isin(plan.slots, study.series.first + study.series.places).any():
            raise InputError(
                f"{scenario.plan} has no time that is in {study.data.source}. A scenario replays the "
                "recorded period; to forecast a future plan, use `faultbench predict --plan`."
            )
        return study.series.with_known(plan.slots, plan.values)


def capped(load: Floats, places: Ints, cap: float, reach: int) -> Floats:
    """Load above the cap goes to the first room within `reach` places later, or else earlier.

    What finds no room stays where it is, so the cap may still be exceeded.
    """
    load = load.copy()
    for later in (True, False):
        for at in np.flatnonzero(load > cap):
            if later:
                others = load[at + 1 : np.searchsorted(places, places[at] + reach, side="right")]
            else:
                others = load[np.searchsorted(places, places[at] - reach) : at][::-1]
            room = np.maximum(cap - others, 0)
            moved = np.clip(load[at] - cap - (np.cumsum(room) - room), 0, room)
            others += moved
            load[at] -= moved.sum()
    return load
