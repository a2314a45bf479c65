"""From rows as they are read to rows with verdicts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from faultbench.alarms.result import AlarmResult, Monitor
from faultbench.apply.monitor.labels import Labels
from faultbench.apply.monitor.threads import ahead, side_by_side
from faultbench.apply.monitor.time_order import InTimeOrder
from faultbench.apply.request import Request
from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.names import match_columns, require_columns
from faultbench.data.stream import Block, RowStream
from faultbench.wording import counted, listed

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
    def __init__(self, request: Request, rows: RowStream) -> None:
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
        self._texts = match_columns(filter(None, (spec.time, spec.sequence)), rows.columns)
        self.time_column, self.labels = self._texts.get(spec.time or ""), Labels(spec, rows.columns)
        for key, name in (("time", spec.time), ("sequence", spec.sequence)):
            if name and name not in self._texts and model.memory:
                self._own_notes.append(
                    f"{source} has no column '{name}', so its rows are judged as one stream, in the file's "
                    f"order. If that column has another name, use --set {key}=NAME."
                )
        texts = list(dict.fromkeys([*self._texts.values(), *self.labels.columns]))
        blocks = rows.blocks(list(self._numbers.values()), texts)
        blocks = ahead(blocks) if self._finished else blocks
        self._ordered = InTimeOrder(blocks, self.time_column, spec, source, request.follow)
        self._never_read = np.ones(len(self._numbers), bool)
        self._optional = [column for column in model.optional if model.names[column] in model.required]
        self._blanks = np.zeros(len(self._optional), np.int64)

    @property
    def reordered(self) -> bool:
        return bool(self._ordered.disorder)

    @property
    def notes(self) -> list[str]:
        reordered = f"{self._source} {self._ordered.disorder}; it was judged in time order."
        return [*self._own_notes, *[reordered] * self.reordered, *self._rows.notes]

    def closing_notes(self) -> list[str]:
        """What is known only after the last row."""
        notes = []
        if self._never_read.any():
            blank = listed(compress(self._numbers, self._never_read))
            notes.append(
                f"{self._source} has no number in {blank}, so no fault can show there, and the guard checks "
                "the other columns one by one."
            )
        if self._blanks.any():
            counts = zip(self._optional, self._blanks.tolist(), strict=True)
            lacking = listed(f"{self._model.names[c]} ({counted(rows, 'row')})" for c, rows in counts if rows)
            notes.append(f"Judged without {lacking}. A fault that shows only there is missed in those rows.")
        if self.labels.lack_normal:
            notes.append(
                f"No row of {self._source} is labelled {listed(self._spec.normal or [])}, so all count as "
                "faults. If normal rows have another label there, give it with --normal."
            )
        return notes

    def __iter__(self) -> Iterator[ScoredBlock]:
        jobs = self._jobs()
        return side_by_side(jobs) if self._finished else (job() for job in jobs)

    def _jobs(self) -> Iterator[Callable[[], ScoredBlock]]:
        model, spec = self._model, self._spec
        places = [model.names.index(name) for name in self._numbers]
        past, past_sequences = np.empty((0, len(model.names))), np.empty(0, np.int64)
        last_name, sequence = None, 0
        for numbers, block in (piece for whole in self._ordered for piece in self._pieces(*whole)):
            values = block.numbers
            if self._never_read.any():
                self._never_read &= np.isnan(values).all(axis=0)
            if not self.has_every_column:
                values = np.full((len(block), len(model.names)), np.nan)
                values[:, places] = block.numbers
            self._blanks += np.isnan(values[:, self._optional]).sum(axis=0)
            starts = np.zeros(len(block), bool)
            if (names := self._text(block, spec.sequence)) is not None:
                named = np.flatnonzero(np.strings.strip(names) != "")  # a blank cell continues the sequence
                if len(names := names[named]):
                    starts[named] = names[0] != last_name, *(names[1:] != names[:-1])
                    last_name = names[-1]
            codes = sequence + starts.cumsum()
            sequence = int(codes[-1])
            # Every filter has a finite memory, so the rows before a block are all the state there is.
            window, sequences = np.vstack([past, values]), np.concatenate([past_sequences, codes])
            times, labels = self._text(block, spec.time), self.labels.of(numbers, block)
            yield partial(_judge, model, window, sequences, numbers, starts, times, *labels)
            kept = slice(max(len(window) - model.memory, 0), None)
            past, past_sequences = window[kept], sequences[kept]

    def _text(self, block: Block, name: str | None) -> np.ndarray | None:
        return block.texts[self._texts[name]] if name in self._texts else None

    def _pieces(self, numbers: Ints, block: Block) -> Iterator[tuple[Ints, Block]]:
        step = max(_BLOCK_CELLS // len(self._model.names), 8 * self._model.memory, 1)
        for at in range(0, len(block), step):
            part = slice(at, at + step)
            yield numbers[part], block.take(part)


def _judge(model: Monitor, window: Floats, sequences: Ints, rows: Ints, *about_rows: Any) -> ScoredBlock:
    return ScoredBlock(rows, _from_row(model.score(window, sequences), len(window) - len(rows)), *about_rows)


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
