"""The closed loop of the 4.8 MW wind-turbine benchmark (Odgaard, Stoustrup and Kinnaert, 2009).

Units are SI, with pitch in degrees. Inputs are held over each sample, and the states follow by Runge-Kutta.
"""

import numpy as np

from faultbench.arrays import Floats
from faultbench.compiled import compiled

STEP = 0.01
# Each sensor's noise variance. The benchmark calls these sigma, but its model uses them as variances.
SENSORS = {
    "wind_speed": 0.5,
    **{f"pitch{blade}_m{sensor}": 0.2 for blade in (1, 2, 3) for sensor in (1, 2)},
    **dict.fromkeys(("rotor_speed_m1", "rotor_speed_m2"), 0.0251),
    **dict.fromkeys(("generator_speed_m1", "generator_speed_m2"), 0.05),
    "generator_torque": 90.0,
    "power": 1000.0,
}
REFERENCES = ("pitch_reference", "torque_reference")
# What a fault in the plant can change, with the healthy values.
PARAMETERS = {
    **{f"wn{blade}": 11.11 for blade in (1, 2, 3)},
    **{f"zeta{blade}": 0.6 for blade in (1, 2, 3)},
    "torque_offset": 0.0,
    "efficiency": 0.97,
}

_WIND, _PITCH, _ROTOR, _GENERATOR, _TORQUE, _POWER = 0, 1, 7, 9, 11, 12  # places in SENSORS
_WN, _ZETA, _OFFSET, _ETA = 0, 3, 6, 7  # places in PARAMETERS
_OMEGA_R, _OMEGA_G, _THETA, _TAU_G, _BETA, _BETA_RATE = 0, 1, 2, 3, 4, 7  # places in the state

_R, _RHO, _HUB, _SHEAR, _WIND_BIAS = 57.5, 1.225, 87.0, 0.1, 1.5
_JR, _JG, _K, _BDT, _BR, _BG, _N = 55e6, 390.0, 2.7e9, 775.49, 7.11, 45.6, 95.0
_CONVERTER, _ETA_G = 50.0, 0.98
_K_OPT, _RATED_POWER, _RATED_SPEED, _BACK_SPEED, _KP, _KI = 1.2171, 4.8e6, 162.0, 147.0, 4.0, 1.0
_SETTLING = 30_000  # samples in the first wind, before the run starts


@compiled
def _rotor_torque(state: Floats, wind: float, azimuth: float) -> float:
    ratio = min(max(state[_OMEGA_R] * _R / wind, 3.0), 11.0)
    unpitched = 3.862 * np.exp(-16.92 / ratio) * (15.78 / ratio - 1)
    torque = 0.0
    for blade in range(3):
        beta = min(max(state[_BETA + blade], 0.0), 25.0)
        cp = (
            unpitched
            - beta * (-65.06 + 22.09 * ratio - 1.775 * ratio**2) / 1000
            - beta**2 * (3.029 - 1.31 * ratio + 0.1708 * ratio**2) / 1000
        )
        height = 1 + 0.75 * _R / _HUB * np.cos(azimuth + 2 * np.pi * blade / 3)  # at 3/4 of the blade
        torque += _RHO * np.pi * _R**3 * cp / ratio * (wind * height**_SHEAR) ** 2 / 6
    return torque


@compiled
def _slopes(x: Floats, plant: Floats, tau_r: float, tau_ref: float, beta_ref: Floats, out: Floats) -> None:
    eta, omega_r, omega_g = plant[_ETA], x[_OMEGA_R], x[_OMEGA_G]
    out[_OMEGA_R] = (tau_r - _K * x[_THETA] - (_BDT + _BR) * omega_r + _BDT * omega_g / _N) / _JR
    drive = eta * (_K * x[_THETA] + _BDT * omega_r) / _N - (eta * _BDT / _N**2 + _BG) * omega_g
    out[_OMEGA_G] = (drive - x[_TAU_G] - plant[_OFFSET]) / _JG
    out[_THETA] = omega_r - omega_g / _N
    out[_TAU_G] = _CONVERTER * (tau_ref - x[_TAU_G])
    for blade in range(3):
        wn, rate = plant[_WN + blade], x[_BETA_RATE + blade]
        out[_BETA + blade] = rate
        out[_BETA_RATE + blade] = (
            wn**2 * (beta_ref[blade] - x[_BETA + blade]) - 2 * plant[_ZETA + blade] * wn * rate
        )


