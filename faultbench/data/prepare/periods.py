"""Which rows count, and which are faults, by their time and the state of the plant."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from faultbench.arrays import Bools, Floats, Texts
from faultbench.data.dataset import Block
from faultbench.data.labels import UNSEEN, fault_flags, positions_among
from faultbench.data.names import match_columns, require_columns, words_of
from faultbench.data.prepare.files import read_whole
from faultbench.data.prepare.row_labels import FAULT
from faultbench.data.prepare.variables import TEXT
from faultbench.data.read.cells import Cells, column_of, texts_of
from faultbench.data.read.numerals import Numerals, is_no_reading, is_number
from faultbench.data.read.times import DAY, TimeReader, Times, seconds_of, time_cells, time_columns
from faultbench.data.spec import Bounds, DataFile, DatasetSpec, Period
from faultbench.errors import InputError
from faultbench.wording import counted

OUTSIDE = "outside from and to, or in exclude"
IDLE = "idle, by dataset.running"
_EVENT_COLUMNS = {"start": ("start", "begin", "from"), "end": ("end", "stop", "to", "until")}
_LABEL_WORDS = ("label", "fault", "failure", "class", "type", "cause", "reason", "event", "alarm")


def outside_rows(
    time: Times, reader: TimeReader, within: Sequence[Period], exclude: Sequence[Period]
) -> Bools:
    """Rows that are not in all periods of `within`, or are in an excluded one. One without a time stays."""
    seconds, outside = seconds_of(time), np.zeros(len(time), bool)
    for start, end in (_ends(period, reader) for period in within):
        outside |= (seconds < start) | (seconds >= end)
    for start, end in (_ends(period, reader) for period in exclude):
        outside |= (seconds >= start) & (seconds < end)
    return outside


def parted_at_exclusions(block: Block, reader: TimeReader, spec: DatasetSpec) -> Block:
    """Rows in time order, with a new sequence after each excluded period: no window may reach across one."""
    if block.time is None or not spec.exclude or spec.batch:
        return block
    ends = sorted(_ends(period, reader)[1] for period in spec.exclude)
    passed = np.searchsorted(ends, seconds_of(block.time), side="right")
    return replace(block, sequences=block.sequences * (len(ends) + 1) + passed)


def _ends(period: Period, reader: TimeReader) -> tuple[float, float]:
    start, end = (
        default
        if text is None
        else float(seconds_of(reader.read_other(column_of([text]), f"dataset.{key}"))[0])
        for key, text, default in (("from", period.from_, -np.inf), ("to", period.to, np.inf))
    )
    if not start < end:
        raise InputError(
            f"The period from {period.from_} to {period.to} is empty. `to` is later, and exclusive."
        )
    return start, end


def idle_marks(cells: Cells, spec: DatasetSpec, numerals: Numerals, source: str) -> Floats:
    """Rows x the tests of dataset.running: 1 where one fails, and 0 where it is passed.

    A blank is NaN and fails none, or a dead tag would silence the monitor.
    """
    marks = []
    names = require_columns(list(spec.running), list(cells), source, "running")
    for name, test in zip(names, spec.running.values(), strict=True):
        if isinstance(test, Bounds):
            [values] = numerals.read([cells[name]])
            low, high = -np.inf if test.min is None else test.min, np.inf if test.max is None else test.max
            marks.append(np.where(np.isnan(values), np.nan, (values < low) | (values > high)))
        else:
            states, codes = np.unique(texts_of(cells[name]), return_inverse=True)
            fails, is_known = fault_flags(states, test)
            # Shutdown, Error and Offline are no readings of a sensor, but they are states of a machine.
            is_blank = np.array([is_no_reading(state) and not state.strip().isalpha() for state in states])
            marks.append(np.where(is_known & ~is_blank, fails, np.nan)[codes])
    return np.column_stack(marks)


class Events:
    """A log of faults, each from its start to its end, inclusive. An end without a time is a whole day."""

    def __init__(self, path: Path, spec: DatasetSpec, reader: TimeReader, notes: list[str]) -> None:
        log = read_whole(DataFile(path=path), DatasetSpec(header=True), notes)
        if log.damaged:  # to leave out an event would teach that its fault is normal
            row, reason = min(log.damaged.items())
            raise InputError(f"{log.source}: row {row + 1} has {reason}. Mend or remove that line.")
        cells = {}
        for key, words in _EVENT_COLUMNS.items():
            alike = [name for name in log.columns if not set(words).isdisjoint(words_of(name).split())]
            name = log.name_of(key if match_columns([key], log.columns) or not alike else alike[0], "events")
            own = {other: log.columns[other] for other in log.columns if other == name or other in alike}
            cells[key] = texts_of(time_cells(own, time_columns(own, name)))
        written = np.strings.strip(np.concatenate([cells["start"], cells["end"]]))
        times = seconds_of(reader.read_other(column_of(written.tolist()), log.source))
        self._starts, self._ends = np.split(times, 2)
        ends = np.split(written, 2)[1]
        self._ends = self._ends + np.array(
            [(DAY - 1e-3) * (":" not in end and not is_number(end)) for end in ends]
        )
        self._ends[ends == ""] = np.inf
        if (wrong := ~(self._starts <= self._ends)).any():
            row = wrong.argmax()
            raise InputError(
                f"{log.source}: row {row + 1} runs from '{cells['start'][row]}' to '{cells['end'][row]}'. "
                "Each event needs a start, and an end that is not before it."
            )
        if lasting := int(np.sum(ends == "")):
            notes.append(
                f"{log.source}: with no end given, {counted(lasting, 'event')} lasts to the last row."
            )
        found = match_columns(["label", spec.by or ""], log.columns)
        texts = [name for name, kind in log.kinds.items() if (kind or "").startswith(TEXT)]
        named = (name for name in texts if words_of(name).rpartition(" ")[2] in _LABEL_WORDS)
        label = found.get("label") or next(named, None)
        labels = texts_of(log.columns[label]) if label else np.full(len(log), "")
        if spec.by and spec.by not in found:
            notes.append(f"{log.source} has no column '{spec.by}', so each event holds for every {spec.by}.")
        self._labels = np.where(np.strings.strip(labels) == "", FAULT, labels)
        self._by = texts_of(log.columns[found[spec.by]]) if spec.by and spec.by in found else None
        self.source, self.met = log.source, np.zeros(len(log), bool)  # `met`: those that hold a row so far

    def labels(self, time: Times, by: Texts | None, normal: str) -> Texts:
        """Blank for a row without a time. Where events overlap, the later line of the log holds."""
        seconds: Floats = seconds_of(time)
        order = np.argsort(seconds, kind="stable")
        firsts, lasts = (
            np.searchsorted(seconds[order], self._starts),
            np.searchsorted(seconds[order], self._ends, "right"),
        )
        event_of = np.where(np.isnan(seconds), -2, -1)
        for event in np.flatnonzero(lasts > firsts):
            rows = order[firsts[event] : lasts[event]]
            if by is not None and self._by is not None and self._by[event].strip():
                rows = rows[positions_among(by[rows], [self._by[event]]) != UNSEEN]
            event_of[rows] = event
            self.met[event] |= len(rows) > 0
        return np.append(self._labels, ["", normal])[event_of]
