"""Lines of text to cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faultbench.data.names import distinct_names, folded, match_columns
from faultbench.data.read.cells import Column, Rows, blank_column, columns_of
from faultbench.data.read.layout import Layout, is_comment, is_value, typical
from faultbench.data.read.numerals import Numerals
from faultbench.data.read.times import looks_like_time
from faultbench.wording import quoted

BLANKS = " "  # as a separator, it stands for any run of spaces and tabs
_SEPARATORS = ("\t", ";", ",", "|", BLANKS)  # in order of preference
_MOST_LINES_IN_A_CELL = 50
_MOST_FALSE_HEADERS = 50  # lines of a piece that hold a name; with more, it is a word of the data
_MOST_HELD = 1 << 22  # characters; beyond this, lines of bare separators are passed on as blank rows
REPEATED_HEADER = "column names in place of readings"
HALF_WRITTEN = "a half-written last line"
_TOO_MANY, _TOO_FEW = "more cells than the table has columns", "too few cells to tell which is missing"
MISCOUNTED = (_TOO_MANY, _TOO_FEW)


@dataclass
class Batch:
    """Consecutive data rows."""

    columns: list[Column]
    # Rows whose cells cannot be trusted, by position, with the reason. Their cells are blank.
    damaged: dict[int, str] = field(default_factory=dict)
    unfinished: bool = False  # the last row has no line end

    def __len__(self) -> int:
        return len(self.columns[0])

    def but_last(self) -> "Batch":
        damaged = {row: why for row, why in self.damaged.items() if row < len(self) - 1}
        return Batch([column[:-1] for column in self.columns], damaged)

    @classmethod
    def joined(cls, batches: list["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        offsets = np.cumsum([0, *map(len, batches)]).tolist()
        return cls(
            [pa.concat_arrays(parts) for parts in zip(*(batch.columns for batch in batches), strict=True)],
            {
                at + row: why
                for at, batch in zip(offsets, batches, strict=False)
                for row, why in batch.damaged.items()
            },
            batches[-1].unfinished,
        )


def guess_separator(text: str) -> str:
    """The one that cuts typical lines into the same number of cells, most of them numbers."""
    lines = [line for line in text.split("\n") if line.strip()]
    body = [line[:2000] for line in typical([line for line in lines if not is_comment(line)] or lines, 12)]
    if body and all(map(is_value, body)) and _is_one_name(lines[0], body):
        return ";"  # one named column, whose commas and spaces belong to its numbers
    scores: dict[str, tuple[int, int, int]] = {}
    spaces_in_cells = False  # as where tabs serve, or another separator leaves a date with its time
    for separator in _SEPARATORS:
        rows = [split_rows(line, separator)[0][0] for line in body]
        if 2 * sum(len(row) > 1 for row in rows) < max(len(rows), 1):
            continue
        if separator == BLANKS and spaces_in_cells:
            continue
        cells = [cell for row in rows for cell in row]
        spaces_in_cells |= sum(" " in cell.strip() and looks_like_time(cell) for cell in cells) >= len(rows)
        values = sum(map(is_value, cells))
        uncut = sum(re.search("[\t;,|]", cell) is not None and not is_value(cell) for cell in cells)
        alike = Counter(map(len, rows)).most_common(1)[0][1]
        spaces_in_cells |= separator == "\t" and 2 * alike > len(rows)
        scores[separator] = (values - uncut, alike, values - len(cells))
    return max(scores, key=scores.__getitem__, default=",")


def split_rows(text: str, separator: str, *, more_follows: bool = False) -> tuple[Rows, list[int]]:
    """The rows, and for each the number of lines up to its end.

    If more text follows, a row whose quoted cell is still open is held back.
    """
    lines = (_single_blanks(text) if separator == BLANKS else text).removesuffix("\n").split("\n")
    rows, ends = [], []
    position = 0
    while position < len(lines):
        cells, length = lines[position].split(separator), 1
        if '"' in lines[position]:
            window = lines[position : position + _MOST_LINES_IN_A_CELL]
            quoted, used = _quoted_row(window, separator)
            following = next((line for line in window[1:] if line.strip()), "")
            if used > 1 and _is_like(following.split(separator), cells):
                cells = [cell.strip('"') or cell for cell in cells]  # a ditto mark, which opens nothing
            elif used <= len(window):
                cells, length = quoted or cells, used
            elif more_follows and len(window) < _MOST_LINES_IN_A_CELL:
                break
        position += length
        rows.append(cells)
        ends.append(position)
    return rows, ends


def after_lines(text: str, count: int) -> str:
    return "".join(text.split("\n", count)[count:])


def matched_batches(
    pieces: Iterable[str], separator: str, layout: Layout, numerals: Numerals, *, follow: bool
) -> Iterator[Batch]:
    """As `text_batches`. Below a line that is a header again, cells go to the columns that it names."""
    header = layout.header or []
    pieces = iter(pieces)
    headers: Rows = []
    rest: list[str] = []

    def section() -> Iterator[str]:
        while (piece := rest.pop() if rest else next(pieces, None)) is not None:
            if line := _find_header(piece, separator, header):
                yield piece[: line.start]
                headers.append(split_rows(piece[line], separator)[0][0])
                rest.append(piece[line.stop :])
                return
            yield piece

    yield from text_batches(section(), separator, layout, numerals, follow=follow)
    while headers:
        own = replace(layout, width=len(headers[0]), usual=len(headers[0]) - layout.width + layout.complete)
        yield Batch(columns_of([[]], layout.width), {0: REPEATED_HEADER})
        order = column_order(header, headers.pop(), numerals)
        same = order == list(range(own.width))
        unconverted = numerals if same else replace(numerals, plain_columns=set())
        for batch in text_batches(section(), separator, own, unconverted, follow=follow):
            columns = [blank_column(len(batch)) if at is None else batch.columns[at] for at in order]
            yield replace(batch, columns=columns)


def is_header_again(row: list[str], header: list[str]) -> bool:
    names = {folded(name) for name in header if name.strip() and not is_value(name)}
    cells = {folded(cell) for cell in row if cell.strip()}
    shared = len(names & cells)
    return (
        shared > 1
        and 2 * shared >= min(len(names), len(cells))
        and not any(map(is_value, set(row) - set(header)))
    )


def first_section(rows: Rows) -> Rows:
    """The rows above a second header, below which the table may have another width."""
    wordy = [at for at, row in enumerate(rows) if len(row) > 1 and not any(map(is_value, row[:200]))][:20]
    again = (
        b
        for a, b in combinations(wordy, 2)
        if b - a > 3 + wordy.index(b) and is_header_again(rows[b], rows[a])
    )
    return rows[: min(again, default=len(rows))]


def column_order(header: list[str], changed: list[str], numerals: Numerals) -> list[int | None]:
    """Where each column of the first header is under a later one. Differences go into the notes."""
    old, new = distinct_names(header), distinct_names(changed)
    found, position = match_columns(old, new), {name: at for at, name in enumerate(new)}
    if old != new:
        note = f"{numerals.source}: the header changes in mid-file, and columns are matched by name."
        if lost := [name for name in old if name not in found]:
            note += f" From there on, {quoted(lost)} is blank."
        if added := sorted(set(new) - set(found.values())):
            note += f" The new {quoted(added)} is not read."
        if note not in numerals.notes:
            numerals.notes.append(note)
    return [position.get(found.get(name, "")) for name in old]


def _find_header(text: str, separator: str, header: list[str]) -> slice | None:
    """The first line that names the columns again. Looking for three names costs little beside parsing."""
    names = [name.strip() for name in header if name.strip() and not is_value(name)]
    found = []
    for name in {*names[:1], *names[len(names) // 2 :][:1], *names[-1:]}:
        at = text.find(name) if all(letter in text for letter in name) else -1  # ten times faster to miss
        for _ in range(_MOST_FALSE_HEADERS):
            if at < 0:
                break
            line = slice(text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text))
            if is_header_again(split_rows(text[line], separator)[0][0], header):
                found.append((line.start, line.stop))
                break
            at = text.find(name, line.stop)
    return slice(*min(found)) if found else None


def text_batches(
    pieces: Iterable[str], separator: str, layout: Layout, numerals: Numerals, *, follow: bool
) -> Iterator[Batch]:
    """A batch for each piece of whole lines. Lines whose meaning depends on what follows are held back."""
    held = ""
    for piece in pieces:
        text = held + piece
        # Lines of bare separators are rows only if data follows; spreadsheets leave them at the end.
        content = len(text.rstrip(f'{separator}" \t\n')) if piece.endswith("\n") else 0
        end = text.index("\n", content) + 1 if content else 0
        if len(text) - end > _MOST_HELD and piece.endswith("\n"):
            end = len(text)
        text, held = text[:end], re.sub(r"\n\n+", "\n", text[end:])
        if text and (columns := _regular_columns(text, separator, layout, numerals)):
            yield Batch(columns)
        elif text:
            rows, ends = split_rows(text, separator, more_follows=True)
            if rows and len(rows[-1]) < layout.complete and not follow:
                del rows[-1], ends[-1]
            held = after_lines(text, ends[-1] if ends else 0) + held
            yield _irregular_batch(rows, separator, layout)
    rows = split_rows(held, separator)[0]
    unfinished = not held.endswith("\n")
    while rows and not "".join(rows[-1]).strip():
        rows.pop()
        unfinished = False
    is_cut = bool(rows) and len(rows[-1]) < layout.complete
    batch = _irregular_batch([*rows[:-1], ["", ""]] if is_cut else rows, separator, layout)
    if is_cut:
        batch.damaged[len(batch) - 1] = HALF_WRITTEN
    batch.unfinished = unfinished
    yield batch


def _is_like(cells: list[str], above: list[str]) -> bool:
    """Whether a line has values where the one above has, and reaches the cell in which that opens a quote."""
    opening = max((at for at, cell in enumerate(above) if cell.count('"') % 2), default=len(above) - 1)
    valued = [
        at
        for at, cell in enumerate(above[: min(len(cells), 200)])
        if is_value(cell.strip('"')) and at != opening
    ]
    alike = sum(is_value(cells[at].strip('"')) for at in valued)
    return len(cells) > opening and 2 * alike >= len(valued) > 0


def _is_one_name(header: str, body: list[str]) -> bool:
    is_spaced_alike = {len(header.split())} == {len(line.split()) for line in body} != {1}
    return not (re.search("[\t;,|]", header) or is_value(header) or is_spaced_alike)


def _quoted_row(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first row and the lines that it takes: one more than there are, if a quote never closes."""
    for strict, window in ((True, lines), (False, lines[:1])):
        fed = (f"{line}\n" for line in [*window, ""])
        reader = csv.reader(fed, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            cells = next(reader)
        except csv.Error:
            if strict and reader.line_num > len(window):
                return [], reader.line_num
        else:
            if reader.line_num <= len(window):
                return cells, reader.line_num
    return [], 1


def _single_blanks(text: str) -> str:
    """One space between cells and none around a line. A regular expression is ten times slower."""
    codes = np.frombuffer(f"\n{text}\n".replace("\t", " ").encode(), np.uint8)
    is_blank = codes == ord(" ")
    is_blank[1:] &= is_blank[:-1].copy()
    return codes[~is_blank].tobytes().replace(b"\n ", b"\n").replace(b" \n", b"\n")[1:-1].decode()


def _regular_columns(text: str, separator: str, layout: Layout, numerals: Numerals) -> list[Column] | None:
    """Arrow's fast parse, if every line is one row with the same number of cells."""
    if separator == BLANKS:
        text = _single_blanks(text)
    has_quotes = '"' in text
    if has_quotes and separator != BLANKS and f'{separator} "' in text:
        return None
    first = text.lstrip("\n") or "\n"
    count = len(split_rows(first[: first.index("\n")], separator)[0][0])
    if count < max(layout.complete, 2):
        return None
    table = _parse_with_arrow(text.encode(), separator, count, numerals)
    if table is None:
        return None
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
    if has_quotes and (len(table) != text.count("\n") or "\n" in str(columns[-1][-1])):
        return None
    if any(extra.null_count < len(table) for extra in columns[layout.width :]):
        return None
    return columns[: layout.width] + [blank_column(len(table))] * (layout.width - len(columns))


def _parse_with_arrow(content: bytes, separator: str, count: int, numerals: Numerals) -> pa.Table | None:
    names = [str(position) for position in range(count)]
    while True:
        plain = numerals.plain_columns if numerals.decimal else set()
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=separator),
                pyarrow.csv.ConvertOptions(
                    column_types={
                        name: pa.float64() if i in plain else pa.string() for i, name in enumerate(names)
                    },
                    decimal_point=numerals.decimal or ".",
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            culprit = re.match(r"In CSV column #(\d+)", str(error))
            if not culprit or int(culprit[1]) not in plain:
                return None
            plain.remove(int(culprit[1]))


def _irregular_batch(rows: Rows, separator: str, layout: Layout) -> Batch:
    rows = [row for row in rows if len(row) > 1 or row[0].strip()]
    damaged = {}
    for position, row in enumerate(rows):
        if "".join(row[layout.width :]).strip():
            damaged[position] = _TOO_MANY
        elif len(row) < layout.width and separator == BLANKS:
            damaged[position] = _TOO_FEW
    for position in damaged:
        rows[position] = []
    return Batch(columns_of(rows, layout.width), damaged)
