"""A robust estimate of the noise's covariance, from the finest wavelet details."""

import numpy as np
from scipy import special

from faultbench.arrays import Floats, squared_norms

_MAD_TO_SIGMA = 1.482602218505602
_ROWS_PER_COLUMN = 5
_MAX_COLUMNS = 100
_SINGULAR = 1e-9


def noise_axes(details: Floats) -> tuple[Floats, Floats | None]:
    """The noise's variances and their axes. No axes means that each column stands alone."""
    sigma = _MAD_TO_SIGMA * np.median(np.abs(details), axis=0)
    live = np.flatnonzero(sigma > _SINGULAR)  # a mostly frozen column has no noise to remove
    if not 1 < len(live) <= min(len(details) / _ROWS_PER_COLUMN, _MAX_COLUMNS):
        return sigma**2, None
    scatter = minimum_covariance_determinant(details[:, live] / sigma[live])
    if scatter is None:
        return sigma**2, None
    variances, axes = np.zeros(len(sigma)), np.eye(len(sigma))
    variances[live], axes[np.ix_(live, live)] = np.linalg.eigh(scatter * np.outer(sigma[live], sigma[live]))
    return variances, axes


def minimum_covariance_determinant(rows: Floats) -> Floats | None:
    """Reweighted MCD about zero; None when the rows it keeps are collinear.

    Concentration steps (Rousseeuw and Van Driessen, 1999) run from one start that needs no random
    numbers: the rows nearest to zero. So the estimate does not depend on the order of the columns.
    """
    n, p = rows.shape
    size = max(int(0.75 * n), (n + p + 1) // 2)
    distances = squared_norms(rows)
    kept = np.zeros(n, bool)
    for _ in range(50):
        before, kept = kept, distances <= np.partition(distances, size - 1)[size - 1]
        if (kept == before).all():
            break
        variances, axes = np.linalg.eigh(rows[kept].T @ rows[kept] / kept.sum())
        if variances[0] < _SINGULAR:
            return None
        distances = (rows @ axes) ** 2 @ (1 / variances)
    distances *= special.chdtri(p, 0.5) / np.median(distances)
    cut = special.chdtri(p, 0.025)
    inliers = rows[distances <= cut]
    # The last factor gives back the variance that the cut takes from normally distributed noise.
    return inliers.T @ inliers / len(inliers) * 0.975 / special.chdtr(p + 2, cut)
