"""From rows as they are read to rows with verdicts."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.datasets.labels import fault_flags
from faultbench.datasets.names import match_columns, require_columns
from faultbench.datasets.spec import DatasetSpec
from faultbench.datasets.stream import Block, RowStream
from faultbench.monitoring.time_order import InTimeOrder
from faultbench.verdicts import Verdicts, Watcher
from faultbench.wording import listed

_BLOCK_CELLS = 2**19  # small enough that each pass over a block stays in the processor's cache


@dataclass(frozen=True)
class Judged:
    """Consecutive rows, in time order."""

    rows: Ints  # their numbers in the input, from 1
    verdicts: Verdicts
    starts: Bools  # a new sequence begins here
    times: np.ndarray | None  # as written
    labels: np.ndarray | None
    is_fault: Bools
    has_label: Bools


class Monitor:
    def __init__(
        self, model: Watcher, spec: DatasetSpec, rows: RowStream, source: str, follow: bool, finished: bool
    ) -> None:
        """A `finished` file never makes its reader wait, so reading and judging can run ahead in threads."""
        self._ahead: Callable[[Iterator[Any]], Iterator[Any]] = _ahead if finished else iter
        self._model, self._spec, self._rows, self._source = model, spec, rows, source
        self._own_notes: list[str] = []
        require_columns(model.required, rows.columns, source)
        found = match_columns(model.names, rows.columns)
        self.guarded = len(found) == len(model.names)
        if not self.guarded:
            lacking = listed(name for name in model.names if name not in found)
            self._own_notes.append(f"The guard against new kinds of fault is off: {source} lacks {lacking}.")
        self._numbers = found if self.guarded else {name: found[name] for name in model.required}
        named = [name for name in (spec.time, spec.label, spec.sequence) if name]
        self._texts = match_columns(named, rows.columns)
        self.time_column = self._texts.get(spec.time or "")
        self.labelled = bool(spec.faults_from_row or (spec.label in self._texts and spec.normal))
        self.has_label_column = spec.label in self._texts and not spec.faults_from_row
        for key, name in (("time", spec.time), ("sequence", spec.sequence)):
            if name and name not in self._texts and model.memory:
                self._own_notes.append(
                    f"{source} has no column '{name}', so its rows are judged as one stream, in the file's "
                    f"order. If that column has another name, use --set dataset.{key}=NAME."
                )
        blocks = rows.blocks(list(self._numbers.values()), list(self._texts.values()))
        self._ordered = InTimeOrder(self._ahead(blocks), self.time_column, spec, source, follow)
        self._never_read = np.ones(len(self._numbers), bool)
        self._saw_normal = not (self.has_label_column and spec.normal)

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
                f"{self._source} has no number in {blank}, so the guard's check of correlations is off."
            )
        if not self._saw_normal:
            notes.append(
                f"No row of {self._source} is labelled {listed(self._spec.normal or [])}, so all count as "
                "faults. If normal rows have another label there, give it with --normal."
            )
        return notes

    def __iter__(self) -> Iterator[Judged]:
        return self._ahead(self._judged())

    def _judged(self) -> Iterator[Judged]:
        model, spec = self._model, self._spec
        places = [model.names.index(name) for name in self._numbers]
        past, past_sequences = np.empty((0, len(model.names))), np.empty(0, np.int64)
        last_name, sequence = None, 0
        for numbers, block in (piece for whole in self._ordered for piece in self._pieces(*whole)):
            values = block.numbers
            if self._never_read.any():
                self._never_read &= np.isnan(values).all(axis=0)
            if not self.guarded:
                values = np.full((len(block), len(model.names)), np.nan)
                values[:, places] = block.numbers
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
            verdicts = _from_row(model.judge(window, sequences, self.guarded), len(past))
            kept = slice(max(len(window) - model.memory, 0), None)
            past, past_sequences = window[kept], sequences[kept]

            labels = self._text(block, spec.label)
            if spec.faults_from_row:
                is_fault, has_label = numbers >= spec.faults_from_row, np.ones(len(block), bool)
            elif labels is not None:
                is_fault, has_label = fault_flags(labels, spec.normal)
                self._saw_normal |= bool((has_label & ~is_fault).any())
            else:
                is_fault = has_label = np.zeros(len(block), bool)
            yield Judged(numbers, verdicts, starts, self._text(block, spec.time), labels, is_fault, has_label)

    def _text(self, block: Block, name: str | None) -> np.ndarray | None:
        return block.texts[self._texts[name]] if name in self._texts else None

    def _pieces(self, numbers: Ints, block: Block) -> Iterator[tuple[Ints, Block]]:
        step = max(_BLOCK_CELLS // len(self._model.names), 8 * self._model.memory, 1)
        for at in range(0, len(block), step):
            part = slice(at, at + step)
            yield (
                numbers[part],
                Block(block.numbers[part], {name: t[part] for name, t in block.texts.items()}),
            )


def _ahead(items: Iterator[Any]) -> Iterator[Any]:
    """The same items, made in another thread while the last is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(3))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item


def _from_row(verdicts: Verdicts, first: int) -> Verdicts:
    """Without the earlier rows, and with no verdict that rests on a filled-in value."""
    alarm = verdicts.raised
    alarm[:first] = False
    judged = (verdicts.judged | alarm)[first:]
    return replace(
        verdicts,
        score=np.where(verdicts.judged, verdicts.score, np.nan)[first:],
        judged=judged,
        alarm=alarm[first:],
        novel=verdicts.novel[first:],
        contributions=verdicts.contributions[alarm[verdicts.alarm]],
        fault=None if verdicts.fault is None else np.where(judged, verdicts.fault[first:], ""),
    )
