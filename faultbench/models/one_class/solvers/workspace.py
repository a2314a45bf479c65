"""The solver's memory, allocated once for all candidates of a search. Its size is bounded."""

from typing import NamedTuple

import numpy as np

from faultbench.arrays import Floats, Ints

_CACHE_BYTES = 200 * 2**20
_MAX_FREE = 1200
_SLACK = 8  # the unrolled loops read a little past a vector's end

# Rows of `vectors`. RISE and FALL are 0 where a multiplier can move that way, and SHUT where it cannot.
# The others are by member of the basis; PENDING is what its multiplier has moved since the reach was updated.
LOW, HIGH, RISE, FALL, SLOPE, ALONG, STEP, CHANGE, PENDING, OVERLAP = range(10)
# Rows of `ledger`. SLOT and PINNED are by row of data, OWNER by place in the cache, the rest by free row.
SLOT, PINNED, OWNER, FREE, FREE_SLOT, SHORTLIST, COUNTERS = range(7)
# Entries of ledger[COUNTERS]: rows computed so far, rows in the basis, and whether SMO has stalled.
LOADED, BASIS_SIZE, STALLED = range(3)


class Workspace(NamedTuple):
    cache: Floats  # rows of D
    vectors: Floats
    ledger: Ints
    basis: Floats
    block: Floats  # D among the members of the basis


def workspace(rows: int) -> Workspace:
    places = min(rows, max(16, _CACHE_BYTES // (8 * rows)))
    free = min(_MAX_FREE, rows if places == rows else places // 2)
    return Workspace(
        aligned(places, rows),
        aligned(10, rows + _SLACK),
        np.empty((7, rows + _SLACK), np.int64),
        aligned(free, free),
        aligned(free, free),
    )


def aligned(rows: int, columns: int) -> Floats:
    """Starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(rows * columns + 8)
    skip = -memory.ctypes.data // 8 % 8
    return memory[skip : skip + rows * columns].reshape(rows, columns)
