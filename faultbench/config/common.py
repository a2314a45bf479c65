"""What the configs of every kind share."""

from typing import Any

from pydantic import Field, model_validator

from faultbench.datasets.spec import DatasetSpec
from faultbench.section import Section


class Named(Section):
    """A block for which `classifier: mddm` is short for `classifier: {name: mddm}`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class BaseConfig(Section):
    kind: str
    dataset: DatasetSpec
    seed: int = Field(0, ge=0)
