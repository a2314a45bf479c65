"""One reading a line, or one file a tag, as a wide table.

Batches of cells go in and batches of cells come out, for a training file and for new rows alike.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Conventions
from faultbench.data.labels import fault_flags
from faultbench.data.names import ID_SUFFIX, folded, is_named, match_columns, require_columns, tidy
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.time_order import untimed_rows
from faultbench.data.read.cells import (
    Cells,
    Column,
    cells_at,
    codes_of,
    column_of,
    distinct_texts,
    flags_of,
    texts_of,
)
from faultbench.data.read.delimited import Batch
from faultbench.data.read.limits import require_within
from faultbench.data.read.numerals import Numerals
from faultbench.data.read.quality import VALUE
from faultbench.data.read.table import Table
from faultbench.data.read.times import TimeReader, seconds_of, time_cells, time_columns
from faultbench.data.spec import DatasetSpec, Long
from faultbench.errors import InputError
from faultbench.wording import and_more, counted, quoted

TAG = re.compile(
    r"(.* )?(tag|var|variable|sensor|signal|point|parameter|channel|metric|measurement|item|field|messstelle)"
    rf"{ID_SUFFIX}|name|key"
)
ASIDE = re.compile(  # what a historian writes beside a reading
    r"(.* )?((opc)?quality( detail)?|status|validity|data ?integrity|units?|uom|flags?|questionable"
    r"|substituted|annotated|id|millitm)|x1"
)
_LOGGER_MARK = "$RT_"  # WinCC logs its own stops and its count of lines as if they were tags
_LATE_SHARE = 0.02  # of the readings; with more, a file is not in time order


def long_by_names(names: Sequence[str]) -> Long | None:
    """The first columns that are named like Tag and Value."""
    value = next((name for name in names if is_named(name, VALUE)), None)
    tag = next((name for name in names if is_named(name, TAG) and not is_named(name, VALUE)), None)
    return Long(name=tag, value=value) if tag and value else None


def pivoted(
    table: Table,
    spec: DatasetSpec,
    long: Long,
    trained: Conventions | None = None,
    follow: bool = False,
) -> Table:
    """A row for each time (and value of `by`), and a column for each tag. New rows come with `trained`.

    Readings in time order are streamed; their columns are the tags of training and of the first batch.
    Any other table is held whole. A tag's second reading at one time goes to a second row.
    """
    pivot = _Pivot(table, spec, long, trained, follow)
    if not trained and (others := [name for name in table.names if name not in pivot.used]):
        table.notes.append(f"{table.source} has one reading a line. Not read: {quoted(others)}.")
    return table.reshaped([*pivot.carried, *pivot.tags], pivot.batches())


@dataclass
class _Lines:
    cells: Cells
    seconds: Floats
    spellings: list[str]  # of the tags
    spelling_of: Ints  # each line's


class _Pivot:
    def __init__(
        self, table: Table, spec: DatasetSpec, long: Long, trained: Conventions | None, follow: bool
    ) -> None:
        self._table, self._spec, self._follow = table, spec, follow
        self._tag, self._value = require_columns([long.name, long.value], table.names, table.source, "long")
        [time] = require_columns([spec.time or "time"], table.names, table.source, "time")
        self._reader = TimeReader(spec, trained, "" if trained else f"{table.source}, column '{time}'")
        self._coming = map(table.cells, table.batches)
        if (cells := next(self._coming, None)) is None:
            raise InputError(f"{table.source} has no rows of data.")
        self._times = time_columns(cells, time)
        named = match_columns([*spec.columns_named(), *spec.running], table.names).values()
        self.used = dict.fromkeys([*self._times, *named, self._tag, self._value])
        self.carried = [name for name in self.used if name not in (self._tag, self._value)]
        keys = [key for key in (spec.by, spec.batch, spec.sequence) if key]
        self._keys = list(match_columns(keys, table.names).values())

        self._first = first = self._lines([cells])
        self._is_streamed = follow or _takes_turns(first)
        if not self._is_streamed and (rest := list(self._coming)):
            self._first = first = self._lines([cells, *rest])
        if not trained:
            every_line = np.ones(len(first.seconds), bool)
            untimed_rows(first.seconds, first.cells[time], every_line, table.source, time)
        self.tags = self._tags(trained.variables if trained else ())
        self._position = {folded(tag): at for at, tag in enumerate(self.tags)}

    def batches(self) -> Iterator[Batch]:
        lines, unread = self._first, 0
        del self._first  # which a stream need not keep
        while True:
            tag_of = np.array([self._position.get(folded(tag), -1) for tag in lines.spellings])
            tag_of = tag_of[lines.spelling_of]
            is_readable = ~np.isnan(lines.seconds) & (np.array(lines.spellings) != "")[lines.spelling_of]
            unread += int(np.sum(~is_readable))
            usable = is_readable & (tag_of >= 0)
            waits = self._waiting(lines.seconds, tag_of, usable)
            yield from self._rows(lines, tag_of, np.flatnonzero(usable & ~waits))
            if (cells := next(self._coming, None)) is None:
                yield from self._rows(lines, tag_of, np.flatnonzero(waits))
                break
            held = {name: cells_at(lines.cells[name], np.flatnonzero(waits)) for name in self.used}
            lines = self._lines([held, cells])
        if unread:
            self._table.notes.append(
                f"{self._table.source}: left out {counted(unread, 'reading')} without a time or a tag."
            )

    def _lines(self, parts: list[Cells]) -> _Lines:
        cells = parts[0]
        if len(parts) > 1:
            cells = {name: pa.concat_arrays([part[name] for part in parts]) for name in self.used}
        column = time_cells(cells, self._times)
        distinct, codes = codes_of(column)
        seconds = seconds_of(self._reader.read(distinct))[codes]
        if self._reader.form == "clocks":  # times of day come again, so each is read in its place
            seconds = self._reader.read(column)
        spellings, spelling_of = distinct_texts(cells[self._tag])
        tags = ["" if tag.startswith(_LOGGER_MARK) else tidy(tag) for tag in spellings]
        return _Lines(cells, seconds, tags, spelling_of)

    def _tags(self, known: Sequence[str]) -> list[str]:
        seen: dict[str, str] = {}
        for tag in self._first.spellings:
            seen.setdefault(folded(tag), tag)
        require_within("columns", len(seen), f"{self._table.source}, with a column for each '{self._tag}',")
        # A dead tag has no lines. But where none is known, it is another plant's file, which must be refused.
        present = {*seen, *map(folded, self.carried)}
        absent = [tag for tag in known if folded(tag) not in present]
        if len(absent) == len(known) and not self._is_streamed:
            absent = []
        return [tag for tag in [*seen.values(), *absent] if tag and tag not in self.carried]

    def _waiting(self, seconds: Floats, tag_of: Ints, usable: Bools) -> Bools:
        """More readings of the last time may follow, unless a followed file has given every tag."""
        if self._is_streamed and usable.any():
            waits: Bools = usable & (seconds == seconds[usable][-1])
            if not self._follow or self._keys or len(set(tag_of[waits])) < len(self.tags):
                return waits
        return np.zeros_like(usable)

    def _rows(self, lines: _Lines, tag_of: Ints, readings: Ints) -> Iterator[Batch]:
        if not len(readings):
            return
        cells, width = lines.cells, len(self.tags)
        streams = [codes_of(cells[key])[1][readings] for key in self._keys]
        row_of = _rows_of(lines.seconds[readings], streams, tag_of[readings], width)
        height = int(row_of.max()) + 1
        require_within("cells", height * width, f"{self._table.source}, with a column for each tag,")
        source = np.full((width, height), -1)
        source[tag_of[readings], row_of] = readings
        carried = [_carry(cells[name], readings, row_of, self._spec, name) for name in self.carried]
        yield Batch(carried + [cells_at(cells[self._value], rows) for rows in source])


def _takes_turns(lines: _Lines) -> bool:
    """Whether tags alternate in time order. A file that is sorted by tag may just have begun its second."""
    known = lines.seconds[~np.isnan(lines.seconds)]
    if len(known) == 0 or sum(map(bool, lines.spellings)) < 2:
        return False
    return _in_order(lines.seconds) and bool(known[-1] >= known[len(known) // 2])


def _in_order(seconds: Floats) -> bool:
    return bool(np.mean(seconds < np.fmax.accumulate(seconds)) <= _LATE_SHARE)


def _rows_of(seconds: Floats, streams: list[Ints], tag_of: Ints, tags: int) -> Ints:
    """The row of each reading. Rows are in time order, but the hour that a clock repeats is not shuffled."""
    if (seconds[1:] >= seconds[:-1]).all():
        row_of: Ints = np.cumsum(np.append(False, seconds[1:] > seconds[:-1]), dtype=np.int64)
    else:
        row_of = np.unique(seconds, return_inverse=True)[1]
    for codes in streams:
        # Where time starts again for each batch or machine, its rows stay together.
        major, minor = (row_of, codes) if _in_order(seconds) else (codes, row_of)
        row_of = np.unique(major * (minor.max() + 1) + minor, return_inverse=True)[1]
    slots = row_of * tags + tag_of
    if ((ascending := np.sort(slots))[1:] > ascending[:-1]).all():
        return row_of
    order = np.argsort(slots, kind="stable")
    repeat = np.empty(len(slots), np.int64)
    repeat[order] = np.arange(len(slots)) - np.searchsorted(ascending, ascending)
    # Within a stretch of times that all have a second row, the first rows come first.
    is_doubled = np.bincount(row_of, repeat) > 0
    stretch = np.cumsum(~is_doubled | ~np.roll(is_doubled, 1))[row_of]
    order = np.lexsort((row_of, repeat, stretch))
    row_of[order] = (
        np.cumsum((np.diff(row_of[order], prepend=-1) != 0) | (np.diff(repeat[order], prepend=0) != 0)) - 1
    )
    return row_of


def _carry(column: Column, readings: Ints, row_of: Ints, spec: DatasetSpec, name: str) -> Column:
    """One cell for each row: that of its last reading to have one, and for the label, a fault's."""
    source = np.full(row_of.max() + 1, -1)
    choices = [flags_of(column.is_valid())[readings]]
    if spec.label and folded(name) == folded(spec.label):
        choices.append(fault_flags(texts_of(column), spec.normal)[0][readings])
    for chosen in choices:
        source[row_of[chosen]] = readings[chosen]
    return cells_at(column, source)


