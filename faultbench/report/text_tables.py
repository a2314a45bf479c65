"""Tables as CSV, whole or as the rows come. Users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^\s*[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?\s*$"


def defused(cells: pa.Array) -> pa.Array:
    """An apostrophe before any text that a spreadsheet would run as a formula."""
    cells = cells.cast(pa.string())
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "iufbM":
            cells = pa.array(frame.iloc[:, position].astype("string"))
            safe.isetitem(position, defused(cells).to_numpy(zero_copy_only=False))
    header = defused(pa.array(map(str, frame.columns), pa.string())).to_pylist()
    text = safe.to_csv(index=False, header=header, lineterminator="\n")
    path.write_bytes(text.encode(_encoding([text])))


def _encoding(texts: Iterable[str]) -> str:
    """Excel takes a file for UTF-8 only if it has a byte-order mark. Plain ASCII needs none."""
    return "utf-8" if all(text.isascii() for text in texts) else "utf-8-sig"


def time_heading(name: str | None, taken: Sequence[str]) -> list[str]:
    """No heading, or the time column's name, kept apart from the file's own columns."""
    return [f"{name} (time)" if name in taken else name] if name else []


def csv_header(header: Sequence[str], texts: Iterable[str]) -> bytes:
    """The first line of a file whose rows are yet to come, and may hold these texts."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(defused(pa.array(header)).to_pylist())
    return line.getvalue().encode(_encoding([*header, *texts]))


def csv_lines(columns: Sequence[pa.Array]) -> bytes:
    table = pa.table(columns, names=[str(position) for position in range(len(columns))])
    lines = pa.BufferOutputStream()
    arrow_csv.write_csv(table, lines, arrow_csv.WriteOptions(include_header=False))
    return lines.getvalue().to_pybytes()


def text_cells(cells: Sequence[str] | np.ndarray | pa.Array) -> pa.Array:
    texts = defused(pa.array(cells.tolist() if isinstance(cells, np.ndarray) else cells, pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)
