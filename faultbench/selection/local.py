"""Local search over subsets and settings, and with it what each further variable buys."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from faultbench.selection.objective import Objective, Rank
from faultbench.selection.space import Candidate, Space

Evaluate = Callable[[Candidate, Rank | None], Rank | None]
_BEYOND = 2  # sizes shown past the winner's
_AT_LEAST = 4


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


def descend(evaluate: Evaluate, space: Space, start: Rank, pool: Sequence[int], swaps: bool = True) -> Rank:
    """Take the cheapest kind of move that helps, until none does."""
    while True:
        here = start.candidate
        for moves in (
            with_dropped(space, here),
            with_added(space, here, pool),
            with_swapped(space, here, pool if swaps else ()),
        ):
            found = best_of(evaluate, moves, start) or start
            if found < start:
                break
        found = retune(evaluate, space, found)
        if found == start:
            return start
        start = found


def best_by_size(objective: Objective, space: Space) -> list[Rank]:
    """The best subset found of each size, by dropping from and adding to the winner."""
    winner = objective.best
    path = {winner.size: winner}
    largest = max(winner.size + _BEYOND, _AT_LEAST)
    for size in (*range(winner.size - 1, 0, -1), *range(winner.size + 1, largest + 1)):
        if size not in space.sizes:
            continue
        if size < winner.size:
            moves = with_dropped(space, path[size + 1].candidate)
        else:
            moves = with_added(space, path[size - 1].candidate, space.free)
        # The search itself may have passed through a better subset of this size.
        passed = min((rank for _, rank in objective.improvements if rank.size == size), default=None)
        found = best_of(objective.measure, moves, passed)
        assert found
        path[size] = retune(objective.measure, space, found)
    return [path[size] for size in sorted(path)]


def with_stand_in(objective: Objective, space: Space, winner: Candidate, old: int, new: int) -> Rank:
    start = objective.measure(swapped(winner, old, new))
    assert start
    return retune(objective.measure, space, start)
