"""Cells to numbers, with either decimal mark."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultbench.arrays import Floats
from faultbench.data.read.cells import Column, distinct_texts, flags_of, floats_of, is_text, sample_of
from faultbench.errors import InputError

_PLAIN = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_WRITTEN = re.compile(
    r"([0-9]+|[1-9][0-9]{0,2}(?:[, '\u2019][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|(?=\.[0-9]))"
    r"(\.[0-9]*)?(?:[ed]([-+]?[0-9]+))? ?%?"
)
_LAP = re.compile(r"([0-9]{1,2}):([0-5][0-9]\.[0-9]+)")  # minutes and seconds, as the fraction shows
UNIT = (
    r"[kmµμcdhnM]?(?:m|g|s|l|L|A|V|W|Wh|Pa|bar[ag]?|N|Nm|Hz|J|K)"
    r"|(?i:rpm|ppm|psi[ag]?|min|sec|h|deg ?[CF]?|units?)"
)
# Without a space, a lone capital is no unit: 1A and 2A name cavities.
_WITH_UNIT = re.compile(
    rf"(.*?[0-9])(?: ?(?![A-Z]$)({UNIT}|° ?[CF]?|[^\W\d]+[²³23]?/[^\W\d]+[²³23]?)| ([ACFJKLNVWt]))"
)
_WORDS = {  # with the truth values of Excel in German, French, Spanish, Italian and Dutch
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar"), 1.0),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), 0.0),
    **dict.fromkeys(("inf", "infinity", "∞"), math.inf),
}
_NO_READING = re.compile(
    r"[-?*.\u2013\u2014]*|#[#\w/]+[!?]?|-?nan|n[./]?a\.?|nat|null|none|missing|err(or)?"
    r"|no (data|sample|result)|invalid|offline"
    r"|bad( input| data| quality| value)?|(i/o )?timeout|comm fail|calc failed|shutdown|pt created"
    r"|scan off|not connect(ed)?|configure|(over|under) ?range|intf shut",
    re.IGNORECASE,
)
_SWAP_TEXT = str.maketrans(",.", ".,")
_SWAP_BYTES = bytes.maketrans(b",.", b".,")


def parse_number(text: str, decimal: str) -> float:
    """One cell as people write it, such as 1 234,5 or (12.5); NaN if it is not a number."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\u2212", "-").replace("\u2013", "-")
    if decimal == ",":
        text = text.translate(_SWAP_TEXT)
    sign = -1.0
    if text[:1] == "(" and text[-1:] == ")":
        text = text[1:-1]
    elif text[:1] == "-":
        text = text[1:]
    elif text[-1:] == "-":
        text = text[:-1]
    else:
        sign, text = 1.0, text.removeprefix("+")
    if not (written := _WRITTEN.fullmatch(text)):
        if lap := _LAP.fullmatch(text):
            return sign * round(60 * int(lap[1]) + float(lap[2]), 9)
        return sign * _WORDS.get(text, math.nan)
    whole, fraction, exponent = written.groups("")
    digits = whole if whole.isdigit() else re.sub(r"\D", "", whole)
    return sign * float(f"{digits}{fraction}e{exponent or 0}")


def is_number(text: str) -> bool:
    return not (math.isnan(parse_number(text, ".")) and math.isnan(parse_number(text, ",")))


def unit_of(cells: Sequence[str]) -> str:
    """The unit that follows the number in most of the cells, as in 180 C, provided that there is no other."""
    found = [parts for cell in cells if len(cell) < 40 and (parts := _WITH_UNIT.fullmatch(cell))]
    units = [parts[2] or parts[3] for parts in found if is_number(parts[1])]
    readings = sum(not is_no_reading(cell) for cell in cells)
    return units[0] if len(set(units)) == 1 and 2 * len(units) > readings else ""


def is_no_reading(text: str) -> bool:
    """Whether a cell is blank, or says that there is no reading in the words of a common historian."""
    return _NO_READING.fullmatch(text.strip()) is not None


