"""Charts that more than one command draws."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from faultbench.arrays import Bools, Floats, stretches
from faultbench.report import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_POINTS = 1500  # on one chart; more would only make the page heavy


def legend(figure: "Figure", axes: "Axes", columns: int = 6) -> None:
    """In the top margin, where it covers no data."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper right", ncols=columns, borderaxespad=0.1, handlelength=1.4)


def dots(axes: "Axes", x: Any, y: Any, colour: str, label: str | None, marker: str = "o") -> None:
    step = len(x) // MAX_POINTS + 1
    axes.plot(
        x[::step], y[::step], marker, color=colour, markersize=3.6, alpha=0.8, markeredgewidth=0, label=label
    )


def whole_numbers(axes: "Axes") -> None:
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def control_chart(
    figure: "Figure", rows: Floats, score: Floats, limit: float, marks: Mapping[str, Bools], faults: Bools
) -> None:
    """`marks` holds the rows that the detector and that only the guard alarms on, under their labels."""
    axes = figure.subplots()
    if faults.any():
        half = np.diff(rows).min() / 2 if len(rows) > 1 else 0.5
        runs = [(rows[r.start], rows[r.stop - 1]) for r in stretches(faults, len(faults)) if faults[r.start]]
        axes.broken_barh(
            [(first - half, last - first + 2 * half) for first, last in runs],
            (0, 1),
            transform=axes.get_xaxis_transform(),
            facecolor=style.FAULT,
            alpha=0.14,
            label="labelled fault",
        )
    axes.plot(rows, score, color=style.NORMAL, linewidth=0.9, label="score")
    axes.axhline(limit, color=style.INK, linestyle="--", linewidth=1, label="limit")
    for (label, marked), colour, marker in zip(marks.items(), (style.FAULT, style.PINK), "oD", strict=False):
        if marked.any():
            dots(axes, rows[marked], score[marked], colour, label, marker)
    seen = score[np.isfinite(score)]
    if len(seen) and limit > 0 and seen.max() > 30 * limit:  # or the limit would lie flat on the axis
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(limit)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(bottom=0)
    axes.set(xlabel="row", ylabel="score")
    axes.margins(x=0.01)
    legend(figure, axes)
