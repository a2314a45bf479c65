"""Tables of other shapes as one wide table: one reading a line, one file a tag, and joined tables.

Each step takes batches of cells and gives batches of cells, for a training file and for new rows alike.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.labels import UNSEEN, fault_flags, positions_among
from faultbench.data.names import expand_patterns, folded, match_columns, require_columns, tidy
from faultbench.data.prepare.files import WholeFile, read_whole
from faultbench.data.prepare.time_order import untimed_rows
from faultbench.data.read.cells import (
    Column,
    cells_at,
    codes_of,
    column_of,
    distinct_texts,
    flags_of,
    number_column,
    texts_of,
)
from faultbench.data.read.delimited import Batch
from faultbench.data.read.limits import require_within
from faultbench.data.read.numerals import Numerals
from faultbench.data.read.table import Table
from faultbench.data.read.times import TimeReader, seconds_of, time_cells, time_columns
from faultbench.data.spec import DataFile, DatasetSpec, Join, Long, seconds_in
from faultbench.errors import InputError
from faultbench.wording import and_more, counted, listed, quoted

Cells = dict[str, Column]
TAG_FILES = Long(name="(tag)", value="(value)")  # the columns of `stacked`

_LATE_SHARE = 0.02  # of the readings; with more, a file is not in time order


def pivoted(
    table: Table,
    spec: DatasetSpec,
    long: Long,
    reader: TimeReader,
    known: Sequence[str] = (),
    follow: bool = False,
) -> Table:
    """A row for each time (and value of `by`), and a column for each tag.

    Readings in time order are streamed; their columns are the `known` tags and those of the first batch.
    Any other table is held whole. A tag's second reading at one time goes to a second row.
    """
    name, value = require_columns([long.name, long.value], table.names, table.source, "long")
    [time] = require_columns([spec.time or "time"], table.names, table.source, "time")
    parts = (dict(zip(table.names, batch.columns, strict=True)) for batch in table.batches)
    if (first := next(parts, None)) is None:
        raise InputError(f"{table.source} has no rows of data.")
    halves = time_columns(first, time)
    named = match_columns([*spec.columns_named(), *spec.running], table.names).values()
    carried = [column for column in dict.fromkeys([*halves, *named]) if column not in (name, value)]
    keys = list(
        match_columns([key for key in (spec.by, spec.batch, spec.sequence) if key], table.names).values()
    )

    def moments(cells: Cells) -> Floats:
        column = time_cells(cells, halves)
        distinct, codes = codes_of(column)
        times = reader.read(distinct)
        if times.dtype.kind != "M" and ":" in str(distinct[0]):  # times of day, which come again
            return reader.read(column)
        return seconds_of(times)[codes]

    seconds = moments(first)
    first_tags = distinct_texts(first[name])
    is_streamed = follow or (_in_order(seconds) and len(first_tags[0]) > 1)
    if not is_streamed and (rest := list(parts)):
        first = _stack([first, *rest])
        seconds, first_tags = moments(first), distinct_texts(first[name])
    if reader.where:
        untimed_rows(seconds, first[time], np.ones(len(seconds), bool), table.source, time)
    seen = list({folded(tag): tidy(tag) for tag in reversed(first_tags[0])}.values())[::-1]
    require_within("columns", len(seen), f"{table.source}, with a column for each '{name}',")
    # A dead tag has no lines. But where none is known, it is another plant's file, which must be refused.
    present = set(map(folded, [*seen, *carried]))
    absent = [tag for tag in known if folded(tag) not in present]
    if len(absent) == len(known) and not is_streamed:
        absent = []
    tags = [tag for tag in [*seen, *absent] if tag and tag not in carried]
    position = {folded(tag): at for at, tag in enumerate(tags)}

    def batches() -> Iterator[Batch]:
        held: Cells | None = None
        unread = 0
        for part in chain([first], parts, [None]):
            cells = _stack([piece for piece in (held, part) if piece])
            if not cells:
                break
            at = seconds if part is first else moments(cells)
            spellings, codes = first_tags if part is first else distinct_texts(cells[name])
            tag_of = np.array([position.get(folded(tag), -1) for tag in spellings])[codes]
            unnamed = np.array([not tidy(tag) for tag in spellings])[codes]
            usable = ~np.isnan(at) & (tag_of >= 0)
            # More readings of the last time may follow, unless a followed file has given every tag.
            waits = (
                usable & (at == at[usable][-1]) if usable.any() and part and is_streamed else usable & False
            )
            if follow and not keys and len(set(tag_of[waits])) == len(tags):
                waits[:] = False
            unread += int(np.sum(np.isnan(at) | unnamed))
            held = (
                {n: cells_at(column, np.flatnonzero(waits)) for n, column in cells.items()}
                if waits.any()
                else None
            )
            if len(readings := np.flatnonzero(usable & ~waits)):
                streams = [codes_of(cells[key])[1][readings] for key in keys]
                row_of = _rows_of(at[readings], streams, tag_of[readings], len(tags))
                require_within(
                    "cells",
                    (int(row_of.max()) + 1) * len(tags),
                    f"{table.source}, with a column for each tag,",
                )
                source = np.full((len(tags), row_of.max() + 1), -1)
                source[tag_of[readings], row_of] = readings
                yield Batch(
                    [_carry(cells[n], readings, row_of, spec, n) for n in carried]
                    + [cells_at(cells[value], rows) for rows in source]
                )
        if unread:
            table.notes.append(
                f"{table.source}: left out {counted(unread, 'reading')} without a time or a tag."
            )

    others = [column for column in table.names if column not in (name, value, *carried)]
    if others and reader.where:  # new rows have them too, and need no reminder
        table.notes.append(f"{table.source} has one reading a line. Not read: {quoted(others)}.")
    return _derived(table, (*carried, *tags), batches())


def _derived(table: Table, names: tuple[str, ...], batches: Iterator[Batch]) -> Table:
    # The parser must not convert cells by their positions among the new columns.
    return replace(table, names=names, batches=batches, numerals=replace(table.numerals, plain_columns=set()))


def _in_order(seconds: Floats) -> bool:
    return bool(np.mean(seconds < np.fmax.accumulate(seconds)) <= _LATE_SHARE)


def _stack(parts: list[Cells]) -> Cells:
    if len(parts) < 2:
        return parts[0] if parts else {}
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}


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


def tag_of_file(path: Path, known: Sequence[str] = ()) -> str:
    """The file's name without its endings and dates, or else the longest of the `known` tags in it."""
    stem = Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name)).stem
    inside = [
        tag for tag in known if re.search(rf"(?<![^\W_]){re.escape(folded(tag))}(?![^\W_])", folded(stem))
    ]
    return max(inside, key=len, default=re.sub(r"[-_ ]+20\d\d[-_]?[01]\d([-_]?[0-3]\d)?$", "", stem))


