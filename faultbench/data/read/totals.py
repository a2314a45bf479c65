"""Rows of totals under a table, which must not pass for readings."""

import re

import numpy as np

from faultbench.arrays import Floats
from faultbench.data.read.cells import Column, is_text, texts_of
from faultbench.data.read.times import looks_like_time

MOST_ROWS = 6
MOST_COLUMNS = 50  # enough to judge by
REASON = "totals, not readings"
_HEADING = re.compile(r"(grand )?(totals?|sum|summe|average|avg|mean|median|min|max|std ?dev|count):?", re.I)
_DOUBTFUL = re.compile("min|max|count", re.I)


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
