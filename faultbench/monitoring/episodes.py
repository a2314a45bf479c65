"""Runs of consecutive alarms, across the blocks that they arrive in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.monitoring.causes import causes
from faultbench.monitoring.stream import Judged


@dataclass
class Episode:
    start: int
    time: str | None
    length: int
    novel: bool  # only the guard fired, throughout
    contributions: Floats  # summed over its rows
    faults: Counter[str]
    cause: str = ""


def runs_of(flags: Bools, starts: Bools) -> tuple[Ints, Ints]:
    """Where each run of flags begins, and its length. A new sequence ends a run."""
    carried = np.concatenate([[False], flags[:-1]]) & ~starts & flags
    first = np.flatnonzero(flags & ~carried)
    return first, np.flatnonzero(flags & ~np.append(carried[1:], False)) + 1 - first


class Episodes:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.open: Episode | None = None

    def add(self, block: Judged) -> tuple[list[Episode], list[Episode]]:
        """The episodes that began in this block, and those that have ended."""
        verdicts = block.verdicts
        firsts, lengths = runs_of(verdicts.alarm, block.starts)
        seen: list[Episode] = []
        if len(firsts):
            offsets = lengths.cumsum() - lengths
            totals = np.add.reduceat(verdicts.contributions, offsets)
            novel = np.logical_and.reduceat(verdicts.novel[verdicts.alarm], offsets).tolist()
            for first, length, total, is_novel in zip(
                firsts.tolist(), lengths.tolist(), totals, novel, strict=True
            ):
                time = None if block.times is None else str(block.times[first])
                faults = Counter(
                    () if verdicts.fault is None else verdicts.fault[first : first + length].tolist()
                )
                seen.append(Episode(int(block.rows[first]), time, length, is_novel, total.copy(), faults))
        begun = list(seen)
        if earlier := self.open:
            if verdicts.alarm[0] and not block.starts[0]:
                rest = begun.pop(0)
                earlier.length += rest.length
                earlier.novel &= rest.novel
                earlier.contributions += rest.contributions
                earlier.faults += rest.faults
            seen = [earlier, *begun]
        if seen:
            texts = causes(np.array([episode.contributions for episode in seen]), self._names).to_pylist()
            for episode, text in zip(seen, texts, strict=True):
                episode.cause = text
        self.open = seen.pop() if verdicts.alarm[-1] else None
        return begun, seen
