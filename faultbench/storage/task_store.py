"""Finished tasks, kept until their run is complete so that a broken run can resume."""

import hashlib
from pathlib import Path
from typing import Any

from faultbench.storage.archive import UnreadableArchive, read_archive, rebuild, write_archive

_DOCUMENT = "task.json"


class TaskStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, name: str, result: Any) -> None:
        partial = self._file(name).with_suffix(".partial")
        try:
            write_archive(partial, _DOCUMENT, result)
            partial.replace(self._file(name))
        finally:
            partial.unlink(missing_ok=True)

    def load(self, name: str, shape: Any) -> Any | None:
        """None when the task has to run: it never finished, or its file was damaged."""
        if not self._file(name).exists():
            return None
        try:
            return rebuild(shape, read_archive(self._file(name), _DOCUMENT))
        except (UnreadableArchive, ValueError):
            return None

    def _file(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.zip"
