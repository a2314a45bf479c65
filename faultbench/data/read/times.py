"""Cells to moments in time."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from faultbench.arrays import Floats
from faultbench.data.read.cells import Column, column_of, distinct_texts, flags_of, sample_of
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


def parse_times(texts: Sequence[str] | NDArray[np.str_], spec: DatasetSpec) -> Times:
    """Times good enough to tell the order of rows: of two readings of the dates, the closer-spaced one."""
    return read_times(column_of(list(map(str, texts))), spec)[0]


def read_times(column: Column, spec: DatasetSpec, where: str | None = None) -> tuple[Times, bool | None]:
    """The times, and whether the day came first if that mattered.

    Given `where`, which names the column, dates that read either way are an error.
    """
    if spec.time_format and spec.time_format not in _COUNTED_FROM:
        texts, codes = distinct_texts(column)
        seconds = [_seconds(text.strip(), [spec.time_format], spec.wall_clock) for text in texts]
        return _moments(np.array(seconds)[codes]), None
    sample = sample_of(column, 50)
    if spec.time_format or 2 * sum(map(is_number, sample)) >= len(sample):
        decimal = spec.decimal or ("," if any("," in cell for cell in sample) else ".")
        [numbers] = Numerals("", decimal).read([column])
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        if spec.time_format:
            offset, unit = _COUNTED_FROM[spec.time_format]
            return _moments(np.round(offset + unit * numbers.clip(-1e15, 1e15), 3)), None
        return numbers, None

    parts = pc.extract_regex(
        pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(column, "NFKC"))), _STAMP
    )
    fields = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    clock = _clock_seconds(fields, spec.wall_clock)
    dates, codes = distinct_texts(fields["date"])
    has_clock = flags_of(pc.match_substring_regex(fields["hour"], "."))
    if 2 * np.sum(has_clock & (np.array([not date for date in dates])[codes])) > has_clock.sum():
        clock[~has_clock] = np.nan
        clock[has_clock] = np.unwrap(clock[has_clock], period=DAY)  # past midnight
        return clock, None
    days, day_first = _midnights(dates, spec.day_first, where)
    return _moments(days[codes] + clock), day_first


def _clock_seconds(fields: dict[str, Column], wall_clock: bool) -> Floats:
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
    if not wall_clock and (known := ~np.isnan(zone)).any():
        # One clock for the whole column, that of its first row, so that the hour of day stays local.
        minute -= np.nan_to_num(zone - zone[known][0])
    return hour * 3600 + minute * 60 + second


def _midnights(dates: list[str], day_first: bool | None, where: str | None) -> tuple[Floats, bool | None]:
    words = [" ".join(word[:3] if word.isalpha() else word for word in _date_words(date)) for date in dates]
    certain = np.array([_seconds(date, _CERTAIN_FORMATS[: None if len(date) > 7 else -1]) for date in words])
    unsure = np.flatnonzero(np.isnan(certain))
    readings = {order: certain.copy() for order in _FORMATS}
    for order, days in readings.items():
        days[unsure] = [_seconds(words[i], _FORMATS[order]) for i in unsure]
    if np.array_equal(readings[True], readings[False], equal_nan=True):
        return readings[True], None
    if day_first is not None:
        return readings[day_first], day_first
    only = {order: ~np.isnan(readings[order]) & np.isnan(readings[not order]) for order in readings}
    if where and only[True].any() and only[False].any():
        raise InputError(
            f"{where} mixes day-first dates ('{dates[only[True].argmax()]}') with month-first ones "
            f"('{dates[only[False].argmax()]}'). Export them in one spelling, such as 2024-01-31."
        )
    differing = dates[np.nan_to_num(readings[True] - readings[False]).astype(bool).argmax()]
    if only[True].any() or only[False].any():
        day_first = bool(only[True].sum() >= only[False].sum())
    elif "." in differing:
        day_first = True  # no country writes month.day.year
    elif where:
        raise InputError(
            f"{where}: '{differing}' could have the day or the month first, and no date in the column "
            "settles it. Set dataset.day_first to true or false."
        )
    else:
        day_first = bool(
            min(readings, key=lambda order: np.nanmax(readings[order]) - np.nanmin(readings[order]))
        )
    return readings[day_first], day_first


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
