"""Readings taken as a meter's register: when it restarts, how much it looks like one, and the use between.

To the counters of every kind, this adds what a calendar shows, and net registers, which fall on export. The
constants are heuristics, tried on real loads that were summed for good, by day and by month.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.prepare.counters import (
    FEWEST_RISES,
    MOST_STRAY_FALLS,
    SLIGHT_FALL,
    increments,
    is_counter,
)
from faultbench.features.cleaning import error_codes, look_like_codes

_REACH = 2  # times a large step: no use in one interval goes further
_MIDNIGHT = (0, 1)  # the day's first slot, stamped at its start or at its end
_MOST_TURNS = 0.4  # of the steps; a noisy load's turn back two times in three
_FAR = 0.3  # of the way that a net register travels, up and down
_FEWEST_NET_STEPS = 150  # a random walk goes that far in fewer
_FEW_A_DAY = 6  # readings, too few for their steps to show a direction
_STEADY_DAYS = 300  # a level worth that many days of steps is hardly a load's
_RESTARTS = "seems to start again from zero"


class Likeness(NamedTuple):
    is_plain: bool = False
    doubt: str = ""  # what speaks for a register, where a load could do the same


@dataclass(frozen=True)
class Register:
    day: int  # slots
    in_step: Bools  # of the given readings; the others are left out below
    slots: Ints
    readings: Floats
    restart: int | None  # the slot of the day whose reading starts afresh
    reach: float  # the largest fall that counts as export; 0 unless it is a net register

    @classmethod
    def of(cls, day: int, slots: Ints, readings: Floats) -> Self:
        """From readings in time order, at the slots of their stamps."""
        if _exports(readings):
            restart = _daily_fresh_start(day, slots, readings)
            periods = _periods(day, slots, restart)
            reach = _REACH * busy_level(np.diff(readings)[np.diff(periods) == 0])
            in_step = ~_out_of_step(readings, periods, reach)
        else:
            in_step = ~_out_of_step(readings, _periods(day, slots, _daily_fall(day, slots, readings)), 0)
            restart, reach = _daily_fall(day, slots[in_step], readings[in_step]), 0.0
        return cls(day, in_step, slots[in_step], readings[in_step], restart, reach)

    @property
    def is_stamped_when_read(self) -> bool:
        """A register is, unless the row of 00:00 already holds the new day's first use."""
        return not (self.restart == 0 and self.readings[self.slots % self.day == 0].any())

    def use_between(self) -> tuple[Floats, Ints]:
        """For each reading, the use since the one before, and how many slots that took."""
        slots, readings = self.slots, self.readings
        use, spans = increments(readings), np.diff(slots, prepend=slots[0] - 1).clip(1)
        if self.reach:
            use = np.where(self._cleared, readings, np.diff(readings, prepend=np.nan))
        if self.restart is not None:
            since = (slots - self.restart) % self.day
            # Or else it is cleared before it is read, and that interval is lost.
            if readings[since == 0].any():
                since += 1
            afresh = (since <= spans) & (np.diff(slots, prepend=slots[0] - 1) > 0)
            afresh[0] = since[0] <= 1
            use[afresh], spans[afresh] = np.where(since, readings, np.nan)[afresh], since[afresh].clip(1)
        elif len(use) > 2 and 0 < readings[0] <= 1.5 * np.fmax(use[1], use[2]):
            use[0] = readings[0]  # it was started with the export
        return use, spans

    def likeness(self) -> Likeness:
        return self._net_likeness() if self.reach else self._rising_likeness()

    def _rising_likeness(self) -> Likeness:
        if is_counter(self.readings):
            return Likeness(is_plain=True)
        steps = np.diff(self.readings)
        rises, falls = np.sum(steps > 0), self.slots[1:][steps < 0] % self.day
        restarts = np.isin(falls, _MIDNIGHT if self.restart is None else self.restart)
        if not rises or np.sum(~restarts) > MOST_STRAY_FALLS * rises:
            return Likeness()
        if self.restart is None:
            seldom = len(falls) <= 1 + len(steps) / (7 * self.day)  # once a week at most
            return Likeness(doubt="hardly ever falls" if seldom else "")
        # A load that goes on and off has as many falls as rises. A register that seldom moves has few more.
        at_midnight, climbs = self.restart in _MIDNIGHT, rises > 1.2 * len(falls)
        is_plain = at_midnight and climbs and self.day > _FEW_A_DAY and rises > FEWEST_RISES
        return Likeness(bool(is_plain), "falls at only one time of day" if at_midnight or climbs else "")

    def _net_likeness(self) -> Likeness:
        inside = np.diff(_periods(self.day, self.slots, self.restart)) == 0
        steps = np.diff(self.readings)[inside & ~self._cleared[1:]]
        bounded = steps.clip(-self.reach / _REACH, self.reach / _REACH)  # or one change of level would count
        if self.restart is None and abs(bounded.sum()) > _FAR * np.abs(bounded).sum():
            return Likeness(len(steps) >= _FEWEST_NET_STEPS, "rises and falls, but mostly goes one way")
        if np.abs(self.readings).min() * len(steps) > _STEADY_DAYS * self.day * np.abs(steps).sum():
            return Likeness(doubt="moves very little for its size")
        # The steps of a total keep their direction. So do a smooth load's, but it is never cleared at once.
        turns = np.diff(np.sign(steps[steps != 0])) != 0
        is_smooth = self.day > _FEW_A_DAY and turns.sum() < _MOST_TURNS * len(turns)
        cleared, leaps = self.slots[self._cleared] % self.day, np.sum(np.abs(steps) > self.reach)
        if self.restart in _MIDNIGHT and is_smooth and np.mean(steps != 0) > 0.9:
            return Likeness(4 * len(cleared) > len(steps) / self.day, _RESTARTS)
        if (
            self.restart in _MIDNIGHT
            and self.day <= _FEW_A_DAY
            and (self.readings.min() < 0 or steps.min() >= 0)
        ):
            return Likeness(doubt=_RESTARTS)
        if len(cleared) > 2 * leaps and (is_smooth or np.isin(cleared, _MIDNIGHT).all()):
            return Likeness(doubt=_RESTARTS)
        return Likeness()

    @property
    def _cleared(self) -> Bools:
        """Where a net register goes back to about one step from zero, further than any export takes it."""
        is_jump = np.abs(np.diff(self.readings, prepend=np.nan)) > self.reach
        return is_jump & (np.abs(self.readings) < self.reach / _REACH)


