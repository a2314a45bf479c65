"""Tables as CSV, whole or as the rows come, and as Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from faultbench.report.document import Table, numeric_columns, text_rows

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^\s*[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?\s*$"
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}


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


def text_cells(cells: Sequence[str] | np.ndarray) -> pa.Array:
    texts = defused(pa.array(cells.tolist() if isinstance(cells, np.ndarray) else cells, pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

    rule = ["--:" if numeric else "---" for numeric in numeric_columns(table.frame)]
    header, *body = (
        [escape(str(cell)) for cell in row] for row in [table.frame.columns, *text_rows(table.frame)]
    )
    lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *body])
    return f"## {escape(table.title)}\n\n{lines}\n\n{escape(table.caption)}\n"


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in text)

    rows = [table.frame.columns, *text_rows(table.frame)]
    header, *body = (" & ".join(escape(str(cell)) for cell in row) + r" \\" for row in rows)
    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(table.frame))
    caption = escape(f"{table.title}. {table.caption}".strip())
    opening = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    closing = [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join([*opening, r"\hline", header, r"\hline", *body, *closing])
