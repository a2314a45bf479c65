"""Columns of cells, held by Arrow.

Arrow's own conversions to and from Python import pandas, which costs more than reading a small file.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultbench.arrays import Bools, Floats, Ints, Texts

Column: TypeAlias = pa.Array  # text, or numbers where the file stores numbers; a blank cell is null
Cells: TypeAlias = dict[str, Column]
Rows = list[list[str]]

_LONGEST_TEXT = 256  # NumPy pads every cell to the longest


def column_of(cells: Sequence[str]) -> Column:
    encoded = [cell.encode(errors="replace") for cell in cells]
    lengths = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int32)
    filled = np.packbits(lengths > 0, bitorder="little")
    buffers = [pa.py_buffer(part) for part in (filled, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def columns_of(rows: Rows, width: int) -> list[Column]:
    """Short rows are padded with blanks, and long ones are cut."""
    columns = [column_of(cells) for cells in zip_longest(*(row[:width] for row in rows), fillvalue="")]
    return columns + [blank_column(len(rows))] * (width - len(columns))


def blank_column(length: int) -> Column:
    return pa.nulls(length, pa.string())


def is_text(column: Column) -> bool:
    return pa.types.is_string(column.type)


def flags_of(column: Column) -> Bools:
    """A column of truth values, with False for a blank."""
    return floats_of(column) == 1


def floats_of(column: Column) -> Floats:
    """Raises ArrowInvalid unless every cell is blank or a plain number."""
    numbers = pc.cast(column, pa.float64(), safe=False)
    if numbers.null_count == len(numbers):
        return np.full(len(numbers), np.nan)
    filled, content = numbers.buffers()
    values = np.frombuffer(content, np.float64, len(numbers), numbers.offset * 8)
    if not numbers.null_count:
        return values
    is_filled = np.unpackbits(np.frombuffer(filled, np.uint8), bitorder="little")
    return np.where(is_filled[numbers.offset :][: len(values)], values, np.nan)


def distinct_texts(column: Column) -> tuple[list[str], Ints]:
    cells, codes = codes_of(column)
    return [text or "" for text in cells.to_pylist()], codes


def texts_of(column: Column) -> Texts:
    texts, codes = distinct_texts(column)
    return np.array([text[:_LONGEST_TEXT] for text in texts], dtype=str)[codes]


def number_column(values: Floats) -> Column:
    """Blank for NaN."""
    return _array(pa.float64(), values, ~np.isnan(values))


def cells_at(column: Column, rows: Ints) -> Column:
    """Blank for row -1."""
    return column.take(_array(pa.int64(), rows.astype(np.int64, copy=False), rows >= 0))


def _array(kind: pa.DataType, values: np.ndarray, filled: Bools) -> Column:
    parts = (np.packbits(filled, bitorder="little"), np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind, len(values), [pa.py_buffer(part) for part in parts])


def codes_of(column: Column) -> tuple[Column, Ints]:
    """The different cells, in order of appearance, and for each row the position of its own among them."""
    encoded = pc.cast(column, pa.string()).dictionary_encode(null_encoding="encode")
    codes = np.frombuffer(encoded.indices.buffers()[1] or b"", np.int32, len(column))
    return encoded.dictionary, codes.astype(np.int64)


def sample_of(column: Column, size: int) -> list[str]:
    """Cells from the whole length of a column, blanks aside."""
    filled = column.drop_null()
    rows = np.linspace(0, len(filled) - 1, min(size, len(filled))).astype(np.int64)
    chosen = cells_at(filled, rows)
    return [text for cell in pc.cast(chosen, pa.string()).to_pylist() if (text := cell.strip())]
