"""The faults of the simulated wind turbine: what each changes, and when."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.simulate.turbine_loop import SENSORS
from faultbench.errors import InputError

Shape = Literal["abrupt", "gradual", "intermittent", "ramped"]
_BURSTS = 5  # of an intermittent fault, with pauses of the same length between them
_RAMP = 0.3  # of a ramped fault's time, at each end


@dataclass(frozen=True)
class Change:
    target: str  # a sensor, or one of the plant's parameters
    mode: str  # stuck, scaled or offset for a sensor; set for a parameter
    value: float


@dataclass(frozen=True)
class Fault:
    label: str
    changes: tuple[Change, ...]
    start: float
    end: float
    shape: Shape = "abrupt"

    def strength(self, time: Floats) -> Floats:
        """From 0, healthy, to 1, the whole fault."""
        phase = (time - self.start) / (self.end - self.start)
        during = (time >= self.start) & (time < self.end)
        if self.shape == "gradual":
            return np.where(during, phase, 0.0)
        if self.shape == "ramped":
            return np.where(during, np.minimum(np.minimum(phase, 1 - phase) / _RAMP, 1), 0.0)
        if self.shape == "intermittent":
            during &= np.floor(phase * (2 * _BURSTS - 1)) % 2 == 0
        return during.astype(float)


def _actuator(blade: int, wn: float, zeta: float) -> tuple[Change, ...]:
    return Change(f"wn{blade}", "set", wn), Change(f"zeta{blade}", "set", zeta)


BENCHMARK = (
    Fault("1", (Change("pitch1_m1", "stuck", 5),), 2000, 2100),
    Fault("2", (Change("pitch2_m2", "scaled", 1.2),), 2300, 2400),
    Fault("3", (Change("pitch3_m1", "stuck", 10),), 2600, 2700),
    Fault("4", (Change("rotor_speed_m1", "stuck", 1.4),), 1500, 1600),
    Fault(
        "5",
        (Change("rotor_speed_m2", "scaled", 1.1), Change("generator_speed_m2", "scaled", 0.9)),
        1000,
        1100,
    ),
    Fault("6", _actuator(2, 5.73, 0.45), 2900, 3000),
    Fault("7", _actuator(3, 3.42, 0.9), 3400, 3500, "ramped"),
    Fault("8", (Change("torque_offset", "set", 100),), 3800, 3900),
    Fault("9", (Change("efficiency", "set", 0.92),), 4000, 4200),
)
NEED_PITCHING = ("2", "6", "7")  # invisible while the pitch rests at 0

_NUMBER = r"\d{1,9}(?:\.\d+)?"
_TEXT = re.compile(
    rf"(?:(?P<number>[1-9])|(?P<sensor>\w+):(?P<mode>stuck|scaled|offset)=(?P<value>[-+]?{_NUMBER}))"
    rf"(?:@(?P<start>{_NUMBER})-(?P<end>{_NUMBER}))?(?::(?P<shape>abrupt|gradual|intermittent))?"
)


def parse_fault(text: str) -> Fault:
    parts = _TEXT.fullmatch(text.replace(" ", ""))
    if not parts or not (parts["number"] or parts["start"]):
        raise InputError(
            f"--fault {text}: write a fault from 1 to 9, as in 6 or 6@100-200, or a sensor's, as in "
            "pitch1_m2:offset=3@100-200, with stuck, scaled or offset. :gradual or :intermittent may follow."
        )
    if parts["number"]:
        fault = BENCHMARK[int(parts["number"]) - 1]
    elif parts["sensor"] in SENSORS:
        change = Change(parts["sensor"], parts["mode"], float(parts["value"]))
        fault = Fault(f"{change.target}_{change.mode}", (change,), 0, 0)
    else:
        raise InputError(f"--fault {text}: there is no such sensor. Choose from {', '.join(SENSORS)}.")
    if parts["start"]:
        fault = replace(fault, start=float(parts["start"]), end=float(parts["end"]))
    return replace(fault, shape=parts["shape"] or fault.shape)  # type: ignore[arg-type]


def require_schedule(faults: tuple[Fault, ...], duration: float) -> None:
    free_from = 0.0
    for fault in sorted(faults, key=lambda fault: fault.start):
        name = f"Fault {fault.label}, from {fault.start:g} to {fault.end:g} s,"
        if not fault.start < fault.end or fault.start >= duration:
            raise InputError(
                f"{name} must start before it ends, and within the run of {duration:g} s. "
                "Change its times, or --duration."
            )
        if fault.start < free_from:
            raise InputError(f"{name} overlaps the one before it, and a row has one label. Move it.")
        free_from = fault.end


def scattered(
    faults: tuple[Fault, ...], pitching: Bools, step: float, rng: np.random.Generator
) -> tuple[Fault, ...]:
    """The same faults at random times, well apart. `pitching` marks the samples in full-load wind."""
    free, placed = np.ones(len(pitching), bool), []
    for fault in sorted(
        faults, key=lambda fault: (fault.label not in NEED_PITCHING, fault.start - fault.end)
    ):
        length = round((fault.end - fault.start) / step)
        gap = length // 2
        blocked = np.cumsum(~(free & pitching if fault.label in NEED_PITCHING else free))
        span = length + 2 * gap
        fits = np.flatnonzero(blocked[span:] == blocked[:-span])
        if not len(fits):
            raise InputError(
                f"There is no room for fault {fault.label} at a random time. Raise --duration; "
                "faults 2, 6 and 7 also need a --wind of 15 m/s or more."
            )
        first = int(rng.choice(fits)) + gap
        free[first : first + length] = False
        placed.append(replace(fault, start=round(first * step, 2), end=round((first + length) * step, 2)))
    return tuple(sorted(placed, key=lambda fault: fault.start))
