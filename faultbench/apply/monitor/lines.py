"""The lines of alarms.csv, episodes.csv and events.jsonl."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_json

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.apply.monitor.stream import Scored
from faultbench.arrays import Bools, Floats, Ints
from faultbench.report.text_tables import csv_lines, defused, text_cells, time_heading

Event = dict[str, Any]  # a line of events.jsonl

_ROW_COLUMNS = ("row", "time", "score", "limit", "alarm", "novel", "cause", "fault", "by")
_EXPECTED_COLUMNS = ("actual", "expected", "dead")
_EPISODE_COLUMNS = (
    *("start", "time", "length", "novel", "cause", "fault"),
    *("end", "end_time", "by", "peak", "actual", "expected"),
)


@dataclass(frozen=True)
class Headings:
    """The columns of alarms.csv and episodes.csv, which the first file of DATA settles."""

    time: str | None = None
    by: str | None = None
    fault: bool = False
    expected: bool = False  # the model knows each row's expected values, and judges it in spite of dead tags

    @property
    def rows(self) -> dict[str, str]:
        return self._of([*_ROW_COLUMNS, *(_EXPECTED_COLUMNS if self.expected else ())])

    @property
    def episodes(self) -> dict[str, str]:
        return self._of(_EPISODE_COLUMNS)

    def _of(self, keys: Sequence[str]) -> dict[str, str]:
        ours = {*_ROW_COLUMNS, *_EXPECTED_COLUMNS, *_EPISODE_COLUMNS} - {"time", "by"}
        own = {
            "time": next(iter(time_heading(self.time, list(ours))), None),
            "end_time": self.time and "end_time",
            "by": f"{self.by} (by)" if self.by in ours else self.by,
            "fault": "fault" if self.fault else None,
        }
        return {key: heading for key in keys if (heading := own.get(key, key))}

    def row_lines(self, streams: Sequence[Scored], in_file_order: bool = False) -> bytes:
        """Of one block's streams; or of all blocks, if a file was judged in another order than its own."""
        columns = [_row_columns(scored, list(self.rows)) for scored in streams]
        if len(streams) == 1 and not in_file_order:
            return csv_lines(columns[0])
        order = np.argsort(np.concatenate([one.rows.rows if in_file_order else one.at for one in streams]))
        return csv_lines([pa.concat_arrays(parts).take(order) for parts in zip(*columns, strict=True)])

    def episode_lines(self, episodes: pa.Table) -> bytes:
        if not len(episodes):
            return b""
        columns = (episodes[key].combine_chunks() for key in self.episodes)
        return csv_lines(
            [text_cells(c) if c.type == pa.string() else _numbers(c.to_numpy()) for c in columns]
        )


def cleared(episodes: pa.Table, headings: Headings) -> dict[str, Any]:
    """What `clear` events say of their episodes, as columns."""
    keys = ("by", "start", "end", "length", "peak", "actual", "expected", "fault")
    return {"causes": episodes["cause"], **{key: episodes[key] for key in keys if key in headings.episodes}}


def events_at(scored: Scored, rows: Ints, event: str | list[str], **details: Any) -> list[str]:
    """One for each of these rows, from columns."""
    block = scored.rows
    times = None if block.time_texts is None else block.time_texts[rows].tolist()
    by = {} if block.by is None else {"by": block.by[rows].tolist()}
    return json_objects({"event": event, "row": block.rows[rows], "time": times, **by, **details})


def json_objects(columns: dict[str, Any]) -> list[str]:
    """The text of one for each row. A column may be one value for all."""
    parts: list[Any] = []
    for key, column in columns.items():
        parts += [f'{"," if parts else "{"}"{key}":', _json_cells(column, as_lists=key == "causes")]
    return list(pc.binary_join_element_wise(*parts, "}", "").to_pylist())


def _json_cells(column: Any, as_lists: bool) -> pa.Array | str:
    """`as_lists` splits the texts of an Arrow column at SEPARATOR."""
    if isinstance(column, list):
        return pa.array(map(_json, column), pa.string())
    if not isinstance(column, np.ndarray | pa.Array | pa.ChunkedArray):
        return _json(column)
    cells = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else pa.array(column)
    if cells.type != pa.string():
        finite = pc.is_finite(cells) if pa.types.is_floating(cells.type) else True
        return pc.if_else(finite, cells.cast(pa.string()), "null")
    coded = cells.dictionary_encode()
    values = [text.split(SEPARATOR) if as_lists else text for text in coded.dictionary.to_pylist()]
    return pa.array(map(_json, values), pa.string()).take(coded.indices)


def _json(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def alarm_events(scored: Scored, onsets: Ints) -> list[str]:
    """Each says only what was known on its first row."""
    result, (cause, actual, expected) = scored.result, _explained(scored, onsets)
    details = {"score": result.score[onsets], "limit": float(result.limit), "novel": result.novel[onsets]}
    details |= {"actual": actual, "expected": expected}
    if result.fault is not None:
        details["fault"] = result.fault[onsets].tolist()
    return events_at(scored, onsets, "alarm", causes=cause, **details)


def _explained(scored: Scored, rows: Ints) -> tuple[pa.Array, Floats, Floats]:
    """For rows in alarm: their causes, and the first cause's actual and expected value."""
    shares = scored.result.contributions[scored.result.alarm.cumsum()[rows] - 1]
    first = shares.argmax(axis=1)
    return (
        causes(shares, scored.model.names),
        scored.rows.values[rows, first],
        scored.expected(rows)[np.arange(len(rows)), first],
    )


def _row_columns(scored: Scored, keys: list[str]) -> list[pa.Array]:
    result, rows = scored.result, scored.rows
    unjudged, of_alarms = ~result.judged, pa.array(result.alarm.cumsum() - 1, mask=~result.alarm)
    cause, actual, expected = _explained(scored, np.flatnonzero(result.alarm))
    columns = {
        "row": pa.array(rows.rows),
        "score": pa.array(result.score, from_pandas=True),
        "limit": pa.repeat(pa.array([result.limit], from_pandas=True).cast(pa.float64())[0], len(rows)),
        "alarm": pa.array(result.alarm.astype(np.int8), mask=unjudged),
        "novel": pa.array(result.novel.astype(np.int8), mask=unjudged),
        "cause": defused(cause).take(of_alarms),
    }
    if "expected" in keys:
        columns["actual"], columns["expected"] = (_numbers(one).take(of_alarms) for one in (actual, expected))
        columns["dead"] = _names_where(scored.dead, scored.model.names)
    for key, texts in (("time", rows.time_texts), ("fault", result.fault), ("by", rows.by)):
        if key in keys:
            columns[key] = pa.nulls(len(rows), pa.string()) if texts is None else text_cells(texts)
    return [columns[key] for key in keys]


def _names_where(flags: Bools, names: Sequence[str]) -> pa.Array:
    """For each row of rows x columns, the names of its flagged columns."""
    if not flags.any():
        return pa.nulls(len(flags), pa.string())
    rows, columns = np.nonzero(flags)
    lists = pa.ListArray.from_arrays(
        np.searchsorted(rows, np.arange(len(flags) + 1)), pa.array(names).take(columns)
    )
    return defused(pc.binary_join(lists, SEPARATOR)).take(
        pa.array(np.arange(len(flags)), mask=~flags.any(axis=1))
    )


def _numbers(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=~np.isfinite(values))
