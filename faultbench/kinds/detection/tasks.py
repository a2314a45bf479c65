"""The two tasks of a detection run: train on all rows, and train without one outer fold to score it."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from faultbench.alarms.result import AlarmResult
from faultbench.arrays import Bools, Floats
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.splits import with_restarts
from faultbench.kinds.detection.model import DetectionModel
from faultbench.kinds.detection.training import Searched, train
from faultbench.kinds.held_out import Fold, Trained
from faultbench.selection.space import Candidate
from faultbench.selection.trade_off import best_by_size, with_stand_in

_STAND_INS, _STAND_IN_CORRELATION = 3, 0.5


@dataclass(frozen=True)
class Choice:
    variables: tuple[int, ...]
    error: float  # f1 in the search
    objective: float


@dataclass(frozen=True)
class StandIn:
    chosen: int
    stand_in: int
    correlation: float
    error: float


@dataclass(frozen=True, kw_only=True)
class FullRun(Trained):
    model: DetectionModel
    trade_off: list[Choice] = field(default_factory=list)
    stand_ins: list[StandIn] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class FoldRun(Fold):
    alarm: Bools
    novel: Bools
    judged: Bools
    alarm_with_all_variables: Bools | None = None
    alarm_by_size: dict[int, Bools] = field(default_factory=dict)


def train_on_all(data: Dataset, config: DetectionConfig, brief: bool) -> FullRun:
    trained = train(data, config)
    searched = trained.searched
    run = FullRun(
        model=trained.model,
        selected=trained.model.pipeline.selected,
        hyperparameters=trained.hyperparameters,
        seconds=trained.seconds,
        record=searched.record if searched else None,
    )
    if brief or searched is None or config.optimizer.name == "none":
        return run
    began = time.perf_counter()
    path = best_by_size(searched.objective, searched.selection.space)
    return replace(
        run,
        trade_off=[Choice(rank.candidate.variables, rank.error, rank.f) for rank in path],
        stand_ins=_stand_ins(searched),
        seconds=run.seconds | {"alternatives_s": time.perf_counter() - began},
    )


def score_fold(training: Dataset, test: Dataset, config: DetectionConfig, brief: bool) -> FoldRun:
    trained = train(training, config)
    verdicts = trained.model.score(test.values, test.sequences)
    everything, by_size = None, {}
    if not brief and (searched := trained.searched) and config.optimizer.name != "none":

        def judged_by(candidate: Candidate) -> AlarmResult:
            model = replace(
                trained.model, pipeline=searched.selection.fit(candidate).pipeline, explainer=None
            )
            return model.score(test.values, test.sequences)

        unselected = searched.objective.restarted()
        searched.selection.search(unselected, "none")
        # With medians filled in: one blank among all variables should not count against this rival.
        everything = judged_by(unselected.best.candidate).alarm
        for rank in best_by_size(searched.objective, searched.selection.space):
            by_size[rank.size] = (
                verdicts if rank == searched.objective.best else judged_by(rank.candidate)
            ).raised
    return FoldRun(
        selected=trained.model.pipeline.selected,
        alarm=verdicts.raised,
        novel=verdicts.novel,
        judged=verdicts.answered,
        alarm_with_all_variables=everything,
        alarm_by_size=by_size,
    )


def side_of(data: Dataset, kept: Bools) -> Dataset:
    """With faults there is no dynamic model, and a denoiser does better without a cold start."""
    return data.take(kept) if data.is_fault.any() else with_restarts(data, kept)


def _stand_ins(searched: Searched) -> list[StandIn]:
    space, winner = searched.selection.space, searched.objective.best.candidate
    correlation: Floats = np.nan_to_num(pearson(searched.selection.scaled)[0])
    found = []
    for chosen in (variable for variable in winner.variables if variable not in space.keep):
        strength = np.abs(correlation[chosen])
        others = [v for v in space.free if v not in winner.variables and strength[v] >= _STAND_IN_CORRELATION]
        for other in sorted(others, key=lambda v: -strength[v])[:_STAND_INS]:
            rank = with_stand_in(searched.objective, space, winner, chosen, other)
            found.append(StandIn(chosen, other, float(correlation[chosen, other]), rank.error))
    return found
