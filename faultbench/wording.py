"""Lists and counts in sentences."""

from collections.abc import Iterable


def and_more(left_out: int) -> str:
    """The end of a list that was cut short; nothing if it is whole."""
    return f" and {left_out:,} more" if left_out > 0 else ""


def first_few(items: Iterable[str], most: int = 8) -> str:
    """a, b, c and 5 more."""
    shown = list(items)
    return ", ".join(shown[:most]) + and_more(len(shown) - most)


def listed(names: Iterable[str], most: int = 8) -> str:
    """a, b and c."""
    shown = list(names)
    if len(shown) > most:
        return first_few(shown, most - 1)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(values: Iterable[object], most: int = 8) -> str:
    """'a', 'b', 'c': for messages, where a cell's exact spelling matters."""
    return first_few((f"'{value[:60]}'" if isinstance(value, str) else str(value) for value in values), most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
