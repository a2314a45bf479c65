"""Predictions against what was measured."""

from typing import TYPE_CHECKING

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


def _marked_dots(figure: "Figure", axes: "Axes", x: Floats, y: Floats, outside: Bools) -> None:
    plots.dots(axes, x[~outside], y[~outside], style.NORMAL, "like the training rows")
    if outside.any():
        plots.dots(axes, x[outside], y[outside], style.FAULT, "outside them", "D")
        plots.legend(figure, axes)
