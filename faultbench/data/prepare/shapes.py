"""Recognising a file's shape and its special columns, where the case is plain.

The thresholds are heuristics, tried on the real sets of the benchmarks and on simulated plant exports.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from faultbench.arrays import Floats, Ints, stretches
from faultbench.data.dataset import Block
from faultbench.data.labels import Coder
from faultbench.data.names import ID_SUFFIX, folded, is_named, match_columns, require_columns, words_of
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.joins import joined
from faultbench.data.prepare.long_form import ASIDE, TAG, pivoted, tag_table, tags_in
from faultbench.data.prepare.streams import step_for
from faultbench.data.prepare.time_order import usual_step
from faultbench.data.prepare.variables import TEXT, TIMESTAMP, is_angle, is_total, why_not_a_measurement
from faultbench.data.read.cells import codes_of, sample_of, texts_of
from faultbench.data.read.quality import VALUE
from faultbench.data.read.times import TimeReader, seconds_of, time_columns, unix_format
from faultbench.data.spec import DatasetSpec, Long
from faultbench.errors import InputError

_MACHINE = re.compile(
    r"(.* )?(machine|maschine|asset|equipment|device|unit|turbine|wtg|pump|press|motor|engine|compressor|line"
    rf"|meter|site|plant|station|well|inverter|chiller|boiler|furnace|reactor|robot|vehicle"
    rf"|anlage|aggregat|pumpe|linie|generator|fan|blower|oven|kiln){ID_SUFFIX}"
)
_BATCH = re.compile(
    rf"(.* )?(batch|lot|shot|cycle|stroke|wafer|heat|charge|run|part|piece|weld|zyklus|schuss){ID_SUFFIX}"
)
MOST_STREAMS = 1000
_FEWEST_ROWS = 8  # of a stream or a batch, and the fewest batches
_ROWS_JUDGED = 100_000
_SHARED_TIMES = 0.3  # of the rows repeat a time, where several tags or machines are logged
_STILL_SHARED = 0.02  # of them still do, once the column that tells them apart is counted in
_TAKING_TURNS = 0.4  # of the steps in time go to another machine; two that report at random give 0.5
_SETS_LEVEL = 0.8  # of a reading's variance
_SAME_COURSE = 0.7  # of a reading's variance within batches
_ROWS_APART = 0.1  # of the rows have times more than a step apart
_LEADING = 3  # columns, among which an export puts what its rows belong to


class Shaper:
    """Gives the files of a data set the wide shape. `spec` gains the keys that it finds on the way."""

    def __init__(self, spec: DatasetSpec) -> None:
        self.spec = spec
        self.found: dict[str, str] = {}  # those keys, each with the reason

    def add(self, key: str, value: Any, reason: str) -> None:
        self.spec = self.spec.model_copy(update={key: value})
        self.found[key] = reason

    def wide(self, files: list[WholeFile]) -> list[WholeFile]:
        spec, first = self.spec, files[0]
        if spec.needs_time or any(file.entry.from_ or file.entry.to for file in files):
            self._need_time(first, "from, to, exclude, events, every and within need")
        if spec.tag_files or (spec.tag_files is None and not spec.long and self._find_tag_files(files)):
            self._need_time(first, "tag_files needs")
            exports = groupby(files, lambda file: (file.entry.from_, file.entry.to, file.entry.label))
            tag_sets = [list(export) for _, export in exports]
            files = [WholeFile.of(tag_table(own, self.spec), own[0].entry) for own in tag_sets]
        elif long := spec.long or (spec.long is None and self._find_long(first)):
            self._need_time(first, "long needs")
            self._find_by(first, first.name_of(long.name, "long"), first.name_of(long.value, "long"))
            files = [WholeFile.of(pivoted(f.as_table(), self.spec, long), f.entry) for f in files]
            gone = match_columns(spec.ignore, set(first.columns) - set(files[0].columns))
            self.spec = self.spec.model_copy(
                update={"ignore": [name for name in spec.ignore if name not in gone]}
            )
        else:
            _require_shared_times(first, spec)
            self._find_by(first)
        if spec.join:
            files = [WholeFile.of(joined(file.as_table(), self.spec), file.entry) for file in files]
        self._find_batch(files[0])
        return files

    def find_columns(self, block: Block, names: list[str], source: str) -> None:
        """Check the variables that the spec lists under each key, and find those of a key that is open.

        `names` are the numeric variables, which are the block's first columns.
        """
        own = {}
        for key in ("conditions", "angles", "counters", "summed"):
            if listed := getattr(self.spec, key):
                # A forecast itself deals with a target that is a running total.
                targets = [self.spec.target] if self.spec.target and key in ("counters", "summed") else []
                found = require_columns(listed, [*names, *targets], source, key, noun="variable")
                own[key] = [name for name in found if key == "summed" or name not in targets]
        self.spec = spec = self.spec.model_copy(update=own)
        is_merged = (spec.long or spec.tag_files) and not (spec.every or spec.batch)
        answered = np.isfinite(block.values[:, -1]) if spec.target else block.has_label
        if is_merged and (step := step_for(block, len(names), answered)):
            self.add("every", step, "the tags are not read at the same times")
        columns = dict(zip(names, block.values.T, strict=False))
        if spec.angles is None and (found := [name for name in names if is_angle(name, columns[name])]):
            self.add("angles", found, "these are degrees, where 360 is 0")
        # For a target, the total itself may be what predicts, as a tool's hours do.
        if (
            spec.counters is None
            and not (spec.target or spec.batch)
            and (spec.ordered or block.time is not None)
        ):
            streams = stretches(block.by, len(block))
            if found := [
                name for name in names if all(is_total(name, columns[name][rows]) for rows in streams)
            ]:
                self.add("counters", found, "these are running totals, so their rates are used")

    @property
    def notes(self) -> list[str]:
        given = self.spec.model_dump(include=set(self.found))
        typed = {key: json.dumps(value, ensure_ascii=False).replace('"', "") for key, value in given.items()}
        said = {key: reason for key, reason in self.found.items() if key != "time"}  # which is always sought
        return [f"Read with {key}: {typed[key]}, because {reason}." for key, reason in said.items()]

    def _time(self, file: WholeFile) -> str | None:
        return file.name_of(self.spec.time, "time") if self.spec.time else file.likely_time

    def _need_time(self, file: WholeFile, who: str) -> None:
        if not (time := self._time(file)):
            raise InputError(f"{file.source} has no column of times, which {who}. Name it with dataset.time.")
        if not self.spec.time:
            self.add("time", time, "it holds the times")
        if not (self.spec.time_format or file.kinds[time]) and (form := unix_format(file.numbers(time))):
            self.add("time_format", form, f"'{time}' counts from 1970")

    def _find_tag_files(self, files: list[WholeFile]) -> bool:
        """Different tags over one period."""
        if len(files) < 2 or any(file.entry.label or not file.likely_time for file in files):
            return False
        tags = [set(map(folded, own.values())) for own in tags_in(files, self.spec)]
        spans = []
        for file, own in zip(files, tags, strict=True):
            if file is files[0] or (own and own.isdisjoint(tags[0])):
                name = file.time_column(self.spec.time)
                time = TimeReader(self.spec).read(file.time_cells(name))
                if (
                    time.dtype.kind != "M"
                    and not unix_format(time)
                    and set(own) - set(map(folded, file.columns))
                ):
                    return False  # runs, each with its own elapsed time
                spans.append((np.fmin.reduce(seconds_of(time)), np.fmax.reduce(seconds_of(time))))
        if not any(start < spans[0][1] and end > spans[0][0] for start, end in spans[1:]):
            return False
        self.add("tag_files", True, "the files hold different tags over the same period")
        return True

    def _find_long(self, file: WholeFile) -> Long | None:
        if not (time := self._time(file)):
            return None
        spec = self.spec
        free = _free_columns(file, spec, time)
        long = _tag_and_value(file, time, free)
        numbers = [name for name in free if not file.kinds[name] and not is_named(name, ASIDE)]
        if not long and len(numbers) == 1 and not match_columns([spec.target or ""], file.columns):
            others = [name for name in free if name not in numbers and not is_named(name, _BATCH)]
            key = _key_column(file, time, [], others) or next(
                (
                    name
                    for name in others
                    if self._alternates(file, name) and _sets_level(file, name, numbers[0])
                ),
                None,
            )
            if key and not is_named(key, _MACHINE):
                if is_named(key, TAG) or is_named(numbers[0], VALUE):
                    long = Long(name=key, value=numbers[0])
                elif spec.by is None and not spec.label:
                    raise InputError(
                        f"{file.source} mixes a series of '{numbers[0]}' for each '{key}'. If that "
                        f"names variables, set dataset.long to {{name: {key}, value: {numbers[0]}}}; if it "
                        f"names machines, set dataset.by to {key}."
                    )
        if long and 2 * len(codes_of(tags := file.columns[long.name][:_ROWS_JUDGED])[0]) <= len(tags):
            self.add("long", long, f"each line holds one '{long.value}' of one '{long.name}'")
            return long
        return None

    def _find_by(self, file: WholeFile, tag: str | None = None, value: str | None = None) -> None:
        """A column that tells apart rows of the same time, or that names machines whose rows alternate."""
        spec = self.spec
        if spec.by is not None or spec.ordered is False or not (time := self._time(file)):
            return
        free = [name for name in _free_columns(file, spec, time) if name not in (tag, value)]
        others = [
            name for name in free if (file.kinds[name] or "").startswith(TEXT) or is_named(name, _MACHINE)
        ]
        # With an answer to learn, a column such as the cavity is better used as a variable.
        has_answer = (spec.label or spec.label_columns or spec.target) and not spec.ordered
        has_clock = any(
            ":" in cell
            for name in time_columns(file.columns, time)
            for cell in sample_of(file.columns[name], 3)
        )
        if has_answer or not has_clock:
            others = [name for name in others if is_named(name, _MACHINE)]
        elif not (tag or spec.batch or any(is_named(name, _BATCH) for name in free)):
            # Machines may be numbered. But so are the samples of one second, which set no reading's level.
            others += _numbers_that_set_a_level(file, time, [name for name in free if name not in others])
        if key := _key_column(file, time, [tag] if tag else [], others):
            reason = f"each time has a row for each '{key}'"
        else:
            machines = [name for name in others if is_named(name, _MACHINE) and not (has_answer or tag)]
            machines = [
                name
                for name in machines
                if file.kinds[name] or re.search(r"(id|no|nr|number)$", words_of(name))
            ]
            key = next((name for name in machines if self._alternates(file, name)), None)
            reason = f"the rows of each '{key}' alternate with the others"
        if key:
            self._need_time(file, "by needs")
            self.add("by", key, reason)

    def _alternates(self, file: WholeFile, name: str) -> bool:
        """Whether a column's few values take turns, in the order of the dates."""
        values, codes = codes_of(file.columns[name])
        if not 1 < len(values) <= min(50, len(codes) / _FEWEST_ROWS / 2):
            return False
        time = TimeReader(self.spec).read(file.time_cells(self._time(file) or ""))
        return bool(np.mean(np.diff(codes[np.argsort(time, kind="stable")]) != 0) > _TAKING_TURNS)

    def _find_batch(self, file: WholeFile) -> None:
        """A numbered batch whose rows stand together, and in which most readings run the same course."""
        spec = self.spec
        if spec.batch is not None or spec.sequence or spec.group or spec.every or spec.by or spec.ordered:
            return
        if spec.events or spec.faults_from_row or spec.label_columns:
            return
        free = _free_columns(file, spec, self._time(file))
        answers = match_columns(filter(None, [spec.label, spec.target]), file.columns).values()
        # Under any name, a column may mark the batches that each have one answer.
        unnamed = [name for name in free[:_LEADING] if answers and _comes_once_each(file, name)]
        for name in dict.fromkeys([*(name for name in free if is_named(name, _BATCH)), *unnamed]):
            starts = np.diff(Coder().continued(texts_of(file.columns[name][:_ROWS_JUDGED])), prepend=-1) != 0
            batch_of = np.cumsum(starts) - 1
            lengths = np.bincount(batch_of)
            if min(len(lengths), np.median(lengths)) < _FEWEST_ROWS:
                continue
            if any(_changes_within(file, answer, batch_of) for answer in answers):
                continue
            part = (
                (np.arange(len(starts)) - np.flatnonzero(starts)[batch_of])
                * _FEWEST_ROWS
                // lengths[batch_of]
            )
            readings = [other for other in free if other != name and not file.kinds[other]][:30]
            shares = [_explained(file.numbers(other)[: len(part)], part, batch_of) for other in readings]
            if np.mean([share > _SAME_COURSE for share in shares if not np.isnan(share)] or [False]) >= 0.5:
                self.add("batch", name, f"the readings run the same course in each '{name}'")
                return


