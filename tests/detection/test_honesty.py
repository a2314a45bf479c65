"""The held-out estimate tells the truth, and the defaults neither fit noise nor drop a fault."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.monitoring import false_alarm_rate, model_for
from faultbench.kinds.detection.training import train
from tests.support import QUICK, config, planted, trial_of


def balanced_error(model, data):
    alarm = model.score(data.values).alarm
    return (alarm[~data.is_fault].mean() + 1 - alarm[data.is_fault].mean()) / 2


@pytest.mark.parametrize("at_end", [False, True], ids=["faults anywhere", "faults at the end"])
@pytest.mark.parametrize("denoise", [None, {}, {"tune": False}], ids=["raw", "tuned", "denoised"])
def test_on_pure_noise_the_held_out_error_is_chance(denoise, at_end):
    trials = []
    for seed in range(12):
        data = planted(seed, rows=200, variables=10, shift=0, ordered=True)
        data = replace(data, is_fault=np.sort(data.is_fault)) if at_end else data
        trials.append(trial_of(data, config(optimizer=QUICK, denoise=denoise, validation={"outer_folds": 3})))
    assert np.mean([trial.held_out for trial in trials]) == pytest.approx(0.5, abs=0.05)


def test_with_a_planted_fault_the_estimate_tracks_fresh_rows():
    settings, promised, found = config(optimizer=QUICK), [], []
    for seed in range(15):
        data = planted(seed, rows=200, faults=40, shift=2.5)
        promised.append(trial_of(data, settings).held_out)
        found.append(
            balanced_error(train(data, settings).model, planted(100 + seed, 4000, faults=1000, shift=2.5))
        )
    assert np.mean(promised) == pytest.approx(np.mean(found), abs=0.025)


def test_noise_is_nearly_always_called_no_signal():
    trials = [trial_of(planted(seed, shift=0), config(validation={"outer_folds": 3})) for seed in range(40)]
    # A 95% interval misses now and then.
    assert np.mean([trial.rates["signal"] == "none" for trial in trials]) >= 0.95


@pytest.mark.parametrize("seed", range(3))
def test_two_informative_variables_are_found_among_500(seed):
    data = planted(seed, rows=300, variables=500, faults=60, columns=(7, 311))
    selected = set(train(data, config()).model.pipeline.selected.tolist())
    assert {7, 311} <= selected
    assert len(selected) <= 3


def test_with_three_variables_both_fault_types_are_caught():
    model = train(planted(0, 300, 3, faults=60, columns=(0, 2)), config(alarm={"guard": False})).model
    for column in (0, 2):
        fresh = planted(1, 1000, 3, faults=500, columns=(column,))
        assert model.score(fresh.values).alarm[fresh.is_fault].mean() > 0.85


@pytest.mark.parametrize(
    "blocks",
    [
        {"classifier": "pca"},
        *(
            {"classifier": {"name": n, "kernel": k}}
            for n in ("svdd", "mddm")
            for k in ("rbf", "linear", "poly")
        ),
        {"ordered": True, "classifier": "svdd"},
    ],
    ids=str,
)
def test_a_one_percent_limit_holds_on_fresh_rows(blocks):
    assert 0.002 <= false_alarm_rate(100, 36, seeds=12, **blocks) <= 0.03


@pytest.mark.parametrize("seed", range(4))
def test_units_and_column_order_change_nothing(seed):
    rng = np.random.default_rng(seed)
    data = planted(seed, 100, 4, shift=2.5, columns=(1, 3), ordered=True)
    settings = config(optimizer="exact", classifier={"C": [1e-4, 0.1], "s": [1, 4]}, denoise={"level": 1})
    order, unit = rng.permutation(4), rng.permutation([1e-9, -3, 1, 1e9])
    values = (data.values + rng.uniform(-1000, 1000, 4)) * unit
    changed = replace(data, values=values[:, order], names=tuple(np.array(data.names)[order]))
    before, after = trial_of(data, settings), trial_of(changed, settings)
    assert (set(after.selected), after.objective) == (set(before.selected), before.objective)
    assert after.held_out == pytest.approx(before.held_out)


@pytest.mark.parametrize("classifier", [{"kernel": "rbf"}, {"kernel": "poly"}, {"name": "mddm"}], ids=str)
def test_it_holds_for_a_smoothed_score_too(classifier):
    rates = []
    for seed in range(8):
        model = model_for(planted(seed, 800, 3, faults=0, ordered=True), classifier=classifier)
        rates.append(model.score(planted(seed + 50, 3000, 3, faults=0).values).alarm.mean())
    assert 0.002 <= np.mean(rates) <= 0.03


@pytest.mark.parametrize("in_runs", [False, True], ids=["scattered faults", "faults in runs"])
def test_whole_record_denoising_finds_nothing_in_noise(in_runs):
    """Denoising each class apart, or all rows before they are split, would pass for a signal here."""
    blocks = {
        "denoise": {"level": 3, "tune": False, "causal": False},
        "classifier": "svdd",
        "optimizer": QUICK,
    }
    errors = []
    for seed in range(12):
        data = planted(seed, rows=300, variables=4, faults=60, shift=0, ordered=True)
        data = replace(data, is_fault=np.arange(300) % 50 < 10) if in_runs else data
        errors.append(trial_of(data, config(**blocks)).held_out)
    assert np.mean(errors) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", ["pca", "mddm"])
def test_a_detector_that_weighs_correlations_holds_its_rate_with_dynamics(name):
    assert 0.004 <= false_alarm_rate(300, 8, seeds=6, ordered=True, classifier=name, dynamics=True) <= 0.025
