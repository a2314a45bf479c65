"""Error codes such as -9999 among the inputs or in the target. One would ruin a fit by least squares."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.datasets.dataset import Dataset
from faultbench.preprocess.wild_cells import wild_cells
from faultbench.wording import counted, listed

_NINES = [round(10**digits - last, 2) for digits in range(2, 10) for last in (1, 0.1, 0.01)]
_INTEGER_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_HUGE = 1e20  # as where a single-precision number overflows


def look_like_codes(values: Floats) -> Bools:
    sizes = np.abs(values)
    return np.isin(sizes, [*_NINES, *_INTEGER_LIMITS]) | (sizes >= _HUGE)


def error_codes(values: Floats) -> Bools:
    """Cells that look like a code and also lie far outside their column, which may have a long tail."""
    codes = look_like_codes(values)
    suspects = codes.any(axis=0)
    codes[:, suspects] &= wild_cells(values[:, suspects], np.zeros(len(values), bool))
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
