"""The wrapper search on one set of training rows, and the pipeline that a candidate stands for."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, sample_rows
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.splits import label_folds
from faultbench.features.scaling import Scaler
from faultbench.features.step import Stream
from faultbench.kinds.constraints import search_space
from faultbench.kinds.detection.grid import Grid, calibration_for, denoising_variants, describe, steps_for
from faultbench.kinds.detection.model import Pipeline
from faultbench.models.one_class.solvers.distances import FoldPlan
from faultbench.selection.objective import CrossValidation, Objective
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate
from faultbench.selection.weighted_error import WeightedError

# An evaluation costs the square of the rows, so on many `auto` explores with a sample of them.
_SUBSAMPLE_ABOVE, _SUBSAMPLE_ROWS, _SUBSAMPLE_FOLDS = 1000, 300, 5


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    hyperparameters: dict[str, float]


class Selection:
    """Scales and denoises once, for all candidates and all inner folds."""

    def __init__(self, data: Dataset, config: DetectionConfig) -> None:
        self._data, self._config = data, config
        self.scaler = Scaler.fit(data.values, data.is_fault)
        self.scaled = self.scaler.transform(data.values)
        rows = sample_rows(data.is_fault, config.optimizer.max_rows)
        plan = FoldPlan(data.is_fault[rows], inner_folds(data.take(rows), config))
        tune = bool(config.denoise and config.denoise.tune)
        variants = denoising_variants(config.denoise, self.scaled, data.sequences, rows, tune)
        self._denoisers = [denoiser for denoiser, _ in variants]
        grid = Grid.to_search(config.classifier, plan.normals, min(plan.training_normals))
        self.grid = replace(grid, seed=config.seed)
        outputs = [output for _, output in variants]
        self.errors, self._rough = self._errors_on(rows, outputs, plan, self.grid), None
        if len(rows) > _SUBSAMPLE_ABOVE and config.optimizer.name in ("auto", "exact"):
            self._rough = self._rough_errors(rows, outputs, plan.normals)
        sizes = len(self._denoisers), len(self.grid.bounds), len(self.grid.widths)
        self.space = search_space(data, np.flatnonzero(self.scaler.informative), sizes, config.constraints)

    def objective(self) -> Objective:
        config, variables = self._config, len(self._data.names)
        return Objective(
            self.errors,
            variables,
            config.weights.beta_for(variables),
            max_error=config.constraints.max_f1,
            early_stop=config.optimizer.early_stop,
            rough=self._rough,
        )

    def search(self, objective: Objective, name: str | None = None, seed: int | None = None) -> SearchRecord:
        settings = self._config.optimizer
        return minimise(
            name or settings.name,
            objective,
            self.space,
            settings.plan,
            self._config.seed if seed is None else seed,
        )

    def hyperparameters(self, candidate: Candidate) -> dict[str, float]:
        denoising, bound, width = candidate.setting
        return self.grid.values(bound, width, len(candidate.variables)) | describe(self._denoisers[denoising])

    def fit(self, candidate: Candidate) -> Fitted:
        data, config, (denoising, bound, width) = self._data, self._config, candidate.setting
        denoiser, selected = self._denoisers[denoising], np.array(candidate.variables)
        steps = steps_for(denoiser, selected)
        rows = steps.transform(self.scaled, Stream(data.sequences))
        detector = self.grid.detector(bound, width, len(selected))
        result = calibration_for(config, True).fit(detector, rows, data.is_fault, inner_folds(data, config))
        pipeline = Pipeline(self.scaler, selected, steps, result.fit.scorer, result.limit)
        return Fitted(pipeline, self.hyperparameters(candidate) | result.fit.used)

    def _errors_on(self, rows: Ints, outputs: list[Floats], plan: FoldPlan, grid: Grid) -> CrossValidation:
        """`outputs` holds those rows under each amount of denoising."""
        missing = np.isnan(self._data.values[rows[plan.order]]).T & self.scaler.informative[:, None]
        detector, bound = cache(grid.detector), cache(grid.bound)
        warm_starts = self._config.classifier.learner.warm_starts
        # A sphere raises every C up to 1/n to 1/n, so those values share one answer.
        floor = 1 / max(plan.training_normals) if warm_starts else 0.0

        def identity(candidate: Candidate) -> Hashable:
            denoising, index, width = candidate.setting
            return candidate.variables, denoising, max(bound(index, width), floor), width

        def unjudged(candidate: Candidate) -> Bools:
            denoiser = self._denoisers[candidate.setting[0]]
            read = missing if denoiser and denoiser.mixes_columns else missing[list(candidate.variables)]
            return np.asarray(read.any(axis=0))

        return WeightedError(
            [plan.columns(output) for output in outputs],
            plan,
            lambda candidate: detector(*candidate.setting[1:], len(candidate.variables)),
            calibration_for(self._config, True),
            unjudged if missing[:, plan.normals :].any() else None,
        ).cross_validation(identity, warm_starts)

    def _rough_errors(self, rows: Ints, outputs: list[Floats], normals: int) -> CrossValidation | None:
        few = sample_rows(self._data.is_fault[rows], _SUBSAMPLE_ROWS)
        sample, config = self._data.take(rows[few]), self._config
        if (fold_of := label_folds(sample, _SUBSAMPLE_FOLDS, config.shuffle_seed)) is None:
            return None
        plan = FoldPlan(sample.is_fault, fold_of)
        # With fewer rows, C must grow for the same share of them to lie outside.
        grid = replace(self.grid, bounds=tuple(C * normals / plan.normals for C in self.grid.bounds))
        return self._errors_on(rows[few], [output[few] for output in outputs], plan, grid)


def inner_folds(data: Dataset, config: DetectionConfig) -> np.ndarray:
    fold_of = label_folds(data, config.validation.folds, config.shuffle_seed)
    if fold_of is None:
        raise InputError(
            f"{data.source}: too few {'rows' if data.groups is None else 'groups'} of a class to "
            "cross-validate. The training rows need at least 2 that are normal and 2 with faults."
        )
    return fold_of
