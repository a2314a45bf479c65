"""Bytes to text."""

import codecs
import io
from collections.abc import Iterable, Iterator

import chardet

from faultbench.data.read.limits import require_within
from faultbench.errors import InputError

_GUESSED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def guess_encoding(content: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252. ASCII, and bytes that show no encoding, count as UTF-8."""
    found = chardet.detect(content, include_encodings=_GUESSED, max_bytes=len(content) + 1)["encoding"]
    return "utf-8" if found in (None, "ascii") else codecs.lookup(found).name.removesuffix("-sig")


def decode(content: bytes, source: str) -> str:
    try:
        return content.decode(guess_encoding(content)).removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{source} is in an unknown encoding. Save it as UTF-8.") from None


def whole_lines(chunks: Iterable[bytes], encoding: str, source: str) -> Iterator[str]:
    """Pieces of text that each end with a line feed, but for an unfinished last line, which comes alone."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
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
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f", near {error.object[max(error.start - 20, 0) : error.end + 20]!r}"
        raise InputError(
            f"{source} has bytes that are not {encoding} text{near}. Set dataset.encoding, for instance to "
            "cp1252 or cp1251, or save the file as UTF-8."
        ) from None
    if unfinished:
        yield unfinished


def _without_fillers(text: str) -> str:
    """Byte-order marks, the NULs of fixed-width exports and the end-of-file mark of DOS."""
    for filler in "\ufeff\0\x1a":
        if filler in text:  # many times faster than a replace that finds nothing
            text = text.replace(filler, "")
    return text