@compiled
def _advance(x: Floats, plant: Floats, tau_r: float, tau_ref: float, beta_ref: Floats, work: Floats) -> None:
    trial, slope, change = work[0], work[1], work[2]
    for j in range(len(x)):
        trial[j], change[j] = x[j], 0.0
    for weight, reach in ((1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)):
        _slopes(trial, plant, tau_r, tau_ref, beta_ref, slope)
        for j in range(len(x)):
            change[j] += weight * slope[j]
            trial[j] = x[j] + reach * STEP * slope[j]
    for j in range(len(x)):
        x[j] += STEP / 6 * change[j]
    for blade in range(3):  # end stops; a stuck sensor could drive a blade round and round
        if not -90.0 <= x[_BETA + blade] <= 90.0:
            x[_BETA + blade], x[_BETA_RATE + blade] = 90.0 * np.sign(x[_BETA + blade]), 0.0


@compiled
def _sense(x: Floats, wind: float, offset: float, true: Floats) -> None:
    true[_WIND] = wind + _WIND_BIAS
    for sensor in range(2):
        for blade in range(3):
            true[_PITCH + 2 * blade + sensor] = x[_BETA + blade]
        true[_ROTOR + sensor], true[_GENERATOR + sensor] = x[_OMEGA_R], x[_OMEGA_G]
    true[_TORQUE] = x[_TAU_G] + offset
    true[_POWER] = _ETA_G * x[_OMEGA_G] * true[_TORQUE]


@compiled
def run_loop(
    wind: Floats, plant: Floats, gain: Floats, added: Floats, true: Floats, references: Floats
) -> None:
    """A sensor reads gain x true + added. Fills `true` and `references`; the first sample must be healthy."""
    x, work, beta_ref, read = np.zeros(10), np.zeros((3, 10)), np.zeros(3), np.zeros(true.shape[1])
    x[_OMEGA_G] = min(12.5 * wind[0], 150.0)
    x[_OMEGA_R] = x[_OMEGA_G] / _N
    full_load, integral, azimuth = False, 0.0, 0.0
    for step in range(-_SETTLING, len(wind)):
        t = max(step, 0)
        _sense(x, wind[t], plant[t, _OFFSET], true[t])
        for j in range(len(read)):
            read[j] = true[t, j] if step < 0 else gain[t, j] * true[t, j] + added[t, j]
        speed = (read[_GENERATOR] + read[_GENERATOR + 1]) / 2
        if full_load:
            full_load = speed >= _BACK_SPEED
        elif read[_POWER] >= _RATED_POWER or speed >= _RATED_SPEED:
            full_load, integral = True, 0.0
        if full_load:
            integral = min(max(integral + _KI * STEP * (speed - _RATED_SPEED), -2.0), 90.0)
            pitch = min(max(_KP * (speed - _RATED_SPEED) + integral, -2.0), 90.0)
            torque = _RATED_POWER / (_ETA_G * max(speed, 1.0))
        else:
            pitch, torque = 0.0, _K_OPT * min(max(speed, 0.0), 2 * _RATED_SPEED) ** 2
        references[t, 0], references[t, 1] = pitch, torque
        for blade in range(3):  # the actuator acts on the mean of its two sensors, not on the true angle
            sensed = (read[_PITCH + 2 * blade] + read[_PITCH + 2 * blade + 1]) / 2
            beta_ref[blade] = pitch + x[_BETA + blade] - sensed
        _advance(x, plant[t], _rotor_torque(x, wind[t], azimuth), torque, beta_ref, work)
        azimuth += STEP * x[_OMEGA_R]
