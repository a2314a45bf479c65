"""Bytes to text."""

import codecs
import io
import math
from collections.abc import Iterable, Iterator

from charset_normalizer import from_bytes

from faultbench.data.read.limits import require_within
from faultbench.errors import InputError


def guess_encoding(content: bytes, source: str) -> str:
    # The library's scores are made for prose: they take the signs and units of a valid UTF-8 table for noise.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    if not matches:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, "
            "or for a data file set dataset.encoding."
        )
    return codecs.lookup(max(matches, key=lambda match: match.encoding == "utf_8").encoding).name


def decode(content: bytes, source: str) -> str:
    return content.decode(guess_encoding(content, source), errors="replace").removeprefix("\ufeff")


def whole_lines(chunks: Iterable[bytes], encoding: str, source: str) -> Iterator[str]:
    """Pieces of text that each end with a line feed, but for an unfinished last line, which comes alone."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    unfinished = ""
    try:
        for chunk in chunks:
            text = unfinished + _without_fillers(decoder.decode(chunk))
            end = text.rfind("\n") + 1
            unfinished = text[end:]
            require_within("characters in one line", len(unfinished), source)
            if end:
                yield text[:end]
        unfinished += decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{source} is not {encoding} text ({error}). Check dataset.encoding.") from None
    if unfinished:
        yield unfinished


def _without_fillers(text: str) -> str:
    """Byte-order marks, the NULs of fixed-width exports and the end-of-file mark of DOS."""
    for filler in "\ufeff\0\x1a":
        if filler in text:  # many times faster than a replace that finds nothing
            text = text.replace(filler, "")
    return text
