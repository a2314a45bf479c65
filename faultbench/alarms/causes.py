"""Contributions, as the names of the variables behind them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultbench.arrays import Floats

SEPARATOR = "; "
_MOST = 3
_WORTH_NAMING = 0.3  # of the leading variable's contribution


def causes(contributions: Floats, names: Sequence[str]) -> pa.Array:
    """For each row, up to three variables, the largest first."""
    left, rows, known = contributions.copy(), np.arange(len(contributions)), pa.array(names, pa.string())
    least, ranked = _WORTH_NAMING * left.max(axis=1), []
    for place in range(min(_MOST, len(names))):
        top = left.argmax(axis=1)
        ranked.append(known.take(pa.array(top, mask=(left[rows, top] <= least) & (place > 0))))
        left[rows, top] = -1
    return pc.binary_join_element_wise(*ranked, SEPARATOR, null_handling="skip")
