"""Cells to moments in time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from faultbench.arrays import Floats
from faultbench.data.dataset import Conventions
from faultbench.data.names import is_named
from faultbench.data.read.cells import (
    Cells,
    Column,
    column_of,
    distinct_texts,
    flags_of,
    floats_of,
    sample_of,
)
from faultbench.data.read.numerals import Numerals, is_number, parse_number
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

Times = NDArray[Any]  # datetime64, or plain numbers; NaT or NaN where a cell cannot be read

DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_CLOCK = (
    r"(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,:]\d+)?))?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)|[a-z]{1,3}t)?(?P<zone>[-+]\d\d(?::?\d\d)?)?"
)
_STAMP = rf"^(?P<date>.*?)(?:(?:^|[ t,_-]+){_CLOCK})?$"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PREFIX = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |l?dt#"  # a weekday, or the type of IEC 61131-3
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}|\d{8}"
    rf"|\d{{1,4}}[-/. ]*{_MONTH}[-/., ]*\d{{1,4}}|{_MONTH}[-/. ]+\d\d?[-/, ]+\d{{2,4}}"
)
_DATE_AND_HOUR = r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4} [0-2]?\d)$"
_LOOKS_LIKE_TIME = re.compile(
    rf"{_DATE_AND_HOUR}|(?=.)(?:(?:{_PREFIX})?(?:{_DATE}))?(?:(?:^|[ t,_-]+){_CLOCK})?"
)
_CERTAIN_FORMATS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%Y%m%d")
_FORMATS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_HOUR_NAME = re.compile(r"(hour|hr|he|stunde|heure|hora)( (ending|end|beginning|of day))?")
_TIME_NAME = re.compile(r"time|(uhr)?zeit|heure|hora")
# A database has one type for both, so it gives a date the time 00:00 and a time the date zero.
_MIDNIGHT = r"[ T]+(0?0:00(:00([.,]0+)?)?|12:00(:00)? ?AM)\s*$"
_DAY_ZERO = r"^\S*(1899|1900)\S*[ T]"
_YEAR_FIRST = 4  # times as long a span, if the year were last; a heuristic
_COUNTED_FROM = {  # the epoch and the unit, in seconds
    "unix": (0, 1),
    "unix_ms": (0, 1e-3),
    "unix_us": (0, 1e-6),
    "unix_ns": (0, 1e-9),
    "excel": (-25_569 * DAY, DAY),
}
_OUR_TIMES = (1e9, 2.2e9)  # 2001 to 2039


def looks_like_time(text: str) -> bool:
    return _LOOKS_LIKE_TIME.fullmatch(text.strip().lower()) is not None and not text.strip().isdigit()


def counted_format(numbers: Floats) -> str | None:
    """The time_format under which the numbers are dates of our time."""
    known = numbers[np.isfinite(numbers)]
    for name, (epoch, unit) in _COUNTED_FROM.items() if len(known) else ():
        if _OUR_TIMES[0] <= epoch + unit * known.min() and epoch + unit * known.max() < _OUR_TIMES[1]:
            return name
    return None


def unix_format(numbers: Floats) -> str | None:
    """As `counted_format`, for numbers that may be anything: Excel's days are also seconds of a morning."""
    return None if (found := counted_format(numbers)) == "excel" else found


