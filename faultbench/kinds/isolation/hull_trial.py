"""What hull reduction saves and costs on the user's own rows."""

import time
from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools
from faultbench.config.isolation import IsolationConfig
from faultbench.features.corrections import Compass
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import classifier_for, settings_of
from faultbench.models.detector import standardisation
from faultbench.models.svm import Svm, load_compiled


@dataclass(frozen=True)
class SvmRun:
    trained_on: str
    rows: int
    support_vectors: int
    margin: float
    accuracy: float | None
    seconds: float  # of processor time, with the reduction
    exact: bool


def try_hull(problem: Problem, config: IsolationConfig, held: Bools) -> list[SvmRun]:
    """One SVM on all training rows and one on their hulls, each scored on the held rows if there are any."""
    problem = problem.cleaned(Compass.fit(problem.data.take(~held)))
    examples, classifier, test = Examples(problem.take(~held), config), config.classifier, problem.take(held)
    present, classes = np.unique(examples.classes, return_inverse=True)
    if len(present) < 2:
        return []
    used = examples.features_of(tuple(range(len(problem.data.names))))
    mean, scale = standardisation(examples.inputs[:, used])
    inputs, (svm, _) = (
        (examples.inputs[:, used] - mean) / scale,
        classifier_for(config, settings_of(classifier)[0], len(used)),
    )
    assert isinstance(svm, Svm) and svm.hull
    scored = np.arange(0, len(test), len(test) // classifier.max_rows + 1)
    rows = (examples.inputs_of(test.data, scored)[:, used] - mean) / scale if len(test) else None
    load_compiled()
    runs = []
    for name in ("all rows", "hull"):
        began = time.thread_time()
        if name == "hull":
            vote, kept, exact = svm.fit_on_hulls(inputs, classes, svm.hull)
        else:
            vote, kept, exact = svm.fit_on_all(inputs, classes), np.arange(len(classes)), True
        seconds = time.thread_time() - began
        right = (
            None
            if rows is None
            else float((present[vote.predict(rows).argmax(axis=1)] == test.classes[scored]).mean())
        )
        runs.append(SvmRun(name, len(kept), len(vote.machine.support), vote.margin, right, seconds, exact))
    return runs
