"""Write a report's files: tables, charts, the page and result.json."""

import json
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from pydantic_core import to_json

from faultbench import __version__
from faultbench.report import style
from faultbench.report.document import Bars, Chart, Report, headings, numeric_columns, text_rows
from faultbench.report.plots import render_chart
from faultbench.report.text_tables import latex, markdown, write_csv

FORMAT = 1
PAGE = "report.html"
_PAGE_ROWS = 60


def write_report(
    folder: Path, report: Report, summary: dict[str, Any], started: float, config_text: str = ""
) -> dict[str, Any]:
    """Return the summary as written. `started` is the command's start on time.perf_counter's clock."""
    began = time.perf_counter()
    drawings = {part.name: render_chart(part, folder) for part in report.sections if isinstance(part, Chart)}
    for table in report.tables("csv"):
        write_csv(table.frame, folder / f"{table.name}.csv")
    if paper := report.tables("paper"):
        (folder / "tables.md").write_text("\n".join(map(markdown, paper)), encoding="utf-8")
        (folder / "tables.tex").write_text("\n".join(map(latex, paper)), encoding="utf-8")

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
    written = to_json(summary, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist())
    (folder / "result.json").write_bytes(written + b"\n")
    return json.loads(written)


def _without_blank_keys(config_text: str) -> str:
    text = re.sub(r"(?m)^.*: (null|\[\]|\{\})\n", "", config_text)
    return re.sub(r"(?m)^\w+:\n(?![ -])", "", text)


def _page(report: Report, drawings: dict[str, str], config_text: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("faultbench.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        report=report,
        drawings=drawings,
        config_text=_without_blank_keys(config_text),
        theme=style.THEME,
        version=__version__,
        page_rows=_PAGE_ROWS,
        headings=headings,
        text_rows=text_rows,
        numeric_columns=numeric_columns,
    )
