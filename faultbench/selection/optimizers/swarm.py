"""Binary particle swarms: Kennedy and Eberhart (1997), and with the Gompertz curve (Chauhan et al., 2012)."""

from collections.abc import Callable

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.selection.objective import Objective, Rank
from faultbench.selection.space import SearchPlan, Space

Move = Callable[[Bools, Floats, float], Bools]  # position, velocity, share of iterations done


def bpso(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """v = w v + c1 r1 (pbest - x) + c2 r2 (gbest - x); a bit is 1 with probability 1 / (1 + exp(-v))."""

    def move(x: Bools, v: Floats, t: float) -> Bools:
        drawn = rng.random(x.shape) < 1 / (1 + np.exp(-v))
        return x ^ drawn if plan.transfer == "flip" else drawn

    _fly(objective, space, plan, rng, move)


def gbpso(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """As `bpso` with probability exp(b exp(c v)); b and c move evenly between their two values."""
    (b0, b1), (c0, c1) = plan.gompertz_b, plan.gompertz_c

    def move(x: Bools, v: Floats, t: float) -> Bools:
        b = b0 + (b1 - b0) * (1 - t if plan.schedule == "reverse" else t)
        c = c0 + (c1 - c0) * t
        return rng.random(x.shape) < np.exp(b * np.exp(c * v))

    _fly(objective, space, plan, rng, move)


def _fly(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator, move: Move) -> None:
    x = space.random_bits(plan.population, rng)
    v, pbest = np.zeros(x.shape), np.zeros(x.shape)
    ranks: dict[int, Rank] = {}
    for done in range(1, plan.iterations + 1):
        for particle, candidate in enumerate(space.decode(x, rng)):
            # A particle only needs to know whether it beat its own best.
            if better := objective(candidate, ranks.get(particle)):
                ranks[particle], pbest[particle] = better, x[particle]
        gbest = pbest[min(ranks, key=ranks.__getitem__)]
        r1, r2 = rng.random((2, *x.shape))
        v = plan.inertia * v + plan.c1 * r1 * (pbest - x) + plan.c2 * r2 * (gbest - x)
        v = np.clip(v, -plan.v_max, plan.v_max)
        with np.errstate(over="ignore"):  # a great speed gives a probability of 0
            x = move(x, v, done / plan.iterations)
