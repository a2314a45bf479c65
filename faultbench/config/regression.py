"""What a regression config may say."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from faultbench.config.common import BaseConfig, Named
from faultbench.config.detection import Grid
from faultbench.datasets.spec import DatasetSpec, Name
from faultbench.section import Section, as_list

Transform = Literal["none", "log", "log1p", "sqrt"]
Counts = Annotated[
    list[Annotated[int, Field(ge=2, le=5000)]], BeforeValidator(as_list), Field(min_length=1, max_length=64)
]


class Learner(Named):
    """A list is searched inside the training rows. What is left out has a default list."""

    name: Literal["auto", "svr", "kernel_ridge", "mlp", "trees", "linear"] = "auto"
    label: str | None = Field(None, description="Its name in the tables.")
    kernel: Literal["rbf", "poly", "linear"] = "rbf"
    degree: int = Field(3, ge=1, le=6, description="Degree of the polynomial kernel.")
    gamma: Grid | None = Field(None, description="The kernel's gamma, times the number of inputs.")
    C: Grid | None = Field(None, description="SVR's bound on each multiplier, in the target's units.")
    epsilon: Grid | None = Field(None, description="The error that SVR ignores, in the target's units.")
    ridge: Grid | None = Field(None, description="Penalty on the weights of kernel_ridge, mlp and linear.")
    hidden: Counts | None = Field(None, description="Units in the MLP's hidden layer.")
    trees: Counts | None = Field(None, description="Number of boosted trees.")
    leaves: Counts | None = Field(None, description="Leaves of each tree.")

    @property
    def title(self) -> str:
        kernel = {"rbf": "", "linear": " (linear)", "poly": f" (degree {self.degree})"}[self.kernel]
        return self.label or self.name + kernel * (self.name in ("svr", "kernel_ridge"))


class Selection(Named):
    name: Literal["none", "auto", "gbpso", "bpso", "ga", "random"] = Field(
        "none", description="How to choose variables; none keeps all."
    )
    population: int = Field(20, ge=2, le=100_000)
    iterations: int = Field(15, ge=1, le=1_000_000, description="The budget is population x iterations.")
    price: float = Field(
        0.005, ge=0, description="A variable must cut the RMSE by this share of the target's deviation."
    )
    max_variables: PositiveInt | None = None
    max_rows: int | None = Field(
        None, ge=50, description="The search uses a sample of this size: 1000, or 500 to choose variables."
    )


class Validation(Section):
    folds: int = Field(5, ge=2, le=100, description="Folds inside the training rows.")
    outer_folds: int = Field(5, ge=0, le=1000, description="Folds of the held-out estimate; 0 skips it.")
    splits: int | None = Field(None, ge=1, le=1000, description="In place of outer_folds: random splits.")
    test_share: float = Field(0.2, ge=0.01, le=0.5, description="What each random split holds out.")

    @model_validator(mode="after")
    def _outer_folds_split(self) -> Self:
        if self.outer_folds == 1:
            raise ValueError("outer_folds is 1, which holds nothing out; use 2 or more, or splits: 1")
        return self


class TargetConfig(BaseConfig):
    """What regression and forecast share."""

    learner_key = "model"
    compared_repeats = 1  # the splits of one run already give paired results

    interval: float = Field(0.9, ge=0.5, le=0.99, description="The share of rows an interval should cover.")

    @field_validator("dataset")
    @classmethod
    def _has_target(cls, spec: DatasetSpec) -> DatasetSpec:
        if spec.target is None:
            raise ValueError("add `target`, the column to predict")
        return spec

    @property
    def target(self) -> str:
        return self.dataset.target or ""


class RegressionConfig(TargetConfig):
    compared_learners = ("linear", "svr", "mlp", "trees", "auto")

    kind: Literal["regression"] = "regression"
    transforms: dict[Name, Transform] = Field(
        {}, description="For inputs or the target. By default an input that spans decades gets log."
    )
    model: Learner = Learner()
    rivals: Annotated[list[Learner], BeforeValidator(as_list)] = Field(
        [], description="Other models, scored on the same splits and not saved."
    )
    optimizer: Selection = Selection()
    validation: Validation = Validation()

    @model_validator(mode="after")
    def _rivals_differ(self) -> Self:
        titles = [rival.title for rival in self.rivals]
        if repeated := [title for title in titles if titles.count(title) > 1]:
            raise ValueError(f"two rivals are called '{repeated[0]}'; give each a `label`")
        return self
