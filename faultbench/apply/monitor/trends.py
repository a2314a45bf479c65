"""The rows behind the report's charts, in bounded memory: each stream's record, and the main episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from faultbench.apply.monitor.episodes import Episode, peaks
from faultbench.apply.monitor.stream import Scored
from faultbench.arrays import Floats, Ints
from faultbench.data.read.times import seconds_of
from faultbench.storage.archive import save_archive

# A point is a real row: these, its values, and then what was expected of them.
PLACE, HEIGHT, ROW, TIME, SCORE, ALARM, NOVEL, FAULT, VALUES = range(9)

MAIN_EPISODES = 6
_CELLS = 600_000  # in all streams' records together, which keeps the page to about a megabyte
_RECORD_POINTS = (500, 20_000)
_EPISODE_POINTS = 1000
_MOST_PARTS = 100
_BEFORE, _AFTER = 150, 50  # rows around an episode


@dataclass
class Trace:
    """Of each `stride` rows, the worst is kept, so no peak and no alarm is lost."""

    parts: list[Floats]  # joined only now and then, as a record is megabytes long
    stride: int = 1

    @property
    def points(self) -> Floats:
        if len(self.parts) > 1:
            points = np.vstack(self.parts)
            self.parts = [points[self._worst(points[:, PLACE], points[:, HEIGHT])]]
        return self.parts[0]

    def add(
        self, rows: Ints, places: np.ndarray, heights: Floats, points_at: Callable[[Ints], Floats], most: int
    ) -> None:
        """Takes some `rows` of a block. Only those that are kept are made into points."""
        places, heights = places[rows], heights[rows]
        first = self.parts[0][0, PLACE] if len(self.parts[0]) else places[0]
        while places[-1] - first >= most * self.stride:
            self.stride *= 2
        self.parts.append(points_at(rows[self._worst(places, heights)]))
        if not len(self.parts[0]) or len(self.parts) > _MOST_PARTS or sum(map(len, self.parts)) > 2 * most:
            self.parts = [self.points]

    def thinned(self, most: int) -> "Trace":
        points, few = self.points, Trace([self.points[:0]])
        few.add(np.arange(len(points)), points[:, PLACE], points[:, HEIGHT], points.__getitem__, most)
        return few

    def _worst(self, places: np.ndarray, heights: Floats) -> Ints:
        return peaks(heights, np.flatnonzero(np.diff(places // self.stride, prepend=-1)))


@dataclass
class Trends:
    records: dict[str, Trace] = field(default_factory=dict)
    recent: dict[str, Floats] = field(default_factory=dict)  # each stream's last rows
    episodes: dict[int, Trace] = field(default_factory=dict)  # by their first row

    def save(self, path: Path) -> None:
        for trace in self.records.values():
            trace.parts = [trace.points]
        save_archive(path, self)

    def add(self, scored: Scored, rows_so_far: int, streams: int, wanted: Sequence[Episode]) -> None:
        """`rows_so_far` counts the stream's rows with these. Only the `wanted` episodes keep their traces."""
        result, rows = scored.result, scored.rows
        places = np.arange(rows_so_far - len(rows), rows_so_far)
        # The arcsinh of any float is under 1,000, so an alarm outranks every other row.
        heights = np.arcsinh(np.nan_to_num(result.score, nan=-1e300)) + 2000 * result.alarm
        seconds = np.full(len(rows), np.nan) if rows.time is None else seconds_of(rows.time)
        about = (places, heights, rows.rows, seconds, result.score, result.alarm, result.novel, rows.is_fault)

        def points_at(at: Ints) -> Floats:
            return np.column_stack([*(column[at] for column in about), rows.values[at], scored.expected(at)])

        last = points_at(np.arange(len(rows))[-_BEFORE:])
        recent = self.recent.get(scored.by, last[:0])
        most = int(np.clip(_CELLS // (streams * last.shape[1]), *_RECORD_POINTS))
        self.records.setdefault(scored.by, Trace([last[:0]])).add(
            np.arange(len(rows)), places, heights, points_at, most
        )
        for episode in (episode for episode in wanted if episode["by"] == scored.by):
            first, stop = episode["begin"] - _BEFORE, episode["begin"] + episode["length"] + _AFTER
            if episode["start"] not in self.episodes:
                self.episodes[episode["start"]] = Trace([recent[recent[:, PLACE] >= first]])
            if len(at := np.flatnonzero((places >= first) & (places < stop))):
                self.episodes[episode["start"]].add(at, places, heights, points_at, _EPISODE_POINTS)
        self.episodes = {
            start: self.episodes[start] for episode in wanted if (start := episode["start"]) in self.episodes
        }
        self.recent[scored.by] = np.vstack([recent, last])[-_BEFORE:]
