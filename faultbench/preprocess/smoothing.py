"""An exponential average with a finite memory, so that it gives the same value wherever a file starts."""

from faultbench.arrays import Floats, Ints, by_sequence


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