class TimeReader:
    """Reads a column of times, whole or in batches. What one batch settles holds for the next."""

    def __init__(self, spec: DatasetSpec, usual: Conventions | None = None, where: str = "") -> None:
        usual = usual or Conventions()
        self._spec = spec
        # These two are for dates that read either way. Dates that do not overrule them.
        self.day_first, self.year_first = usual.day_first, usual.year_first
        self.zone = usual.zone  # the offset of the first row, in seconds, whose clock all rows are put on
        self.offsets: Floats | None = None  # as written in the cells last read; NaN where there is none
        self.where = where  # names the column. If given, dates that stay open are an error, not a guess
        self._expects_dates = usual.dated
        self.is_guess = False
        self.form = ""  # numbers, clocks or dates
        self._last_clock: list[float] = []

    def read_other(self, column: Column, where: str) -> Times:
        """Times to compare with those already read: on the same clock, but perhaps spelt otherwise."""
        spec, sample = self._spec, sample_of(column, 9)
        if spec.time_format and np.isnan(TimeReader(spec).read(column_of(sample))).any():
            spec = spec.model_copy(update={"time_format": None})
        other = TimeReader(spec, self.conventions, where)
        times = other.read(column)
        if sample and (other.form != (self.form or other.form) or np.isnan(times).all()):
            example = {"numbers": "a number", "clocks": "a time of day"}.get(self.form, "2024-01-31 14:05")
            hint = (
                " If those numbers stand for dates, set dataset.time_format."
                if self.form == "numbers"
                else ""
            )
            raise InputError(
                f"{where}: '{sample[0]}' is not a time like those of the data; write it as {example}.{hint}"
            )
        return times

    @property
    def conventions(self) -> Conventions:
        dated = self.form == "dates"
        return Conventions(day_first=self.day_first, year_first=self.year_first, zone=self.zone, dated=dated)

    def read(self, column: Column) -> Times:
        """One time for each text cell."""
        spec, self.offsets = self._spec, None
        self._is("dates", bool(spec.time_format))
        pattern = "" if spec.time_format in _COUNTED_FROM else spec.time_format or ""
        if re.search("%[HIMXcz]", pattern):
            texts, codes = distinct_texts(column)
            parsed = np.reshape([_parse(text.strip(), [pattern]) for text in texts], (-1, 2))
            seconds, offsets = parsed[codes].T
            return _moments(seconds - self._shift(offsets))
        sample = sample_of(column, 50)
        are_numbers = 2 * sum(map(is_number, sample)) >= len(sample) > 0
        if spec.time_format in _COUNTED_FROM or self.form == "numbers" or are_numbers:
            decimal = spec.decimal or ("," if any("," in cell for cell in sample) else ".")
            [numbers] = Numerals("", decimal).read([column])
            numbers = np.where(np.isfinite(numbers), numbers, np.nan)
            counted = counted_format(numbers) if self._expects_dates and not pattern else None
            counted = spec.time_format if spec.time_format in _COUNTED_FROM else counted
            if counted and self._is("dates", True):
                epoch, unit = _COUNTED_FROM[counted]
                return _moments(np.round(epoch + unit * numbers.clip(-1e20, 1e20), 3))
            if self._is("numbers", True):
                return numbers
        with suppress(pa.ArrowInvalid):  # ISO 8601 without an offset, which Arrow reads 30 times faster
            microseconds = floats_of(column.cast(pa.timestamp("us")).cast(pa.int64()))
            if self._is("dates", bool(sample)) and not pattern:
                return _moments(microseconds / 1e6)

        lowered = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(column, "NFKC")))
        if any(re.match(_DATE_AND_HOUR, cell) for cell in sample):
            lowered = pc.replace_substring_regex(lowered, _DATE_AND_HOUR, r"\1:00")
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
        # A pattern for the date alone may be followed by any time of day.
        days = np.array([_seconds(date, [pattern]) for date in dates]) if pattern else self._midnights(dates)
        return _moments(days[codes] + clock)

    def _is(self, form: str, looks_so: bool) -> bool:
        """The first batch that shows a form settles it, so that all times are of one type."""
        if looks_so and not self.form:
            self.form = form
        return self.form == form

    def _clock_seconds(self, fields: dict[str, Column]) -> Floats:
        def each(name: str, convert: Any) -> Floats:
            texts, codes = distinct_texts(fields[name])
            return np.array([convert(text) if text else np.nan for text in texts])[codes]

        hour, minute = np.nan_to_num(each("hour", float)), np.nan_to_num(each("minute", float))
        second = np.nan_to_num(each("second", lambda text: parse_number(re.sub("[,:]", ".", text), ".")))
        half = each("half", lambda text: 12.0 * (text[0] == "p"))
        hour = np.where(np.isnan(half), hour, hour % 12 + half)
        zone = each(
            "zone", lambda text: int(text[0] + "1") * (int(text[1:3]) * 60 + int(text[3:].strip(":") or 0))
        )
        zone = np.where(np.isnan(zone), each("utc", lambda _: 0.0), 60 * zone)
        return hour * 3600 + minute * 60 + second - self._shift(zone)

    def _shift(self, offsets: Floats) -> Floats | float:
        """Seconds to take off for one clock, that of the first row, so that the hour of day stays local."""
        if not (known := ~np.isnan(offsets)).any():
            return 0.0
        self.offsets = offsets
        self.zone = float(offsets[known][0]) if self.zone is None else self.zone
        return 0.0 if self._spec.wall_clock else np.nan_to_num(offsets - self.zone)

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
        if len(unsure) and self._spec.day_first is None:
            by_year = certain.copy()
            by_year[unsure] = [_seconds(words[i], ["%y %m %d"]) for i in unsure]
            if self._is_year_first(by_year, list(readings.values())):
                self.year_first = True
                return by_year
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
            self.is_guess = True
            day_first = bool(
                min(readings, key=lambda order: np.nanmax(readings[order]) - np.nanmin(readings[order]))
            )
        self.day_first = day_first
        return readings[day_first]

    def _is_year_first(self, by_year: Floats, others: list[Floats]) -> bool:
        """24/03/01 and 24/03/02 are days of one month, since no plant logs one day in each year."""
        if any(np.isnan(by_year).sum() > np.isnan(days).sum() for days in others) or np.isnan(by_year).all():
            return False
        if self.year_first or self.day_first is not None:
            return self.year_first
        rivals = [days for days in others if np.isnan(days).sum() == np.isnan(by_year).sum()]
        span = np.nanmax(by_year) - np.nanmin(by_year)
        return all(np.nanmax(days) - np.nanmin(days) > _YEAR_FIRST * span for days in rivals)


