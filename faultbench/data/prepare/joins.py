"""A table with the columns of another, such as laboratory results, matched by key or by time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Conventions
from faultbench.data.labels import UNSEEN, positions_among
from faultbench.data.names import expand_patterns, folded, match_columns, require_columns
from faultbench.data.prepare.files import read_whole
from faultbench.data.read.cells import Cells, cells_at, distinct_texts
from faultbench.data.read.delimited import Batch
from faultbench.data.read.table import Table
from faultbench.data.read.times import TimeReader, seconds_of, time_cells, time_columns
from faultbench.data.spec import DataFile, DatasetSpec, Join, seconds_in
from faultbench.errors import InputError
from faultbench.wording import counted, listed, quoted


def joined(
    table: Table, spec: DatasetSpec, trained: Conventions | None = None, follow: bool = False
) -> Table:
    """The table with the columns of each entry of dataset.join. New rows come with `trained`.

    Rows match by key, by time, or by time among rows of one key. By time, a variable is that of the latest
    row that is not later. A label or a target goes to the one nearest row, earlier or later.
    """
    for join in spec.join:
        joiner = _Joiner(table, spec, join, trained, follow)
        table = table.reshaped([*table.names, *joiner.names], joiner.batches())
    return table


class _Joiner:
    def __init__(
        self, table: Table, spec: DatasetSpec, join: Join, trained: Conventions | None, follow: bool
    ) -> None:
        self._table, self._join, self._follow, self._is_training = table, join, follow, trained is None
        own = DatasetSpec(missing=spec.missing, sheet=join.sheet)
        self._other = other = read_whole(DataFile(path=join.path), own, table.notes)
        keys = list(join.key or ())
        if spec.by and spec.by not in keys and match_columns([spec.by], other.columns):
            keys.append(spec.by)
        self._keys = require_columns(keys, table.names, table.source, "join")
        matched_on = [other.name_of(key, "join") for key in keys]
        self._key_values = [distinct_texts(other.columns[key])[0] for key in matched_on]
        self._their_keys = _key_codes(other.columns, matched_on, self._key_values)
        self._their_seconds: Floats | None = None
        if join.within:
            [self._time] = require_columns([spec.time or "time"], table.names, table.source, "time")
            self._reader = TimeReader(spec, trained, f"{table.source}, column '{self._time}'")
            self._their_time = (
                other.name_of(join.time, "join") if join.time else other.time_column(self._time)
            )
            matched_on += time_columns(other.columns, self._their_time)

        added = [name for name in other.columns if name not in matched_on]
        wanted = filter(None, [spec.label, spec.target, *(spec.label_columns or ())])
        self._answers = list(match_columns(wanted, added).values())
        texts = match_columns([name for name in spec.columns_named() if name != spec.target], added).values()
        self._columns = {
            name: other.columns[name] if name in texts else other.portable(name) for name in added
        }
        taken = set(map(folded, table.names))
        self.names = [f"{name} ({join.path.stem})" if folded(name) in taken else name for name in added]
        ignored = match_columns(expand_patterns(spec.ignore, self.names), self.names).values()
        rest = [name for name in self.names if name not in (*self._answers, *texts, *ignored)]
        if self._answers and rest and self._is_training and not spec.variables:
            table.notes.append(
                f"{other.source} also adds {quoted(rest)}. What is known only with {quoted(self._answers)} "
                "belongs in dataset.ignore, or it flatters the model and new rows will need it."
            )

    def batches(self) -> Iterator[Batch]:
        batches = self._table.batches
        if self._answers and self._join.within and not self._follow:  # the nearest row may be in the next one
            batches = [Batch.joined(whole)] if (whole := list(batches)) else []
        used, rows, matched = np.zeros(len(self._other), bool), 0, 0
        for batch in batches:
            earlier, nearest = self._matches(self._table.cells(batch), used)
            found = nearest if self._answers else earlier
            used[found[found >= 0]] = True
            rows, matched = rows + len(batch), matched + int(np.sum(found >= 0))
            added = [
                cells_at(column, nearest if name in self._answers else earlier)
                for name, column in self._columns.items()
            ]
            yield replace(batch, columns=[*batch.columns, *added])
        self._report(int(used.sum()), matched, rows)

    def _matches(self, cells: Cells, used: Bools) -> tuple[Ints, Ints]:
        """For each row: the other table's row that gives its variables, and the one that gives its answer."""
        other, ours, theirs = self._other, _key_codes(cells, self._keys, self._key_values), self._their_keys
        if not self._join.within:
            found = _as_of(ours, np.zeros(len(ours)), theirs, np.zeros(len(theirs)), 0)
            return found, found
        seconds = seconds_of(self._reader.read(time_cells(cells, time_columns(cells, self._time))))
        if self._their_seconds is None:  # only now, since the table's own times show how to read them
            where = f"{other.source}, column '{self._their_time}'"
            self._their_seconds = seconds_of(
                self._reader.read_other(other.time_cells(self._their_time), where)
            )
        reach = seconds_in(self._join.within)
        earlier = _as_of(ours, seconds, theirs, self._their_seconds, reach)
        if not self._answers:
            return earlier, earlier
        return earlier, _nearest(ours, seconds, np.where(used, -1, theirs), self._their_seconds, reach)

    def _report(self, used: int, matched: int, rows: int) -> None:
        table, other, within = self._table, self._other, self._join.within
        how = listed([*(f"'{key}'" for key in self._keys), *([f"time within {within}"] if within else [])])
        if not matched and self._is_training:
            raise InputError(
                f"No row of {other.source} matches one of {table.source} by {how}. Check dataset.join."
            )
        table.notes.append(
            f"Joined by {how}: {used:,} of the {counted(len(other), 'row')} of {other.source} went to "
            f"{matched:,} of the {rows:,} of {table.source}."
        )
        keys = self._their_keys[self._their_keys >= 0]
        if not within and (repeats := len(keys) - len(np.unique(keys))):
            table.notes.append(
                f"{other.source}: a key comes again in {counted(repeats, 'row')}; its last row holds."
            )


