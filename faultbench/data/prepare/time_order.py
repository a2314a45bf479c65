"""Rows into time order, disturbing the file's own order as little as possible."""

from dataclasses import dataclass, replace

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, Texts, starts_of
from faultbench.data.dataset import Block
from faultbench.data.read.cells import Column
from faultbench.data.read.times import DAY, Times, seconds_of
from faultbench.errors import InputError
from faultbench.wording import counted

HOUR = 3600
UNTIMED = "no readable time"
MOST_UNTIMED = 0.2  # of the rows; with more, the column or its format is the wrong one
# Heuristics, tried on the real sets of the benchmarks and on simulated exports.
SHUFFLED = 0.25  # of the steps go against the others; clock changes and new runs account for far fewer
_STRAY_STEPS = 0.1  # against a clock's direction, for each step with it
_INTERLEAVED = 0.5  # of the sorted rows would follow one of another run; less is an overlap of two exports


@dataclass
class TimeOrder:
    block: Block
    newest_first: bool
    notes: list[str]  # what was done, each a sentence without its subject


def in_time_order(block: Block, newest_first: bool | None) -> TimeOrder:
    """The rows of one file: each value of `by` in turn, and within it each sequence in time order.

    `starts` marks where time starts again. A row without a time takes that of the row above.
    """
    if block.time is None or np.isnan(block.time).all():
        return TimeOrder(block.take(slice(None, None, -1)) if newest_first else block, bool(newest_first), [])
    parts = [_stream_in_order(block, rows, newest_first) for rows in block.streams()]
    return TimeOrder(
        Block.joined([part.block for part in parts]),
        any(part.newest_first for part in parts),
        list(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def _stream_in_order(block: Block, rows: Ints, newest_first: bool | None) -> TimeOrder:
    assert block.time is not None
    time = block.time[rows]
    if (known := ~np.isnan(time)).any():
        time = time[known][np.maximum(np.cumsum(known) - 1, 0)]
    if newest_first is None:
        steps = np.diff(seconds_of(time))[np.diff(block.sequences[rows]) == 0]
        newest_first = bool(np.sum(steps < 0) > (1 - SHUFFLED) * np.sum(np.abs(steps) > 0))
    notes = []
    if _is_scattered(block.sequences[rows], time):
        # Elapsed time starts again with each sequence, but dates do not.
        order = np.lexsort((time,) if time.dtype.kind == "M" else (time, block.sequences[rows]))
        rows, time, newest_first = rows[order], time[order], False
        notes.append("its sequences are shuffled, so the rows were sorted")
    elif newest_first:
        rows, time = rows[::-1], time[::-1]
        notes.append("it runs from newest to oldest, so the rows were reversed")
    starts, restarts = starts_of(block.sequences[rows], len(rows)), np.zeros(len(rows), bool)

    key = seconds = seconds_of(time)
    if time.dtype.kind == "M":
        if (late := ends_of_day(seconds, starts)).any():
            time[late] += np.timedelta64(1, "D")
            seconds[late] += DAY
            notes.append(
                f"00:00 at the end of a day is read as the next day's, in {counted(late.sum(), 'row')}"
            )
        key, changes = _through_clock_changes(seconds, starts)
        if changes:
            notes.append(
                f"an hour repeats at {counted(changes, 'clock change')}; those rows keep their order"
            )
    backward = (np.diff(key, prepend=key[0]) < 0) & ~starts
    if backward.any() and _are_restarts(key, backward, starts):
        restarts = backward
        notes.append(
            f"time starts again {counted(backward.sum(), 'time')}; each run is a sequence of its own"
        )
    elif backward.any():
        order = np.lexsort((key, np.cumsum(starts)))
        rows, time = rows[order], time[order]
        notes.append(f"time steps backward {counted(backward.sum(), 'time')}, so the rows were sorted")
    own = block if np.array_equal(rows, np.arange(len(block))) else block.take(rows)
    return TimeOrder(replace(own, time=time, starts=restarts), newest_first, notes)


def _is_scattered(sequences: Ints, time: Times) -> bool:
    """Whether most rows follow one of another sequence, and time goes both ways."""
    if 2 * np.count_nonzero(np.diff(sequences)) <= len(sequences):
        return False
    forward, back = rises_and_falls(time)
    return bool(min(back, forward) > SHUFFLED * (back + forward))


def untimed_rows(time: Times, texts: Texts | Column, kept: Bools, source: str, name: str) -> Bools:
    """The kept rows whose time cannot be read. Many of them are an error."""
    unknown = kept & np.isnan(time)
    if unknown.sum() > max(1, MOST_UNTIMED * kept.sum()):
        row = int(unknown.argmax())
        raise InputError(
            f"{source}: column '{name}' has '{texts[row]}' in row {row + 1}, and {unknown.sum() - 1:,} more "
            "cells that are not times. Check dataset.time, or set dataset.time_format to a pattern such as "
            "'%d.%m.%Y %H:%M'."
        )
    return unknown


def rises_and_falls(time: Times) -> tuple[int, int]:
    """How many steps go forward, and how many back."""
    return int(np.sum(time[1:] > time[:-1])), int(np.sum(time[1:] < time[:-1]))


def runs_one_way(time: Times) -> bool:
    rises, falls = rises_and_falls(time)
    return bool(min(rises, falls) <= _STRAY_STEPS * max(rises, falls) > 0)


def usual_step(time: Times) -> float | None:
    """The median of the forward steps: in seconds for dates."""
    steps = np.diff(seconds_of(time))
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else None


def ends_of_day(seconds: Floats, starts: Bools) -> Bools:
    """Meters stamp an interval with its end, and some write 24:00 as 00:00 without changing the date."""
    since_previous = np.diff(seconds, prepend=seconds[0])
    until_next = np.where(np.append(starts[1:], True), np.inf, np.diff(seconds, append=seconds[-1]))
    closes_day = (since_previous > -DAY) & (since_previous <= -DAY / 2) & (until_next >= DAY)
    return (seconds % DAY == 0) & ~starts & closes_day


def _through_clock_changes(seconds: Floats, starts: Bools) -> tuple[Floats, int]:
    """A sort key that stands still through a repeated hour, and the number of such hours."""
    steps = np.diff(seconds, prepend=seconds[0])
    if (pace := usual_step(seconds)) is None:
        return seconds, 0
    at_night = (seconds + HOUR) % DAY < 5 * HOUR
    sets_back = (steps < 0) & (steps >= -HOUR) & (steps + HOUR <= 2 * pace) & (pace <= HOUR / 2)
    stays_back = steps + np.append(steps[1:], 0) < pace / 2  # unlike the row after one that is only late
    changes = np.flatnonzero(sets_back & stays_back & at_night & ~starts)
    key = seconds.copy()
    for row in changes:
        end = row
        while end < len(key) and not starts[end] and seconds[row] <= seconds[end] <= seconds[row - 1]:
            end += 1
        key[row:end] = key[row - 1]
    return key, len(changes)


def _are_restarts(key: Floats, backward: Bools, starts: Bools) -> bool:
    """Long runs over the same period, which a sort would shuffle together."""
    moves = (np.diff(key, prepend=np.nan) != 0) | starts
    sequences, runs = np.cumsum(starts)[moves], np.cumsum(backward)[moves]
    switches = np.count_nonzero(np.diff(runs[np.lexsort((key[moves], sequences))]))
    # A row that is only late makes three: to its run, back again, and where its run goes on.
    return bool(switches > 3 * backward.sum() and switches >= _INTERLEAVED * len(runs))