def time_columns(columns: Cells, name: str) -> list[str]:
    """Date and time of day often stand in columns side by side, and either may be the one named.

    One other column may part them, if the second is called time. A column of AM and PM may follow.
    """
    names = list(columns)
    at = names.index(name)
    halves = {
        own: _half_in(names[own], columns[names[own]]) for own in range(len(names))[max(at - 2, 0) : at + 3]
    }
    pairs = [
        (halves[clock] == "hour", abs(date - clock), date, clock)
        for date, clock in permutations(halves, 2)
        if at in (date, clock)
        and halves[date] == "date"
        and halves[clock] in ("clock", "hour")
        and (abs(date - clock) == 1 or is_named(names[clock], _TIME_NAME))
    ]
    if not pairs:
        return [name]
    *_, date, clock = min(pairs)
    return [names[date], names[clock], *([names[clock + 1]] if halves.get(clock + 1) == "am or pm" else [])]


def time_cells(columns: Cells, names: Sequence[str]) -> Column:
    """The `time_columns` as one column of text."""
    parts = [columns[name].cast(pa.string()) for name in names]
    if len(parts) == 1:
        return parts[0]
    if not any(":" in cell for cell in sample_of(parts[1], 9)):
        parts[1] = pc.replace_substring_regex(parts[1], r"^ *(\d\d?)(?:[.,]0*)? *$", r"\1:00")
    for at, filler in enumerate((_MIDNIGHT, _DAY_ZERO)):
        if any(re.search(filler, cell) for cell in sample_of(parts[at], 9)):
            parts[at] = pc.replace_substring_regex(parts[at], filler, "")
    return pc.binary_join_element_wise(*parts, column_of([" "])[0], null_handling="replace")


def seconds_of(time: Times) -> Floats:
    """Since 1970 for dates; numbers stay as they are. NaN where there is no time."""
    return (time - np.datetime64(0, "s")) / np.timedelta64(1, "s") if time.dtype.kind == "M" else time


def _half_in(name: str, column: Column) -> str:
    cells = sample_of(column, 10)
    if is_named(name, _HOUR_NAME) and all(parse_number(cell, ".") in range(26) for cell in cells):
        return "hour"
    if cells and {cell.upper() for cell in cells} <= {"AM", "PM"}:
        return "am or pm"
    times = [cell for cell in cells if looks_like_time(cell)]
    if 2 * len(times) <= len(cells):
        return ""
    if all(":" in re.sub(_DAY_ZERO, "", cell)[:3] for cell in times):
        return "clock"
    return "" if any(":" in re.sub(_MIDNIGHT, "", cell) for cell in times) else "date"


def _date_words(date: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+", re.sub(_PREFIX, "", date))


def _seconds(text: str, formats: Sequence[str]) -> float:
    return _parse(text, formats)[0]


def _parse(text: str, formats: Sequence[str]) -> tuple[float, float]:
    """Seconds since 1970 on the clock that is written, and that clock's offset; NaN for what is not there."""
    for pattern in formats:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, pattern)
            offset = np.nan if (ahead := moment.utcoffset()) is None else ahead.total_seconds()
            return (moment.replace(tzinfo=None) - _EPOCH).total_seconds(), offset
    return np.nan, np.nan


def times_like(seconds: Floats, like: Times) -> Times:
    """The inverse of `seconds_of`."""
    return _moments(seconds) if like.dtype.kind == "M" else seconds


def _moments(seconds: Floats) -> Times:
    known = np.abs(seconds) < 1e12
    moments = np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64).view("datetime64[us]")
    moments[~known] = np.datetime64("NaT", "s")
    return moments
