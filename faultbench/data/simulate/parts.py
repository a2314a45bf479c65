"""Simulated stand-ins for the two plant data sets of the detection thesis, which are not public.

Shapes, variables and correlated groups follow the thesis. Levels, spreads and faults are invented.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from faultbench.arrays import Bools, Floats

_DRIFT_SHARE, _DRIFT_MEMORY = 0.25, 0.97  # of each variable's variance; its correlation from row to row
_SHARED = 0.97  # of a grouped variable's variance, what it has in common with its group
_SHIFT_SPREAD = 0.75  # between fault episodes, in normal deviations
_EPISODE_LENGTHS = (1, 1, 1, 2, 3, 4)


@dataclass(frozen=True)
class Process:
    variables: dict[str, tuple[float, float]]  # mean and standard deviation
    normal_rows: int
    fault_rows: int
    faulty: int  # variables are counted from 1, as in the thesis
    # Each grouped variable's weights on a few hidden causes.
    causes: dict[int, tuple[float, ...]] = field(default_factory=dict)
    shift: float = 3.5  # of the faulty variable in the mean fault episode, in normal deviations

    def simulate(self, seed: int, rows: int | None = None) -> pd.DataFrame:
        """Rows in time order. With another number of rows, faults keep their share."""
        rng = np.random.default_rng(seed)
        usual = self.normal_rows + self.fault_rows
        rows = rows or usual
        standard = _drifting_noise(rows, len(self.variables), rng)
        hidden = _drifting_noise(rows, max(map(len, self.causes.values())), rng)
        for variable, weights in self.causes.items():
            common = hidden[:, : len(weights)] @ weights / np.linalg.norm(weights)
            standard[:, variable - 1] = (
                _SHARED**0.5 * common + (1 - _SHARED) ** 0.5 * standard[:, variable - 1]
            )
        is_fault, shift = _faults(rows, max(round(rows * self.fault_rows / usual), 1), self.shift, rng)
        standard[:, self.faulty - 1] += shift
        mean, deviation = np.array(list(self.variables.values())).T
        table = pd.DataFrame(mean + deviation * standard, columns=list(self.variables))
        digits = 2 - np.floor(np.log10(deviation)).astype(int)
        table = table.round(dict(zip(self.variables, digits, strict=True)))
        return table.assign(quality=np.where(is_fault, "defect", "ok"))


def _drifting_noise(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    drift = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        drift[row] = _DRIFT_MEMORY * drift[row - 1] + (1 - _DRIFT_MEMORY**2) ** 0.5 * drift[row]
    return _DRIFT_SHARE**0.5 * drift + (1 - _DRIFT_SHARE) ** 0.5 * rng.normal(size=(rows, columns))


def _faults(rows: int, faults: int, mean: float, rng: np.random.Generator) -> tuple[Bools, Floats]:
    """Single rows and short runs, at random places, with at least one normal row between them."""
    ends = np.unique(np.minimum(rng.choice(_EPISODE_LENGTHS, faults).cumsum(), faults))
    lengths = np.diff(ends, prepend=0)
    starts = np.sort(rng.choice(rows - faults, len(lengths), replace=False)) + ends - lengths
    is_fault, shift = np.zeros(rows, bool), np.zeros(rows)
    for start, length in zip(starts, lengths, strict=True):
        is_fault[start : start + length] = True
        shift[start : start + length] = rng.normal(mean, _SHIFT_SPREAD)
    return is_fault, shift


INJECTION = Process(
    variables={
        "nozzle_1_temperature": (465, 1.6),
        "nozzle_2_temperature": (462, 1.8),
        "heater_1_power": (31, 2.5),
        "heater_2_power": (27, 2.2),
        "heater_3_power": (22, 2.0),
        "heater_4_power": (18, 1.9),
        "heater_5_power": (14, 1.5),
        "heater_6_power": (11, 1.3),
        "mould_position": (0.12, 0.004),
        "peak_opening_stroke": (17.7, 0.02),
        "peak_clamping_force": (352, 1.4),
        "clamping_force": (344, 1.3),
        "mould_protection_time": (1.35, 0.02),
        "oil_temperature": (113, 1.1),
        "crosshead_temperature": (104, 1.5),
        "cooling_time": (18, 0.03),
        "peak_back_pressure": (1160, 14),
        "screw_volume_after_holding": (0.62, 0.012),
        "peak_holding_pressure": (7400, 55),
        "dosing_rate": (1.85, 0.03),
        "switchover_pressure": (10900, 90),
        "cycle_time": (41.5, 0.15),
        "mean_torque": (405, 6),
        "peak_torque": (520, 11),
        "peak_injection_pressure": (12300, 110),
        "dosing_volume": (12.4, 0.015),
        "injected_volume": (11.78, 0.014),
        "dosing_time": (6.4, 0.09),
        "injection_time": (2.15, 0.012),
        "injection_unit_temperature": (140, 1.2),
        "barrel_1_temperature": (455, 1.1),
        "barrel_2_temperature": (446, 1.0),
        "barrel_3_temperature": (437, 1.2),
        "barrel_4_temperature": (419, 1.4),
        "peak_screw_speed": (1.3, 0.01),
        "injection_work": (3.9, 0.04),
    },
    normal_rows=193,
    fault_rows=25,
    faulty=20,
    causes={18: (1,), 27: (-1,), 19: (0, 2, 1), 21: (0, 2, 1), 36: (0, 1, 0), 25: (0, 2, -1)},
    shift=10.0,  # in the thesis's Table 5.12, the dosing rate alone parts the classes without an error
)
INJECTION_HARD = replace(INJECTION, shift=3.5)  # the classes overlap, so no limit is free of errors

ENGINE_HEAD = Process(
    variables={
        "x1_vertical_hole_506R_intake": (0, 0.012),
        "x2_transverse_hole_506R_intake": (0, 0.015),
        "x3_vertical_hole_507R_exhaust": (0, 0.012),
        "x4_transverse_hole_507R_exhaust": (0, 0.015),
        "x5_lengthwise_rear_7mm_hole": (0, 0.02),
        "x6_transverse_rear_7mm_hole": (0, 0.018),
        "x7_lengthwise_rear_4mm_hole": (0, 0.02),
        "x8_transverse_rear_4mm_hole": (0, 0.018),
        "x9_lengthwise_middle_7mm_hole": (0, 0.02),
        "x10_transverse_middle_7mm_hole": (0, 0.018),
        "x11_lengthwise_middle_4mm_hole": (0, 0.02),
        "x12_transverse_middle_4mm_hole": (0, 0.018),
    },
    normal_rows=189,
    fault_rows=16,
    faulty=3,
    causes={
        **dict.fromkeys((1, 3), (1,)),
        **dict.fromkeys((5, 7, 9, 11), (0, 1)),
        **dict.fromkeys((6, 8), (0, 0, 1)),
        **dict.fromkeys((10, 12), (0, 0, 0, 1)),
    },
)
