"""The `dataset` block of a config."""

import codecs
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from faultbench.section import Section, as_list

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SECONDS_IN = {"ms": 1e-3, "": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
_SECONDS_IN |= {"h": 3600, "hour": 3600, "d": 86_400, "day": 86_400}


def _as_name(given: Any) -> Any:
    """A column or a label may be called true, which YAML reads as a truth value."""
    return str(given).lower() if isinstance(given, bool) else given


Name = Annotated[str, BeforeValidator(_as_name)]
Names = Annotated[list[Name], BeforeValidator(as_list)]


def _as_moment(given: Any) -> Any:
    return str(given) if isinstance(given, date) else given


def seconds_in(span: str) -> float:
    """A span such as 10min, 1.5h or 30 s. A bare number is in seconds, or in the unit of the time column."""
    parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]*)", span.strip().lower())
    unit = _SECONDS_IN.get(parts[2] if parts[2] == "ms" else parts[2].removesuffix("s")) if parts else None
    if not parts or not unit or float(parts[1]) * unit < 1e-3:
        raise ValueError(f"'{span}' is not a span of time; write it as 500ms, 30s, 10min, 1h or 1d")
    return float(parts[1]) * unit


Moment = Annotated[str, BeforeValidator(_as_moment)]
Span = Annotated[str, AfterValidator(lambda span: seconds_in(span) and span)]


