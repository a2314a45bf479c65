"""A forecast model on a history of readings: the rows that follow its last one."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faultbench.apply.health import forecast_reasons, verdict
from faultbench.apply.predict import PREDICTIONS
from faultbench.apply.predict.by_value import as_one
from faultbench.apply.request import Request
from faultbench.arrays import Floats, Ints
from faultbench.config.tariff import Tariff
from faultbench.data.labels import UNSEEN
from faultbench.errors import InputError
from faultbench.evaluation.baseline import Baseline
from faultbench.evaluation.regression import covered, mae, rmse
from faultbench.features.encoding import Variable
from faultbench.kinds.experiment import Outcome
from faultbench.kinds.forecast import charts
from faultbench.kinds.forecast.billing import bill_table, bills, load_of
from faultbench.kinds.forecast.clock import span_text, stamp_text
from faultbench.kinds.forecast.meter import read_meter
from faultbench.kinds.forecast.model import Ensemble, ForecastModel, Forecasts
from faultbench.kinds.forecast.rows import DatedRows, Slotted, read_dated, read_plan
from faultbench.kinds.forecast.series import Series
from faultbench.report.document import Chart, Part, Report, Table, Verdict, as_text
from faultbench.wording import counted, listed

_COLUMNS = ("prediction", "lower", "upper", "expected", "last_week")
_MOST_SCORED = 50_000  # rows; the latest are kept
_WHICH_COLUMN = "prediction is the best guess for one row. For a total, add up the column expected."


def predict_ahead(request: Request, folder: Path) -> Outcome:
    models: dict[str, ForecastModel] = request.saved.models
    spec = request.spec.model_copy(update={"wall_clock": True})
    target, known = spec.target or "", [one for model in models.values() for one in model.ensemble.known]
    rows = read_dated(replace(request, spec=spec).rows(), [Variable(target), *known], required=[target])
    plan = read_plan(request.plan, spec, request.saved.conventions, known) if request.plan else None
    outcomes, unseen, refusals = {}, {}, []
    for value, own in rows.block.rows_by_value().items():
        if value not in models:
            unseen[value] = len(own)
            continue
        try:
            series, notes = _history(rows, models[value], target, value)
            planned = plan.slotted(series.clock, models[value].ensemble.known, value) if plan else None
            outcomes[value] = _forecast(request, value, series, planned, notes)
        except InputError as error:
            refusals.append(f"{value}: {error}" if value else str(error))
    return as_one(request, outcomes, unseen, [*rows.notes, *(plan.notes if plan else [])], refusals)


def _forecast(
    request: Request, value: str, series: Series, plan: Slotted | None, notes: list[str]
) -> Outcome:
    model: ForecastModel = request.saved.models[value]
    target, time_name = request.spec.target or "", request.spec.time or ""
    if plan and len(plan.slots):
        series, notes = series.with_known(plan.slots, plan.values), [*notes, *plan.notes]
    else:  # a fleet's plan may leave a machine out
        request = replace(request, plan=None)
    scored = backtest(model, series)
    origin, repeated = len(series), len(series.places) > 1 and series.places[-1] == series.places[-2]
    places = series.clock.following(series.first + origin - 1, model.horizon, repeated) - series.first
    ensemble = _ensemble_for(request, model, series, places, notes)
    series = series if ensemble.known else series.without_known()
    found = ensemble.forecast(series, np.array([origin]), max(places.max() - origin + 1, 1))
    # After a clock is set back, the next rows may fall in slots that were just measured.
    leads = np.maximum(places - origin, 0)
    rows = pd.DataFrame({"time": series.stamps(places), **_columns(found, 0, leads)})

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
    summary: dict[str, Any] = {
        "rows": len(rows),
        "first": first,
        "last": last,
        "uses_plan": bool(ensemble.known),
        "errors": None,
        "bills": [],
    }
    if len(scored):
        summary["errors"] = errors = _errors(scored)
        answer.insert(
            2,
            f"On {counted(len(scored), 'reading')} since training, the MAE is {as_text(errors['mae'])}, "
            f"against {as_text(errors['baseline_mae'])} for the same time last week, and the "
            f"{model.coverage:.0%} intervals cover {errors['coverage']:.1%}.",
        )
        figures["MAE since training"] = as_text(errors["mae"])
        latest = scored.tail(max(model.clock.week, model.horizon, 90))
        draw = partial(charts.over_time, name=target, measured=latest, forecast=latest)
        sections[1:1] = [
            Chart("scored", "Forecasts of the latest readings", draw),
            Table.file("scored", scored),
        ]
    if model.tariff:
        table = _bills(model, series, places, expected, found.peak[0, leads])
        sections.insert(1, bill_table("bills", "Bills so far, with the forecast", table))
        summary["bills"] = table.to_dict("records")
    health = _health(request.saved.baselines.get(value), model, series, scored)
    return Outcome(summary, Report("Forecast", answer, figures, sections, notes, health))


def _health(baseline: Baseline | None, model: ForecastModel, series: Series, scored: pd.DataFrame) -> Verdict:
    stale, week = [], model.clock.week
    if baseline and len(scored):
        errors = (scored["actual"] - scored["prediction"]).to_numpy()
        stale = forecast_reasons(baseline.promised.get("mae"), errors, max(model.clock.day, 1))
    read = len(np.unique(series.places[(series.places >= len(series) - week) & ~np.isnan(series.readings)]))
    blind = [f"The last week has only {read:,} of its {week:,} readings."] if read < week / 2 else []
    return verdict(blind, stale)


def backtest(model: ForecastModel, series: Series) -> pd.DataFrame:
    """The readings that training had not seen, each beside its forecast; the columns of held_out.csv.

    One forecast starts where training ended, and another every `horizon` rows, from earlier readings alone.
    """
    if model.learnt_until is None:
        return pd.DataFrame()
    origins = np.arange(model.learnt_until - series.first, len(series), model.horizon)
    origins = origins[origins >= model.history_for(model.ensemble)][-(_MOST_SCORED // model.horizon + 1) :]
    if not len(origins):
        return pd.DataFrame()
    ensemble, new = model.ensemble, series.places >= origins[0]
    blank = np.isnan(series.known)
    if model.unplanned and (
        blank[series.places[new]].mean(axis=0).max() > 0.1 or blank[: origins[0]].all(axis=0).any()
    ):
        ensemble, series = model.unplanned, series.without_known()
    found = ensemble.forecast(series, origins, model.horizon)
    at, leads = np.divmod(series.places[new] - origins[0], model.horizon)
    measured = {"time": series.stamps(series.places[new]), "lead": leads + 1, "actual": series.readings[new]}
    return pd.DataFrame(measured | _columns(found, at, leads)).dropna()


def _columns(found: Forecasts, origins: Ints | int, leads: Ints) -> dict[str, Floats]:
    parts = (found.value, found.lower, found.upper, found.expected, found.last_week)
    return {name: part[origins, leads] for name, part in zip(_COLUMNS, parts, strict=True)}


def _errors(scored: pd.DataFrame) -> dict[str, Any]:
    errors = scored["prediction"] - scored["actual"]
    return {
        "rows": len(scored),
        "rmse": rmse(errors),
        "mae": mae(errors),
        "bias": errors.mean(),
        "baseline_mae": mae(scored["last_week"] - scored["actual"]),
        "coverage": covered(scored["actual"], scored["lower"], scored["upper"]),
    }


def _history(dated: DatedRows, model: ForecastModel, target: str, value: str) -> tuple[Series, list[str]]:
    source, known = dated.source, model.ensemble.known
    rows = dated.slotted(model.clock, [Variable(target), *known], value)
    if np.isnan(rows.values[:, 0]).all():
        raise InputError(f"{source} has no number in '{target}'. DATA must hold the latest readings.")
    names = [target, *(variable.name for variable in known)]
    metered = read_meter(model.clock, rows.slots, rows.values, names, model.meter, source)
    series, notes = metered.series, metered.notes
    if len(series) < (needed := model.history_for(model.ensemble)):
        raise InputError(
            f"{source} spans {counted(len(series), 'row')}, and a forecast looks back {needed:,} or more, "
            "which is just over a week. DATA is the history to forecast from: give the latest four weeks."
        )
    if len(series) < 4 * model.clock.week:
        notes.append(
            f"{source} spans {span_text(len(series) * model.clock.step)}; four weeks give a better forecast."
        )
    return series, [*rows.notes, *notes]


def _ensemble_for(
    request: Request, model: ForecastModel, series: Series, places: Ints, notes: list[str]
) -> Ensemble:
    """The one that uses the known inputs, if they are given for every row to forecast and for the past."""
    known = model.ensemble.known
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
        return model.ensemble
    if request.plan:
        raise InputError(f"{problem}. {remedy}.")
    assert model.unplanned
    notes.append(f"{problem}, so the forecast rests on the calendar and past demand alone. {remedy}.")
    return model.unplanned


def _bills(model: ForecastModel, series: Series, places: Ints, value: Floats, peak: Floats) -> pd.DataFrame:
    """For the months that the forecast reaches into, with their readings so far."""
    assert model.unit
    billed, used = series.billed
    so_far = (series.starts(billed) >= series.starts(places[:1]).astype("datetime64[M]")) & (
        billed < len(series)
    )
    everywhere = np.concatenate([billed[so_far], places])
    energy, peaks = (
        load_of(series, everywhere, np.concatenate([used[so_far], part]), model.unit)
        for part in (value, peak)
    )
    return bills(Tariff.model_validate(model.tariff), energy, peaks)
