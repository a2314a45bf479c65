"""Readings made comparable before a model sees them: angles unrolled, and the conditions' effect taken out.

Both keep the columns and their units, so a rule or a chart on the result still reads in the plant's terms.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Dataset
from faultbench.features.cleaning import look_like_codes, without_outliers
from faultbench.features.conditions import Unexplained
from faultbench.features.scaling import Scaler
from faultbench.wording import listed

_BANDWIDTH = np.radians(10)  # of the density on the circle; it only has to smooth over gaps between rows
_FOLLOWS = 0.5  # an angle follows another if their difference has under this share of its circular variance
_IMPLAUSIBLE = 50  # deviations: a condition this far out is an error code, and corrects nothing


@dataclass(frozen=True)
class Angle:
    """It is read from `seam` to 360 degrees above, so that 359 and 1 may become -1 and 1."""

    column: int
    seam: float
    leader: "Angle | None" = None  # the seam then moves with that angle, and is given as an offset from it

    def unrolled(self, values: Floats) -> Floats:
        cells, low = values[:, self.column], np.full(len(values), self.seam)
        if self.leader:
            lead = self.leader.unrolled(values)
            low += np.where(_is_angle(lead), lead, self.leader.seam + 180)
        return cells - np.where(_is_angle(cells), 360 * np.floor((cells - low) / 360), 0)

    def text(self, names: Sequence[str]) -> str:
        beyond = f" beyond {names[self.leader.column]}" if self.leader else ""
        return f"{names[self.column]} counted from {self.seam:g} to {self.seam + 360:g} degrees{beyond}"


@dataclass(frozen=True)
class Compass:
    """Cuts each angle's circle where the training rows are sparsest, so nothing depends on where north is.

    An angle that follows another, as a nacelle follows the wind, is cut opposite to that one in every row.
    Their difference then never jumps, even where both go all the way round.
    """

    angles: tuple[Angle, ...] = ()

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        angles: list[Angle] = []
        for column in np.flatnonzero(np.isin(data.names, data.angles) & ~data.is_text).tolist():
            cells = _without_codes(data.values[:, column])
            leader, offsets = None, cells
            for other in (angle for angle in angles if not angle.leader):
                turns = cells - _without_codes(other.unrolled(data.values))
                if _circular_variance(turns) < _FOLLOWS * _circular_variance(offsets):
                    leader, offsets = other, (turns + 180) % 360 - 180
            angles.append(Angle(column, _seam(offsets, data.is_fault), leader))
        return cls(tuple(angles))

    def apply(self, values: Floats) -> Floats:
        unrolled = values.copy() if self.angles else values
        for angle in self.angles:
            unrolled[:, angle.column] = angle.unrolled(values)
        return unrolled


def _is_angle(cells: Floats) -> Bools:
    """An error code must stay far out, and not become some direction."""
    return (np.abs(cells) <= 360) | (np.isfinite(cells) & ~look_like_codes(cells))


def _without_codes(cells: Floats) -> Floats:
    return np.where(_is_angle(cells), cells, np.nan)


def _circular_variance(cells: Floats) -> float:
    known = cells[~np.isnan(cells)]
    return float(1 - np.abs(np.exp(1j * np.radians(known)).sum()) / max(len(known), 1))


def _seam(cells: Floats, is_fault: Bools) -> float:
    """The whole degree of least density, with faults and normal rows weighing alike."""
    known = ~np.isnan(cells)
    angles, classes = cells[known], is_fault[known].astype(int)
    counts = np.bincount((angles.round() % 360).astype(int), 1 / np.bincount(classes)[classes], 360)
    turns = np.radians(np.arange(360))
    # The wrapped Cauchy kernel's long tails put the least density in the middle of an empty arc.
    seam = float(np.argmin((1 / (np.cosh(_BANDWIDTH) - np.cos(turns[:, None] - turns))) @ counts))
    # Of the two ways to number that range, the one that leaves more readings as they were written.
    return max(seam - 360, seam, key=lambda low: np.sum((low <= angles) & (angles < low + 360)))


@dataclass(frozen=True)
class AtUsualConditions:
    """x - f(c) + f(usual c): each reading as it would have been at the usual conditions.

    f is a smooth regression on the conditions c. They themselves are then held at their usual values, so no
    model can choose them or blame them.
    """

    scaler: Scaler  # its medians are the usual conditions
    regression: Unexplained  # its weights give each column's effect in that column's units

    @classmethod
    def fit(cls, data: Dataset) -> Self | None:
        """None without conditions."""
        if not (is_condition := np.isin(data.names, data.conditions)).any():
            return None
        values = without_outliers(data.values, data.is_fault)
        scaler = replace(Scaler.fit(values, data.is_fault), keeps_blanks=True)
        regression = Unexplained.fit(
            scaler.transform(values), np.flatnonzero(is_condition), data.is_fault.astype(int), ~data.is_fault
        )
        # A column that rests in the normal rows has nothing to explain, and must still be seen to rest.
        explained = scaler.informative & ~(scaler.frozen | data.is_text | is_condition)
        weights = regression.weights * np.where(explained, scaler.scale, 0)
        return cls(scaler, replace(regression, weights=weights))

    def apply(self, values: Floats) -> Floats:
        """A row that lacks a condition is blank throughout."""
        usual, conditions = self.scaler.median, self.regression.conditions
        corrected = values - (self._effects(values) - self._effects(usual[None]))
        corrected[:, conditions] = np.where(np.isnan(corrected[:, conditions]), np.nan, usual[conditions])
        return corrected

    def _effects(self, values: Floats) -> Floats:
        scaled = self.scaler.transform(values)
        return self.regression.explained(np.where(np.abs(scaled) < _IMPLAUSIBLE, scaled, np.nan))


@dataclass(frozen=True)
class Corrections:
    """What `dataset.angles` and `dataset.conditions` do to the readings of a detector."""

    compass: Compass = Compass()
    conditions: AtUsualConditions | None = None

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        compass = Compass.fit(data)
        return cls(compass, AtUsualConditions.fit(replace(data, values=compass.apply(data.values))))

    @property
    def reads(self) -> Ints:
        """The columns without which no reading can be corrected."""
        return self.conditions.regression.conditions if self.conditions else np.empty(0, np.int64)

    def apply(self, values: Floats) -> Floats:
        values = self.compass.apply(values)
        return self.conditions.apply(values) if self.conditions else values

    def applied_to(self, data: Dataset) -> Dataset:
        return replace(data, values=self.apply(data.values))

    def terms(self, data: Dataset, columns: Container[int]) -> str:
        """How to read figures of these columns; empty if they are as written."""
        terms = [
            angle.text(data.names)
            for angle in self.compass.angles
            if angle.column in columns
            and not np.array_equal(angle.unrolled(data.values), data.values[:, angle.column], equal_nan=True)
        ]
        if self.conditions:
            usual = (f"{data.names[at]} {self.conditions.scaler.median[at]:.4g}" for at in self.reads)
            terms.append(f"readings corrected to {listed(usual)}")
        return listed(terms)