def _tag_and_value(file: WholeFile, time: str, free: list[str]) -> Long | None:
    """Columns such as Tag and Value, with no other readings beside them."""
    values = [name for name in free if is_named(name, VALUE)]
    tags = [name for name in free if is_named(name, TAG) and name not in values]
    # A database numbers its tags, but numbers under a plain name such as Signal may be readings.
    numbered = [name for name in tags if not file.kinds[name]]
    coded = _key_column(file, time, [], numbered)
    tags = [name for name in tags if name not in numbered or name == coded or " " in words_of(name)]
    if not (tags and values):
        return None
    first = replace(file, columns={name: file.columns[name][:_ROWS_JUDGED] for name in free})
    tag = max(tags, key=lambda name: (name not in numbered, len(codes_of(first.columns[name])[0])))
    value = max(values, key=lambda name: np.isfinite(first.numbers(name)).sum())

    def holds_other_readings(name: str) -> bool:
        if name in (*tags, value) or file.kinds[name] or is_named(name, ASIDE) or is_named(name, _MACHINE):
            return False
        numbers, codes = first.numbers(name), [codes_of(first.columns[own])[1] for own in (tag, name)]
        is_fixed_by_tag = _distinct(codes) == _distinct(codes[:1])
        is_copy = not np.any(np.abs(numbers - first.numbers(value)) > 0)  # or it is filled in its place
        return not (is_fixed_by_tag or is_copy or why_not_a_measurement(name, numbers))

    return None if any(map(holds_other_readings, free)) else Long(name=tag, value=value)


