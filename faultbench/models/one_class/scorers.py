"""Fitted detectors. They score rows with NumPy alone, and are what a model file stores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, in_blocks, squared_norms
from faultbench.features.kernels import Kernel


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
    """Squared distance to a centre under the metric r (Sigma + rI)^-1 in feature space."""

    kernel: Kernel
    landmarks: Floats  # normal rows that span the feature space; the first is its origin
    to_features: Floats  # inner products with the landmarks -> orthonormal coordinates
    whitening: Floats
    centre: Floats  # in whitened coordinates
    type: Literal["ellipsoid"] = "ellipsoid"

    def score(self, rows: Floats) -> Floats:
        landmark_norms = self.kernel.distances(self.landmarks[:1], self.landmarks[1:])

        def score_block(block: Floats) -> Floats:
            distances = self.kernel.distances(block, self.landmarks)
            features = (distances[:, :1] + landmark_norms - distances[:, 1:]) / 2 @ self.to_features
            off_span = np.maximum(distances[:, 0] - squared_norms(features), 0)
            return squared_norms(features @ self.whitening - self.centre) + off_span

        return in_blocks(score_block, rows, width=len(self.landmarks))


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


OneClassScorer = Sphere | Ellipsoid | Subspace
