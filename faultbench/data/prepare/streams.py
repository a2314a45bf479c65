"""Steps that carry state along one stream of rows in time order: rates, an even step, and batches.

Each takes blocks of any size and gives the same rows, so training passes a whole file through them at once.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench.arrays import Bools, Floats, Ints, Texts, starts_of, stretches
from faultbench.data.dataset import Block, Conventions
from faultbench.data.labels import places_of
from faultbench.data.prepare.counters import increments
from faultbench.data.prepare.time_order import HOUR, ends_of_day, usual_step
from faultbench.data.read.limits import require_within
from faultbench.data.read.times import DAY, seconds_of, times_like
from faultbench.data.spec import DatasetSpec, seconds_in

UNPLACED = "no time, or too late for their step"
BATCH_LENGTH = "rows in the batch"
_COUNTER_MEMORY = 2  # earlier readings that `increments` looks at
# Heuristics, tried on simulated exports of historians.
_HOLD = 1.5  # times a tag's longest usual interval
_LATE_ROWS = 5  # after so many in succession, it is the clock that has changed


class Streams:
    """Takes blocks whose columns are `names` to blocks whose columns are `self.names`.

    Each value of `by` is a stream of its own. `states` are the names of text columns.
    """

    def __init__(
        self, spec: DatasetSpec, conventions: Conventions, names: Sequence[str], states: Iterable[str]
    ) -> None:
        self.spec, self.conventions, self.inputs = spec, conventions, list(names)
        self.is_state = np.isin(self.inputs, list(states))
        self.names = list(batch_sources(names, conventions.curves, spec.batch_parts) if spec.batch else names)
        self.unplaced = 0  # rows that `every` left out: without a time, or after their step was closed

    def columns(self, names: Iterable[str] | None) -> Ints:
        return np.flatnonzero(np.isin(self.inputs, list(names or ())))

    def run(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """`starts` is set where a stream's sequence changes. New rows are numbered afresh, from 1."""
        done = 0
        for made in filter(None, self._pushed(blocks)):
            block = Block.joined(made)
            if self.spec.every or self.spec.batch:
                block = replace(block, rows=done + 1 + np.arange(len(block)))
                done += len(block)
            yield block

    def _pushed(self, blocks: Iterable[Block]) -> Iterator[list[Block]]:
        streams: dict[str, _Stream] = defaultdict(lambda: _Stream(self))
        for block in blocks:
            if block.by is None:
                yield streams[""].push(block)
                continue
            places = places_of(block.by)
            made = [out for value, rows in places.items() for out in streams[value].push(block.take(rows))]
            if not (self.spec.every or self.spec.batch):  # back in their order
                made = [Block.joined(made).take(np.argsort(np.concatenate(list(places.values()))))]
            yield made
        yield [out for stream in streams.values() for out in stream.finish()]