def stacked(files: list[WholeFile], tags: list[dict[str, str]], time: str) -> Table:
    """Files of different tags as one table with a reading a line. `tags` are each file's, by its columns."""
    parts = []
    for file, own in zip(files, tags, strict=True):
        times = file.time_cells(file.time_column(time))
        for column, tag in own.items():
            names = cells_at(column_of([tag]), np.zeros(len(file), np.int64))
            parts.append([times, names, _own_numbers(file, column)])
    if len({part[2].type for part in parts}) > 1:
        parts = [[*part[:2], part[2].cast(pa.string())] for part in parts]
    first = files[0].table
    source = first.source + and_more(len(files) - 1)
    numerals = Numerals(source, ".", None, first.numerals.missing, first.notes)
    batch = Batch([pa.concat_arrays(columns) for columns in zip(*parts, strict=True)])
    names = (time, TAG_FILES.name, TAG_FILES.value)
    return replace(
        first,
        source=source,
        numerals=numerals,
        names=names,
        batches=[batch],
        guesses=first.guesses | {"header": True},
    )


def _own_numbers(file: WholeFile, name: str) -> Column:
    """Converted now if they are numbers, since the table that they go to may have another decimal mark."""
    column = file.columns[name]
    return (
        column.cast(pa.string()) if file.kinds[name] else number_column(file.table.numerals.read([column])[0])
    )


