"""Lists and counts in sentences."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 8) -> str:
    """a, b and c."""
    shown = list(names)
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(values: Iterable[object], most: int = 8) -> str:
    """'a', 'b', 'c': for messages, where a cell's exact spelling matters."""
    shown = [f"'{value[:60]}'" if isinstance(value, str) else str(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
