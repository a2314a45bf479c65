"""Readings laid out with one place for every slot, and gaps filled from the past alone."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.prepare.time_order import HOUR
from faultbench.kinds.forecast.clock import Clock


@dataclass(frozen=True)
class Series:
    clock: Clock
    first: int  # the slot of place 0
    places: Ints  # of each reading, ascending; the hour that a clock change repeats is there twice
    readings: Floats
    known: Floats  # places x inputs known in advance; NaN for a blank. It may reach past the last reading
    # A register gives the total of a gap. It is shared among the gap's places for bills, and never learnt.
    shared_places: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    shared_use: Floats = field(default_factory=lambda: np.empty(0))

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

    @property
    def bounds(self) -> tuple[float, float]:
        """What forecasts are held to, so that a closed loop or a wild input cannot run away."""
        low, high = float(self.readings.min()), float(self.readings.max())
        room = 2 * (high - low)
        return 0.0 if low >= 0 else low - room, high + room

    @cached_property
    def billed(self) -> tuple[Ints, Floats]:
        """The places and values of all use that is known, in time order."""
        places = np.concatenate([self.places, self.shared_places])
        order = np.argsort(places, kind="stable")
        return places[order], np.concatenate([self.readings, self.shared_use])[order]

    def with_totals(self, lasts: Ints, spans: Ints, totals: Floats) -> Self:
        """Each total is that of `spans` places up to its last, and is shared as earlier demand was."""
        owner = np.repeat(np.arange(len(spans)), spans)
        places = (lasts + 1 - np.cumsum(spans))[owner] + np.arange(len(owner))
        shape = np.maximum(self.filled.take(places, mode="clip"), 0) + 1e-12
        shares = shape / np.bincount(owner, shape)[owner]
        return replace(self, shared_places=places, shared_use=totals[owner] * shares)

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


def trailing_mean(values: Floats, span: int) -> Floats:
    """Over the `span` places up to each one, along the first axis. The first places have fewer to average."""
    sums = np.cumsum(values, axis=0)
    sums[span:] = sums[span:] - sums[:-span]
    return (sums.T / np.arange(1, len(values) + 1).clip(max=span)).T


def _padded(known: Floats, length: int) -> Floats:
    return np.pad(known, [(0, max(length - len(known), 0)), (0, 0)], constant_values=np.nan)


def _latest(present: Bools) -> Ints:
    return np.maximum.accumulate(np.where(present, np.arange(len(present)), 0))
