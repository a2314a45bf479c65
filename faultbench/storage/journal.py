"""Files that only grow, kept in step with a checkpoint, so that a kill at any moment loses nothing.

It is a write-ahead log. New bytes go into the checkpoint, together with the state that they lead to, before
they go into their files. After a kill, the last checkpoint's bytes are written again in the same place.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from faultbench.errors import InputError
from faultbench.storage.archive import UnreadableArchive, load_archive, save_archive

CHECKPOINT = "checkpoint.zip"


@dataclass
class _File:
    header: np.ndarray  # bytes, as the archive can hold them
    size: int = 0  # known to be on disk
    pending: np.ndarray = field(default_factory=lambda: _array(b""))
    provisional: int = 0  # bytes after all those, which the next write replaces


class Journal:
    def __init__(self, folder: Path, durable: bool) -> None:
        """If not `durable`, the files are scratch until published, and nothing waits for the disk."""
        self.folder, self.durable = folder, durable
        self.locked: set[str] = set()  # files that another program holds; their lines wait
        self._files: dict[str, _File] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def start(self, name: str, header: bytes = b"") -> None:
        self._files[name] = _File(_array(header))

    def append(self, name: str, lines: bytes) -> None:
        file = self._files[name]
        file.pending = np.concatenate([file.pending, _array(lines)])

    def load(self, shape: Any) -> Any | None:
        """The state in the folder's checkpoint, if it has one."""
        path = self.folder / CHECKPOINT
        if not path.is_file():
            return None
        try:
            state, self._files = load_archive(path, tuple[shape, dict[str, _File]])
            if any(name != Path(name).name for name in self._files):
                raise ValueError("it names a file elsewhere")
        except (UnreadableArchive, ValueError) as error:
            raise InputError(
                f"{path} is damaged or from another version, so there is no telling which rows were judged. "
                "Run once without --resume; the results so far are then kept in earlier/."
            ) from error
        return state

    def commit(self, state: Any) -> None:
        """Make the state and the lines appended so far permanent."""
        if not self.durable or self._checkpoint(state):
            self.flush()

    def close(self, state: Any, provisional: dict[str, bytes]) -> None:
        """With last lines that stand only until the journal goes on."""
        self.commit(state)
        provisional = {name: lines for name, lines in provisional.items() if name not in self.locked}
        for name, lines in provisional.items():
            self._files[name].provisional = len(lines)
        if self._checkpoint(state):
            for name, lines in provisional.items():
                with (self.folder / name).open("ab") as handle:
                    handle.write(lines)

    def flush(self) -> None:
        for name, file in self._files.items():
            if len(file.pending) or file.provisional or not file.size:
                try:
                    self._write(self.folder / name, file)
                    self.locked.discard(name)
                except PermissionError:  # on Windows, a spreadsheet has it open
                    self.locked.add(name)

    def _checkpoint(self, state: Any) -> bool:
        try:
            save_archive(self.folder / CHECKPOINT, (state, self._files), self.durable)
        except PermissionError:  # on Windows, a backup or a virus scanner has it open
            self.locked.add(CHECKPOINT)
            return False
        self.locked.discard(CHECKPOINT)
        return True

    def _write(self, path: Path, file: _File) -> None:
        with path.open("r+b" if path.exists() else "wb") as handle:
            lines, end = file.pending.tobytes(), handle.seek(0, os.SEEK_END)
            at_risk = max(len(lines), file.provisional) + (0 if file.size else len(file.header))
            # Someone else may have edited or removed the file. What they left stays.
            if not handle.seek(file.size if 0 <= end - file.size <= at_risk else end):
                lines = file.header.tobytes() + lines
            handle.write(lines)  # in one write, as others may read while it grows
            size = handle.truncate()
            if self.durable:
                os.fsync(handle.fileno())
        file.size, file.pending, file.provisional = size, _array(b""), 0


def _array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)
