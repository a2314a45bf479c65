"""The control chart's points: a stream of any length, thinned without losing a peak or an alarm."""

import numpy as np

from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.arrays import Floats
from faultbench.report.plots import MAX_POINTS


class Trace:
    def __init__(self) -> None:
        # A point is a row number, then the largest of: score, alarm, novel, labelled fault.
        self.points: Floats = np.empty((0, 5))
        self.rows_per_point = 1

    def add(self, block: ScoredBlock) -> None:
        verdicts = block.verdicts
        new = np.column_stack(
            [block.rows, verdicts.score, verdicts.alarm & ~verdicts.novel, verdicts.novel, block.is_fault]
        )
        points = np.vstack([self.points, new])
        while np.ptp(points[:, 0]) >= MAX_POINTS * self.rows_per_point:
            self.rows_per_point *= 2
        points[:, 0] -= (points[:, 0] - 1) % self.rows_per_point
        self.points = np.fmax.reduceat(points, np.flatnonzero(np.diff(points[:, 0], prepend=0)))
