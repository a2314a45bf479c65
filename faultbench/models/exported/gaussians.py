"""Each class as a sum of Gaussians: naive Bayes, a quadratic discriminant, or a mixture for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from faultbench.arrays import Floats, Ints, in_blocks, squared_norms


@dataclass(frozen=True)
class Gaussians:
    """log sum_k w_k N(x; mean_k, Sigma_k) for each class, with whitening_k a root of Sigma_k^-1."""

    means: Floats  # components x variables
    whitening: Floats  # for each component: a matrix, or a vector when its variables are independent
    log_weights: Floats  # with the class's prior and the normalising constant
    firsts: Ints  # each class's first component
    freedom: float | None = None  # its degrees make each a Student's t, whose tails forgive an odd row
    type: Literal["gaussians"] = "gaussians"

    @classmethod
    def from_naive_bayes(cls, fitted: Any) -> Self:
        weights = np.log(fitted.class_prior_) - np.log(2 * np.pi * fitted.var_).sum(axis=1) / 2
        return cls(fitted.theta_, fitted.var_**-0.5, weights, np.arange(len(weights)))

    @classmethod
    def from_mixtures(cls, fitted: Sequence[Any], priors: Floats) -> Self:
        """One GaussianMixture a class, all with full or all with diagonal covariances."""
        whitening = np.concatenate([mixture.precisions_cholesky_ for mixture in fitted])
        diagonals = whitening if whitening.ndim == 2 else np.einsum("kii->ki", whitening)
        shares = np.concatenate([m.weights_ * prior for m, prior in zip(fitted, priors, strict=True)])
        weights = np.log(shares) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)
        firsts = np.cumsum([0, *(mixture.n_components for mixture in fitted[:-1])])
        return cls(np.vstack([mixture.means_ for mixture in fitted]), whitening, weights, firsts)

    def predict(self, rows: Floats) -> Floats:
        """The logarithm of each class's prior times its density."""

        def log_joint(block: Floats) -> Floats:
            squares = np.empty((len(block), len(self.means)))
            for at, (mean, whitening) in enumerate(zip(self.means, self.whitening, strict=True)):
                white = (block - mean) * whitening if whitening.ndim == 1 else (block - mean) @ whitening
                squares[:, at] = squared_norms(white)
            if self.freedom:
                squares = (self.freedom + rows.shape[1]) * np.log1p(squares / self.freedom)
            return np.logaddexp.reduceat(self.log_weights - squares / 2, self.firsts, axis=1)

        return in_blocks(log_joint, rows, width=rows.shape[1])
