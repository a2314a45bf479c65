"""The reference solver: the same dual as one dense quadratic programme, by qpsolvers and OSQP."""

import numpy as np
from qpsolvers import solve_qp
from scipy import sparse

from faultbench.arrays import Floats
from faultbench.errors import InputError
from faultbench.models.one_class.solvers.distances import Distances, fill_row

MAX_ROWS = 5000
_TOLERANCE = 1e-8  # OSQP's defaults change decisions


def solve(d: Distances, low: Floats, high: Floats, b: Floats, reach: Floats) -> tuple[float, float]:
    """Maximise b'Db / 2 with sum(b) = 1 within the bounds. Return the sphere's reach and its error."""
    train = np.flatnonzero(high > low)
    if len(train) > MAX_ROWS:
        raise InputError(f"classifier.solver: osqp takes at most {MAX_ROWS} rows; use smo.")
    rows = np.empty((len(train), len(b)))
    for row, i in zip(rows, train.tolist(), strict=True):
        fill_row(d, i, row)
    b[:] = 0
    b[train] = _multipliers(rows[:, train], low[train], high[train])
    reach[:] = b[train] @ rows
    slack = 1e-6 * np.minimum(high - low, 1)
    can_rise, can_fall = reach[b < high - slack], reach[b > low + slack]
    inner = can_fall.min()
    outer = can_rise.max() if len(can_rise) else inner
    return (outer + inner) / 2, max(outer - inner, 1e-9 * abs(inner))


def _multipliers(distances: Floats, low: Floats, high: Floats) -> Floats:
    if high.sum() < 1 + 1e-9:
        return high
    # On sum(b) = 1, -D equals twice the centred Gram matrix plus a linear term. OSQP needs it semidefinite.
    scaled = distances / max(distances.mean(), 1e-300)
    means = scaled.mean(axis=0)
    curvature = means[:, None] + means - means.mean() - scaled
    b = solve_qp(
        sparse.csc_matrix(curvature + 1e-12 * np.eye(len(low))),
        -means,
        A=sparse.csc_matrix(np.ones((1, len(low)))),
        b=np.ones(1),
        lb=low,
        ub=high,
        solver="osqp",
        eps_abs=_TOLERANCE,
        eps_rel=_TOLERANCE,
        polishing=True,
        max_iter=1_000_000,
    )
    if b is None:
        raise InputError("classifier.solver: osqp did not converge on these rows; use smo, or a smaller C.")
    return np.clip(b, low, high)
