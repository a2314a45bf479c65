"""A report as data. Every command fills one in; the page, the files and the terminal all draw on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Place = Literal["page", "terminal", "csv", "paper"]  # paper: tables.md and tables.tex


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    frame: pd.DataFrame
    caption: str = ""
    places: tuple[Place, ...] = ("page", "csv")


@dataclass(frozen=True)
class Chart:
    name: str  # of its PNG file
    title: str
    draw: Callable[["Figure"], None]  # with the colours of report.style, so that it follows the theme
    caption: str = ""
    height: float = 3.0  # inches
    png: bool = True


@dataclass(frozen=True)
class Bars:
    title: str
    values: dict[str, float]
    style: str = "{:.0%}"
    caption: str = ""
    full: float | None = None  # the value of a full bar; by default the largest


@dataclass(frozen=True)
class Report:
    title: str
    answer: list[str]  # in plain words, the main point first
    figures: dict[str, str] = field(default_factory=dict)  # a few headline figures
    sections: list[Table | Chart | Bars] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def tables(self, place: Place) -> list[Table]:
        return [part for part in self.sections if isinstance(part, Table) and place in part.places]


def as_text(value: Any) -> str:
    """A cell, for people to read."""
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def text_rows(frame: pd.DataFrame) -> list[list[str]]:
    return [[as_text(value) for value in row] for row in frame.astype(object).to_numpy().tolist()]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]
