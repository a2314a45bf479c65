"""Column names: tidied as they are read, and matched as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase

from faultbench.errors import InputError
from faultbench.wording import quoted

ID_SUFFIX = r"( ?(name|id|no|nr|number|index|path|code))?"  # of a column that tells things apart


def tidy(text: str) -> str:
    """Without padding, line breaks or control characters, and with accents composed."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return spaced if spaced.isprintable() else "".join(filter(str.isprintable, spaced)).strip()


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def distinct_names(written: Sequence[str]) -> tuple[str, ...]:
    """A nameless column is x1, x2, ... by position, and a repeated name gains (2), (3), ..."""
    tidied = [tidy(name) for name in written]
    taken = set(tidied)
    copies: dict[str, int] = defaultdict(lambda: 1)
    names: dict[str, None] = {}
    for position, given in enumerate(tidied, 1):
        name = stem = given or f"x{position}"
        while name in names or (name != given and name in taken):
            copies[stem] += 1
            name = f"{stem} ({copies[stem]})"
        names[name] = None
    return tuple(names)


def match_columns(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """The available name for each wanted one: exact, else the only one alike but for case and padding.

    A name with no such match is left out.
    """
    wanted, available = list(dict.fromkeys(wanted)), set(available)
    exact = available.intersection(wanted)
    seekers, offers = defaultdict(list), defaultdict(list)
    for name in set(wanted) - exact:
        seekers[folded(name)].append(name)
    for name in available - exact if seekers else ():
        offers[folded(name)].append(name)
    matches = {name: name for name in exact}
    matches |= {
        names[0]: offers[key][0] for key, names in seekers.items() if len(names) == len(offers[key]) == 1
    }
    return {name: matches[name] for name in wanted if name in matches}


def expand_patterns(wanted: Iterable[str], available: Sequence[str], spared: Iterable[str] = ()) -> list[str]:
    """Each name with * or ? gives way to the columns that fit it, if there are any, but for the spared."""
    names: list[str] = []
    kept_out = set(map(folded, spared))
    for name in wanted:
        fits = []
        if re.search("[*?]", name) and not match_columns([name], available):
            pattern = folded(name).replace("[", "[[]")  # brackets often hold a unit
            fits = [n for n in available if fnmatchcase(folded(n), pattern) and folded(n) not in kept_out]
        names += fits or [name]
    return list(dict.fromkeys(names))


def words_of(name: str) -> str:
    """TagName, tag_name and "Tag name" are all "tag name"."""
    return " ".join(re.findall(r"[^\W_]+|#", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def is_named(name: str, pattern: re.Pattern[str]) -> bool:
    """Whether the pattern fits all the `words_of` a name."""
    return pattern.fullmatch(words_of(name)) is not None


def require_columns(
    wanted: Sequence[str], available: Sequence[str], source: str, key: str = "", noun: str = "column"
) -> list[str]:
    """As match_columns, but a missing name is an error, which cites the config's key if there is one."""
    matches = match_columns(wanted, available)
    for name in wanted:
        if name not in matches:
            by_folded = {folded(other): other for other in available}
            nearest = get_close_matches(folded(name), by_folded, n=1)
            hint = f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
            cited = f" (dataset.{key})" if key else ""
            raise InputError(
                f"{source} has no {noun} '{name}'{cited}.{hint} Its {noun}s are {quoted(available, 30)}."
            )
    return [matches[name] for name in wanted]


def natural_order(name: str) -> list[str | int]:
    """run2 comes before run10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