def _require_shared_times(file: WholeFile, spec: DatasetSpec) -> None:
    """In a trend export with a time before each tag, a row may hold readings that are hours apart."""
    clocks = [name for name, kind in file.kinds.items() if kind == TIMESTAMP]
    if spec.time or len(clocks) < 2 or clocks != list(file.columns)[:-1:2]:
        return
    reader = TimeReader(spec)
    first, *others = (seconds_of(reader.read(file.columns[name])) for name in clocks)
    for name, seconds in zip(clocks[1:], others, strict=True):
        if np.mean(np.abs(seconds - first) > (usual_step(first) or np.inf)) > _ROWS_APART:
            raise InputError(
                f"{file.source}: each tag has its own times, and '{name}' differs from '{clocks[0]}' in the "
                "same row. Export the tags on common times, or one reading a line, or one file a tag. If the "
                "rows do belong together, name their time with dataset.time."
            )


def _free_columns(file: WholeFile, spec: DatasetSpec, time: str | None) -> list[str]:
    """Those that the config leaves open."""
    named = match_columns([*spec.columns_named(), *spec.ignore, *spec.running], file.columns).values()
    taken = {*named, *(time_columns(file.columns, time) if time else ())}
    taken |= {name for name, column in file.columns.items() if column.null_count == len(column)}
    return [name for name in file.columns if name not in taken and file.kinds[name] != TIMESTAMP]


