"""What a stream of verdicts adds up to, and the lines and events that it gives. All of it can be saved."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.alarms.result import State
from faultbench.apply.health import Change, Health, dead_for
from faultbench.apply.monitor.episodes import Episode, Episodes
from faultbench.apply.monitor.feed import Position
from faultbench.apply.monitor.stream import Scored, ScoredBlock
from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.labels import positions_among
from faultbench.evaluation.alarms import AlarmScorer, NamingScorer
from faultbench.report.text_tables import csv_lines, defused, text_cells, time_heading

Event = dict[str, Any]  # a line of events.jsonl

_LONGEST = 20  # episodes that are kept for the report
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

    def episode_lines(self, episodes: Sequence[Episode]) -> bytes:
        if not episodes:
            return b""
        columns = ([episode[key] for episode in episodes] for key in self.episodes)
        return csv_lines([text_cells(c) if isinstance(c[0], str) else _numbers(np.array(c)) for c in columns])


@dataclass
class Stream:
    """One machine, or all rows if there is no `by`."""

    names: tuple[str, ...]
    contributions: Floats
    blanks: Ints  # rows, for each variable
    dead: Ints  # the rows in a row, up to the last, that it has been dead for
    limit: float = np.nan
    counts: dict[str, int] = field(default_factory=dict)
    model_state: State = field(default_factory=dict)
    episodes: Episodes = field(default_factory=Episodes)
    health: Health = field(default_factory=Health)


@dataclass
class Tally:
    model: str  # its path
    fingerprint: str  # of the model and its alarm rule
    headings: Headings = field(default_factory=Headings)
    position: Position = field(default_factory=Position)
    streams: dict[str, Stream] = field(default_factory=dict)
    scorer: AlarmScorer | None = None
    naming: NamingScorer | None = None
    named: dict[str, int] = field(default_factory=dict)
    longest: list[Episode] = field(default_factory=list)  # of those that have ended
    unreported: dict[str, int] = field(default_factory=dict)  # the counts since a run last finished
    events: int = 0
    last_time: str = ""
    last_arrival: float = 0.0  # on the wall clock
    stalled: str = ""  # why the feed is blind, while it is
    is_dated: bool = False
    zone: float | None = None  # as in Conventions

    def total(self, key: str) -> int:
        return sum(stream.counts.get(key, 0) for stream in self.streams.values())

    @property
    def open_episodes(self) -> list[Episode]:
        found = (stream.episodes.open for stream in self.streams.values())
        return sorted(filter(None, found), key=lambda episode: episode["start"])

    @property
    def main_episodes(self) -> list[Episode]:
        return _longest([*self.longest, *self.open_episodes])

    def add(self, scored: ScoredBlock) -> tuple[list[Episode], list[Event]]:
        """The episodes that ended in this block, and its events, both in the order of their rows."""
        block = scored.block
        ended: list[Episode] = []
        events: list[Event] = []
        ended_at: list[int] = []  # places in the block
        events_at: list[int] = []
        if self.stalled:
            self.stalled, events_at = "", [-1]
            events = _events(scored.streams[0], [0], event=["sighted"], causes=[[]], reason=[""])
        for one in scored.streams:
            stream = self._count(one)
            onsets, ends, episodes = stream.episodes.add(one)
            _add(stream.counts, {"episodes": len(onsets)})
            changes = _health_changes(stream.health, one, self.headings.by)
            changed = [change.at for change in changes]
            details = {
                key: [getattr(change, key) for change in changes] for key in ("event", "causes", "reason")
            }
            ended += episodes
            ended_at += one.at[ends].tolist()
            events += _events(one, ends, event=["clear"] * len(ends), **cleared(episodes, self.headings))
            events += [*_events(one, changed, **details), *_alarm_events(one, onsets)]
            events_at += one.at[[*ends, *changed, *onsets.tolist()]].tolist()
        self.position = scored.position
        self.last_time = "" if block.time_texts is None else str(block.time_texts[-1])
        self.is_dated = block.time is not None and block.time.dtype.kind == "M"
        self.longest = _longest([*self.longest, *ended])
        return _in_order(ended, ended_at), _in_order(events, events_at)

    def event_now(self, event: str, **details: Any) -> Event:
        """One that no row raises. It bears the last row that was judged."""
        return {
            "event": event,
            "row": self.position.row,
            "time": self.last_time or None,
            "causes": [],
            **details,
        }

    def _count(self, scored: Scored) -> Stream:
        result, rows, names, active = scored.result, scored.rows, scored.model.names, scored.active
        if scored.by not in self.streams:
            self.streams[scored.by] = Stream(
                names, np.zeros(len(names)), *np.zeros((2, len(names)), np.int64)
            )
        stream = self.streams[scored.by]
        flags = {
            "idle": ~active,
            "not_judged": active & ~result.judged,
            "alarms": result.alarm,
            "novel": result.novel,
        }
        flags |= {} if result.stuck is None else {"stuck": result.stuck}
        counts = {"rows": len(rows)} | {key: int(flag.sum()) for key, flag in flags.items()}
        _add(stream.counts, counts)
        _add(self.unreported, counts)
        stream.limit, stream.model_state = result.limit, scored.state
        stream.contributions = stream.contributions + result.contributions.sum(axis=0)
        if (blank := np.isnan(rows.values)).any():
            stream.blanks = stream.blanks + blank[active].sum(axis=0)
        stream.dead = dead_for(stream.dead, scored.dead[active])
        labelled = rows.has_label & active
        if self.scorer:
            self.scorer.add(
                result.alarm, result.judged, rows.is_fault, rows.starts, labelled, result.novel, scored.by
            )
        if result.fault is not None:
            _add(self.named, Counter(result.fault[result.alarm].tolist()))
            if self.naming and rows.labels is not None:
                self.naming.add(
                    np.where(labelled, rows.labels, ""), result.fault, result.alarm, rows.starts, scored.by
                )
        return stream


def cleared(episodes: list[Episode], headings: Headings) -> dict[str, list[Any]]:
    """What `clear` events say of their episodes, as columns."""
    keys = ("by", "start", "end", "length", "peak", "actual", "expected", "fault")
    columns = {key: [episode[key] for episode in episodes] for key in keys if key in headings.episodes}
    return {"causes": [episode["cause"].split(SEPARATOR) for episode in episodes], **columns}


def _events(scored: Scored, rows: list[int], event: list[str], **details: list[Any]) -> list[Event]:
    """One for each of these rows, from columns."""
    block = scored.rows
    times = [None] * len(rows) if block.time_texts is None else block.time_texts[rows].tolist()
    by = {} if block.by is None else {"by": block.by[rows].tolist()}
    columns = {"event": event, "row": block.rows[rows].tolist(), "time": times, **by, **details}
    return [dict(zip(columns, line, strict=True)) for line in zip(*columns.values(), strict=True)]


def _alarm_events(scored: Scored, onsets: Ints) -> list[Event]:
    """Each says only what was known on its first row."""
    result, (cause, actual, expected) = scored.result, _explained(scored, onsets)
    columns = {
        "score": result.score[onsets],
        "limit": np.full(len(onsets), result.limit),
        "novel": result.novel[onsets],
    }
    columns |= {"actual": actual, "expected": expected}
    columns |= {} if result.fault is None else {"fault": result.fault[onsets]}
    details = {key: column.tolist() for key, column in columns.items()}
    names = [text.split(SEPARATOR) for text in cause.tolist()]
    return _events(scored, onsets.tolist(), ["alarm"] * len(onsets), causes=names, **details)


def _in_order(items: list[Any], places: list[int]) -> list[Any]:
    return [items[at] for at in np.argsort(places, kind="stable").tolist()]


def _explained(scored: Scored, rows: Ints) -> tuple[pa.Array, Floats, Floats]:
    """For rows in alarm: their causes, and the first cause's actual and expected value."""
    shares = scored.result.contributions[scored.result.alarm.cumsum()[rows] - 1]
    first = shares.argmax(axis=1)
    return (
        causes(shares, scored.model.names),
        scored.rows.values[rows, first],
        scored.expected(rows)[np.arange(len(rows)), first],
    )


