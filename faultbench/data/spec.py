"""The `dataset` block of a config."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from faultbench.section import Section, as_list

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _as_name(given: Any) -> Any:
    """A column or a label may be called true, which YAML reads as a truth value."""
    return str(given).lower() if isinstance(given, bool) else given


Name = Annotated[str, BeforeValidator(_as_name)]
Names = Annotated[list[Name], BeforeValidator(as_list)]


class DataFile(Section):
    """One entry of `path`, with what holds for that file alone."""

    path: Path = Field(description="A file, or a pattern such as runs/*.csv.")
    label: Name | None = Field(default=None, description="The label value of this file's rows.")
    transpose: bool | None = Field(default=None, description="Each line of this file is a variable.")
    faults_from_row: PositiveInt | None = Field(
        default=None, description="This file's earlier rows are normal."
    )
    sheet: Name | None = Field(default=None, description="The sheet of this workbook.")


class DatasetSpec(Section):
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
        for rivals in (("path", "builtin"), ("label", "label_columns", "faults_from_row")):
            given = [key for key in rivals if getattr(self, key) is not None]
            if len(given) > 1:
                raise ValueError(f"{given[0]} and {given[1]} are both given; keep one")
        if self.normal == []:
            raise ValueError("normal is an empty list; give the label of the normal rows")
        return self
