"""The detection experiment: its tasks, and the outcome that their results add up to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.correlation import correlate
from faultbench.evaluation.splits import outer_folds
from faultbench.kinds.detection.answer import caution
from faultbench.kinds.detection.checks import checked
from faultbench.kinds.detection.report import build_report
from faultbench.kinds.detection.results import Results
from faultbench.kinds.detection.runs import score_fold, side_of, train_on_all
from faultbench.kinds.experiment import Outcome, Task, Trial
from faultbench.kinds.held_out import HeldOutExperiment, tests_of
from faultbench.selection import brier, weighted_error

CORRELATIONS = "correlations"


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
