"""Kendall's tau-b for all pairs of columns, without comparing every row with every other."""

import numpy as np
from scipy import special

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled


def kendall(values: Floats) -> tuple[Floats, Floats]:
    """Coefficients and large-sample p-values, each pair on the rows where both are present."""
    rows, p = values.shape
    ranks = np.full((p, rows), -1)
    for rank, column in zip(ranks, values.T, strict=True):
        present = ~np.isnan(column)
        rank[present] = np.unique(column[present], return_inverse=True)[1]
    bits = max((rows.bit_length() + 1) // 2, 5)
    smaller = np.empty(((rows >> bits) + 2, 1 << bits), np.int32)
    counts = np.zeros((p, p, 6))
    for a in range(p):
        order = np.argsort(ranks[a])[(ranks[a] < 0).sum() :]
        _count(ranks[a, order], order, ranks[a:], bits, smaller, np.empty(rows), counts[a, a:])
        counts[a:, a] = counts[a, a:]
    n, score, x2, x3, y2, y3 = np.moveaxis(counts, 2, 0)
    pairs = n * (n - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (pairs * (2 * n + 5) - 2 * (x3 + y3) - 9 * (x2 + y2)) / 18
        variance += x2 * y2 / (2 * pairs) + x3 * y3 / (9 * pairs * (n - 2))
        tau = 2 * score / np.sqrt((pairs - x2) * (pairs - y2))
        return tau, np.where(np.isnan(tau), np.nan, special.erfc(np.abs(score) / np.sqrt(2 * variance)))


@compiled
def _count(
    x: Ints, order: Ints, others: Ints, bits: int, smaller: np.ndarray, equal: Floats, out: Floats
) -> None:
    """For x in ascending order against each other column: the rows, concordant less discordant pairs,
    and the sums of t(t - 1) and t(t - 1)(t - 2) over the ties t of each.

    `smaller` counts the y seen so far that lie below a value: row 0 by its leading digit, the others by
    its last. A look-up is then two loads, and an update is two short vector passes.
    """
    side = 1 << bits
    for column in range(len(others)):
        for row in range(len(smaller)):
            for digit in range(side):
                smaller[row, digit] = 0
        for value in range(len(equal)):
            equal[value] = 0
        n = score = x2 = x3 = y2 = y3 = 0.0
        first = 0
        while first < len(x):
            # Rows tied in x are neither concordant nor discordant, so all are scored before any is entered.
            last, tied = first, 0.0
            while last < len(x) and x[last] == x[first]:
                y = others[column, order[last]]
                if y >= 0:
                    score += (
                        2 * (smaller[0, y >> bits] + smaller[1 + (y >> bits), y & (side - 1)]) + equal[y] - n
                    )
                last += 1
            for at in range(first, last):
                y = others[column, order[at]]
                if y >= 0:
                    y2, y3 = y2 + 2 * equal[y], y3 + 3 * equal[y] * (equal[y] - 1)
                    x2, x3 = x2 + 2 * tied, x3 + 3 * tied * (tied - 1)
                    equal[y], tied = equal[y] + 1, tied + 1
                    for digit in range(side):
                        smaller[0, digit] += digit > y >> bits
                    for digit in range(side):
                        smaller[1 + (y >> bits), digit] += digit > y & (side - 1)
            n, first = n + tied, last
        for position, total in enumerate((n, score, x2, x3, y2, y3)):
            out[column, position] = total
