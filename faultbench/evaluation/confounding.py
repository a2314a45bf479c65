"""Signs that a variable's link with the faults misleads: it marks a product, a time or a result."""

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, stretches
from faultbench.features.windows import effective_rows

# Heuristics. Each is far from what independent readings give, so that a warning is rare and worth reading.
_EXPLAINED = 0.9  # of a variable's variance
_ROWS_A_LEVEL = 10  # with fewer, levels explain a variable by chance
_MOST_STEPS, _LEAST_RUN = 4, 20
_FEW_VALUES = 8  # independent ones, in the whole record
_BULK = 0.9  # of the faults
_PAUSE = 0.02  # of the rows: faults with less between them are one stretch


def proxies(values: Floats, is_text: Bools) -> dict[int, int]:
    """For each number that a text column all but fixes, that column. `values` is rows x variables."""
    found: dict[int, int] = {}
    for text in np.flatnonzero(is_text).tolist():
        known = ~np.isnan(values[:, text])
        codes = values[known, text].astype(np.int64)
        if known.sum() >= _ROWS_A_LEVEL * (codes.max(initial=0) + 1):
            for number in np.flatnonzero(~is_text).tolist():
                if number not in found and _explained(values[known, number], codes) >= _EXPLAINED:
                    found[number] = text
    return found


def settings_held(column: Floats) -> int:
    """How many settings a variable rests at, if it has a few and keeps each for long runs of rows; else 0.

    Such a variable is a setpoint or a recipe, and marks the production run.
    """
    column = column[~np.isnan(column)]
    distinct = np.unique(column)
    widest = np.argsort(-np.diff(distinct), kind="stable")
    for cuts in range(1, min(_MOST_STEPS, len(distinct))):
        codes = np.searchsorted(distinct[np.sort(widest[:cuts])], column)
        if _explained(column, codes) >= 0.95:
            is_held = np.count_nonzero(np.diff(codes)) * _LEAST_RUN < len(column)
            common = int((np.bincount(codes) >= _LEAST_RUN).sum())
            return common if is_held and common > 1 else 0
    return 0


def follows_time(column: Floats, is_fault: Bools) -> bool:
    """For rows in time order: whether a variable drifts so slowly that it shows only a few values.

    It is judged on the normal rows, so that a lasting fault's own step is not taken for drift.
    """
    normal = column[~is_fault & ~np.isnan(column)]
    return len(normal) >= 5 * _FEW_VALUES and effective_rows(normal) < _FEW_VALUES


def fault_stretches(is_fault: Bools) -> list[slice]:
    """For rows in time order: the one or two stretches that hold nearly all faults, or else none."""
    faults = np.flatnonzero(is_fault)
    leaps = np.diff(faults, prepend=faults[0]) > max(_PAUSE * len(is_fault), 1)
    largest = sorted(stretches(leaps.cumsum(), len(faults)), key=lambda run: run.start - run.stop)
    for count in (1, 2):
        found = [slice(int(faults[run.start]), int(faults[run.stop - 1]) + 1) for run in largest[:count]]
        if sum(is_fault[rows].sum() for rows in found) >= _BULK * len(faults):
            # Faults all through the record are one stretch too, but one with the normal rows inside it.
            normal_inside = sum((~is_fault[rows]).sum() for rows in found)
            return sorted(found, key=lambda rows: rows.start) if normal_inside < (~is_fault).sum() / 2 else []
    return []


def results_of_faults(values: Floats, is_fault: Bools, is_text: Bools) -> list[int]:
    """Columns that look filled in after the verdict: one class holds a single value, and the other seldom.

    Minutes of rework are 0 for every good part; a packed weight is 0 for every scrapped one. A text column
    counts too if its levels give away every label.
    """

    def rests_in(cells: Floats, members: Bools, among_others: float) -> bool:
        is_usual = cells == np.quantile(cells[members], 0.5, method="lower")
        return bool(
            members.sum() >= _ROWS_A_LEVEL
            and is_usual[members].mean() >= 0.99
            and is_usual[~members].mean() <= among_others
        )

    def gives_away(codes: Floats) -> bool:
        level_of = np.unique(codes, return_inverse=True)[1]
        return _explained(is_fault / 1.0, level_of) >= 0.99

    found = []
    for column, cells in enumerate(values.T):
        if (blank := np.isnan(cells)).any():  # a blank counts as one more value
            cells = np.where(blank, np.inf, cells)
        # Faults that all share a value may just share a cavity, so that needs far more.
        if (
            rests_in(cells, ~is_fault, 0.5)
            or rests_in(cells, is_fault, 0.02)
            or (is_text[column] and gives_away(cells))
        ):
            found.append(column)
    return found


def _explained(column: Floats, codes: Ints) -> float:
    """The share of the variance that lies between the codes' means: the correlation ratio, squared."""
    known = ~np.isnan(column)
    if not known.any():
        return 0.0
    centred, codes = column[known] - column[known].mean(), codes[known]
    centred /= np.abs(centred).max() or 1
    between = np.bincount(codes, centred) ** 2 / np.maximum(np.bincount(codes), 1)
    return float(between.sum() / (centred @ centred or 1))
