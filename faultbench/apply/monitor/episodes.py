"""Runs of consecutive alarms, across the blocks that they arrive in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import causes
from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.arrays import Bools, Floats, Ints


def runs_of(flags: Bools, starts: Bools) -> tuple[Ints, Ints]:
    """Where each run of flags begins, and its length. A new sequence ends a run."""
    carried = np.concatenate([[False], flags[:-1]]) & ~starts & flags
    first = np.flatnonzero(flags & ~carried)
    return first, np.flatnonzero(flags & ~np.append(carried[1:], False)) + 1 - first


@dataclass(frozen=True)
class _Open:
    line: pa.Table
    sums: Floats
    faults: Counter[str]


class Episodes:
    """An episode is a line of a table: start, time if known, length, novel, cause, and fault if named."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._open: _Open | None = None

    @property
    def open(self) -> pa.Table | None:
        return self._open.line if self._open else None

    def add(self, block: ScoredBlock) -> tuple[pa.Table, pa.Table]:
        """The episodes that began in this block, and those that have ended."""
        verdicts, earlier = block.verdicts, self._open
        firsts, lengths = runs_of(verdicts.alarm, block.starts)
        # For each episode: its rows, those that the detector flagged, and its contributions.
        by_row = np.column_stack(
            [np.ones(lengths.sum()), ~verdicts.novel[verdicts.alarm], verdicts.contributions]
        )
        sums = np.add.reduceat(by_row, lengths.cumsum() - lengths) if len(firsts) else by_row
        named = (
            [] if verdicts.fault is None else np.split(verdicts.fault[verdicts.alarm], lengths.cumsum())[:-1]
        )
        faults = [Counter(names.tolist()) for names in named]
        columns = {"start": block.rows[firsts]} | (
            {} if block.times is None else {"time": block.times[firsts].astype(object)}
        )

        goes_on = bool(earlier and verdicts.alarm[0] and not block.starts[0])
        if earlier and goes_on:
            sums[0] += earlier.sums
            faults[:1] = [earlier.faults + first for first in faults[:1]]
            for name, column in columns.items():
                column[0] = earlier.line[name][0].as_py()
        lines = pa.table(
            {
                **{
                    name: pa.array(c, pa.string() if name == "time" else pa.int64())
                    for name, c in columns.items()
                },
                "length": sums[:, 0].astype(np.int64),
                "novel": (sums[:, 1] == 0).astype(np.int8),
                "cause": causes(sums[:, 2:], self._names),
            }
        )
        if verdicts.fault is not None:
            lines = lines.append_column(
                "fault", pa.array([count.most_common(1)[0][0] for count in faults], pa.string())
            )

        self._open = (
            _Open(lines[-1:], sums[-1], faults[-1] if faults else Counter()) if verdicts.alarm[-1] else None
        )
        ended = lines[:-1] if self._open else lines
        if earlier and not goes_on:
            ended = pa.concat_tables([earlier.line, ended])
        return lines[int(goes_on) :], ended
