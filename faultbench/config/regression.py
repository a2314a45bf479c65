"""What a regression config may say."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from faultbench.config.common import BaseConfig, Named
from faultbench.config.search import Folds, Grid, Iterations, OptimizerName, Population, Search, Subsets
from faultbench.data.spec import DatasetSpec, Name
from faultbench.features.encoding import Transform
from faultbench.models.registry import REGRESSOR, Learner, learners
from faultbench.section import as_list, one_of

RegressorName = Annotated[str, one_of("auto", *learners(REGRESSOR))]
Counts = Annotated[
    list[Annotated[int, Field(ge=2, le=5000)]], BeforeValidator(as_list), Field(min_length=1, max_length=64)
]


class Regressor(Named):
    """A list is searched inside the training rows. What is left out has a default list."""

    name: RegressorName = "auto"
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
    def learner(self) -> Learner | None:
        """None for the blend of several."""
        return learners(REGRESSOR).get(self.name)

    @property
    def title(self) -> str:
        kernel = {"rbf": "", "linear": " (linear)", "poly": f" (degree {self.degree})"}[self.kernel]
        has_kernel = self.learner and "kernel" in self.learner.searched
        return self.label or (self.name + kernel if has_kernel else self.name)


class RegressionOptimizer(Search):
    name: OptimizerName = Field("none", description="By default auto when there are constraints.")
    population: Population = 20
    iterations: Iterations = 15
    price: float = Field(
        0.005, ge=0, description="A variable must cut the RMSE by this share of the target's deviation."
    )
    max_rows: int | None = Field(
        None, ge=50, description="The search uses a sample of this size: 1000, or 500 to choose variables."
    )


class RegressionValidation(Folds):
    folds: int = Field(5, ge=2, le=100, description="Folds inside the training rows.")
    shuffle: bool | None = Field(
        None, description="By default only where the rows have no order and neighbours are not alike."
    )
    splits: int | None = Field(None, ge=1, le=1000, description="In place of outer_folds: random splits.")
    test_share: float = Field(0.2, ge=0.01, le=0.5, description="What each random split holds out.")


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
    model: Regressor = Regressor()
    rivals: Annotated[list[Regressor], BeforeValidator(as_list)] = Field(
        [], description="Other models, scored on the same splits and not saved."
    )
    optimizer: RegressionOptimizer = RegressionOptimizer()
    constraints: Subsets = Subsets()
    validation: RegressionValidation = RegressionValidation()

    @model_validator(mode="after")
    def _rivals_differ(self) -> Self:
        titles = [rival.title for rival in self.rivals]
        if repeated := [title for title in titles if titles.count(title) > 1]:
            raise ValueError(f"two rivals are called '{repeated[0]}'; give each a `label`")
        return self
