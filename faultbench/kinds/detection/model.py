"""A detection model: corrections, the pipeline, the guard and the alarm rule, on named columns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from faultbench.alarms.guard import Guard
from faultbench.alarms.result import MAX_MEMORY, AlarmResult, AlarmRule
from faultbench.arrays import Bools, Floats, Ints, columns_of, complete_rows
from faultbench.features.autoregression import Autoregression
from faultbench.features.chain import Chain, step_in
from faultbench.features.corrections import Corrections
from faultbench.features.scaling import Scaler
from faultbench.features.step import Stream, variables_as_sources
from faultbench.features.timing import Timing
from faultbench.features.windows import memory_of, smooth
from faultbench.models.probabilities import Scorer
from faultbench.models.two_class.scorers import Blend


@dataclass(frozen=True)
class Pipeline:
    """Scale, then the steps, then score, smooth and compare with the limit."""

    scaler: Scaler
    selected: Ints
    steps: Chain  # from all scaled columns to one input of the detector for each selected variable
    scorer: Scorer
    limit: float
    span: int = 1  # of the score's EWMA
    usual_score: float = 0.0  # where that average starts
    blanks_allowed: int = 0  # a row may lack so many of the columns that are read, and still be judged

    @cached_property
    def reads(self) -> Ints:
        """The columns that the score depends on. One that never moved is scaled to 0, whatever it holds."""
        sources = self.steps.sources(variables_as_sources(("",) * len(self.scaler.mean)))
        read = np.array(sorted(set().union(*{source.reads for source in sources})))
        return np.union1d(read[self.scaler.informative[read]], self.selected)

    @property
    def memory(self) -> int:
        """How many earlier rows a row's score depends on."""
        return self.steps.memory + memory_of(self.span)

    @property
    def is_dynamic(self) -> bool:
        return step_in(self.steps, Autoregression) is not None

    def complete(self, values: Floats) -> Bools:
        """The rows that can be judged."""
        if not self.blanks_allowed:
            return complete_rows(values, self.reads)
        return np.asarray(np.isnan(columns_of(values, self.reads)).sum(axis=1) <= self.blanks_allowed)

    def score(self, inputs: Floats, complete: Bools, sequences: Ints | None) -> Floats:
        scores = self.scorer.score(inputs)
        if self.span == 1:
            return scores
        # A row with a hole must not raise an alarm on the rows after it.
        return (
            smooth(np.where(complete, scores - self.usual_score, 0), self.span, sequences) + self.usual_score
        )


@dataclass(frozen=True)
class DetectionModel:
    names: tuple[str, ...]
    pipeline: Pipeline
    guard: Guard | None
    rule: AlarmRule = field(default_factory=AlarmRule)
    # Whitens the inputs of a detector that weighs correlations, so that a cause weighs them too.
    explainer: Autoregression | None = None
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the variables that are text
    timing: Timing | None = None  # with dynamics, which start afresh at a row that is not one step on
    corrections: Corrections = field(default_factory=Corrections)
    labels: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[int, ...]] = ()
    has_normal: ClassVar[bool] = True

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.names[column] for column in np.union1d(self.pipeline.reads, self.corrections.reads))

    @property
    def memory(self) -> int:
        return max(self.pipeline.memory, self.guard.memory if self.guard else 0) + self.rule.n - 1

    @cached_property
    def guarded(self) -> Ints:
        """The columns that the guard of a static model watches: the numbers that moved in training."""
        return np.flatnonzero(self.pipeline.scaler.informative & [n not in self.levels for n in self.names])

    def check(self) -> None:
        """Raise ValueError unless the parts fit together, as those of a damaged file may not."""
        if (
            not 0 <= self.memory <= MAX_MEMORY
            or not 1 <= self.rule.k <= self.rule.n
            or self.pipeline.span < 1
        ):
            raise ValueError("its windows are out of range")
        verdicts = self.score(np.stack([self.pipeline.scaler.median, self.pipeline.scaler.median + 1e9]))
        if not self.required or not np.isfinite([*verdicts.score, verdicts.limit]).all():
            raise ValueError("it gives no scores")
        if len(self.names) != len(self.pipeline.scaler.mean):
            raise ValueError("its names do not match its columns")

    def score(self, values: Floats, sequences: Ints | None = None) -> AlarmResult:
        stuck = self.guard.stuck(values, sequences) if self.guard else None
        pipeline, values = self.pipeline, self.corrections.apply(values)
        complete = pipeline.complete(values)
        scaled = pipeline.scaler.transform(values)
        inputs = pipeline.steps.transform(scaled, Stream(sequences, complete))
        score = pipeline.score(inputs, complete, sequences)
        detected = score > pipeline.limit
        blame = np.zeros(values.shape)
        if self.guard:
            guarding = self._guard(self.guard, values, scaled, inputs, complete, stuck, blame)
        else:
            guarding = np.zeros(len(values), bool)
        if self.rule.n > 1:  # a row with a hole casts no vote on the rows after it
            detected &= complete
        alarm = self.rule.apply(detected | guarding, sequences)
        by_detector = self.rule.apply(detected, sequences)
        shares = blame[alarm]
        # Rows that the rule holds in alarm have no flag of their own; the detector explains those too.
        if (explained := alarm & (detected | ~guarding)).any():
            parts = self._explain(inputs, complete, sequences, explained)
            shares[explained[alarm]] = 0
            shares[np.ix_(explained[alarm], pipeline.selected)] = parts
        shares /= shares.sum(axis=1, keepdims=True) + np.finfo(float).tiny
        # What the guard saw in the cells that are there stands, whatever the others held.
        return AlarmResult(
            score,
            pipeline.limit,
            complete,
            alarm,
            alarm & (~by_detector | (~complete & guarding)),
            shares,
            stuck=None if stuck is None else np.asarray(stuck.any(axis=1)),
        )

    def _explain(self, inputs: Floats, complete: Bools, sequences: Ints | None, rows: Bools) -> Floats:
        if isinstance(self.pipeline.scorer, Blend):
            return self.pipeline.scorer.causes(inputs[rows])
        squares = (self.explainer.residuals(inputs) if self.explainer else inputs) ** 2 + 1e-12
        return smooth(squares * complete[:, None], self.pipeline.span, sequences)[rows]

    def _guard(
        self,
        guard: Guard,
        values: Floats,
        scaled: Floats,
        inputs: Floats,
        complete: Bools,
        stuck: Bools | None,
        blame: Floats,
    ) -> Bools:
        """Where the guard fires. Its causes go into `blame`."""
        scaler = self.pipeline.scaler
        if self.pipeline.is_dynamic:
            watched, rows, whole = (
                self.pipeline.selected,
                inputs if complete.all() else inputs * complete[:, None],
                complete,
            )
        else:
            watched = self.guarded
            rows, whole = columns_of(scaled, watched), complete_rows(values, watched)
        fires, parts = guard.contributions(rows, whole)
        blame[np.ix_(fires, watched)] = parts
        broken = stuck
        if scaler.frozen.any():
            broken = np.zeros(values.shape, bool) if stuck is None else stuck.copy()
            broken[:, scaler.frozen] = scaler.thawed(values)
        if broken is not None:
            at_fault = broken.any(axis=1)
            blame[at_fault] = broken[at_fault]
            fires |= at_fault
        return fires
