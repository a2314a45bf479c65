"""What a detection config may say."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from faultbench.config.common import BaseConfig, Named
from faultbench.search.plan import SearchPlan
from faultbench.section import Section, as_list

VARIABLE_PRICE = 0.02  # by default, a variable must cut f1 by this much to be kept

Grid = Annotated[list[PositiveFloat], BeforeValidator(as_list), Field(min_length=1, max_length=64)]
Share = Annotated[float, Field(ge=0, le=1)]


class Denoise(Section):
    wavelet: str = Field("db5", description="A discrete wavelet, by its PyWavelets name.")
    level: int = Field(4, ge=1, le=32, description="J, the deepest level; capped at what the rows support.")
    components: Literal["kaiser", "all"] | PositiveInt = Field(
        "kaiser", description="Principal components of the approximation to keep."
    )
    tune: bool = Field(True, description="Search the depth, from none to J, and whether to drop components.")

    @model_validator(mode="after")
    def _wavelet_exists(self) -> Self:
        from faultbench.preprocess.wavelet_filters import require_wavelet

        require_wavelet(self.wavelet)
        return self


class FalseAlarm(Section):
    false_alarm: float = Field(gt=0, lt=1, description="Share of fresh normal rows that may alarm.")


LimitRule = Literal["weighted", "radius", "classical"] | FalseAlarm


class Classifier(Named):
    name: Literal["svdd", "mddm", "pca"] = "svdd"
    kernel: Literal["rbf", "linear", "poly"] | None = Field(
        None, description="By default rbf, and linear on the residuals of a dynamic model."
    )
    C: Grid | None = Field(None, description="Bound on each multiplier; by default relative to the rows.")
    C2: PositiveFloat | None = Field(None, description="Bound on the multipliers of faults; by default C.")
    s: Grid | None = Field(None, description="Kernel width; by default relative to the variables.")
    degree: int = Field(2, ge=1, le=6, description="Degree of the polynomial kernel.")
    ridge: float = Field(0.01, ge=1e-9, description="MDDM's r, as a share of the covariance's trace.")
    components: PositiveInt | None = Field(None, description="Components of pca; by default 90% of variance.")
    limit: LimitRule | None = Field(
        None, description="By default weighted with faults, and a 1% false-alarm rate without."
    )
    solver: Literal["smo", "osqp"] = Field("smo", description="osqp is the slow reference.")

    @model_validator(mode="after")
    def _limit_suits_detector(self) -> Self:
        if self.limit == ("radius" if self.name == "pca" else "classical"):
            raise ValueError("limit: radius is for svdd and mddm, and limit: classical is for pca")
        return self


class Dynamics(Section):
    """Each setting that is left out is chosen from the training rows."""

    lags: int | None = Field(None, ge=0, le=20, description="Earlier rows that predict the next one.")
    ridge: PositiveFloat | None = Field(None, description="Penalty on the other variables' lags.")
    smoothing: int | None = Field(None, ge=1, le=10_000, description="Span of the score's average, in rows.")


class Alarm(Section):
    k: PositiveInt = Field(1, description="Alarm when k of the last n rows are flagged.")
    n: int = Field(1, ge=1, le=100_000)
    guard: bool = Field(True, description="Also watch all variables for faults of a new kind.")

    @model_validator(mode="after")
    def _k_fits_in_n(self) -> Self:
        if self.k > self.n:
            raise ValueError(f"k is {self.k} but n is {self.n}, so nothing could alarm; raise n")
        return self


class Weights(Section):
    a1: float = Field(0.5, ge=0, description="Weight of the false-alarm rate.")
    a2: float = Field(0.5, ge=0, description="Weight of the miss rate.")
    beta: Share | None = Field(None, description="Weight of the error against the number of variables.")

    @model_validator(mode="before")
    @classmethod
    def _accept_greek(cls, given: Any) -> Any:
        if isinstance(given, dict) and "beta" not in given:
            return {"beta" if key == "β" else key: value for key, value in given.items()}
        return given

    @model_validator(mode="after")
    def _one_is_positive(self) -> Self:
        if self.a1 + self.a2 == 0:
            raise ValueError("a1 and a2 are both 0; make at least one positive")
        return self

    @property
    def normalised(self) -> tuple[float, float]:
        return self.a1 / (self.a1 + self.a2), self.a2 / (self.a1 + self.a2)

    def beta_for(self, variables: int) -> float:
        return 1 / (1 + VARIABLE_PRICE * variables) if self.beta is None else self.beta


class Optimizer(Named):
    name: Literal["auto", "exact", "gbpso", "bpso", "ga", "random", "none"] = "auto"
    population: int = Field(50, ge=2, le=100_000)
    iterations: int = Field(80, ge=1, le=1_000_000, description="The budget is population x iterations.")
    transfer: Literal["set", "flip"] = Field("set", description="flip is the thesis's variant of BPSO.")
    schedule: Literal["forward", "reverse"] = Field("forward", description="Direction of GBPSO's b.")
    early_stop: bool = Field(True, description="Drop a candidate once it cannot win; the result is the same.")
    max_rows: int = Field(2000, ge=100, description="With more rows, the search uses a sample of this size.")

    @property
    def plan(self) -> SearchPlan:
        return SearchPlan(self.population, self.iterations, self.transfer, self.schedule)


class Constraints(Section):
    min_variables: PositiveInt = 1
    max_variables: PositiveInt | None = None
    keep: Annotated[list[str], BeforeValidator(as_list)] = Field([], description="Variables that must stay.")
    max_f1: Share | None = Field(None, description="Largest acceptable error in the search.")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        needed = max(self.min_variables, len(set(self.keep)))
        if self.max_variables is not None and self.max_variables < needed:
            raise ValueError(
                f"max_variables is {self.max_variables}, but min_variables and keep need {needed}"
            )
        return self


class Validation(Section):
    folds: int = Field(10, ge=2, le=1000, description="Folds inside the search.")
    outer_folds: int = Field(5, ge=0, le=1000, description="Folds of the held-out estimate; 0 skips it.")
    shuffle: bool = Field(False, description="Shuffled folds flatter a model when neighbours are alike.")

    @model_validator(mode="after")
    def _outer_folds_split(self) -> Self:
        if self.outer_folds == 1:
            raise ValueError("outer_folds is 1, which holds nothing out; use 2 or more, or 0 to skip")
        return self


class DetectionConfig(BaseConfig):
    compared_optimizers = ("none", "random", "ga", "bpso", "gbpso", "auto")

    kind: Literal["detection"] = "detection"
    denoise: Denoise | None = None
    classifier: Classifier = Classifier()
    optimizer: Optimizer = Optimizer()
    weights: Weights = Weights()
    constraints: Constraints = Constraints()
    validation: Validation = Validation()
    dynamics: bool | Dynamics | None = Field(
        None, description="Model the dynamics. By default on for ordered rows with no faults, except for pca."
    )
    alarm: Alarm = Alarm()

    @property
    def shuffle_seed(self) -> int | None:
        return self.seed if self.validation.shuffle else None

    def limit_rule(self, has_faults: bool) -> LimitRule:
        return self.classifier.limit or ("weighted" if has_faults else FalseAlarm(false_alarm=0.01))

    def dynamics_for(self, ordered: bool) -> Dynamics | None:
        """The settings for normal-only rows, or None for a static model."""
        if isinstance(self.dynamics, Dynamics):
            return self.dynamics
        wanted = ordered and self.classifier.name != "pca" if self.dynamics is None else self.dynamics
        return Dynamics() if wanted else None
