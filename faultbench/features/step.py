"""What every step from readings to features offers. Steps are causal: a row's output uses no later row."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from faultbench.arrays import Bools, Floats, Ints, columns_of


class Stream(NamedTuple):
    """What a step may know about its rows besides their values."""

    sequences: Ints | None = None  # filters start afresh where the code changes
    complete: Bools | None = None  # False where an earlier step filled in a blank

    def take(self, rows: slice) -> "Stream":
        return Stream(*(None if part is None else part[rows] for part in self))  # type: ignore[arg-type]


ONE_STREAM = Stream()


@dataclass(frozen=True)
class Source:
    """What a feature is called, the variables that it speaks of, and all those that it reads."""

    name: str
    owners: tuple[int, ...]
    reads: tuple[int, ...]
    window: int = 1  # rows that it covers
    of_squares: bool = False  # so one spike raises it for the whole window


def variables_as_sources(names: tuple[str, ...]) -> list[Source]:
    return [Source(name, (column,), (column,)) for column, name in enumerate(names)]


def mixed(inputs: list[Source], suffix: str = "") -> list[Source]:
    """For a step in which each output speaks of its own input, and reads all of them."""
    reads = tuple(sorted({column for source in inputs for column in source.reads}))
    return [replace(source, name=source.name + suffix, reads=reads) for source in inputs]


class Step:
    """A frozen dataclass of arrays, made by a class method `fit`, with a `type` tag for the model file."""

    @property
    def memory(self) -> int:
        """How many earlier rows an output depends on."""
        return 0

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        """From rows x inputs to rows x outputs."""
        raise NotImplementedError

    def sources(self, inputs: list[Source]) -> list[Source]:
        """One for each output, given one for each input."""
        return inputs


@dataclass(frozen=True)
class Select(Step):
    columns: Ints  # ascending
    type: Literal["select"] = "select"

    def transform(self, rows: Floats, stream: Stream = ONE_STREAM) -> Floats:
        return columns_of(rows, self.columns)

    def sources(self, inputs: list[Source]) -> list[Source]:
        return [inputs[column] for column in self.columns.tolist()]
