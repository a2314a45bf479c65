"""The wrapper search on one set of training rows, and the pipeline that a candidate stands for."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from faultbench.alarms.limits import false_alarm_limit, log_odds_limit
from faultbench.arrays import Bools, Floats, Ints, sample_rows
from faultbench.config.detection import DetectionConfig, FalseAlarm
from faultbench.config.search import VARIABLE_PRICE
from faultbench.data.dataset import Dataset
from faultbench.data.labels import UNSEEN
from faultbench.errors import InputError
from faultbench.evaluation.confounding import proxies
from faultbench.evaluation.rates import weighted_error
from faultbench.evaluation.splits import label_folds
from faultbench.features.chain import Chain
from faultbench.features.cleaning import without_outliers
from faultbench.features.scaling import Scaler
from faultbench.features.step import Stream
from faultbench.kinds.constraints import search_space
from faultbench.kinds.detection.grid import Grid, calibration_for, denoising_variants, describe, steps_for
from faultbench.kinds.detection.model import Pipeline
from faultbench.models.detector import UNBOUNDED
from faultbench.models.one_class.solvers.distances import FoldPlan
from faultbench.selection.brier import PENALTIES, WIDTHS, BrierScore
from faultbench.selection.objective import CrossValidation, Errors, Objective
from faultbench.selection.optimizers import SearchRecord, minimise
from faultbench.selection.space import Candidate
from faultbench.selection.weighted_error import WeightedError

# An evaluation costs the square of the rows, so on many `auto` explores with a sample of them.
_SUBSAMPLE_ABOVE, _SUBSAMPLE_ROWS, _SUBSAMPLE_FOLDS = 1000, 300, 5
_VARIABLES_A_BLANK = 10  # a blend of many variables can spare a tenth of them, or it would judge no row


@dataclass(frozen=True)
class Fitted:
    pipeline: Pipeline
    hyperparameters: dict[str, float]
    out_of_fold: tuple[Ints, Floats] | None = None  # the rows that a blend learnt from, and their log-odds


class Selection:
    """Scales and denoises once, for all candidates and all inner folds. A subclass brings the learner."""

    errors: Errors
    _rough: Errors | None = None
    _pairs: Callable[[], list[tuple[int, int]]] | None = None

    def __init__(self, data: Dataset, config: DetectionConfig, scaler: Scaler) -> None:
        self._data, self._config, self.scaler = data, config, scaler
        self.scaled = scaler.transform(data.values)
        self._rows = sample_rows(data.is_fault, config.optimizer.max_rows)
        self._fold_of = inner_folds(data.take(self._rows), config)
        tune = bool(config.denoise and config.denoise.tune)
        variants = denoising_variants(config.denoise, self.scaled, data.sequences, self._rows, tune)
        self._denoisers = [denoiser for denoiser, _ in variants]
        self._outputs = [output for _, output in variants]  # the sampled rows under each denoiser
        grid = (len(variants), *self._prepare())
        self.space = search_space(data, np.flatnonzero(scaler.informative), grid, config.constraints)

    def _prepare(self) -> tuple[int, int]:
        """Set `errors`, and return how many values C and s may take."""
        raise NotImplementedError

    def settings(self, candidate: Candidate) -> dict[str, float]:
        raise NotImplementedError

    def fit(self, candidate: Candidate) -> Fitted:
        raise NotImplementedError

    def objective(self) -> Objective:
        config = self._config
        return Objective(
            self.errors,
            len(self._data.names),
            config.weights.beta_for(len(self._data.names), self._price()),
            max_error=config.constraints.max_f1,
            early_stop=config.optimizer.early_stop,
            rough=self._rough,
            pairs=self._pairs,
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
        return self.settings(candidate) | describe(self._denoisers[candidate.setting[0]])

    def _inputs(self, candidate: Candidate) -> tuple[Ints, Chain, Floats]:
        """A candidate's columns, the steps that lead to its inputs, and those inputs for all rows."""
        selected = np.array(candidate.variables)
        steps = steps_for(self._denoisers[candidate.setting[0]], selected)
        return selected, steps, steps.transform(self.scaled, Stream(self._data.sequences))

    def _unjudged(self, rows: Ints) -> Callable[[Candidate], Bools] | None:
        """Which of these rows a candidate could not judge for their blanks. None if there are none."""
        missing = np.isnan(self._data.values[rows]).T & self.scaler.informative[:, None]

        def unjudged(candidate: Candidate) -> Bools:
            denoiser = self._denoisers[candidate.setting[0]]
            read = missing if denoiser and denoiser.mixes_columns else missing[list(candidate.variables)]
            return np.asarray(read.sum(axis=0) > self._blanks_allowed(candidate))

        return unjudged if missing.any() else None

    def _blanks_allowed(self, candidate: Candidate) -> int:
        return 0

    def _price(self) -> float:
        """The error that a variable must save, unless weights.beta is given."""
        return VARIABLE_PRICE


