"""Array types, and the helpers for blocks, runs and samples of rows that every layer shares."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.str_]

LARGEST = 1e100  # sums of squares of numbers up to this stay finite
_BLOCK_CELLS = 2**16  # half a megabyte, so that a block's temporaries stay in the processor's cache


def in_blocks(function: Callable[[Floats], Floats], rows: Floats, width: int) -> Floats:
    """Apply a row-wise function that needs `width` numbers a row, without holding them for all rows."""
    step = max(128, _BLOCK_CELLS // max(width, 1))
    return np.concatenate([function(rows[at : at + step]) for at in range(0, max(len(rows), 1), step)])


def columns_of(values: Floats, columns: Ints) -> Floats:
    """The given columns, which are ascending; no copy is made when they are all of them."""
    return values if len(columns) == values.shape[1] else values[:, columns]


def complete_rows(values: Floats, columns: Ints) -> Bools:
    """Where none of the given columns is missing."""
    missing = np.isnan(values)
    return np.asarray(~missing[:, columns].any(axis=1)) if missing.any() else np.ones(len(values), bool)


def stretches(codes: np.ndarray | None, rows: int) -> list[slice]:
    """The runs of equal codes; one run when there are no codes."""
    changes = [] if codes is None else (np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *changes, rows])]


def starts_of(sequences: Ints | None, rows: int) -> Bools:
    """True on the first row of each sequence."""
    return np.arange(rows) == 0 if sequences is None else np.append(True, sequences[1:] != sequences[:-1])


def by_sequence(function: Callable[[Floats], Floats], rows: Floats, sequences: Ints | None) -> Floats:
    """Apply a filter that starts afresh with each sequence."""
    parts = [function(rows[stretch]) for stretch in stretches(sequences, len(rows))]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def sample_rows(is_fault: Bools, most: int) -> Ints:
    """At most `most` rows, spread evenly within each class. The rarer class keeps up to half the places."""
    rare, common = sorted((np.flatnonzero(is_fault), np.flatnonzero(~is_fault)), key=len)
    rare = rare[even_sample(len(rare), most // 2)]
    return np.sort(np.concatenate([rare, common[even_sample(len(common), most - len(rare))]]))


def even_sample(rows: int, most: int) -> Ints:
    """At most `most` of so many rows, spread evenly."""
    if rows <= most:
        return np.arange(rows)
    # One from each stretch, not at its start: a fixed stride could lock on to a machine's cycle.
    edges = np.arange(most + 1) * rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
