"""Train without one outer fold, and score it as `monitor` would."""

import time
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.config.isolation import IsolationConfig
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.training import train

NOT_JUDGED = "not judged"


@dataclass(frozen=True)
class FoldRun:
    """AlarmResult on the fold's rows, from a model that never saw them."""

    named: np.ndarray
    alarm: Bools
    judged: Bools
    variables: Ints
    seconds: float


def hold_out(problem: Problem, config: IsolationConfig, held: Bools) -> FoldRun:
    began = time.perf_counter()
    trained, test = train(problem.take(~held), config), problem.take(held).data
    verdicts = trained.model.score(test.values, test.sequences)
    assert verdicts.fault is not None
    judged, variables = verdicts.answered, np.array(trained.choice.variables)
    named = np.where(judged, verdicts.fault, NOT_JUDGED)
    return FoldRun(named, verdicts.raised, judged, variables, time.perf_counter() - began)
