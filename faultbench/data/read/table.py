"""Any file as named columns that arrive in batches. Loading and monitoring both start here."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultbench.data.names import distinct_names, tidy
from faultbench.data.read.cells import (
    Cells,
    Column,
    Rows,
    blank_column,
    cells_at,
    column_of,
    columns_of,
    floats_of,
    number_column,
)
from faultbench.data.read.decoding import decode, guess_encoding, whole_lines
from faultbench.data.read.delimited import (
    BLANKS,
    REPEATED_HEADER,
    Batch,
    after_lines,
    column_order,
    first_section,
    guess_separator,
    is_header_again,
    matched_batches,
    split_rows,
)
from faultbench.data.read.layout import SAMPLE_ROWS, Layout, guess_layout, has_data, is_value
from faultbench.data.read.limits import require_within
from faultbench.data.read.numerals import Numerals
from faultbench.data.read.quality import without_bad_readings
from faultbench.data.read.sources import arriving_chunks, finished_chunks, kind_of, opened, source_name
from faultbench.data.read.totals import without_summaries
from faultbench.data.spec import SEPARATOR_NAMES, DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted, quoted

_PARQUET_BATCH_CELLS = 1_000_000
_ENCODING_SAMPLE_BYTES = 1 << 20


@dataclass
class Table:
    source: str
    numerals: Numerals
    notes: list[str]
    names: tuple[str, ...] = ()
    batches: Iterable[Batch] = ()
    guesses: dict[str, Any] = field(default_factory=dict)  # under the keys that override them
    is_reshaped: bool = False  # its columns are not those of the file

    def cells(self, batch: Batch) -> Cells:
        return dict(zip(self.names, batch.columns, strict=True))

    def reshaped(self, names: Iterable[str], batches: Iterable[Batch]) -> "Table":
        return replace(self, names=tuple(names), batches=batches, is_reshaped=True)


def read_table(
    file: io.BufferedReader,
    path: Path | None,
    spec: DatasetSpec,
    notes: list[str],
    *,
    follow: bool = False,
    limited: bool = True,
    fractions: bool = False,
) -> Table:
    """Read as far as the first rows; the rest is read as the batches are taken.

    With `fractions`, 45% in a workbook is 0.45.
    """
    source = source_name(path)
    kind = kind_of(file)
    table = Table(
        source, Numerals(source, spec.decimal, None, spec.missing, notes), notes, guesses={"format": kind}
    )
    if follow and (kind != "text" or spec.transpose):
        raise InputError(
            f"{source}: only plain text with one row a line can be followed. Leave out --follow."
        )
    if kind == "parquet":
        _read_parquet(table, file, spec, limited)
    else:
        chunks = arriving_chunks(file, path) if follow else finished_chunks(file, kind, source)
        if limited or spec.transpose or kind == "workbook":
            chunks = _within_byte_limit(chunks, source)
        if kind == "workbook":
            from faultbench.data.read.workbook import read_sheet

            table.guesses["sheet"], rows = read_sheet(b"".join(chunks), spec, table.numerals, fractions)
            _read_rows(table, rows, spec)
        else:
            _read_text(table, chunks, spec, follow)
    table.batches = without_bad_readings(without_summaries(table.batches), table.names, spec, source, notes)
    return table


def _read_text(table: Table, chunks: Iterator[bytes], spec: DatasetSpec, follow: bool) -> None:
    start = b""
    for chunk in chunks:
        start += chunk
        if not follow or b"\n" in start or b"\r" in start or len(start) > _ENCODING_SAMPLE_BYTES:
            break
    encoding = spec.encoding or guess_encoding(start)
    pieces = whole_lines(chain([start], chunks), encoding, table.source)
    wanted = SAMPLE_ROWS + (spec.skip_rows or 0)
    head = ""
    for piece in pieces:
        head += piece
        if not head.strip():  # so that no number of empty lines fills the sample, or the memory
            head = head[: wanted - 1]
        if head.count("\n") >= wanted or (follow and has_data(_sample(head, spec, wanted)[1])):
            break
    separator, rows, ends = _sample(head, spec, wanted)
    table.numerals.separator = separator
    names = {mark: name for name, mark in SEPARATOR_NAMES.items() if name.isalpha()}
    table.guesses |= {"encoding": encoding, "separator": names.get(separator, separator)}
    if spec.transpose:
        text = head + "".join(pieces)
        require_within(
            "cells", text.count(separator) if separator != BLANKS else len(text) // 16, table.source
        )
        _read_rows(table, split_rows(text, separator)[0], spec)
        return
    layout = guess_layout(first_section(rows), spec, table.source, padded_by_blanks=separator == BLANKS)
    _name_columns(table, layout, spec)
    body = after_lines(head, [0, *ends][min(layout.first_data_row, len(ends))])
    end = body.rfind("\n") + 1
    batches = matched_batches(
        chain([body[:end], body[end:]], pieces), separator, layout, table.numerals, follow=follow
    )
    table.batches = filter(len, batches)


def _sample(head: str, spec: DatasetSpec, count: int) -> tuple[str, Rows, list[int]]:
    text = "\n".join(head.split("\n", count)[:count])
    separator = spec.separator or guess_separator(after_lines(text, spec.skip_rows or 0))
    return separator, *split_rows(text, separator)


def _read_rows(table: Table, rows: Rows, spec: DatasetSpec) -> None:
    if spec.transpose:
        lines = [row for row in rows[spec.skip_rows or 0 :] if "".join(row).strip()]
        lengths = sorted(set(map(len, lines)))
        if len(lengths) > 1:
            raise InputError(
                f"{table.source}: its lines have from {lengths[0]:,} to {lengths[-1]:,} cells, so it "
                "cannot be transposed. Set dataset.skip_rows if it has a title, and check dataset.transpose."
            )
        rows = list(map(list, zip_longest(*lines)))
    turned = spec.model_copy(update={"skip_rows": None}) if spec.transpose else spec
    layout = guess_layout(first_section(rows[: SAMPLE_ROWS + (turned.skip_rows or 0)]), turned, table.source)
    data = [row for row in rows[layout.first_data_row :] if "".join(row).strip()]
    _name_columns(table, replace(layout, skip_rows=spec.skip_rows or 0) if spec.transpose else layout, spec)
    repeats = _match_by_name(data, layout.header, table.numerals) if layout.header else {}
    table.batches = [Batch(columns_of(data, layout.width), repeats)] if data else []


def _match_by_name(rows: Rows, header: list[str], numerals: Numerals) -> dict[int, str]:
    """Move the cells below a header that comes again to their columns, and return that header's rows."""
    order, repeats = None, {}
    for at, row in enumerate(rows):
        if (header[0] in row or header[-1] in row) and is_header_again(row, header):
            order = column_order(header, row, numerals)
            rows[at], repeats[at] = [], REPEATED_HEADER
        elif order:
            rows[at] = ["" if position is None else row[position] for position in order]
    return repeats


