"""How well a score ranks faults above normal rows, whatever the limit: ROC and precision-recall curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats


@dataclass(frozen=True)
class Curves:
    """One point for each distinct score, from the highest down, at which rows with that score alarm too."""

    false_alarm_rate: Floats
    recall: Floats
    precision: Floats

    @classmethod
    def of(cls, scores: Floats, is_fault: Bools) -> Self:
        order = np.argsort(-scores, kind="stable")
        last = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
        caught = is_fault[order].cumsum()[last]
        return cls((last + 1 - caught) / (~is_fault).sum(), caught / is_fault.sum(), caught / (last + 1))

    @property
    def roc_auc(self) -> float:
        """The chance that a fault scores above a normal row, with a tie as a half."""
        heights = self.recall - np.diff(self.recall, prepend=0) / 2
        # Rounded, so that a perfect ranking gives 1 in whatever order the sum is taken.
        return round(float(np.diff(self.false_alarm_rate, prepend=0) @ heights), 12)

    @property
    def average_precision(self) -> float:
        """The mean, over the faults, of the precision at each one's score."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)
