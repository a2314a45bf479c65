"""The step that the tree learners share: a node's rows, parted in place by its split."""

import numpy as np

from faultbench.compiled import allocation_free


@allocation_free
def parted(rows: np.ndarray, table: np.ndarray, column: int, cut: float, spare: np.ndarray) -> int:
    """Puts the rows that go left first, and returns their number."""
    left = right = 0
    for row in rows:
        goes_left = table[row, column] <= cut
        rows[left] = spare[right] = row
        left += goes_left
        right += not goes_left
    for at in range(right):
        rows[left + at] = spare[at]
    return left
