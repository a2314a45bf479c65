"""Sequential minimal optimisation with second-order selection (Fan, Chen and Lin, 2005).

A row that is held out has both bounds at 0. Its reach is kept up to date with the others, so a fold is
a change of bounds, starts from the last fold's solution, and scores its own rows for nothing.
"""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import allocation_free, inlined
from faultbench.models.one_class.solvers.active_set import active_set
from faultbench.models.one_class.solvers.distances import Distances, add_row, slot_of
from faultbench.models.one_class.solvers.scans import bits, highest, mark, rank, row_of
from faultbench.models.one_class.solvers.workspace import COUNTERS, FALL, HIGH, LOW, PINNED, RISE, STALLED

# The largest violation of the optimality conditions, as a share of the scores' spread.
FIT_TOLERANCE = 1e-6
SEARCH_TOLERANCE = 1e-3
_PATIENCE = 30  # SMO steps before the active set is considered at all


@allocation_free
def _spread(reach: Floats, role: Floats, level: float) -> float:
    """Mean distance of the training rows' scores from the sphere."""
    total, count = 0.0, 0.0
    for j in range(len(reach)):
        total += abs(role[j]) * min(abs(reach[j] - level), abs(level))  # capped, or one outlier would set it
        count += abs(role[j])
    # A narrow kernel puts every normal row on the sphere, and a fresh row level / count outside it.
    return max(total, 1e-3 * abs(level)) / count


@allocation_free
def _make_feasible(d: Distances, role: Floats, C1: float, C2: float, b: Floats, reach: Floats) -> None:
    n, vectors = len(b), d.vectors
    low, high = vectors[LOW], vectors[HIGH]
    capacity, largest = 0.0, 0
    for i in range(n):
        low[i], high[i] = min(role[i], 0.0) * C2, max(role[i], 0.0) * C1
        capacity += high[i]
        largest = max(largest, bits(b[i]))
    equal, top = capacity < 1 + 1e-9, np.int64(largest).view(np.float64)
    if top > C1 or (equal and top > 0):
        # The bound 1/n moves with the size of the fold; rescaling is cheaper than moving every row.
        for i in range(n):
            b[i] = C1 if b[i] == top else b[i] * C1 / top
            reach[i] *= C1 / top
    missing = 1.0
    for i in range(n):
        inside = high[i] if equal else min(max(b[i], low[i]), high[i])
        if inside != b[i]:
            add_row(d, i, inside - b[i], reach)
            b[i] = inside
        missing -= inside
        mark(vectors, b, i)
    # Weight goes to the rows furthest out, and comes from those furthest in. From b = 0 that is a good start.
    while abs(missing) > 1e-12 and not equal:
        i = highest(reach, 1.0 if missing > 0 else -1.0, vectors[RISE if missing > 0 else FALL])
        moved = min(max(b[i] + missing, low[i]), high[i])
        if moved == b[i]:
            break
        add_row(d, i, moved - b[i], reach)
        missing -= moved - b[i]
        b[i] = moved
        mark(vectors, b, i)


@inlined
def _partner(d: Distances, i: int, reach: Floats) -> tuple[int, float]:
    """The row whose weight row i gains most by taking, and the largest violation."""
    cache, slot, fall, outer = d.cache, slot_of(d, i), d.vectors[FALL], reach[i]
    best = widest = 0
    for j in range(len(reach)):
        difference = max(outer - reach[j] + fall[j], 0.0)
        best = max(best, rank(difference * difference / (cache[slot, j] + 1e-100), j))
        widest = max(widest, bits(difference))
    return row_of(best), np.int64(widest).view(np.float64)


@inlined
def _trade(d: Distances, i: int, j: int, gap: float, b: Floats, reach: Floats) -> int:
    """Move weight from row j to row i, and return the next i."""
    cache, vectors, rise, slot_i = d.cache, d.vectors, d.vectors[RISE], slot_of(d, i)
    pinned, d.ledger[PINNED, i] = d.ledger[PINNED, i], 1
    slot_j = slot_of(d, j)
    d.ledger[PINNED, i] = pinned
    room_i, room_j = vectors[HIGH, i] - b[i], b[j] - vectors[LOW, j]
    move = min(min(room_i, room_j), (reach[i] - reach[j]) / (2 * cache[slot_i, j] + 1e-100))
    b[i] = vectors[HIGH, i] if move == room_i else b[i] + move
    b[j] = vectors[LOW, j] if move == room_j else b[j] - move
    mark(vectors, b, i)
    mark(vectors, b, j)
    floor, best = reach[i] - 2 * gap, 0
    for k in range(len(reach)):
        reach[k] += move * (cache[slot_i, k] - cache[slot_j, k])
        best = max(best, rank(reach[k] - floor + rise[k], k))
    return row_of(best) if best > 0 else highest(reach, 1.0, rise)


@allocation_free
def solve(
    d: Distances, role: Floats, C1: float, C2: float, b: Floats, reach: Floats, tolerance: float
) -> tuple[float, float]:
    """Move b and its reach, in place, to the optimum. Return the sphere's reach and its error."""
    n, rise, fall, counters = len(b), d.vectors[RISE], d.vectors[FALL], d.ledger[COUNTERS]
    _make_feasible(d, role, C1, C2, b, reach)
    i = highest(reach, 1.0, rise)
    if rise[i] < 0:  # C = 1/n leaves nothing to move, and no sphere
        return reach[highest(reach, -1.0, fall)], 0.0

    allowed, level, gap, next_look, since, failures = 1e200, 0.0, 0.0, 0, 0, 0
    for steps in range(100 * n + 10_000):
        j, gap = _partner(d, i, reach)
        level = reach[i] - gap / 2
        if gap <= allowed:
            allowed = tolerance * _spread(reach, role, level)
            if gap <= allowed:
                break
        if steps >= next_look:
            free = 0
            for k in range(n):
                free += rise[k] + fall[k] == 0
            # The active set takes over once SMO has spent what it would cost, so neither wastes much.
            due = since + ((_PATIENCE + free**3 // (2 * n)) << failures)
            if 0 < free < len(d.basis) and (steps >= due or counters[STALLED]):
                counters[STALLED] = active_set(d, b, reach, allowed)
                failures += 1 - counters[STALLED]
                i, allowed, since = highest(reach, 1.0, rise), 1e200, steps
                continue
            next_look = steps + max(2, (due - steps) // 4)
        i = _trade(d, i, j, gap, b, reach)
    if gap == 0:  # no free row pins the sphere: take the middle of its range
        level = (reach[i] + reach[highest(reach, -1.0, fall)]) / 2
    return level, max(gap, allowed)
