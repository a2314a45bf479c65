"""What an isolation config may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from faultbench.config.common import Named
from faultbench.config.detection import require_k_of_n
from faultbench.config.search import (
    Grid,
    Iterations,
    LabelledConfig,
    Optimizer,
    OptimizerName,
    Population,
    Price,
    Validation,
)
from faultbench.data.spec import Names
from faultbench.models.registry import Learner, classifiers
from faultbench.section import Section, as_list, one_of

ClassifierName = Annotated[str, one_of("auto", *classifiers())]
Counts = Annotated[list[PositiveInt], BeforeValidator(as_list), Field(min_length=1, max_length=64)]
Window = Annotated[int, Field(ge=2, le=50_000)]


class Hull(Section):
    space: Literal["kernel", "input"] = Field("kernel", description="Where distances to the hull are taken.")
    tolerance: float = Field(
        0.01, ge=0, le=1, description="Squared distance that a dropped row may lie outside the hull."
    )
    max_share: float = Field(0.3, gt=0, le=1, description="Share of the rows that may be kept.")

    @model_validator(mode="before")
    @classmethod
    def _expand_space(cls, given: Any) -> Any:
        return {"space": given} if isinstance(given, str) else {} if given is True else given


class IsolationClassifier(Named):
    name: ClassifierName = Field("auto", description="auto blends lda, qda, lda_trees and trees.")
    trees: int = Field(100, ge=1, le=10_000, description="Extra trees, or rounds of boosting.")
    neighbours: Counts = Field([5], description="Of knn: one value, or a list to search.")
    components: Counts = Field([2], description="Gaussians a class, of gmm: one value, or a list to search.")
    hidden: Counts = Field([100], description="Units in each hidden layer of mlp.")
    kernel: Literal["rbf", "linear", "poly"] = Field("rbf", description="Of svm and svdd.")
    C: Grid | None = Field(None, description="Bound on each multiplier; by default 10 for svm, 0.1 for svdd.")
    s: Grid | None = Field(None, description="Kernel width; by default the root of the number of features.")
    degree: int = Field(2, ge=1, le=6, description="Degree of the polynomial kernel.")
    hull: Hull | None = Field(None, description="Train svm on each class's convex hull: kernel, or input.")
    max_rows: int = Field(30_000, ge=100, description="With more rows, it learns from a sample of this size.")

    @property
    def members(self) -> tuple[str, ...]:
        """The first sees all the features, and ranks the subsets of a search."""
        return ("trees", "lda", "qda", "lda_trees") if self.name == "auto" else (self.name,)

    @property
    def learner(self) -> Learner:
        return classifiers()[self.members[0]]


class Residual(Section):
    of: Names = Field(min_length=1, description="The variable to predict, or redundant sensors to average.")
    inputs: Names = Field(min_length=1, description="The variables that predict it.")
    lags: int | None = Field(None, ge=0, le=10_000, description="Earlier rows of the inputs; by default 8.")
    stores: Names = Field([], description="Inputs whose rate of change counts too, which makes it a balance.")
    units: int = Field(30, ge=0, le=1000, description="Gaussian units of the network; 0 makes it linear.")


class Features(Section):
    windows: Annotated[list[Window], BeforeValidator(as_list), Field(max_length=16)] | None = Field(
        None, description="Trailing windows, in rows; by default 4, 16, 64... up to half a fault's length."
    )
    redundant: list[Annotated[Names, Field(min_length=2)]] = Field(
        [], description="Groups of sensors that measure the same thing."
    )
    residuals: Literal["auto"] | list[Residual] | None = Field(
        None, description="Models of normal rows. auto, the default with windows, relates all variables."
    )
    levels: bool = Field(True, description="Use the readings themselves, besides differences and residuals.")


class IsolationAlarm(Section):
    k: PositiveInt | None = Field(None, description="Alarm when k of the last n rows are flagged.")
    n: int | None = Field(None, ge=1, le=50_000, description="By default 1 of 1; with windows, maybe 2 of 3.")
    steady: int | None = Field(
        None, ge=1, le=50_000, description="Rows that vote on the name; by default validation chooses."
    )
    false_alarm: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Share of normal rows that may be flagged; with windows, 0.01 if that costs little.",
    )
    lead: float = Field(0, ge=0, lt=1, description="The least margin P(fault) - P(normal) that alarms.")
    unknown: bool = Field(True, description="Call a row unknown when it is unlike its class in training.")

    @model_validator(mode="after")
    def _k_fits_in_n(self) -> Self:
        require_k_of_n(self.k, self.n)
        return self


class IsolationOptimizer(Optimizer):
    """Smaller than detection's, as each evaluation trains a classifier."""

    name: OptimizerName = Field("none", description="By default auto when there are constraints.")
    population: Population = 12
    iterations: Iterations = 12


class IsolationValidation(Validation):
    folds: int = Field(
        3, ge=2, le=1000, description="Folds inside the search, and for the blend and the alarm."
    )


class IsolationConfig(LabelledConfig):
    compared_learners = ("auto", "trees", "lda", "knn", "bayes", "gmm", "svm", "mlp", "svdd")

    kind: Literal["isolation"] = "isolation"
    features: Features = Features()
    classifier: IsolationClassifier = IsolationClassifier()
    alarm: IsolationAlarm = IsolationAlarm()
    optimizer: IsolationOptimizer = IsolationOptimizer()
    weights: Price = Price()
    validation: IsolationValidation = IsolationValidation()
