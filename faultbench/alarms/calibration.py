"""Fit a detector and set its limit."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from faultbench.alarms.limits import (
    cautious_limit,
    false_alarm_limit,
    own_limit,
    prediction_bound,
    weighted_limit,
)
from faultbench.arrays import Bools, Floats, Ints, sample_rows
from faultbench.features.windows import smooth
from faultbench.models.detector import Detector, Fit
from faultbench.models.one_class.solvers.distances import FoldPlan, out_of_fold

_SPANS = (2, 4, 8, 16)  # a longer average would delay every alarm, and hold it long after the fault
_ROWS_PER_SPAN = 50  # a limit needs this many independent stretches under it
_WORTHWHILE = 0.9  # doubling the span must bring the limit this much closer to the usual score


@dataclass(frozen=True)
class Calibrated:
    fit: Fit
    limit: float
    span: int = 1
    usual_score: float = 0.0


@dataclass(frozen=True)
class Calibration:
    """The detector is fitted on at most `max_rows` rows, and the limit comes from all of them."""

    rule: str | float  # "weighted", the name of the detector's own limit, or a false-alarm rate
    weights: tuple[float, float]  # a1 and a2, which add up to 1
    max_rows: int
    rescale: bool = True  # the rows were scaled by themselves, which a fold must undo to pass for new rows
    limit_rows: int = sys.maxsize  # without rescaling, a false-alarm limit comes from a sample of this size
    # A forest or a nearest neighbour knows its training rows by heart, so their scores could set no limit.
    weigh_unseen: bool = False

    def fit(
        self, detector: Detector, rows: Floats, is_fault: Bools, fold_of: Ints | None = None
    ) -> Calibrated:
        """For scaled rows x variables. Only a limit from unseen rows needs the folds."""
        fit, ceiling = self._fit(detector, rows, is_fault)
        if isinstance(self.rule, float):
            assert fold_of is not None
            unseen = self._out_of_fold_scores(detector, rows, is_fault, fold_of) - fit.offset
            return Calibrated(fit, false_alarm_limit(unseen, self.rule, ceiling))
        if self.rule == "weighted":
            role = np.where(is_fault, -1.0, 1.0)
            scores, (a1, a2) = fit.scorer.score(rows), self.weights
            if self.weigh_unseen:
                assert fold_of is not None
                scores = self._refitted_scores(detector, rows, is_fault, fold_of) - fit.offset
            limit = weighted_limit(scores, role, a1, a2, fit.band, ceiling)
            if a1 != a2 and fit.levels_off:
                limit = cautious_limit(scores, is_fault, a1, a2, limit, ceiling)
            return Calibrated(fit, limit)
        return Calibrated(fit, own_limit(fit.boundary, fit.band, ceiling))

    def fit_smoothed(
        self, detector: Detector, residuals: Floats, fold_of: Ints, span: int | None
    ) -> Calibrated:
        """For normal residuals in time order: also choose how far to smooth the score, unless told."""
        no_faults = np.zeros(len(residuals), bool)
        if not isinstance(self.rule, float):
            return self.fit(detector, residuals, no_faults, fold_of)
        fit, ceiling = self._fit(detector, residuals, no_faults)
        # A block was whitened by the others, so it is largest along the axes where they are least, which
        # a detector fitted on them would hold against it. Flipping columns ends that, and keeps rows white.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], residuals.shape[1])
        # Smoothing narrows the scores' spread but not a bias, so each fold must be fitted as the whole is.
        unseen = self._refitted_scores(detector, residuals, no_faults, fold_of, signs) - fit.offset
        usual, rate = float(unseen.mean()), self.rule

        def limit_at(span: int) -> float:
            smoothed = smooth(unseen - usual, span) + usual
            return max(
                false_alarm_limit(smoothed, rate, ceiling),
                own_limit(prediction_bound(smoothed, rate), 0.0, ceiling),
            )

        if span is None:
            span = 1
            for longer in (longer for longer in _SPANS if longer * _ROWS_PER_SPAN <= len(unseen) + 10):
                if limit_at(longer) - usual < _WORTHWHILE * (limit_at(span) - usual):
                    span = longer
        return Calibrated(fit, limit_at(span), span, usual)

    def _fit(self, detector: Detector, rows: Floats, is_fault: Bools) -> tuple[Fit, float]:
        sample = sample_rows(is_fault, self.max_rows) if len(rows) > self.max_rows else slice(None)
        fit = detector.fit(rows[sample], is_fault[sample])
        return fit, fit.ceiling(rows.shape[1])

    def _out_of_fold_scores(self, detector: Any, rows: Floats, is_fault: Bools, fold_of: Ints) -> Floats:
        """Each normal row's score from a fit that never saw it."""
        if self.rescale or len(rows) > self.max_rows or not hasattr(detector, "fold_scores"):
            return self._refitted_scores(detector, rows, is_fault, fold_of)[~is_fault]
        sample = sample_rows(is_fault, self.limit_rows)
        plan = FoldPlan(is_fault[sample], fold_of[sample])
        detector = _for_fewer_rows(detector, (~is_fault).sum() / plan.normals)
        return out_of_fold(detector.fold_scores(plan.columns(rows[sample]), plan), plan)[0][: plan.normals]

    def _refitted_scores(
        self, detector: Detector, rows: Floats, is_fault: Bools, fold_of: Ints, signs: Floats | float = 1.0
    ) -> Floats:
        unseen, whole = np.empty(len(rows)), min(len(rows), self.max_rows)
        for fold in np.unique(fold_of[fold_of >= 0]):
            held, train = fold_of == fold, np.flatnonzero(fold_of != fold)
            seen = _scaled_without(rows, ~is_fault, held) if self.rescale else rows
            train = train[sample_rows(is_fault[train], self.max_rows)]
            fit = _for_fewer_rows(detector, whole / len(train)).fit(seen[train], is_fault[train])
            unseen[held] = fit.scorer.score(seen[held] * signs) + fit.offset
        return unseen


def _for_fewer_rows(detector: Any, times_fewer: float) -> Detector:
    """C is a row's greatest weight, so it must grow for the same share of rows to lie outside."""
    return replace(detector, C=detector.C * times_fewer) if hasattr(detector, "C") else detector


def _scaled_without(rows: Floats, normal: Bools, held: Bools) -> Floats:
    """The rows as they would be had the scaling been fitted without the held ones."""
    everything, seen = rows[normal], rows[normal & ~held]
    deviation = seen.std(axis=0)
    stretch = np.divide(
        everything.std(axis=0), deviation, out=np.ones(len(deviation)), where=deviation > 1e-9
    )
    return (rows - seen.mean(axis=0)) * stretch + everything.mean(axis=0)
