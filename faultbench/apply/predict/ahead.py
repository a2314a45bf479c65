"""A forecast model on a history of readings: the rows that follow its last one."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from faultbench.apply.predict import PREDICTIONS
from faultbench.apply.request import Request
from faultbench.arrays import Floats, Ints
from faultbench.config.tariff import Tariff
from faultbench.data.labels import UNSEEN
from faultbench.errors import InputError
from faultbench.features.cleaning import error_code_note, error_codes
from faultbench.features.encoding import Variable
from faultbench.kinds.experiment import Outcome
from faultbench.kinds.forecast import charts
from faultbench.kinds.forecast.billing import bill_table, bills, load_of
from faultbench.kinds.forecast.clock import span_text, stamp_text
from faultbench.kinds.forecast.model import Ensemble, ForecastModel
from faultbench.kinds.forecast.rows import read_dated, read_plan
from faultbench.kinds.forecast.series import Series
from faultbench.report.document import Chart, Part, Report, Table, as_text
from faultbench.wording import counted, listed

_COLUMNS = ("prediction", "lower", "upper", "expected", "last_week")
_WHICH_COLUMN = "prediction is the best guess for one row. For a total, add up the column expected."


def predict_ahead(request: Request, folder: Path) -> Outcome:
    model: ForecastModel = request.saved.model
    target, time_name = request.spec.target or "", request.spec.time or ""
    series, notes = _history(request, model)
    origin, repeated = len(series), len(series.places) > 1 and series.places[-1] == series.places[-2]
    places = model.clock.following(series.first + origin - 1, model.horizon, repeated) - series.first
    ensemble = _ensemble_for(request, model, series, places, notes)
    series = series if ensemble.known else series.without_known()
    found = ensemble.forecast(series, np.array([origin]), max(places.max() - origin + 1, 1))
    # After a clock is set back, the next rows may fall in slots that were just measured.
    leads = np.maximum(places - origin, 0)
    columns = [
        part[0, leads] for part in (found.value, found.lower, found.upper, found.expected, found.last_week)
    ]
    rows = pd.DataFrame({"time": series.stamps(places), **dict(zip(_COLUMNS, columns, strict=True))})

    shown = slice(-max(2 * model.horizon, 3 * model.clock.day, 28), None)
    measured = pd.DataFrame({"time": series.stamps(series.places[shown]), "actual": series.readings[shown]})
    draw = partial(charts.over_time, name=target, measured=measured, forecast=rows)
    written = rows.rename(columns={"time": "time" if time_name in _COLUMNS else time_name})
    sections: list[Part] = [
        Chart(
            "forecast", "Forecast", draw, f"The interval should hold {model.coverage:.0%} of the readings."
        ),
        Table(Path(PREDICTIONS).stem, "Predictions", written, _WHICH_COLUMN),
    ]
    first, last = (stamp_text(stamp) for stamp in series.stamps(places[[0, -1]]))
    expected = rows["expected"].to_numpy()
    answer = [
        f"Forecast {target} for {counted(len(rows), 'row')}, from {first} to {last}.",
        f"The expected mean is {as_text(expected.mean())}, against {as_text(rows['last_week'].mean())} "
        "at the same times last week.",
        f"In {PREDICTIONS}, {_WHICH_COLUMN}",
    ]
    figures = {
        "Rows": f"{len(rows):,}",
        "Expected mean": as_text(expected.mean()),
        "Last week's mean": as_text(rows["last_week"].mean()),
    }
    summary = {
        "rows": len(rows),
        "first": first,
        "last": last,
        "uses_plan": bool(ensemble.known),
        "bills": [],
    }
    if model.tariff:
        table = _bills(model, series, places, expected, found.peak[0, leads])
        sections.insert(1, bill_table("bills", "Bills so far, with the forecast", table))
        summary["bills"] = table.to_dict("records")
    return Outcome(summary, Report("Forecast", answer, figures, sections, notes))


def _history(request: Request, model: ForecastModel) -> tuple[Series, list[str]]:
    spec = request.spec.model_copy(update={"wall_clock": True})
    source, known = request.source_name, model.committee.known
    target = spec.target or ""
    rows = read_dated(
        replace(request, spec=spec).rows(), model.clock, [Variable(target), *known], required=[target]
    )
    if np.isnan(rows.values[:, 0]).all():
        raise InputError(f"{source} has no number in '{target}'. DATA must hold the latest readings.")
    codes = error_codes(rows.values)
    values = np.where(codes, np.nan, rows.values)
    series, notes = Series.of(model.clock, rows.slots, values[:, 0], values[:, 1:], source)
    if codes.any():
        notes.insert(0, error_code_note(source, rows.values, codes, [target, *(v.name for v in known)]))
    if len(series) < (needed := model.history_for(model.committee)):
        raise InputError(
            f"{source} spans {counted(len(series), 'row')}, and a forecast looks back {needed:,} or more, "
            "which is just over a week. DATA is the history to forecast from: give the latest four weeks."
        )
    if len(series) < 4 * model.clock.week:
        notes.append(
            f"{source} spans {span_text(len(series) * model.clock.step)}; four weeks give a better forecast."
        )
    if request.plan:
        plan = read_plan(request.plan, spec, request.saved.conventions, model.clock, known)
        series, notes = series.with_known(plan.slots, plan.values), [*notes, *plan.notes]
    return series, [*rows.notes, *notes]


def _ensemble_for(
    request: Request, model: ForecastModel, series: Series, places: Ints, notes: list[str]
) -> Ensemble:
    """The one that uses the known inputs, if they are given for every row to forecast and for the past."""
    known = model.committee.known
    names = np.array([variable.name for variable in known])
    planned = np.full((len(places), len(known)), np.nan)
    given = places < len(series.known)
    planned[given] = series.known[places[given]]
    for variable, column in zip(known, planned.T, strict=True):
        if variable.levels and (column == UNSEEN).any():
            raise InputError(
                f"The plan has a value of '{variable.name}' that training never saw, at "
                f"{stamp_text(series.stamps(places[column == UNSEEN])[0])}. Use {listed(variable.levels)}."
            )
    if (blank := np.isnan(planned)).any():
        lacking = listed(names[blank.any(axis=0)].tolist())
        problem = (
            f"There is no plan for {lacking} at {stamp_text(series.stamps(places[blank.any(axis=1)])[0])}"
        )
        remedy = (
            f"Give all {counted(len(places), 'row')} with --plan, or at the end of DATA with a blank target"
        )
    elif (never := np.isnan(series.known[: len(series)]).all(axis=0)).any():
        lacking = listed(names[never].tolist())
        problem, remedy = f"{request.source_name} has no past values of {lacking}", "Add them"
    else:
        return model.committee
    if request.plan:
        raise InputError(f"{problem}. {remedy}.")
    assert model.unplanned
    notes.append(f"{problem}, so the forecast rests on the calendar and past demand alone. {remedy}.")
    return model.unplanned


def _bills(model: ForecastModel, series: Series, places: Ints, value: Floats, peak: Floats) -> pd.DataFrame:
    """For the months that the forecast reaches into, with their readings so far."""
    assert model.unit
    so_far = series.starts(series.places) >= series.starts(places[:1]).astype("datetime64[M]")
    everywhere = np.concatenate([series.places[so_far], places])
    energy, peaks = (
        load_of(series, everywhere, np.concatenate([series.readings[so_far], part]), model.unit)
        for part in (value, peak)
    )
    return bills(Tariff.model_validate(model.tariff), energy, peaks)
