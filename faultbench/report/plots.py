"""Drawing a chart, as SVG for the page and as a PNG file, and the marks that several charts share."""

import io
import logging
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from cycler import cycler

from faultbench.arrays import Bools, Floats, stretches
from faultbench.report import style
from faultbench.report.document import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_POINTS = 1500  # on one chart; more would only make the page heavy
_WIDTH = 8.4  # inches
_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": style.RULE,
    "axes.facecolor": "none",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": style.INK,
    "axes.prop_cycle": cycler(color=style.SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # a title that is placed by hand spares matplotlib a trial drawing
    "figure.facecolor": style.PAPER,
    "font.size": 9.5,
    "grid.color": style.RULE,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "text.color": style.INK,
    "text.parse_math": False,  # a column may be named "$ per t"
    "xtick.color": style.MUTED,
    "xtick.major.size": 0,
    "ytick.color": style.MUTED,
    "ytick.major.size": 0,
}
_VARIABLES = {light: f"var(--{name})" for name, (light, _) in style.THEME.items()}


def render_chart(chart: Chart, folder: Path) -> str:
    """Write the chart's PNG file, and return its SVG."""
    # With a read-only home, matplotlib warns on import that it uses a temporary cache. That needs no action.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({**_SETTINGS, "svg.hashsalt": chart.name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page draws text with the browser's fonts
        figure = Figure(figsize=(_WIDTH, chart.height))
        # Fixed margins: a layout engine would draw every chart twice.
        margins = {"bottom": 0.5 / chart.height, "top": 1 - 0.4 / chart.height}
        figure.subplots_adjust(left=0.1, right=0.98, hspace=0.45, wspace=0.22, **margins)
        chart.draw(figure)
        if chart.png:
            figure.savefig(folder / f"{chart.name}.png", dpi=120, pil_kwargs={"compress_level": 1})
        if chart.pdf:
            figure.savefig(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
        if "page" not in chart.places:
            return ""
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _for_page(drawing.getvalue())


def _for_page(svg: str) -> str:
    def retag(tag: re.Match[str]) -> str:
        themed = re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: _VARIABLES.get(colour[0], colour[0]), tag[0])
        # Group ids repeat from chart to chart, and the page needs no namespace addresses.
        return re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", themed)

    return re.sub(r"<[^>]+>", retag, svg[svg.index("<svg") :])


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
    figure: "Figure",
    rows: Floats,
    score: Floats,
    limit: float,
    marks: Mapping[str, Bools],
    faults: Bools,
    is_time: bool = False,
) -> None:
    """`marks` holds the rows that the detector and that only the guard alarms on, under their labels.

    With `is_time`, `rows` are seconds since 1970.
    """
    axes = figure.subplots()
    if is_time:
        from matplotlib.dates import ConciseDateFormatter

        rows = rows / 86_400
        axes.xaxis_date()
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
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
    axes.set(xlabel="" if is_time else "row", ylabel="score")
    axes.margins(x=0.01)
    legend(figure, axes)
