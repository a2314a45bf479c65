"""The detection experiment: whether it can run, its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from faultbench.arrays import stretches
from faultbench.config.detection import DetectionConfig, Dynamics
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.correlation import correlate
from faultbench.evaluation.splits import notes_on_blocks, outer_folds
from faultbench.features.cleaning import look_like_codes, outlier_notes, outliers
from faultbench.features.corrections import Compass
from faultbench.kinds.constraints import with_constraints_settled
from faultbench.kinds.detection.answer import caution
from faultbench.kinds.detection.grid import usable_level
from faultbench.kinds.detection.report import build_report
from faultbench.kinds.detection.results import Results
from faultbench.kinds.detection.training import score_fold, side_of, train_on_all
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.held_out import HeldOutExperiment, tests_of
from faultbench.models.registry import CLASSIFIER
from faultbench.selection import brier, weighted_error
from faultbench.wording import counted, listed

CORRELATIONS = "correlations"
_LEAST_NORMAL, _LEAST_UNLABELLED = 4, 20


class DetectionExperiment(HeldOutExperiment):
    train, score, take = staticmethod(train_on_all), staticmethod(score_fold), staticmethod(side_of)

    def __init__(self, config: DetectionConfig, data: Dataset, brief: bool = False) -> None:
        (config, data), tests = checked(config, data), []
        if folds := config.validation.outer_folds:
            if (fold_of := outer_folds(data, folds, config.shuffle_seed)) is None:
                unit = "rows" if data.groups is None else "groups"
                raise InputError(
                    f"{data.source}: too few {unit} for a held-out estimate, which needs 3 {unit} of "
                    "each class, 2 in every training side. Add data, or set validation.outer_folds to 0."
                )
            tests = tests_of(fold_of)
        if brief and not data.is_fault.any():
            raise InputError(f"{data.source} has no fault rows, so there is no error to compare methods by.")
        super().__init__(config, data, tests, brief)
        self._numbers = data.with_columns(~data.is_text) if data.levels else data
        self.use_threads = not config.classifier.learner.holds_gil

    def prepare(self, announce: Callable[[str], None]) -> None:
        (brier if self.config.classifier.is_calibrated else weighted_error).warm_up(announce)

    def tasks(self) -> list[Task]:
        correlations = [] if self.brief else [Task(CORRELATIONS, correlate, (self._numbers.values,))]
        return [*super().tasks(), *correlations]

    def summarise(self, done: Mapping[str, Any]) -> Outcome:
        results = Results(*self.gathered(done, self.rows))
        report = build_report(results, done[CORRELATIONS].table(self._numbers.names))
        return Outcome(results.summary(), report, results.full.model, caution(results))

    def trial(self, done: Mapping[str, Any]) -> Trial:
        results = Results(*self.gathered(done, self.rows))
        error = results.held_out.error if results.held_out else None
        trial = results.trial(error.value if error else None, results.full.seconds["search_s"])
        derived = ("r", "t2_limit", "spe_limit", *(() if self.config.denoise else ("denoise_level",)))
        chosen = {name: value for name, value in trial.hyperparameters.items() if name not in derived}
        chosen["C"] = chosen.pop("C_used", chosen.get("C"))  # a C below 1/n is raised to that
        return replace(
            trial,
            hyperparameters={name: value for name, value in chosen.items() if value is not None},
            loss=f"{trial.loss}, {self.config.search_loss}",
            rates=results.held_out_summary() or {},
        )


def checked(config: DetectionConfig, data: Dataset) -> tuple[DetectionConfig, Dataset]:
    """The config with its data-dependent defaults, and the data with its order settled and notes added."""
    _require_classes(config, data)
    is_default = config.learns_normal(bool(data.is_fault.any()))
    if config.classifier.is_calibrated and not data.is_fault.any() and not is_default:
        config = config.model_copy(
            update={"classifier": config.classifier.model_copy(update={"name": "svdd"})}
        )
    if data.levels and (config.denoise or not config.classifier.is_calibrated or not data.is_fault.any()):
        data = _without_text(data)
    notes = list(data.notes)
    if data.is_fault.any():
        if config.dynamics is True or isinstance(config.dynamics, Dynamics):
            raise InputError(
                "dynamics is for training on normal rows alone, and the data has faults. Leave it out."
            )
    else:
        _require_no_search(config, data)
        if data.labels is not None:
            notes.append("Every row is normal, so there is no search, and misses cannot be measured.")
    if not is_default:
        if set(data.names) <= set(data.conditions):
            raise InputError(
                f"{data.source} has no variable but dataset.conditions, so there is nothing to watch."
            )
        noted = Compass.fit(data).apply(data.values)
        if config.classifier.is_calibrated:  # it and its guard learn that outliers are normal, bar codes
            noted = np.where((look_like_codes(noted) & outliers(noted, data.is_fault)).any(axis=0), noted, 0)
        notes += outlier_notes(noted, data.is_fault, data.names)
    ordered = data.ordered or (config.dataset.ordered is None and config.dataset.faults_from_row is not None)
    if not ordered and (config.denoise or config.dynamics):
        _require_possible_order(config, data)
        notes.append("The rows are taken to be in time order. Say so with dataset.ordered: true.")
        ordered = True
    if config.denoise and (level := usable_level(config.denoise, len(data))) < config.denoise.level:
        if level == 0:
            raise InputError(
                f"denoise: {len(data)} rows are too few for {config.denoise.wavelet}. Use a shorter wavelet, "
                "such as haar, or leave denoise out."
            )
        notes.append(f"denoise.level is capped at {level}, the deepest that {len(data):,} rows support.")
    if len(data) > (most := config.optimizer.max_rows) and not is_default:
        notes.append(
            f"The detector learns from a sample of {most:,} of the {len(data):,} rows "
            "(optimizer.max_rows). Scaling, the limit and the held-out estimate use all of them."
        )
    data = replace(data, ordered=ordered)
    if config.validation.outer_folds:
        notes += notes_on_blocks(data, config.validation.shuffle)
    data = replace(data, notes=tuple(notes))
    return _with_defaults(with_constraints_settled(config, data), data), data


def _without_text(data: Dataset) -> Dataset:
    needs, data = "faults, classifier: auto and no denoise", data.with_numbered_levels_as_numbers()
    if not data.levels:
        return data
    if data.is_text.all():
        raise InputError(f"{data.source} has only text columns, and using those needs {needs}.")
    note = f"Not used as variables, as text needs {needs}: {listed(data.levels, 8)}."
    return replace(data.with_columns(~data.is_text), notes=(*data.notes, note))


def _require_classes(config: DetectionConfig, data: Dataset) -> None:
    spec, faults = config.dataset, int(data.is_fault.sum())
    if data.labels is not None and not faults and spec.normal is None and len(np.unique(data.labels)) > 1:
        raise InputError(
            f"{data.source}: dataset.normal must say which label is normal. "
            f"The labels are {listed(np.unique(data.labels).tolist(), 12)}."
        )
    normal, least = len(data) - faults, _LEAST_NORMAL if faults else _LEAST_UNLABELLED
    if normal < least:
        raise InputError(
            f"{data.source} has {counted(normal, 'normal row')}; training needs at least {least}."
        )
    if faults and faults < (3 if config.validation.outer_folds else 2):
        raise InputError(
            f"{data.source} has only {counted(faults, 'fault row')}. A search needs 2, and its held-out "
            "estimate 3. Add faults, or train on the normal rows alone, with no dataset.label."
        )


def _require_no_search(config: DetectionConfig, data: Dataset) -> None:
    asked = {
        f"optimizer: {config.optimizer.name}": config.optimizer.name not in ("auto", "none"),
        f"classifier: {config.classifier.name}": config.classifier.learner.task == CLASSIFIER,
        "classifier.limit: weighted": config.classifier.limit == "weighted",
        "constraints": config.constraints.need_a_search,
    }
    for key in (key for key, given in asked.items() if given):
        raise InputError(
            f"{key} needs fault rows, and {data.source} has none. Give dataset.label and dataset.normal, "
            "or leave it out to train on normal rows with all variables."
        )


def _require_possible_order(config: DetectionConfig, data: Dataset) -> None:
    step = "denoise" if config.denoise else "dynamics"
    if config.dataset.ordered is False:
        raise InputError(f"{step} needs rows in time order, but dataset.ordered is false. Leave {step} out.")
    if data.labels is not None and 1 < len(np.unique(data.labels)) == len(stretches(data.labels, len(data))):
        raise InputError(
            f"{step} needs rows in time order, but {data.source} is sorted by label and has no time column. "
            f"Leave {step} out, name dataset.time, or if that is the true order, say dataset.ordered: true."
        )


def _with_defaults(config: DetectionConfig, data: Dataset) -> DetectionConfig:
    faults = bool(data.is_fault.any())
    kernel = config.classifier.kernel or (
        "linear"
        if not faults and config.dynamics_for(data.ordered) and not config.learns_normal(faults)
        else "rbf"
    )
    classifier = config.classifier.model_copy(update={"kernel": kernel, "limit": config.limit_rule(faults)})
    return config.model_copy(update={"classifier": classifier})
