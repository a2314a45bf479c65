"""A comparison's charts: convergence, and the critical-difference diagram."""

from collections.abc import Mapping
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.evaluation.significance import not_told_apart
from faultbench.kinds.experiment import Trial
from faultbench.report import plots, style
from faultbench.report.document import Chart, Part, Table
from faultbench.run.compare.plan import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = dict[str, dict[str, Floats]]  # config -> method -> seeds x iterations
_LINE = 0.22  # inches, for a line of text
_LEGEND_LETTERS = 110  # across the figure


def convergence_sections(entries: list[Entry], trials: list[Trial]) -> list[Part]:
    collected: dict[str, dict[str, list[Floats]]] = {}
    for entry, trial in zip(entries, trials, strict=True):
        if trial.curve is not None:
            collected.setdefault(entry.case, {}).setdefault(entry.method, []).append(trial.curve)
    if not collected:
        return []
    curves = {case: {name: np.array(runs) for name, runs in of.items()} for case, of in collected.items()}
    lines = [
        (case, method, iteration, *quartiles)
        for case, methods in curves.items()
        for method, runs in methods.items()
        for iteration, quartiles in enumerate(np.quantile(runs, [0.5, 0.25, 0.75], axis=0).T, 1)
    ]
    frame = pd.DataFrame(
        lines, columns=["config", "method", "iteration", "median", "lower_quartile", "upper_quartile"]
    )
    caption = "The median over the seeds, with a band between the quartiles."
    names = list(dict.fromkeys(frame["method"]))
    across = max(_LEGEND_LETTERS // (max(map(len, names)) + 7), 1)
    top, columns = 0.4 + _LINE * ceil(len(names) / across), 1 if len(curves) < 3 else 3
    rows = ceil(len(curves) / columns)

    def draw(figure: "Figure") -> None:
        margins = {"top": 1 - top / figure.get_figheight(), "wspace": 0.3}
        panels = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins).ravel()
        for axes, (case, methods) in zip(panels, curves.items(), strict=False):
            _panel(axes, methods, names)
            axes.set(title=style.shortened(case, 80 // columns))
        for axes in panels[: len(curves)][-columns:]:
            axes.set(xlabel="iteration")
        for axes in panels[::columns]:
            axes.set(ylabel="best objective f")
        for axes in panels[len(curves) :]:
            axes.remove()
        plots.legend(figure, panels[0], across)

    chart = Chart("convergence", "Convergence", draw, caption, top + 2.5 * rows, pdf=True)
    return [chart, Table.file("convergence", frame)]


def _panel(axes: "Axes", curves: Mapping[str, Floats], names: list[str]) -> None:
    """Each method's runs x iterations: the median, and with several runs a band between the quartiles."""
    from matplotlib.ticker import LogLocator

    for name, runs in curves.items():
        lap, index = divmod(names.index(name), len(style.SERIES))
        colour, dashes, iterations = (
            style.SERIES[index],
            ("-", "--", ":")[lap % 3],
            np.arange(runs.shape[1]) + 1,
        )
        low, middle, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
        axes.step(iterations, middle, where="post", color=colour, linestyle=dashes, label=name)
        axes.fill_between(iterations, low, high, step="post", facecolor=colour, alpha=0.16)
    lowest = min(runs.min() for runs in curves.values())
    if lowest > 0 and (high_over_low := axes.dataLim.y1 / lowest) > 2:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high_over_low > 4 else range(1, 10)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    plots.whole_numbers(axes)


def critical_difference_chart(ranks: pd.Series, critical: float, caption: str) -> Chart:
    """Demšar's (2006) diagram, for mean ranks by method, best first."""
    groups = not_told_apart(ranks.to_numpy(), critical)
    lines = 3.2 + 0.45 * len(groups) + ceil(len(ranks) / 2)
    draw = partial(_draw_ranks, ranks, critical, groups)
    return Chart(
        "critical_difference", "Critical-difference diagram", draw, caption, 0.3 + _LINE * lines, pdf=True
    )


def _draw_ranks(ranks: pd.Series, critical: float, groups: list[tuple[int, int]], figure: "Figure") -> None:
    """The unit of height is a line of text, downward from the axis."""
    count, half, first = len(ranks), ceil(len(ranks) / 2), 0.9 + 0.45 * len(groups)
    labels = [f"{style.shortened(str(name), 30)} ({rank:.2f})" for name, rank in ranks.items()]
    margin = 0.04 + 0.0088 * max(map(len, labels))
    axes = figure.add_axes((margin, 0.02, 1 - 2 * margin, 0.96))
    axes.set(xlim=(1, count), ylim=(first + half - 0.4, -2.7))
    axes.set_axis_off()
    line = partial(axes.plot, color=style.INK, linewidth=1, clip_on=False)
    line([1, count], [0, 0])
    for tick in range(1, count + 1, ceil(count / 15)):
        line([tick, tick], [0, -0.25])
        axes.text(tick, -0.4, str(tick), ha="center", va="bottom")
    line([1, min(1 + critical, count)], [-1.6, -1.6], marker="|")
    beyond = ", longer than the axis" if critical > count - 1 else ""
    axes.text(1, -1.85, f"critical difference {critical:.2f}{beyond}", va="bottom")
    for place, (label, rank) in enumerate(zip(labels, ranks, strict=True)):
        is_left, overhang = place < half, 0.02 * (count - 1)
        depth, edge = (
            (first + place, 1 - overhang) if is_left else (first + count - 1 - place, count + overhang)
        )
        line([rank, rank, edge], [0, depth, depth], color=style.MUTED)
        axes.text(edge, depth, f"\xa0{label}\xa0", ha="right" if is_left else "left", va="center")
    for level, ends in enumerate(groups):
        depth = 0.5 + 0.45 * level
        line(
            ranks.iloc[list(ends)],
            [depth, depth],
            color=style.NORMAL,
            linewidth=3.5,
            marker="s",
            markersize=2.5,
        )
