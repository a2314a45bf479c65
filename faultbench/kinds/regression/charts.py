"""Predictions against what was measured, and against the main variables."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultbench.arrays import Bools, Floats
from faultbench.report import plots, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def parity(figure: "Figure", name: str, actual: Floats, predicted: Floats, outside: Bools) -> None:
    axes, name = figure.subplots(), style.shortened(name)
    _marked_dots(figure, axes, actual, predicted, outside)
    ends = [actual.min(), actual.max()]
    axes.plot(ends, ends, color=style.INK, linewidth=1)
    axes.set(xlabel=f"measured {name}", ylabel=f"predicted {name}")


def residuals(figure: "Figure", name: str, actual: Floats, predicted: Floats, outside: Bools) -> None:
    axes = figure.subplots()
    _marked_dots(figure, axes, predicted, actual - predicted, outside)
    axes.axhline(0, color=style.INK, linewidth=1)
    axes.set(xlabel=f"predicted {style.shortened(name)}", ylabel="measured less predicted")


def effects(figure: "Figure", name: str, curves: list[pd.DataFrame], logs: list[str]) -> None:
    """On one scale, so that their sizes compare. A number's dots are a twentieth of the rows apart."""
    lines = 1 if len(curves) <= 3 else 2
    grid = figure.subplots(lines, -(-len(curves) // lines), sharey=True, squeeze=False)
    figure.subplots_adjust(hspace=0.35, wspace=0.08)
    for axes, curve in zip(grid.flat, curves, strict=False):
        if pd.api.types.is_numeric_dtype(curve["value"]):
            axes.plot(curve["value"], curve["prediction"], color=style.NORMAL, marker="o", markersize=2.5)
            axes.locator_params(nbins=4)
            if curve["variable"].iloc[0] in logs:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
        else:
            ranked = curve.sort_values("prediction").reset_index()
            axes.plot(ranked["prediction"], "o", color=style.NORMAL)
            named = ranked["value"].iloc[np.unique(np.linspace(0, len(ranked) - 1, 5).round()).astype(int)]
            axes.set_xticks(named.index, [text[:8] for text in named])
            axes.margins(x=0.15)
        axes.set_xlabel(style.shortened(curve["variable"].iloc[0]))
    for axes in grid.flat[len(curves) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel(style.shortened(name))


def _marked_dots(figure: "Figure", axes: "Axes", x: Floats, y: Floats, outside: Bools) -> None:
    plots.dots(axes, x[~outside], y[~outside], style.NORMAL, "like the training rows")
    if outside.any():
        plots.dots(axes, x[outside], y[outside], style.FAULT, "outside them", "D")
        plots.legend(figure, axes)
