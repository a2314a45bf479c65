"""A meter's export as the use in each interval: copies, registers, error codes and impossible readings.

Training and `predict` both come through `read_meter`.
"""

from dataclasses import dataclass, replace

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.prepare.counters import increments, is_counter
from faultbench.data.prepare.time_order import HOUR
from faultbench.errors import InputError
from faultbench.features.cleaning import error_code_note, error_codes, look_like_codes
from faultbench.kinds.forecast.clock import Clock, seconds_of_day, stamp_text
from faultbench.kinds.forecast.series import Series
from faultbench.wording import and_more, counted, listed

# Heuristics, tried on real meters of a steel plant, a state's grid, shops, farms and a wind turbine.
_LEAST_FILLED = 0.1
_MOST_CONFLICTS = 0.02
_IMPOSSIBLE = 10  # times the highest level that the meter keeps up
_LEAST_CODE = 999  # a machine may well draw 99 kW all day
_FEW_VALUES, _FEWEST_RISES, _FEWEST_NET_STEPS = 3, 12, 150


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


def read_meter(
    clock: Clock, slots: Ints, values: Floats, names: list[str], expected: Expected, source: str
) -> Metered:
    """From rows in any order. `values` is rows x `names`: the target, and then the known inputs."""
    target, known, name = values[:, 0], values[:, 1:], names[0]
    _require_dense(clock, slots, source)
    rows, notes = _in_order_without_copies(clock, slots, target, source)
    own, readings = slots[rows], target[rows]
    stamped = own + clock.stamps_end
    register = _is_register(clock.day, stamped, readings, expected)
    if register not in expected.stamps_hold_for:
        ends = _stamped_when_read(clock, stamped, readings) if register else clock.looks_like_ends(stamped)
        shift, clock = int(clock.stamps_end) - ends, replace(clock, stamps_end=ends)
        slots, own = slots + shift, own + shift

    wrong = _out_of_step(clock.day, own, readings) if register else _impossible(readings, own // clock.day)
    use, spans = np.where(wrong, np.nan, readings), np.ones(len(own), np.int64)
    if register:
        use[~wrong], spans[~wrong] = _use_between(clock, own[~wrong], readings[~wrong])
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
    return Metered(series, register, [*notes, *_gap_notes(series, source)])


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


def _is_register(day: int, stamped: Ints, readings: Floats, expected: Expected) -> bool:
    if not expected.may_differ:
        return expected.register
    in_step = ~_out_of_step(day, stamped, readings)
    if in_step.mean() > 0.75:  # of a noisy load, fewer are
        stamped, readings = stamped[in_step], readings[in_step]
    steps = np.diff(readings)
    rises, falls = np.sum(steps > 0), np.sum(steps < 0)
    if _is_net_total(readings) or (expected.register and 2 * falls <= rises):
        return True
    # A machine that seldom runs has a register that seldom moves; the clock or the moves alone show it.
    at_midnight = (
        day >= 12
        and _daily_restart(day, stamped, readings) in (0, 1)
        and rises > max(1.2 * falls, _FEWEST_RISES)
    )
    return bool(at_midnight) or is_counter(readings[np.append(True, steps != 0)], _FEWEST_RISES)


def _is_net_total(readings: Floats) -> bool:
    """A register that runs backward while the site exports: it often falls, and yet goes far."""
    steps = np.diff(readings)
    if len(steps) < _FEWEST_NET_STEPS or np.mean(steps < 0) < 0.05:
        return False
    usual = np.quantile(np.abs(steps), 0.95)
    steps = steps.clip(-usual, usual)  # or one change of level would count
    return bool(abs(steps.sum()) > 0.3 * np.abs(steps).sum())


def _out_of_step(day: int, slots: Ints, readings: Floats) -> Bools:
    """Runs of one value, such as a code or a dropout to 0, after which the register goes on as before."""
    if _is_net_total(readings):
        return np.zeros(len(readings), bool)
    restart = _daily_restart(day, slots, readings)
    periods = np.zeros_like(slots) if restart is None else (slots - restart) // day
    begins = np.append(True, (np.diff(readings) != 0) | (np.diff(periods) != 0))
    runs, joined = readings[begins], np.where(np.diff(periods[begins]) == 0, 1, np.nan)
    before, after = np.append(np.nan, runs[:-1] * joined), np.append(runs[1:] * joined, np.nan)
    # After an idle spell, a register that restarts may pass its old total at once; it then keeps pace.
    leaps = (runs > 0) & (after - runs <= 2 * runs)
    astray = (before <= after) & ((runs > after) | ((runs < before) & ~leaps))
    return (astray | ((runs < 0) & (np.median(runs) > 0)))[np.cumsum(begins) - 1]


def _daily_restart(day: int, slots: Ints, readings: Floats) -> int | None:
    """The slot of the day whose reading starts afresh, if the register has one."""
    falls = slots[1:][(np.diff(readings) < 0) & (np.diff(slots) == 1)] % day
    # A monthly register falls at midnight too, but not on most of the days on which it moves.
    if day == 1 or 2 * len(falls) <= len(np.unique(slots[1:][np.diff(readings) > 0] // day)):
        return None
    usual = int(np.bincount(falls).argmax())
    return usual if np.mean(falls == usual) > 0.8 else None


def _stamped_when_read(clock: Clock, stamped: Ints, readings: Floats) -> bool:
    """A register is, unless the row of 00:00 already holds the new day's first use."""
    at_midnight = readings[stamped % clock.day == 0]
    return not (_daily_restart(clock.day, stamped, readings) == 0 and (at_midnight > 0).any())


def _use_between(clock: Clock, slots: Ints, readings: Floats) -> tuple[Floats, Ints]:
    """For each reading of a register, the use since the one before, and how many slots that took."""
    use, spans = increments(readings), np.diff(slots, prepend=slots[0] - 1).clip(1)
    if _is_net_total(readings):
        return np.diff(readings, prepend=np.nan), spans
    restart = _daily_restart(clock.day, slots, readings)
    if restart is not None:
        if readings[slots % clock.day == restart].any():
            since = (slots - restart) % clock.day + 1
        else:  # it is cleared before it is read, so the day's last interval is lost
            since = (slots - restart) % clock.day
        afresh = (since <= spans) & (np.diff(slots, prepend=slots[0] - 1) > 0)
        afresh[0] = since[0] <= 1
        use[afresh], spans[afresh] = np.where(since, readings, np.nan)[afresh], since[afresh].clip(1)
    elif len(use) > 2 and 0 < readings[0] <= 1.5 * np.fmax(use[1], use[2]):
        use[0] = readings[0]  # it was started with the export
    return use, spans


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