def _key_column(file: WholeFile, time: str, others: list[str], candidates: Iterable[str]) -> str | None:
    """The first candidate that tells apart the many rows that agree in their time and the other columns."""
    if not (candidates := list(candidates)):
        return None
    moments = codes_of(file.time_cells(time))[1]
    rows = moments % (len(file) // _ROWS_JUDGED + 1) == 0
    base = [moments[rows], *(codes_of(file.columns[name])[1][rows] for name in others)]
    if _repeated_share(base) < _SHARED_TIMES:
        return None
    for name in candidates:
        values, codes = codes_of(file.columns[name])
        if (
            len(values) <= min(MOST_STREAMS, len(file) / _FEWEST_ROWS)
            and _repeated_share([*base, codes[rows]]) < _STILL_SHARED
        ):
            return name
    return None


def _distinct(codes: list[Ints]) -> int:
    """The number of different rows."""
    return len(np.unique(np.ravel_multi_index(codes, [part.max() + 1 for part in codes])))


def _repeated_share(codes: list[Ints]) -> float:
    return 1 - _distinct(codes) / len(codes[0])


def _sets_level(file: WholeFile, name: str, readings: str) -> bool:
    codes = codes_of(file.columns[name])[1]
    return _explained(file.numbers(readings), codes, np.zeros_like(codes)) > _SETS_LEVEL


def _numbers_that_set_a_level(file: WholeFile, time: str, names: list[str]) -> list[str]:
    """The column of numbers, if any, that tells apart rows of one time and fixes another's level."""
    names = [name for name in names if not file.kinds[name]]
    key = _key_column(file, time, [], names)
    return [key] if key and any(_sets_level(file, key, name) for name in names if name != key) else []


def _comes_once_each(file: WholeFile, name: str) -> bool:
    """Whether each value of a column fills one run of rows."""
    values, codes = codes_of(file.columns[name][:_ROWS_JUDGED])
    return np.count_nonzero(np.diff(codes)) + 1 == len(values) <= len(codes) / _FEWEST_ROWS


def _changes_within(file: WholeFile, name: str, batch_of: Ints) -> bool:
    texts = texts_of(file.columns[name][: len(batch_of)])
    filled = texts != ""
    return bool(np.any((texts[filled][1:] != texts[filled][:-1]) & (np.diff(batch_of[filled]) == 0)))


def _explained(values: Floats, part: Ints, batch_of: Ints) -> float:
    """The share of the variance within batches that the part of the batch explains; NaN if there is none."""
    known = np.isfinite(values)
    values, part, batch_of = values[known], part[known], batch_of[known]
    with np.errstate(all="ignore"):
        values = values - values[:1]
        values = values - (np.bincount(batch_of, values) / np.bincount(batch_of))[batch_of]
        course = (np.bincount(part, values) / np.bincount(part))[part]
        return float(np.sum(course**2) / np.sum(values**2)) if np.any(np.abs(values) > 1e-9) else np.nan
