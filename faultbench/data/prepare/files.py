"""The files of a data set, each read whole."""

import glob
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Ints
from faultbench.data.names import natural_order, require_columns
from faultbench.data.read.cells import Column
from faultbench.data.read.limits import require_within
from faultbench.data.read.sources import opened
from faultbench.data.read.table import Table, read_table
from faultbench.data.spec import DataFile, DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted


@dataclass
class WholeFile:
    entry: DataFile
    table: Table
    columns: dict[str, Column]
    damaged: dict[int, str]
    unfinished: bool
    sha256: str

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def source(self) -> str:
        return self.table.source

    def name_of(self, wanted: str, key: str) -> str:
        """The file's own spelling of the column that the config names under a key."""
        return require_columns([wanted], list(self.columns), self.source, key)[0]

    def column(self, wanted: str, key: str) -> Column:
        return self.columns[self.name_of(wanted, key)]

    def leave_out(self, rows: Bools, reason: str) -> None:
        if rows.any():
            self.table.notes.append(left_out(self.source, np.flatnonzero(rows) + 1, reason))


def left_out(source: str, numbers: Ints, reason: str) -> str:
    """A note on the rows with these numbers, which count rows of data from 1."""
    if len(numbers) == 1:
        return f"{source}: left out row {numbers[0]} ({reason})."
    return f"{source}: left out {len(numbers):,} rows ({reason}): {quoted(numbers.tolist(), 5)}."


def read_files(spec: DatasetSpec, notes: list[str]) -> list[WholeFile]:
    files, cells = [], 0
    for entry in data_files(spec):
        files.append(_read_whole(entry, spec, notes, cells))
        cells += len(files[-1]) * len(files[-1].columns)
    return files


def data_files(spec: DatasetSpec) -> list[DataFile]:
    """One entry for each file, with patterns expanded."""
    if spec.path is None:
        raise InputError("dataset needs a `path` to a data file, or `builtin: iris`.")
    given = spec.path if isinstance(spec.path, list) else [spec.path]
    entries: dict[tuple[Path, str | None], DataFile] = {}
    for item in given:
        entry = item if isinstance(item, DataFile) else DataFile(path=item)
        for path in _matching(entry.path):
            # The first mention holds, so one odd file can be listed before a pattern that includes it.
            entries.setdefault((path, entry.sheet), entry.model_copy(update={"path": path}))
    return list(entries.values())


def _matching(pattern: Path) -> list[Path]:
    if _exists(pattern):
        return [pattern]
    if _exists(from_windows := Path(str(pattern).replace("\\", "/"))):
        return [from_windows]
    if not glob.has_magic(str(pattern)) or "\0" in str(pattern):
        return [pattern]
    # Brackets in the names of folders that exist are not part of the pattern.
    root = next((folder for folder in pattern.parents if _exists(folder)), Path())
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    paths = [root / name for name in sorted(found, key=natural_order)]
    paths = [path for path in paths if path.is_file() and not path.name.startswith("~$")]  # Excel's locks
    if not paths:
        raise InputError(f"No file matches {pattern}. Check dataset.path; it starts at the config's folder.")
    return paths


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False


def _read_whole(entry: DataFile, spec: DatasetSpec, notes: list[str], cells_before: int) -> WholeFile:
    own = {key: value for key in ("transpose", "sheet") if (value := getattr(entry, key)) is not None}
    with opened(entry.path) as file:
        if not entry.path.is_file():
            raise InputError(f"{entry.path} is a pipe or a device. Save the data to a file first.")
        require_within("bytes", entry.path.stat().st_size, str(entry.path))
        table = read_table(file, entry.path, spec.model_copy(update=own), notes)
        batches, rows = [], 0
        damaged: dict[int, str] = {}
        for batch in table.batches:
            damaged |= {rows + row: reason for row, reason in batch.damaged.items()}
            rows += len(batch)
            require_within("rows", rows, table.source)
            require_within("cells", cells_before + rows * len(table.names), table.source)
            batches.append(batch)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256")
    if not rows:
        raise InputError(
            f"{table.source} has a header ({quoted(table.names, 4)}) but no rows. Export it again."
        )
    columns = {name: pa.concat_arrays([b.columns[i] for b in batches]) for i, name in enumerate(table.names)}
    return WholeFile(entry, table, columns, damaged, batches[-1].unfinished, digest.hexdigest())
