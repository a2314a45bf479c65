"""A sum of decision trees in flat arrays: one tree, a forest, or histogram boosting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from faultbench.arrays import Floats, in_blocks

_MOST_BARE = 10_000  # trees without a split, which may share their leaf


class _Nodes(NamedTuple):
    """One tree as scikit-learn keeps it, with splits and leaves mixed and the root first."""

    is_leaf: np.ndarray
    variables: np.ndarray
    thresholds: Floats
    children: np.ndarray
    values: Floats


@dataclass(frozen=True)
class Trees:
    """A link in `roots` or `children` is the index of a split, or if negative the complement of a leaf's."""

    roots: np.ndarray
    variables: np.ndarray
    thresholds: Floats
    children: np.ndarray  # for each split: where to go at or below the threshold, and above it
    leaves: Floats  # leaves x outputs
    baseline: Floats
    single_precision: bool = False  # a forest rounds its inputs so, and gives probabilities
    type: Literal["trees"] = "trees"

    def __post_init__(self) -> None:
        """The compiled walk checks nothing, so every link must be in range and lead forward."""
        splits = len(self.thresholds)
        whole = (self.roots, self.variables, self.children)
        real = (self.thresholds, self.leaves, self.baseline)
        if not (
            all(part.dtype == np.int32 for part in whole)
            and all(part.dtype == np.float64 for part in real)
            and self.roots.ndim == self.baseline.ndim == 1
            and self.variables.shape == self.thresholds.shape == (splits,)
            and self.children.shape == (splits, 2)
            and self.leaves.shape[1:] == self.baseline.shape
            and len(self.roots) <= splits + len(self.leaves) + _MOST_BARE
            and (self.variables >= 0).all()
            and not np.isnan(self.thresholds).any()
            and all(((-len(self.leaves) <= to) & (to < splits)).all() for to in (self.roots, self.children))
            and ((self.children < 0) | (self.children > np.arange(splits)[:, None])).all()
        ):
            raise ValueError("the arrays do not describe trees")

    @classmethod
    def from_boosting(cls, fitted: Any) -> Self:
        """Histogram boosting on numeric inputs, before its link: a classifier's outputs are its logits."""
        # scikit-learn has no public view of these trees; the tests compare predictions with its own.
        baseline = np.ravel(fitted._baseline_prediction).astype(float)
        trees = []
        for iteration in fitted._predictors:
            for predictor, output in zip(iteration, np.eye(len(baseline)), strict=True):
                nodes = predictor.nodes
                if nodes["is_categorical"].any():
                    raise ValueError("categorical splits cannot be exported")
                children = np.column_stack([nodes["left"], nodes["right"]])
                values = np.outer(nodes["value"], output)
                is_leaf = nodes["is_leaf"].astype(bool)
                trees.append(_Nodes(is_leaf, nodes["feature_idx"], nodes["num_threshold"], children, values))
        return cls._joined(trees, baseline)

    @classmethod
    def _joined(cls, trees: Sequence[_Nodes], baseline: Floats) -> Self:
        sizes = [len(tree.is_leaf) for tree in trees]
        starts = np.cumsum([0, *sizes[:-1]])
        is_leaf, variables, thresholds, children, values = map(np.concatenate, zip(*trees, strict=True))
        is_split = ~is_leaf
        links = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(is_split) - 1).astype(np.int32)
        children = children + np.repeat(starts, sizes)[:, None]
        return cls(
            links[starts],
            variables[is_split].astype(np.int32),
            thresholds[is_split],
            links[children[is_split]],
            values[is_leaf],
            baseline,
        )

    def predict(self, rows: Floats) -> Floats:
        from faultbench.models.exported.tree_walk import sum_leaves  # numba is slow to import

        if rows.ndim != 2 or rows.shape[1] <= self.variables.max(initial=-1):
            raise ValueError("the trees split on a variable that the rows do not have")

        def walk(block: Floats) -> Floats:
            with np.errstate(over="ignore"):
                block = np.array(block, np.float32 if self.single_precision else float, order="C")
            missing = np.isnan(block).any(axis=1)
            if not np.isfinite(block).all():
                block = np.nan_to_num(block)
            parts = (self.roots, self.variables, self.thresholds, self.children, self.leaves)
            sums = sum_leaves(block.astype(float, copy=False), *parts) + self.baseline
            sums[missing] = np.nan
            return sums

        return in_blocks(walk, rows, width=rows.shape[1] + len(self.baseline))


@dataclass(frozen=True)
class ProjectedTrees:
    """A forest on linear combinations of the inputs."""

    axes: Floats  # inputs x combinations
    forest: Trees
    type: Literal["projected_trees"] = "projected_trees"

    def predict(self, rows: Floats) -> Floats:
        return self.forest.predict(rows @ self.axes)