def tag_table(files: list[WholeFile], spec: DatasetSpec, trained: Conventions | None = None) -> Table:
    """Files of different tags as one wide table."""
    parts = []
    for file, own in zip(files, tags_in(files, spec, trained.variables if trained else ()), strict=True):
        times = file.time_cells(file.time_column(spec.time))
        for name, tag in own.items():
            parts.append(
                [times, cells_at(column_of([tag]), np.zeros(len(file), np.int64)), file.portable(name)]
            )
    if len({part[2].type for part in parts}) > 1:
        parts = [[*part[:2], part[2].cast(pa.string())] for part in parts]
    first, long = files[0].table, Long(name="(tag)", value="(value)")
    source = first.source + and_more(len(files) - 1)
    table = replace(
        first,
        source=source,
        numerals=Numerals(source, ".", None, first.numerals.missing, first.notes),
        names=(spec.time or "", long.name, long.value),
        batches=[Batch([pa.concat_arrays(columns) for columns in zip(*parts, strict=True)])],
        guesses=first.guesses | {"header": True},
    )
    return pivoted(table, spec, long, trained and replace(trained, variables=()))


def tags_in(files: list[WholeFile], spec: DatasetSpec, known: Sequence[str] = ()) -> list[dict[str, str]]:
    """For each file, the tag that each column holds. A column called `value` takes the file's name."""
    tags = []
    for file in files:
        times = time_columns(file.columns, file.time_column(spec.time))
        names = [name for name in file.columns if name not in times]
        values = [name for name in names if is_named(name, VALUE)]
        rest = [
            name
            for name in names
            if name not in values and not is_named(name, ASIDE) and not file.kinds[name]
        ]
        if len(values) == 1 and not rest:
            tags.append({values[0]: _tag_of_file(file.entry.path, known)})
        else:
            asides = [name for name in names if is_named(name, ASIDE) and name not in spec.columns_named()]
            tags.append({name: name for name in names if name not in asides})
    return tags


def _tag_of_file(path: Path, known: Sequence[str]) -> str:
    """The file's name without its endings and dates, or else the longest of the `known` tags in it."""
    stem = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name)).stem
    inside = [
        tag for tag in known if re.search(rf"(?<![^\W_]){re.escape(folded(tag))}(?![^\W_])", folded(stem))
    ]
    return max(inside, key=len, default=re.sub(r"[-_ ]+20\d\d[-_]?[01]\d([-_]?[0-3]\d)?$", "", stem))
