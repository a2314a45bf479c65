"""New rows in time order. A file that is in another order is held whole; any other is streamed."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from faultbench.arrays import Ints
from faultbench.data.read.times import parse_times
from faultbench.data.spec import DatasetSpec
from faultbench.data.stream import Block
from faultbench.errors import InputError

_SAMPLE = 2000
_SHUFFLED = 0.25  # of the steps go back; a clock change or a new run accounts for far fewer


class InTimeOrder:
    """Blocks, each with its rows' numbers in the input."""

    def __init__(
        self, blocks: Iterator[Block], column: str | None, spec: DatasetSpec, source: str, follow: bool
    ):
        self._blocks = (block for block in blocks if len(block))
        self._column, self._spec, self._source, self._follow = column, spec, source, follow
        self.disorder = ""  # what is wrong with the file's own order, once the first block is read

    def __iter__(self) -> Iterator[tuple[Ints, Block]]:
        if (first := next(self._blocks, None)) is None:
            return
        backward = self._share_of_steps_back(first)
        if backward < _SHUFFLED:
            done = 0
            for block in chain([first], self._blocks):
                yield np.arange(done + 1, done + len(block) + 1), block
                done += len(block)
            return
        self.disorder = "has its newest row first" if backward > 1 - _SHUFFLED else "is not in time order"
        if self._follow:
            raise InputError(f"{self._source} {self.disorder}, so it cannot be followed. Leave out --follow.")
        whole = Block.joined([first, *self._blocks])
        if backward > 1 - _SHUFFLED or self._column is None:
            order = np.arange(len(whole))[::-1]
        else:
            order = np.argsort(parse_times(whole.texts[self._column], self._spec), kind="stable")
        yield order + 1, whole.take(order)

    def _share_of_steps_back(self, block: Block) -> float:
        if self._spec.newest_first is not None or self._column is None:
            return float(bool(self._spec.newest_first))
        times = parse_times(block.texts[self._column][:_SAMPLE], self._spec)
        forward, back = (times[1:] > times[:-1]).sum(), (times[1:] < times[:-1]).sum()
        return float(back / (back + forward)) if back > 1 else 0.0
