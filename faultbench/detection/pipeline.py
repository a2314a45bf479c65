"""A fitted pipeline: scale -> denoise -> select -> model the dynamics -> score -> smooth -> limit."""

from dataclasses import dataclass

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, columns_of
from faultbench.detectors.scorers import Scorer
from faultbench.preprocess.denoising import Denoiser
from faultbench.preprocess.dynamics import Dynamics, history_of
from faultbench.preprocess.scaling import Scaler
from faultbench.preprocess.smoothing import memory_of, smooth


@dataclass(frozen=True)
class Pipeline:
    scaler: Scaler
    denoiser: Denoiser | None
    selected: Ints
    scorer: Scorer
    limit: float
    dynamics: Dynamics | None = None
    span: int = 1  # of the score's exponential average
    usual_score: float = 0.0  # where that average starts

    @property
    def reads(self) -> Ints:
        """The columns that the score depends on."""
        if self.denoiser and self.denoiser.mixes_columns:
            return np.flatnonzero(self.scaler.informative)
        return self.selected

    @property
    def memory(self) -> int:
        """How many earlier rows a row's score depends on."""
        filters = self.denoiser.memory if self.denoiser else 0
        return filters + (self.dynamics.lags if self.dynamics else 0) + memory_of(self.span)

    def inputs(self, scaled: Floats, complete: Bools, sequences: Ints | None) -> Floats:
        """What the detector sees."""
        if self.denoiser:
            rows = self.denoiser.apply(scaled, sequences, self.selected)
        else:
            rows = columns_of(scaled, self.selected)
        return self.dynamics.residuals(rows, history_of(complete, sequences)) if self.dynamics else rows

    def score(self, inputs: Floats, complete: Bools, sequences: Ints | None) -> Floats:
        scores = self.scorer.score(inputs)
        if self.span == 1:
            return scores
        # A row with a hole must not raise an alarm on the rows after it.
        return (
            smooth(np.where(complete, scores - self.usual_score, 0), self.span, sequences) + self.usual_score
        )
