"""Bytes to text."""

from charset_normalizer import from_bytes

from faultbench.errors import InputError


def guess_encoding(content: bytes, source: str) -> str:
    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
            "or for a data file set dataset.encoding."
        )
    return best.encoding


def decode(content: bytes, source: str) -> str:
    return content.decode(guess_encoding(content, source)).removeprefix("\ufeff")
