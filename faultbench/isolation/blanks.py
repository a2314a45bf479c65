"""Which columns a model learns to do without, so that blanks do not leave most rows unjudged."""

import numpy as np

from faultbench.arrays import Floats

_MOST_UNJUDGED = 0.2  # of the training rows


def optional_columns(values: Floats) -> tuple[int, ...]:
    """The gappiest columns, as few as leave most rows with all of the others."""
    blank = np.isnan(values)
    if blank.any(axis=1).mean() <= _MOST_UNJUDGED:
        return ()
    fullest_first = np.argsort(blank.sum(axis=0), kind="stable")
    unjudged = np.logical_or.accumulate(blank[:, fullest_first], axis=1).mean(axis=0)
    return tuple(sorted(fullest_first[unjudged > _MOST_UNJUDGED].tolist()))
