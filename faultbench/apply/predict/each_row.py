"""A regression model on a stream of rows: one line of predictions.csv for each, in bounded memory."""

from collections import Counter
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from faultbench.apply.health import BLIND_ROWS, Health, dead_for, unjudged_reasons, verdict
from faultbench.apply.predict import PREDICTIONS
from faultbench.apply.request import Request
from faultbench.arrays import Floats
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


def predict_rows(request: Request, folder: Path) -> Outcome:
    model: RegressionModel = request.saved.model
    rows, target = request.rows(), model.blend.target.variable.name
    require_columns(model.names, rows.columns, request.source_name)
    headed = time_heading(rows.time_column, ("row", *_COLUMNS))
    lines = folder / PREDICTIONS
    lines.write_bytes(csv_header(["row", *headed, *_COLUMNS], model.names))
    tally, causes = Tally(model, request.saved.baselines.get("")), np.array([*model.names, _COMBINATION, ""])
    levels = {variable.name: variable.levels for variable in model.blend.inputs.variables}
    for block in rows.in_file_order([*levels, target], levels):
        cells = np.where(np.isinf(block.values), np.nan, block.values)
        values, actual = cells[:, :-1], np.where(error_codes(cells[:, -1:]), np.nan, cells[:, -1:])[:, 0]
        found = model.predict(values)
        blank = np.isnan(found.value)
        cause = np.column_stack([found.beyond_range, found.far & ~blank, np.ones(len(block), bool)]).argmax(
            axis=1
        )
        written = csv_lines(
            [
                pa.array(block.rows),
                *([] if block.time_texts is None else [text_cells(block.time_texts)]),
                *(pa.array(column, mask=blank) for column in (found.value, found.lower, found.upper)),
                pa.array(found.outside.astype(np.int8), mask=blank),
                text_cells(causes).take(pa.array(cause)),
                pa.array(np.isnan(values).sum(axis=1)),
            ],
        )
        with lines.open("ab") as file:
            file.write(written)
        tally.add(values, actual, found, causes[cause[found.outside & ~blank]])
        tally.idle += 0 if block.idle is None else int(block.idle.sum())
    if not tally.rows:
        raise InputError(f"{request.source_name} has no rows of data.")
    return Outcome(tally.summary(), tally.report(target, rows.notes))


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

    def report(self, target: str, reader_notes: list[str]) -> Report:
        summary, notes = self.summary(), list(reader_notes)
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