class _Stream:
    def __init__(self, plan: Streams) -> None:
        self._plan, spec = plan, plan.spec
        self._sequence = -1 if spec.sequence or spec.batch else 0
        self._clock = _Clock()
        self._rates = {int(column): _Rate() for column in plan.columns(spec.counters)}
        self._grid = _Grid(plan) if spec.every else None
        self._open_batch: list[Block] = []
        self._was_idle = False

    def push(self, block: Block) -> list[Block]:
        starts = block.starts | (np.diff(block.sequences, prepend=self._sequence) != 0)
        self._sequence = block.sequences[-1]
        block, afresh = self._clock.push(replace(block, starts=starts))
        if self._rates:
            block = replace(block, values=block.values.copy())
        for column, rate in self._rates.items():
            block.values[:, column] = rate.push(block.values[:, column], block.time, afresh)
        return self._after_grid(self._grid.push(block, afresh) if self._grid else [block])

    def finish(self) -> list[Block]:
        made = self._after_grid(self._grid.close() if self._grid else [])
        return made + (self._batches(Block.joined(self._open_batch)) if self._open_batch else [])

    def _after_grid(self, blocks: list[Block]) -> list[Block]:
        if not blocks:
            return []
        block = Block.joined(blocks)
        if block.idle is not None:
            resumes = ~block.idle & np.append(self._was_idle, block.idle[:-1]) & (not self._plan.spec.batch)
            self._was_idle = block.idle[-1]
            block = replace(
                block,
                values=np.where(block.idle[:, None], np.nan, block.values),
                starts=block.starts | resumes,
            )
        if not self._plan.spec.batch:
            return [block]
        if not block.starts.any():
            self._open_batch.append(block)
            return []
        last = np.flatnonzero(block.starts)[-1]
        closed = Block.joined([*self._open_batch, block.take(slice(last))])
        self._open_batch = [block.take(slice(last, None))]
        return self._batches(closed) if len(closed) else []

    def _batches(self, block: Block) -> list[Block]:
        """A curve becomes the means of equal parts of its batch, whatever the batch's length."""
        plan, firsts = self._plan, _firsts(block.starts)
        parts, means = plan.spec.batch_parts, _combined(block.values, firsts, plan)
        is_curve = np.isin(plan.inputs, plan.conventions.curves)
        lengths = np.diff(firsts, append=len(block))
        columns: list[Floats] = []
        for at, column in enumerate(block.values.T):
            columns.append(
                _part_means(column, firsts, lengths, parts) if is_curve[at] else means[:, at : at + 1]
            )
        rows = _representatives(block, firsts)
        idle = None if block.idle is None else np.logical_and.reduceat(block.idle, firsts)
        values = np.hstack([*columns, lengths[:, None]])
        values[slice(0) if idle is None else idle] = np.nan
        time = (
            None if block.time is None or block.time.dtype.kind != "M" else block.time[firsts + lengths - 1]
        )
        names = None if block.time_texts is None else block.time_texts[firsts]
        nothing = np.zeros(len(rows), np.int64)
        return [
            replace(
                rows,
                values=values,
                time=time,
                time_texts=names,
                idle=idle,
                sequences=nothing,
                starts=nothing > 0,
            )
        ]


class _Clock:
    """Tells a stream's time that has changed from rows that are only late."""

    def __init__(self) -> None:
        self._recent = np.empty(0)  # the last times of the sequence

    def push(self, block: Block) -> tuple[Block, Bools]:
        """The block with its midnights mended, and the rows at which rates and the grid begin afresh.

        They do with each sequence, and where time stays behind, as after a wild stamp or in a logger's ring
        buffer. All that follows would otherwise count as late.
        """
        if block.time is None or not len(rows := np.flatnonzero(~np.isnan(block.time))):
            return block, block.starts
        before, afresh = len(self._recent), block.starts.copy()
        seconds = np.append(self._recent, seconds_of(block.time[rows]))
        sequences: Ints = np.pad(np.cumsum(block.starts, dtype=np.int64)[rows], (before, 0))
        if (seconds[1:] < seconds[:-1]).any():
            if block.time.dtype.kind == "M":
                seconds += DAY * ends_of_day(seconds, starts_of(sequences, len(sequences)))
                time = block.time.copy()
                time[rows] = times_like(seconds[before:], time)
                block = replace(block, time=time)
            if len(seconds) > _LATE_ROWS:
                behind = sliding_window_view(seconds[1:], _LATE_ROWS).max(axis=1) < seconds[:-_LATE_ROWS]
                behind &= sequences[_LATE_ROWS:] == sequences[:-_LATE_ROWS]
                afresh[rows[np.flatnonzero(behind) + _LATE_ROWS - before]] = True
        self._recent = seconds[sequences == sequences[-1]][-_LATE_ROWS:]
        return block, afresh


