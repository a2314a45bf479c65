"""Outliers, error codes and often-blank columns among the training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.dataset import Dataset
from faultbench.wording import counted, listed

_TAIL = 0.05  # at most this share of a column, at each end, can be wild
_RANGES = 10  # beyond the rest by this many times their range: 35 deviations, for normally distributed rows
_NINES = [round(10**digits - last, 2) for digits in range(2, 10) for last in (1, 0.1, 0.01)]
_INTEGER_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_HUGE = 1e20  # as where a single-precision number overflows
_MOST_UNJUDGED = 0.2  # of the training rows


def outliers(values: Floats, is_fault: Bools) -> Bools:
    """Rows x columns: cells of normal rows beyond the middle 90% of their column by ten times its range.

    One -9999 would stretch its column's scale until no fault could show there.
    """
    return _far_from(values[~is_fault], values) & ~is_fault[:, None]


def _far_from(normal: Floats, values: Floats) -> Bools:
    normal = np.sort(normal, axis=0)  # missing cells go last
    seen, columns = (~np.isnan(normal)).sum(axis=0), np.arange(values.shape[1])
    tail = np.minimum(np.maximum((_TAIL * seen).astype(int), 2), seen // 4)
    low, high = normal[tail, columns], normal[seen - 1 - tail, columns]
    # A column that mostly rests has no range to judge by.
    margin = np.where((high > low) & (tail >= 2), _RANGES * (high - low), np.inf)
    return (values < low - margin) | (values > high + margin)


def without_outliers(values: Floats, is_fault: Bools) -> Floats:
    """With NaN in their place."""
    outlying = outliers(values, is_fault)
    return np.where(outlying, np.nan, values) if outlying.any() else values


def outlier_notes(values: Floats, is_fault: Bools, names: Sequence[str]) -> list[str]:
    outlying = outliers(values, is_fault)
    if not outlying.any():
        return []
    columns = listed((names[column] for column in np.flatnonzero(outlying.any(axis=0)).tolist()), 4)
    return [
        f"Training treats {counted(int(outlying.sum()), 'cell')} of normal rows as missing, for lying far "
        f"outside the rest ({columns}; the first is {values[outlying][0]:g}). New rows like them will "
        "alarm, unless that value is listed in dataset.missing."
    ]


def look_like_codes(values: Floats) -> Bools:
    """Runs of nines, the limits of 16- and 32-bit integers, and sizes from 1e20."""
    sizes = np.abs(values)
    return np.isin(sizes, [*_NINES, *_INTEGER_LIMITS]) | (sizes >= _HUGE)


def error_codes(values: Floats) -> Bools:
    """Cells that look like a code and lie far outside their column's other cells, however many they are."""
    codes = look_like_codes(values)
    suspects = codes.any(axis=0)
    codes[:, suspects] &= _far_from(np.where(codes, np.nan, values)[:, suspects], values[:, suspects])
    return codes


def error_code_note(source: str, table: Floats, codes: Bools, names: list[str]) -> str:
    columns = listed((names[column] for column in np.flatnonzero(codes.any(axis=0))), 4)
    return (
        f"{source}: {counted(int(codes.sum()), 'error code')} in {columns}, read as missing "
        f"(the first is {table[codes][0]:g})."
    )


def without_error_codes(data: Dataset, target: str) -> Dataset:
    """A row whose target is a code is left out."""
    assert data.target is not None
    table = np.column_stack([data.values, data.target])
    codes = error_codes(table)
    if not codes.any():
        return data
    note = error_code_note(data.source, table, codes, [*data.names, target])
    values = np.where(codes[:, :-1], np.nan, data.values)
    return replace(data, values=values, notes=(*data.notes, note)).take(~codes[:, -1])


def optional_columns(values: Floats) -> tuple[int, ...]:
    """The gappiest columns, as few as leave most rows with all of the others."""
    blank = np.isnan(values)
    if blank.any(axis=1).mean() <= _MOST_UNJUDGED:
        return ()
    fullest_first = np.argsort(blank.sum(axis=0), kind="stable")
    unjudged = np.logical_or.accumulate(blank[:, fullest_first], axis=1).mean(axis=0)
    return tuple(sorted(fullest_first[unjudged > _MOST_UNJUDGED].tolist()))
