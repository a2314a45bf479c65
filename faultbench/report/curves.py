"""With dataset.batch: the curves of odd batches against the band of the normal ones."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from faultbench.arrays import Floats, even_sample
from faultbench.data.dataset import Conventions
from faultbench.report import style
from faultbench.report.document import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SENSORS, MOST_BATCHES = 3, 20


def curve_charts(usual: Conventions, odd: dict[str, Floats], called: str) -> list[Chart]:
    """One chart of the sensors that leave their band furthest, or none if there are no curves.

    `odd` holds, for each part of a curve that is known, its values in the odd batches.
    """
    curves = {}
    for sensor, parts in usual.bands.items():
        if parts.keys() <= odd.keys():
            rows = np.column_stack([odd[part] for part in parts])
            curves[sensor] = np.array(list(parts.values())).T, rows[even_sample(len(rows), MOST_BATCHES)]
    shown = sorted(curves, key=lambda sensor: -_excess(*curves[sensor]))[:_MOST_SENSORS]
    if not shown:
        return []
    caption = "The band holds 90% of the normal batches. On the right, their median is taken off."
    if len(curves[shown[0]][1]):
        caption += f" The thin lines are up to {MOST_BATCHES} of the {called}."
    draw = partial(_draw, curves={sensor: curves[sensor] for sensor in shown})
    return [Chart("curves", "Curves against the normal band", draw, caption, 0.9 + 1.9 * len(shown))]


def _excess(band: Floats, rows: Floats) -> float:
    """The largest mean distance of a part from the median, in widths of the band."""
    low, median, high = band
    width = np.maximum(high - low, 0.1 * np.mean(high - low) + 1e-12)
    return float(np.max(np.nansum(np.abs(rows - median), axis=0) / width))


def _draw(figure: "Figure", curves: dict[str, tuple[Floats, Floats]]) -> None:
    grid = figure.subplots(len(curves), 2, squeeze=False, sharex=True)
    for pair, (sensor, ((low, median, high), rows)) in zip(grid, curves.items(), strict=True):
        middles = 100 * (np.arange(len(median)) + 0.5) / len(median)
        for axes, base in zip(pair, (0, median), strict=True):
            axes.fill_between(middles, low - base, high - base, color=style.NORMAL, alpha=0.25, linewidth=0)
            axes.plot(middles, (rows - base).T, color=style.FAULT, linewidth=0.7, alpha=0.7)
            axes.plot(middles, median - base, color=style.NORMAL)
        pair[0].set_title(style.shortened(sensor))
    for axes in grid[-1]:
        axes.set(xlabel="% of the batch", xlim=(0, 100))
