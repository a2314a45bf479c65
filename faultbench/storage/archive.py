"""Dataclasses as a zip of one JSON document and .npy arrays. Reading one never runs code."""

import hashlib
import json
import os
import zipfile
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from faultbench.errors import NotStorable

MAX_BYTES = 2**30
_MAX_DOCUMENT_BYTES = 2**26
_ARRAY = "$array"
_DOCUMENT = "task.json"


class UnreadableArchive(Exception):
    pass


def write_archive(path: Path, document_name: str, content: Any) -> None:
    """`content` is made of dataclasses, arrays, lists, tuples, dicts with text keys, and scalars.

    Raises NotStorable for a part that says `why_not_stored`.
    """
    with zipfile.ZipFile(path, "w") as archive:

        def encode(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                name = f"arrays/{len(archive.filelist)}.npy"
                with archive.open(zipfile.ZipInfo(name), "w") as member:
                    np.lib.format.write_array(member, value, allow_pickle=False)
                return {_ARRAY: name}
            if reason := getattr(value, "why_not_stored", None):
                raise NotStorable(reason)
            if is_dataclass(value):
                return {field.name: getattr(value, field.name) for field in fields(value)}
            return value.item()  # a NumPy scalar

        # ZipInfo's fixed date makes equal content give equal bytes.
        archive.writestr(zipfile.ZipInfo(document_name), json.dumps(content, default=encode, indent=1))


def read_archive(path: Path, document_name: str) -> Any:
    """Plain containers with the arrays in place; `rebuild` turns them back into dataclasses."""
    try:
        with zipfile.ZipFile(path) as archive:
            if document_name not in archive.namelist():
                raise UnreadableArchive(f"it holds no {document_name}")
            unpacked = sum(member.file_size for member in archive.filelist)
            if unpacked > MAX_BYTES or archive.getinfo(document_name).file_size > _MAX_DOCUMENT_BYTES:
                raise UnreadableArchive(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MB")

            @cache
            def array(name: str) -> np.ndarray:
                with archive.open(name) as member:
                    values = np.lib.format.read_array(member, allow_pickle=False)
                    member.read()  # the checksum is compared at the end of the member
                    return values

            def decode(node: dict[str, Any]) -> Any:
                return array(node[_ARRAY]) if node.keys() == {_ARRAY} else node

            return json.loads(archive.read(document_name), object_hook=decode)
    except UnreadableArchive:
        raise
    except Exception as error:  # damaged bytes surface as a dozen types from zipfile, zlib, json and NumPy
        raise UnreadableArchive(str(error)) from error


def rebuild(shape: Any, content: Any) -> Any:
    """Check plain containers against a type, and return an instance of it. Raises ValueError."""
    return _adapter(shape).validate_python([content])[0]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    # pydantic takes no config for a dataclass itself, only for a container of one.
    return TypeAdapter(list[shape], config=ConfigDict(arbitrary_types_allowed=True))


def save_archive(path: Path, content: Any, durable: bool = False) -> None:
    """Replace the file in one step. If `durable`, it also survives a power cut."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        write_archive(partial, _DOCUMENT, content)
        if durable:
            with partial.open("rb+") as handle:
                os.fsync(handle.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_archive(path: Path, shape: Any) -> Any:
    """What save_archive wrote. Raises UnreadableArchive or ValueError."""
    return rebuild(shape, read_archive(path, _DOCUMENT))


class TaskStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, name: str, result: Any) -> None:
        save_archive(self._file(name), result)

    def load(self, name: str, shape: Any) -> Any | None:
        """None when the task has to run: it never finished, or its file was damaged."""
        if not self._file(name).exists():
            return None
        try:
            return load_archive(self._file(name), shape)
        except (UnreadableArchive, ValueError):
            return None

    def _file(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.zip"
