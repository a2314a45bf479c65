"""From rows as they are read to rows with verdicts."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, repeat, takewhile
from typing import TypeVar

import numpy as np

from faultbench.alarms.result import AlarmResult, Monitor
from faultbench.apply.request import Request
from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.names import match_columns, require_columns
from faultbench.data.rows import Block, Rows
from faultbench.wording import counted, listed

Item = TypeVar("Item")

_MOST_THREADS = 4  # beyond this, reading is what they all wait for
_BLOCK_CELLS = 2**19  # small enough that each pass over a block stays in the processor's cache


@dataclass(frozen=True)
class ScoredBlock:
    """Consecutive rows, in time order."""

    rows: Ints  # their numbers in the input, from 1
    verdicts: AlarmResult
    starts: Bools  # a new sequence begins here
    times: np.ndarray | None  # as written
    labels: np.ndarray | None
    is_fault: Bools
    has_label: Bools


class ScoredStream:
    def __init__(self, request: Request, rows: Rows) -> None:
        model: Monitor = request.saved.model
        spec, source = request.spec, request.source_name
        # A finished file never makes its reader wait, so reading and judging can run ahead in threads.
        self._finished = bool(request.source and request.source.is_file() and not request.follow)
        self._model, self._spec, self._rows, self._source = model, spec, rows, source
        self._own_notes: list[str] = []
        require_columns(model.required, rows.columns, source)
        self._numbers = match_columns(model.names, rows.columns)
        self.has_every_column = len(self._numbers) == len(model.names)
        if not self.has_every_column:
            lacking = listed(name for name in model.names if name not in self._numbers)
            self._own_notes.append(
                f"{source} lacks {lacking}, so the guard against new kinds of fault is off for that. It "
                "still checks each of the other columns."
            )
        for key, name in (("time", spec.time), ("sequence", spec.sequence)):
            if name and not rows.column(name) and model.memory:
                self._own_notes.append(
                    f"{source} has no column '{name}', so its rows are judged as one stream, in the file's "
                    f"order. If that column has another name, use --set {key}=NAME."
                )
        self._never_read = np.array([name in self._numbers for name in model.names])
        self._lacks_normal = bool(rows.label_columns and spec.normal)
        self._optional = [column for column in model.optional if model.names[column] in model.required]
        self._blanks = np.zeros(len(self._optional), np.int64)

    @property
    def reordered(self) -> bool:
        return bool(self._rows.disorder)

    @property
    def notes(self) -> list[str]:
        reordered = f"{self._source} {self._rows.disorder}; it was judged in time order."
        return [*self._own_notes, *[reordered] * self.reordered, *self._rows.notes]

    def closing_notes(self) -> list[str]:
        """What is known only after the last row."""
        notes = []
        if self._never_read.any():
            blank = listed(compress(self._model.names, self._never_read))
            notes.append(
                f"{self._source} has no number in {blank}, so no fault can show there, and the guard checks "
                "the other columns one by one."
            )
        if self._blanks.any():
            counts = zip(self._optional, self._blanks.tolist(), strict=True)
            lacking = listed(f"{self._model.names[c]} ({counted(rows, 'row')})" for c, rows in counts if rows)
            notes.append(f"Judged without {lacking}. A fault that shows only there is missed in those rows.")
        if self._lacks_normal:
            notes.append(
                f"No row of {self._source} is labelled {listed(self._spec.normal or [])}, so all count as "
                "faults. If normal rows have another label there, give it with --normal."
            )
        return notes

    def __iter__(self) -> Iterator[ScoredBlock]:
        jobs = self._jobs()
        return _side_by_side(jobs) if self._finished else (job() for job in jobs)

    def _jobs(self) -> Iterator[Callable[[], ScoredBlock]]:
        model = self._model
        past, past_sequences = np.empty((0, len(model.names))), np.empty(0, np.int64)
        for block in self._pieces():
            if self._never_read.any():
                self._never_read &= np.isnan(block.values).all(axis=0)
            self._blanks += np.isnan(block.values[:, self._optional]).sum(axis=0)
            self._lacks_normal &= not (block.has_label & ~block.is_fault).any()
            # Every filter has a finite memory, so the rows before a block are all the state there is.
            window = np.vstack([past, block.values]) if len(past) else block.values
            codes = block.starts.cumsum() + (past_sequences[-1] if len(past_sequences) else 0)
            sequences = np.concatenate([past_sequences, codes])
            yield partial(_judge, model, window, sequences, block)
            kept = slice(max(len(window) - model.memory, 0), None)
            past, past_sequences = window[kept], sequences[kept]

    def _pieces(self) -> Iterator[Block]:
        blocks = self._rows.blocks(self._model.names)
        step = max(_BLOCK_CELLS // len(self._model.names), 8 * self._model.memory, 1)
        for block in _ahead(blocks) if self._finished else blocks:
            for at in range(0, len(block), step):
                yield block.take(slice(at, at + step))


def _judge(model: Monitor, window: Floats, sequences: Ints, block: Block) -> ScoredBlock:
    verdicts = _from_row(model.score(window, sequences), len(window) - len(block))
    return ScoredBlock(
        block.rows, verdicts, block.starts, block.time_texts, block.labels, block.is_fault, block.has_label
    )


def _from_row(verdicts: AlarmResult, first: int) -> AlarmResult:
    """Without the earlier rows, and with no verdict that rests on a filled-in value."""
    alarm = verdicts.raised
    alarm[:first] = False
    judged = verdicts.answered[first:]
    return replace(
        verdicts,
        score=np.where(verdicts.judged, verdicts.score, np.nan)[first:],
        judged=judged,
        alarm=alarm[first:],
        novel=verdicts.novel[first:],
        contributions=verdicts.contributions[alarm[verdicts.alarm]],
        fault=None if verdicts.fault is None else np.where(judged, verdicts.fault[first:], ""),
    )


def _side_by_side(jobs: Iterable[Callable[[], Item]], threads: int | None = None) -> Iterator[Item]:
    """Each job's result, in their order. Only a few are held, whatever the stream's length."""
    threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
    coming: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            coming.append(pool.submit(job))
            if len(coming) > threads + 1:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of them None, made in another thread."""
    made = _side_by_side(repeat(partial(next, items, None)), threads=1)
    return takewhile(lambda item: item is not None, made)
