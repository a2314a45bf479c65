"""What each further variable buys, and which variables could replace a chosen one."""

from faultbench.selection import local
from faultbench.selection.objective import Objective, Rank
from faultbench.selection.space import Candidate, Space

_BEYOND = 2  # sizes shown past the winner's
_AT_LEAST = 4


def best_by_size(objective: Objective, space: Space) -> list[Rank]:
    """The best subset found of each size, by dropping from and adding to the winner."""
    winner = objective.best
    path = {winner.size: winner}
    largest = max(winner.size + _BEYOND, _AT_LEAST)
    for size in (*range(winner.size - 1, 0, -1), *range(winner.size + 1, largest + 1)):
        if size not in space.sizes:
            continue
        if size < winner.size:
            moves = local.with_dropped(space, path[size + 1].candidate)
        else:
            moves = local.with_added(space, path[size - 1].candidate, space.free)
        # The search itself may have passed through a better subset of this size.
        passed = min((rank for _, rank in objective.improvements if rank.size == size), default=None)
        found = local.best_of(objective.measure, moves, passed)
        assert found
        path[size] = local.retune(objective.measure, space, found)
    return [path[size] for size in sorted(path)]


def with_stand_in(objective: Objective, space: Space, winner: Candidate, old: int, new: int) -> Rank:
    start = objective.measure(local.swapped(winner, old, new))
    assert start
    return local.retune(objective.measure, space, start)
