"""The tasks: train on all rows or without an outer fold, then try the alternatives that the report shows."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from faultbench.alarms.result import AlarmResult
from faultbench.arrays import Bools, Floats, sample_rows
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.confounding import results_of_faults
from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.splits import with_restarts
from faultbench.kinds.detection.model import DetectionModel
from faultbench.kinds.detection.training import Searched, train
from faultbench.kinds.held_out import Fold, Trained
from faultbench.models.detector import UNBOUNDED
from faultbench.models.two_class.window import Window, fit_window
from faultbench.selection.local import best_by_size, with_stand_in
from faultbench.selection.space import Candidate

_STAND_INS, _STAND_IN_CORRELATION = 6, 0.5  # tried for each chosen variable, and their least |r| with it
_WINDOW_ROWS = 10_000  # from which the process window is set
_YARDSTICK_ROWS = 500  # normal ones, which put the folds' scores on one scale


@dataclass(frozen=True)
class Choice:
    variables: tuple[int, ...]
    error: float  # in the search
    objective: float


@dataclass(frozen=True)
class StandIn:
    chosen: int
    stand_in: int
    correlation: float
    error: float


@dataclass(frozen=True)
class SecondAnswer:
    """The choice without the columns that look like results of the fault."""

    left_out: tuple[int, ...]
    selected: tuple[int, ...]  # empty if nothing else could be chosen


@dataclass(frozen=True, kw_only=True)
class FullRun(Trained):
    model: DetectionModel
    trade_off: list[Choice] = field(default_factory=list)
    stand_ins: list[StandIn] = field(default_factory=list)
    window: Window | None = None
    without_results: SecondAnswer | None = None


@dataclass(frozen=True, kw_only=True)
class FoldRun(Fold):
    alarm: Bools
    novel: Bools
    judged: Bools
    alarm_with_all_variables: Bools | None = None
    alarm_by_size: dict[int, Bools] = field(default_factory=dict)
    score: Floats | None = None  # on a scale that the folds share
    alarm_by_window: Bools | None = None
    alarm_without_results: Bools | None = None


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
    if brief or searched is None:
        return run
    run = replace(
        run,
        window=_window(data, trained.model),
        without_results=_without_results(data, config, trained.model)[0],
    )
    if config.optimizer.name == "none":
        return run
    began = time.perf_counter()
    path = best_by_size(searched.objective, searched.selection.space)
    return replace(
        run,
        trade_off=[Choice(rank.candidate.variables, rank.error, rank.f) for rank in path],
        stand_ins=_stand_ins(searched, data.is_text),
        seconds=run.seconds | {"alternatives_s": time.perf_counter() - began},
    )


def score_fold(training: Dataset, test: Dataset, config: DetectionConfig, brief: bool) -> FoldRun:
    trained = train(training, config)
    model, searched = trained.model, trained.searched
    result = model.score(test.values, test.sequences)
    fold = FoldRun(
        selected=model.pipeline.selected,
        alarm=result.raised,
        novel=result.novel,
        judged=result.answered,
        score=_comparable(result, model, training, config) if searched else None,
    )
    if brief or searched is None:
        return fold
    second, second_model = _without_results(training, config, model)
    if second and second_model:
        without = second_model.score(np.delete(test.values, second.left_out, axis=1), test.sequences)
    else:
        without = result
    flags = _window(training, model).flags(model.corrections.apply(test.values))
    fold = replace(fold, alarm_by_window=flags, alarm_without_results=without.raised)
    if config.optimizer.name == "none":
        return fold

    def result_of(candidate: Candidate) -> AlarmResult:
        if candidate == searched.objective.best.candidate:
            return result
        rival = replace(model, pipeline=searched.selection.fit(candidate).pipeline, explainer=None)
        return rival.score(test.values, test.sequences)

    unselected = searched.objective.restarted()
    searched.selection.search(unselected, "none")
    path = best_by_size(searched.objective, searched.selection.space)
    return replace(
        fold,
        # With medians filled in: one blank among all variables should not count against this rival.
        alarm_with_all_variables=result_of(unselected.best.candidate).alarm,
        alarm_by_size={rank.size: result_of(rank.candidate).raised for rank in path},
    )


def _comparable(
    result: AlarmResult, model: DetectionModel, training: Dataset, config: DetectionConfig
) -> Floats:
    """Log-odds as they are, and other scores in deviations of the normal rows'. Unjudged rows rank last."""
    score = result.score
    if not config.classifier.is_calibrated:
        sample = training.take(np.flatnonzero(~training.is_fault)[:_YARDSTICK_ROWS])
        usual = model.score(sample.values, sample.sequences).score
        score = (score - usual.mean()) / (usual.std() or 1)
    return np.where(result.answered, score, -UNBOUNDED)


def _window(data: Dataset, model: DetectionModel) -> Window:
    sample = model.corrections.applied_to(data.take(sample_rows(data.is_fault, _WINDOW_ROWS)))
    return fit_window(sample.values, sample.is_fault, model.pipeline.selected.tolist(), data.is_text)


def _without_results(
    data: Dataset, config: DetectionConfig, model: DetectionModel
) -> tuple[SecondAnswer | None, DetectionModel | None]:
    """If a chosen column looks like a result of the fault, train again without any that does."""
    suspects = results_of_faults(data.values, data.is_fault, data.is_text)
    staying = (*config.constraints.keep, *data.conditions)
    left_out = tuple(column for column in suspects if data.names[column] not in staying)
    if not np.isin(left_out, model.pipeline.selected).any():
        return None, None
    kept = ~np.isin(np.arange(len(data.names)), left_out)
    if (kept & model.pipeline.scaler.informative).sum() < config.constraints.min_variables:
        return SecondAnswer(left_out, ()), None
    second = train(data.with_columns(kept), config).model
    return SecondAnswer(left_out, tuple(np.flatnonzero(kept)[second.pipeline.selected].tolist())), second


def side_of(data: Dataset, kept: Bools) -> Dataset:
    """With faults there is no dynamic model, and a denoiser does better without a cold start."""
    return data.take(kept) if data.is_fault.any() else with_restarts(data, kept)


def _stand_ins(searched: Searched, is_text: Bools) -> list[StandIn]:
    space, winner = searched.selection.space, searched.objective.best.candidate
    correlation: Floats = np.nan_to_num(pearson(searched.selection.scaled)[0]) * np.outer(~is_text, ~is_text)
    found = []
    for chosen in (variable for variable in winner.variables if variable not in space.keep):
        strength = np.abs(correlation[chosen])
        others = [v for v in space.free if v not in winner.variables and strength[v] >= _STAND_IN_CORRELATION]
        for other in sorted(others, key=lambda v: -strength[v])[:_STAND_INS]:
            rank = with_stand_in(searched.objective, space, winner, chosen, other)
            found.append(StandIn(chosen, other, float(correlation[chosen, other]), rank.error))
    return found
