"""Causal features: each signal now, and what it did in the windows that end now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from faultbench.arrays import Floats, Ints, stretches
from faultbench.features.windows import repeats, trailing_mean, trailing_sum
from faultbench.kinds.isolation.signals import Signals, Source

_REPEATS = (3, 16)  # equal readings are counted up to each: a noisy sensor is stuck sooner than a coarse one
_SWELL = 16  # a swell is the size, over a window, of the mean over this fraction of it
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class FeatureMap:
    signals: Signals
    windows: tuple[int, ...]

    @property
    def memory(self) -> int:
        return self.signals.memory + self._reach

    @property
    def _reach(self) -> int:
        longest = max(self.windows, default=0)
        return max(longest + longest // _SWELL, *_REPEATS) if longest else 0

    def sources(self, names: tuple[str, ...]) -> list[Source]:
        """One for each feature, in their order."""
        signals, split = self.signals.sources(names), len(self.signals.levels)
        found = list(signals)
        for window in self.windows:
            statistics = [("mean", signals[:split]), ("deviation", signals[:split])]
            statistics += [
                (name, signals[split:]) for name in ("mean", "size", "swell")[: 2 + _swells(window)]
            ]
            found += [
                replace(s, name=f"{s.name}, {name} of {window}", window=window)
                for name, of in statistics
                for s in of
            ]
        for most in _REPEATS if self.windows else ():
            found += [
                Source(f"{names[j]}, repeats up to {most}", (j,), (j,)) for j in self.signals.related.tolist()
            ]
        return found

    def chunks(
        self, values: Floats, signals: Floats, sequences: Ints | None
    ) -> Iterator[tuple[slice, Floats]]:
        """The features of all rows, a stretch at a time, as all at once may not fit in memory."""
        step = max(_CHUNK_CELLS // (signals.shape[1] * (1 + 3 * len(self.windows))), 4 * self._reach, 1)
        for part in stretches(sequences if self.windows else None, len(values)):
            for start in range(part.start, part.stop, step):
                first, stop = max(start - self._reach, part.start), min(start + step, part.stop)
                yield slice(start, stop), self._of(values[first:stop], signals[first:stop])[start - first :]

    def _of(self, values: Floats, signals: Floats) -> Floats:
        now, split = np.where(np.isnan(signals), 0, signals), len(self.signals.levels)
        levels, residuals = np.ascontiguousarray(signals[:, :split]), np.ascontiguousarray(now[:, split:])
        parts = [now]
        # A residual that is missing, or earlier than the sequence, counts as a usual one: mean 0, size 1.
        excess = np.where(np.isnan(signals[:, split:]), 0, residuals**2 - 1)
        for window in self.windows:
            mean = np.nan_to_num(trailing_mean(levels, window))
            variance = np.nan_to_num(trailing_mean(levels**2, window)) - mean**2
            parts += [mean, _root(variance), trailing_sum(residuals, window) / window]
            parts.append(_root(1 + trailing_sum(excess, window) / window))
            if _swells(window):  # slow swings that are small beside the noise, and cancel in a long mean
                inner = window // _SWELL
                parts.append(
                    _root(1 + trailing_sum(trailing_sum(residuals, inner) ** 2 / inner - 1, window) / window)
                )
        if self.windows:
            counts = repeats(values[:, self.signals.related], None)
            parts += [np.log2(np.minimum(counts, most)) for most in _REPEATS]
        return np.hstack(parts)


def _swells(window: int) -> bool:
    return window >= 4 * _SWELL


def _root(squares: Floats) -> Floats:
    return np.sqrt(np.maximum(squares, 0))
