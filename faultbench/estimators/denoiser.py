"""Causal wavelet denoising as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from faultbench.arrays import Floats
from faultbench.config.detection import Denoise
from faultbench.features.scaling import Scaler
from faultbench.kinds.detection.grid import denoising_variants


class WaveletDenoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Multivariate wavelet denoising of rows in time order. A row's output uses no later row.

    Parameters
    ----------
    wavelet : a discrete wavelet, by its PyWavelets name.
    level : the deepest level. `level_` is what the training rows supported.
    components : principal components of the approximation to keep: "all", "kaiser" or a number.

    Each call of `transform` is a stream of its own, with the training mean before its first row.
    Labels are never used. Missing cells take the training median.
    """

    def __init__(self, wavelet: str = "db5", *, level: int = 2, components: str | int = "all") -> None:
        self.wavelet, self.level, self.components = wavelet, level, components

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        settings = Denoise.model_validate(self.get_params())
        self._scaler = Scaler.fit(X)
        [(self._denoiser, _)] = denoising_variants(
            settings, self._scaler.transform(X), None, np.arange(1), tune=False
        )
        self.level_ = self._denoiser.depth if self._denoiser else 0
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        scaler, moving = self._scaler, self._scaler.informative
        out = np.where(np.isnan(X), scaler.median, X)
        if self._denoiser:  # a column that never moved has no noise to remove, and passes through
            denoised = self._denoiser.transform(scaler.transform(X))[:, moving]
            out[:, moving] = denoised * scaler.scale[moving] + scaler.mean[moving]
        return out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
