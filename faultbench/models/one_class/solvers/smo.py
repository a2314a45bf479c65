"""Sequential minimal optimisation with second-order selection (Fan, Chen and Lin, 2005).

A row that is held out has both bounds at 0. Its reach is kept up to date with the others, so a fold is
a change of bounds, starts from the last fold's solution, and scores its own rows for nothing.

Where SMO stalls, on ill-conditioned problems, an active-set method takes Newton steps on the free rows. A row
that meets a bound leaves them; at their optimum, the row that most violates it joins. Its basis of conjugate
directions lasts from fold to fold. Searches for a largest value work on integers, which vectorise.
"""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import allocation_free, inlined
from faultbench.models.one_class.solvers.distances import (
    ALONG,
    BASIS_SIZE,
    COUNTERS,
    FALL,
    FREE,
    FREE_SLOT,
    HIGH,
    LOW,
    OVERLAP,
    PENDING,
    PINNED,
    RISE,
    SHORTLIST,
    SLOPE,
    STALLED,
    STEP,
    Distances,
    add_row,
    slot_of,
)
from faultbench.models.vectorised import sort_key

# The largest violation of the optimality conditions, as a share of the scores' spread.
FIT_TOLERANCE = 1e-6
SEARCH_TOLERANCE = 1e-3
_PATIENCE = 30  # SMO steps before the active set is considered at all
_INDEPENDENT = 1e-7  # free rows with less that is new wait outside the basis until they violate the optimum
_REFINEMENTS = 3
_MEMBERS_PER_PICK = 6  # with a large basis, updating every row costs more than trying several violators


