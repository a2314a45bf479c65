"""Principal components with Hotelling's T^2 and the squared prediction error: the usual plant chart."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from faultbench.arrays import Bools, Floats
from faultbench.models.detector import Fit
from faultbench.models.one_class.scorers import Subspace

CONFIDENCE = 0.99
_VARIANCE_KEPT = 0.9
_FLAT = 1e-9  # a variance below this, on scaled rows, is rounding


@dataclass(frozen=True)
class Pca:
    """max(T^2 / its F-based limit, SPE / the limit of Jackson and Mudholkar, 1979), both at 99%."""

    components: int | None = None

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        normal = rows[~is_fault]
        n = len(normal)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(normal.T)))
        variances, axes = np.maximum(variances[::-1], _FLAT), axes[:, ::-1]
        enough = int(np.searchsorted(variances.cumsum(), _VARIANCE_KEPT * variances.sum())) + 1
        a = max(min(self.components or enough, int((variances > _FLAT).sum()), n - 2), 1)
        t2_limit = a * (n**2 - 1) / (n * (n - a)) * special.fdtri(a, n - a, CONFIDENCE)
        spe_limit = _spe_limit(variances[a:]) if a < len(variances) else 0.0
        scorer = Subspace(normal.mean(axis=0), axes[:, :a].copy(), variances[:a], float(t2_limit), spe_limit)
        return Fit(scorer, 1.0, used={"components": a, "t2_limit": scorer.t2_limit, "spe_limit": spe_limit})


def _spe_limit(left_out: Floats) -> float:
    """Jackson and Mudholkar (1979); Box's scaled chi-square where their exponent breaks down."""
    theta1, theta2, theta3 = (float((left_out**power).sum()) for power in (1, 2, 3))
    h0 = 1 - 2 * theta1 * theta3 / (3 * theta2**2)
    if h0 < 1e-3:
        return float(theta2 / theta1 * special.chdtri(theta1**2 / theta2, 1 - CONFIDENCE))
    shift = special.ndtri(CONFIDENCE) * h0 * np.sqrt(2 * theta2) / theta1
    return float(theta1 * (shift + 1 + theta2 * h0 * (h0 - 1) / theta1**2) ** (1 / h0))
