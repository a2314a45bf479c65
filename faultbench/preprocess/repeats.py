"""Runs of equal readings, which show a stuck sensor."""

import numpy as np

from faultbench.arrays import Floats, Ints, by_sequence


def repeats(values: Floats, sequences: Ints | None) -> Floats:
    """How many equal readings in a row end at each cell."""

    def count(part: Floats) -> Floats:
        position = np.arange(len(part), dtype=float)[:, None]
        start = np.zeros(part.shape)
        start[1:] = (part[1:] != part[:-1]) * position[1:]
        return position - np.maximum.accumulate(start, axis=0) + 1

    return by_sequence(count, values, sequences)
