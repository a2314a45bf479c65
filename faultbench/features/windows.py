"""Statistics of trailing windows. They are summed in one order, so they agree wherever a file starts."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from faultbench.arrays import Floats, Ints, by_sequence
from faultbench.features.step import ONE_STREAM, Source, Step, Stream

_REPEATS = (3, 16)  # equal readings are counted up to each: a noisy sensor is stuck sooner than a coarse one
_SWELL = 16  # a swell is the size, over a window, of the mean over this fraction of it


@dataclass(frozen=True)
class WindowStatistics(Step):
    """Each signal now, and what it did in the windows that end now. A blank counts as a usual value.

    The inputs are scaled levels, then standardised residuals, then raw readings whose repeats are counted.
    A level gives its mean and deviation, and a residual its mean, root mean square and swell.
    """

    windows: tuple[int, ...]
    levels: int  # how many inputs are levels
    counted: int  # and how many are raw readings
    type: Literal["window_statistics"] = "window_statistics"

    def __post_init__(self) -> None:
        if min(self.windows, default=1) < 1:
            raise ValueError("a window must hold a row")

    @property
    def memory(self) -> int:
        longest = max(self.windows, default=0)
        return max(longest + longest // _SWELL, *_REPEATS) if longest else 0

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return by_sequence(self._of_one_sequence, rows, stream.sequences if self.windows else None)

    def sources(self, inputs: list[Source]) -> list[Source]:
        signals = inputs[: len(inputs) - self.counted]
        levels, residuals, found = signals[: self.levels], signals[self.levels :], list(signals)
        for window in self.windows:
            statistics = [("mean", levels), ("deviation", levels), ("mean", residuals), ("size", residuals)]
            if _swells(window):
                statistics.append(("swell", residuals))
            for name, of in statistics:
                traits: dict[str, Any] = {"window": window, "of_squares": name != "mean"}
                found += [replace(s, name=f"{s.name}, {name} of {window}", **traits) for s in of]
        for most in _REPEATS:
            found += [replace(s, name=f"{s.name}, repeats up to {most}") for s in inputs[len(signals) :]]
        return found

    def _of_one_sequence(self, rows: Floats) -> Floats:
        signals, readings = np.hsplit(rows, [rows.shape[1] - self.counted])
        now, split = np.where(np.isnan(signals), 0, signals), self.levels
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
        if self.counted:
            counts = repeats(readings, None)
            parts += [np.log2(np.minimum(counts, most)) for most in _REPEATS]
        return np.hstack(parts)


def _swells(window: int) -> bool:
    return window >= 4 * _SWELL


def _root(squares: Floats) -> Floats:
    return np.sqrt(np.maximum(squares, 0))


def trailing_sum(values: Floats, window: int) -> Floats:
    """Of each row and the `window - 1` before it, within one sequence. Earlier rows count as 0."""
    total, covered = None, 0
    doubled, span = values, 1  # sums of `span` rows
    while span <= window:
        if window & span:
            total = doubled if total is None else _plus_earlier(total, doubled, covered)
            covered += span
        if 2 * span <= window:
            doubled = _plus_earlier(doubled, doubled, span)
        span *= 2
    assert total is not None
    return total


def trailing_mean(values: Floats, window: int) -> Floats:
    """Of the cells that are there; NaN where the window holds none."""
    missing = np.isnan(values)
    if not missing.any():
        return trailing_sum(values, window) / np.minimum(np.arange(1, len(values) + 1), window)[:, None]
    with np.errstate(invalid="ignore"):
        return trailing_sum(np.where(missing, 0, values), window) / trailing_sum(1.0 - missing, window)


def _plus_earlier(values: Floats, others: Floats, shift: int) -> Floats:
    total = np.empty_like(values)
    total[:shift] = values[:shift]
    np.add(values[shift:], others[:-shift], out=total[shift:])
    return total


def memory_of(span: int) -> int:
    """Earlier rows that count: the next power of two from twice the span, which holds 98% of the weight."""
    return 0 if span == 1 else 2 ** (2 * span - 1).bit_length() - 1


def smooth(values: Floats, span: int, sequences: Ints | None = None) -> Floats:
    """An exponentially weighted moving average (EWMA; Roberts, 1959) along the rows, with weight
    2 / (span + 1) on the newest. It is cut off at `memory_of(span)`, and zeros stand in before the first."""
    decay = 1 - 2 / (span + 1)

    def average(part: Floats) -> Floats:
        total, weight, shift = part.copy(), 1.0, 1
        while shift <= memory_of(span):  # each pass doubles the rows covered
            total[shift:] += decay**shift * total[:-shift]
            weight *= 1 + decay**shift
            shift *= 2
        return total / weight

    return values if span == 1 else by_sequence(average, values, sequences)


def repeats(values: Floats, sequences: Ints | None) -> Floats:
    """How many equal readings in a row end at each cell."""

    def count(part: Floats) -> Floats:
        position = np.arange(len(part), dtype=float)[:, None]
        start = np.zeros(part.shape)
        start[1:] = (part[1:] != part[:-1]) * position[1:]
        return position - np.maximum.accumulate(start, axis=0) + 1

    return by_sequence(count, values, sequences)


def effective_rows(series: Floats) -> float:
    """How many independent rows the series is worth, from its autocorrelation up to the first zero."""
    centred, n = series - series.mean(), len(series)
    if not centred.any():
        return n
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * n)) ** 2)[:n]
    return n / (2 * covariance[: np.argmax(covariance <= 0)].sum() / covariance[0] - 1)
