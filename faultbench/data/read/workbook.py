"""The rows of a spreadsheet, as the text that a CSV export of it would hold."""

import io
import re
import zipfile
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from faultbench.data.names import folded, match_columns
from faultbench.data.read.cells import Rows
from faultbench.data.read.layout import is_value
from faultbench.data.read.limits import require_within
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted

_ROWS_JUDGED = 100
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def read_sheet(content: bytes, spec: DatasetSpec, source: str, notes: list[str]) -> tuple[str, Rows]:
    """The name and rows of the sheet that the spec names, or else of the one with the largest table."""
    try:
        _require_modest_size(content, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = (
            _named_sheet(book, spec.sheet, source)
            if spec.sheet
            else _likeliest_sheet(book, spec, source, notes)
        )
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False) if sheet.height else []
    except InputError:
        raise
    except Exception as error:  # zipfile raises a dozen kinds for a damaged archive
        raise InputError(
            f"{source} cannot be read as a workbook ({error}). If it is a zip archive, unpack it; "
            "if it has a password or is damaged, save it again as XLSX or CSV."
        ) from None
    margin = sheet.start[1] if sheet.start else 0
    return name, [[_as_text(cell, spec.decimal or ".") for cell in row[margin:]] for row in rows]


def _require_modest_size(content: bytes, source: str) -> None:
    """Before anything is unpacked: the reader allocates every cell up to the farthest one."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        require_within("bytes", sum(member.file_size for member in archive.infolist()), source)
        for name in archive.namelist():
            with archive.open(name) as member:
                if corner := _DIMENSION.search(member.read(4096)):
                    columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1])))
                    require_within("cells", columns * int(corner[2]), source)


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
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
