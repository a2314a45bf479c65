"""The rows of a spreadsheet, as the text that a CSV export of it would hold."""

import io
import re
import zipfile
from datetime import date, datetime, time, timedelta
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from faultbench.data.names import folded, match_columns
from faultbench.data.read.cells import Rows, column_of
from faultbench.data.read.layout import is_value
from faultbench.data.read.limits import LIMITS, require_within
from faultbench.data.read.numerals import Numerals, is_number
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted

Sheet = list[list[Any]]

_ROWS_JUDGED = 100
_FILLED_CELL = re.compile(rb'<c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>\s*<(?:v|is|f)')
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def read_sheet(content: bytes, spec: DatasetSpec, numerals: Numerals, fractions: bool) -> tuple[str, Rows]:
    """The name and rows of the sheet that the spec names, or else of the one with the largest table.

    It settles the decimal mark of `numerals`. With `fractions`, 45% is 0.45.
    """
    source, is_zip = numerals.source, content.startswith(b"PK")
    try:
        if is_zip:
            _require_modest_size(zipfile.ZipFile(io.BytesIO(content)), source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = (
            _named_sheet(book, spec.sheet, source)
            if spec.sheet
            else _likeliest_sheet(book, spec, source, numerals.notes)
        )
        is_ods = b"opendocument" in content[:100]
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        rows: Sheet = sheet.to_python(skip_empty_area=False, preserve_errors=True) if sheet.height else []
        if is_zip:
            _apply_formats(rows, zipfile.ZipFile(io.BytesIO(content)), name, fractions)
        for (top, column), (bottom, _) in (not is_ods and sheet.merged_cell_ranges) or ():
            for row in rows[top + 1 : bottom + 1] if column < len(rows[0]) else ():
                row[column] = rows[top][column]
    except InputError:
        raise
    except Exception as error:  # zipfile raises a dozen kinds for a damaged archive
        raise InputError(
            f"{source} cannot be read as a workbook ({error}). If it is a zip archive, unpack it; "
            "if it has a password or is damaged, save it again as XLSX or CSV."
        ) from None
    _mend_clocks(rows)
    # Numbers that were typed as text have the mark of another country, as in a file with semicolons.
    typed = [cell for row in rows for cell in row if isinstance(cell, str) and "," in cell]
    if typed and not numerals.decimal and sum(map(is_number, typed[:1000])) > 1:
        numerals.separator = ";"
        numerals.read([column_of([cell for row in rows for cell in row if isinstance(cell, str)])])
    numerals.decimal = numerals.decimal or "."
    margin = sheet.start[1] if sheet.start else 0
    return name, [[_as_text(cell, numerals.decimal) for cell in row[margin:]] for row in rows]


def _require_modest_size(archive: zipfile.ZipFile, source: str) -> None:
    """Before anything is unpacked: the reader allocates every cell up to the farthest that holds a value."""
    require_within("bytes", sum(member.file_size for member in archive.infolist()), source)
    for name in archive.namelist():
        with archive.open(name) as member:
            corner = _DIMENSION.search(member.read(4096))
        if corner and _column_number(corner[1]) * int(corner[2]) > LIMITS["cells"]:
            height = width = 0
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                height, width = max(height, int(cell[2])), max(width, _column_number(cell[1]))
                require_within("cells", height * width, source)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _apply_formats(rows: Sheet, archive: zipfile.ZipFile, sheet: str, fractions: bool) -> None:
    """A percentage becomes the number shown, and minutes and seconds become seconds (ECMA-376, 18.8.30)."""
    if "xl/styles.xml" not in archive.namelist():
        return
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {"9": "0%", "10": "0.00%", "45": "mm:ss", "47": "mm:ss.0"}
    codes |= {own.get("numFmtId", ""): own.get("formatCode", "") for own in styles.iterfind("{*}numFmts/*")}
    is_percent = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/*")):
        code = re.sub(r'"[^"]*"|\\.', "", codes.get(style.get("numFmtId", ""), "")).lower()
        if ("%" in code and not fractions) or ("m:s" in code and "h" not in code):
            is_percent[b"%d" % number] = "%" in code
    if not is_percent:
        return
    entry = next(
        s
        for s in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        if s.get("name") == sheet
    )
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(one.get("Target", "") for one in links if one.get("Id") == link)
    styled = rb'<(?:\w+:)?c (?=[^>]*\bs="(%b)")[^>]*?\br="([A-Z]+)(\d+)"' % b"|".join(is_percent)
    for found in re.finditer(styled, archive.read(target[1:] if target.startswith("/") else f"xl/{target}")):
        row, column = int(found[3]) - 1, _column_number(found[2]) - 1
        cell = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if is_percent[found[1]] and isinstance(cell, int | float):
            rows[row][column] = float(f"{100 * cell:.15g}")
        elif isinstance(cell, time):
            rows[row][column] = (datetime.combine(date.min, cell) - datetime.min).total_seconds()


def _mend_clocks(rows: Sheet) -> None:
    """Durations that run through each day, beside its date, are times of day; any other is in seconds."""
    columns = list(zip(*rows, strict=True))
    for at, cells in enumerate(columns):
        kinds = set(map(type, cells))
        if time in kinds:  # 24:00 is stored as the first day of the calendar
            for row in rows:
                if isinstance(row[at], date) and row[at].year <= 1900:
                    row[at] = "24:00:00"
        elif datetime in kinds:  # midnight comes as a date, which at the end of an event is the whole day
            for row in rows:
                if type(row[at]) is date:
                    row[at] = datetime.combine(row[at], time.min)
        for days in columns[max(at - 1, 0) : at + 2] if timedelta in kinds else ():
            pairs = [
                (d, c) for d, c in zip(days, cells, strict=True) if type(d) is date and type(c) is timedelta
            ]
            if len(dict(pairs)) < len(pairs) and sorted(pairs) in (pairs, pairs[::-1]):
                for row in rows:
                    if isinstance(row[at], timedelta):
                        minutes, seconds = divmod(round(row[at].total_seconds()), 60)
                        row[at] = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _named_sheet(book: CalamineWorkbook, wanted: str, source: str) -> str:
    by_number = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    name = match_columns([wanted], book.sheet_names).get(wanted) or by_number.get(wanted)
    if name is None:
        raise InputError(
            f"{source} has no sheet '{wanted}'. Set dataset.sheet to one of {quoted(book.sheet_names)}."
        )
    return name


def _likeliest_sheet(book: CalamineWorkbook, spec: DatasetSpec, source: str, notes: list[str]) -> str:
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    wanted = folded(spec.label or spec.target or "")
    merits = {}
    for details in book.sheets_metadata:
        sheet = book.get_sheet_by_name(details.name, load_merged_cells=False)
        rows = sheet.to_python(nrows=_ROWS_JUDGED) if sheet.height else []
        cells = [_as_text(cell, ".") for row in rows for cell in row if cell != ""]
        if values := sum(map(is_value, cells)):
            is_visible = details.visible == SheetVisibleEnum.Visible
            merits[details.name] = (
                values > 9,
                wanted in map(folded, cells),
                is_visible,
                values * sheet.height / len(rows),
            )
    name = max(merits, key=merits.__getitem__, default=book.sheet_names[0])
    if others := [other for other in merits if other != name and merits[other][0]]:
        notes.append(
            f"{source}: read the sheet '{name}'. Set dataset.sheet to read {quoted(others)} instead."
        )
    return name


def _as_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
