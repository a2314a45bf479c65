import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal

from faultbench.data.simulate.turbine_faults import parse_fault
from faultbench.data.simulate.turbine_loop import SENSORS
from faultbench.data.simulate.wind_turbine import Scenario, simulate


def run(*faults, wind=18, duration=40, seed=0, **options):
    return simulate(Scenario(duration, tuple(map(parse_fault, faults)), (wind,), **options), seed).table


def calm(*faults, **options):
    return run(*faults, turbulence=0, noise=0, **options)


def spare_torque(wind, speed, pitch, torque, efficiency=0.97):
    """Both shafts' equations with every derivative 0, on the generator's side."""
    ratio = speed / 95 * 57.5 / wind
    cp = 3.862 * np.exp(-16.92 / ratio) * (15.78 / ratio - 1)
    cp -= pitch * (-65.06 + 22.09 * ratio - 1.775 * ratio**2) / 1000
    cp -= pitch**2 * (3.029 - 1.31 * ratio + 0.1708 * ratio**2) / 1000
    shear = np.mean((1 + 0.75 * 57.5 / 87 * np.cos(np.linspace(0, 2 * np.pi, 360, endpoint=False))) ** 0.2)
    rotor = 1.225 * np.pi * 57.5**3 * cp / ratio * wind**2 * shear / 2
    return efficiency * (rotor - 7.11 * speed / 95) / 95 - 45.6 * speed - torque


@pytest.mark.parametrize("wind", [6, 9, 12])
def test_partial_load_settles_where_the_torques_balance(wind):
    speed = optimize.brentq(lambda w: spare_torque(wind, w, 0, 1.2171 * w**2), 8 * wind, 17 * wind)
    mean = calm(wind=wind).mean(numeric_only=True)
    assert mean.generator_speed_m1 == pytest.approx(speed, rel=1e-3)
    assert mean.rotor_speed_m2 == pytest.approx(speed / 95, rel=1e-3)
    assert mean.power == pytest.approx(0.98 * 1.2171 * speed**3, rel=3e-3)
    assert (mean.pitch1_m1, mean.wind_speed) == (0, wind + 1.5)


@pytest.mark.parametrize(
    ("wind", "faults", "efficiency"), [(15, [], 0.97), (24, [], 0.97), (15, ["9@1-99"], 0.92)]
)
def test_full_load_holds_rated_power_at_the_balancing_pitch(wind, faults, efficiency):
    pitch = optimize.brentq(lambda beta: spare_torque(wind, 162, beta, 4.8e6 / 0.98 / 162, efficiency), 0, 25)
    mean = calm(*faults, wind=wind, duration=80)[-2000:].mean(numeric_only=True)
    assert (mean.generator_speed_m1, mean.power) == pytest.approx((162, 4.8e6), rel=1e-4)
    assert mean.pitch3_m2 == pytest.approx(pitch, abs=0.02)


@pytest.mark.parametrize(("faults", "wn", "zeta"), [([], 11.11, 0.6), (["6@0.01-99"], 5.73, 0.45)])
def test_the_pitch_follows_its_second_order_equation(faults, wn, zeta):
    table = run(*faults, noise=0)
    start = table.pitch_reference[0]
    actuator = ([wn**2], [1, 2 * zeta * wn, wn**2])
    expected = signal.lsim(actuator, table.pitch_reference - start, table.time, interp=False)[1] + start
    assert np.abs(table.pitch2_m1 - expected)[500:].max() < 1e-3 < table.pitch2_m1.std() / 100


def test_noise_values_are_variances():
    table = run(turbulence=0, duration=100)
    for name in ("pitch1", "rotor_speed", "generator_speed"):
        difference = table[f"{name}_m1"] - table[f"{name}_m2"]
        assert difference.var() / 2 == pytest.approx(SENSORS[f"{name}_m1"], rel=0.05)


def test_faults_act_through_the_closed_loop():
    table = calm("1@1-20", "2@21-40", "5@41-50", "8@51-60", duration=60).set_index("time")
    stuck, scaled, speeds, offset = (table.loc[moment] for moment in (19, 39, 49, 59))
    assert stuck.pitch1_m1 == 5
    assert (5 + stuck.pitch1_m2) / 2 == pytest.approx(stuck.pitch_reference, abs=0.05)
    assert scaled.pitch2_m2 / scaled.pitch2_m1 == pytest.approx(1.2, rel=1e-4)
    assert speeds.rotor_speed_m2 / speeds.rotor_speed_m1 == pytest.approx(1.1, rel=1e-4)
    assert speeds.generator_speed_m1 > 165 > speeds.generator_speed_m2
    assert offset.generator_torque - offset.torque_reference == pytest.approx(100, abs=15)


def test_gradual_and_intermittent_faults():
    table = calm("rotor_speed_m1:offset=1@2-12:gradual", "rotor_speed_m1:scaled=2@20-29:intermittent")
    gap = (table.rotor_speed_m1 - table.rotor_speed_m2).to_numpy()
    assert gap[[100, 450, 700, 1300]] == pytest.approx([0, 0.25, 0.5, 0], abs=1e-4)
    assert ((gap > 1.5) == (table.fault == "rotor_speed_m1_scaled")).all()
    assert (gap[2050:3000:100] > 1.5).tolist() == [True, False] * 5


def test_a_seed_fixes_the_run_and_moves_the_faults(cli):
    options = ["--duration", 220, "--random-times"]
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli("simulate", "wind-turbine", "--out", f"{name}.csv", "--seed", seed, *options).status == 0
    a, b, c = (pd.read_csv(f"{name}.csv", dtype={"fault": str}) for name in "abc")
    assert a.equals(b) and (a.fault != c.fault).mean() > 0.2
    assert set(c.fault) == {"normal", *"123456789"}
    assert c[c.fault.isin(["2", "6", "7"])].pitch_reference.mean() > 5


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--fault", "10"], "from 1 to 9"),
        (["--fault", "oil:stuck=1@1-2"], "no such sensor"),
        (["--fault", "1@5-3"], "start before it ends"),
        (["--fault", "1"], "--duration"),
        (["--fault", "1@1-5", "--fault", "2@4-8"], "overlaps"),
        (["--wind", "fast"], "m/s"),
        (["--wind", "8", "--random-times"], "no room for fault"),
    ],
)
def test_bad_options_are_explained(cli, options, said):
    ran = cli("simulate", "wind-turbine", "--out", "t.csv", "--duration", 20, *options)
    assert ran.status == 2 and said in " ".join(ran.err.split())
