"""The detectors that papers compare with. Each learns from the normal rows alone."""

from dataclasses import dataclass, field, replace

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.compiled import compiled
from faultbench.errors import InputError
from faultbench.features.kernels import Kernel
from faultbench.models.detector import Fit
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.trees import Trees
from faultbench.models.one_class.scorers import LocalDensity, Margin, PathLength

_SUBSAMPLE = 256  # rows a tree, as in the paper


@dataclass(frozen=True)
class IsolationForest:
    """2^(-mean path length / c(n)) in random trees (Liu, Ting and Zhou, 2008).

    It is compiled, as a search fits thousands of forests.
    """

    trees: int = 100
    seed: int = 0

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        normal, rng = np.ascontiguousarray(rows[~is_fault]), np.random.default_rng(self.seed)
        size = min(len(normal), _SUBSAMPLE)
        samples = np.stack([rng.choice(len(normal), size, replace=False) for _ in range(self.trees)])
        *splits, depths, counts = _grow(normal, samples, rng.random((self.trees * size, 2)))
        lengths = (depths + _usual_path(counts)) / (self.trees * max(float(_usual_path(np.array(size))), 1))
        roots, variables, thresholds, children = splits
        return Fit(
            PathLength(Trees(roots, variables, thresholds, children, lengths[:, None], np.zeros(1))), 0.5
        )


def _usual_path(rows: np.ndarray) -> Floats:
    """c(n), the mean length of a failed search in a binary tree of n rows."""
    many = np.maximum(rows, 3)
    return np.where(rows > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, rows - 1.0)


@compiled
def _grow(rows: Floats, samples: np.ndarray, draws: Floats) -> tuple[np.ndarray, ...]:
    """The arrays of `Trees`, and each leaf's depth and rows. Each split takes a pair of the uniform draws."""
    (trees, size), room = samples.shape, samples.size
    links = np.empty(trees + 2 * room, np.int32)  # the roots, and then each split's two children
    variables, thresholds = np.empty(room, np.int32), np.empty(room)
    depths, counts = np.empty(room, np.int64), np.empty(room, np.int64)
    splits, leaves, deepest = 0, 0, np.ceil(np.log2(size))
    for tree in range(trees):
        members, waiting = samples[tree], [(tree, 0, size, 0)]
        while waiting:
            link, start, stop, depth = waiting.pop()
            column, low, high = 0, 0.0, 0.0
            if depth < deepest and stop - start > 1:
                for tried in range(rows.shape[1]):  # from a random column on, the first that varies
                    column = (int(draws[splits, 0] * rows.shape[1]) + tried) % rows.shape[1]
                    low = high = rows[members[start], column]
                    for at in range(start + 1, stop):
                        low, high = min(low, rows[members[at], column]), max(high, rows[members[at], column])
                    if low < high:
                        break
            if low == high:
                links[link], depths[leaves], counts[leaves] = ~leaves, depth, stop - start
                leaves += 1
                continue
            cut, middle = low + draws[splits, 1] * (high - low), start
            cut = cut if cut < high else low
            for at in range(start, stop):
                if rows[members[at], column] <= cut:
                    members[at], members[middle] = members[middle], members[at]
                    middle += 1
            links[link], variables[splits], thresholds[splits] = splits, column, cut
            waiting.append((trees + 2 * splits, start, middle, depth + 1))
            waiting.append((trees + 2 * splits + 1, middle, stop, depth + 1))
            splits += 1
    children = links[trees : trees + 2 * splits].reshape(splits, 2)
    return links[:trees], variables[:splits], thresholds[:splits], children, depths[:leaves], counts[:leaves]


@dataclass(frozen=True)
class LocalOutlierFactor:
    """The density around a row's neighbours over that around the row (Breunig et al., 2000)."""

    neighbours: int = 20

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        normal = rows[~is_fault]
        normal = normal[[0, 0]] if len(normal) == 1 else normal  # in a tiny fold, it needs a neighbour
        return Fit(LocalDensity.of(normal, min(self.neighbours, len(normal) - 1)), 1.5)


@dataclass(frozen=True)
class OneClassSvm:
    """libsvm's one-class SVM (Schölkopf et al., 2001), with nu = 1 / (C n) so that C is as in SVDD."""

    kernel: Kernel = field(default_factory=Kernel)
    C: float = 0.1

    def __post_init__(self) -> None:
        if self.kernel.name != "rbf":  # it parts the rows from the origin, which scaling puts in their midst
            raise InputError("classifier: ocsvm needs kernel: rbf. For the other kernels, use svdd.")

    def fit(self, rows: Floats, is_fault: Bools) -> Fit:
        from sklearn.svm import OneClassSVM

        normal = rows[~is_fault]
        nu = min(1 / (self.C * len(normal)), 1 - 1e-9)  # at 1, libsvm finds no offset
        svm = OneClassSVM(gamma=self.kernel.s**-2, nu=nu)
        machine, total = KernelMachine.from_svm(svm.fit(normal)), nu * len(normal)
        # With multipliers that add up to 1, scores are comparable between folds.
        machine = replace(machine, weights=machine.weights / total, intercepts=np.zeros(1))
        boundary, used = float(svm.intercept_[0] / total), {"C_used": 1 / total}
        return Fit(Margin(machine), boundary, used=used, levels_off=True)
