"""Multivariate wavelet denoising with PCA (Aminghafari, Cheze and Poggi, 2006): causal, or as published.

In the causal form, a row's output is the last point of its denoised trailing window. Rows are scaled, so the
zeros that stand in before the first row are the normal mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from typing import ClassVar, Literal, Self

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view

from faultbench.arrays import Floats, Ints, by_sequence, squared_norms, stretches
from faultbench.features.step import ONE_STREAM, Select, Source, Step, Stream, mixed

Components = Literal["kaiser", "all"] | int

_BLOCK_CELLS = 2**14
_PCA_ROWS = 5000  # enough for the approximation's covariance; deep levels are costly
MAX_WINDOW = 10_000  # rows
_MODE = "symmetric"
_IMPULSES_AT_ONCE = 256
_MAD_TO_SIGMA = 1.482602218505602
_ROWS_PER_COLUMN = 5
_MAX_COLUMNS = 100
_SINGULAR = 1e-9


@dataclass(frozen=True)
class LevelFilters:
    """One level's part in the last point of a window. Each filter spans the window, oldest row first."""

    details: Floats  # a filter for each detail coefficient that reaches the last point
    weights: Floats  # what each of those coefficients adds to the last point
    approximation: Floats  # the last point of this level's approximation


@dataclass(frozen=True)
class Denoising(Step):
    """Details are soft-thresholded at sqrt(2 lambda ln n) along the axes of the noise's covariance, whose
    eigenvalues are lambda. The approximation keeps its leading principal components."""

    thresholds: Floats
    noise_axes: Floats | None  # None: each column is shrunk on its own
    loadings: Floats | None = None  # the approximation's components that are kept; None keeps all
    centre: Floats | None = None

    @property
    def mixes_columns(self) -> bool:
        return self.noise_axes is not None or self.loadings is not None

    def sources(self, inputs: list[Source]) -> list[Source]:
        return mixed(inputs) if self.mixes_columns else inputs

    def for_columns(self, columns: Ints) -> tuple[Self | Select, ...]:
        """Steps that give only these columns of the output, and denoise no others if they can."""
        if self.mixes_columns:
            return self, Select(columns)
        return Select(columns), replace(self, thresholds=self.thresholds[columns])

    def _with_leading_axes(self, approximation: Floats, components: Components) -> Self:
        loadings = _leading_axes(approximation, components)
        return replace(self, loadings=loadings, centre=approximation.mean(axis=0))

    def _projected(self, approximation: Floats) -> Floats:
        if self.loadings is None or self.centre is None:
            return approximation
        return (approximation - self.centre) @ self.loadings @ self.loadings.T + self.centre


@dataclass(frozen=True, kw_only=True)
class WholeRecordDenoiser(Denoising):
    """The published steps on each sequence as a whole. It is not causal, so it serves studies only."""

    wavelet: str
    depth: int
    type: Literal["never_stored"] = "never_stored"
    why_not_stored: ClassVar[str] = (
        "denoise.causal: false looks at later rows, which monitoring does not have"
    )

    @classmethod
    def fit(cls, stream: Floats, sequences: Ints | None, wavelet: str, level: int) -> Self:
        return cls(*_thresholds_and_axes(stream, sequences, wavelet), wavelet=wavelet, depth=level)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        axes = self.noise_axes

        def denoise(part: Floats) -> Floats:
            approximation, *details = self._bands(part)
            bands = [self._projected(approximation)]
            for detail in details:
                rotated = detail if axes is None else detail @ axes
                rotated -= np.clip(rotated, -self.thresholds, self.thresholds)
                bands.append(rotated if axes is None else rotated @ axes.T)
            return pywt.waverec(bands, self.wavelet, mode=_MODE, axis=0)[: len(part)]

        return by_sequence(denoise, rows, stream.sequences)

    def variants(
        self, stream: Floats, sequences: Ints | None, rows: Ints, components: Components
    ) -> Iterator[tuple[Self, Floats]]:
        """As for `Denoiser`."""
        for depth in range(1, self.depth + 1):
            plain = replace(self, depth=depth)
            yield plain, plain.transform(stream, Stream(sequences))[rows]
            if components != "all":
                parts = [plain._bands(stream[part])[0] for part in stretches(sequences, len(stream))]
                reduced = plain._with_leading_axes(np.vstack(parts), components)
                yield reduced, reduced.transform(stream, Stream(sequences))[rows]

    def _bands(self, part: Floats) -> list[Floats]:
        """As pywt.wavedec, which would warn of a held-out fold that is short for its level."""
        bands = [np.array(part)]
        for _ in range(self.depth):
            bands[:1] = pywt.dwt(bands[0], self.wavelet, mode=_MODE, axis=0)
        return bands


@dataclass(frozen=True, kw_only=True)
class Denoiser(Denoising):
    """The causal form, as a bank of filters."""

    levels: tuple[LevelFilters, ...]
    type: Literal["denoiser"] = "denoiser"

    @classmethod
    def fit(cls, stream: Floats, sequences: Ints | None, wavelet: str, level: int) -> Self:
        levels = tuple(level_filters(wavelet, depth) for depth in range(1, level + 1))
        return cls(*_thresholds_and_axes(stream, sequences, wavelet), levels=levels)

    @property
    def depth(self) -> int:
        return len(self.levels)

    @property
    def memory(self) -> int:
        return len(self.levels[-1].approximation) - 1

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        def denoise(part: Floats) -> Floats:
            padded, at = self._padded(part), np.arange(len(part)) + self.memory
            details = sum(self._details(padded, at))
            return self._join(_filter(self.levels[-1].approximation[None], padded, at)[:, 0], details)

        return by_sequence(denoise, rows, stream.sequences)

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
                reduced = plain._with_leading_axes(spread, components)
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
        unrotated = details if self.noise_axes is None else details @ self.noise_axes.T
        return self._projected(approximation) + unrotated


