"""The wrapper search on one set of training rows, and the pipeline that a candidate stands for."""

from dataclasses import dataclass

import numpy as np

from faultbench.config.detection import DetectionConfig
from faultbench.datasets.dataset import Dataset
from faultbench.detection.calibration import Calibration
from faultbench.detection.cross_validation import CrossValidation, Gaps
from faultbench.detection.grid import Grid
from faultbench.detection.pipeline import Pipeline
from faultbench.detection.variants import denoising_variants, describe
from faultbench.detectors.base import FoldPlan
from faultbench.errors import InputError
from faultbench.evaluation.folds import label_folds
from faultbench.evaluation.sampling import sample_rows
from faultbench.evaluation.subsets import search_space
from faultbench.preprocess.scaling import Scaler
from faultbench.search.objective import Objective
from faultbench.search.optimizers import SearchRecord, minimise
from faultbench.search.space import Candidate


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    hyperparameters: dict[str, float]


class Selection:
    """Scales and denoises once, for all candidates and all inner folds."""

    def __init__(self, data: Dataset, config: DetectionConfig) -> None:
        self._data, self._config = data, config
        self.scaler = Scaler.fit(data.values, data.is_fault)
        self.scaled = self.scaler.apply(data.values)
        rows = sample_rows(data.is_fault, config.optimizer.max_rows)
        plan = FoldPlan(data.is_fault[rows], inner_folds(data.take(rows), config))
        tune = bool(config.denoise and config.denoise.tune)
        variants = denoising_variants(config.denoise, self.scaled, data.sequences, rows, tune)
        self._denoisers = [denoiser for denoiser, _ in variants]
        self.grid = Grid.to_search(config.classifier, plan.normals, min(plan.training_normals))
        columns = [plan.columns(output) for _, output in variants]
        missing = np.isnan(data.values[rows[plan.order]]).T & self.scaler.informative[:, None]
        reads_all = [bool(denoiser and denoiser.mixes_columns) for denoiser in self._denoisers]
        gaps = Gaps(missing if missing[:, plan.normals :].any() else None, reads_all)
        self.errors = CrossValidation(columns, plan, self.grid, config.limit_rule(True), config.weights, gaps)
        sizes = len(self._denoisers), len(self.grid.bounds), len(self.grid.widths)
        self.space = search_space(data, np.flatnonzero(self.scaler.informative), sizes, config.constraints)

    def objective(self) -> Objective:
        config, variables = self._config, len(self._data.names)
        return Objective(
            self.errors,
            variables,
            config.weights.beta_for(variables),
            max_f1=config.constraints.max_f1,
            early_stop=config.optimizer.early_stop,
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
        rows = denoiser.apply(self.scaled, data.sequences, selected) if denoiser else self.scaled[:, selected]
        calibration = Calibration(config.limit_rule(True), config.weights, config.optimizer.max_rows)
        detector = self.grid.detector(bound, width, len(selected))
        result = calibration.fit(detector, rows, data.is_fault, inner_folds(data, config))
        pipeline = Pipeline(self.scaler, denoiser, selected, result.fit.scorer, result.limit)
        return Fitted(pipeline, self.hyperparameters(candidate) | result.fit.used)


def inner_folds(data: Dataset, config: DetectionConfig) -> np.ndarray:
    fold_of = label_folds(data, config.validation.folds, config.shuffle_seed)
    if fold_of is None:
        raise InputError(
            f"{data.source}: too few {'rows' if data.groups is None else 'groups'} of a class to "
            "cross-validate. The training rows need at least 2 that are normal and 2 with faults."
        )
    return fold_of
