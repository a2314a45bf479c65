"""Cells to moments in time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from faultbench.arrays import Floats
from faultbench.data.read.cells import Column, column_of, distinct_texts, flags_of, floats_of, sample_of
from faultbench.data.read.numerals import Numerals, is_number, parse_number
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

Times = NDArray[Any]  # datetime64, or plain numbers; NaT or NaN where a cell cannot be read

DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:z|[a-z]{1,3}t|utc)?(?P<zone>[-+]\d\d(?::?\d\d)?)?"
)
_STAMP = rf"^(?P<date>.*?)(?:(?:^|[ t,_-]+){_CLOCK})?$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}|\d{8}"
    rf"|\d{{1,4}}[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}|{_MONTH}[-/. ]+\d\d?[-/, ]+\d{{2,4}}"
)
_LOOKS_LIKE_TIME = re.compile(rf"(?=.)(?:(?:{_WEEKDAY})?(?:{_DATE}))?(?:(?:^|[ t,_-]+){_CLOCK})?")
_CERTAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%Y%m%d")
_FORMATS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_COUNTED_FROM = {"unix": (0, 1), "unix_ms": (0, 1e-3), "excel": (-25_569 * DAY, DAY)}  # offset and unit, in s


def looks_like_time(text: str) -> bool:
    return _LOOKS_LIKE_TIME.fullmatch(text.strip().lower()) is not None and not text.strip().isdigit()


class TimeReader:
    """Reads a column of times, whole or in batches. What one batch settles holds for the next."""

    def __init__(self, spec: DatasetSpec, usual_day_first: bool | None = None, where: str = "") -> None:
        self._spec = spec
        self.day_first = usual_day_first  # for dates that read either way; those that do not overrule it
        self.where = where  # names the column. If given, dates that stay open are an error, not a guess
        self._form = ""  # numbers, clocks or dates
        self._zone: float | None = None  # minutes ahead of UTC in the first row
        self._last_clock: list[float] = []

    def read(self, column: Column) -> Times:
        """One time for each text cell."""
        spec = self._spec
        if spec.time_format and spec.time_format not in _COUNTED_FROM:
            texts, codes = distinct_texts(column)
            seconds = [_seconds(text.strip(), [spec.time_format], spec.wall_clock) for text in texts]
            return _moments(np.array(seconds)[codes])
        sample = sample_of(column, 50)
        if spec.time_format or self._is("numbers", 2 * sum(map(is_number, sample)) >= len(sample) > 0):
            decimal = spec.decimal or ("," if any("," in cell for cell in sample) else ".")
            [numbers] = Numerals("", decimal).read([column])
            numbers = np.where(np.isfinite(numbers), numbers, np.nan)
            if spec.time_format:
                offset, unit = _COUNTED_FROM[spec.time_format]
                return _moments(np.round(offset + unit * numbers.clip(-1e15, 1e15), 3))
            return numbers
        with suppress(pa.ArrowInvalid):  # ISO 8601 without an offset, which Arrow reads 30 times faster
            microseconds = floats_of(column.cast(pa.timestamp("us")).cast(pa.int64()))
            if self._is("dates", bool(sample)):
                return _moments(microseconds / 1e6)

        lowered = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(column, "NFKC")))
        parts = pc.extract_regex(lowered, _STAMP)
        fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
        clock = self._clock_seconds(fields)
        dates, codes = distinct_texts(fields["date"])
        has_clock = flags_of(pc.match_substring_regex(fields["hour"], "."))
        undated = has_clock & np.array([not date for date in dates])[codes]
        if self._is("clocks", 2 * undated.sum() > has_clock.sum()):
            clock[~has_clock] = np.nan
            unwrapped = np.unwrap(np.append(self._last_clock, clock[has_clock]), period=DAY)  # past midnight
            clock[has_clock] = unwrapped[len(self._last_clock) :]
            self._last_clock = unwrapped[-1:].tolist()
            return clock
        self._is("dates", bool(sample))
        return _moments(self._midnights(dates)[codes] + clock)

    def _is(self, form: str, looks_so: bool) -> bool:
        """The first batch that shows a form settles it, so that all times are of one type."""
        if looks_so and not self._form:
            self._form = form
        return self._form == form

    def _clock_seconds(self, fields: dict[str, Column]) -> Floats:
        def each(name: str, convert: Any) -> Floats:
            texts, codes = distinct_texts(fields[name])
            return np.array([convert(text) if text else np.nan for text in texts])[codes]

        hour, minute = np.nan_to_num(each("hour", float)), np.nan_to_num(each("minute", float))
        second = np.nan_to_num(each("second", lambda text: parse_number(text.replace(",", "."), ".")))
        half = each("half", lambda text: 12.0 * (text[0] == "p"))
        hour = np.where(np.isnan(half), hour, hour % 12 + half)
        zone = each(
            "zone", lambda text: int(text[0] + "1") * (int(text[1:3]) * 60 + int(text[3:].strip(":") or 0))
        )
        if not self._spec.wall_clock and (known := ~np.isnan(zone)).any():
            # One clock for the whole column, that of its first row, so that the hour of day stays local.
            self._zone = zone[known][0] if self._zone is None else self._zone
            minute -= np.nan_to_num(zone - self._zone)
        return hour * 3600 + minute * 60 + second

    def _midnights(self, dates: list[str]) -> Floats:
        words = [
            " ".join(word[:3] if word.isalpha() else word for word in _date_words(date)) for date in dates
        ]
        certain = np.array(
            [_seconds(date, _CERTAIN_FORMATS[: None if len(date) > 7 else -1]) for date in words]
        )
        unsure = np.flatnonzero(np.isnan(certain))
        readings = {order: certain.copy() for order in _FORMATS}
        for order, days in readings.items():
            days[unsure] = [_seconds(words[i], _FORMATS[order]) for i in unsure]
        if np.array_equal(readings[True], readings[False], equal_nan=True):
            return readings[True]
        if self._spec.day_first is not None:
            self.day_first = self._spec.day_first
            return readings[self.day_first]
        only = {order: ~np.isnan(readings[order]) & np.isnan(readings[not order]) for order in readings}
        if self.where and only[True].any() and only[False].any():
            raise InputError(
                f"{self.where} mixes day-first dates ('{dates[only[True].argmax()]}') with month-first "
                f"ones ('{dates[only[False].argmax()]}'). Export them in one spelling, such as 2024-01-31."
            )
        differing = dates[np.nan_to_num(readings[True] - readings[False]).astype(bool).argmax()]
        if only[True].any() or only[False].any():
            day_first = bool(only[True].sum() >= only[False].sum())
        elif self.day_first is not None:
            day_first = self.day_first
        elif "." in differing:
            day_first = True  # no country writes month.day.year
        elif self.where:
            raise InputError(
                f"{self.where}: '{differing}' could have the day or the month first, and no date in the "
                "column settles it. Set dataset.day_first to true or false."
            )
        else:
            day_first = bool(
                min(readings, key=lambda order: np.nanmax(readings[order]) - np.nanmin(readings[order]))
            )
        self.day_first = day_first
        return readings[day_first]


def time_columns(columns: dict[str, Column], name: str) -> list[str]:
    """Date and time of day are often neighbouring columns, and either may be the one named."""
    names = list(columns)
    position = names.index(name)
    halves = {_half_in(columns[other]): other for other in names[max(0, position - 1) : position + 2]}
    if name in (halves.get("date"), halves.get("clock")) and {"date", "clock"} <= set(halves):
        return [halves["date"], halves["clock"]]
    return [name]


def time_cells(columns: dict[str, Column], names: Sequence[str]) -> Column:
    """The `time_columns` as one column of text."""
    parts = [columns[name].cast(pa.string()) for name in names]
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*parts, column_of([" "])[0], null_handling="replace")


def seconds_of(time: Times) -> Floats:
    """Since 1970 for dates; numbers stay as they are. NaN where there is no time."""
    return (time - np.datetime64(0, "s")) / np.timedelta64(1, "s") if time.dtype.kind == "M" else time


def _half_in(column: Column) -> str:
    cells = sample_of(column, 10)
    times = [cell for cell in cells if looks_like_time(cell)]
    if 2 * len(times) <= len(cells):
        return ""
    if all(":" in cell[:3] for cell in times):
        return "clock"
    return "" if any(":" in cell for cell in times) else "date"


def _date_words(date: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+", re.sub(_WEEKDAY, "", date))


def _seconds(text: str, formats: Sequence[str], wall_clock: bool = False) -> float:
    for pattern in formats:
        try:
            moment = datetime.strptime(text, pattern)
        except (ValueError, re.error):
            continue
        offset = None if wall_clock else moment.utcoffset()
        return (moment.replace(tzinfo=None) - _EPOCH - (offset or timedelta())).total_seconds()
    return np.nan


def _moments(seconds: Floats) -> Times:
    known = np.abs(seconds) < 1e12
    moments = np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    moments[~known] = np.datetime64("NaT", "s")
    return moments
