"""Multivariate wavelet denoising with PCA (Aminghafari, Cheze and Poggi, 2006), made causal.

A row's output is the last point of its denoised trailing window. Rows are scaled, so the zeros that
stand in before the first row are the normal mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench.arrays import Floats, Ints, by_sequence, stretches
from faultbench.preprocess.wavelet_filters import LevelFilters, finest_details, level_filters

Components = Literal["kaiser", "all"] | int

_BLOCK_CELLS = 2**14
_PCA_ROWS = 5000  # enough for the approximation's covariance; deep levels are costly


@dataclass(frozen=True)
class Denoiser:
    levels: tuple[LevelFilters, ...]
    thresholds: Floats
    noise_axes: Floats | None  # None: each column is shrunk on its own
    loadings: Floats | None = None  # the approximation's components that are kept; None keeps all
    centre: Floats | None = None

    @classmethod
    def fit(cls, stream: Floats, sequences: Ints | None, wavelet: str, level: int) -> Self:
        from faultbench.preprocess.noise import noise_axes

        details = np.vstack(
            [finest_details(wavelet, stream[part]) for part in stretches(sequences, len(stream))]
        )
        variances, axes = noise_axes(details if len(details) else finest_details(wavelet, stream))
        thresholds = np.sqrt(2 * np.maximum(variances, 0) * np.log(len(stream)))
        return cls(tuple(level_filters(wavelet, depth) for depth in range(1, level + 1)), thresholds, axes)

    @property
    def memory(self) -> int:
        return len(self.levels[-1].approximation) - 1

    @property
    def mixes_columns(self) -> bool:
        return self.noise_axes is not None or self.loadings is not None

    def apply(self, stream: Floats, sequences: Ints | None = None, columns: Ints | None = None) -> Floats:
        """The denoised stream, or only the given columns of it."""
        if columns is not None and not self.mixes_columns:
            return replace(self, thresholds=self.thresholds[columns]).apply(stream[:, columns], sequences)

        def denoise(part: Floats) -> Floats:
            padded, rows = self._padded(part), np.arange(len(part)) + self.memory
            details = sum(self._details(padded, rows))
            return self._join(_filter(self.levels[-1].approximation[None], padded, rows)[:, 0], details)

        denoised = by_sequence(denoise, stream, sequences)
        return denoised if columns is None else denoised[:, columns]

    def variants(
        self, stream: Floats, sequences: Ints | None, rows: Ints, components: Components
    ) -> Iterator[tuple[Self, Floats]]:
        """Every depth, with all components and then with `components`, and its output at the given rows."""
        parts = stretches(sequences, len(stream))
        padded = np.vstack([self._padded(stream[part]) for part in parts])
        place = np.concatenate([np.arange(p.start, p.stop) + self.memory * i for i, p in enumerate(parts, 1)])
        details = np.zeros((len(rows), stream.shape[1]))
        for depth, added in enumerate(self._details(padded, place[rows]), 1):
            details += added
            plain = replace(self, levels=self.levels[:depth])
            smooth = plain.levels[-1].approximation[None]
            approximation = _filter(smooth, padded, place[rows])[:, 0]
            yield plain, plain._join(approximation, details)
            if components != "all":
                # Taken evenly from the stream, as the rows asked for may be a sample rich in faults.
                spread = _filter(smooth, padded, place[:: -(-len(place) // _PCA_ROWS)])[:, 0]
                reduced = replace(
                    plain, loadings=_leading_axes(spread, components), centre=spread.mean(axis=0)
                )
                yield reduced, reduced._join(approximation, details)

    def _padded(self, part: Floats) -> Floats:
        return np.vstack([np.zeros((self.memory, part.shape[1])), part])

    def _details(self, padded: Floats, rows: Ints) -> Iterator[Floats]:
        """What each level's soft-thresholded details add to the given rows, along the noise's axes."""
        rotated = padded if self.noise_axes is None else padded @ self.noise_axes
        step = max(_BLOCK_CELLS // padded.shape[1], 1)
        for level in self.levels:
            added = np.empty((len(rows), padded.shape[1]))
            for at in range(0, len(rows), step):
                details = _filter(level.details, rotated, rows[at : at + step])
                details -= np.clip(details, -self.thresholds, self.thresholds)
                added[at : at + step] = level.weights @ details
            yield added

    def _join(self, approximation: Floats, details: Floats | int) -> Floats:
        if self.loadings is not None and self.centre is not None:
            approximation = (approximation - self.centre) @ self.loadings @ self.loadings.T + self.centre
        return approximation + (details if self.noise_axes is None else details @ self.noise_axes.T)


def _filter(filters: Floats, stream: Floats, rows: Ints) -> Floats:
    """Rows x filters x columns: each filter applied to the window that ends at each row."""
    length = filters.shape[1]
    windows = sliding_window_view(stream, length, axis=0).swapaxes(1, 2)
    out = np.empty((len(rows), len(filters), stream.shape[1]))
    # Consecutive windows are a view; picking them by index would copy each one.
    for run in stretches(rows - np.arange(len(rows)), len(rows)):
        first = rows[run.start] - length + 1
        np.matmul(filters, windows[first : first + run.stop - run.start], out=out[run])
    return out


def _leading_axes(rows: Floats, components: Components) -> Floats:
    live = np.ptp(rows, axis=0) > 0  # frozen columns would lower the mean that Kaiser's rule compares with
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))
    above_mean = int((variances > variances.sum() / max(live.sum(), 1)).sum())
    return axes[:, -max(components if isinstance(components, int) else above_mean, 1) :].copy()
