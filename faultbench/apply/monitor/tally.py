"""What a stream of verdicts adds up to, and the events that it raises. All of it can be saved."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.alarms.result import State
from faultbench.apply.health import Change, Health, dead_for
from faultbench.apply.monitor.episodes import Episode, Episodes
from faultbench.apply.monitor.feed import Position
from faultbench.apply.monitor.lines import Headings, alarm_events, cleared, events_at, json_objects
from faultbench.apply.monitor.stream import Scored, ScoredBlock
from faultbench.arrays import Bools, Floats, Ints, columns_of
from faultbench.data.labels import positions_among
from faultbench.evaluation.alarms import AlarmScorer, NamingScorer

_LONGEST = 20  # episodes that are kept for the report


@dataclass
class Stream:
    """One machine, or all rows if there is no `by`."""

    names: tuple[str, ...]
    contributions: Floats
    blanks: Ints  # for each variable: the rows that lack it
    judged_without: Ints  # and those of them that were judged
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

    def add(self, scored: ScoredBlock) -> tuple[pa.Table, list[str]]:
        """The episodes that ended in this block, and its events as JSON, both in the order of their rows."""
        block = scored.block
        tables, events = [], list[str]()
        ended_places: list[int] = []  # places in the block
        places: list[int] = []
        if self.stalled:
            self.stalled, places = "", [-1]
            events = events_at(scored.streams[0], np.array([0]), "sighted", causes=[[]], reason="")
        for one in scored.streams:
            stream = self._count(one)
            onsets, ends, episodes = stream.episodes.add(one)
            _add(stream.counts, {"episodes": len(onsets)})
            changes = _health_changes(stream.health, one, self.headings.by)
            _add(self.unreported, Counter(change.event for change in changes))
            changed = np.array([change.at for change in changes], int)
            tables.append(episodes)
            ended_places += one.at[ends].tolist()
            if len(ends):
                events += events_at(one, ends, "clear", **cleared(episodes, self.headings))
            if changes:
                _, kinds, reasons, names = map(list, zip(*changes, strict=True))
                events += events_at(one, changed, kinds, causes=names, reason=reasons)
            if len(onsets):
                events += alarm_events(one, onsets)
            places += one.at[np.concatenate([ends, changed, onsets])].tolist()
        self.position = scored.position
        self.last_time = "" if block.time_texts is None else str(block.time_texts[-1])
        self.is_dated = block.time is not None and block.time.dtype.kind == "M"
        ended = pa.concat_tables(tables).take(np.argsort(ended_places, kind="stable"))
        longest = np.lexsort((ended["start"].to_numpy(), -ended["length"].to_numpy()))[:_LONGEST]
        self.longest = _longest([*self.longest, *ended.take(longest).to_pylist()])
        return ended, [events[at] for at in np.argsort(places, kind="stable").tolist()]

    def events_now(self, event: str, **details: Any) -> list[str]:
        """Those that no row raises. They bear the last row that was judged."""
        about = {"event": event, "row": self.position.row, "time": self.last_time or None, "causes": [[]]}
        return json_objects(about | details)

    def _count(self, scored: Scored) -> Stream:
        result, rows, names, active = scored.result, scored.rows, scored.model.names, scored.active
        if scored.by not in self.streams:
            self.streams[scored.by] = Stream(
                names, np.zeros(len(names)), *np.zeros((3, len(names)), np.int64)
            )
        stream = self.streams[scored.by]
        flags = {
            "idle": ~active,
            "not_judged": active & ~result.judged,
            "alarms": result.alarm,
            "novel": result.novel,
        }
        if result.stuck is not None:
            flags["stuck"] = result.stuck
        counts = {"rows": len(rows)} | {key: int(flag.sum()) for key, flag in flags.items()}
        _add(stream.counts, counts)
        _add(self.unreported, counts)
        stream.limit, stream.model_state = result.limit, scored.state
        stream.contributions = stream.contributions + result.contributions.sum(axis=0)
        if (blank := np.isnan(rows.values)).any():
            stream.blanks = stream.blanks + blank[active].sum(axis=0)
            stream.judged_without = stream.judged_without + blank[result.judged].sum(axis=0)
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


def _health_changes(health: Health, scored: Scored, by: str | None) -> list[Change]:
    result, rows, model, baseline = scored.result, scored.rows, scored.model, scored.baseline

    def lacking(row: int) -> list[str]:
        if by and not scored.by and rows.by is not None:
            return [f"a model for {by} '{rows.by[row]}'"]
        return list(compress(model.names, scored.dead[row]))

    def rate(key: str, wrong: Bools, among: Bools) -> list[Change]:
        return health.rate(key, baseline.promised.get(key) if baseline else None, wrong, among)

    changes = health.sight(result.judged, scored.active, lacking)
    if hasattr(model, "advance"):
        changes += health.drift(model.names, result.drift, result.judged)
    if baseline and model.has_normal:
        read = np.isin(model.names, model.required)
        quiet = result.judged & ~result.alarm & ~rows.is_fault
        changes += health.inputs(
            baseline, list(compress(model.names, read)), columns_of(rows.values, np.flatnonzero(read)), quiet
        )
    if baseline and rows.labels is not None:
        labelled = rows.has_label & result.judged
        if model.has_normal:
            changes += rate("miss_rate", ~result.alarm, labelled & rows.is_fault)
            changes += rate("false_alarm_rate", result.alarm, labelled & ~rows.is_fault)
        if result.fault is not None:
            # Several labels may mean normal, so a normal row is right if it raises no alarm.
            true, named = (positions_among(names, model.labels) for names in (rows.labels, result.fault))
            wrong = np.where(rows.is_fault | (not model.has_normal), true != named, result.alarm)
            changes += rate("error", wrong, labelled)
    return changes


def _longest(episodes: list[Episode]) -> list[Episode]:
    return heapq.nlargest(_LONGEST, sorted(episodes, key=itemgetter("start")), key=itemgetter("length"))


def _add(counts: dict[str, int], more: dict[str, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count