AnyDenoiser = Denoiser | WholeRecordDenoiser


def _thresholds_and_axes(
    stream: Floats, sequences: Ints | None, wavelet: str
) -> tuple[Floats, Floats | None]:
    details = np.vstack([finest_details(wavelet, stream[part]) for part in stretches(sequences, len(stream))])
    variances, axes = noise_axes(details if len(details) else finest_details(wavelet, stream))
    return np.sqrt(2 * np.maximum(variances, 0) * np.log(len(stream))), axes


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


def require_wavelet(name: str) -> None:
    known = pywt.wavelist(kind="discrete")
    if name not in known:
        nearest = get_close_matches(name.lower(), known, n=1) or ["db5"]
        raise ValueError(f"'{name}' is not a discrete wavelet; did you mean '{nearest[0]}'?")


def window_length(wavelet: str, level: int) -> int:
    """No older row reaches the last point, so a longer window would give the same output."""
    return (pywt.Wavelet(wavelet).dec_len - 1) * 2**level


def deepest_level(wavelet: str, rows: int) -> int:
    """The deepest level whose window fits in so many rows, and in MAX_WINDOW."""
    return pywt.dwt_max_level(min(rows, MAX_WINDOW), pywt.Wavelet(wavelet).dec_len)


def finest_details(wavelet: str, stream: Floats) -> Floats:
    """Without the coefficients at the two ends, which mirroring distorts."""
    edge = pywt.Wavelet(wavelet).dec_len // 2 - 1
    details = pywt.dwt(np.array(stream), wavelet, mode=_MODE, axis=0)[1]
    return details[edge : len(stream) // 2]


@cache
def level_filters(wavelet: str, level: int) -> LevelFilters:
    """The transform is linear, so its response to impulses gives the filters."""
    length, reach = window_length(wavelet, level), pywt.Wavelet(wavelet).dec_len
    tails = []
    for first in range(0, length, _IMPULSES_AT_ONCE):
        impulses = np.eye(min(_IMPULSES_AT_ONCE, length - first), length, first)
        smooth, detail, *_ = pywt.wavedec(impulses, wavelet, mode=_MODE, level=level)
        tails.append(np.stack([smooth[:, -reach:].T, detail[:, -reach:].T]))
    smooth_filters, detail_filters = np.concatenate(tails, axis=2)

    def last_point(band: int) -> Floats:
        bands = pywt.wavedec(np.zeros((len(detail_filters), length)), wavelet, mode=_MODE, level=level)
        bands[band][:, -len(detail_filters) :] = np.eye(len(detail_filters))
        return pywt.waverec(bands, wavelet, mode=_MODE)[:, length - 1]

    weights = last_point(1)
    return LevelFilters(detail_filters[weights != 0], weights[weights != 0], last_point(0) @ smooth_filters)


def noise_axes(details: Floats) -> tuple[Floats, Floats | None]:
    """The noise's variances and their axes. No axes means that each column stands alone."""
    sigma = _MAD_TO_SIGMA * np.median(np.abs(details), axis=0)
    live = np.flatnonzero(sigma > _SINGULAR)  # a mostly frozen column has no noise to remove
    if not 1 < len(live) <= min(len(details) / _ROWS_PER_COLUMN, _MAX_COLUMNS):
        return sigma**2, None
    scatter = minimum_covariance_determinant(details[:, live] / sigma[live])
    if scatter is None:
        return sigma**2, None
    variances, axes = np.zeros(len(sigma)), np.eye(len(sigma))
    variances[live], axes[np.ix_(live, live)] = np.linalg.eigh(scatter * np.outer(sigma[live], sigma[live]))
    return variances, axes


def minimum_covariance_determinant(rows: Floats) -> Floats | None:
    """Reweighted MCD about zero; None when the rows it keeps are collinear.

    Concentration steps (Rousseeuw and Van Driessen, 1999) run from one start that needs no random
    numbers: the rows nearest to zero. So the estimate does not depend on the order of the columns.
    """
    from scipy import special  # only training needs it

    n, p = rows.shape
    size = max(int(0.75 * n), (n + p + 1) // 2)
    distances = squared_norms(rows)
    kept = np.zeros(n, bool)
    for _ in range(50):
        before, kept = kept, distances <= np.partition(distances, size - 1)[size - 1]
        if (kept == before).all():
            break
        variances, axes = np.linalg.eigh(rows[kept].T @ rows[kept] / kept.sum())
        if variances[0] < _SINGULAR:
            return None
        distances = (rows @ axes) ** 2 @ (1 / variances)
    distances *= special.chdtri(p, 0.5) / np.median(distances)
    cut = special.chdtri(p, 0.025)
    inliers = rows[distances <= cut]
    # The last factor gives back the variance that the cut takes from normally distributed noise.
    return inliers.T @ inliers / len(inliers) * 0.975 / special.chdtr(p + 2, cut)
