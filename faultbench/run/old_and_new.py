"""A retrained model beside the old one, on the same rows.

A model would look good on rows that it has learnt from. So the comparison is made with a trial model, which
is trained without the last third of the added rows. The model that is saved learns from all of them.
"""

import json
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from faultbench.apply.monitor import session
from faultbench.apply.predict import predict
from faultbench.apply.request import Request
from faultbench.arrays import Bools
from faultbench.config.kinds import KINDS
from faultbench.config.loader import dataset_from_options
from faultbench.data.dataset import Dataset
from faultbench.data.prepare.row_labels import NORMAL
from faultbench.data.spec import DatasetSpec
from faultbench.report.document import PAGE_AND_TERMINAL, Table, as_text
from faultbench.run import runner
from faultbench.storage.model_file import SavedModel, load_model
from faultbench.storage.results_folder import SUMMARY
from faultbench.wording import counted

Line = dict[str, Any]  # the figures of one model on one set of rows

_HELD_OUT, _EARLIER = "added, held out", "earlier"
_FIGURES = {  # where each is in the result.json of monitor or predict
    "against_labels": ("false_alarm_rate", "miss_rate"),
    "naming": ("accuracy",),
    "errors": ("mae", "rmse", "bias", "coverage"),
}
_RATES = {"false_alarm_rate": "false alarms", "miss_rate": "misses", "accuracy": "accuracy"}
# These only decide whether the answer says "worse": a rise in the error rates, and a factor on the MAE.
_WORSE_RATES, _WORSE_MAE = 0.05, 1.2


def compared(
    config: Any, old: SavedModel, data: Dataset, added: Bools, source: Path, options: runner.Options
) -> list[Line]:
    """`data` holds the earlier rows and those `added` from `source`. No lines if too few were added."""
    if not (held := _last_thirds(added, data.by)).any():
        return []
    if hasattr(config.validation, "outer_folds"):
        validation = config.validation.model_copy(update={"outer_folds": 0})
        config = config.model_copy(update={"validation": validation})
    with TemporaryDirectory() as name:
        scratch = Path(name)
        trial = runner.train(config, "trial", replace(options, out=scratch / "trial"), data.take(~held))
        new = load_model(trial.folder)
        # A forecast is scored on its history, from where the trial's training ended.
        if hasattr(old.model, "learnt_until"):
            ends = {by: one.learnt_until for by, one in new.models.items()}
            same = {by: replace(one, learnt_until=ends.get(by)) for by, one in old.models.items()}
            old = old.with_model(same.get("") or same)
            parts = {_HELD_OUT: (source, old.dataset.model_copy(update={"to": config.dataset.path[-1].to}))}
        else:
            parts = {
                part: _written(data.take(rows), old.dataset, scratch / f"{part}.parquet")
                for part, rows in ((_HELD_OUT, held), (_EARLIER, ~added))
            }
        return [
            {"part": part, "model": which} | figures
            for part, (path, spec) in parts.items()
            for which, saved in (("old", old), ("new", new))
            for figures in _figures(Request(trial.folder, saved, path, spec, scratch / f"{part} {which}"))
        ]


def _last_thirds(added: Bools, by: np.ndarray | None) -> Bools:
    held = np.zeros(len(added), bool)
    for rows in [added] if by is None else (added & (by == value) for value in np.unique(by)):
        own = np.flatnonzero(rows)
        held[own[len(own) - len(own) // 3 :]] = True
    return held


def wide_table(data: Dataset, time: str | None = None, by: str | None = None) -> pd.DataFrame:
    """The variables, and the times and machines under these names, or else under (time) and (by)."""
    table = pd.DataFrame(data.values, columns=data.names)
    for name, levels in data.levels.items():
        table[name] = table[name].map(dict(enumerate(levels)))
    for name, column in ((time or "(time)", data.time), (by or "(by)", data.by)):
        if column is not None:
            table[name] = column
    return table


def _written(data: Dataset, spec: DatasetSpec, path: Path) -> tuple[Path, DatasetSpec]:
    """Rows that have passed every step of reading, in a file that needs none."""
    table = wide_table(data, spec.time, spec.by or None)
    keys: dict[str, Any] = {
        "time": spec.time if data.time is not None else None,
        "by": spec.by,
        "normal": spec.normal or ([NORMAL] if data.is_fault.any() else None),
    }
    for key, name, column in (
        ("label", "(label)", data.labels),
        ("sequence", "(sequence)", data.sequences),
        ("target", spec.target, data.target),
    ):
        if column is not None:
            table[name], keys[key] = column, name
    table.to_parquet(path)
    return path, dataset_from_options(keys, ())


def _figures(request: Request) -> list[Line]:
    if KINDS[request.saved.kind].predictor:
        predict(request)
    else:
        session.monitor(request, session.Options())
    whole, lines = json.loads((request.out / SUMMARY).read_bytes()), []
    for value, result in whole.get("values", {None: whole}).items():
        line = {"by": value, "rows": (result.get("errors") or result)["rows"]}
        line["not_judged"] = result.get("not_judged") or None
        all_normal = "alarms" in result and not (result["against_labels"] or "naming" in result)
        if all_normal and (judged := result["rows"] - result["not_judged"]):
            line["false_alarm_rate"] = result["alarms"] / judged
        for name, keys in _FIGURES.items():
            if block := result.get(name):
                line |= {key: block[key] for key in keys}
        lines.append(line)
    return lines


def sections(lines: list[Line]) -> list[Table]:
    if not lines:
        return []
    frame = pd.DataFrame(lines).dropna(axis=1, how="all").rename(columns={"part": "on"})
    caption = (
        "New is the same config, trained without the held-out third of the added rows. Both models have "
        "learnt from the earlier rows, which only show whether anything was lost."
    )
    return [
        Table("old_and_new", "Old and new, on the same rows", frame, caption, (*PAGE_AND_TERMINAL, "csv"))
    ]


def verdict(lines: list[Line]) -> list[str]:
    old, new = _held_out(lines, "old"), _held_out(lines, "new")
    known = [key for key in (*_RATES, "mae") if old.get(key) is not None and new.get(key) is not None]
    if not known:
        return []
    if "mae" in known:
        changes = [f"MAE {as_text(old['mae'])} to {as_text(new['mae'])}"]
        is_worse = new["mae"] > _WORSE_MAE * old["mae"]
    else:
        changes = [f"{_RATES[key]} {old[key]:.1%} to {new[key]:.1%}" for key in known]
        rises = (old[key] - new[key] if key == "accuracy" else new[key] - old[key] for key in known)
        is_worse = sum(rises) > _WORSE_RATES
    text = f"From old to new, on {counted(new['rows'], 'added row')} held out: {'; '.join(changes)}."
    if is_worse:
        text += " The new model does worse there. Check the added rows for faults before you use it."
    return [text]


def _held_out(lines: list[Line], model: str) -> Line:
    """A fleet's predictions have a line for each machine, which are pooled."""
    own = [line for line in lines if (line["part"], line["model"]) == (_HELD_OUT, model)]
    if len(own) > 1 and all(line.get("mae") is not None for line in own):
        rows = [line["rows"] for line in own]
        return {"rows": sum(rows), "mae": np.average([line["mae"] for line in own], weights=rows)}
    return own[0] if len(own) == 1 else {}
