"""Steps put together, one after the other or side by side. Either is itself a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from faultbench.arrays import Floats
from faultbench.features.autoregression import Autoregression
from faultbench.features.conditions import Unexplained
from faultbench.features.denoising import AnyDenoiser
from faultbench.features.residuals import Differences, RbfResidual
from faultbench.features.scaling import Scaler, Standardise
from faultbench.features.step import ONE_STREAM, Select, Source, Step, Stream
from faultbench.features.windows import WindowStatistics

Wanted = TypeVar("Wanted")
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class Chain(Step):
    steps: tuple["AnyStep", ...]
    type: Literal["chain"] = "chain"

    @property
    def memory(self) -> int:
        return sum(step.memory for step in self.steps)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        for step in self.steps:
            rows = step.transform(rows, stream)
        return rows

    def sources(self, inputs: list[Source]) -> list[Source]:
        for step in self.steps:
            inputs = step.sources(inputs)
        return inputs


@dataclass(frozen=True)
class SideBySide(Step):
    """Each step gets the same rows, and their outputs are joined."""

    steps: tuple["AnyStep", ...]
    type: Literal["side_by_side"] = "side_by_side"

    @property
    def memory(self) -> int:
        return max((step.memory for step in self.steps), default=0)

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return np.hstack([rows[:, :0], *(step.transform(rows, stream) for step in self.steps)])

    def sources(self, inputs: list[Source]) -> list[Source]:
        return [source for step in self.steps for source in step.sources(inputs)]


# Every step that a model file may hold.
AnyStep = (
    Chain
    | SideBySide
    | Select
    | Scaler
    | Standardise
    | AnyDenoiser
    | Autoregression
    | Differences
    | Unexplained
    | RbfResidual
    | WindowStatistics
)


def step_in(chain: Chain, wanted: type[Wanted]) -> Wanted | None:
    return next((step for step in chain.steps if isinstance(step, wanted)), None)


def in_chunks(step: Step, rows: Floats, stream: Stream, outputs: int) -> Iterator[tuple[slice, Floats]]:
    """What `transform` gives, a stretch of rows at a time, as rows x `outputs` may not fit in memory."""
    length = max(_CHUNK_CELLS // outputs, 4 * step.memory, 1)
    for start in range(0, len(rows), length):
        seen = slice(max(start - step.memory, 0), min(start + length, len(rows)))
        yield slice(start, seen.stop), step.transform(rows[seen], stream.take(seen))[start - seen.start :]
