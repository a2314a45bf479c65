"""What a stream of predictions adds up to, and its report."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from faultbench.apply.predict import PREDICTIONS
from faultbench.arrays import Floats
from faultbench.kinds.regression import charts
from faultbench.kinds.regression.model import Predictions, RegressionModel
from faultbench.report.document import PAGE_AND_TERMINAL, Bars, Chart, Part, Report, Table, as_text
from faultbench.report.plots import MAX_POINTS
from faultbench.wording import counted, listed

_ROWS_SHOWN = 10


class Tally:
    def __init__(self, model: RegressionModel) -> None:
        self._model = model
        self.rows = self._blank = self._incomplete = self._scored = self._covered = 0
        self._squares = self._absolutes = 0.0
        self._causes: Counter[str] = Counter()
        self._gappy = np.zeros(len(model.names), bool)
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

    def summary(self) -> dict[str, Any]:
        count = self._scored
        errors = count and {
            "rows": count,
            "rmse": (self._squares / count) ** 0.5,
            "mae": self._absolutes / count,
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
        return Report("Predictions", answer, figures, sections, notes)
