"""A report as data. Every command fills one in; the page, the files and the terminal all draw on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from faultbench.arrays import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Place = Literal["page", "terminal", "csv", "paper"]  # paper: tables.md and tables.tex
PAGE_AND_TERMINAL: tuple[Place, ...] = ("page", "terminal")
PUBLISHED: tuple[Place, ...] = ("page", "csv", "paper")
EVERYWHERE: tuple[Place, ...] = ("terminal", *PUBLISHED)


class Number(str):
    """A cell that is already formatted, and lines up as a number."""


class Best(Number):
    """It is shown in bold."""


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    title: str
    frame: pd.DataFrame
    caption: str = ""
    places: tuple[Place, ...] = ("page", "csv")

    @classmethod
    def file(cls, name: str, frame: pd.DataFrame) -> "Table":
        """For programs alone."""
        return cls(name, "", frame, places=("csv",))


@dataclass(frozen=True)
class Chart:
    name: str  # of its PNG file
    title: str
    draw: Callable[["Figure"], None]  # with the colours of report.style, so that it follows the theme
    caption: str = ""
    height: float = 3.0  # inches
    png: bool = True
    pdf: bool = False
    places: tuple[Place, ...] = ("page",)


@dataclass(frozen=True)
class Bars:
    title: str
    values: dict[str, float]
    style: str = "{:.0%}"
    caption: str = ""
    full: float | None = None  # the value of a full bar; by default the largest


@dataclass(frozen=True)
class Panel:
    name: str
    actual: Floats
    expected: Floats | None = None
    expected_is: str = "expected"


@dataclass(frozen=True)
class Trend:
    """Panels over one axis, which the reader can zoom."""

    title: str
    caption: str
    x: Floats  # ascending; seconds since 1970 if `is_time`
    is_time: bool
    panels: list[Panel]
    alarm: Bools
    fault: Bools  # as labelled


Part = Table | Chart | Bars | Trend


@dataclass(frozen=True)
class Verdict:
    """The health of a model on new rows."""

    status: Literal["ok", "stale", "blind"]
    reasons: list[str]

    @property
    def text(self) -> str:
        advice = (
            ["If the process has changed for good, use `faultbench retrain`."]
            if self.status == "stale"
            else []
        )
        return " ".join([f"Health: {self.status}.", *self.reasons, *advice])


@dataclass(frozen=True)
class Report:
    title: str
    answer: list[str]  # in plain words, the main point first
    figures: dict[str, str] = field(default_factory=dict)  # a few headline figures
    sections: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    health: Verdict | None = None  # it comes before the answer

    def tables(self, place: Place) -> list[Table]:
        return [part for part in self.sections if isinstance(part, Table) and place in part.places]


def as_text(value: Any) -> str:
    """A cell, for people to read."""
    if isinstance(value, Number):
        return value
    if value is None or value is pd.NA or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def text_rows(frame: pd.DataFrame) -> list[list[str]]:
    columns = [_column_text(frame.iloc[:, at]) for at in range(frame.shape[1])]
    return [list(row) for row in zip(*columns, strict=True)]


def _column_text(column: pd.Series) -> list[str]:
    """Numbers of about one size get the same decimals, so that they line up."""
    cells = column.astype(object).tolist()
    sizes = [abs(cell) for cell in cells if cell and math.isfinite(cell)] if column.dtype.kind == "f" else []
    if not sizes or not 1e-3 <= max(sizes) < 1e12 or min(sizes) < max(sizes) / 200:
        return [as_text(cell) for cell in cells]
    magnitude = math.floor(math.log10(max(sizes)))
    most = max(4, 2 - magnitude) if max(sizes) <= 1 else max(3 - magnitude, 0)
    # Zeros at the end are dropped only where the numbers are exact without them.
    exact = (
        d for d in range(most) if all(math.isclose(round(size, d), size, rel_tol=1e-6) for size in sizes)
    )
    decimals = next(exact, most)
    return [f"{cell:,.{decimals}f}" if math.isfinite(cell) else as_text(cell) for cell in cells]


def headings(frame: pd.DataFrame) -> list[str]:
    """For people. With spaces, a heading can wrap."""
    return [str(name).replace("_", " ") for name in frame.columns]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [
        column.dtype.kind in "iuf" or any(isinstance(cell, Number) for cell in column.head(100))
        for _, column in frame.items()
    ]
