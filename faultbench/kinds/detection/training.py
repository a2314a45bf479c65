"""The whole procedure on one set of training rows, run on all rows and without each outer fold."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from faultbench.alarms.guard import Guard
from faultbench.alarms.result import AlarmResult, AlarmRule
from faultbench.alarms.sensors import stuck_after
from faultbench.arrays import Bools, Floats, sample_rows, starts_of
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.confounding import results_of_faults
from faultbench.evaluation.correlation import pearson
from faultbench.evaluation.splits import with_restarts
from faultbench.features.autoregression import Autoregression
from faultbench.features.cleaning import look_like_codes, without_outliers
from faultbench.features.corrections import Corrections
from faultbench.features.step import Stream
from faultbench.features.timing import Timing
from faultbench.kinds.detection.model import DetectionModel, Pipeline
from faultbench.kinds.detection.selection import Fitted, Selection, selection_for
from faultbench.kinds.detection.unlabelled import fit_unlabelled
from faultbench.kinds.held_out import Fold, Trained
from faultbench.models.detector import UNBOUNDED
from faultbench.models.two_class.window import Window, fit_window
from faultbench.selection.brier import load_loops
from faultbench.selection.local import best_by_size, with_stand_in
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import SearchRecord
from faultbench.selection.space import Candidate
from faultbench.selection.weighted_error import load_solver

_STAND_INS, _STAND_IN_CORRELATION = 6, 0.5
_WINDOW_ROWS, _YARDSTICK_ROWS = 10_000, 500


@dataclass(frozen=True)
class Searched:
    selection: Selection
    objective: Objective
    record: SearchRecord


@dataclass(frozen=True)
class Training:
    model: DetectionModel
    hyperparameters: dict[str, float]
    seconds: dict[str, float]
    searched: Searched | None = None  # None when there are no faults to search by


def train(data: Dataset, config: DetectionConfig) -> Training:
    # A fresh worker would otherwise count the loading as search time.
    (load_loops if config.classifier.is_calibrated and data.is_fault.any() else load_solver)()
    started = time.perf_counter()
    corrections = Corrections.fit(data)
    if not data.is_fault.any():
        corrected = corrections.apply(data.values)
        fitted, inputs = fit_unlabelled(
            replace(data, values=without_outliers(corrected, data.is_fault)), config
        )
        model = _with_guard(fitted, data, corrections, config, inputs if fitted.pipeline.is_dynamic else None)
        return Training(
            model, fitted.hyperparameters, {"search_s": 0.0, "fit_s": time.perf_counter() - started}
        )
    selection = selection_for(corrections.applied_to(data), config)
    objective = selection.objective()
    prepared = time.perf_counter()
    record = selection.search(objective)
    found = time.perf_counter()
    fitted = selection.fit(objective.best.candidate)
    model = _with_guard(fitted, data, corrections, config)
    seconds = {
        "prepare_s": prepared - started,
        "search_s": found - prepared,
        "fit_s": time.perf_counter() - found,
    }
    return Training(model, fitted.hyperparameters, seconds, Searched(selection, objective, record))


def _with_guard(
    fitted: Fitted,
    data: Dataset,
    corrections: Corrections,
    config: DetectionConfig,
    residuals: Floats | None = None,
) -> DetectionModel:
    pipeline, normal, rule = fitted.pipeline, ~data.is_fault, AlarmRule(config.alarm.k, config.alarm.n)
    model = DetectionModel(data.names, pipeline, None, rule, levels=data.levels, corrections=corrections)
    scaled = pipeline.scaler.transform(without_outliers(corrections.apply(data.values), data.is_fault))
    if not config.alarm.guard or not len(model.guarded):
        guard = None
    elif residuals is not None:
        guard = Guard.for_residuals(residuals)
    elif config.classifier.learner.baseline and not data.is_fault.any():
        # T^2 and SPE already watch every column that moves, and this baseline must stay the one users know.
        guard = Guard.for_frozen_columns()
    else:
        guard = Guard.for_rows(scaled[np.ix_(normal, model.guarded)])
        if config.classifier.is_calibrated and data.is_fault.any():
            shown = np.where(look_like_codes(data.values[normal]), np.nan, data.values[normal])
            shown = corrections.apply(shown)
            a1, a2 = config.weights.normalised
            caution = max(a1 / max(a2, 0.01), 1) ** 0.5
            guard = guard.tolerating(pipeline.scaler.transform(shown)[:, model.guarded], caution)
    if guard and data.ordered:
        may_rest = data.is_text | np.isin(data.names, data.conditions)
        guard = replace(guard, stuck_after=np.where(may_rest, 0, stuck_after(data.values, data.sequences)))
    explainer = _explainer(pipeline, scaled, data) if config.classifier.learner.weighs_correlations else None
    timing = Timing.fit(data.time, starts_of(data.sequences, len(data))) if pipeline.is_dynamic else None
    return replace(model, guard=guard, explainer=explainer, timing=timing)


def _explainer(pipeline: Pipeline, scaled: np.ndarray, data: Dataset) -> Autoregression | None:
    if pipeline.is_dynamic:
        return None
    inputs = pipeline.steps.transform(scaled, Stream(data.sequences))[~data.is_fault]
    return Autoregression.fit(inputs, np.zeros(len(inputs), np.int64), range(1))[0]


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
    fold = FoldRun(
        selected=trained.model.pipeline.selected,
        alarm=verdicts.raised,
        novel=verdicts.novel,
        judged=verdicts.answered,
        alarm_with_all_variables=everything,
        alarm_by_size=by_size,
        score=_comparable(verdicts, trained.model, training, config) if trained.searched else None,
    )
    if brief or not trained.searched:
        return fold
    second, model = _without_results(training, config, trained.model)
    alarm = verdicts.raised
    if second and model:
        alarm = model.score(np.delete(test.values, second.left_out, axis=1), test.sequences).raised
    flags = _window(training, trained.model).flags(trained.model.corrections.apply(test.values))
    return replace(fold, alarm_by_window=flags, alarm_without_results=alarm)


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
