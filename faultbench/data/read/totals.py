"""Rows of totals, means or limits, which must not pass for readings."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from faultbench.arrays import Floats
from faultbench.data.read.cells import Column, cells_at, flags_of, is_text, sample_of, texts_of
from faultbench.data.read.delimited import Batch
from faultbench.data.read.numerals import is_no_reading
from faultbench.data.read.times import looks_like_time

MOST_ROWS = 6
MOST_COLUMNS = 50  # enough to judge by
REASON = "totals, not readings"
_SUMMARY = "a word such as Total in place of its time or number"
_HEADING = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|average|avg|mean|mittelwert|median|(min|max)(imum)?|count"
    r"|st(an)?d(ard)?\.? ?(dev(iation)?\.?|abweichung)):?",
    re.IGNORECASE,
)
_DOUBTFUL = re.compile("min|max|count", re.IGNORECASE)


def without_summaries(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Where the first column holds times or counts the rows, a row that has a word there is blank.

    It may stand anywhere and be in any language: subtotals, means, or limits under the header.
    """
    is_indexed = False
    for batch in batches:
        first = batch.columns[0]
        if is_text(first) and (is_indexed := is_indexed or _is_index(first)):
            worded = np.flatnonzero(flags_of(pc.match_substring_regex(first, r"^\s*\pL\D*$")))
            if summaries := [row for row in worded.tolist() if not is_no_reading(first[row].as_py())]:
                rows = np.arange(len(batch))
                rows[summaries] = -1
                columns = [cells_at(column, rows) for column in batch.columns]
                batch = replace(
                    batch, columns=columns, damaged=batch.damaged | dict.fromkeys(summaries, _SUMMARY)
                )
        yield batch


def _is_index(column: Column) -> bool:
    cells = sample_of(column[:20], 20)
    counts = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 19]
    return 2 * max(sum(map(looks_like_time, cells)), np.sum(np.diff(counts) == 1)) > len(cells)


def sums_of(numbers: Floats) -> Floats:
    with np.errstate(all="ignore"):
        sums = numbers[:, :MOST_COLUMNS].sum(axis=0)  # nansum copies its input, and most blocks have no blank
        return np.nansum(numbers[:, :MOST_COLUMNS], axis=0) if np.isnan(sums).any() else sums


def count_totals(
    first_cells: Column, numbers: Floats, earlier: Floats | float = 0.0, *, beyond_doubt: bool = False
) -> int:
    """How many of the last rows a word such as Total heads, or add up the rows above.

    `earlier` holds the sums of the rows that came before these. Where a mistake would hide an alarm, ask
    for `beyond_doubt`: one column may add up by chance, and Max may be a machine's setting.
    """
    rows, count, is_sure = len(first_cells), 0, not beyond_doubt
    for row in range(rows - 1, max(rows - 1 - MOST_ROWS, 0), -1):
        heading = str(first_cells[row].as_py())
        sums = 0 if looks_like_time(heading) else _columns_added_up(numbers[:, :MOST_COLUMNS], row, earlier)
        is_headed = _is_headed(first_cells, heading)
        if not (sums or is_headed):
            break
        count += 1
        is_sure |= sums > 1 or (is_headed and not _DOUBTFUL.match(heading.strip()))
    return count if is_sure else 0


def _is_headed(first_cells: Column, heading: str) -> bool:
    if not (is_text(first_cells) and _HEADING.fullmatch(heading.strip())):
        return False
    return bool(np.sum(texts_of(first_cells) == heading) == 1)


def _columns_added_up(numbers: Floats, row: int, earlier: Floats | float) -> int:
    """None, unless most do."""
    totals, last = earlier + sums_of(numbers[:row]), numbers[row]
    largest = np.fmax.reduce(np.abs(numbers[:row]), initial=0)
    with np.errstate(all="ignore"):
        # Only a sum that is no ordinary reading proves anything.
        telling = np.isfinite(last) & (np.abs(totals) > 1.5 * largest)
        matches = telling & (np.abs(last - totals) <= 1e-4 * np.abs(totals))
    return int(matches.sum()) if row > 2 and 2 * matches.sum() > telling.sum() else 0
