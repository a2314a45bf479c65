"""What a run of the default monitor says: its false alarms, and the smallest shifts that it catches."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.alarms.self_test import CAUGHT, HELD_ROWS, MOST_RANGES
from faultbench.kinds.detection import charts
from faultbench.kinds.detection.normal.model import times_of
from faultbench.kinds.detection.report import correlation_tables
from faultbench.report.common import NO_ESTIMATE, rates_table, variables_file
from faultbench.report.document import EVERYWHERE, Part, Report, Table, as_text
from faultbench.wording import counted, listed

if TYPE_CHECKING:
    from faultbench.kinds.detection.normal.experiment import NormalResults

_NOISY = 0.1  # of held-out rows in alarm
_MOST_ON_SCREEN = 12
_FEW_HOURS = 48  # of training, from which a rate for a week is a guess
_UNUSUAL, _UNUSUAL_ROWS = 0.005, 2  # from so many odd rows, a note says so


def build_report(results: "NormalResults", correlations: pd.DataFrame) -> Report:
    data, table = results.data, _sensitivity(results)
    held = f", held for {HELD_ROWS} rows," if data.ordered else ""
    caption = (
        f"The smallest shift in each variable alone{held} that was in alarm in {CAUGHT:.0%} of the trials "
        "on training rows. It is in the variable's units, and as a multiple of its deviation."
    )
    places = EVERYWHERE[:3] if len(table) <= _MOST_ON_SCREEN else EVERYWHERE[1:3]
    sections: list[Part] = [
        Table("sensitivity", "Self-test", table, caption, places),
        charts.control_chart(data, results.full.model.score(data.values, data.sequences, times_of(data))),
    ]
    figures = {}
    if held_out := results.held_out:
        caption = f"The whole procedure was repeated {len(results.folds)} times, and scored on unseen rows."
        if sensors := results.sensors_alone:
            caption += f" That includes the sensor checks, which alone gave {sensors.false_alarms.value:.1%}."
        rates = rates_table([("this model", None, held_out.false_alarms.value, None)], caption)
        sections.append(replace(rates, places=("page", "csv")))  # the terminal has it in the answer
        figures["False alarms"] = f"{held_out.false_alarms.value:.1%}"
    if weekly := results.episodes_a_week:
        figures["False episodes a week"] = _rounded(weekly[0])
    figures["Variables"] = f"{len(table)} of {len(data.names)}"
    sections += [*correlation_tables(results.groups, correlations), variables_file(results.selected)]
    return Report("Fault detection", _answer(results, table), figures, sections, _notes(results, table))


def caution(results: "NormalResults") -> str | None:
    if results.held_out and (share := results.held_out.false_alarms.value) > _NOISY:
        return (
            f"{share:.0%} of held-out training rows alarmed, being unlike all the others. If they are no "
            "start-up or rare mode, train on a longer period, or name what drives them in dataset.conditions."
        )
    return None


def _sensitivity(results: "NormalResults") -> pd.DataFrame:
    shifts, (deviation, pace) = results.full.shifts, np.full((2, len(results.data.names)), np.nan)
    for group in results.full.model.groups:
        readings, wander, columns = group.monitor.readings, group.monitor.wander, len(group.columns)
        deviation[group.columns] = readings.scale[:columns]
        deviation[group.columns[readings.angles]] = np.nan
        pace[group.columns] = (
            np.where(wander.wanders, wander.pace, np.nan)[:columns] * deviation[group.columns]
        )
    caught = np.where(np.isinf(shifts), np.nan, shifts)
    table = {"variable": results.data.names, "smallest_shift": caught, "deviations": caught / deviation}
    if not np.isnan(pace).all():
        table["may_drift_in_100_rows"] = 100 * pace
    return pd.DataFrame(table)[shifts > 0]


def _answer(results: "NormalResults", table: pd.DataFrame) -> list[str]:
    data, held_out = results.data, results.held_out
    watch = "Watch " + "all " * (len(table) == len(data.names) > 1) + counted(len(table), "variable")
    if conditions := [name for name in results.selected if name in data.conditions]:
        watch += f", given {listed(conditions)}"
    expect = f"Expect false alarms on {held_out.false_alarms.percent} of normal rows" if held_out else ""
    if weekly := results.episodes_a_week:
        expect += ", in {} episodes a week ({} to {})".format(*map(_rounded, weekly))
        if (hours := len(data) * results.full.model.timing.step / 3600) < _FEW_HOURS:
            expect += f", going by only {_rounded(hours)} hours"
    sentences = [f"{watch}. {f'{expect}.' if held_out else NO_ESTIMATE}", *filter(None, [caution(results)])]
    if len(caught := table.dropna(subset="smallest_shift").sort_values("deviations")):
        ends = caught.iloc[sorted({0, len(caught) // 2, len(caught) - 1})]
        sizes = listed(f"{_rounded(line.smallest_shift)} in {line.variable}" for line in ends.itertuples())
        more = " The self-test's table has the others." if len(caught) > len(ends) else ""
        sentences.append(f"The smallest shift that it caught in a self-test was {sizes}.{more}")
    if len(blind := table.loc[table["smallest_shift"].isna(), "variable"]):
        sentences.append(
            f"It caught no shift in {listed(blind, 12)}, even of {MOST_RANGES} times the range in training."
        )
    return [
        *sentences,
        "The model learnt from normal rows alone, so how many real faults it misses is unknown.",
    ]


def _notes(results: "NormalResults", table: pd.DataFrame) -> list[str]:
    data, model, notes = results.data, results.full.model, list(results.data.notes)
    if len(model.codes):
        codes = listed((f"{value:g} in {data.names[int(column)]}" for column, value in model.codes), 4)
        notes.append(f"Error codes count as blanks, here and in new rows: {codes}.")
    if results.full.unusual >= max(_UNUSUAL, _UNUSUAL_ROWS / len(data)):
        notes.append(
            f"{results.full.unusual:.1%} of the rows are unlike those of any other time, as in a start-up "
            "or a rare mode. They set no limit. If they are faults, leave them out with dataset.exclude."
        )
    if "may_drift_in_100_rows" in table:
        notes.append(
            f"{listed(table.dropna(subset='may_drift_in_100_rows')['variable'])} wandered in training. "
            "Slow drift there makes the model stale and raises no alarm. To watch it more closely, train on "
            "a longer period, or name what drives it in dataset.conditions."
        )
    frozen = results.names(model.sensors.frozen) if model.sensors else []
    if frozen:
        notes.append(f"Never moved in training, so any change alarms: {listed(frozen)}.")
    if idle := [name for name in data.names if name not in {*results.selected, *frozen}]:
        notes.append(f"Not watched, as they never move or are always blank: {listed(idle)}.")
    return notes


def _rounded(value: float) -> str:
    return as_text(float(f"{value:.2g}"))
