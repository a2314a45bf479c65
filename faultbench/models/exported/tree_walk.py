"""The compiled loop behind `Trees.predict`, which has checked every index."""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import compiled


@compiled
def sum_leaves(
    rows: Floats,
    roots: np.ndarray,
    variables: np.ndarray,
    thresholds: Floats,
    children: np.ndarray,
    leaves: Floats,
) -> Floats:
    """All rows go down a tree level by level, as one row alone would stall on each unpredictable branch.

    Indices are unsigned to spare numba's test for negative ones.
    """
    sums = np.zeros((len(rows), leaves.shape[1]))
    links = np.empty(len(rows), np.int32)
    walking = np.empty(len(rows), np.uint32)
    for root in roots:
        for row in range(len(rows)):
            links[row] = root
            walking[row] = row
        count = len(rows) if root >= 0 else 0
        while count:
            kept = 0
            for at in range(count):
                walker = walking[at]
                split = np.uint32(links[walker])
                link = children[
                    split, np.uint32(rows[walker, np.uint32(variables[split])] > thresholds[split])
                ]
                links[walker] = link
                walking[np.uint32(kept)] = walker
                kept += link >= 0
            count = kept
        for row in range(len(rows)):
            leaf = np.uint32(~links[row])
            for output in range(leaves.shape[1]):
                sums[row, output] += leaves[leaf, output]
    return sums
