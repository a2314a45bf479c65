"""A low-rank factor of the kernel matrix, from the few rows of it that are needed."""

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled
from faultbench.detectors.solvers.distances import Distances, fill_row, fill_rows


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
