"""The numbers of each file: its variables, its missing cells, and the rows that are not readings."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.labels import level_codes, levels_of
from faultbench.data.names import match_columns
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.variables import (
    EMPTY,
    TEXT,
    names_a_thing,
    numbers_a_place,
    why_not_a_measurement,
)
from faultbench.data.read import totals
from faultbench.data.read.cells import cells_at, distinct_texts, is_text, sample_of, texts_of
from faultbench.data.read.delimited import MISCOUNTED
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted, quoted

NO_READINGS = "no readings"
_ROWS_FOR_TOTALS = 5000  # the last ones; of the others, only the sums matter
_MOST_MISCOUNTED = 0.2  # of the rows; with more, the separator is wrong or not quoted
_STRAY_SHARE = 0.02  # so few numbers with the other decimal mark are typing slips, reported as missing


@dataclass
class Readings:
    """One file's columns that hold numbers, under the names that the first file gives them."""

    numbers: dict[str, Floats]
    not_numbers: dict[str, str]  # with the reason
    own_names: dict[str, str]


def read_numbers(file: WholeFile, own_names: dict[str, str], forced: bool) -> Readings:
    """`forced` reads every column as numbers, whatever it looks like."""
    reasons = {} if forced else {name: _why_no_numbers(file, own) for name, own in own_names.items()}
    names = [name for name in own_names if not reasons.get(name)]
    values = file.table.numerals.read([file.columns[own_names[name]] for name in names])
    not_numbers = {name: reason for name, reason in reasons.items() if reason}
    return Readings(dict(zip(names, values, strict=True)), not_numbers, own_names)


def _why_no_numbers(file: WholeFile, name: str) -> str | None:
    """Lots such as 3.1 and 3.10 only look like numbers."""
    if file.kinds[name] or not names_a_thing(name):
        return file.kinds[name]
    codes = (cell for cell in sample_of(file.columns[name], 40) if re.fullmatch(r"\d+\.0*[1-9]\d*", cell))
    return next((f"{TEXT}, such as '{code}'" for code in codes), None)


def candidate_columns(
    files: list[WholeFile], taken: Collection[str], spec: DatasetSpec
) -> list[dict[str, str]]:
    """For each file, its own name for every column that might be a variable."""
    if spec.variables is not None:
        names = list(dict.fromkeys(files[0].name_of(name, "variables") for name in spec.variables))
        names = [name for name in names if name not in taken]
        return [{name: file.name_of(name, "variables") for name in names} for file in files]
    known = list(files[0].columns)
    for file in files[1:]:
        matched = set(match_columns(known, file.columns).values())
        known += [name for name in file.columns if name not in matched]
    left_out = set(match_columns(taken, known).values())
    return [match_columns([name for name in known if name not in left_out], file.columns) for file in files]


