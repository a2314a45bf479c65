"""Label values, matched as people mean them: OK is ok, and 3 is 3.0."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, Texts
from faultbench.data.names import folded, tidy

# None is absent on purpose: it often means "no fault".
_NO_LABEL = {"", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "#value!", "#ref!", "#div/0!", "#name?"}
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]{1,2})?")


UNSEEN = -1
_MOST_LEVELS = 50
_FEWEST_ROWS_A_LEVEL = 4  # on average; with fewer, the column holds names or remarks


def label_key(text: str) -> str:
    """The same for every spelling of one value."""
    text = folded(text)
    return _number_spelling(text) if _NUMBER.fullmatch(text) else text.removesuffix(".") or text


def _own_key(text: str) -> str:
    """As label_key, but the lots 3.1 and 3.10, or 7 and 007, stay apart. 3.0 is still 3."""
    return folded(plain_spelling(text)).replace(",", ".").removesuffix(".") or folded(text)


def positions_among(texts: Sequence[str] | Texts, known: Sequence[str]) -> Ints:
    """Of each text: that of the value spelt as it is, else of the same value, else UNSEEN."""
    loose = {label_key(value): at for at, value in enumerate(known)}
    exact = {_own_key(value): at for at, value in enumerate(known)}
    spellings, codes = np.unique(np.asarray(texts, str), return_inverse=True)
    found = [exact.get(_own_key(text), loose.get(label_key(text), UNSEEN)) for text in spellings]
    return np.array(found, np.int64)[codes]


def spelt_as(texts: Texts, known: Sequence[str]) -> Texts:
    """Each text as the known values spell it. Another value is only tidied."""
    spellings, codes = np.unique(texts, return_inverse=True)
    positions = zip(spellings, positions_among(spellings, known), strict=True)
    return np.array([plain_spelling(text) if at == UNSEEN else known[at] for text, at in positions], str)[
        codes
    ]


def fault_flags(label_texts: Sequence[str] | Texts, normal: Sequence[str] | None) -> tuple[Bools, Bools]:
    """For each row, whether it is a fault, and whether it has a label at all."""
    keys, codes = _keys(label_texts)
    exact = {_own_key(value) for value in normal or ()}
    loose = {label_key(key) for key in exact - set(keys)}
    is_normal = np.array([key in exact or label_key(key) in loose for key in keys], bool)[codes]
    has_label = np.array([key not in _NO_LABEL for key in keys], bool)[codes] | is_normal
    return has_label & ~is_normal & bool(normal), has_label


class Coder:
    """Numbers the different values in order of appearance, over any number of batches."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = {}
        self._last = 0

    def codes(self, texts: Texts) -> Ints:
        keys, codes = _keys(texts)
        for at in np.argsort(np.unique(codes, return_index=True)[1]):
            self._codes.setdefault(keys[at], len(self._codes))
        return np.array([self._codes[key] for key in keys], np.int64)[codes]

    def continued(self, texts: Texts) -> Ints:
        """A blank cell has the code of the row above, as a run's name is often in its first row alone."""
        named = np.strings.strip(texts) != ""
        codes = np.concatenate([[self._last], 1 + self.codes(texts[named])])[np.cumsum(named)]
        self._last = codes[-1]
        return codes


def places_of(texts: Texts) -> dict[str, Ints]:
    """The rows of each different text."""
    values, codes, counts = np.unique(texts, return_inverse=True, return_counts=True)
    return dict(
        zip(values.tolist(), np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1]), strict=False)
    )


def in_one_spelling(texts: Texts) -> Texts:
    """Each value in its most frequent spelling."""
    chosen = {_own_key(spelling): plain_spelling(spelling) for spelling in reversed(label_counts(texts))}
    keys, codes = _keys(texts)
    return np.array([chosen[key] for key in keys], str)[codes]


def label_counts(labels: Sequence[str] | Texts) -> dict[str, int]:
    """The most frequent value comes first."""
    return dict(Counter(np.asarray(labels, str).tolist()).most_common())


def _keys(texts: Sequence[str] | Texts) -> tuple[list[str], Ints]:
    spellings, codes = np.unique(np.asarray(texts, str), return_inverse=True)
    return [_own_key(spelling) for spelling in spellings], codes


def plain_spelling(text: str) -> str:
    text = tidy(text)
    return _number_spelling(text) if re.fullmatch(r"[-+]?[0-9]{1,15}[.,]0*", text) else text


def _number_spelling(text: str) -> str:
    return repr(float(text.replace(",", ".")) + 0.0).removesuffix(".0")


def levels_of(texts: Texts) -> tuple[str, ...]:
    """The states that the cells name; none if they are too many to be states."""
    if len(set(texts[:2000].tolist())) > 4 * _MOST_LEVELS:
        return ()
    filled = texts[fault_flags(texts, ["NA", "N/A"])[1]]  # North America, or that none applies
    levels = tuple(sorted(label_counts(in_one_spelling(filled))))
    return levels if len(levels) <= min(_MOST_LEVELS, len(filled) / _FEWEST_ROWS_A_LEVEL) else ()


def level_codes(texts: Texts, levels: tuple[str, ...]) -> Floats:
    """Each cell's position among the levels, UNSEEN for another text, and NaN for a blank."""
    codes = positions_among(texts, levels)
    return np.where((codes != UNSEEN) | fault_flags(texts, None)[1], codes, np.nan)
