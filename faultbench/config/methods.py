"""Which of a block's keys its optimizer or learner has. Any other must be left at its default."""

from typing import Any

from pydantic import BaseModel

from faultbench.config.search import Search
from faultbench.selection.optimizers import OWN_KEYS

_FOR_EVERY_LEARNER = {"name", "label", "limit", "max_rows"}


def foreign_keys(block: Any) -> list[tuple[str, ...]]:
    """Those that are not at their default, though the method that the block names would ignore them."""
    if not isinstance(block, BaseModel):
        return []
    changed = [key for key, field in type(block).model_fields.items() if getattr(block, key) != field.default]
    if isinstance(block, Search):
        others = set().union(*OWN_KEYS.values()) - set(OWN_KEYS.get(block.name, ()))
        return [] if block.plan.plugin else [(key,) for key in changed if key in others]
    changed = [key for key in changed if key not in _FOR_EVERY_LEARNER]
    if not changed or (learner := getattr(block, "learner", None)) is None:
        return []
    own = {*learner.settings, *learner.searched, *(("s", "degree") if "kernel" in learner.settings else ())}
    foreign: list[tuple[str, ...]] = [(key,) for key in changed if key not in own]
    if "params" in changed and "params" in own:
        from faultbench.models.plugged import parameters_of

        foreign += [
            ("params", key) for key in dict(block)["params"] if key not in parameters_of(learner.estimator)
        ]
    return foreign


def without(block: BaseModel, key: tuple[str, ...]) -> BaseModel:
    default = type(block).model_fields[key[0]].default
    rest = (
        {name: value for name, value in getattr(block, key[0]).items() if name != key[1]} if key[1:] else None
    )
    return block.model_copy(update={key[0]: rest or default})
