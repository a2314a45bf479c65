"""Columns of text that name a few states, such as a grade or a shift, as inputs for a prediction."""

import numpy as np

from faultbench.arrays import Floats
from faultbench.datasets.cells import Texts
from faultbench.datasets.labels import fault_flags, in_one_spelling, label_counts, label_key

UNSEEN = -1
_MOST_LEVELS = 50
_FEWEST_ROWS_A_LEVEL = 4  # on average; with fewer, the column holds names or remarks


def levels_of(texts: Texts) -> tuple[str, ...]:
    """The states that the cells name; none if they are too many to be states."""
    if len(set(texts[:2000].tolist())) > 4 * _MOST_LEVELS:
        return ()
    filled = texts[fault_flags(texts, None)[1]]
    levels = tuple(sorted(label_counts(in_one_spelling(filled))))
    return levels if len(levels) <= min(_MOST_LEVELS, len(filled) / _FEWEST_ROWS_A_LEVEL) else ()


def level_codes(texts: Texts, levels: tuple[str, ...]) -> Floats:
    """Each cell's position among the levels, UNSEEN for another text, and NaN for a blank."""
    position = {label_key(level): code for code, level in enumerate(levels)}
    spellings, spelling_of = np.unique(texts, return_inverse=True)
    codes = np.array([position.get(label_key(text), UNSEEN) for text in spellings], float)
    return np.where(fault_flags(spellings, None)[1], codes, np.nan)[spelling_of]
