"""A meter's export as the use in each interval: copies, registers, error codes and impossible readings.

Training and `predict` both come through `read_meter`.
"""

from dataclasses import dataclass, replace

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.prepare.time_order import HOUR
from faultbench.errors import InputError
from faultbench.features.cleaning import error_code_note, error_codes, look_like_codes
from faultbench.kinds.forecast.clock import Clock, seconds_of_day, stamp_text
from faultbench.kinds.forecast.register import Register, busy_level
from faultbench.kinds.forecast.series import Series
from faultbench.wording import and_more, counted, listed

# Heuristics, tried on real meters of a steel plant, a state's grid, shops, farms and a wind turbine.
_LEAST_FILLED = 0.1
_MOST_CONFLICTS = 0.02
_IMPOSSIBLE = 10  # times the highest level that the meter keeps up
_LEAST_CODE = 999  # a machine may well draw 99 kW all day
_FEW_VALUES = 3
_TOO_LARGE = 3  # times the use in training


@dataclass(frozen=True)
class Metered:
    series: Series
    is_register: bool
    notes: list[str]


@dataclass(frozen=True)
class Expected:
    """What the config or a saved model says of a meter."""

    register: bool = False  # it was one in training, or is declared as one
    may_differ: bool = True  # readings that plainly are of the other sort overrule that
    stamps_hold_for: tuple[bool, ...] = ()  # values of `register`; for another, the stamps are judged afresh
    is_energy: bool = False  # only then is a doubt worth a question, as a bill may hang on it
    busy_use: float = 0.0  # the `busy_level` of training; 0 before it


