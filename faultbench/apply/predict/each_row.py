"""A regression model on a stream of rows: one line of predictions.csv for each, in bounded memory."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.apply.predict import PREDICTIONS
from faultbench.apply.predict.tally import Tally
from faultbench.apply.request import Request
from faultbench.data.names import require_columns
from faultbench.errors import InputError
from faultbench.features.cleaning import error_codes
from faultbench.kinds.experiment import Outcome
from faultbench.kinds.regression.model import RegressionModel
from faultbench.report.text_tables import append_lines, start_file, text_cells, time_heading

_COLUMNS = ("prediction", "lower", "upper", "outside", "cause", "missing")
_COMBINATION = "a new combination of values"


def predict_rows(request: Request, folder: Path) -> Outcome:
    model: RegressionModel = request.saved.model
    rows, target = request.rows(), model.blend.target.variable.name
    require_columns(model.names, rows.columns, request.source_name)
    headed = time_heading(rows.time_column, ("row", *_COLUMNS))
    start_file(folder / PREDICTIONS, ["row", *headed, *_COLUMNS])
    tally, causes = Tally(model), np.array([*model.names, _COMBINATION, ""])
    levels = {variable.name: variable.levels for variable in model.blend.inputs.variables}
    for block in rows.in_file_order([*levels, target], levels):
        cells = np.where(np.isinf(block.values), np.nan, block.values)
        values, actual = cells[:, :-1], np.where(error_codes(cells[:, -1:]), np.nan, cells[:, -1:])[:, 0]
        found = model.predict(values)
        blank = np.isnan(found.value)
        cause = np.column_stack([found.beyond_range, found.far & ~blank, np.ones(len(block), bool)]).argmax(
            axis=1
        )
        append_lines(
            folder / PREDICTIONS,
            [
                pa.array(block.rows),
                *([] if block.time_texts is None else [text_cells(block.time_texts)]),
                *(pa.array(column, mask=blank) for column in (found.value, found.lower, found.upper)),
                pa.array(found.outside.astype(np.int8), mask=blank),
                text_cells(causes).take(pa.array(cause)),
                pa.array(np.isnan(values).sum(axis=1)),
            ],
        )
        tally.add(values, actual, found, causes[cause[found.outside & ~blank]])
    if not tally.rows:
        raise InputError(f"{request.source_name} has no rows of data.")
    return Outcome(tally.summary(), tally.report(target, rows.notes))
