"""Error codes and spikes among the normal rows.

One -9999 would stretch its column's scale until no fault could show there, so such cells count as missing.
"""

from collections.abc import Sequence

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.wording import counted, listed

_TAIL = 0.05  # at most this share of a column, at each end, can be wild
_RANGES = 10  # beyond the rest by this many times their range: 35 deviations, for normally distributed rows


def wild_cells(values: Floats, is_fault: Bools) -> Bools:
    normal = np.sort(values[~is_fault], axis=0)  # missing cells go last
    seen, columns = (~np.isnan(normal)).sum(axis=0), np.arange(values.shape[1])
    tail = np.minimum(np.maximum((_TAIL * seen).astype(int), 2), seen // 4)
    low, high = normal[tail, columns], normal[seen - 1 - tail, columns]
    # A column that mostly rests has no range to judge by.
    margin = np.where((high > low) & (tail >= 2), _RANGES * (high - low), np.inf)
    return ((values < low - margin) | (values > high + margin)) & ~is_fault[:, None]


def without_wild_cells(values: Floats, is_fault: Bools) -> Floats:
    wild = wild_cells(values, is_fault)
    return np.where(wild, np.nan, values) if wild.any() else values


def wild_cell_notes(values: Floats, is_fault: Bools, names: Sequence[str]) -> list[str]:
    wild = wild_cells(values, is_fault)
    if not wild.any():
        return []
    columns = listed((names[column] for column in np.flatnonzero(wild.any(axis=0)).tolist()), 4)
    return [
        f"Training treats {counted(int(wild.sum()), 'cell')} of normal rows as missing, for lying far "
        f"outside the rest ({columns}; the first is {values[wild][0]:g}). New rows like them will "
        "alarm, unless that value is listed in dataset.missing."
    ]
