"""A regression model on a stream of rows: one line of predictions.csv for each, in bounded memory."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from faultbench.apply.health import BLIND_ROWS, Health, dead_for, unjudged_reasons, verdict
from faultbench.apply.predict import PREDICTIONS
from faultbench.apply.predict.by_value import as_one
from faultbench.apply.request import Request
from faultbench.apply.threads import in_threads
from faultbench.arrays import Floats, Ints
from faultbench.data.dataset import Block
from faultbench.data.names import require_columns
from faultbench.errors import InputError
from faultbench.evaluation.baseline import Baseline
from faultbench.features.cleaning import error_codes
from faultbench.kinds.experiment import Outcome
from faultbench.kinds.regression import charts
from faultbench.kinds.regression.model import Predictions, RegressionModel
from faultbench.report.document import PAGE_AND_TERMINAL, Bars, Chart, Part, Report, Table, as_text
from faultbench.report.plots import MAX_POINTS
from faultbench.report.text_tables import csv_header, csv_lines, text_cells, time_heading
from faultbench.wording import counted, listed

_COLUMNS = ("prediction", "lower", "upper", "outside", "cause", "missing")
_ROWS_SHOWN = 10
_OUTSIDE = (0.0, 0.5)  # it is stale when clearly over half of the rows are outside the training data
_COMBINATION = "a new combination of values"
_ROWS_AT_ONCE = 200  # for each model of a fleet, as a call costs as much as some hundred rows


class _Predicted(NamedTuple):
    columns: list[int]  # of the model's variables, among those of all models
    values: Floats
    actual: Floats
    found: Predictions


def predict_rows(request: Request, folder: Path) -> Outcome:
    models: dict[str, RegressionModel] = request.saved.models
    rows, target = request.rows(), request.saved.model.blend.target.variable.name
    levels = {one.name: one.levels for model in models.values() for one in model.blend.inputs.variables}
    names, by = list(levels), [request.spec.by] if request.saved.by and request.spec.by else []
    require_columns(names, rows.columns, request.source_name)
    header = ["row", *by, *time_heading(rows.time_column, ("row", *_COLUMNS)), *_COLUMNS]
    lines = folder / PREDICTIONS
    lines.write_bytes(csv_header(header, [*names, *models]))
    tallies = {value: Tally(model, request.saved.baselines.get(value)) for value, model in models.items()}
    unseen: Counter[str] = Counter()

    def predicted(block: Block) -> tuple[Block, dict[str, Ints], dict[str, _Predicted]]:
        places = block.rows_by_value()
        return (
            block,
            places,
            {
                value: _predicted(models[value], block.values[own], names)
                for value, own in places.items()
                if value in models
            },
        )

    blocks = _gathered(rows.in_file_order([*names, target], levels), _ROWS_AT_ONCE * (len(models) - 1))
    for block, places, found in in_threads(partial(predicted, block) for block in blocks):
        cells = np.full((len(_COLUMNS), len(block)), np.nan)
        for value, own in places.items():
            if value in models:
                cells[:, own] = _cells(models[value], found[value], tallies[value], names)
                tallies[value].idle += 0 if block.idle is None else int(block.idle[own].sum())
            else:
                unseen[value] += len(own)
        with lines.open("ab") as file:
            file.write(_lines(block, cells, names))
    outcomes = {
        value: Outcome(one.summary(), one.report(target)) for value, one in tallies.items() if one.rows
    }
    if not (outcomes or unseen):
        raise InputError(f"{request.source_name} has no rows of data.")
    return as_one(request, outcomes, unseen, rows.notes)


def _gathered(blocks: Iterator[Block], least_rows: int) -> Iterator[Block]:
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        if sum(map(len, waiting)) >= least_rows:
            yield Block.joined(waiting)
            waiting = []
    if waiting:
        yield Block.joined(waiting)


def _predicted(model: RegressionModel, cells: Floats, names: list[str]) -> _Predicted:
    """From rows of `names` and then the target."""
    cells, columns = np.where(np.isinf(cells), np.nan, cells), [names.index(name) for name in model.names]
    values, actual = cells[:, columns], np.where(error_codes(cells[:, -1:]), np.nan, cells[:, -1:])[:, 0]
    return _Predicted(columns, values, actual, model.predict(values))


def _cells(
    model: RegressionModel, predicted: _Predicted, tally: "Tally", names: list[str]
) -> list[np.ndarray]:
    """The cells of `_COLUMNS`, with NaN for a blank. A cause is a position in `names`, or one past them."""
    columns, values, actual, found = predicted
    blank = np.isnan(found.value)
    first = np.column_stack([found.beyond_range, found.far]).argmax(axis=1)
    outside = found.outside & ~blank
    tally.add(values, actual, found, np.array([*model.names, _COMBINATION])[first[outside]])
    cause = np.where(
        outside | found.beyond_range.any(axis=1), np.array([*columns, len(names)])[first], np.nan
    )
    flag, missing = np.where(blank, np.nan, outside), np.isnan(values).sum(axis=1)
    return [found.value, found.lower, found.upper, flag, cause, missing]


def _lines(block: Block, cells: Floats, names: list[str]) -> bytes:
    *interval, outside, cause, missing = (pa.array(column, mask=np.isnan(column)) for column in cells)
    texts = [text_cells(own) for own in (block.by, block.time_texts) if own is not None]
    causes = text_cells([*names, _COMBINATION]).take(cause.cast(pa.int32()))
    counts = [outside.cast(pa.int32()), causes, missing.cast(pa.int32())]
    return csv_lines([pa.array(block.rows), *texts, *interval, *counts])


class Tally:
    """What a stream of predictions adds up to, and its report."""

    def __init__(self, model: RegressionModel, baseline: Baseline | None) -> None:
        self._model, self._baseline, self._health = model, baseline, Health()
        self.rows = self.idle = self._blank = self._incomplete = self._scored = self._covered = 0
        self._squares = self._absolutes = self._errors = 0.0
        self._causes: Counter[str] = Counter()
        self._gappy = np.zeros(len(model.names), bool)
        self._dead = np.zeros(len(model.names), np.int64)
        self._points: list[Floats] = []
        self._first: Floats = np.empty((0, 3))

    def add(self, values: Floats, actual: Floats, found: Predictions, causes: np.ndarray) -> None:
        missing, errors = np.isnan(values), found.value - actual
        scored = ~np.isnan(errors)
        if self.rows < _ROWS_SHOWN:
            lines = np.column_stack([found.value, found.lower, found.upper])
            self._first = np.vstack([self._first, lines])[:_ROWS_SHOWN]
        self.rows += len(values)
        self._blank += int(np.isnan(found.value).sum())
        self._incomplete += int((missing.any(axis=1) | np.isnan(found.value)).sum())
        self._gappy |= missing[~missing.all(axis=1)].any(axis=0)
        self._causes.update(causes.tolist())
        if self._scored < MAX_POINTS:
            self._points.append(np.column_stack([actual, found.value, found.outside])[scored])
        self._scored += int(scored.sum())
        self._covered += int(np.sum((found.lower <= actual) & (actual <= found.upper)))
        self._squares += float(np.sum(errors[scored] ** 2))
        self._absolutes += float(np.sum(np.abs(errors[scored])))
        self._errors += float(np.sum(errors[scored]))
        # The median stands in for a blank, so a dead input would otherwise pass in silence.
        read = np.asarray(~missing.all(axis=1))
        if read.any():
            self._dead = dead_for(self._dead, missing[read])
        self._health.rate("outside", _OUTSIDE, found.outside, read)
        if self._baseline:
            self._health.inputs(self._baseline, self._model.names, values, read)
            self._health.errors(self._baseline.promised.get("mae"), -errors)

    def summary(self) -> dict[str, Any]:
        count = self._scored
        errors = count and {
            "rows": count,
            "rmse": (self._squares / count) ** 0.5,
            "mae": self._absolutes / count,
            "bias": self._errors / count,
            "coverage": self._covered / count,
        }
        return {
            "rows": self.rows,
            "predicted": self.rows - self._blank,
            "outside": self._causes.total(),
            "errors": errors or None,
        }

    def report(self, target: str) -> Report:
        summary, notes = self.summary(), []
        answer = [f"Predicted {target} for {summary['predicted']:,} of {counted(self.rows, 'row')}."]
        figures = {"Rows": f"{self.rows:,}", "Outside the training data": f"{summary['outside']:,}"}
        first = pd.DataFrame(self._first, columns=["prediction", "lower", "upper"])
        first.insert(0, "row", first.index + 1)
        caption = f"The interval should hold {self._model.coverage:.0%} of the rows. {PREDICTIONS} has all."
        sections: list[Part] = [Table("", "The first predictions", first, caption, PAGE_AND_TERMINAL)]
        if outside := summary["outside"]:
            answer.append(
                f"Outside the training data, where the interval may not hold: {counted(outside, 'row')}."
            )
            sections.append(Bars("Why rows are outside", dict(self._causes.most_common(12)), "{:,}"))
        if errors := summary["errors"]:
            answer.append(
                f"On {counted(errors['rows'], 'row')} with a measured {target}, the RMSE is "
                f"{as_text(errors['rmse'])}, and the {self._model.coverage:.0%} intervals cover "
                f"{errors['coverage']:.1%}."
            )
            figures["RMSE"] = as_text(errors["rmse"])
            actual, predicted, flags = np.vstack(self._points).T
            draw = partial(charts.parity, name=target, actual=actual, predicted=predicted, outside=flags > 0)
            sections.insert(0, Chart("parity", "Parity", draw, height=4.2))
        if gappy := self._incomplete - self._blank:
            notes.append(
                f"In {counted(gappy, 'row')}, the training median stands in for a blank in "
                f"{listed(np.array(self._model.names)[self._gappy].tolist())}. Their intervals are "
                "widened for that."
            )
        blind = unjudged_reasons(self._blank - self.idle, self.rows - self.idle, "predicted")
        if dead := list(compress(self._model.names, self._dead >= BLIND_ROWS)):
            blind.append(f"The latest rows lack {listed(dead)}, so their predictions rest on a guess.")
        health = verdict(blind, list(self._health.stale.values()))
        return Report("Predictions", answer, figures, sections, notes, health)
