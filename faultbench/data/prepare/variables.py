"""What a column holds, by its name and its values: a reading, an angle, a total, or no variable at all."""

import re

import numpy as np

from faultbench.arrays import Floats
from faultbench.data.names import words_of
from faultbench.data.prepare.counters import adds_up_a_flow, is_counter
from faultbench.data.prepare.time_order import runs_one_way
from faultbench.data.read.cells import Column, distinct_texts, is_text, sample_of
from faultbench.data.read.numerals import is_no_reading, is_number, unit_of
from faultbench.data.read.times import looks_like_time, unix_format

EMPTY = "empty"
TEXT = "text"
TIMESTAMP = "dates or times"
CLOCK = "elapsed time"
COUNTER = "a row counter"
IDENTIFIER = "an identifier"
NOT_USED = "Not used as variables"

_THINGS = (
    "batch|lot|serial|order|part|piece|sample|record|row|line|item|job|run|shot|cycle|wafer|heat|coil|unit"
)
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|barcode)|id ({_THINGS})|batch|lot|serial|s ?n|row|index( level \d)?|unnamed \d+"
    rf"|(.* )?({_THINGS}) ?(id|no|nr|num|number|#)"
)
_COUNTER_NAME = re.compile(rf"(.* )?(no|nr|n|#|num|number|counter|seq|sequence|step|{_THINGS})")
_PLACE_NAME = re.compile(
    r"(cavity|cav|nest|kavit[aä]e?t|mou?ld|tool|die|werkzeug|machine|maschine|line|linie|station|spindle|lane"
    r"|shift|schicht|operator|supplier|recipe|product) ?(id|no|nr|num|number|code|#)?"
)
_CLOCK_NAME = re.compile(
    r"((elapsed|unix|epoch|sim|rel|relative|abs|log) ?)?"
    r"(t|ts|time|date ?time|time ?stamp|date|elapsed|epoch|seconds|zeit|datum|fecha|tiempo|temps)"
    r"( (s|sec|ms|us|min|h|d|utc))?"
)
_DIRECTION = re.compile(r"\b(direction|dir|azimuth|heading|compass|yaw|richtung|windrichtung|wd|wdir)\b")
_TOTAL = re.compile(
    r"\b(tot|cum|accum|sum|count|meter|odo|regist|energy|produc|z[aä]e?hler|[kmg]?wh|m3|hours|[fj]qi?[\d ])"
    r"|stunden|run ?time|\bhrs"
)
_STATE = re.compile(r"\b(d?p|t|[ptl][it]\d*|temp\w*|press\w*|level|wear|vib\w*|position|conc\w*|foul\w*)\b")
# Heuristics, tried on the real sets of the benchmarks and on simulated exports.
_MOST_STEPS = 0.9  # are even, in a clock or a counter
_DENSE = 1.5  # the range of a shuffled counter, for each row
_LONG_SERIAL = 1e5
_WRAP = 300  # degrees from one row to the next


def why_not_numbers(column: Column) -> str | None:
    """Judged from a sample, so that a long column of text is not parsed."""
    if not is_text(column):
        return None
    cells = [cell for cell in sample_of(column, 40) if not is_no_reading(cell)]
    if 2 * sum(map(is_number, cells)) >= len(cells) or unit_of(cells):
        return None
    if 2 * sum(map(looks_like_time, cells)) > len(cells):
        return TIMESTAMP
    words = {cell for cell in cells if not is_number(cell)}
    if len(words) <= 3:
        # A sensor that was out of service most of the time repeats a status, but not its readings.
        readings = sum(map(is_number, distinct_texts(column)[0]))
        if readings > max(9, 3 * len(words)):
            return None
    return f"{TEXT}, such as '{next(cell for cell in cells if cell in words)[:40]}'"


