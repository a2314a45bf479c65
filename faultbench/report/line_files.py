"""CSV files that are written as the rows come."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from faultbench.report.text_tables import defused


def time_heading(name: str | None, taken: Sequence[str]) -> list[str]:
    """No heading, or the time column's name, kept apart from the file's own columns."""
    return [f"{name} (time)" if name in taken else name] if name else []


def start_file(path: Path, header: Sequence[str]) -> None:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(defused(pa.array(header)).to_pylist())
    path.write_bytes(line.getvalue().encode())


def append_lines(path: Path, columns: list[pa.Array]) -> None:
    table = pa.table(columns, names=[str(position) for position in range(len(columns))])
    lines = pa.BufferOutputStream()
    arrow_csv.write_csv(table, lines, arrow_csv.WriteOptions(include_header=False))
    with path.open("ab") as handle:  # in one write, as others may read while it grows
        handle.write(lines.getvalue())


def text_cells(cells: Sequence[str] | np.ndarray) -> pa.Array:
    texts = defused(pa.array(cells.tolist() if isinstance(cells, np.ndarray) else cells, pa.string()))
    return pc.if_else(pc.equal(texts, ""), None, texts)
