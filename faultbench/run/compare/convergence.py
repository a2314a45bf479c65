"""Each method's convergence over the seeds, as a chart and a table."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.arrays import Floats
from faultbench.kinds.experiment import Trial
from faultbench.report import plots, style
from faultbench.report.document import Chart, Part, Table
from faultbench.run.compare.plan import Entry

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = dict[str, dict[str, Floats]]  # config -> method -> seeds x iterations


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
    caption = "The median over the seeds, with a band between the quartiles. The scale is logarithmic."
    chart = Chart("convergence", "Convergence", partial(_draw, curves), caption, 0.6 + 2.4 * len(curves))
    return [chart, Table.file("convergence", frame)]


def _draw(curves: Curves, figure: "Figure") -> None:
    panels = figure.subplots(
        len(curves), squeeze=False, gridspec_kw={"top": 1 - 0.6 / figure.get_figheight()}
    )[:, 0]
    for axes, (case, methods) in zip(panels, curves.items(), strict=True):
        _panel(axes, methods)
        axes.set(title=style.shortened(case, 60))
    panels[-1].set(xlabel="iteration")
    plots.legend(figure, panels[0])


def _panel(axes: "Axes", curves: Mapping[str, Floats]) -> None:
    """Each method's runs x iterations: the median, and with several runs a band between the quartiles."""
    from matplotlib.ticker import LogLocator

    for index, (name, runs) in enumerate(curves.items()):
        colour, iterations = style.SERIES[index % len(style.SERIES)], np.arange(1, runs.shape[1] + 1)
        low, middle, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
        axes.step(iterations, middle, where="post", color=colour, label=name)
        axes.fill_between(iterations, low, high, step="post", facecolor=colour, alpha=0.16)
    axes.set(ylabel="best objective f")
    if min(runs.min() for runs in curves.values()) > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    plots.whole_numbers(axes)
