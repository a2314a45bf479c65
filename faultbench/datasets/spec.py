"""The `dataset` block of a config."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from faultbench.section import Section, as_list

Names = Annotated[list[str], BeforeValidator(as_list)]


class DatasetSpec(Section):
    path: Path | None = None
    builtin: Literal["iris", "breast_cancer"] | None = None
    label: str | None = None
    normal: Names | None = None
    ignore: Names = []
    variables: Names | None = None
    time: str | None = None
    ordered: bool | None = Field(None, description="Rows are in time order; implied by time.")
    group: str | None = None
    sequence: str | None = None
    transpose: bool = False
    faults_from_row: PositiveInt | None = None
    target: str | None = None
