"""Conjugate directions among the free rows, kept up to date as rows join and leave.

The directions Z each sum to zero, and Z (-D) Z' = I, so the Newton step is Z'Z times the reach.
`basis` is Z transposed: a row for each member, and one column fewer. Members are pinned in the cache.
"""

import numpy as np

from faultbench.compiled import allocation_free
from faultbench.detectors.solvers.distances import Distances, slot_of
from faultbench.detectors.solvers.workspace import (
    ALONG,
    BASIS_SIZE,
    COUNTERS,
    FREE,
    FREE_SLOT,
    OVERLAP,
    PENDING,
    PINNED,
    SLOPE,
    STEP,
)

# A kernel of low rank has flat directions. This much curvature turns a step along one into a long slide.
_JITTER = 1e-13


@allocation_free
def newton_step(basis: np.ndarray, size: int, slope: np.ndarray, vectors: np.ndarray) -> None:
    """ALONG = Z slope, and STEP = Z' ALONG."""
    for c in range(size - 1):
        vectors[ALONG, c] = 0.0
    for a in range(1, size):
        x = slope[a] - slope[0]
        for c in range(size - 1):
            vectors[ALONG, c] += x * basis[a, c]
    balance = 0.0
    for a in range(1, size):
        total = 0.0
        for c in range(size - 1):
            total += basis[a, c] * vectors[ALONG, c]
        vectors[STEP, a] = total
        balance -= total
    vectors[STEP, 0] = balance


@allocation_free
def join(d: Distances, i: int, least_bend: float) -> bool:
    """Add row i, unless less than `least_bend` of its distance from the first member is new."""
    ledger, vectors, basis, cache = d.ledger, d.vectors, d.basis, d.cache
    size, slot = ledger[COUNTERS, BASIS_SIZE], slot_of(d, i)
    block = d.block
    block[size, size] = 0.0
    if size:
        for a in range(size):
            block[size, a] = block[a, size] = cache[slot, ledger[FREE, a]]
            vectors[OVERLAP, a] = block[0, a] - block[size, a]
        newton_step(basis, size, vectors[OVERLAP], vectors)
        bend = whole = 2 * block[size, 0]
        for c in range(size - 1):
            bend -= vectors[ALONG, c] ** 2
        if least_bend > 0 and bend <= least_bend * whole:
            return False
        scale = 1 / np.sqrt(max(bend, 0.0) + _JITTER * whole + 1e-100)
        vectors[STEP, 0] += 1
        for a in range(size):
            basis[a, size - 1] = -scale * vectors[STEP, a]
            basis[size, a] = 0.0
        basis[size, size - 1] = scale
    ledger[FREE, size], ledger[FREE_SLOT, size], ledger[PINNED, i] = i, slot, 1
    ledger[COUNTERS, BASIS_SIZE] += 1
    return True


@allocation_free
def leave(d: Distances, gone: int) -> None:
    """Reflect the directions so that only the last moves this member (Householder), and drop that one."""
    ledger, vectors, basis, block = d.ledger, d.vectors, d.basis, d.block
    size = ledger[COUNTERS, BASIS_SIZE] = ledger[COUNTERS, BASIS_SIZE] - 1
    ledger[PINNED, ledger[FREE, gone]] = 0
    ledger[FREE, gone], ledger[FREE_SLOT, gone] = ledger[FREE, size], ledger[FREE_SLOT, size]
    vectors[SLOPE, gone], vectors[PENDING, gone] = vectors[SLOPE, size], vectors[PENDING, size]
    for a in range(size):
        block[gone, a] = block[a, gone] = block[size, a]
    block[gone, gone] = 0.0
    if size < 2:
        return
    norm = 0.0
    for c in range(size):
        vectors[ALONG, c] = basis[gone, c]
        norm += vectors[ALONG, c] ** 2
    for c in range(size):
        basis[gone, c] = basis[size, c]
    norm = np.sqrt(norm) if vectors[ALONG, size - 1] >= 0 else -np.sqrt(norm)
    vectors[ALONG, size - 1] += norm
    inverse = 1 / (norm * vectors[ALONG, size - 1] + 1e-300)
    for a in range(size):
        total = 0.0
        for c in range(size):
            total += basis[a, c] * vectors[ALONG, c]
        total *= inverse
        for c in range(size):
            basis[a, c] -= total * vectors[ALONG, c]


@allocation_free
def clear(ledger: np.ndarray) -> None:
    for a in range(ledger[COUNTERS, BASIS_SIZE]):
        ledger[PINNED, ledger[FREE, a]] = 0
    ledger[COUNTERS, BASIS_SIZE] = 0
