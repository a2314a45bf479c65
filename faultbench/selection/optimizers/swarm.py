"""Binary particle swarms: Kennedy and Eberhart (1997), and with the Gompertz curve (Chauhan et al., 2012)."""

from collections.abc import Callable

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.selection.objective import Objective, Rank
from faultbench.selection.space import SearchPlan, Space

# An inertia that falls over time cripples BPSO but not GBPSO, which would rig their comparison.
_INERTIA, _C1, _C2, _V_MAX = 1.0, 2.0, 2.0, 4.0

Move = Callable[[Bools, Floats, float], Bools]  # position, velocity, share of iterations done


def bpso(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """v = w v + c1 r1 (pbest - x) + c2 r2 (gbest - x); a bit is 1 with probability 1 / (1 + exp(-v))."""

    def move(x: Bools, v: Floats, t: float) -> Bools:
        drawn = rng.random(x.shape) < 1 / (1 + np.exp(-v))
        return x ^ drawn if plan.transfer == "flip" else drawn

    _fly(objective, space, plan, rng, move)


def gbpso(objective: Objective, space: Space, plan: SearchPlan, rng: np.random.Generator) -> None:
    """As `bpso` with probability exp(b exp(c v)); b falls from -0.2 to -2, and c from -0.2 to -1.5."""

    def move(x: Bools, v: Floats, t: float) -> Bools:
        b = -(0.2 + 1.8 * (1 - t if plan.schedule == "reverse" else t))
        c = -(0.2 + 1.3 * t)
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
        v = np.clip(_INERTIA * v + _C1 * r1 * (pbest - x) + _C2 * r2 * (gbest - x), -_V_MAX, _V_MAX)
        x = move(x, v, done / plan.iterations)