def _periods(day: int, slots: Ints, restart: int | None) -> Ints:
    return np.zeros_like(slots) if restart is None else (slots - restart) // day


def _daily_fall(day: int, slots: Ints, readings: Floats) -> int | None:
    """The slot of the day at which nearly all falls are, if there is one on most days."""
    falls = slots[1:][(np.diff(readings) < 0) & (np.diff(slots) == 1)] % day
    # A monthly register falls at midnight too, but not on most of the days on which it moves.
    if day == 1 or 2 * len(falls) <= len(np.unique(slots[1:][np.diff(readings) > 0] // day)):
        return None
    usual = int(np.bincount(falls).argmax())
    return usual if np.mean(falls == usual) > 0.8 else None


def _daily_fresh_start(day: int, slots: Ints, readings: Floats) -> int | None:
    """The slot of the day whose reading owes nothing to the one before.

    From day to day a total varies more than its last step does, and a fresh start varies less.
    """
    follows = np.diff(slots) == 1
    if day == 1 or not follows.any():
        return None
    table = pd.DataFrame({"total": readings[1:], "step": np.diff(readings)}, slots[1:] % day)[follows]
    spreads = (table - table.groupby(level=0).transform("median")).abs().groupby(level=0).median()
    shares = (spreads["total"] / spreads["step"]).fillna(np.inf)
    return int(shares.idxmin()) if shares.min() < 0.6 else None


def _exports(readings: Floats) -> bool:
    """Whether there are many falls that are neither restarts nor error codes."""
    readings = readings[~look_like_codes(readings)]
    last, now = readings[:-1], readings[1:]
    falls = (now < last) & ((now < 0) | (now > SLIGHT_FALL * last))
    return bool(falls.sum() > max(2, MOST_STRAY_FALLS * np.sum(now > last)))


def busy_level(use: Floats) -> float:
    """What one in twenty of the intervals with any use exceeds, in either direction."""
    return float(np.quantile(np.abs(use[use != 0]), 0.95)) if use.any() else 0.0


def _out_of_step(readings: Floats, periods: Ints, reach: float) -> Bools:
    """Runs of one value, such as a code or a dropout to 0, after which the register goes on as before."""
    begins = np.append(True, (np.diff(readings) != 0) | (np.diff(periods) != 0))
    runs, joined = readings[begins], np.where(np.diff(periods[begins]) == 0, 1, np.nan)
    before, after = np.append(np.nan, runs[:-1] * joined), np.append(runs[1:] * joined, np.nan)
    if reach:
        room = np.where(runs == 0, 0, reach)
        astray = (runs < np.minimum(before, after) - room) | (runs > np.maximum(before, after) + room)
        return astray[np.cumsum(begins) - 1] | error_codes(readings[:, None])[:, 0]
    # After an idle spell, a register that restarts may pass its old total at once; it then keeps pace.
    leaps = (runs > 0) & (after - runs <= 2 * runs)
    astray = (before <= after) & ((runs > after) | ((runs < before) & ~leaps))
    return (astray | ((runs < 0) & (np.median(runs) > 0)))[np.cumsum(begins) - 1]
