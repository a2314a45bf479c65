"""What the configs of every kind share, and what a comparison of them may say."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from faultbench.config.yaml_text import one_line
from faultbench.data.spec import DatasetSpec
from faultbench.section import Section, as_list

Words = Annotated[list[str], BeforeValidator(as_list)]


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


def _as_overrides(given: Any) -> Any:
    """A block of keys stands for its `key=value` lines."""
    return [f"{key}={one_line(value)}" for key, value in given.items()] if isinstance(given, dict) else given


Overrides = Annotated[Words, BeforeValidator(_as_overrides)]
Sweep = dict[str, Annotated[list[Any], BeforeValidator(as_list), Field(min_length=1)]]


class Method(Section):
    """What is left out is taken from each config."""

    name: str | None = Field(None, description="In the tables.")
    optimizer: str | None = None
    classifier: str | None = None
    overrides: Overrides = Field([], description="key=value changes for this method alone.")
    sweep: Sweep = Field({}, description="This method is run once for each value of each key.")


class ComparisonConfig(Section):
    configs: dict[str, dict[str, Any] | Path] | Annotated[list[Path], BeforeValidator(as_list)] = Field(
        min_length=1, description="Files; or by name, a file or a whole config."
    )
    optimizers: Words = Field([], description="Each is run with each of the classifiers.")
    classifiers: Words = []
    methods: list[Method] = Field([], description="In place of optimizers and classifiers: the pairs to run.")
    repeats: int = Field(10, ge=1, le=1000, description="Seeds, counted up from each config's own.")
    overrides: Overrides = Field([], description="key=value changes to every config, as for --set.")
    sweep: Sweep = Field({}, description="Each method is run once for each value of each key that it has.")

    @model_validator(mode="after")
    def _methods_given_once(self) -> Self:
        if self.methods and (self.optimizers or self.classifiers):
            raise ValueError("give methods, or optimizers and classifiers, but not both")
        return self
