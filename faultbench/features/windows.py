"""Statistics of trailing windows. They are summed in one order, so they agree wherever a file starts."""

import numpy as np

from faultbench.arrays import Floats, Ints, by_sequence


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
    """Average along the rows, with weight 2 / (span + 1) on the newest. Zeros stand in before the first."""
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
