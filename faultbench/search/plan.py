"""What an optimizer is given besides the objective and the space."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SearchPlan:
    population: int = 50
    iterations: int = 80  # the first population counts as one
    transfer: Literal["set", "flip"] = "set"
    schedule: Literal["forward", "reverse"] = "forward"

    @property
    def budget(self) -> int:
        return self.population * self.iterations
