"""What the configs of every kind share."""

from typing import Any, ClassVar

from pydantic import Field, model_validator

from faultbench.data.spec import DatasetSpec
from faultbench.section import Section


class Named(Section):
    """A block for which `classifier: mddm` is short for `classifier: {name: mddm}`."""

    @model_validator(mode="before")
    @classmethod
    def _expand_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class BaseConfig(Section):
    # For `compare`: the block that --classifiers sets, and what to compare when nothing is asked for.
    learner_key: ClassVar[str] = "classifier"
    compared_optimizers: ClassVar[tuple[str, ...]] = ()
    compared_learners: ClassVar[tuple[str, ...]] = ()
    compared_repeats: ClassVar[int | None] = None

    kind: str
    dataset: DatasetSpec
    seed: int = Field(0, ge=0)
