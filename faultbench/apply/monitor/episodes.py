"""Runs of alarms, across the blocks that they arrive in. A row that was not judged does not end one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import causes
from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.arrays import Floats
from faultbench.evaluation.alarms import alarm_onsets


@dataclass(frozen=True)
class _Open:
    line: pa.Table
    sums: Floats
    faults: Counter[str]
    first: int  # how many rows came before it


class Episodes:
    """An episode is a line of a table: start, time if known, length, novel, cause, and fault if named."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._open: _Open | None = None
        self._seen = 0

    @property
    def open(self) -> pa.Table | None:
        return self._open.line if self._open else None

    def add(self, block: ScoredBlock) -> tuple[pa.Table, pa.Table]:
        """The episodes that began in this block, and those that have ended."""
        verdicts, earlier = block.verdicts, self._open
        onsets, still_open = alarm_onsets(verdicts.alarm, verdicts.judged, block.starts, earlier is not None)
        at = np.flatnonzero(verdicts.alarm)
        goes_on = bool(len(at) and not onsets[at[0]])
        cuts = np.flatnonzero(onsets[at] | (at == at[:1]))
        firsts, lasts = at[cuts], at[np.append(cuts, len(at))[1:] - 1]
        begins, ends = self._seen + firsts, self._seen + lasts + 1
        self._seen += len(block.rows)
        # For each episode: the rows that the detector flagged, and its contributions.
        by_row = np.column_stack([~verdicts.novel[at], verdicts.contributions])
        sums = np.add.reduceat(by_row, cuts) if len(at) else by_row
        named = [] if verdicts.fault is None else np.split(verdicts.fault[at], cuts)[1:]
        faults = [Counter(names.tolist()) for names in named]
        columns = {"start": block.rows[firsts]} | (
            {} if block.times is None else {"time": block.times[firsts].astype(object)}
        )

        if earlier and goes_on:
            sums[0] += earlier.sums
            begins[0] = earlier.first
            faults[:1] = [earlier.faults + first for first in faults[:1]]
            for name, column in columns.items():
                column[0] = earlier.line[name][0].as_py()
        lines = pa.table(
            {
                **{
                    name: pa.array(c, pa.string() if name == "time" else pa.int64())
                    for name, c in columns.items()
                },
                "length": ends - begins,
                "novel": (sums[:, 0] == 0).astype(np.int8),
                "cause": causes(sums[:, 1:], self._names),
            }
        )
        if verdicts.fault is not None:
            lines = lines.append_column(
                "fault", pa.array([count.most_common(1)[0][0] for count in faults], pa.string())
            )

        known = pa.concat_tables([earlier.line, lines]) if earlier and not goes_on else lines
        if not still_open:
            self._open = None
        elif len(at):
            self._open = _Open(lines[-1:], sums[-1], faults[-1] if faults else Counter(), int(begins[-1]))
        return lines[int(goes_on) :], known[:-1] if still_open else known
