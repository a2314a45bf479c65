"""Where the table is among a file's first rows: below which titles, with which header and units."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from typing import TypeVar

from faultbench.data.names import folded
from faultbench.data.read.cells import Rows
from faultbench.data.read.limits import require_within
from faultbench.data.read.numerals import UNIT, is_no_reading, is_number
from faultbench.data.read.times import looks_like_time
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

Item = TypeVar("Item")

SAMPLE_ROWS = 500
_MOST_COLUMNS_JUDGED = 200
_MOST_UNITS_ROWS = 5
_UNIT = re.compile(rf"[\[(].*[\])]|.*[°%/²³].*|{UNIT}")


@dataclass(frozen=True)
class Layout:
    skip_rows: int
    header: list[str] | None
    units_rows: int
    width: int
    usual: int  # how many cells most data rows have

    @property
    def complete(self) -> int:
        """A line with fewer cells than this is short."""
        return min(self.width, self.usual)

    @property
    def first_data_row(self) -> int:
        return self.skip_rows + (self.header is not None) + self.units_rows


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    return len(cell) < 100 and (is_number(cell) or looks_like_time(cell))


def is_comment(line: str) -> bool:
    return line == "#" or line.startswith("# ")


def typical(items: list[Item], count: int) -> list[Item]:
    """Some from the second half, which is past any title."""
    half = items[len(items) // 2 :]
    return half[:: max(1, len(half) // count)][:count]


def has_data(rows: Rows) -> bool:
    """Whether a file that is being written has got past its titles and header."""
    rows = [row for row in rows if _filled(row)]
    if not rows:
        return False
    values = sum(map(is_value, rows[-1]))
    follows_its_like = len(rows) > 1 and len(rows[-2]) == len(rows[-1]) > 2
    return 2 * values > _filled(rows[-1]) or (values > 0 and follows_its_like) or len(rows) > 20


def guess_layout(rows: Rows, spec: DatasetSpec, source: str, *, padded_by_blanks: bool = False) -> Layout:
    start = spec.skip_rows or 0
    occupied = [position for position in range(start, len(rows)) if _filled(rows[position])]
    if not occupied:
        raise InputError(f"{source} is empty{' after dataset.skip_rows' if start else ''}. Export it again.")
    uncommented = [position for position in occupied if not is_comment(rows[position][0])]
    body = _Body([rows[position] for position in typical(uncommented or occupied, 20)])
    require_within("columns", body.usual, source)
    first_data = _first_data_row(rows, occupied, body)
    above = [position for position in occupied if position < first_data]
    top = None if spec.header is False else _header_position(rows, above, first_data, body, spec)
    if top is None:
        skip_rows = first_data if spec.skip_rows is None else start
        while spec.skip_rows is None and skip_rows and body.is_sparse_data(rows[skip_rows - 1]):
            skip_rows -= 1
        return Layout(skip_rows, None, spec.units_rows or 0, body.usual, body.usual)

    header = _without_comment_mark(rows[top], body.usual)
    require_within("columns", len(header), source)
    if len(header) < body.reach or (padded_by_blanks and len(header) != body.usual):
        raise InputError(
            f"{source}: the header on line {top + 1} has {len(header)} names, but the rows have {body.usual} "
            "cells. Look for a name or a cell that holds the separator, or set dataset.separator, or "
            "dataset.header: false and dataset.column_names."
        )
    units_rows = spec.units_rows
    if units_rows is None:
        units_rows = 0
        for position in [position for position in above if position > top][:_MOST_UNITS_ROWS]:
            if not body.is_wording(rows[position]):
                break
            units_rows = position - top
    return Layout(top, header, units_rows, len(header), body.usual)


class _Body:
    """What typical data rows look like."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.usual = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        reaches = sorted(max(i for i, cell in enumerate(row, 1) if cell.strip()) for row in rows)
        self.reach = reaches[len(reaches) // 2]
        self.columns = [
            [row[i].strip() for row in rows if i < len(row) and not is_no_reading(row[i])]
            for i in range(min(self.usual, _MOST_COLUMNS_JUDGED))
        ]
        self.used = sum(map(bool, self.columns))
        self.valued = [
            i for i, cells in enumerate(self.columns) if 2 * sum(map(is_value, cells)) >= len(cells) > 0
        ]

    def tally(self, row: list[str]) -> tuple[int, int]:
        """How many values, and how many words, a row has in the columns that hold values."""
        cells = self._valued_cells(row)
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def is_data(self, row: list[str]) -> bool:
        values, words = self.tally(row)
        is_detail = _filled(row) == 2 and self._is_new_word(0, row[0])  # such as Line,3
        is_full = 2 * values >= len(self.valued) and 2 * _filled(row) > self.used
        return is_full and values > 0 and not words and not is_detail

    def is_sparse_data(self, row: list[str]) -> bool:
        values, words = self.tally(row)
        return len(row) == self.usual and values > words

    def is_wording(self, row: list[str]) -> bool:
        """Units or descriptions, rather than a row of data in which some readings failed."""
        values, words = self.tally(row)
        different = {row[i].strip() for i in self.valued if i < len(row)}
        is_one_status = words > 1 and len(different) == 1 and not _UNIT.fullmatch(different.pop())
        return words > values and not is_one_status and not any(map(looks_like_time, row))

    def could_be_header(self, row: list[str]) -> bool:
        is_title = self.used > 1 and not _filled(row[1:])
        if 2 * _filled(row) < self.used or is_title or any(map(looks_like_time, row)):
            return False
        values, words = self.tally(row)
        numbers = [cell.strip() for cell in row if is_value(cell)]
        # Tags such as 101 and wavelengths such as 400.5 are names too, but readings are not so orderly.
        are_names = len(set(numbers)) == len(numbers) and (all(map(str.isdigit, numbers)) or _ascend(numbers))
        return not self.valued or words > values or (words > 0 and are_names)

    def is_named_by_numbers(self, row: list[str], mentioned: set[str]) -> bool:
        """Whether a first row such as 101,102,103,quality is unlike the rows below it."""
        if not mentioned.isdisjoint(map(folded, row)):
            return True
        numbers = self._valued_cells(row)
        if len(self.rows) < 5 or len(numbers) < 2 or not _ascend(numbers):
            return False
        if len(numbers) > 9:
            return not any(_ascend(self._valued_cells(other)) for other in self.rows)
        fractional = sum(not any(map(str.isdigit, self.columns[i])) for i in self.valued)
        in_a_run = all(float(b) - float(a) == 1 for a, b in pairwise(numbers))
        has_new_word = any(map(self._is_new_word, range(len(self.columns)), row))
        return all(map(str.isdigit, numbers)) and (
            fractional >= max(2, len(numbers) - 1) or (in_a_run and has_new_word)
        )

    def _valued_cells(self, row: list[str]) -> list[str]:
        return [row[i].strip() for i in self.valued if i < len(row) and not is_no_reading(row[i])]

    def _is_new_word(self, column: int, cell: str) -> bool:
        """Whether a column of repeating words has none like this one."""
        cells = self.columns[column]
        return 2 * len(set(cells)) <= len(cells) > 0 and cell.strip() not in cells and not is_value(cell)


def _first_data_row(rows: Rows, occupied: list[int], body: _Body) -> int:
    """A row that looks like data but has words below it is a detail of the export, above the header."""
    for position, following in pairwise([*occupied, occupied[-1]]):
        if body.is_data(rows[position]) and not body.is_wording(rows[following]):
            return position
    return occupied[min(1, len(occupied) - 1)] if body.valued else occupied[0] + 1


def _mentioned(spec: DatasetSpec) -> set[str]:
    """Names that the config expects in the header."""
    names = [*spec.columns_named(), *spec.ignore, *(spec.variables or ())]
    return {folded(name) for name in names if not is_number(name)} - {""}


def _header_position(
    rows: Rows, above: list[int], first_data: int, body: _Body, spec: DatasetSpec
) -> int | None:
    """A row above the data, or else what looked like its first row."""
    candidates, mentioned = above if spec.skip_rows is None else above[:1], _mentioned(spec)
    if (top := _best_header(rows, candidates, body, mentioned)) is not None:
        return top
    if first_data < len(rows) and body.is_named_by_numbers(rows[first_data], mentioned):
        return first_data
    if spec.header:
        return candidates[-1] if candidates else first_data
    return None


def _best_header(rows: Rows, above: list[int], body: _Body, mentioned: set[str]) -> int | None:
    """Of rows such as group names, column names and units, the one that best tells the columns apart."""

    def merit(position: int) -> tuple[bool, bool, int, bool, int]:
        row = _without_comment_mark(rows[position], body.usual)
        names = [name for name, _ in groupby(map(folded, row)) if name and not is_value(name)]
        expected = len(mentioned.intersection(names))
        units = sum(_UNIT.fullmatch(cell.strip()) is not None for cell in row)
        return (
            len(row) >= body.reach and _filled(row) <= body.usual,
            expected > 0 or 2 * units < _filled(row),
            len(names) + 2 * expected,
            all(map(body.is_wording, rows[position + 1 : above[-1] + 1])),  # nothing parts it from the data
            -position,
        )

    def is_candidate(row: list[str]) -> bool:
        is_expected = len(row) >= body.reach and not mentioned.isdisjoint(map(folded, row))
        return is_expected or body.could_be_header(row)

    first_of_each = {tuple(rows[position]): position for position in reversed(above)}
    return max(
        (position for position in first_of_each.values() if is_candidate(rows[position])),
        key=merit,
        default=None,
    )


def _without_comment_mark(header: list[str], usual: int) -> list[str]:
    """NumPy and many loggers begin the header with #."""
    if header[0] == "#" and len(header) == usual + 1:
        return header[1:]
    return [re.sub(r"^# +(?!of )", "", header[0]), *header[1:]]


def _ascend(numbers: list[str]) -> bool:
    try:
        return all(float(a) < float(b) for a, b in pairwise(numbers))
    except ValueError:
        return False


def _filled(row: list[str]) -> int:
    return sum(map(bool, map(str.strip, row)))
