"""Everything that a detection run found, gathered from its tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.alarms import Estimate, estimate
from faultbench.evaluation.correlation import correlated_groups
from faultbench.evaluation.curves import Curves
from faultbench.evaluation.rates import weighted_error
from faultbench.kinds.detection.runs import FoldRun, FullRun
from faultbench.kinds.held_out import HeldOutResults


@dataclass(frozen=True)
class Results(HeldOutResults):
    config: DetectionConfig
    full: FullRun
    folds: list[FoldRun]

    @cached_property
    def corrected(self) -> Dataset:
        """The rows as the saved model's detector sees them."""
        return self.full.model.corrections.applied_to(self.data)

    @property
    def constant_answer(self) -> float:
        """The error of always alarming or never alarming, whichever is less."""
        return min(self.config.weights.normalised)

    @cached_property
    def alarms(self) -> Bools:
        return self.of_folds("alarm")

    @cached_property
    def not_judged(self) -> float:
        """The share of rows that lack a value which the saved model needs."""
        return float(1 - self.full.model.pipeline.complete(self.corrected.values).mean())

    @cached_property
    def held_out(self) -> Estimate | None:
        if not self.folds:
            return None
        return self._estimate_of(self.alarms, self.of_folds("judged"))

    @property
    def is_a_choice(self) -> bool:
        """Whether a search chose the variables."""
        return bool(self.full.trade_off)

    @cached_property
    def signal(self) -> str | None:
        """A lopsided limit may alarm on every row, so log-odds are judged at even odds instead."""
        a1, a2 = self.config.weights.normalised
        if self.config.classifier.is_calibrated and a1 != a2 and self._scores is not None:
            return self._estimate_of(self._scores > 0, np.ones(len(self.data), bool)).signal
        return self.held_out.signal if self.held_out else None

    @cached_property
    def curves(self) -> Curves | None:
        return None if self._scores is None else Curves.of(self._scores, self.data.is_fault)

    @cached_property
    def _scores(self) -> Floats | None:
        scores = [fold.score for fold in self.folds if fold.score is not None]
        return self.pooled(scores) if scores else None

    @cached_property
    def same_variables(self) -> float | None:
        """The share of outer folds that chose just the saved model's variables."""
        same = [np.array_equal(fold.selected, self.full.selected) for fold in self.folds]
        return float(np.mean(same)) if self.stability else None

    @cached_property
    def without_results(self) -> Estimate | None:
        return self._estimate([fold.alarm_without_results for fold in self.folds])

    @cached_property
    def rule(self) -> dict[str, Any] | None:
        """The process window. Each outer fold made its own, and those give its held-out figures."""
        data, window = self.data, self.full.window
        if not window or not window.boxes or self.signal == "none":
            return None
        labels = set() if data.labels is None else set(data.labels[data.is_fault].tolist())
        label = labels.pop() if len(labels) == 1 else ""
        rule: dict[str, Any] = dict.fromkeys(("held_out_error", "fault_rate_inside", "fault_rate_outside"))
        if by_fold := [fold.alarm_by_window for fold in self.folds if fold.alarm_by_window is not None]:
            inside = self.pooled(by_fold)
            rule["held_out_error"] = weighted_error(inside, data.is_fault)
            for key, rows in (("fault_rate_inside", inside), ("fault_rate_outside", ~inside)):
                rule[key] = float(data.is_fault[rows].mean()) if rows.any() else None
        is_a_word = label.isalpha() and len(label) > 1 and label.lower() not in ("yes", "no", "true", "false")
        text = f"{label if is_a_word else 'fault'} when {window.text(data.names, data.levels)}"
        if terms := self.full.model.corrections.terms(data, window.columns):
            text += f", with {terms}"
        return {"text": text, **rule}

    @cached_property
    def all_variables(self) -> Estimate | None:
        return self._estimate([fold.alarm_with_all_variables for fold in self.folds])

    @cached_property
    def guard_alone(self) -> Estimate | None:
        return self._estimate([fold.novel for fold in self.folds]) if self.full.model.guard else None

    def held_out_at(self, size: int) -> Estimate | None:
        return self._estimate([fold.alarm_by_size.get(size) for fold in self.folds])

    @cached_property
    def groups(self) -> list[list[str]]:
        numbers = self.data.with_columns(~self.data.is_text)
        return correlated_groups(numbers.values, numbers.names) if numbers.names else []

    @cached_property
    def detection_by_label(self) -> dict[str, float]:
        """The held-out share of each fault label's rows that alarm."""
        if not self.folds or self.data.labels is None:
            return {}
        labels, codes = np.unique(self.data.labels[self.data.is_fault], return_inverse=True)
        shares = np.bincount(codes, self.alarms[self.data.is_fault]) / np.bincount(codes)
        return dict(zip(labels.tolist(), shares.tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        full, record = self.full, self.full.record
        bound = record.lower_bound if record else None
        return super().summary() | {
            "variables_read": list(full.model.required),
            "not_judged": self.not_judged,
            "limit": full.model.pipeline.limit,
            "alarm": {"k": full.model.rule.k, "n": full.model.rule.n},
            "held_out": self.held_out_summary(),
            "certified": bool(record and record.certified),
            "gap": None if record is None or bound is None else record.objective - bound,
            "search": record
            and {
                "optimizer": self.config.optimizer.name,
                "loss": self.config.search_loss,
                "beta": record.beta,
                "evaluations": record.evaluations,
                "unique_evaluations": record.unique_evaluations,
                "lower_bound": bound,
                "meets_max_f1": record.feasible,
                "rows": min(len(self.data), self.config.optimizer.max_rows),
            },
            "rule": self.rule,
            "without_results": self._without_results_summary(),
            "stability": self.stability,
            "correlated_groups": self.groups,
        }

    def held_out_summary(self) -> dict[str, Any] | None:
        if self.held_out is None:
            return None
        return self.held_out.summary() | {
            "signal": self.signal,
            "roc_auc": self.curves and self.curves.roc_auc,
            "average_precision": self.curves and self.curves.average_precision,
            "same_variables": self.same_variables,
            "constant_answer": self.held_out.error and self.constant_answer,
            "all_variables": self.all_variables and self.all_variables.summary(),
            "guard_false_alarm_rate": self.guard_alone and self.guard_alone.false_alarms.value,
            "detection_by_label": self.detection_by_label,
            "folds": len(self.folds),
        }

    def _without_results_summary(self) -> dict[str, Any] | None:
        if not (second := self.full.without_results):
            return None
        error = self.without_results.error if self.without_results and second.selected else None
        return {
            "left_out": self.names(second.left_out),
            "selected_variables": self.names(second.selected),
            "held_out_error": error and error.value,
        }

    def _estimate(self, by_fold: list[Any]) -> Estimate | None:
        if not by_fold or any(alarms is None for alarms in by_fold):
            return None
        return self._estimate_of(self.pooled(by_fold), np.ones(len(self.data), bool))

    def _estimate_of(self, alarm: Bools, judged: Bools) -> Estimate:
        return estimate(alarm, judged, self.data.is_fault, self.data.groups, self.config.weights.normalised)
