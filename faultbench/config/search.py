"""The blocks that set up a search and its folds, which the kinds share."""

from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from faultbench.config.common import BaseConfig, Named
from faultbench.config.plugins import OPTIMIZER_PLUGINS, or_plugin
from faultbench.section import Section, as_list, one_of
from faultbench.selection.optimizers import OPTIMIZERS
from faultbench.selection.space import SearchPlan

OptimizerName = Annotated[str, one_of(*OPTIMIZERS), or_plugin(OPTIMIZER_PLUGINS)]
VARIABLE_PRICE = 0.02  # by default, a variable must cut the weighted error by this much to be kept

Grid = Annotated[list[PositiveFloat], BeforeValidator(as_list), Field(min_length=1, max_length=64)]
Share = Annotated[float, Field(ge=0, le=1)]
Ramp = tuple[NegativeFloat, NegativeFloat]
Population = Annotated[int, Field(ge=2, le=100_000)]
Iterations = Annotated[int, Field(ge=1, le=1_000_000, description="The budget is population x iterations.")]


class Search(Named):
    name: OptimizerName = "auto"
    population: Population = 50
    iterations: Iterations = 80
    transfer: Literal["set", "flip"] = Field("set", description="flip is the thesis's variant of BPSO.")
    schedule: Literal["forward", "reverse"] = Field("forward", description="Direction of GBPSO's b.")
    early_stop: bool = Field(True, description="Drop a candidate once it cannot win; the result is the same.")
    inertia: float = Field(SearchPlan.inertia, ge=0, le=10, description="The swarms' w.")
    c1: float = Field(SearchPlan.c1, ge=0, le=100, description="Pull toward a particle's own best.")
    c2: float = Field(SearchPlan.c2, ge=0, le=100, description="Pull toward the swarm's best.")
    v_max: float = Field(SearchPlan.v_max, gt=0, le=100, description="The swarms' greatest speed.")
    gompertz_b: Ramp = Field(SearchPlan.gompertz_b, description="GBPSO's b, at the start and at the end.")
    gompertz_c: Ramp = Field(SearchPlan.gompertz_c, description="GBPSO's c, at the start and at the end.")
    crossover: Share = Field(SearchPlan.crossover, description="The GA's probability of crossing a pair.")
    mutation: Share = Field(SearchPlan.mutation, description="The GA's probability of mutating a child.")
    _plugin: Callable[..., object] | None = None

    def model_post_init(self, context: object) -> None:
        self._plugin = OPTIMIZER_PLUGINS.get(self.name)

    @property
    def plan(self) -> SearchPlan:
        keys = (field.name for field in fields(SearchPlan) if field.name != "plugin")
        return SearchPlan(**{key: getattr(self, key) for key in keys}, plugin=self._plugin)


class Optimizer(Search):
    max_rows: int = Field(2000, ge=100, description="With more rows, the search uses a sample of this size.")


class Price(Section):
    beta: Share | None = Field(None, description="Weight of the error against the number of variables.")

    @model_validator(mode="before")
    @classmethod
    def _accept_greek(cls, given: object) -> object:
        if isinstance(given, dict) and "beta" not in given:
            return {"beta" if key == "β" else key: value for key, value in given.items()}
        return given

    def beta_for(self, variables: int, price: float = VARIABLE_PRICE) -> float:
        return 1 / (1 + price * variables) if self.beta is None else self.beta


class Subsets(Section):
    min_variables: PositiveInt = 1
    max_variables: PositiveInt | None = None
    keep: Annotated[list[str], BeforeValidator(as_list)] = Field([], description="Variables that must stay.")

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        needed = max(self.min_variables, len(set(self.keep)))
        if self.max_variables is not None and self.max_variables < needed:
            raise ValueError(
                f"max_variables is {self.max_variables}, but min_variables and keep need {needed}"
            )
        return self

    @property
    def need_a_search(self) -> bool:
        return self != type(self)(keep=self.keep)


class Constraints(Subsets):
    max_f1: Share | None = Field(None, description="Largest acceptable error in the search.")


class Folds(Section):
    folds: int = Field(10, ge=2, le=1000, description="Folds inside the search.")
    outer_folds: int = Field(5, ge=0, le=1000, description="Folds of the held-out estimate; 0 skips it.")

    @field_validator("outer_folds")
    @classmethod
    def _hold_something_out(cls, given: int) -> int:
        if given == 1:
            raise ValueError("1 holds nothing out; use 2 or more, or 0 to skip the estimate")
        return given


class Validation(Folds):
    shuffle: bool = Field(False, description="Shuffled folds flatter a model when neighbours are alike.")


class LabelledConfig(BaseConfig):
    """What detection and isolation share."""

    constraints: Constraints = Constraints()
    validation: Validation = Validation()

    @property
    def needs_order(self) -> bool:
        """Whether it takes the rows to be in time order, whatever the data shows."""
        return False

    @property
    def shuffle_seed(self) -> int | None:
        return self.seed if self.validation.shuffle else None
