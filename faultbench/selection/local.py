"""Local search over subsets and settings: add, drop or swap a variable, or change one hyperparameter."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from faultbench.selection.objective import Rank
from faultbench.selection.space import Candidate, Space

Evaluate = Callable[[Candidate, Rank | None], Rank | None]


def best_of(evaluate: Evaluate, candidates: Iterable[Candidate], to_beat: Rank | None = None) -> Rank | None:
    """The best candidate, or `to_beat` if none is better."""
    for candidate in candidates:
        to_beat = evaluate(candidate, to_beat) or to_beat
    return to_beat


def with_added(space: Space, start: Candidate, pool: Sequence[int]) -> Iterator[Candidate]:
    if len(start.variables) + 1 in space.sizes:
        for new in pool:
            if new not in start.variables:
                yield Candidate(space.subset((*start.variables, new)), start.setting)


def with_dropped(space: Space, start: Candidate) -> Iterator[Candidate]:
    if len(start.variables) - 1 in space.sizes:
        for old in start.variables:
            if old not in space.keep:
                yield Candidate(tuple(v for v in start.variables if v != old), start.setting)


def with_swapped(space: Space, start: Candidate, pool: Sequence[int]) -> Iterator[Candidate]:
    for new in pool:
        for old in start.variables:
            if new not in start.variables and old not in space.keep:
                yield swapped(start, old, new)


def swapped(start: Candidate, old: int, new: int) -> Candidate:
    return Candidate(tuple(sorted(new if v == old else v for v in start.variables)), start.setting)


def retune(evaluate: Evaluate, space: Space, start: Rank) -> Rank:
    """Search one hyperparameter at a time, until none helps."""
    before = None
    while start != before:
        before = start
        for axis, size in enumerate(space.grid):
            variables, setting = start.candidate
            values = (value for value in range(size) if value != setting[axis])
            line = (Candidate(variables, (*setting[:axis], value, *setting[axis + 1 :])) for value in values)
            start = best_of(evaluate, line, start) or start
    return start


def descend(evaluate: Evaluate, space: Space, start: Rank, pool: Sequence[int]) -> Rank:
    """Take the cheapest kind of move that helps, until none does."""
    while True:
        here = start.candidate
        for moves in (
            with_dropped(space, here),
            with_added(space, here, pool),
            with_swapped(space, here, pool),
        ):
            found = best_of(evaluate, moves, start) or start
            if found < start:
                break
        found = retune(evaluate, space, found)
        if found == start:
            return start
        start = found
