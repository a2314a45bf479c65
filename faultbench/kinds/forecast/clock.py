"""Times as slots: intervals of equal length, counted on the plant's wall clock.

Shifts and tariffs follow that clock, so a week back is always the same number of slots. The hour that a
clock change skips has no readings, and the hour that it repeats has two for each slot.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from faultbench.arrays import Bools, Floats, Ints
from faultbench.config.forecast import ForecastConfig, holidays_in
from faultbench.data.prepare.time_order import HOUR
from faultbench.data.read.times import DAY, Times
from faultbench.errors import InputError

SUNDAY = 6
_JITTER = 0.05  # of a step


@dataclass(frozen=True)
class Clock:
    step: int  # seconds
    phase: int = 0  # seconds from midnight to the start of a slot
    stamps_end: bool = False
    timezone: str | None = None
    utc: bool = False  # times without a written offset are in UTC
    offset: float | None = None  # seconds east of UTC in the last training row; it stands in for a timezone
    reads_offsets: bool = True  # models of format 1 learnt their calendar without them
    holidays: tuple[str, ...] = ()  # regions and dates

    def __post_init__(self) -> None:
        if self.step < 1 or DAY % self.step:
            raise ValueError("the step must divide a day")

    @classmethod
    def of(cls, time: Times, offsets: Floats | None, config: ForecastConfig, source: str) -> Self:
        """`offsets` are the UTC offsets that are written beside the times, in seconds, or NaN."""
        written = [] if offsets is None else offsets[~np.isnan(offsets)].tolist()
        clock = cls(
            DAY,
            stamps_end=config.stamps == "end",
            timezone=config.timezone,
            utc=config.utc,
            offset=written[-1] if written else None,
            holidays=tuple(config.holidays),
        )
        seconds = np.sort(clock._local_seconds(time, offsets, source))
        pace = _pace(seconds)
        divisors = np.flatnonzero(DAY % np.arange(1, DAY + 1) == 0) + 1
        step = int(divisors[np.abs(divisors - pace).argmin()])
        if not abs(step - pace) <= _JITTER * step:
            raise InputError(
                f"{source}: rows are mostly {span_text(pace)} apart. A forecast needs a step that divides a "
                "day, such as 15 minutes, an hour or a day. Export the data at such a step."
            )
        turn = np.angle(np.exp(2j * np.pi * (seconds % step) / step).sum()) / (2 * np.pi)
        phase = round(turn * step) % step if abs(turn) > _JITTER else 0
        return replace(clock, step=step, phase=phase)

    @property
    def day(self) -> int:
        return DAY // self.step

    @property
    def week(self) -> int:
        return 7 * self.day

    @property
    def hours(self) -> float:
        return self.step / HOUR

    def looks_like_ends(self, stamped: Ints) -> bool:
        """A meter that stamps the ends of intervals exports whole days as 00:15 to 00:00."""
        first, last = stamped.min() % self.day, stamped.max() % self.day
        return bool(first == 1 or (last == 0 and first != 0))

    def is_holiday(self, starts: Times) -> Bools:
        days = starts.astype("datetime64[D]")
        if not self.holidays:
            return np.zeros(days.shape, bool)
        first, last = np.array([days.min(), days.max()]).astype("datetime64[Y]").astype(int) + 1970
        return np.isin(days.astype(np.int64), _holidays(self.holidays, first, last))

    def weekdays(self, starts: Times) -> Ints:
        """A holiday counts as a Sunday."""
        return np.where(self.is_holiday(starts), SUNDAY, weekdays(starts))

    def foreign(self, offsets: Floats) -> Bools:
        """Without a timezone: the rows whose offset is neither the plant's nor its summer or winter time."""
        if self.timezone or self.offset is None or not self.reads_offsets:
            return np.zeros(len(offsets), bool)
        one_side_is_utc = (offsets == offsets[0]).all() and (offsets[0] == 0) != (self.offset == 0)
        return (np.abs(offsets - self.offset) > HOUR) | one_side_is_utc

    def slots(self, time: Times, offsets: Floats | None, source: str) -> Ints:
        seconds = self._local_seconds(time, offsets, source)
        steps = (seconds - self.phase) / self.step
        slots, pace = np.round(steps), _pace(np.sort(seconds))
        if np.mean(np.abs(steps - slots) > 0.3) > 0.1 or (len(steps) > 8 and abs(pace / self.step - 1) > 0.3):
            raise InputError(
                f"{source}: the rows should come every {span_text(self.step)}, but they are uneven or mostly "
                f"{span_text(pace)} apart. Export them at that step."
            )
        return slots.astype(np.int64) - self.stamps_end

    def starts(self, slots: Ints) -> Times:
        return (slots * self.step + self.phase).astype("datetime64[s]")

    def stamps(self, slots: Ints) -> Times:
        """As the data would stamp these slots, in local time."""
        return self.starts(slots + self.stamps_end)

    def skips(self, slots: Ints) -> Bools:
        """Whether a slot's stamp is in the hour that a clock change leaves out."""
        stamps = pd.DatetimeIndex(self.stamps(slots))
        return stamps.tz_localize(self.timezone, np.zeros(len(slots), bool), nonexistent="NaT").isna()

    def following(self, slot: int, count: int, repeated: bool) -> Ints:
        """The slots of the next rows. `repeated` says that the clock has shown this slot twice."""
        if self.timezone is None or self.step > HOUR:
            return slot + np.arange(1, count + 1)
        [stamp] = self.stamps(np.array([slot]))
        last = pd.Timestamp(stamp).tz_localize(
            self.timezone, ambiguous=not repeated, nonexistent="shift_forward"
        )
        moments = pd.date_range(last, periods=count + 1, freq=pd.Timedelta(seconds=self.step))[1:]
        return slot + (moments.tz_localize(None).to_numpy() - stamp) // np.timedelta64(self.step, "s")

    def _local_seconds(self, time: Times, offsets: Floats | None, source: str) -> Floats:
        if time.dtype.kind != "M":
            raise InputError(
                f"{source}: the time column holds no dates, and a forecast needs the calendar. Check "
                "dataset.time, or set dataset.time_format to unix, unix_ms, excel or a pattern."
            )
        written = time.astype("datetime64[ms]").astype(np.int64) / 1e3
        if offsets is None or not self.reads_offsets:
            offsets = np.full(len(time), np.nan)
        if self.timezone is None:
            return np.where(self.foreign(offsets), written - offsets + (self.offset or 0), written)
        offsets = np.nan_to_num(offsets) if self.utc else offsets
        moments = np.round(1e3 * (written - np.nan_to_num(offsets))).astype("datetime64[ms]")
        local = pd.DatetimeIndex(moments, tz="UTC").tz_convert(self.timezone).tz_localize(None).to_numpy()
        return np.where(np.isnan(offsets), written, local.astype("datetime64[ms]").astype(np.int64) / 1e3)


def weekdays(starts: Times) -> Ints:
    """Monday is 0."""
    return (starts.astype("datetime64[D]").astype(np.int64) + 3) % 7


def seconds_of_day(starts: Times) -> Ints:
    return starts.astype("datetime64[s]").astype(np.int64) % DAY


def span_text(seconds: float) -> str:
    units = (("day", DAY), ("hour", HOUR), ("minute", 60))
    unit, size = next((unit for unit in units if seconds >= unit[1]), ("second", 1))
    return f"{seconds / size:.3g} {unit}{'' if seconds == size else 's'}"


def stamp_text(stamp: np.datetime64) -> str:
    return str(stamp.astype("datetime64[m]")).replace("T", " ")


@cache
def _holidays(given: tuple[str, ...], first_year: int, last_year: int) -> Ints:
    years = range(first_year, last_year + 1)
    return np.array([day for one in given for day in holidays_in(one, years)], "datetime64[D]").astype(
        np.int64
    )


def _pace(ascending: Floats) -> float:
    steps = np.diff(ascending)
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0
