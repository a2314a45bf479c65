"""Extremely randomised trees for many classes and many features (Geurts, Ernst and Wehenkel, 2006).

A split draws one threshold for each of a few features, and keeps the one that leaves the least entropy.
Three things make this several times faster than scikit-learn's, and its model small for any number of
classes: a split is judged on a sample of its node's rows; the features that it tries lie side by side in
memory, so that the processor compares many at once; and a leaf holds one vote, not a share for each class.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.compiled import compiled, is_cached
from faultbench.models.exported.trees import Trees
from faultbench.models.partition import parted

# Heuristics, tried on Tennessee Eastman, the wind turbine, road lenses and steel plates.
_JUDGED = 256  # rows on which a split is judged
_FEW_TRIED, _MOST_TRIED = 16, 400  # features, in a small node and in a large one
_LEAST_SPLIT, _ROWS_A_STEP = 6, 4000  # among many rows, the last splits only make the model large
_SEARCHES = 8  # for a feature that varies, before a node becomes a leaf


@dataclass(frozen=True)
class ExtraTrees:
    trees: int = 100
    seed: int = 0

    def fit(self, rows: Floats, classes: Ints) -> Trees:
        """For rows x features with no NaN. The outputs are each class's share of the votes."""
        rng, (count, features) = np.random.default_rng(self.seed), rows.shape
        few = min((features + 1) // 2, _FEW_TRIED)
        # Among hundreds of features a weak fault shows in a handful, which the usual root would seldom try.
        most = int(np.clip(features // 3, few, _MOST_TRIED))
        ring = np.resize(rng.permutation(features), features + most).astype(np.int32)
        table = np.empty((count, len(ring)), np.float32)
        for at in range(0, count, 256):
            table[at : at + 256] = rows[at : at + 256].take(ring, axis=1)
        roots, parts, splits, classes = [], [], 0, classes.astype(np.int64)
        outputs = int(classes.max()) + 1
        for _ in range(self.trees):
            order, seed = rng.permutation(count), int(rng.integers(2**31))
            root, columns, thresholds, children = _grow(table, classes, outputs, order, few, most, seed)
            roots.append(root + splits * (root >= 0))
            parts.append(
                (ring[columns], thresholds.copy(), np.where(children < 0, children, children + splits))
            )
            splits += len(columns)
        variables, thresholds, children = map(np.concatenate, zip(*parts, strict=True))
        votes = np.eye(outputs) / self.trees
        return Trees(np.array(roots, np.int32), variables, thresholds, children, votes, 0 * votes[0], True)


def load_forest(announce: Callable[[str], None]) -> None:
    """Compile once, before the workers start."""
    if not is_cached(_grow):
        announce("Compiling the trees. This takes a few seconds, and later runs reuse it.")
    ExtraTrees(1).fit(np.eye(2), np.arange(2)).predict(np.eye(2))


@compiled
def _grow(
    table: np.ndarray, classes: Ints, outputs: int, order: Ints, few: int, most: int, seed: int
) -> tuple[int, np.ndarray, Floats, np.ndarray]:
    """One tree on the rows in `order`, which are shuffled, so that the first of a node are a fair sample."""
    np.random.seed(seed)  # noqa: NPY002 (numba's own generator, one a thread)
    size = len(order)
    columns, thresholds, links = np.empty(size, np.int32), np.empty(size), np.empty(2 * size + 1, np.int32)
    x_log_x = np.zeros(_JUDGED + 2, np.float32)
    for x in range(1, len(x_log_x)):
        x_log_x[x] = x * np.log(x)
    work, below = np.empty((3, most), np.float32), np.empty((outputs + 1, most), np.int32)
    totals, present, above = (
        np.zeros(outputs, np.int32),
        np.empty(outputs, np.int64),
        np.empty(size, np.int64),
    )
    least = min(size // _ROWS_A_STEP, _LEAST_SPLIT)  # a smaller node gives the vote of one of its rows
    waiting, splits = [(0, size, 0)], 0  # a node's rows, and its place in `links`
    while waiting:
        start, stop, place = waiting.pop()
        node = order[start:stop]
        judged = node[:_JUDGED]
        for at in range(1, len(node)):  # a rare class may be missing from the sample
            if classes[node[at]] != classes[node[0]]:
                node[1], node[at] = node[at], node[1]
                break
        kinds = 0
        for row in judged:
            if totals[classes[row]] == 0:
                present[kinds] = classes[row]
                kinds += 1
            totals[classes[row]] += 1
        column, threshold, tried = -1, 0.0, min(max(2 * len(node), few), most)
        for _ in range(_SEARCHES if kinds > 1 and len(node) >= least else 0):
            first = np.random.randint(table.shape[1] - most)  # noqa: NPY002
            column, threshold = _best_split(
                table, classes, judged, first, tried, present[:kinds], totals, x_log_x, work, below
            )
            if column >= 0:
                break
        for kind in present[:kinds]:
            totals[kind] = 0
        if column < 0:
            links[place] = ~classes[node[0]]
            continue
        left = parted(node, table, column, threshold, above)
        links[place], columns[splits], thresholds[splits] = splits, column, threshold
        waiting.append((start, start + left, 2 * splits + 1))
        waiting.append((start + left, stop, 2 * splits + 2))
        splits += 1
    return links[0], columns[:splits], thresholds[:splits], links[1 : 2 * splits + 1].reshape(splits, 2)


@compiled
def _best_split(
    table: np.ndarray,
    classes: Ints,
    judged: Ints,
    first: int,
    tried: int,
    present: Ints,
    totals: np.ndarray,
    x_log_x: np.ndarray,
    work: np.ndarray,
    below: np.ndarray,
) -> tuple[int, float]:
    """The column and threshold, among `tried` columns from `first`; -1 if none of them varies."""
    cuts, high, entropy, all_below = work[0], work[1], work[2], below[-1]
    for j in range(tried):
        cuts[j] = high[j] = table[judged[0], first + j]
        entropy[j] = all_below[j] = 0
    for row in judged:
        values = table[row, first:]
        for j in range(tried):
            cuts[j], high[j] = min(cuts[j], values[j]), max(high[j], values[j])
    for j in range(tried):
        cuts[j] += (high[j] - cuts[j]) * np.random.random()  # noqa: NPY002
    for kind in present:
        for j in range(tried):
            below[kind, j] = 0
    for row in judged:
        values, counts = table[row, first:], below[classes[row]]
        for j in range(tried):
            counts[j] += values[j] <= cuts[j]
    for kind in present:
        for j in range(tried):
            entropy[j] -= x_log_x[below[kind, j]] + x_log_x[totals[kind] - below[kind, j]]
            all_below[j] += below[kind, j]
    best, least = -1, 1e30
    for j in range(tried):
        left = entropy[j] + x_log_x[all_below[j]] + x_log_x[len(judged) - all_below[j]]
        if all_below[j] < len(judged) and left < least:
            best, least = j, left
    return (first + best, float(cuts[best])) if best >= 0 else (-1, 0.0)