def _health_changes(health: Health, scored: Scored, by: str | None) -> list[Change]:
    result, rows, model, baseline = scored.result, scored.rows, scored.model, scored.baseline

    def lacking(row: int) -> list[str]:
        if by and not scored.by and rows.by is not None:
            return [f"a model for {by} '{rows.by[row]}'"]
        return list(compress(model.names, dead[row]))

    dead = scored.dead
    changes = health.sight(result.judged, scored.active, lacking)
    if hasattr(model, "advance"):
        changes += health.drift(model.names, result.drift, result.judged)
    if baseline and model.has_normal:
        read = np.isin(model.names, model.required)
        quiet = result.judged & ~result.alarm & ~rows.is_fault
        changes += health.inputs(baseline, list(compress(model.names, read)), rows.values[:, read], quiet)
    if baseline and rows.labels is not None:
        promised, labelled = baseline.promised, rows.has_label & result.judged
        if model.has_normal:
            changes += health.rate(
                "miss_rate", promised.get("miss_rate"), ~result.alarm, labelled & rows.is_fault
            )
            changes += health.rate(
                "false_alarm_rate", promised.get("false_alarm_rate"), result.alarm, labelled & ~rows.is_fault
            )
        if result.fault is not None:
            # Several labels may mean normal, so a normal row is right if it raises no alarm.
            misnamed = positions_among(rows.labels, model.labels) != positions_among(
                result.fault, model.labels
            )
            wrong = np.where(rows.is_fault | (not model.has_normal), misnamed, result.alarm)
            changes += health.rate("error", promised.get("error"), wrong, labelled)
    return changes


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


def _longest(episodes: list[Episode]) -> list[Episode]:
    return heapq.nlargest(_LONGEST, sorted(episodes, key=itemgetter("start")), key=itemgetter("length"))


def _add(counts: dict[str, int], more: dict[str, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count
