"""The guard over all variables, which catches faults of a kind that the detector was not tuned to."""

import sys
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from faultbench.alarms.sensors import stuck_cells
from faultbench.arrays import Bools, Floats, Ints, squared_norms
from faultbench.features.autoregression import Autoregression
from faultbench.features.windows import effective_rows

# A limit is twice the statistic's 99th percentile: far out in a light tail, and not set by one outlier.
_QUANTILE, _MARGIN = 0.99, 2.0
_LEAST_SQUARE, _MOST_SQUARE = 4.0**2, 1e4**2
_TOLERATED, _MOST_MARGIN = 0.001, 10.0
_WIDE = 200  # columns
_RARE, _STEADY = 1e-4, 1.5


@dataclass(frozen=True)
class Guard:
    """Fires on one variable far out, broken correlations, a frozen column that moves, or a stuck one."""

    whitener: (
        Autoregression | None
    )  # None when its inputs are residuals, which are white already, or too many
    single_limit: float
    joint_limit: float
    stuck_after: Ints | None = None  # equal readings in a row from which a column is stuck; 0 for never
    room: Floats | None = None  # each column's deviations are divided by this

    @classmethod
    def for_rows(cls, normal: Floats) -> Self:
        room = np.array([_room_to_wander(column) for column in normal.T])
        if normal.shape[1] > max(len(normal), _WIDE):  # too few rows to learn correlations, at a cubic cost
            return cls(None, _limit((normal**2).max(axis=1)), sys.float_info.max, room=room)
        # A column that drifts would soon break its chance correlations with the others.
        whitener, unseen = Autoregression.fit(
            normal * (room < _STEADY), np.zeros(len(normal), np.int64), range(1)
        )
        whitener.maps[0][np.flatnonzero(room >= _STEADY)] = 0
        return cls(whitener, _limit((normal**2).max(axis=1)), _limit((unseen**2).sum(axis=1)), room=room)

    @classmethod
    def for_residuals(cls, unseen: Floats) -> Self:
        squares = unseen**2
        return cls(None, _limit(squares.max(axis=1)), _limit(squares.sum(axis=1)))

    @classmethod
    def for_frozen_columns(cls) -> Self:
        return cls(None, sys.float_info.max, sys.float_info.max)

    def tolerating(self, normal: Floats, caution: float) -> Self:
        """With limits beyond what rows known to be normal have shown, bar the one or two most extreme.

        In a heavy tail, twice the 99th percentile is still passed by nearly 1% of rows. So the margin
        grows with the tail's length, and by the factor `caution` where false alarms are dear.
        """
        assert self.room is not None
        rank = len(normal) - 2 - int(_TOLERATED * len(normal))

        def reach(statistic: Floats) -> Floats:
            ordered = np.sort(statistic, axis=0)
            tail = ordered[rank] / (ordered[int(0.95 * rank)] + 1)
            return np.asarray(caution * np.clip(tail, _MARGIN, _MOST_MARGIN) * ordered[rank])

        room = np.maximum(self.room, np.sqrt(reach(normal**2) / caution / self.single_limit))
        single = reach(((normal / room) ** 2).max(axis=1))
        joint = self.joint_limit
        if self.whitener:
            joint = max(caution * joint, float(reach(squared_norms(self.whitener.residuals(normal)))))
        return replace(self, single_limit=max(self.single_limit, float(single)), joint_limit=joint, room=room)

    @property
    def memory(self) -> int:
        return 0 if self.stuck_after is None else int(self.stuck_after.max())

    def contributions(self, rows: Floats, complete: Bools) -> tuple[Bools, Floats]:
        """Where it fires, and each column's part there. A row with a hole is checked cell by cell."""
        room = 1.0 if self.room is None else self.room
        white = self.whitener.residuals(rows) if self.whitener else rows
        far_out = np.asarray((np.abs(rows) > np.sqrt(self.single_limit) * room).any(axis=1))
        fires = far_out | (complete & (squared_norms(white) > self.joint_limit))
        return fires, np.where(far_out[fires, None], rows[fires] / room, white[fires]) ** 2

    def stuck(self, values: Floats, sequences: Ints | None) -> Bools | None:
        """Rows x columns, or None when nothing is stuck."""
        if self.stuck_after is None:
            return None
        stuck = stuck_cells(values, sequences, self.stuck_after)
        return stuck if stuck.any() else None


def _room_to_wander(column: Floats) -> float:
    """A drifting column has shown only a few independent values, so new rows will range further.

    This is Student's bound on so few values over the normal one, for the share of variance that is slow.
    """
    from scipy import special  # only training needs it

    slow = max(1 - np.mean(np.diff(column) ** 2) / (2 * column.var()), 0) if column.var() else 0
    widening = special.stdtrit(max(effective_rows(column), 3) - 1, _RARE) / special.ndtri(_RARE)
    return float(1 + slow * (widening - 1))


def _limit(statistic: Floats) -> float:
    return float(np.clip(_MARGIN * np.quantile(statistic, _QUANTILE), _LEAST_SQUARE, _MOST_SQUARE))
