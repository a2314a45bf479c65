"""From a config's constraints to the subsets that a search may choose, alike for every kind."""

from collections.abc import Iterable
from typing import Any, TypeVar

from faultbench.config.common import BaseConfig
from faultbench.config.search import Subsets
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.selection.space import Space

Config = TypeVar("Config", bound=BaseConfig)


def with_constraints_settled(config: Config, data: Dataset) -> Config:
    """`keep` in the table's own spelling, and a search to meet the constraints unless one is named."""
    blocks: dict[str, Any] = dict(config)
    constraints, optimizer = blocks["constraints"], blocks["optimizer"]
    if constraints.need_a_search and "name" not in optimizer.model_fields_set:
        optimizer = optimizer.model_copy(update={"name": "auto"})
    keep = data.variables_named(constraints.keep, "constraints.keep")
    if kept := [name for name in keep if name in data.conditions]:
        raise InputError(
            f"constraints.keep: '{kept[0]}' is in dataset.conditions, so it is always read and never chosen. "
            "Take it out of one of them."
        )
    return config.model_copy(
        update={"constraints": constraints.model_copy(update={"keep": keep}), "optimizer": optimizer}
    )


def search_space(data: Dataset, offered: Iterable[int], grid: tuple[int, ...], constraints: Subsets) -> Space:
    keep = tuple(sorted({data.names.index(name) for name in constraints.keep}))
    free = tuple(int(column) for column in offered if column not in keep)
    space = Space(free, grid, keep, constraints.min_variables, constraints.max_variables)
    if not space.sizes:
        raise InputError(
            f"{data.source}: {len(free) + len(keep)} variables move in the training rows, and "
            f"constraints.min_variables asks for {constraints.min_variables}. Lower it, or add variables."
        )
    return space


def unmet_constraints(config: BaseConfig) -> list[str]:
    """A note rather than an error, as `compare` runs one config with and without a search."""
    blocks: dict[str, Any] = dict(config)
    if blocks["constraints"].need_a_search and blocks["optimizer"].name == "none":
        return ["constraints are not applied, as optimizer none keeps every variable. Use optimizer: auto."]
    return []
