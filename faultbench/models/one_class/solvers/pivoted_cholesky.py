"""A low-rank factor of the kernel matrix, from the few rows of it that are needed."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from faultbench.arrays import Floats, Ints, squared_norms
from faultbench.compiled import compiled
from faultbench.models.one_class.solvers.distances import Distances, fill_row, fill_rows

_BLOCK = 128
_LEAST_NEW = 0.1  # of the largest residual


@compiled
def pivoted_cholesky(
    d: Distances, normals: int, share: float, factor: Floats, pivots: Ints, residual: Floats
) -> tuple[int, bool]:
    """Fill the rows of `factor` with coordinates in feature space, about row 0 as the origin.

    Pivots come from the first `normals` rows, until none lies further off their span than `share` of
    their variance. `residual` gets each row's squared distance from that span. Return the rank, and
    whether that accuracy was reached before the factor was full.
    """
    n = len(residual)
    norms = np.empty(n)
    fill_rows(d, norms.reshape(1, n))
    variance = 0.0
    for j in range(n):
        residual[j] = norms[j]
        variance += norms[j] / (2 * normals) if j < normals else 0.0
    for rank in range(len(factor) + 1):
        pivot = 0
        for j in range(normals):
            pivot = j if residual[j] > residual[pivot] else pivot
        if residual[pivot] <= share * variance or rank == len(factor):
            break
        row, own, scale = factor[rank], norms[pivot], 1 / np.sqrt(residual[pivot])
        fill_row(d, int(pivot), row)
        for j in range(n):
            row[j] = (own + norms[j] - row[j]) / 2
        for earlier in range(rank):
            x = factor[earlier, pivot]
            for j in range(n):
                row[j] -= x * factor[earlier, j]
        for j in range(n):
            row[j] *= scale
            residual[j] = max(residual[j] - row[j] * row[j], 0.0)
        pivots[rank], residual[pivot] = pivot, 0.0
    return rank, residual[pivot] <= share * variance


def in_blocks_of_pivots(
    d: Distances, normals: int, share: float, factor: Floats, pivots: Ints, residual: Floats
) -> tuple[int, bool]:
    """The same for any rank. One pivot at a time reads the whole factor for each, which BLAS does not."""
    rank, complete = pivoted_cholesky(d, normals, share, factor[:_BLOCK], pivots, residual)
    if complete or rank == len(factor):
        return rank, complete
    norms = np.empty((1, len(residual)))
    fill_rows(d, norms)
    enough = share * norms[0, :normals].mean() / 2
    while (worst := residual[:normals].max()) > enough and rank < len(factor):
        tried = np.argsort(-residual[:normals])[: min(_BLOCK, len(factor) - rank)]
        rows = np.empty((len(tried), len(residual)))
        for row, pivot in zip(rows, tried.tolist(), strict=True):
            fill_row(d, pivot, row)
        rows = (norms[0, tried, None] + norms - rows) / 2 - factor[:rank, tried].T @ factor[:rank]
        # A pivot that its neighbours nearly span would cost digits, and waits for a later block.
        lower, order, count, _ = lapack.dpstrf(
            rows[:, tried], tol=max(enough, _LEAST_NEW * worst), lower=True
        )
        taken, added = order[:count] - 1, slice(rank, rank + count)
        factor[added] = solve_triangular(lower[:count, :count], rows[taken], lower=True, check_finite=False)
        np.maximum(residual - squared_norms(factor[added].T), 0, out=residual)
        pivots[added], residual[tried[taken]], rank = tried[taken], 0.0, rank + count
        if not count:
            break
    return rank, bool(residual[:normals].max() <= enough)
