"""Fitted detectors. They score rows without their solvers, and are what a model file stores."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from faultbench.arrays import Floats, Ints, in_blocks, squared_norms
from faultbench.features.kernels import Kernel
from faultbench.models.exported.kernel_machine import KernelMachine
from faultbench.models.exported.trees import Trees

_PANEL = 128  # columns
_ROUNDING = 1e-14  # for each dimension; it keeps a semidefinite matrix from rounding to an indefinite one


@dataclass(frozen=True)
class Sphere:
    """Squared distance to a centre that is a weighted sum of support vectors in feature space."""

    kernel: Kernel
    support: Floats
    weights: Floats  # b, which sums to 1
    offset: float  # b'Db / 2
    type: Literal["sphere"] = "sphere"

    def score(self, rows: Floats) -> Floats:
        def score_block(block: Floats) -> Floats:
            return self.kernel.distances(block, self.support) @ self.weights - self.offset

        return in_blocks(score_block, rows, width=len(self.support))


@dataclass(frozen=True)
class Ellipsoid:
    """Squared distance to a centre under the metric r (Sigma + rI)^-1 in feature space.

    With the first landmark as the origin, and p a row's inner products with the others, that is
    |phi(x)|^2 - |p discount|^2 - 2 p pull + constant.
    """

    kernel: Kernel
    landmarks: Floats  # training rows that span the feature space
    discount: Floats  # upper triangular
    pull: Floats
    constant: float
    type: Literal["ellipsoid"] = "ellipsoid"

    @classmethod
    def of(
        cls, kernel: Kernel, landmarks: Floats, to_features: Floats, whitening: Floats, centre: Floats
    ) -> Self:
        """From |f whitening - centre|^2 + |phi(x)|^2 - |f|^2, for the coordinates f = p to_features.

        Both matrices are upper triangular. One in their place takes a quarter of the work to apply.
        """
        lost = (1 + _ROUNDING * len(centre)) * np.eye(len(centre)) - whitening @ whitening.T
        root = np.linalg.cholesky(lost[::-1, ::-1])[::-1, ::-1]  # upper triangular, with root root' = lost
        pull = to_features @ (whitening @ centre)
        return cls(
            kernel, landmarks, _times_upper(to_features, root.astype(float)), pull, float(centre @ centre)
        )

    def score(self, rows: Floats) -> Floats:
        landmark_norms = self.kernel.distances(self.landmarks[:1], self.landmarks[1:])

        def score_block(block: Floats) -> Floats:
            distances = self.kernel.distances(block, self.landmarks)
            doubled = landmark_norms - distances[:, 1:]
            doubled += distances[:, :1]
            discounted = squared_norms(_times_upper(doubled, self.discount)) / 4
            return np.maximum(distances[:, 0] - discounted - doubled @ self.pull + self.constant, 0)

        # Tall blocks, as BLAS packs the whole matrix anew for each.
        return in_blocks(score_block, rows, width=min(len(self.landmarks), _PANEL))


def _times_upper(rows: Floats, upper: Floats) -> Floats:
    """rows @ upper, without most of its zeros."""
    product = np.empty((len(rows), upper.shape[1]))
    for start in range(0, upper.shape[1], _PANEL):
        end = start + _PANEL
        np.matmul(rows[:, :end], upper[:end, start:end], out=product[:, start:end])
    return product


@dataclass(frozen=True)
class Subspace:
    """The larger of T^2 and SPE, each as a share of its classical limit."""

    mean: Floats
    loadings: Floats
    variances: Floats
    t2_limit: float
    spe_limit: float  # 0 when the components leave no residual
    type: Literal["subspace"] = "subspace"

    def statistics(self, rows: Floats) -> tuple[Floats, Floats]:
        centred = rows - self.mean
        components = centred @ self.loadings
        return components**2 @ (1 / self.variances), squared_norms(centred - components @ self.loadings.T)

    def score(self, rows: Floats) -> Floats:
        t2, spe = self.statistics(rows)
        return np.maximum(t2 / self.t2_limit, spe / self.spe_limit if self.spe_limit else 0)


@dataclass(frozen=True)
class PathLength:
    """An isolation forest."""

    trees: Trees  # their leaves add up to the mean path length over c(n)
    type: Literal["path_length"] = "path_length"

    def score(self, rows: Floats) -> Floats:
        return 2 ** -self.trees.predict(rows)[:, 0]


@dataclass(frozen=True)
class LocalDensity:
    """The local outlier factor."""

    rows: Floats
    count: int
    radii: Floats  # each row's distance to its last neighbour
    densities: Floats
    type: Literal["local_density"] = "local_density"

    @classmethod
    def of(cls, rows: Floats, count: int) -> Self:
        distances, nearest = _neighbours(rows, rows, count + 1)
        distances, nearest = distances[:, 1:], nearest[:, 1:]  # a row is not its own neighbour
        return cls(rows, count, distances[:, -1], _density(distances, distances[nearest, -1]))

    def score(self, rows: Floats) -> Floats:
        def score_block(block: Floats) -> Floats:
            distances, nearest = _neighbours(self.rows, block, self.count)
            return self.densities[nearest].mean(axis=1) / _density(distances, self.radii[nearest])

        return in_blocks(score_block, rows, width=self.count)


def _neighbours(known: Floats, rows: Floats, count: int) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    if not 1 <= count <= len(known):
        raise ValueError("there are fewer rows than neighbours")
    return KDTree(known).query(rows, np.arange(count) + 1)


def _density(distances: Floats, radii: Floats) -> Floats:
    """The inverse of the mean reachability distance; the floor is scikit-learn's, for duplicated rows."""
    return 1 / (np.maximum(distances, radii).mean(axis=1) + 1e-10)


@dataclass(frozen=True)
class Margin:
    """A one-class SVM's expansion, turned so that higher is worse."""

    machine: KernelMachine
    type: Literal["margin"] = "margin"

    def score(self, rows: Floats) -> Floats:
        return -self.machine.predict(rows)[:, 0]


OneClassScorer = Sphere | Ellipsoid | Subspace | PathLength | LocalDensity | Margin