def _read_parquet(table: Table, file: io.BufferedReader, spec: DatasetSpec, limited: bool) -> None:
    from pyarrow.parquet import ParquetFile

    def batches() -> Iterator[Any]:
        try:
            parquet = ParquetFile(file if file.seekable() else io.BytesIO(file.read()))
            names = parquet.schema_arrow.names
            if limited:
                require_within("cells", parquet.metadata.num_rows * len(names), table.source)
            yield names
            size = max(1, _PARQUET_BATCH_CELLS // max(1, len(names)))
            for batch in parquet.iter_batches(size, use_threads=False):
                batch.validate(full=True)
                yield Batch([_plain(column) for column in batch.columns])
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{table.source} is a damaged Parquet file ({error}). Export it again."
            ) from None

    if spec.transpose:
        raise InputError(f"{table.source}: a Parquet file cannot be transposed. Remove dataset.transpose.")
    table.batches = parts = batches()
    names = next(parts)
    _name_columns(table, Layout(0, names, 0, len(names), len(names)), spec)


def _plain(column: Column) -> Column:
    """Numbers stay the numbers that a CSV export would show, and the rest becomes text."""
    kind = column.type
    if kind in (pa.float16(), pa.float32()):  # widened as bits, -999.9 would be -999.9000244
        return column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return column
    if pa.types.is_duration(kind):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return number_column(floats_of(column.cast(pa.int64())) / ticks)
    if pa.types.is_timestamp(kind) and kind.tz:
        return _with_offsets(column)
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return blank_column(len(column))


def _with_offsets(column: Column) -> Column:
    """Local times as text. pandas does the conversion, since Arrow has no time zones on Windows."""
    import pandas as pd

    utc = pd.DatetimeIndex(column.cast(pa.timestamp(column.type.unit)).to_numpy(zero_copy_only=False))
    try:
        local = utc.tz_localize("UTC").tz_convert(column.type.tz).tz_localize(None)
    except (LookupError, ValueError):
        raise pa.ArrowInvalid(f"unknown time zone {column.type.tz}") from None
    minutes, codes = np.unique(
        np.nan_to_num((local - utc).total_seconds() // 60).astype(int), return_inverse=True
    )
    offsets = column_of([f"{'-' if m < 0 else '+'}{abs(m) // 60:02}{abs(m) % 60:02}" for m in minutes])
    return pc.binary_join_element_wise(pa.array(local).cast(pa.string()), cells_at(offsets, codes), "")


def _name_columns(table: Table, layout: Layout, spec: DatasetSpec) -> None:
    written = layout.header or [""] * layout.width
    if spec.column_names is not None:
        written = _given_names(spec.column_names)
        if len(written) != layout.width:
            raise InputError(
                f"{table.source} has {counted(layout.width, 'column')}, but dataset.column_names has "
                f"{counted(len(written), 'name')}. Give one name for each column."
            )
    table.names = distinct_names(written)
    table.guesses |= {
        "skip_rows": layout.skip_rows,
        "header": layout.header is not None,
        "units_rows": layout.units_rows,
        "transpose": spec.transpose,
    }
    if renamed := [
        new for old, new in zip(map(tidy, written), table.names, strict=True) if old and old != new
    ]:
        table.notes.append(
            f"{table.source}: some columns share a name; the later ones are called {quoted(renamed)}."
        )
    if layout.header is None and layout.skip_rows and spec.skip_rows is None:
        table.notes.append(
            f"{table.source}: found no header, and skipped {counted(layout.skip_rows, 'line')} "
            "above the data. If that is wrong, set dataset.skip_rows and dataset.header."
        )
    numbers = [name for name in layout.header or () if is_value(name)]
    if spec.header is None and table.guesses["format"] != "parquet" and 2 * len(numbers) > layout.width:
        table.notes.append(
            f"{table.source}: {quoted(numbers, 3)} are read as column names. If they are data, "
            "set dataset.header: false."
        )


def _given_names(given: Path | list[str]) -> list[str]:
    if isinstance(given, list):
        return given
    with opened(given) as file:
        text = decode(file.read(_ENCODING_SAMPLE_BYTES), str(given))
    return [line for line in text.splitlines() if line.strip()]


def _within_byte_limit(chunks: Iterator[bytes], source: str) -> Iterator[bytes]:
    total = 0
    for chunk in chunks:
        total += len(chunk)
        require_within("bytes", total, source)
        yield chunk