def _key_codes(cells: Cells, names: list[str], values: list[list[str]]) -> Ints:
    """One number for each combination of the values, and -1 for a blank or another value."""
    codes = np.zeros(len(next(iter(cells.values()))), np.int64)
    lacking: Bools = codes > 0
    for name, known in zip(names, values, strict=True):
        texts, rows = distinct_texts(cells[name])
        own = np.where([bool(text.strip()) for text in texts], positions_among(texts, known), UNSEEN)[rows]
        codes, lacking = codes * len(known) + own, lacking | (own == UNSEEN)
    return np.where(lacking, -1, codes)


def _as_of(
    keys: Ints,
    seconds: Floats,
    other_keys: Ints,
    other_seconds: Floats,
    reach: float,
    direction: str = "backward",
) -> Ints:
    """For each row, the position of its match among the others, or -1."""
    import pandas as pd

    left, right = (
        pd.DataFrame({"key": k, "time": s, "row": np.arange(len(k))})[(k >= 0) & ~np.isnan(s)].sort_values(
            "time", kind="stable"
        )
        for k, s in ((keys, seconds), (other_keys, other_seconds))
    )
    pairs = pd.merge_asof(
        left, right, on="time", by="key", tolerance=float(reach), direction=direction
    ).dropna()
    found = np.full(len(keys), -1)
    found[pairs["row_x"].to_numpy(int)] = pairs["row_y"].to_numpy(int)
    return found


def _nearest(keys: Ints, seconds: Floats, other_keys: Ints, other_seconds: Floats, reach: float) -> Ints:
    """Each of the others goes to its nearest row. Of several that go to one row, the nearest holds."""
    row_of = _as_of(other_keys, other_seconds, keys, seconds, reach, "nearest")
    others = np.flatnonzero(row_of >= 0)
    others = others[np.argsort(-np.abs(other_seconds[others] - seconds[row_of[others]]), kind="stable")]
    found = np.full(len(keys), -1)
    found[row_of[others]] = others
    return found
