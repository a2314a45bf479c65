"""Runs of alarms, across the blocks that they arrive in. A row that was not judged does not end one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import causes
from faultbench.apply.monitor.stream import Scored
from faultbench.arrays import Floats, Ints
from faultbench.evaluation.alarms import alarm_onsets

# A line of episodes.csv. Also `begin`, which counts the stream's rows before it.
Episode = dict[str, Any]
# A chattering alarm makes a hundred thousand episodes, so those that end are handled as tables.
_SCHEMA = pa.schema(
    dict.fromkeys(("start", "length", "novel", "end", "begin"), pa.int64())
    | dict.fromkeys(("time", "cause", "fault", "end_time", "by"), pa.string())
    | dict.fromkeys(("peak", "actual", "expected"), pa.float64())
)
_NONE = _SCHEMA.empty_table()


def as_table(episodes: Sequence[Episode]) -> pa.Table:
    return pa.Table.from_pylist(episodes, _SCHEMA) if episodes else _NONE


def peaks(height: Floats, cuts: Ints) -> Ints:
    """The first highest row of each stretch that begins at a cut."""
    highest = np.repeat(np.maximum.reduceat(height, cuts), np.diff(cuts, append=len(height)))
    found = np.flatnonzero(height == highest)
    return found[np.searchsorted(found, cuts)]


@dataclass
class Episodes:
    """Of one stream."""

    rows: int = 0
    open: Episode | None = None
    # Of the open one: its flagged rows and contributions, and the faults named.
    sums: Floats | None = None
    furthest: Floats | None = None  # 2 x variables: actual and expected, where they were furthest apart
    faults: dict[str, int] = field(default_factory=dict)

    def add(self, scored: Scored) -> tuple[Ints, Ints, pa.Table]:
        """The rows on which an episode begins, those on which one is seen to have ended, and the latter."""
        result, starts, earlier = scored.result, scored.rows.starts, self.open
        onsets, still_open = alarm_onsets(result.alarm, result.judged, starts, earlier is not None)
        at = np.flatnonzero(result.alarm)
        goes_on = bool(len(at) and not onsets[at[0]])
        episodes = _NONE
        if len(at):
            episodes = self._summed_up(scored, at, np.flatnonzero(onsets[at] | (at == at[0])), goes_on)
        if earlier and not goes_on:
            episodes = pa.concat_tables([as_table([earlier]), episodes])
        self.open = None
        if still_open:
            self.open, episodes = episodes[-1:].to_pylist()[0], episodes[:-1]
        closers = np.flatnonzero((result.judged & ~result.alarm) | starts)
        ends = episodes["begin"].to_numpy() + episodes["length"].to_numpy() - self.rows
        self.rows += len(starts)
        return np.flatnonzero(onsets), closers[np.searchsorted(closers, ends)], episodes

    def _summed_up(self, scored: Scored, at: Ints, cuts: Ints, goes_on: bool) -> pa.Table:
        """`at` are the rows in alarm, and `cuts` the places among them where another episode starts."""
        result, rows, earlier = scored.result, scored.rows, self.open if goes_on else None
        firsts, lasts = at[cuts], at[np.append(cuts[1:], len(at)) - 1]
        sums = np.add.reduceat(np.column_stack([~result.novel[at], result.contributions]), cuts)
        peak = np.maximum.reduceat(np.where(np.isnan(result.score[at]), -np.inf, result.score[at]), cuts)
        begins, starts = self.rows + firsts, rows.rows[firsts]
        times = [""] * len(cuts) if rows.time_texts is None else rows.time_texts[firsts].tolist()
        named = [] if result.fault is None else np.split(result.fault[at], cuts[1:])
        faults = [Counter(names.tolist()) for names in named]
        if earlier:
            begins[0], starts[0], times[0] = earlier["begin"], earlier["start"], earlier["time"]
            sums[0] += self.sums
            peak[0] = max(peak[0], earlier["peak"])
            if faults:
                faults[0] = Counter(self.faults) + faults[0]
        actual, expected = self._furthest(scored, at, cuts, sums[:, 1:].argmax(axis=1), goes_on)
        blank = pa.repeat("", len(cuts))
        columns = {
            "start": starts,
            "time": times,
            "length": self.rows + lasts + 1 - begins,
            "novel": (sums[:, 0] == 0).astype(int),
            "cause": causes(sums[:, 1:], scored.model.names),
            "fault": [count.most_common(1)[0][0] for count in faults] or blank,
            "end": rows.rows[lasts],
            "end_time": blank if rows.time_texts is None else rows.time_texts[lasts].tolist(),
            "by": pa.repeat(scored.by, len(cuts)),
            "peak": peak,
            "actual": actual,
            "expected": expected,
            "begin": begins,
        }
        self.sums = sums[-1]
        self.faults = dict(faults[-1]) if faults else {}
        return pa.table(columns, _SCHEMA)

    def _furthest(self, scored: Scored, at: Ints, cuts: Ints, cause: Ints, goes_on: bool) -> Floats:
        """2 x episodes: the actual and expected value of each one's `cause`, where they are furthest apart.

        The score is smoothed, so at its own peak the cause may be back where it belongs.
        """
        pairs = np.stack([scored.rows.values[at], scored.expected(at)])
        if goes_on and self.furthest is not None:  # its earlier rows count as one more
            pairs, cuts = np.hstack([self.furthest[:, None], pairs]), np.append(0, cuts[1:] + 1)
        apart = np.nan_to_num(np.abs(pairs[0] - pairs[1]), nan=-1.0)
        self.furthest = pairs[:, cuts[-1] + apart[cuts[-1] :].argmax(axis=0), np.arange(apart.shape[1])]
        of_cause = apart[np.arange(len(apart)), np.repeat(cause, np.diff(cuts, append=len(apart)))]
        return pairs[:, peaks(of_cause, cuts), cause]
