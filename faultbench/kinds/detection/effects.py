"""How the faults go with the variables, in the plant's terms: directions, rates by level, and the window."""

import numpy as np
import pandas as pd

from faultbench.arrays import Bools, Floats
from faultbench.data.dataset import Dataset
from faultbench.evaluation.rates import rate
from faultbench.kinds.detection.results import Results
from faultbench.report.document import Bars, Part, Table
from faultbench.wording import listed

_TAIL = 0.1  # of the normal rows, at each end
_IN_TAIL = 0.25  # faults are on both sides if this share of them lies in each tail
_LEANS = 0.6  # and on one side if a fault lies beyond a normal row in this share of pairs
_LEVELS_SAID, _LEVELS_SHOWN = 6, 20


def directions(results: Results) -> list[str]:
    data, chosen = results.corrected, results.full.selected.tolist()
    leanings, unclear, said = [], [], []
    for column in chosen:
        name = data.names[column]
        if data.is_text[column]:
            worst = level_rates(results.data, column)
            rates = (f"{line.fault_rate:.1%} for {name} {line.level}" for line in worst.itertuples())
            said.append(f"The fault rate is {listed(rates, _LEVELS_SAID)}.")
        elif leaning := _leaning(data.values[:, column], data.is_fault, name):
            leanings.append(leaning)
        else:
            unclear.append(name)
    text = [f"Faults come with {listed(leanings)}."] if leanings else []
    if unclear:
        text.append(f"{listed(unclear)} {'show' if len(unclear) > 1 else 'shows'} no one direction.")
    return [*said, " ".join(text)] if text else said


def _leaning(cells: Floats, is_fault: Bools, name: str) -> str | None:
    normal, faults = (np.sort(cells[members & ~np.isnan(cells)]) for members in (~is_fault, is_fault))
    if not len(normal) or not len(faults):
        return None
    ranks = (np.searchsorted(normal, faults) + np.searchsorted(normal, faults, "right")) / (2 * len(normal))
    usual, faulty = np.median(normal), np.median(faults)
    if min((ranks < _TAIL).mean(), (ranks > 1 - _TAIL).mean()) >= _IN_TAIL:
        return f"{name} far from {_figure(usual, normal.std())} on either side"
    if max(ranks.mean(), 1 - ranks.mean()) < _LEANS:
        return None
    text, gap = f"{'high' if ranks.mean() > 0.5 else 'low'} {name}", abs(faulty - usual)
    return f"{text} (typically {_figure(faulty, gap)}, against {_figure(usual, gap)})" if gap else text


def _figure(value: float, scale: float) -> str:
    """With just the digits that show a difference of that size."""
    return f"{round(float(value), 1 - int(np.floor(np.log10(scale or 1)))) + 0.0:.12g}"


def level_rates(data: Dataset, column: int) -> pd.DataFrame:
    """Each level's fault rate with its 95% interval, the worst first."""
    lines = []
    for code, level in enumerate(data.levels[data.names[column]]):
        if len(faults := data.is_fault[data.values[:, column] == code]):
            share = rate(faults)
            lines.append(
                (data.names[column], level, len(faults), faults.sum(), share.value, share.low, share.high)
            )
    frame = pd.DataFrame(lines, columns=["variable", "level", "rows", "faults", "fault_rate", "low", "high"])
    return frame.sort_values("fault_rate", ascending=False, kind="stable")


def level_sections(results: Results) -> list[Part]:
    data = results.data
    frames = {column: level_rates(data, column) for column in np.flatnonzero(data.is_text).tolist()}
    if not frames:
        return []
    parts: list[Part] = [
        Bars(
            f"Fault rate by {data.names[column]}",
            dict(zip(frame["level"][:_LEVELS_SHOWN], frame["fault_rate"], strict=False)),
            "{:.1%}",
        )
        for column, frame in frames.items()
        if column in results.full.selected
    ]
    caption = (
        "Of all training rows, with 95% intervals. Levels whose intervals overlap may not really differ."
    )
    return [*parts, Table("fault_rates", "Fault rates by level", pd.concat(frames.values()), caption)]


def rule_sentences(results: Results) -> list[str]:
    if not (rule := results.rule):
        return []
    text = f"As a rule: {rule['text']}."
    if rule["held_out_error"] is not None:
        text += (
            f" On held-out rows, {_percent(rule['fault_rate_inside'])} of those that meet such a rule are "
            f"faults, and {_percent(rule['fault_rate_outside'])} of the rest. Its balanced error is "
            f"{rule['held_out_error']:.3f}."
        )
    return [f"{text} This is an association: only a trial shows that moving a setting removes the faults."]


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"
