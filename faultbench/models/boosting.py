"""Stochastic gradient boosting of regression trees (Friedman 2001, 2002), grown leaf by leaf on histograms
(Ke et al., LightGBM, 2017).

It is compiled and releases the GIL. scikit-learn's spends a millisecond of Python on each tree, which is most
of the time at the sizes that nested validation asks for. The loops call few NumPy functions, as a first run
would spend seconds on compiling each.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.compiled import allocation_free, compiled
from faultbench.models.exported.trees import Trees
from faultbench.models.partition import parted

_RATE = 0.1
_TRIED_SHARE = 0.5  # of the features, at each split
_TREE_ROWS = 15_000  # with more, each tree takes a sample; a heuristic, tried on the forecasts' series
_MOST_DRAWS = 20_011  # of features to try; later splits use them again
_BINS, _EDGE_ROWS = 256, 10_000


@dataclass(frozen=True)
class Boosting:
    """f = f + 0.1 tree(-dL/df). A leaf holds its residuals' mean, or their median for absolute error."""

    trees: int = 100
    leaves: int = 31
    leaf_rows: int = 5
    loss: str = "squared_error"
    bins: int = _BINS
    seed: int = 0

    def grids(self, rows: int) -> dict[str, list[Any]]:
        return {"trees": [50, 250], "leaves": [max(leaves_for(rows) // 3, 2), leaves_for(rows)]}

    def fit(self, rows: Floats, target: Floats) -> Trees:
        """For rows x features with no NaN."""
        # The features are drawn from another stream than the one that orders the rows.
        rng = np.random.default_rng(
            np.random.RandomState(self.seed).randint(2**32 - 1, size=2, dtype="u8")[1]
        )
        absolute = self.loss == "absolute_error"
        order = np.random.default_rng(self.seed).permutation(len(rows))  # so any stretch is a fair sample
        edges = _edges(rows[order[:_EDGE_ROWS]], self.bins)
        codes = np.ascontiguousarray(
            _binned(np.ascontiguousarray(rows.T, float), np.minimum(edges, 1e308)).T
        )[order]
        baseline = np.median(target) if absolute else target.mean()
        residuals, size = target[order] - baseline, min(len(rows), _TREE_ROWS)
        leaf_rows = max(round(self.leaf_rows * size / len(rows)), 1)
        most_leaves = max(min(self.leaves, size // leaf_rows), 1)
        used = np.sum(edges < np.inf, axis=1) + 1
        histograms = np.empty((most_leaves, len(edges), used.max(), 2), np.float32)
        half = np.arange(len(used)) < _TRIED_SHARE * len(used)
        tried = rng.permuted(np.tile(half, (min(2 * self.trees * most_leaves, _MOST_DRAWS), 1)), axis=1)
        firsts = rng.integers(len(rows) if size < len(rows) else 1, size=self.trees)
        links, variables, cuts, values, splits = boost(
            codes, used, residuals, histograms, firsts, size, leaf_rows, absolute, tried
        )
        roots, children = links[: self.trees], links[self.trees :][: 2 * splits].reshape(splits, 2)
        variables, leaves = variables[:splits], values[: splits + self.trees, None]
        return Trees(
            roots, variables, edges[variables, cuts[:splits]], children, leaves, np.array([baseline])
        )


def leaves_for(rows: int) -> int:
    return int(np.clip(rows**0.5 / 3, 4, 63))


def _edges(sample: Floats, bins: int) -> Floats:
    """Features x bins: midpoints between distinct values, at even quantiles if there are many; then inf."""
    edges = np.full((sample.shape[1], _BINS), np.inf)
    for own, ordered in zip(edges, np.sort(sample.T), strict=True):
        below = np.flatnonzero(np.diff(ordered))
        if len(below) >= bins:
            ranks = np.arange(1, bins) * len(ordered) // bins
            below = np.unique(below.take(np.searchsorted(below, ranks), mode="clip"))
        own[: len(below)] = ordered[below] / 2 + ordered[below + 1] / 2
    return edges


@compiled
def _binned(columns: Floats, edges: Floats) -> np.ndarray:
    """Features x rows: how many edges lie below each value. The search has no branch to mispredict."""
    codes = np.empty(columns.shape, np.uint8)
    for feature in range(len(columns)):
        own = edges[feature]
        for row, value in enumerate(columns[feature]):
            code = 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                code += step * (own[np.uint32(code + step - 1)] < value)
            codes[feature, row] = code
    return codes


@compiled
def boost(
    codes: np.ndarray,
    used: Ints,
    residuals: Floats,
    histograms: np.ndarray,
    firsts: Ints,
    size: int,
    leaf_rows: int,
    absolute: bool,
    tried: Bools,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Floats, int]:
    """The arrays of `Trees` with room to spare and a bin for each threshold, and the number of splits.

    Each tree learns from `size` rows from its entry of `firsts`. Each search takes a row of `tried`.
    """
    count, most, trees = len(codes), len(histograms), len(firsts)
    variables, cuts, values = (
        np.empty(trees * most, np.int32),
        np.empty(trees * most, np.int32),
        np.empty(trees * most),
    )
    links = np.empty(trees + 2 * trees * most, np.int32)  # the roots, and then two for each split
    slopes, sample, spare = np.empty(count, np.float32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    # For each leaf of the growing tree: its stretch of the sample, the link to it, and its best split.
    starts, stops, places = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    gains, features, bins = np.empty(most), np.empty(most, np.int64), np.empty(most, np.int64)
    own = np.empty(size)
    splits = leaves = searches = 0
    for tree in range(trees):
        first = firsts[tree]
        for at in range(size):
            row = sample[at] = first + at - count * (first + at >= count)
            slopes[row] = (residuals[row] > 0) - (residuals[row] < 0) if absolute else residuals[row]
        starts[0], stops[0], places[0], grown = 0, size, tree, 1
        _fill(histograms[0], codes, slopes, sample)
        low = high = 0  # the leaves that are new
        while grown < most:
            for side in range(min(grown, 2)):
                new = high if side else low
                gains[new] = 0
                if stops[new] - starts[new] >= 2 * leaf_rows:
                    drawn, searches = tried[searches % len(tried)], searches + 1
                    gains[new], features[new], bins[new] = _best_split(
                        histograms[new], used, leaf_rows, drawn
                    )
            leaf = 0
            for other in range(grown):
                leaf = other if gains[other] > gains[leaf] else leaf
            if gains[leaf] <= 0:
                break
            start, stop = starts[leaf], stops[leaf]
            middle = start + parted(sample[start:stop], codes, features[leaf], bins[leaf], spare)
            links[places[leaf]], variables[splits], cuts[splits] = splits, features[leaf], bins[leaf]
            # The smaller child is counted afresh, and the larger keeps what is left of the histogram.
            low, high = (grown, leaf) if middle - start < stop - middle else (leaf, grown)
            starts[low], stops[low], places[low] = start, middle, trees + 2 * splits
            starts[high], stops[high], places[high] = middle, stop, trees + 2 * splits + 1
            if grown + 1 < most:
                _fill(histograms[grown], codes, slopes, sample[starts[grown] : stops[grown]])
                _subtract(histograms[leaf], histograms[grown])
            splits, grown = splits + 1, grown + 1
        for leaf in range(grown):
            held, total = stops[leaf] - starts[leaf], 0.0
            for at in range(held):
                own[at] = residuals[sample[starts[leaf] + at]]
                total += own[at]
            values[leaves] = _RATE * (_median(own[:held]) if absolute else total / held)
            links[places[leaf]] = ~leaves
            leaves += 1
        for row in range(count):
            link = links[tree]
            while link >= 0:
                link = links[trees + 2 * link + (codes[row, variables[link]] > cuts[link])]
            residuals[row] -= values[~link]
    return links, variables, cuts, values, splits


@allocation_free
def _median(values: Floats) -> float:
    """By Hoare's selection, which reorders them."""
    middle, low, high = len(values) // 2, 0, len(values) - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    below = values[middle] if len(values) % 2 else values[0]
    for at in range(middle):
        below = values[at] if values[at] > below else below
    return (below + values[middle]) / 2


@allocation_free
def _subtract(whole: np.ndarray, part: np.ndarray) -> None:
    for feature in range(len(whole)):
        for code in range(whole.shape[1]):
            whole[feature, code, 0] -= part[feature, code, 0]
            whole[feature, code, 1] -= part[feature, code, 1]


@allocation_free
def _fill(histogram: np.ndarray, codes: np.ndarray, slopes: np.ndarray, rows: np.ndarray) -> None:
    """Features x bins x (sum of slopes, count)."""
    for feature in range(len(histogram)):
        for code in range(histogram.shape[1]):
            histogram[feature, code, 0] = histogram[feature, code, 1] = 0
    for row in rows:
        slope = slopes[row]
        for feature in range(len(histogram)):
            code = codes[row, feature]
            histogram[feature, code, 0] += slope
            histogram[feature, code, 1] += np.float32(1)


@allocation_free
def _best_split(histogram: np.ndarray, used: Ints, leaf_rows: int, tried: Bools) -> tuple[float, int, int]:
    """The gain G_l^2 / n_l + G_r^2 / n_r - G^2 / n, the feature, and the last bin that goes left."""
    total = count = 0.0
    for code in range(used[0]):
        total += histogram[0, code, 0]
        count += histogram[0, code, 1]
    mean, gain, best_feature, best_code = total / count, 0.0, 0, 0
    for feature in range(len(used)):
        if not tried[feature]:
            continue
        left_sum = left = 0.0
        for code in range(used[feature] - 1):
            left_sum += histogram[feature, code, 0]
            left += histogram[feature, code, 1]
            excess, sizes = (left_sum - mean * left) ** 2 * count, left * (count - left)
            if excess > gain * sizes and leaf_rows <= left <= count - leaf_rows:
                gain, best_feature, best_code = excess / sizes, feature, code
    return gain, best_feature, best_code
