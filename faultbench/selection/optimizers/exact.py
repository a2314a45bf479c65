"""`auto` and `exact`: local search for a good subset, then enumeration to prove that none is better.

Error is not monotone in the subset, so the only valid bound is the price of the variables: once
(1 - beta) k / p reaches the best f, no larger subset can win.
"""

from contextlib import suppress
from math import inf

import numpy as np

from faultbench import progress
from faultbench.selection import local
from faultbench.selection.objective import BudgetSpent, Objective, Rank
from faultbench.selection.space import Candidate, SearchPlan, Setting, Space

_FAVOUR = 5  # the variable ranked i-th is drawn with weight 1 / (i + _FAVOUR)
_FIRST_RESTARTS, _NEARLY = 3, 3  # after these, enumerate if the budget covers a third of what is left
_ROUGH_PRICE = 1 / 6  # of an evaluation on a subsample, in the budget
_FINDS = 8  # the best finds on a subsample are measured in full
_POOL = 60  # on a smooth error, the variables that a climb may add
_CHEAP_PROOF = 400  # and the most candidates that are tried only for the proof
_FRUITLESS_RESTARTS = 200  # in a row with nothing new to try: the space is all but exhausted


def auto(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> float:
    """Search within the budget. Return a lower bound on f, which equals the best f when that is proven."""
    search = _Search(objective, space, rng)
    search.within_budget()
    return search.lower_bound()


def exact(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> float:
    """Go on past the budget until the best is proven, or until asked to wrap up."""
    search = _Search(objective, space, rng)
    search.within_budget()
    objective.budget = inf
    search.enumerate(space.sizes[-1])
    return search.lower_bound()


class _Search:
    def __init__(self, objective: Objective, space: Space, rng: np.random.Generator) -> None:
        self._objective, self._space, self._rng = objective, space, rng
        self._known: dict[Candidate, Rank] = {}
        self._no_better_than: dict[Candidate, Rank] = {}
        self._order = list(space.free)  # most promising first, once screened
        self._open_size = space.sizes[0]  # every smaller subset has been tried

    def within_budget(self) -> None:
        with suppress(BudgetSpent):
            objective, count = self._objective, self._space.count
            if objective.pairs:
                self._climb_smoothly(self._screen(), objective.pairs())
                if sum(map(count, self._open_sizes())) > _CHEAP_PROOF:
                    return
            elif sum(map(count, self._space.sizes)) > objective.budget:
                self._climb(self._screen(), self._order)
                self._restart_until_provable()
            self.enumerate(self._space.sizes[-1])

    def lower_bound(self) -> float:
        best = self._objective.best
        return min(best.f, self._objective.floor(self._open_size)) if self._open_sizes() else best.f

    def enumerate(self, up_to: int) -> None:
        objective, done = self._objective, 0
        while self._open_size <= up_to and (sizes := self._open_sizes()):
            left = done + sum(map(self._space.count, sizes))
            for subset in self._space.subsets(self._open_size, self._order):
                if objective.budget == inf:
                    if progress.wrap_up.is_set():
                        return
                    progress.report(done / left, f"size {self._open_size}, best f {objective.best.f:.4f}")
                for setting in self._space.settings:
                    self._evaluate(
                        Candidate(subset, setting), objective.best if objective.evaluations else None
                    )
                done += len(self._space.settings)
            self._open_size += 1

    def _open_sizes(self) -> list[int]:
        """Sizes that have not been enumerated, and could still hold a winner."""
        sizes = [size for size in self._space.sizes if size >= self._open_size]
        if not self._objective.improvements or self._objective.best.excess:
            return sizes
        best = self._objective.best
        return [size for size in sizes if (self._objective.floor(size), size) <= (best.f, best.size)]

    def _evaluate(self, candidate: Candidate, cutoff: Rank | None) -> Rank | None:
        """Spend the budget only on questions that earlier answers do not settle."""
        if rank := self._known.get(candidate):
            return rank if cutoff is None or rank < cutoff else None
        if cutoff:
            floor = self._no_better_than.get(candidate) or self._objective.rank(candidate, 0.0)
            if floor >= cutoff:
                return None
        if rank := self._objective(candidate, cutoff):
            self._known[candidate] = rank
        elif cutoff and self._objective.budget < inf:
            self._no_better_than[candidate] = cutoff
        return rank

    def _rank(self, candidate: Candidate) -> Rank:
        rank = self._evaluate(candidate, None)
        assert rank
        return rank

    def _screen(self) -> Rank:
        """Order the variables by what each achieves alone, and return the best start."""
        space = self._space
        fill = max(space.sizes[0] - len(space.keep), 1)
        if space.sizes[-1] == len(space.keep):
            return self._rank(Candidate(space.keep, space.settings[0]))

        def around(variable: int, setting: Setting) -> Candidate:
            others = [other for other in self._order[:fill] if other != variable]
            return Candidate(space.subset([variable, *others[: fill - 1]]), setting)

        alone = {variable: self._rank(around(variable, space.settings[0])) for variable in space.free}
        self._order.sort(key=alone.__getitem__)
        return local.retune(self._evaluate, space, alone[self._order[0]])

    def _climb(self, start: Rank, pool: list[int]) -> Rank:
        return local.descend(self._evaluate, self._space, start, pool)

    def _climb_smoothly(self, start: Rank, pairs: list[tuple[int, int]]) -> None:
        """Climb among the best single variables, and again if adding a pair beats the top.

        Swaps are left out: on 30 real tables they doubled the time, and what they gained was luck.
        """
        space, pool = self._space, self._order[:_POOL]
        top = local.descend(self._evaluate, space, start, pool, swaps=False)
        joined = (space.subset((*base, *pair)) for pair in pairs for base in ((), top.candidate.variables))
        allowed = {*space.free, *space.keep}
        starts = (
            Candidate(subset, top.candidate.setting)
            for subset in joined
            if len(subset) in space.sizes and allowed.issuperset(subset)
        )
        if (better := local.best_of(self._evaluate, starts, top)) and better < top:
            local.descend(self._evaluate, space, better, pool, swaps=False)

    def _restart_until_provable(self) -> None:
        """Climb from other starts, until what is left of the budget can finish the proof."""
        objective, fruitless, restarts = self._objective, 0, 0
        while fruitless < _FRUITLESS_RESTARTS:
            left = objective.budget - objective.evaluations
            costs = [self._space.count(size) for size in self._open_sizes()]
            # Enumeration meets the promising subsets first, and its tight cut-off makes it far cheaper.
            if sum(costs) <= left * (_NEARLY if restarts >= _FIRST_RESTARTS else 1):
                return
            if costs[0] <= left / 2:
                self.enumerate(self._open_size)
                continue
            if rough := objective.roughly():
                self._search_a_subsample(rough, left)
                return
            restarts += 1
            spent, best = objective.evaluations, objective.best
            pool = self._draw(min(len(self._order), 8))
            pool += [v for v in best.candidate.variables if v not in pool and v not in self._space.keep]
            self._climb(self._restart(), pool)
            if objective.best < best:
                self._climb(objective.best, self._order)
            fruitless = fruitless + 1 if objective.evaluations == spent else 0

    def _search_a_subsample(self, rough: Objective, left: float) -> None:
        """The same search on the rough objective, from here on. Only its finds are measured in full."""
        objective, subsample = self._objective, _Search(rough, self._space, self._rng)
        subsample._order, subsample._open_size = self._order, self._open_size
        rough.budget = left / 2 / _ROUGH_PRICE  # it may spend half of what is left
        with suppress(BudgetSpent):
            subsample._rank(objective.best.candidate)
            subsample._restart_until_provable()
            subsample.enumerate(self._space.sizes[-1])
        objective.evaluations += int(rough.evaluations * _ROUGH_PRICE)
        best = objective.best
        for _, found in rough.improvements[1:][-_FINDS:]:
            self._climb(self._rank(found.candidate), [])
        if objective.best < best:
            self._climb(objective.best, self._order)
        if sum(map(self._space.count, self._open_sizes())) > objective.budget - objective.evaluations:
            raise BudgetSpent  # what is left could prove nothing

    def _restart(self) -> Rank:
        """A shaken copy of the best, or a fresh subset, with another setting."""
        space, rng, best = self._space, self._rng, self._objective.best.candidate
        size = int(np.clip(len(best.variables) + rng.integers(3), space.sizes[0], space.sizes[-1]))
        stay = [v for v in best.variables if v not in space.keep and rng.random() < 0.5]
        chosen = list(dict.fromkeys([*stay, *self._draw(size)]))[: size - len(space.keep)]
        setting = tuple(
            old if rng.random() < 0.5 else int(rng.integers(values))
            for old, values in zip(best.setting, space.grid, strict=True)
        )
        return self._rank(Candidate(space.subset(chosen), setting))

    def _draw(self, count: int) -> list[int]:
        """Variables at random, the promising ones more often."""
        weights = 1 / (np.arange(len(self._order)) + _FAVOUR)
        count = min(count, len(self._order))
        return self._rng.choice(self._order, count, replace=False, p=weights / weights.sum()).tolist()
