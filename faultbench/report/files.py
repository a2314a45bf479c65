"""Write a report's files: tables, charts, the page and result.json."""

import base64
import hashlib
import json
import math
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from pydantic_core import to_json

from faultbench import __version__
from faultbench.arrays import Floats
from faultbench.report import style
from faultbench.report.document import Bars, Best, Chart, Report, Trend, headings, numeric_columns, text_rows
from faultbench.report.paper import latex, markdown
from faultbench.report.plots import render_chart
from faultbench.report.text_tables import write_csv

FORMAT = 1
PAGE = "report.html"
_PAGE_ROWS = 60
_TEMPLATES = Path(__file__).parent / "templates"


def write_report(
    folder: Path, report: Report, summary: dict[str, Any], started: float, config_text: str = ""
) -> dict[str, Any]:
    """Return the summary as written. `started` is the command's start on time.perf_counter's clock."""
    began = time.perf_counter()
    drawings = {part.name: render_chart(part, folder) for part in report.sections if isinstance(part, Chart)}
    for table in report.tables("csv"):
        write_csv(table.frame, folder / f"{table.name}.csv")
    if paper := report.tables("paper"):
        (folder / "tables.md").write_text(markdown(paper), encoding="utf-8")
        (folder / "tables.tex").write_text(latex(paper), encoding="utf-8")

    now = time.perf_counter()
    timing = summary.get("timing", {}) | {"report_s": now - began, "total_s": now - started}
    stages = {name.removesuffix("_s"): seconds for name, seconds in timing.items()}
    write_csv(pd.DataFrame({"stage": list(stages), "seconds": list(stages.values())}), folder / "timing.csv")
    caption = "Stages that run side by side can add up to more than the total."
    report = replace(
        report,
        sections=[
            *report.sections,
            Bars("Timing", {name.replace("_", " "): s for name, s in stages.items()}, "{:.2f} s", caption),
        ],
    )
    (folder / PAGE).write_text(_page(report, drawings, config_text), encoding="utf-8")

    summary = {"format": FORMAT, "faultbench": __version__, **summary, "timing": timing}
    summary |= {"answer": report.answer, "notes": report.notes}
    if report.health:
        summary["health"] = report.health
        if report.health.status != "ok":
            summary["answer"] = [report.health.text, *report.answer]
    written = to_json(summary, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    (folder / "result.json").write_bytes(written + b"\n")
    return json.loads(written)


def _without_blank_keys(config_text: str) -> str:
    text = re.sub(r"(?m)^.*: (null|\[\]|\{\})\n", "", config_text)
    return re.sub(r"(?m)^\w+:\n(?![ -])", "", text)


def _trend_data(trend: Trend) -> dict[str, Any]:
    """For trends.js."""

    def numbers(values: Floats, like: Floats) -> list[float | None]:
        """To about a 10,000th of the usual range, which is finer than any screen."""
        finite = like[np.isfinite(like)]
        low, high = np.quantile(finite, [0.05, 0.95]) if len(finite) else (0, 0)
        rounded = values.round(int(np.clip(4 - np.log10(high - low), -20, 20))) if high > low else values
        return [number if math.isfinite(number) else None for number in rounded.tolist()]

    panels = [
        {
            "name": panel.name,
            "actual": numbers(panel.actual, panel.actual),
            "expected": None if panel.expected is None else numbers(panel.expected, panel.actual),
            "expectedIs": panel.expected_is,
        }
        for panel in trend.panels
    ]
    spans = {
        name: np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
        for name, flags in (("alarm", trend.alarm), ("fault", trend.fault))
    }
    return {"x": trend.x.round(3).tolist(), "isTime": trend.is_time, "panels": panels, **spans}


def _page(report: Report, drawings: dict[str, str], config_text: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("faultbench.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = ""
    if any(isinstance(part, Trend) for part in report.sections):
        script = "\n".join(
            (_TEMPLATES / name).read_text(encoding="utf-8")
            for name in ("uplot/uPlot.iife.min.js", "trends.js")
        )
    return environment.get_template("report.html").render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        trend_data=_trend_data,
        report=report,
        drawings=drawings,
        config_text=_without_blank_keys(config_text),
        theme=style.THEME,
        version=__version__,
        page_rows=_PAGE_ROWS,
        is_best=lambda cell: isinstance(cell, Best),
        headings=headings,
        text_rows=text_rows,
        numeric_columns=numeric_columns,
    )
