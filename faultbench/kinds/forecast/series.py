"""Readings laid out with one place for every slot, and gaps filled from the past alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.prepare.time_order import HOUR
from faultbench.errors import InputError
from faultbench.kinds.forecast.clock import Clock, seconds_of_day, stamp_text
from faultbench.wording import counted

_LEAST_FILLED = 0.1
_MOST_CONFLICTS = 0.02


@dataclass(frozen=True)
class Series:
    clock: Clock
    first: int  # the slot of place 0
    places: Ints  # of each reading, ascending; the hour that a clock change repeats is there twice
    readings: Floats
    known: Floats  # places x inputs known in advance; NaN for a blank. It may reach past the last reading

    @classmethod
    def of(
        cls, clock: Clock, slots: Ints, target: Floats, known: Floats, source: str
    ) -> tuple[Self, list[str]]:
        """From rows in any order, of which at least one has a target. Also returns notes."""
        measured = ~np.isnan(target)
        first, span = int(slots[measured].min()), int(np.ptp(slots)) + 1
        if len(slots) < _LEAST_FILLED * span:
            start, end = map(stamp_text, clock.stamps(np.array([slots.min(), slots.max()])))
            raise InputError(
                f"{source} runs from {start} to {end}, but has rows for only {len(slots) / span:.1%} of that "
                "time. Remove rows with a wrong date, or check dataset.day_first."
            )
        places, readings, notes = _without_copies(clock, slots[measured], target[measured], source)
        series = cls(clock, first, places - first, readings, np.full((0, known.shape[1]), np.nan))
        series = series.with_known(slots, known)
        if missing := int(np.isnan(series.demand).sum()):
            gap = stamp_text(series.stamps(np.flatnonzero(np.isnan(series.demand)))[0])
            notes.append(
                f"{source} has no reading for {counted(missing, 'interval')}, the first at {gap}. As past "
                "demand, earlier readings stand in for them; they are neither scored nor billed."
            )
        return series, notes

    def __len__(self) -> int:
        return int(self.places[-1]) + 1

    @cached_property
    def demand(self) -> Floats:
        """For each place; NaN in a gap."""
        with np.errstate(invalid="ignore"):
            return np.bincount(self.places, self.readings) / np.bincount(self.places)

    @cached_property
    def sources(self) -> Ints:
        """Whose reading stands for each place. A gap keeps the last for an hour, then repeats last week."""
        sources, week = _latest(~np.isnan(self.demand)), self.clock.week
        stale = np.flatnonzero((np.arange(len(self)) - sources) * self.clock.step > HOUR)
        for number in np.unique(stale[stale >= week] // week):
            places = stale[stale // week == number]
            sources[places] = sources[places - week]
        return sources

    @cached_property
    def filled(self) -> Floats:
        return self.demand[self.sources]

    def held_inputs(self, length: int) -> Floats:
        """The known inputs of the first places, where a blank keeps the value before it."""
        held = _padded(self.known, length)[:length]
        for column in held.T:
            column[:] = column[_latest(~np.isnan(column))]
        return held

    def with_known(self, slots: Ints, values: Floats) -> Self:
        """Values that are not blank replace those of their slots."""
        places = slots - self.first
        wanted = (places >= 0) & (places < 2 * len(self) + self.clock.week)  # no forecast reaches further
        known = _padded(self.known, max(len(self), places[wanted].max(initial=0) + 1))
        rows, columns = np.nonzero(wanted[:, None] & ~np.isnan(values))
        known[places[rows], columns] = values[rows, columns]
        return replace(self, known=known)

    def without_known(self) -> Self:
        return replace(self, known=self.known[:, :0])

    def before(self, place: int) -> Self:
        earlier = self.places < place
        return replace(
            self, places=self.places[earlier], readings=self.readings[earlier], known=self.known[:place]
        )

    def starts(self, places: Ints) -> np.ndarray:
        return self.clock.starts(self.first + places)

    def stamps(self, places: Ints) -> np.ndarray:
        return self.clock.stamps(self.first + places)


def _padded(known: Floats, length: int) -> Floats:
    return np.pad(known, [(0, max(length - len(known), 0)), (0, 0)], constant_values=np.nan)


def _latest(present: Bools) -> Ints:
    return np.maximum.accumulate(np.where(present, np.arange(len(present)), 0))


def _without_copies(clock: Clock, slots: Ints, values: Floats, source: str) -> tuple[Ints, Floats, list[str]]:
    """Exports that overlap must not be billed twice, while the repeated hour of a clock change must."""
    order = np.argsort(slots, kind="stable")
    slots, values = slots[order], values[order]
    again = np.flatnonzero(np.diff(slots) == 0) + 1
    runs = np.split(again, np.flatnonzero(np.diff(slots[again]) > 1) + 1)
    copies = np.concatenate([again[:0], *(run for run in runs if not _is_repeated_hour(clock, slots[run]))])
    if not len(copies):
        return slots, values, []
    conflicts = copies[values[copies] != values[copies - 1]]
    if len(conflicts) > _MOST_CONFLICTS * len(slots):
        raise InputError(
            f"{source} has different readings for the same time in {counted(len(conflicts), 'row')}, first "
            f"at {stamp_text(clock.stamps(slots[conflicts])[0])}. A forecast takes one meter; give each its "
            "own file."
        )
    note = (
        f"{source} repeats a time in {counted(len(copies), 'row')}, first at "
        f"{stamp_text(clock.stamps(slots[copies])[0])}; the later reading is kept."
    )
    return np.delete(slots, copies - 1), np.delete(values, copies - 1), [note]


def _is_repeated_hour(clock: Clock, slots: Ints) -> bool:
    at_night = (seconds_of_day(clock.stamps(slots)) + HOUR) % (24 * HOUR) <= 5 * HOUR
    return len(slots) * clock.step == HOUR and bool(at_night.all() and (np.diff(slots) == 1).all())