class _Rate:
    """A running total as its rise in an hour, or in a unit of a time that is a number, or in a row."""

    def __init__(self) -> None:
        self._readings, self._clock = np.empty(0), np.empty(0)
        self._rows = 0

    def push(self, totals: Floats, time: np.ndarray | None, starts: Bools) -> Floats:
        clock = self._rows + np.arange(len(totals), dtype=float) if time is None else seconds_of(time)
        clock = clock / HOUR if time is not None and time.dtype.kind == "M" else clock
        self._rows += len(totals)
        rates = np.full(len(totals), np.nan)
        for run in stretches(np.cumsum(starts), len(totals)):
            if starts[run.start]:
                self._readings, self._clock = np.empty(0), np.empty(0)
            # A late row has no rate, and is no base for the next.
            last = self._clock[-1] if len(self._clock) else -np.inf
            latest = np.fmax.accumulate(np.append(last, clock[run]))
            rows = run.start + np.flatnonzero(np.isfinite(totals[run]) & (clock[run] > latest[:-1]))
            if len(rows):
                readings = np.append(self._readings, totals[rows])
                moments = np.append(self._clock, clock[rows])
                rates[rows] = (increments(readings) / np.diff(moments, prepend=np.nan))[-len(rows) :]
                self._readings, self._clock = readings[-_COUNTER_MEMORY:], moments[-_COUNTER_MEMORY:]
        return rates


class _Grid:
    """Rows on an even step. The row at t holds the mean of the readings in (t - step, t].

    A variable without one keeps its last reading for as long as its pace allows, so nothing comes from later.
    So does each test of dataset.running, as a machine's state is often logged only when it changes.
    """

    def __init__(self, plan: Streams) -> None:
        self._plan, self._step = plan, seconds_in(plan.spec.every or "")
        names = _held_names(plan.inputs, plan.spec)
        paces = [plan.conventions.paces.get(name, (self._step, 0.0)) for name in names]
        self._intervals, self._holds = np.reshape(paces, (-1, 2)).T
        self._open: list[Block] = []  # the rows of the latest step, which more may join
        self._last = np.full((2, len(names)), np.nan)  # each variable's latest reading, and its time

    def push(self, block: Block, afresh: Bools) -> list[Block]:
        made = []
        for run in stretches(np.cumsum(afresh), len(block)):
            if afresh[run.start]:
                made += self.close()
            rows = Block.joined([*self._open, block.take(run)])
            slots = self._slots(rows)
            placed = slots >= np.fmax.accumulate(slots)
            self._plan.unplaced += int(np.sum(~placed))
            if placed.any():
                rows, slots = rows.take(placed), slots[placed]
                is_open = slots == slots[-1]
                made += self._rows(rows.take(~is_open), slots[-1]) if not is_open.all() else []
                self._open = [rows.take(is_open)]
        return made

    def close(self) -> list[Block]:
        made = [row for rows in self._open for row in self._rows(rows, self._slots(rows)[0] + 1)]
        self._open, self._last = [], np.full_like(self._last, np.nan)
        return made

    def _slots(self, block: Block) -> Floats:
        assert block.time is not None
        steps = np.round(seconds_of(block.time) / self._step, 6)
        return np.ceil(steps) if self._plan.spec.stamps == "end" else np.floor(steps)

    def _rows(self, block: Block, next_slot: float) -> list[Block]:
        assert block.time is not None
        plan, slots = self._plan, self._slots(block)
        firsts = _firsts(np.diff(slots, prepend=slots[0]) > 0)
        # Empty steps get a row too, while a reading may be held.
        copies = np.minimum(
            np.diff(slots[firsts], append=next_slot), 1 + self._holds.max(initial=0) // self._step
        ).astype(int)
        require_within(
            "cells", int(copies.sum()) * len(plan.inputs), f"On a step of {plan.spec.every}, the data"
        )
        source = np.repeat(np.arange(len(firsts)), copies)
        ahead = np.arange(len(source)) - np.repeat(np.cumsum(copies) - copies, copies)
        stamps = (slots[firsts][source] + ahead) * self._step
        values = np.where(ahead[:, None] == 0, _combined(block.values, firsts, plan)[source], np.nan)
        latest = self._latest(block, np.append(firsts[1:], len(block))[source], stamps)
        values = np.where(np.isnan(values), latest[:, : len(plan.inputs)], values)
        summed = plan.columns(plan.spec.summed)
        # From the mean, so that a reading that is missing costs nothing.
        values[:, summed] *= np.maximum(self._step / self._intervals[summed], 1)
        rows = _representatives(block, firsts).take(source)
        time = times_like(stamps, block.time)
        rows = replace(rows, values=values, time=time, starts=rows.starts & (ahead == 0))
        if rows.idle is not None:
            is_still_idle = (latest[:, len(plan.inputs) :] == 1).any(axis=1)
            rows = replace(rows, idle=(rows.idle & (ahead == 0)) | is_still_idle)
        if not plan.spec.batch:
            rows = replace(rows, time_texts=self._texts(time))
        return [rows.take((ahead == 0) | ~np.isnan(values).all(axis=1))]

    def _latest(self, block: Block, ends: Ints, stamps: Floats) -> Floats:
        """For each step: each column's last reading before row `ends`, if it may be held until the stamp."""
        assert block.time is not None
        seconds, columns = seconds_of(block.time), _held_columns(block)
        latest = np.empty((len(ends), len(columns)))
        for at, (column, hold) in enumerate(zip(columns, self._holds, strict=True)):
            known = np.flatnonzero(np.isfinite(column))
            readings = np.hstack([self._last[:, at : at + 1], [column[known], seconds[known]]])
            value, taken = readings[:, np.searchsorted(known, ends)]
            latest[:, at] = np.where((stamps - taken <= hold) & (hold > 0), value, np.nan)
            self._last[:, at] = readings[:, -1]
        return latest

    def _texts(self, time: np.ndarray) -> Texts:
        if time.dtype.kind != "M":
            return time.astype(str)
        return np.strings.replace(time.astype("M8[ms]" if self._step % 1 else "M8[s]").astype(str), "T", " ")