# A kernel of low rank has flat directions. This much curvature turns a step along one into a long slide.
_JITTER = 1e-13
SHUT = -1e200  # added to the reach of a row that cannot move in the wanted direction
_ROW_BITS = 2**24 - 1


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
            due = since + ((_PATIENCE + free**3 // (16 * n)) << failures)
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


@allocation_free
def _settle(d: Distances, reach: Floats) -> None:
    """Bring every row's reach up to date with the members' pending moves, four rows of D a pass."""
    cache, slots, pending, size = (
        d.cache,
        d.ledger[FREE_SLOT],
        d.vectors[PENDING],
        d.ledger[COUNTERS, BASIS_SIZE],
    )
    for a in range(size, size + 3):
        slots[a], pending[a] = slots[0], 0.0
    for a in range(0, size, 4):
        s0, s1, s2, s3 = slots[a], slots[a + 1], slots[a + 2], slots[a + 3]
        w0, w1, w2, w3 = pending[a], pending[a + 1], pending[a + 2], pending[a + 3]
        for j in range(len(reach)):
            reach[j] += w0 * cache[s0, j] + w1 * cache[s1, j] + w2 * cache[s2, j] + w3 * cache[s3, j]


@allocation_free
def _descend(d: Distances, b: Floats, reach: Floats) -> None:
    """Take STEP, which leads to the members' optimum. One that meets a bound leaves, and the rest go on."""
    vectors, free = d.vectors, d.ledger[FREE]
    step, low, high = vectors[STEP], vectors[LOW], vectors[HIGH]
    for size in range(d.ledger[COUNTERS, BASIS_SIZE], 1, -1):
        length, blocked = 1.0, -1
        for a in range(size):
            room = high[free[a]] - b[free[a]] if step[a] > 0 else b[free[a]] - low[free[a]]
            if room < length * abs(step[a]):
                length, blocked = room / abs(step[a]), a
        for a in range(size):
            b[free[a]] = min(max(b[free[a]] + length * step[a], low[free[a]]), high[free[a]])
            vectors[PENDING, a] += length * step[a]
            vectors[ALONG, a] *= 1 - length
        if blocked < 0:
            return
        b[free[blocked]] = high[free[blocked]] if step[blocked] > 0 else low[free[blocked]]
        add_row(d, free[blocked], vectors[PENDING, blocked], reach)
        mark(vectors, b, free[blocked])
        leave(d, blocked)


@allocation_free
def _shortlist(d: Distances, reach: Floats, allowed: float, most: int) -> int:
    """List the rows that most violate the members' optimum, worst first, and return how many."""
    rise, fall, level = d.vectors[RISE], d.vectors[FALL], reach[d.ledger[FREE, 0]]
    previous = 2**63 - 1
    for count in range(most):
        best = 0
        for j in range(len(reach)):
            ranked = rank(max(reach[j] - level + rise[j], level - reach[j] + fall[j]), j)
            best = max(best, ranked if ranked < previous else 0)
        if best <= rank(allowed / 2, len(reach)):
            return count
        d.ledger[SHORTLIST, count], previous = row_of(best), best
    return most


@allocation_free
def _admit(d: Distances, i: int, b: Floats, reach: Floats, allowed: float) -> None:
    """Let row i join and move, if it still violates the members' optimum after their pending moves."""
    vectors, free, size = d.vectors, d.ledger[FREE], d.ledger[COUNTERS, BASIS_SIZE]
    slot, first, excess = slot_of(d, i), d.ledger[FREE_SLOT, 0], reach[i] - reach[free[0]]
    for a in range(size):
        excess += vectors[PENDING, a] * (d.cache[slot, free[a]] - d.cache[first, free[a]])
    if max(excess + vectors[RISE, i], vectors[FALL, i] - excess) > allowed / 4:
        vectors[RISE, i] = vectors[FALL, i] = vectors[PENDING, size] = 0.0
        join(d, i, 0.0)
        # The other directions are at their optimum already.
        slope = excess * d.basis[size, size - 1]
        for a in range(size + 1):
            vectors[ALONG, a], vectors[STEP, a] = slope * (a == size - 1), slope * d.basis[a, size - 1]
        _descend(d, b, reach)


@allocation_free
def active_set(d: Distances, b: Floats, reach: Floats, allowed: float) -> bool:
    """Move until no row violates the optimum by `allowed`. False when it had to give up before that."""
    n, ledger, vectors = len(b), d.ledger, d.vectors
    rise, fall, counters = vectors[RISE], vectors[FALL], ledger[COUNTERS]
    for a in range(counters[BASIS_SIZE] - 1, -1, -1):
        if rise[ledger[FREE, a]] + fall[ledger[FREE, a]] < 0:
            leave(d, a)
    for i in range(n):
        if rise[i] + fall[i] == 0 and not ledger[PINNED, i] and counters[BASIS_SIZE] < len(d.basis):
            join(d, i, _INDEPENDENT)

    # A basis that keeps growing means a narrow kernel, where SMO is the faster of the two.
    most = min(2 * counters[BASIS_SIZE] + 64, len(d.basis))
    done, picks, repeats = False, 0, 0
    for _ in range(20 * n):
        for a in range(counters[BASIS_SIZE]):
            vectors[SLOPE, a], vectors[PENDING, a] = reach[ledger[FREE, a]], 0.0
        if not picks:
            newton_step(d.basis, counters[BASIS_SIZE], vectors[SLOPE], vectors)
            _descend(d, b, reach)
        for pick in range(picks):
            if not ledger[PINNED, ledger[SHORTLIST, pick]] and counters[BASIS_SIZE] < most:
                _admit(d, ledger[SHORTLIST, pick], b, reach, allowed)
        _settle(d, reach)
        picks = _shortlist(d, reach, allowed, 1 + min(counters[BASIS_SIZE] // _MEMBERS_PER_PICK, 16))
        done = picks == 0
        # If a member is the worst, rounding has left them short of their optimum: step again.
        repeats = repeats + 1 if picks and ledger[PINNED, ledger[SHORTLIST, 0]] else 0
        if done or repeats > _REFINEMENTS or counters[BASIS_SIZE] == most:
            break
        picks *= repeats == 0
    for a in range(counters[BASIS_SIZE]):
        mark(vectors, b, ledger[FREE, a])
    if not done:
        clear(ledger)
    return done


@allocation_free
def newton_step(basis: np.ndarray, size: int, slope: np.ndarray, vectors: np.ndarray) -> None:
    """ALONG = Z slope, and STEP = Z' ALONG. The second pass runs backward, to find the rows still cached."""
    along, last, balance = vectors[ALONG], size - 1, 0.0
    for c in range(last):
        along[c] = 0.0
    for a0 in range(1, size, 4):  # four rows a pass: the loop is bound by loads and stores
        a1, a2, a3 = min(a0 + 1, last), min(a0 + 2, last), min(a0 + 3, last)
        x0, x1 = slope[a0] - slope[0], (slope[a1] - slope[0]) * (a1 > a0)
        x2, x3 = (slope[a2] - slope[0]) * (a2 > a1), (slope[a3] - slope[0]) * (a3 > a2)
        for c in range(last):
            along[c] += x0 * basis[a0, c] + x1 * basis[a1, c] + x2 * basis[a2, c] + x3 * basis[a3, c]
    for a in range(last, 0, -1):
        total = 0.0
        for c in range(last):
            total += basis[a, c] * along[c]
        vectors[STEP, a] = total
        balance -= total
    vectors[STEP, 0] = balance


@allocation_free
def join(d: Distances, i: int, least_bend: float) -> bool:
    """Add row i, unless less than `least_bend` of its distance from the first member is new."""
    ledger, vectors, basis, cache = d.ledger, d.vectors, d.basis, d.cache
    size, slot = ledger[COUNTERS, BASIS_SIZE], slot_of(d, i)
    if size:
        for a in range(size):
            vectors[OVERLAP, a] = cache[ledger[FREE_SLOT, 0], ledger[FREE, a]] - cache[slot, ledger[FREE, a]]
        newton_step(basis, size, vectors[OVERLAP], vectors)
        bend = whole = 2 * cache[slot, ledger[FREE, 0]]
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
    """Reflect the directions so that only the last moves this member (Householder), and drop that one.

    ALONG is reflected with them, and STEP follows in the same pass, as passes over the basis are the cost.
    """
    ledger, vectors, basis = d.ledger, d.vectors, d.basis
    mirror, along, step = vectors[OVERLAP], vectors[ALONG], vectors[STEP]
    size = ledger[COUNTERS, BASIS_SIZE] = ledger[COUNTERS, BASIS_SIZE] - 1
    ledger[PINNED, ledger[FREE, gone]] = 0
    ledger[FREE, gone], ledger[FREE_SLOT, gone] = ledger[FREE, size], ledger[FREE_SLOT, size]
    vectors[PENDING, gone] = vectors[PENDING, size]
    if size < 2:
        return
    norm = 0.0
    for c in range(size):
        mirror[c] = basis[gone, c]
        norm += mirror[c] ** 2
    for c in range(size):
        basis[gone, c] = basis[size, c]
    norm = np.sqrt(norm) if mirror[size - 1] >= 0 else -np.sqrt(norm)
    mirror[size - 1] += norm
    inverse = 1 / (norm * mirror[size - 1] + 1e-300)
    _reflect(along, mirror, inverse, size, along)
    along[size - 1] = balance = 0.0
    for a in range(size):
        step[a] = _reflect(basis[a], mirror, inverse, size, along)
        balance -= step[a]
    step[0] += balance


@inlined
def _reflect(row: Floats, mirror: Floats, inverse: float, size: int, other: Floats) -> float:
    """In place. Return the reflected row's product with `other`."""
    total = product = 0.0
    for c in range(size):
        total += row[c] * mirror[c]
    total *= inverse
    for c in range(size):
        row[c] -= total * mirror[c]
        product += row[c] * other[c]
    return product


@allocation_free
def clear(ledger: np.ndarray) -> None:
    for a in range(ledger[COUNTERS, BASIS_SIZE]):
        ledger[PINNED, ledger[FREE, a]] = 0
    ledger[COUNTERS, BASIS_SIZE] = 0


@inlined
def mark(vectors: Floats, b: Floats, i: int) -> None:
    vectors[RISE, i] = 0.0 if b[i] < vectors[HIGH, i] else SHUT
    vectors[FALL, i] = 0.0 if b[i] > vectors[LOW, i] else SHUT


@inlined
def bits(value: float) -> int:
    """From 0 up, these sort as the floats do."""
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@inlined
def rank(value: float, row: int) -> int:
    """Sorts like a positive value, is negative for a negative one, and ends in the row."""
    return (bits(value) & ~_ROW_BITS) | row


@inlined
def row_of(ranked: int) -> int:
    return ranked & _ROW_BITS


@allocation_free
def highest(reach: Floats, sign: float, shut: Floats) -> int:
    """The open row with the largest sign * reach."""
    best = -(2**63) + 1
    for j in range(len(reach)):
        best = max(best, (sort_key(sign * (reach[j] - reach[0]) + shut[j]) & ~_ROW_BITS) | j)
    return row_of(best)
