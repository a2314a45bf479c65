"""An active-set method, for the ill-conditioned problems on which SMO stalls.

It takes Newton steps on the free rows. A row that meets a bound leaves them; at their optimum, the row
that most violates it joins. The basis lasts from fold to fold.
"""

from faultbench.arrays import Floats
from faultbench.compiled import allocation_free, inlined
from faultbench.detectors.solvers.basis import clear, join, leave, newton_step
from faultbench.detectors.solvers.distances import Distances, add_row
from faultbench.detectors.solvers.scans import mark, rank, row_of
from faultbench.detectors.solvers.workspace import (
    BASIS_SIZE,
    CHANGE,
    COUNTERS,
    FALL,
    FREE,
    FREE_SLOT,
    HIGH,
    LOW,
    PENDING,
    PINNED,
    RISE,
    SLOPE,
    STEP,
)

_INDEPENDENT = 1e-7  # free rows with less that is new wait outside the basis until they violate the optimum
_REFINEMENTS = 3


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


@inlined
def _step(d: Distances, size: int, b: Floats, just_joined: bool) -> int:
    """Move to the members' optimum, or to the first bound on the way. Return the member there, or -1."""
    vectors, free, block = d.vectors, d.ledger[FREE], d.block
    slope, step, change = vectors[SLOPE], vectors[STEP], vectors[CHANGE]
    low, high = vectors[LOW], vectors[HIGH]
    if just_joined:  # the other directions are at their optimum already
        step[0], sign = 0.0, 1.0 if slope[size - 1] > slope[0] else -1.0
        for a in range(1, size):
            step[a] = sign * d.basis[a, size - 2]
            step[0] -= step[a]
    else:
        newton_step(d.basis, size, vectors)
    for a in range(size):
        total = 0.0
        for c in range(size):
            total += block[a, c] * step[c]
        change[a] = total
    # An exact line search keeps every step an ascent, however inexact the basis has become.
    gain = bend = 0.0
    for a in range(size):
        gain += step[a] * (slope[a] - slope[0])
        bend -= step[a] * (change[a] - change[0])
    if gain <= 0:
        return -1
    length, blocked = gain / max(bend, 1e-100 * gain), -1
    for a in range(size):
        room = high[free[a]] - b[free[a]] if step[a] > 0 else b[free[a]] - low[free[a]]
        if room < length * abs(step[a]):
            length, blocked = room / abs(step[a]), a
    for a in range(size):
        b[free[a]] = min(max(b[free[a]] + length * step[a], low[free[a]]), high[free[a]])
    if blocked >= 0:
        b[free[blocked]] = high[free[blocked]] if step[blocked] > 0 else low[free[blocked]]
    for a in range(size):
        slope[a] += length * change[a]
        vectors[PENDING, a] += length * step[a]
    return blocked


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
    done, just_joined, repeats = False, False, 0
    for _ in range(20 * n):
        size = counters[BASIS_SIZE]
        for a in range(size):
            vectors[SLOPE, a], vectors[PENDING, a] = reach[ledger[FREE, a]], 0.0
        # Until their optimum is reached only the members matter, and they are far fewer than the rows.
        while size > 1:
            blocked = _step(d, size, b, just_joined)
            if blocked < 0:
                break
            add_row(d, ledger[FREE, blocked], vectors[PENDING, blocked], reach)
            mark(vectors, b, ledger[FREE, blocked])
            leave(d, blocked)
            size, just_joined = size - 1, False
        _settle(d, reach)
        just_joined = False
        level, best = reach[ledger[FREE, 0]], 0
        for j in range(n):
            best = max(best, rank(max(reach[j] - level + rise[j], level - reach[j] + fall[j]), j))
        i = row_of(best)
        done = best <= rank(allowed / 2, n)
        repeats = repeats + 1 if ledger[PINNED, i] else 0
        if done or repeats > _REFINEMENTS or size == most:
            break
        if not repeats:
            just_joined = join(d, i, 0.0)
            rise[i] = fall[i] = 0.0
    for a in range(counters[BASIS_SIZE]):
        mark(vectors, b, ledger[FREE, a])
    if not done:
        clear(ledger)
    return done