class Period(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    from_: Moment | None = Field(default=None, alias="from", description="The first time, inclusive.")
    to: Moment | None = Field(default=None, description="The end, exclusive.")


class Bounds(Section):
    min: float | None = None
    max: float | None = None


class Long(Section):
    name: Name = Field(description="The column that names the tag.")
    value: Name = Field(description="The column of readings.")


class Join(Section):
    path: Path = Field(description="A table whose columns are added, such as laboratory results.")
    key: Names | None = Field(default=None, description="Columns that both tables have.")
    within: Span | None = Field(default=None, description="Match by time, at most so far apart.")
    time: Name | None = Field(default=None, description="That table's time column, if it has several.")
    sheet: Name | None = Field(default=None, description="The sheet of this workbook.")

    @model_validator(mode="after")
    def _says_how(self) -> Self:
        if not (self.key or self.within):
            raise ValueError("say how rows match: add key, such as shot, or within, such as 5min")
        return self


class DataFile(Period):
    """One entry of `path`, with what holds for that file alone."""

    path: Path = Field(description="A file, or a pattern such as runs/*.csv.")
    label: Name | None = Field(default=None, description="The label value of this file's rows.")
    transpose: bool | None = Field(default=None, description="Each line of this file is a variable.")
    faults_from_row: PositiveInt | None = Field(
        default=None, description="This file's earlier rows are normal."
    )
    sheet: Name | None = Field(default=None, description="The sheet of this workbook.")


class DatasetSpec(Period):
    path: Path | Annotated[list[Path | DataFile], Field(min_length=1)] | None = Field(
        default=None, description="A file, a pattern such as runs/*.csv, or a list of them."
    )
    builtin: Literal["iris", "breast_cancer", "wind_turbine"] | None = Field(
        default=None, description="In place of path."
    )
    label: Name | None = Field(default=None, description="The column that tells faults from normal rows.")
    label_columns: Names | None = Field(
        default=None, description="In place of label: one 0/1 column a class."
    )
    normal: Names | None = Field(
        default=None, description="Label values of normal rows; the others are faults."
    )
    ignore: Names = Field(default=[], description="Columns that are not variables.")
    variables: Names | None = Field(default=None, description="The only columns that are variables.")
    time: Name | None = Field(default=None, description="The column of dates, times or elapsed time.")
    ordered: bool | None = Field(default=None, description="Rows are in time order; implied by time.")
    group: Name | Annotated[list[Name], Field(min_length=1)] | None = Field(
        default=None,
        description="Rows alike here are never split by validation. Columns in a list stay variables.",
    )
    sequence: Name | None = Field(default=None, description="Windows start afresh where this column changes.")
    transpose: bool = Field(default=False, description="Each line of the file is a variable.")
    faults_from_row: PositiveInt | None = Field(
        default=None, description="In place of label: the first fault."
    )
    target: Name | None = Field(default=None, description="The column to predict.")
    exclude: Annotated[list[Period], BeforeValidator(as_list)] = Field(
        default=[], description="Periods to leave out, each with from and to."
    )
    running: dict[Name, Bounds | Names] = Field(
        default={}, description="For each column, its min and max, or its values. Other rows are idle."
    )
    events: Path | None = Field(
        default=None, description="In place of label: a table with start, end and, optionally, label."
    )
    join: Annotated[list[Join], BeforeValidator(as_list)] = Field(
        default=[], description="Tables whose columns are added, by key or by time."
    )
    conditions: Names = Field(
        default=[], description="Variables that explain the others, and are never faults themselves."
    )
    summed: Names = Field(default=[], description="Amounts, which `every` adds up instead of averaging.")
    stamps: Literal["start", "end"] = Field(
        default="end", description="Which end of its step `every` stamps a row with."
    )
    batch_parts: int = Field(default=10, ge=1, le=1000, description="Equal parts that a curve is cut into.")

    # Each of the following is found from the data where the case is plain. false or [] turns that off.
    long: Literal[False] | Long | None = Field(default=None, description="The file has one reading a line.")
    tag_files: bool | None = Field(default=None, description="The files hold different tags of one period.")
    every: Span | None = Field(default=None, description="Put the rows on this step, such as 10min.")
    by: Literal[False] | Name | None = Field(
        default=None, description="Each value of this column has its own model and its own stream of rows."
    )
    batch: Literal[False] | Name | None = Field(
        default=None, description="The rows of each value of this column become one row."
    )
    angles: Names | None = Field(default=None, description="Variables in degrees, where 360 is 0.")
    counters: Names | None = Field(default=None, description="Running totals; their rate is the variable.")

    # The reader guesses each of the following unless it is given.
    encoding: str | None = Field(default=None, description="Such as utf-8, utf-16, cp1252 or cp1251.")
    separator: str | None = Field(
        default=None, description="One character, or tab, or space for runs of blanks."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    sheet: Name | None = Field(
        default=None, description="The sheet of a workbook, by name or by number from 1."
    )
    skip_rows: NonNegativeInt | None = Field(
        default=None, description="Lines above the table, empty ones included."
    )
    header: bool | None = Field(default=None, description="The table's first line names the columns.")
    units_rows: NonNegativeInt | None = Field(
        default=None, description="Lines between the header and the data."
    )
    column_names: Path | list[Name] | None = Field(
        default=None, description="A list, or a file with a name a line."
    )
    missing: Names = Field(default=[], description="Values that stand for a missing reading, such as -9999.")
    day_first: bool | None = Field(default=None, description="01/02/2024 is the first of February.")
    time_format: str | None = Field(default=None, description="A strptime pattern, such as %d.%m.%Y %H:%M.")
    wall_clock: bool = Field(default=False, description="Read times as written, ignoring their UTC offsets.")
    newest_first: bool | None = Field(default=None, description="The file runs backward in time.")

    @property
    def needs_time(self) -> bool:
        """Whether the rows' times decide which of them count, or what they hold."""
        by_time = any(join.within for join in self.join)
        return bool(self.from_ or self.to or self.exclude or self.events or self.every or by_time)

    @property
    def merges_rows(self) -> bool:
        """Whether several lines may make one row, so that a line without readings or answer still counts."""
        return bool(self.every or self.batch or self.long or self.tag_files)

    def columns_named(self) -> list[str]:
        """Those that have a part other than that of a variable, but for the ignored."""
        single = (self.time, self.label, self.target, self.sequence, self.by, self.batch)
        keys = [key for join in self.join for key in join.key or ()]
        return [name for name in (*single, *as_list(self.group), *(self.label_columns or ()), *keys) if name]

    @model_validator(mode="before")
    @classmethod
    def _expand_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | list) else given

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        separator = SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise ValueError(f"'{given}' cannot separate cells; give one character, or tab, or space")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str | None) -> str | None:
        if given is None:
            return None
        try:
            "a".encode(given)
        except (LookupError, UnicodeError):
            raise ValueError(f"'{given}' is not an encoding; try utf-8, utf-16 or cp1252") from None
        return codecs.lookup(given).name

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        for rivals in (("path", "builtin"), ("label", "label_columns", "faults_from_row", "events")):
            given = [key for key in rivals if getattr(self, key) is not None]
            if len(given) > 1:
                raise ValueError(f"{given[0]} and {given[1]} are both given; keep one")
        if self.normal == []:
            raise ValueError("normal is an empty list; give the label of the normal rows")
        return self
