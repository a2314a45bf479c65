"""Samples that span the whole of a table, for work that would be too slow on all its rows."""

import numpy as np

from faultbench.arrays import Bools, Ints


def sample_rows(is_fault: Bools, most: int) -> Ints:
    """At most `most` rows, spread evenly within each class. The rarer class keeps up to half the places."""
    rare, common = sorted((np.flatnonzero(is_fault), np.flatnonzero(~is_fault)), key=len)
    rare = rare[even_sample(len(rare), most // 2)]
    return np.sort(np.concatenate([rare, common[even_sample(len(common), most - len(rare))]]))


def even_sample(rows: int, most: int) -> Ints:
    """At most `most` of so many rows, spread evenly."""
    if rows <= most:
        return np.arange(rows)
    # One from each stretch, not at its start: a fixed stride could lock on to a machine's cycle.
    edges = np.arange(most + 1) * rows // most
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])