@dataclass
class Numerals:
    """How one file writes its numbers. The decimal mark stays open until a cell shows it."""

    source: str
    decimal: str | None = None
    separator: str | None = None
    missing: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    usual_decimal: str | None = None  # the training file's, for cells that read either way
    # Positions that the CSV parser may convert as it goes, which is faster. One leaves at its first odd cell.
    plain_columns: set[int] = field(default_factory=set)

    def read(self, columns: Sequence[Column]) -> list[Floats]:
        """NaN stands for every cell that is not a number."""
        columns = [_without_unit(column) for column in columns]
        if self.decimal is None:
            self._settle_decimal([column for column in columns if _has_marks(column)])
        values = [self._read_column(column) for column in columns]
        if self.missing:
            codes = [parse_number(code, ".") for code in self.missing]
            values = [np.where(np.isin(column, codes), np.nan, column) for column in values]
        return values

    def is_foreign(self, text: str) -> bool:
        """Whether a cell is a number only with the other decimal mark."""
        return is_number(text) and math.isnan(parse_number(text, self.decimal or "."))

    def _settle_decimal(self, columns: list[Column]) -> None:
        votes = {".": 0, ",": 0}
        either_way: dict[str, str] = {}
        crossing = None
        for column in columns:
            cells = sample_of(column, max(10, 2000 // len(columns)))
            has_hundreds = any(re.fullmatch("[1-9][0-9]{2}", cell) for cell in cells)
            for cell in cells:
                readings = {mark: n for mark in votes if not math.isnan(n := parse_number(cell, mark))}
                if len(readings) == 1:
                    votes[next(iter(readings))] += 1
                elif len(set(readings.values())) == 2:
                    either_way["," if "," in cell else "."] = cell
                    if has_hundreds and cell[:2] in ("1.", "1,"):  # 1.023 beside 987 has just passed 1000
                        crossing = "," if "." in cell else "."
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)
        elif either_way and self.usual_decimal and ("," in either_way or self.separator != ","):
            self.decimal = self.usual_decimal
        elif crossing and crossing != self.separator:
            self.decimal = crossing
        elif "," in either_way and (self.separator != ";" or "." in either_way):
            raise InputError(
                f"{self.source}: the comma in '{either_way[',']}' could mark decimals or thousands. "
                "Set dataset.decimal to ',' for decimals, or to '.' for thousands."
            )
        elif either_way:
            [(self.decimal, cell)] = either_way.items()
            if self.separator == ";":
                self.notes.append(
                    f"{self.source}: '{self.decimal}' in {cell} is read as the decimal mark. "
                    "If it marks thousands, set dataset.decimal to the other mark."
                )

    def _read_column(self, column: Column) -> Floats:
        if not is_text(column):
            return floats_of(column)
        if self.decimal == ",":
            column = _with_marks_swapped(column)
        try:
            return floats_of(column)
        except pa.ArrowInvalid:
            column = pc.ascii_trim_whitespace(column)
        is_plain = pc.match_substring_regex(column, _PLAIN)
        is_other = pc.invert(is_plain)
        values = np.full(len(column), np.nan)
        values[flags_of(is_plain)] = floats_of(column.filter(is_plain))
        texts, codes = distinct_texts(column.filter(is_other))
        # Beyond a method's range, as in <0.05 or >500, the limit says more than a blank would.
        numbers = [parse_number(text.lstrip("<>≤≥"), ".") for text in texts]
        values[flags_of(is_other)] = np.array(numbers)[codes]
        return values


def _without_unit(column: Column) -> Column:
    if not is_text(column) or not (unit := unit_of(sample_of(column, 9))):
        return column
    return pc.replace_substring_regex(column, rf"\s*\Q{unit}\E\s*$", "")


def _has_marks(column: Column) -> bool:
    if not is_text(column) or (content := column.buffers()[2]) is None:
        return False
    written = content.to_pybytes()
    return b"." in written or b"," in written


def _with_marks_swapped(column: Column) -> Column:
    filled, offsets, content = column.buffers()
    swapped = pa.py_buffer(content.to_pybytes().translate(_SWAP_BYTES) if content else b"")
    return pa.Array.from_buffers(pa.string(), len(column), [filled, offsets, swapped], offset=column.offset)
