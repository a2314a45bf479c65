"""Draw a chart once, as SVG for the page and as a PNG file."""

import io
import logging
import re
import warnings
from pathlib import Path
from typing import Any

# With a read-only home, matplotlib warns on import that it uses a temporary cache. That needs no action.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from faultbench.report import style
from faultbench.report.document import Chart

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
    with matplotlib.rc_context({**_SETTINGS, "svg.hashsalt": chart.name}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page draws text with the browser's fonts
        figure = Figure(figsize=(_WIDTH, chart.height))
        # Fixed margins: a layout engine would draw every chart twice.
        margins = {"bottom": 0.5 / chart.height, "top": 1 - 0.4 / chart.height}
        figure.subplots_adjust(left=0.1, right=0.98, hspace=0.45, wspace=0.22, **margins)
        chart.draw(figure)
        if chart.png:
            figure.savefig(folder / f"{chart.name}.png", dpi=120, pil_kwargs={"compress_level": 1})
        drawing = io.StringIO()
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return _for_page(drawing.getvalue())


def _for_page(svg: str) -> str:
    def retag(tag: re.Match[str]) -> str:
        themed = re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: _VARIABLES.get(colour[0], colour[0]), tag[0])
        # Group ids repeat from chart to chart, and the page needs no namespace addresses.
        return re.sub(r'(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"', "", themed)

    return re.sub(r"<[^>]+>", retag, svg[svg.index("<svg") :])
