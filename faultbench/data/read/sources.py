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
from itertools import chain, islice
from pathlib import Path
from typing import Any

from faultbench.errors import InputError

CHUNK_BYTES = 1 << 22
POLL_SECONDS = 0.1

_REMEMBERED_BYTES = 4096
_MOST_NEIGHBOURS = 5000
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY",
    "xz": rb"\xfd7zXZ",
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}


def _open(path: Path) -> io.BufferedReader:
    """To read. On Windows, the plain way would stop a logger from renaming its file meanwhile."""
    if sys.platform != "win32":
        return path.open("rb")
    import ctypes
    import msvcrt

    create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    create.restype = ctypes.c_ssize_t
    read, share_read_write_delete, existing = ctypes.c_uint32(0x80000000), 7, 3
    if (handle := create(str(path), read, share_read_write_delete, None, existing, 0, None)) == -1:
        raise ctypes.WinError(ctypes.get_last_error())
    return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT), "rb")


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
        file = _open(path)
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
    # On Windows a logger cannot replace an open file, so it is open only while it is read.
    identity, position, last_read = os.fstat(file.fileno()), 0, b""
    file.close()
    while True:
        # Lines written just before a rotation are in the file under its new name.
        current = path if _is_same(path, identity) else _renamed(path, identity)
        chunk = _next_chunk(current, position, last_read) if current else b""
        if not chunk and current != path and path.exists():
            with suppress(FileNotFoundError):
                identity = path.stat()
            current, chunk = path, _next_chunk(path, position, last_read)
        if chunk is None:
            return
        if chunk:
            position += len(chunk)
            last_read = (last_read + chunk[-_REMEMBERED_BYTES:])[-_REMEMBERED_BYTES:]
            yield chunk
        else:
            time.sleep(POLL_SECONDS)


def _next_chunk(path: Path, position: int, last_read: bytes) -> bytes | None:
    """None if the file now holds something else.

    That is judged by content, as some programs append by saving a longer copy over the file.
    """
    try:
        with _open(path) as file:
            file.seek(position - len(last_read))
            return file.read(CHUNK_BYTES) if file.read(len(last_read)) == last_read else None
    except (FileNotFoundError, PermissionError):  # it is being replaced, or its logger has locked it
        return b""


def _is_same(path: Path, identity: os.stat_result) -> bool:
    try:
        return os.path.samestat(identity, path.stat())
    except OSError:
        return False


def _renamed(path: Path, identity: os.stat_result) -> Path | None:
    """The file's new name, if it is in the same folder or in one just below."""
    nearby = chain(path.parent.glob("*"), path.parent.glob("*/*"))
    return next((other for other in islice(nearby, _MOST_NEIGHBOURS) if _is_same(other, identity)), None)
