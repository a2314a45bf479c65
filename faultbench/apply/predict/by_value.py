"""`predict` with a model for each value of dataset.by: each value's rows go through the kind's predictor."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from faultbench.apply.health import verdict
from faultbench.apply.request import Request
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.kinds.by_value import side_by_side
from faultbench.kinds.experiment import Outcome
from faultbench.report.text_tables import write_csv
from faultbench.wording import counted, listed, quoted


def predict_by_value(predictor: Callable[[Request, Path], Outcome], request: Request, lines: Path) -> Outcome:
    """`lines` is where a predictor that writes its own lines must have them."""
    column, models, rows = request.spec.by or "", request.saved.by, request.rows()
    parts = rows.split()
    if not parts.keys() & models.keys():
        raise InputError(
            f"{rows.source} has {column} {quoted(parts)}, and the models are for {quoted(models)}."
        )
    outcomes, frames, unseen, problems = {}, [], {}, []
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plans = _plans(request, folder)
        for value, part in parts.items():
            if value not in models:
                [batch] = part.batches
                unseen[value] = len(batch)
                if not (request.spec.every or request.spec.batch):
                    frames.append(pd.DataFrame({"row": batch.rows, column: value}))
                continue
            own = replace(
                request,
                saved=replace(
                    request.saved,
                    model=models[value],
                    by={},
                    baselines={"": request.saved.baselines[value]},
                ),
                part=part,
                plan=plans(value),
            )
            try:
                outcomes[value] = predictor(own, folder)
            except InputError as error:
                problems.append(f"{value}: {error}")
                continue
            if (written := folder / lines.name).exists():
                frames.insert(0, pd.read_csv(written, dtype=str, keep_default_na=False))
                frames[0].insert(1, column, value, allow_duplicates=True)
    if not outcomes:
        raise InputError(problems[0])
    if any(len(frame.columns) > 2 for frame in frames):
        table = pd.concat(frames).astype({"row": int}).sort_values(["row", column])
        write_csv(table, lines)
    if unseen:
        counts = listed(f"'{value}' ({counted(count, 'row')})" for value, count in unseen.items())
        problems.append(f"Not predicted, as training had no such {column}: {counts}.")
    whole = side_by_side(column, outcomes)
    healths = {value: one.report.health for value, one in outcomes.items() if one.report.health}
    blind, stale = (
        [
            f"{value}: {why}"
            for value, health in healths.items()
            if health.status == status
            for why in health.reasons
        ]
        for status in ("blind", "stale")
    )
    blind += ["Some rows were not predicted."] if problems else []
    report = replace(
        whole.report,
        answer=[*whole.report.answer, *problems],
        notes=[*rows.notes, *whole.report.notes],
        health=verdict(blind, stale),
    )
    return replace(whole, summary=whole.summary | {"unseen": unseen}, report=report)


def _plans(request: Request, folder: Path) -> Callable[[str], Path | None]:
    """A plan with the column holds one for each value; any other plan holds for all."""
    if not request.plan:
        return lambda _: None
    rows = Rows(request.plan, DatasetSpec(by=request.spec.by), conventions=request.saved.conventions)
    if not rows.column(request.spec.by):
        return lambda _: request.plan
    paths = {}
    for number, (value, part) in enumerate(rows.split().items()):
        [batch] = part.batches
        paths[value] = folder / f"plan {number}.parquet"
        pyarrow.parquet.write_table(pa.table(batch.columns, list(part.names)), paths[value])
    return paths.get
