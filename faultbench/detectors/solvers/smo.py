"""Sequential minimal optimisation with second-order selection (Fan, Chen and Lin, 2005).

A row that is held out has both bounds at 0. Its reach is kept up to date with the others, so a fold is
a change of bounds, starts from the last fold's solution, and scores its own rows for nothing.
"""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import compiled, inlined
from faultbench.detectors.solvers.distances import NONE_IN_USE, Distances, add_row, load_row
from faultbench.detectors.solvers.newton import newton

# The largest violation of the optimality conditions, as a share of the scores' spread.
FIT_TOLERANCE = 1e-5
SEARCH_TOLERANCE = 1e-3
_MAX_FREE = 3000  # beyond this, Newton's two square matrices would outgrow the row cache
_SHUT = -1e200  # added to the reach of a row that cannot move in the wanted direction
_ROW_BITS = 2**24 - 1


@inlined
def _bits(value: float) -> int:
    """Integers vectorise a maximum where floats do not, and from 0 up they sort as the floats do."""
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def _rank(value: float, row: int) -> int:
    """An integer that sorts like max(value, 0) and ends in the row, so that an argmax vectorises."""
    return (_bits(value) & ~_ROW_BITS) | row


@compiled
def _highest(reach: Floats, sign: float, shut: Floats) -> int:
    """The open row with the largest sign * reach."""
    best = -(2**63) + 1
    for j in range(len(reach)):
        bits = _bits(sign * (reach[j] - reach[0]) + shut[j])
        best = max(best, ((bits ^ ((bits >> 63) & (2**63 - 1))) & ~_ROW_BITS) | j)
    return best & _ROW_BITS


@inlined
def _mark(i: int, low: Floats, high: Floats, b: Floats, rise: Floats, fall: Floats) -> None:
    rise[i] = 0.0 if b[i] < high[i] else _SHUT
    fall[i] = 0.0 if b[i] > low[i] else _SHUT


@compiled
def spread(reach: Floats, high: Floats, level: float) -> float:
    """Mean distance of the normal training rows' scores from the sphere."""
    total, count = 0.0, 0.0
    for j in range(len(reach)):
        normal = 1.0 if high[j] > 0 else 0.0
        total += normal * min(abs(reach[j] - level), abs(level))  # capped, or one outlier would set it
        count += normal
    # A narrow kernel puts every training row on the sphere, and a fresh row level / count outside it.
    return max(total, 0.1 * abs(level)) / count


@compiled
def _make_feasible(
    d: Distances, low: Floats, high: Floats, b: Floats, reach: Floats, rise: Floats, fall: Floats
) -> None:
    n, capacity, top, largest = len(b), 0.0, 0.0, 0.0
    for i in range(n):
        capacity += high[i]
        top, largest = max(top, high[i]), max(largest, b[i])
    if largest > top or (capacity < 1 + 1e-9 and largest > 0):
        # The bound 1/n moves with the size of the fold; rescaling is cheaper than moving every row.
        for i in range(n):
            b[i] = top if b[i] == largest else b[i] * top / largest
            reach[i] *= top / largest
    missing = 1.0
    for i in range(n):
        inside = high[i] if capacity < 1 + 1e-9 else min(max(b[i], low[i]), high[i])
        if inside != b[i]:
            add_row(d, i, inside - b[i], reach)
            b[i] = inside
        missing -= inside
        _mark(i, low, high, b, rise, fall)
    # Weight goes to the rows furthest out, and comes from those furthest in. From b = 0 that is a good start.
    while abs(missing) > 1e-12 and capacity >= 1 + 1e-9:
        i = _highest(reach, 1.0 if missing > 0 else -1.0, rise if missing > 0 else fall)
        moved = min(max(b[i] + missing, low[i]), high[i])
        if moved == b[i]:
            break
        add_row(d, i, moved - b[i], reach)
        missing -= moved - b[i]
        b[i] = moved
        _mark(i, low, high, b, rise, fall)


@compiled
def solve(
    d: Distances, role: Floats, C1: float, C2: float, b: Floats, reach: Floats, tolerance: float
) -> tuple[float, float]:
    """Move b and its reach, in place, to the optimum. Return the sphere's reach and its error."""
    n, cache, slot_of = len(b), d.cache, d.slot_of
    work, free = np.empty((4, n)), np.empty(n, np.int64)
    low, high, rise, fall = work[0], work[1], work[2], work[3]
    for k in range(n):
        low[k], high[k] = min(role[k], 0.0) * C2, max(role[k], 0.0) * C1
    _make_feasible(d, low, high, b, reach, rise, fall)
    i = _highest(reach, 1.0, rise)
    if rise[i] < 0:  # C = 1/n leaves nothing to move, and no sphere
        return reach[_highest(reach, -1.0, fall)], 0.0

    allowed, level, gap, last_newton, next_look = 1e200, 0.0, 0.0, 0, 8
    for steps in range(200 * n + 100_000):
        slot_i = slot_of[i] if slot_of[i] >= 0 else load_row(d, i, NONE_IN_USE)
        outer, best, widest = reach[i], 0, 0
        for j in range(n):
            difference = max(outer - reach[j] + fall[j], 0.0)
            best = max(best, _rank(difference * difference / (cache[slot_i, j] + 1e-100), j))
            widest = max(widest, _bits(difference))
        gap = np.int64(widest).view(np.float64)
        level = outer - gap / 2
        if gap <= allowed:
            allowed = tolerance * spread(reach, high, level)
            if gap <= allowed:
                break

        j = best & _ROW_BITS
        slot_j = slot_of[j] if slot_of[j] >= 0 else load_row(d, j, slot_i)
        room_i, room_j = high[i] - b[i], b[j] - low[j]
        move = min(min(room_i, room_j), (outer - reach[j]) / (2 * cache[slot_i, j] + 1e-100))
        b[i] = high[i] if move == room_i else b[i] + move
        b[j] = low[j] if move == room_j else b[j] - move
        _mark(i, low, high, b, rise, fall)
        _mark(j, low, high, b, rise, fall)
        floor, best = outer - 2 * gap, 0
        for k in range(n):
            reach[k] += move * (cache[slot_i, k] - cache[slot_j, k])
            best = max(best, _rank(reach[k] - floor + rise[k], k))
        i = best & _ROW_BITS if best > 0 else _highest(reach, 1.0, rise)

        if steps >= next_look:
            count = 0
            for k in range(n):
                free[count] = k
                count += rise[k] + fall[k] == 0
            # Newton runs once SMO has spent what a Newton round costs, so neither can waste much.
            due = last_newton + 8 + (count**3 // 6 + 40 * count**2 + 2 * count * n) // (4 * n)
            if steps >= due and 1 < count <= _MAX_FREE:
                newton(d, free[:count], low, high, b, reach)
                for k in range(count):
                    _mark(free[k], low, high, b, rise, fall)
                i, allowed, last_newton = _highest(reach, 1.0, rise), 1e200, steps
            next_look = steps + max(8, (due - steps) // 2)
    if gap == 0:  # no free row pins the sphere: take the middle of its range
        level = (reach[i] + reach[_highest(reach, -1.0, fall)]) / 2
    return level, max(gap, allowed)