def joined(table: Table, spec: DatasetSpec, join: Join, reader: TimeReader, follow: bool = False) -> Table:
    """The table with another's columns, matched by key, by time, or by time among rows of one key.

    By time, a variable is that of the latest row that is not later. A label or a target goes to the one
    nearest row, earlier or later.
    """
    own = DatasetSpec(missing=spec.missing, sheet=join.sheet)
    other = read_whole(DataFile(path=join.path), own, table.notes)
    keys = list(join.key or ())
    if spec.by and spec.by not in keys and match_columns([spec.by], other.columns):
        keys.append(spec.by)
    ours = require_columns(keys, table.names, table.source, "join")
    theirs = [other.name_of(key, "join") for key in keys]
    key_values = [distinct_texts(other.columns[key])[0] for key in theirs]
    their_keys = _key_codes(other.columns, theirs, key_values)
    their_time: list[str] = []
    if join.within:
        [time] = require_columns([spec.time or "time"], table.names, table.source, "time")
        name = other.name_of(join.time, "join") if join.time else other.time_column(time)
        their_time = time_columns(other.columns, name)
    added = [name for name in other.columns if name not in (*theirs, *their_time)]
    answers = set(
        match_columns(filter(None, [spec.label, spec.target, *(spec.label_columns or ())]), added).values()
    )
    texts = set(match_columns(spec.columns_named(), added).values()) - {
        *match_columns([spec.target or ""], added).values()
    }
    columns = [other.columns[name] if name in texts else _own_numbers(other, name) for name in added]
    taken = set(map(folded, table.names))
    names = [f"{name} ({join.path.stem})" if folded(name) in taken else name for name in added]
    unused = {*answers, *texts, *match_columns(expand_patterns(spec.ignore, names), names).values()}
    if answers and reader.where and not spec.variables and (rest := [n for n in names if n not in unused]):
        table.notes.append(
            f"{other.source} also adds {quoted(rest)}. What is known only with {quoted(answers)} belongs in "
            "dataset.ignore, or it flatters the model and new rows will need it."
        )

    def batches() -> Iterator[Batch]:
        parts = iter(table.batches)
        if answers and join.within and not follow:  # the nearest row may be in the next batch
            parts = iter([Batch.joined(list(parts))])
        used, rows, matched, their_seconds = np.zeros(len(other), bool), 0, 0, None
        for batch in parts:
            cells = dict(zip(table.names, batch.columns, strict=True))
            our_keys = _key_codes(cells, ours, key_values)
            if join.within:
                times = reader.read(time_cells(cells, time_columns(cells, time)))
                if their_seconds is None:
                    their_seconds = seconds_of(
                        reader.read_other(
                            time_cells(other.columns, their_time), f"{other.source}, column '{their_time[0]}'"
                        )
                    )
                seconds, reach = seconds_of(times), seconds_in(join.within)
                earlier = _as_of(our_keys, seconds, their_keys, their_seconds, reach)
                nearest = _nearest(
                    our_keys,
                    seconds,
                    np.where(used & bool(answers) & follow, -1, their_keys),
                    their_seconds,
                    reach,
                )
            else:
                earlier = nearest = _as_of(
                    our_keys, np.zeros(len(batch)), their_keys, np.zeros(len(other)), 0
                )
            sources = [nearest if name in answers else earlier for name in added]
            counted_rows = nearest if answers else earlier
            used[counted_rows[counted_rows >= 0]] = True
            rows, matched = rows + len(batch), matched + int(np.sum(counted_rows >= 0))
            yield replace(batch, columns=[*batch.columns, *map(cells_at, columns, sources)])
        how = listed(
            [*(f"'{key}'" for key in keys), *([f"time within {join.within}"] if join.within else [])]
        )
        if rows and not matched and reader.where:
            raise InputError(
                f"No row of {other.source} matches one of {table.source} by {how}. Check dataset.join."
            )
        table.notes.append(
            f"Joined by {how}: {used.sum():,} of the {counted(len(other), 'row')} of {other.source} went to "
            f"{matched:,} of the {rows:,} of {table.source}."
        )
        if not join.within and (
            repeats := int(np.sum(their_keys >= 0)) - len(set(their_keys[their_keys >= 0]))
        ):
            table.notes.append(
                f"{other.source}: a key comes again in {counted(repeats, 'row')}; its last row holds."
            )

    return _derived(table, (*table.names, *names), batches())


def _key_codes(cells: Cells, names: list[str], values: list[list[str]]) -> Ints:
    """One number for each combination of the values, and -1 for a blank or another value."""
    codes = np.zeros(len(next(iter(cells.values()))), np.int64)
    lacking: Bools = codes > 0
    for name, known in zip(names, values, strict=True):
        texts, rows = distinct_texts(cells[name])
        own = np.where([bool(text.strip()) for text in texts], positions_among(texts, known), UNSEEN)[rows]
        codes, lacking = codes * len(known) + own, lacking | (own == UNSEEN)
    return np.where(lacking, -1, codes)


def _as_of(
    keys: Ints,
    seconds: Floats,
    other_keys: Ints,
    other_seconds: Floats,
    reach: float,
    direction: str = "backward",
) -> Ints:
    """For each row, the position of its match among the others, or -1."""
    import pandas as pd

    left, right = (
        pd.DataFrame({"key": k, "time": s, "row": np.arange(len(k))})[(k >= 0) & ~np.isnan(s)].sort_values(
            "time", kind="stable"
        )
        for k, s in ((keys, seconds), (other_keys, other_seconds))
    )
    pairs = pd.merge_asof(
        left, right, on="time", by="key", tolerance=float(reach), direction=direction
    ).dropna()
    found = np.full(len(keys), -1)
    found[pairs["row_x"].to_numpy(int)] = pairs["row_y"].to_numpy(int)
    return found


def _nearest(keys: Ints, seconds: Floats, other_keys: Ints, other_seconds: Floats, reach: float) -> Ints:
    """Each of the others goes to its nearest row. Of several that go to one row, the nearest holds."""
    row_of = _as_of(other_keys, other_seconds, keys, seconds, reach, "nearest")
    others = np.flatnonzero(row_of >= 0)
    others = others[np.argsort(-np.abs(other_seconds[others] - seconds[row_of[others]]), kind="stable")]
    found = np.full(len(keys), -1)
    found[row_of[others]] = others
    return found
