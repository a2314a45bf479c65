"""A forecast's results as a report."""

from dataclasses import replace
from functools import partial

import pandas as pd

from faultbench.evaluation.significance import blocks_needed
from faultbench.kinds.forecast import charts
from faultbench.kinds.forecast.billing import bill_table
from faultbench.kinds.forecast.clock import span_text
from faultbench.kinds.forecast.results import BASELINE, Results
from faultbench.report.common import (
    HELD_OUT,
    NO_ESTIMATE,
    hyperparameters_table,
    interval_sentence,
    ranking_tables,
)
from faultbench.report.document import EVERYWHERE, PUBLISHED, Chart, Part, Report, Table, as_text
from faultbench.wording import counted


def build_report(results: Results) -> Report:
    sections = [
        *(_held_out_sections(results) if results.folds else []),
        *_cost_sections(results),
        hyperparameters_table(results.hyperparameters),
    ]
    figures = {}
    if held_out := results.held_out:
        figures = {
            "Held-out MAE": as_text(held_out["mae"]),
            BASELINE.capitalize(): as_text(held_out["baseline_mae"]),
            f"Inside the {results.study.config.interval:.0%} interval": f"{held_out['coverage']:.1%}",
        }
    notes = [*results.study.notes, *(results.savings.notes if results.savings else [])]
    return Report("Forecast", [*_accuracy(results), *_savings(results)], figures, sections, notes)


def _accuracy(results: Results) -> list[str]:
    config, held_out, step = results.study.config, results.held_out, results.study.series.clock.step
    what = f"{config.target} is forecast {span_text(config.horizon * step)} ahead"
    if held_out is None:
        return [f"{what}.", NO_ESTIMATE]
    period, skill = span_text(held_out["forecasts"] * config.horizon * step), held_out["skill"]
    return [
        *filter(None, [caution(results)]),
        f"{what}, with {skill:.0%} less error than the {BASELINE}." if skill > 0 else f"{what}.",
        f"Held-out MAE {as_text(held_out['mae'])}, against {as_text(held_out['baseline_mae'])} for the "
        f"{BASELINE}, over {counted(held_out['forecasts'], 'forecast')} in the last {period}.",
        interval_sentence(config.interval, held_out),
    ]


def caution(results: Results) -> str | None:
    useless = results.held_out and not results.held_out["skill"] > 0
    return f"The model does no better than the {BASELINE}." if useless else None


def _savings(results: Results) -> list[str]:
    tariff, sentences = results.study.tariff, []
    for line in results.savings.table[1:].itertuples() if results.savings else ():
        cost = f", cost by {line.cost_change:+,.0f} {tariff.currency}".rstrip() if tariff else ""
        sentences.append(
            f"Simulated, '{line.scenario}' changes energy by {line.energy_kwh_change:+,.0f} kWh{cost} and "
            f"the peak by {line.peak_kw_change:+,.0f} kW."
        )
    return sentences


def _held_out_sections(results: Results) -> list[Part]:
    config, clock, rows = results.study.config, results.study.series.clock, results.rows
    last = rows.tail(max(clock.week, config.horizon, 90))
    draw = partial(charts.over_time, name=config.target, measured=last, forecast=last)
    by_lead = results.errors.abs().groupby(rows["lead"]).mean()
    lead_chart = Chart("error_by_lead", "Error by lead", partial(charts.by_lead, errors=by_lead))
    skill = "skill is the share by which the MAE is below the baseline's. The first model is the saved one."
    months = "Held-out forecasts, joined end to end; a total is the sum of the readings."
    months += " covered is the share of the month that they span."
    return [
        Table("models", HELD_OUT, results.models, skill, EVERYWHERE),
        Chart("forecast", "The last held-out forecasts", draw),
        *([lead_chart] if config.horizon > 1 else []),
        Table("months", "Monthly totals and peaks", results.months, months),
        *_tests(results.weekly_mae),
        Table.file("held_out", rows),
    ]


def _tests(weekly: pd.DataFrame) -> list[Table]:
    """Of the pairs, only those with the saved model: how its members compare decides nothing."""
    if len(weekly) < blocks_needed(weekly.shape[1]):
        return []
    *overall, pairs = ranking_tables(weekly, "weeks")
    return [*overall, replace(pairs, frame=pairs.frame[pairs.frame["first"] == weekly.columns[0]])]


def _cost_sections(results: Results) -> list[Part]:
    sections: list[Part] = []
    if results.bills is not None:
        sections.append(bill_table("bills", "Bills for the measured demand", results.bills))
    if results.forecast_bills is not None:
        sections.append(
            bill_table("forecast_bills", "Bills for the held-out forecasts", results.forecast_bills)
        )
    if savings := results.savings:
        caption = "Simulated over the whole recorded period."
        sections += [
            Table("scenarios", "Scenarios", savings.table, caption, PUBLISHED),
            Chart(
                "scenarios", "Load in each scenario", partial(charts.scenarios, loads=savings.loads), caption
            ),
        ]
    if plant := results.plant:
        gains = pd.DataFrame({"input": results.scenarios.input_names, "gain": plant.gains})
        caption = (
            f"The lasting change in {results.study.config.target} for one more unit of an input. The model "
            f"has order {len(plant.denominator) - 1}, and explains {plant.r2:.1%} of the recorded variance."
        )
        sections.append(Table("identification", "Identified model", gains, caption))
    return sections