def _held_names(names: Sequence[str], spec: DatasetSpec) -> list[str]:
    return [*names, *(f"running: {name}" for name in spec.running)]


def _held_columns(block: Block) -> list[Floats]:
    return [*block.values.T, *(() if block.idle_marks is None else block.idle_marks.T)]


def _firsts(starts: Bools) -> Ints:
    return np.flatnonzero(np.append(True, starts[1:]))


def _representatives(block: Block, firsts: Ints) -> Block:
    """Of the rows from each of `firsts` on: the last fault, else the last with a label, else the last."""
    merit = (block.has_label.astype(int) + block.is_fault) * len(block) + np.arange(len(block))
    rows = block.take(np.maximum.reduceat(merit, firsts) % len(block))
    idle = None if block.idle is None else np.logical_or.reduceat(block.idle, firsts)
    return replace(rows, starts=block.starts[firsts], idle=idle)


def _combined(values: Floats, firsts: Ints, plan: Streams) -> Floats:
    """For the same stretches: the mean; of angles the circular mean, and of states the last."""
    known = np.isfinite(values)
    counts = np.add.reduceat(known, firsts, dtype=np.int64)
    last_row = np.maximum.reduceat(np.where(known, np.arange(len(values))[:, None], 0), firsts)
    last = np.where(counts > 0, np.take_along_axis(values, last_row, axis=0), np.nan)
    # As offsets from the last reading, which leaves a constant exactly as it is.
    offsets = np.where(known, values - np.repeat(last, np.diff(firsts, append=len(values)), axis=0), 0)
    means = last + np.add.reduceat(offsets, firsts) / np.maximum(counts, 1)
    for at in plan.columns(plan.spec.angles):
        turn = np.angle(
            np.add.reduceat(known[:, at] * np.exp(1j * np.radians(offsets[:, at])), firsts), deg=True
        )
        means[:, at] = np.where(turn == 0, last[:, at], (last[:, at] + turn) % 360)
    return np.where(plan.is_state, last, means)


