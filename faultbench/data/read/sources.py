"""The bytes of a file, a pipe or a file that is still being written."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from faultbench.errors import InputError

CHUNK_BYTES = 1 << 21
POLL_SECONDS = 0.1

_REMEMBERED_BYTES = 4096
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


def source_name(path: Path | None) -> str:
    """A config's paths are absolute, which would make every message long."""
    if path is None:
        return "standard input"
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


@contextmanager
def opened(path: Path | None) -> Iterator[io.BufferedReader]:
    """The file, or for None standard input, which stays open."""
    if path is None:
        stdin: Any = sys.stdin.buffer
        yield stdin if hasattr(stdin, "peek") else io.BufferedReader(io.BytesIO(stdin.read()))
        return
    try:
        file = path.open("rb")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source_name(path)}: {getattr(error, 'strerror', error)}. Give the path of a data file."
        ) from None
    with file:
        yield file


def kind_of(file: io.BufferedReader) -> str:
    """Told by the content, since exports are often given the wrong ending."""
    start = file.peek(8)
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), "text")


def finished_chunks(file: io.BufferedReader, kind: str, source: str) -> Iterator[bytes]:
    unpacked = _UNPACKERS[kind](file) if kind in _UNPACKERS else file
    try:
        yield from iter(lambda: unpacked.read(CHUNK_BYTES), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{source} is damaged or incomplete ({error}). Copy or export it again.") from None


def arriving_chunks(file: io.BufferedReader, path: Path | None) -> Iterator[bytes]:
    """Bytes as they are written, until a pipe closes or the path holds other content."""
    if path is None or not path.is_file():
        yield from iter(lambda: file.read1(CHUNK_BYTES), b"")
        return
    position, last_read = 0, b""
    current: Any = io.FileIO(os.dup(file.fileno()))  # unbuffered, so that a rewrite is seen
    try:
        while _continues(current, position, last_read):
            # Look before reading, so that lines written just before a rotation are not lost.
            replaced = _is_replaced(current, path)
            if chunk := current.read(CHUNK_BYTES):
                position += len(chunk)
                last_read = (last_read + chunk[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
                yield chunk
            elif replaced:
                with suppress(FileNotFoundError), current:
                    current = io.FileIO(path)
                if current.closed:
                    return
            else:
                time.sleep(POLL_SECONDS)
    finally:
        current.close()


def wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(POLL_SECONDS)


def _continues(file: io.FileIO, position: int, last_read: bytes) -> bool:
    """Judged by content, as some programs append by saving a longer copy over the file."""
    file.seek(position - len(last_read))
    return file.read(len(last_read)) == last_read


def _is_replaced(file: io.FileIO, path: Path) -> bool:
    try:
        return not os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