def why_not_a_measurement(
    name: str, values: Floats, *, is_nameless: bool = False, is_first: bool = False
) -> str | None:
    """Only patterns that no sensor shows, or that the name confirms, rule a column out."""
    known = values[np.isfinite(values)]
    if not len(known):
        return EMPTY
    words = words_of(name)
    is_whole = bool(np.all(known == np.round(known))) and np.abs(known).max() < 1e19
    if is_whole and _IDENTIFIER_NAME.fullmatch(words):
        return COUNTER if _counts_rows(known) else IDENTIFIER
    if len(known) < 3 or np.abs(known).max() > 1e19:
        return None
    steps, has_one_direction = np.diff(known), runs_one_way(known)
    # A lone T is as likely a temperature, so it must also tick evenly.
    if has_one_direction and _CLOCK_NAME.fullmatch(words) and (words not in ("t", "ts") or _ticks(steps)):
        return CLOCK
    if may_be_a_clock(name) and unix_format(known):
        return CLOCK
    always_moves = has_one_direction and bool(steps.all())
    if is_whole and (_counts_rows(known) or (always_moves and _COUNTER_NAME.fullmatch(words))):
        return COUNTER
    if always_moves and (unix_format(known) or (is_first and is_nameless)) and _ticks(steps):
        return CLOCK
    if is_first and is_nameless and is_whole and _are_serial_numbers(known, always_moves):
        return IDENTIFIER
    return None


def _counts_rows(known: Floats) -> bool:
    """Steps of one, perhaps with gaps and restarts; or the same numbers after the rows were sorted."""
    steps = np.diff(known)
    if len(steps) and max(np.mean(steps == 1), np.mean(steps == -1)) >= _MOST_STEPS:
        return True
    is_dense = len(known) >= 20 and bool(np.ptp(known) < _DENSE * len(known))
    return is_dense and len(np.unique(known)) == len(known)


def _ticks(steps: Floats) -> bool:
    return bool(np.mean(np.isclose(steps, np.median(steps), rtol=1e-3, atol=0)) >= _MOST_STEPS)


def may_be_a_clock(name: str) -> bool:
    words = words_of(name)
    return bool(_CLOCK_NAME.fullmatch(words) or re.search(r"\b(time|timestamp|stamp|ts|epoch)\b", words))


def names_a_thing(name: str) -> bool:
    """Such as lot or batch no."""
    return _IDENTIFIER_NAME.fullmatch(words_of(name)) is not None


def numbers_a_place(name: str, values: Floats) -> bool:
    """Such as cavities 1 to 8, whose numbers are names and no amounts."""
    return bool(_PLACE_NAME.fullmatch(words_of(name)) and not np.any(values % 1 > 0))


def _are_serial_numbers(known: Floats, always_moves: bool) -> bool:
    is_long = known.min() > 0 and np.median(known) >= _LONG_SERIAL
    scattered = known.max() > 2 * known.min() and len(np.unique(known)) >= 0.9 * len(known)
    return bool(is_long and (always_moves or scattered))


def is_total(name: str, values: Floats) -> bool:
    """A running total, and not a temperature or a wear that happens to rise smoothly throughout."""
    words = words_of(name)
    return is_counter(values) and bool(
        _TOTAL.search(words) or (adds_up_a_flow(values) and not _STATE.search(words))
    )


def is_angle(name: str, values: Floats) -> bool:
    """Degrees under a name such as wind direction, or that pass from one end of the circle to the other."""
    known = values[~np.isnan(values)]
    if len(known) < 20 or not (-180 <= known.min() < known.max() <= 360) or np.ptp(known) > 360:
        return False
    if _DIRECTION.search(words_of(name)):
        return len(np.unique(known)) >= 8 and np.abs(known).max() > 7  # neither a switch nor radians
    jumps = np.abs(np.diff(known))
    wraps, across = np.sum(jumps > _WRAP), np.sum(np.abs(jumps - 180) < 30)
    fills_circle = np.ptp(known) > 357 and min(abs(known.min()), abs(known.min() + 180)) < 3
    return bool(fills_circle and wraps > max(2, 2 * across) and np.mean(known == known.min()) < 0.05)


def likely_time_column(not_variables: dict[str, str]) -> str | None:
    return next(
        (name for kind in (TIMESTAMP, CLOCK) for name, why in not_variables.items() if why == kind), None
    )
