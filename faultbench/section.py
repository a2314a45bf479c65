"""The base of every block of a config file."""

from typing import Any

from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema


class Section(BaseModel):
    # A column or a label may be named 101, which YAML reads as a number.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )


def as_list(given: Any) -> Any:
    """Let one value stand for a list of one."""
    return given if isinstance(given, list | tuple) else [given]


def one_of(*names: str) -> GetPydanticSchema:
    """As Literal[...], for names that come from a registry."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(names)))