def choose_variables(
    files: list[WholeFile], readings: list[Readings], kept: list[Bools], spec: DatasetSpec, text: bool
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The kept rows of each variable, and the reason for each column that is not one."""
    variables, excluded = {}, {}
    named = match_columns(
        [*spec.conditions, *(spec.angles or ()), *(spec.counters or ())], files[0].columns
    ).values()
    for name in dict.fromkeys(name for one in readings for name in one.own_names):
        parts = [
            one.numbers.get(name, np.full(len(rows), np.nan))[rows]
            for one, rows in zip(readings, kept, strict=True)
        ]
        values = np.concatenate(parts)
        wordy = [one.not_numbers[name] for one in readings if name in one.not_numbers]
        if not np.isfinite(values).any():
            for file, one in zip(files, readings, strict=True):
                _require_one_decimal_mark(file, one, name)
            reason: str | None = wordy[0] if wordy else EMPTY
            if spec.variables and not (wordy and text) and (shown := sample_of(files[0].columns[name], 1)):
                raise InputError(
                    f"{files[0].source}: column '{name}' holds text such as {quoted(shown)}, not numbers. "
                    "Remove it from dataset.variables."
                )
        elif spec.variables or name in named:
            reason = None
        elif 2 * len(wordy) > len(files):
            reason = wordy[0]
        else:
            is_nameless = name == "x1" or not (files[0].table.guesses["header"] or spec.column_names)
            is_first = name == files[0].table.names[0]
            reason = why_not_a_measurement(name, values, is_nameless=is_nameless, is_first=is_first)
        if reason:
            excluded[name] = reason
            continue
        for file, one in zip(files, readings, strict=True):
            if name not in one.own_names:
                raise InputError(
                    f"{file.source} has no column '{name}', which another of the files has. "
                    "Add it to dataset.ignore, or name it alike in every file."
                )
            _require_one_decimal_mark(file, one, name)
        variables[name] = values
    return variables, excluded


def add_categories(
    files: list[WholeFile],
    readings: list[Readings],
    kept: list[Bools],
    variables: dict[str, Floats],
    excluded: dict[str, str],
    spec: DatasetSpec,
) -> dict[str, tuple[str, ...]]:
    """Code the columns that name a few states in `variables`, and return their levels."""
    found, names = {}, [name for name, reason in excluded.items() if reason.startswith(TEXT)]
    if not spec.target:  # where a plan may scale such a column
        names += [
            name
            for name in dict.fromkeys([*variables, *excluded])
            if name not in names and numbers_a_place(name, variables.get(name, np.zeros(0)))
        ]
    for name in names:
        if all(name in one.own_names for one in readings):
            columns = [file.columns[one.own_names[name]] for file, one in zip(files, readings, strict=True)]
            texts = np.concatenate(list(map(texts_of, columns)))[np.concatenate(kept)]
            if levels := levels_of(texts):
                found[name], variables[name] = levels, level_codes(texts, levels)
                excluded.pop(name, None)
    return found


def rows_with_readings(file: WholeFile, readings: Readings, spec: DatasetSpec) -> Bools:
    """Leaves out damaged lines, lines with no number, and the totals under a table."""
    kept = np.ones(len(file), bool)
    for reason in dict.fromkeys(file.damaged.values()):
        rows = np.isin(np.arange(len(file)), [row for row, own in file.damaged.items() if own == reason])
        if reason in MISCOUNTED and rows.sum() > max(2, _MOST_MISCOUNTED * len(file)):
            raise InputError(
                f"{file.source}: {rows.sum():,} of {len(file):,} rows have {reason}, first row "
                f"{rows.argmax() + 1}. Put quotes around cells that hold the separator, "
                "or set dataset.separator."
            )
        file.leave_out(kept, rows, reason)
    has_number = np.zeros(len(file), bool)
    for values in readings.numbers.values():
        has_number |= ~np.isnan(values)
    if has_number.any() and not (spec.target or spec.merges_rows):
        file.leave_out(kept, ~has_number, NO_READINGS)
    if kept.any():
        file.leave_out(kept, _totals(file, list(readings.numbers.values()), kept), totals.REASON)
    return kept


def missing_cell_notes(file: WholeFile, readings: Readings, names: Collection[str], kept: Bools) -> list[str]:
    words: Counter[str] = Counter()
    infinite, gappy, notes = {}, {}, []
    for name in names:
        values = readings.numbers.get(name, np.full(len(file), np.nan))
        if count := int(np.sum(kept & np.isinf(values))):
            infinite[name] = count
        if (gaps := kept & np.isnan(values)).any():
            gappy[name] = int(gaps.sum())
            if (
                is_text(column := file.columns[readings.own_names[name]])
                and np.isnan(values).sum() > column.null_count
            ):
                words.update(filter(None, map(str.strip, texts_of(column)[gaps].tolist())))
    if gappy:
        spelled = (
            f"; {words.total():,} of them held {quoted([w for w, _ in words.most_common()], 3)}"
            if words
            else ""
        )
        notes.append(
            f"{file.source}: {counted(sum(gappy.values()), 'missing cell')} in {quoted(gappy, 4)}{spelled}."
        )
    if infinite:
        notes.append(
            f"{file.source}: {counted(sum(infinite.values()), 'infinite value')} in {quoted(infinite, 4)}, "
            "read as missing."
        )
    return notes


def _require_one_decimal_mark(file: WholeFile, readings: Readings, name: str) -> None:
    """Numbers written with the other mark would otherwise pass for missing cells."""
    if name not in readings.numbers or not is_text(column := file.columns[readings.own_names[name]]):
        return
    unread = np.isnan(readings.numbers[name])
    if unread.sum() - column.null_count <= _STRAY_SHARE * len(unread):
        return
    texts, codes = distinct_texts(column)
    foreign = unread & np.isin(
        codes, [code for code in np.unique(codes[unread]) if file.table.numerals.is_foreign(texts[code])]
    )
    if foreign.sum() > _STRAY_SHARE * len(unread):
        row = foreign.argmax()
        raise InputError(
            f"{file.source}: column '{name}' has '{texts[codes[row]]}' in row {row + 1}, "
            f"but the decimal mark of this file is taken to be '{file.table.numerals.decimal}'. "
            "Set dataset.decimal, or write all numbers with one mark, or add the column to dataset.ignore."
        )


def _totals(file: WholeFile, columns: list[Floats], kept: Bools) -> Bools:
    rows, found = np.flatnonzero(kept), np.zeros(len(file), bool)
    last, columns = rows[-_ROWS_FOR_TOTALS:], columns[: totals.MOST_COLUMNS]
    earlier = kept & (np.arange(len(file)) < last[0])
    with np.errstate(all="ignore"):
        sums = np.array([column.sum(where=earlier & ~np.isnan(column)) for column in columns])
    numbers = np.array([column[last] for column in columns]).reshape(-1, len(last)).T
    count = totals.count_totals(cells_at(next(iter(file.columns.values())), last), numbers, sums)
    found[rows[len(rows) - count :]] = True
    return found
