"""The files of a data set, each read whole."""

import glob
import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.names import match_columns, natural_order, require_columns
from faultbench.data.prepare.variables import (
    CLOCK,
    TIMESTAMP,
    may_be_a_clock,
    why_not_a_measurement,
    why_not_numbers,
)
from faultbench.data.read.cells import Cells, Column, codes_of, number_column
from faultbench.data.read.delimited import Batch
from faultbench.data.read.layout import SAMPLE_ROWS
from faultbench.data.read.limits import require_within
from faultbench.data.read.sources import finished_chunks, kind_of, opened
from faultbench.data.read.table import Table, read_table
from faultbench.data.read.times import time_cells, time_columns
from faultbench.data.spec import DataFile, DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted

_HELD_UNCOUNTED = 100_000_000  # bytes


@dataclass
class WholeFile:
    entry: DataFile
    table: Table
    columns: Cells
    damaged: dict[int, str]
    unfinished: bool

    @classmethod
    def of(cls, table: Table, entry: DataFile) -> "WholeFile":
        if not (batches := list(table.batches)):
            raise InputError(
                f"{table.source} has a header ({quoted(table.names, 4)}) but no rows. Export it again."
            )
        whole = Batch.joined(batches)
        return cls(entry, replace(table, batches=()), table.cells(whole), whole.damaged, whole.unfinished)

    def as_table(self) -> Table:
        return replace(
            self.table, batches=[Batch(list(self.columns.values()), self.damaged, self.unfinished)]
        )

    @cached_property
    def kinds(self) -> dict[str, str | None]:
        """For each column, why it does not hold numbers, or None."""
        return {name: why_not_numbers(column) for name, column in self.columns.items()}

    def numbers(self, name: str) -> Floats:
        return self.table.numerals.read([self.columns[name]])[0]

    def portable(self, name: str) -> Column:
        """For another table, which may have another decimal mark: numbers are converted now."""
        return self.columns[name].cast(pa.string()) if self.kinds[name] else number_column(self.numbers(name))

    def time_cells(self, name: str) -> Column:
        """A column of times, with the date or the time of day that stands beside it."""
        return time_cells(self.columns, time_columns(self.columns, name))

    @cached_property
    def likely_time(self) -> str | None:
        """The first column of dates or times, unless a later one is much finer; else one of elapsed time."""
        stamps = [name for name, kind in self.kinds.items() if kind == TIMESTAMP]
        if len(stamps) > 1:
            counts = [len(codes_of(self.time_cells(name))[0]) for name in stamps]
            return next(name for name, count in zip(stamps, counts, strict=True) if 2 * count > max(counts))
        return stamps[0] if stamps else next(filter(self._is_elapsed_time, self.columns), None)

    def _is_elapsed_time(self, name: str) -> bool:
        is_first, is_nameless = name == self.table.names[0], not self.table.guesses["header"]
        if self.kinds[name] or not (is_first or may_be_a_clock(name)):
            return False
        return (
            why_not_a_measurement(name, self.numbers(name), is_first=is_first, is_nameless=is_nameless)
            == CLOCK
        )

    def time_column(self, wanted: str | None) -> str:
        """For a file beside the main one, which may have its own name for the time."""
        if name := match_columns([wanted or ""], self.columns).get(wanted or "") or self.likely_time:
            return name
        raise InputError(
            f"{self.source} has no column of times among {quoted(self.columns)}. Give it the name that the "
            "time has in the other files; in dataset.join, name it with `time`."
        )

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

    def leave_out(self, kept: Bools, rows: Bools, reason: str) -> None:
        """Take the rows out of `kept`, with a note on those that were in it."""
        if (rows := rows & kept).any():
            self.table.notes.append(left_out(self.source, np.flatnonzero(rows) + 1, reason))
            kept[rows] = False


def left_out(source: str, numbers: Ints, reason: str) -> str:
    """A note on the rows with these numbers, which count rows of data from 1."""
    if len(numbers) == 1:
        return f"{source}: left out row {numbers[0]} ({reason})."
    return f"{source}: left out {len(numbers):,} rows ({reason}): {quoted(numbers.tolist(), 5)}."


def read_files(spec: DatasetSpec, notes: list[str]) -> list[WholeFile]:
    files, cells = [], 0
    for entry in data_files(spec):
        files.append(read_whole(entry, spec, notes, cells))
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
        return _matching(pattern / "*") if pattern.is_dir() else [pattern]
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


def read_whole(entry: DataFile, spec: DatasetSpec, notes: list[str], cells_before: int = 0) -> WholeFile:
    own = {key: value for key in ("transpose", "sheet") if (value := getattr(entry, key)) is not None}
    with opened(entry.path) as file:
        if not entry.path.is_file():
            raise InputError(f"{entry.path} is a pipe or a device. Save the data to a file first.")
        size = entry.path.stat().st_size
        require_within("bytes", size, str(entry.path))
        table = read_table(file, entry.path, spec.model_copy(update=own), notes)
        batches, rows, held = [], 0, 0
        may_count_lines = "separator" in table.guesses and not spec.transpose
        for batch in table.batches:
            rows += len(batch)
            require_within("rows", rows, table.source)
            require_within("cells", cells_before + rows * len(table.names), table.source)
            batches.append(batch)
            held += sum(column.nbytes for column in batch.columns)
            if may_count_lines and held > _HELD_UNCOUNTED:
                _require_few_lines(entry.path, table, cells_before)
                may_count_lines = False
    accented = [name for name in table.names if not name.isascii()]
    if accented and table.guesses.get("encoding") == "cp1252" and not spec.encoding:
        notes.append(
            f"{table.source} is read as Windows-1252. If {quoted(accented, 2)} is garbled, set "
            "dataset.encoding, for instance to cp1251."
        )
    return WholeFile.of(replace(table, batches=batches), entry)


def file_digest(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _require_few_lines(path: Path, table: Table, cells_before: int) -> None:
    """Count the lines of a large file, so that one past the limits is refused without being held."""
    size = lines = 0
    with opened(path) as file:
        for chunk in finished_chunks(file, kind_of(file), table.source):
            size += len(chunk)
            lines += chunk.count(b"\n") or chunk.count(b"\r")
            require_within("bytes", size, table.source)
            require_within("rows", lines - SAMPLE_ROWS, table.source)  # so many may be titles
            require_within("cells", cells_before + (lines - SAMPLE_ROWS) * len(table.names), table.source)