def read_meter(
    clock: Clock, slots: Ints, values: Floats, names: list[str], expected: Expected, source: str
) -> Metered:
    """From rows in any order. `values` is rows x `names`: the target, and then the known inputs."""
    target, known, name = values[:, 0], values[:, 1:], names[0]
    _require_dense(clock, slots, source)
    rows, notes = _in_order_without_copies(clock, slots, target, source)
    own, readings = slots[rows], target[rows]
    register = Register.of(clock.day, own + clock.stamps_end, readings)
    is_register = _is_register(register, expected, source, name)
    if is_register not in expected.stamps_hold_for:
        ends = register.is_stamped_when_read if is_register else clock.looks_like_ends(own + clock.stamps_end)
        shift, clock = int(clock.stamps_end) - ends, replace(clock, stamps_end=ends)
        slots, own = slots + shift, own + shift

    wrong = ~register.in_step if is_register else _impossible(readings, own // clock.day)
    use, spans = np.where(wrong, np.nan, readings), np.ones(len(own), np.int64)
    if is_register:
        use[~wrong], spans[~wrong] = register.use_between()
        spans[(spans == HOUR // clock.step + 1) & clock.skips(own - 1)] = 1  # that hour took no time
        wrong |= _impossible(use / spans, own // clock.day)
        notes.append(
            f"{source}: '{name}' is a running total, so its rise in each interval is used. If it is not, "
            "train with dataset.counters set to []."
        )
    if wrong.any():
        notes.append(_wrong_note(source, name, readings[wrong], clock.stamps(own[wrong])))
    if (codes := error_codes(known)).any():
        notes.append(error_code_note(source, known, codes, names[1:]))

    usable = ~wrong & ~np.isnan(use)
    measured = np.flatnonzero(usable & (spans == 1))
    if not len(measured):
        raise InputError(f"{source} has no usable reading of '{name}'.")
    measured, first = measured[np.argsort(own[measured], kind="stable")], int(own[measured].min())
    series = Series(clock, first, own[measured] - first, use[measured], np.empty((0, known.shape[1])))
    bridged = usable & (spans > 1)
    series = series.with_totals(own[bridged] - first, spans[bridged], use[bridged])
    series = series.with_known(slots, np.where(codes, np.nan, known))
    return Metered(series, is_register, [*notes, *_gap_notes(series, source)])


def _require_dense(clock: Clock, slots: Ints, source: str) -> None:
    if len(slots) < _LEAST_FILLED * (span := int(np.ptp(slots)) + 1):
        start, end = map(stamp_text, clock.stamps(np.array([slots.min(), slots.max()])))
        raise InputError(
            f"{source} runs from {start} to {end}, but has rows for only {len(slots) / span:.1%} of that "
            "time. Remove rows with a wrong date, or check dataset.day_first."
        )


def _in_order_without_copies(
    clock: Clock, slots: Ints, values: Floats, source: str
) -> tuple[Ints, list[str]]:
    """The rows with a reading, as they happened.

    Exports that overlap must not be billed twice, while the repeated hour of a clock change must.
    """
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[np.argsort(slots[rows], kind="stable")]
    slots, values = slots[rows], values[rows]
    again = np.flatnonzero(np.diff(slots) == 0) + 1
    moment, is_copy = slots.astype(float), np.zeros(len(rows), bool)
    for run in np.split(again, np.flatnonzero(np.diff(slots[again]) > 1) + 1):
        if _is_repeated_hour(clock, slots[run]):
            moment[run] = slots[run[-1]] + 0.5
        else:
            is_copy[run] = True
    copies, notes = np.flatnonzero(is_copy), []
    conflicts = copies[values[copies] != values[copies - 1]]
    if len(conflicts) > _MOST_CONFLICTS * len(slots):
        raise InputError(
            f"{source} has different readings for the same time in {counted(len(conflicts), 'row')}, first "
            f"at {stamp_text(clock.stamps(slots[conflicts])[0])}. A forecast takes one meter; give each its "
            "own file, or name their column in dataset.by."
        )
    if len(copies):
        notes.append(
            f"{source} repeats a time in {counted(len(copies), 'row')}, first at "
            f"{stamp_text(clock.stamps(slots[copies])[0])}; the later reading is kept."
        )
    return np.delete(rows, copies - 1)[np.argsort(np.delete(moment, copies - 1), kind="stable")], notes


def _is_repeated_hour(clock: Clock, slots: Ints) -> bool:
    at_night = (seconds_of_day(clock.stamps(slots)) + HOUR) % (24 * HOUR) <= 5 * HOUR
    return len(slots) * clock.step == HOUR and bool(at_night.all() and (np.diff(slots) == 1).all())


def _is_register(register: Register, expected: Expected, source: str, name: str) -> bool:
    if not expected.may_differ:
        return expected.register
    likeness = register.likeness()
    if likeness.is_plain:
        return True
    if expected.busy_use:  # training settles a doubt: a total is far larger than the use that it adds up
        too_large = busy_level(register.readings) > _TOO_LARGE * expected.busy_use
        return sum([bool(likeness.doubt), expected.register, too_large]) >= 2
    if likeness.doubt and expected.is_energy:
        raise InputError(
            f"{source}: '{name}' {likeness.doubt}, so it may be a running total or the use in each interval. "
            f"Set dataset.counters to [{name}] if it is a total, or to [] if it is not."
        )
    return False


def _impossible(use: Floats, days: Ints) -> Bools:
    """Error codes, and readings far beyond any level that the meter keeps up or reaches on a busy day."""
    sizes = np.nan_to_num(np.abs(use))
    values, value_of, counts = np.unique(use, return_inverse=True, return_counts=True)
    repeats = counts[value_of] >= _FEW_VALUES
    codes = look_like_codes(use) & ((sizes >= _LEAST_CODE) | (use < 0))
    if not (plain := np.where(codes, 0, sizes)).any():
        return np.zeros(len(use), bool)
    peaks = np.zeros(np.ptp(days) + 1)
    np.maximum.at(peaks, days - days.min(), plain)
    busy_day = np.quantile(peaks[peaks > 0], 0.9, method="lower")
    # Three readings in a row make a level, unless they never fall, as a stuck code or a total does not.
    threes = np.lib.stride_tricks.sliding_window_view(np.pad(plain, 1), 3)
    level = max(threes[(np.diff(threes) < 0).any(axis=1)].min(axis=1).max(), busy_day)
    wrong = (sizes > _IMPOSSIBLE * level) | (codes & (sizes > np.where(repeats, 1.5, 4) * level))
    # A meter that exports has many negative values, and a code has one.
    if np.sum(values < 0) <= _FEW_VALUES < np.sum(values > 0):
        wrong |= (use < 0) & (repeats | codes | (sizes > level))
    return wrong


def _wrong_note(source: str, name: str, readings: Floats, stamps: np.ndarray) -> str:
    _, firsts, counts = np.unique(readings, return_index=True, return_counts=True)
    cells = [
        f"{readings[at]:.10g} at {stamp_text(stamps[at])}" + and_more(count - 1)
        for at, count in sorted(zip(firsts, counts, strict=True))
    ]
    return (
        f"{source}: '{name}' has an error code or an impossible reading in {counted(len(readings), 'row')}, "
        f"read as a gap: {listed(cells, 5)}."
    )


def _gap_notes(series: Series, source: str) -> list[str]:
    gaps = np.flatnonzero(np.isnan(series.demand))
    gaps = gaps[~series.clock.skips(series.first + gaps)]
    if not len(gaps):
        return []
    billing = "they are neither scored nor billed"
    if shared := len(series.shared_places):
        billing = f"they are not scored, and only the {shared:,} whose total the register gives are billed"
    return [
        f"{source} has no reading for {counted(len(gaps), 'interval')}, the first at "
        f"{stamp_text(series.stamps(gaps)[0])}. As past demand, earlier readings stand in for them; "
        f"{billing}."
    ]