class CountedSelection(Selection):
    """Any detector or classifier by name, judged by the errors that it makes at its limit."""

    def __init__(self, data: Dataset, config: DetectionConfig) -> None:
        data = replace(data, values=without_outliers(data.values, data.is_fault))
        super().__init__(data, config, Scaler.fit(data.values, data.is_fault))

    def _prepare(self) -> tuple[int, int]:
        rows, config = self._rows, self._config
        plan = FoldPlan(self._data.is_fault[rows], self._fold_of)
        grid = Grid.to_search(config.classifier, plan.normals, min(plan.training_normals))
        self.grid = replace(grid, seed=config.seed)
        self.errors = self._errors_on(rows, self._outputs, plan, self.grid)
        if len(rows) > _SUBSAMPLE_ABOVE and config.optimizer.name in ("auto", "exact"):
            self._rough = self._rough_errors(rows, self._outputs, plan.normals)
        return len(self.grid.bounds), len(self.grid.widths)

    def settings(self, candidate: Candidate) -> dict[str, float]:
        return self.grid.values(candidate.setting[1], candidate.setting[2], len(candidate.variables))

    def fit(self, candidate: Candidate) -> Fitted:
        data, config, (selected, steps, rows) = self._data, self._config, self._inputs(candidate)
        detector = self.grid.detector(candidate.setting[1], candidate.setting[2], len(selected))
        result = calibration_for(config, True).fit(detector, rows, data.is_fault, inner_folds(data, config))
        pipeline = Pipeline(self.scaler, selected, steps, result.fit.scorer, result.limit)
        return Fitted(pipeline, self.hyperparameters(candidate) | result.fit.used)

    def _errors_on(self, rows: Ints, outputs: list[Floats], plan: FoldPlan, grid: Grid) -> CrossValidation:
        """`outputs` holds those rows under each amount of denoising."""
        detector, bound = cache(grid.detector), cache(grid.bound)
        warm_starts = self._config.classifier.learner.warm_starts
        # A sphere raises every C up to 1/n to 1/n, so those values share one answer.
        floor = 1 / max(plan.training_normals) if warm_starts else 0.0

        def identity(candidate: Candidate) -> Hashable:
            denoising, index, width = candidate.setting
            return candidate.variables, denoising, max(bound(index, width), floor), width

        return WeightedError(
            [plan.columns(output) for output in outputs],
            plan,
            lambda candidate: detector(*candidate.setting[1:], len(candidate.variables)),
            calibration_for(self._config, True),
            self._unjudged(rows[plan.order]),
            self._config.search_loss == "rank",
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


class CalibratedSelection(Selection):
    """The default: a search on the Brier score, and a blend whose log-odds are cut at ln(a1 / a2)."""

    errors: BrierScore

    def __init__(self, data: Dataset, config: DetectionConfig) -> None:
        # Outliers set no scale, but stay in the rows: blanked in one class only, they would mark the other.
        scaler = Scaler.fit(without_outliers(data.values, data.is_fault), data.is_fault)
        self._levels = np.array([len(data.levels.get(name, ())) for name in data.names])
        is_text = self._levels > 0  # their codes must pass unchanged
        mean, scale = np.where(is_text, 0, scaler.mean), np.where(is_text, 1, scaler.scale)
        median, frozen = np.where(is_text, UNSEEN, scaler.median), scaler.frozen & ~is_text
        super().__init__(data, config, replace(scaler, mean=mean, scale=scale, median=median, frozen=frozen))

    def _prepare(self) -> tuple[int, int]:
        rows, is_smooth = self._rows, self._config.search_loss == "brier"
        self.errors = errors = BrierScore(
            self._outputs,
            self._data.is_fault[rows],
            self._fold_of,
            self._levels,
            self._unjudged(rows),
            frozenset(proxies(self._data.values[rows], self._levels > 0)),
            None if is_smooth else self._weighted_error,
        )
        self._pairs = errors.pairs if is_smooth else None
        return len(PENALTIES), len(WIDTHS)

    def settings(self, candidate: Candidate) -> dict[str, float]:
        return self.errors.settings(candidate)

    def fit(self, candidate: Candidate) -> Fitted:
        is_fault, (selected, steps, inputs) = self._data.is_fault, self._inputs(candidate)
        rows, fold_of = self._rows, self._fold_of
        if unjudged := self._unjudged(rows):  # a filled-in median must not be learnt as a fault's signature
            kept = ~(unjudged(candidate) & is_fault[rows])
            if len(np.unique(fold_of[kept & is_fault[rows]])) > 1:
                rows, fold_of = rows[kept], fold_of[kept]
        offered = len(self.space.free) + len(self.space.keep)
        blend, unseen = self._config.classifier.learner.build({"seed": self._config.seed}).fit(
            inputs[rows], is_fault[rows], fold_of, self._levels[selected], offered
        )
        scores = np.zeros(len(inputs))
        if isinstance(self._config.classifier.limit, FalseAlarm):
            scores = blend.score(inputs)
        scores[rows] = unseen
        pipeline = Pipeline(
            self.scaler,
            selected,
            steps,
            blend,
            self._limit(scores, is_fault),
            blanks_allowed=self._blanks_allowed(candidate),
        )
        return Fitted(pipeline, self.hyperparameters(candidate), (rows, unseen))

    def _limit(self, log_odds: Floats, is_fault: Bools) -> float:
        if isinstance(rule := self._config.classifier.limit, FalseAlarm):
            return false_alarm_limit(log_odds[~is_fault], rule.false_alarm, UNBOUNDED)
        return log_odds_limit(*self._config.weights.normalised)

    def _weighted_error(self, log_odds: Floats, is_fault: Bools) -> float:
        alarm = log_odds > self._limit(log_odds, is_fault)
        return weighted_error(alarm, is_fault, *self._config.weights.normalised)

    def _blanks_allowed(self, candidate: Candidate) -> int:
        return len(candidate.variables) // _VARIABLES_A_BLANK

    def _price(self) -> float:
        if self._config.search_loss != "brier":
            return super()._price()
        offered = () if self._config.optimizer.name == "none" else self.space.free
        return self.errors.price(offered, self.space.settings)


def selection_for(data: Dataset, config: DetectionConfig) -> Selection:
    return (CalibratedSelection if config.classifier.is_calibrated else CountedSelection)(data, config)


def inner_folds(data: Dataset, config: DetectionConfig) -> np.ndarray:
    fold_of = label_folds(data, config.validation.folds, config.shuffle_seed)
    if fold_of is None:
        raise InputError(
            f"{data.source}: too few {'rows' if data.groups is None else 'groups'} of a class to "
            "cross-validate. The training rows need at least 2 that are normal and 2 with faults."
        )
    return fold_of