def _part_means(column: Floats, firsts: Ints, lengths: Ints, parts: int) -> Floats:
    """Batches x parts. A row that straddles two parts counts in both, by its share."""
    means = np.full((len(firsts), parts), np.nan)
    for at, (first, length) in enumerate(zip(firsts, lengths, strict=True)):
        curve = column[first : first + length]
        if (known := np.isfinite(curve)).any():
            base, edges = curve[known][0], np.linspace(0, length, parts + 1)
            sums, counts = (
                np.diff(np.interp(edges, np.arange(length + 1), np.append(0, np.cumsum(part))))
                for part in (np.where(known, curve - base, 0), known)
            )
            # Without the noise of rounding, which would pass for the spread of a part that never moves.
            digits = 10 - int(np.log10(np.abs(curve[known]).max() or 1))
            means[at] = np.round(base + sums / np.where(counts > 0, counts, np.nan), min(digits, 300))
    return means


def batch_sources(names: Sequence[str], curves: Sequence[str], parts: int) -> dict[str, str]:
    """The variables of a batch, each with the column that it comes from."""
    edges = [f"{round(100 * part / parts, 1):g}" for part in range(parts + 1)]
    sources: dict[str, str] = {}
    for name in names:
        own = [f"{name} at {edges[at]}-{edges[at + 1]}%" for at in range(parts)] if name in curves else [name]
        sources |= dict.fromkeys(own, name)
    return sources | {BATCH_LENGTH: ""}


def curves_in(block: Block, names: Sequence[str]) -> tuple[str, ...]:
    """The names of the first columns that change within a batch."""
    firsts, values = _firsts(block.starts), block.values[:, : len(names)]
    changes = np.fmax.reduceat(values, firsts) > np.fmin.reduceat(values, firsts)
    return tuple(compress(names, np.asarray(changes.any(axis=0))))


def paces_of(block: Block, names: Sequence[str], spec: DatasetSpec) -> dict[str, tuple[float, float]]:
    """Each column's median time between readings, and half as much again as nearly its longest.

    A historian that stores only changes leaves long gaps, so these are held; a tag that dies is not.
    """
    assert block.time is not None
    seconds, paces = seconds_of(block.time), {}
    for name, column in zip(_held_names(names, spec), _held_columns(block), strict=True):
        steps = np.diff(seconds[np.isfinite(column)])
        if len(steps := steps[steps > 0]):
            paces[name] = float(np.median(steps)), _HOLD * float(np.quantile(steps, 0.99, method="lower"))
    return paces


def step_for(block: Block, columns: int, answered: Bools) -> str | None:
    """For `every`, if the first columns are not read at the same times: their median step, to 2 digits."""
    assert block.time is not None
    read = [np.flatnonzero(np.isfinite(column)) for column in block.values.T[:columns]]
    # A label or a target may be logged at other times than all the readings.
    is_apart = np.isnan(block.values[answered, :columns]).all(axis=1).sum() > answered.sum() / 2
    if block.idle_marks is not None:  # and so may a machine's state
        is_apart |= (np.isnan(block.idle_marks).mean(axis=0) > 0.5).any()
    if not (is_apart or any(np.median(np.diff(rows)) > 1 for rows in read if len(rows) > 2)):
        return None
    steps = sorted(filter(None, (usual_step(block.time[rows]) for rows in read)))
    if not steps:
        return None
    step = steps[(len(steps) - 1) // 2]
    unit, size = ("h", HOUR) if step >= HOUR else ("min", 60) if step >= 60 else ("s", 1)
    return f"{max(float(f'{step / size:.2g}'), 1e-3):g}{unit}"
