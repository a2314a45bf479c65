"""A plant whose load moves every reading by far more than its faults do."""

import numpy as np
import pandas as pd
import pytest

from faultbench.features.conditions import state_codes
from faultbench.features.residuals import Design, RbfResidual

GAINS = np.random.default_rng(0).uniform(0.5, 2, 8)


def rig(seed, loads, rows=200):
    """For each label, the range of its load. Fault a shifts s0 by 8 noise deviations, and b shifts s1."""
    rng, labels = np.random.default_rng(seed), np.repeat(list(loads), rows)
    load = np.concatenate([rng.uniform(*span, rows) for span in loads.values()])
    table = pd.DataFrame(np.outer(load, GAINS) + rng.normal(0, 0.02, (len(load), 8))).add_prefix("s")
    table["s0"] += 0.16 * (labels == "a")
    table["s1"] += 0.16 * (labels == "b")
    return table.assign(load=load, quality=labels)


def score(model, table):
    return model.score(table[list(model.names)].to_numpy())


def everywhere(low, high):
    return dict.fromkeys(("ok", "a", "b"), (low, high))


@pytest.mark.parametrize("ordered", [False, True])
def test_faults_are_named_at_a_load_that_training_never_saw(fitted, ordered):
    model, new = fitted(rig(0, everywhere(0, 2)), ordered), rig(1, everywhere(2.6, 3.2))
    assert (score(model, new).fault == new.quality).mean() > 0.9
    assert (score(model, rig(2, {"ok": (6, 7)})).fault == "unknown").mean() > 0.9


def test_validation_prefers_trees_where_no_gaussian_fits(fitted):
    points = np.random.default_rng(0).uniform(0, 3, (900, 2))
    table = pd.DataFrame(points, columns=["x", "y"]).assign(
        quality=np.where(points.astype(int).sum(1) % 2, "ok", "a")
    )
    weights = {member.name: member.weight for member in fitted(table).classifier.members}
    assert weights["trees"] > 0.8 and "lda" not in weights


@pytest.mark.parametrize("ordered", [False, True])
def test_a_condition_is_neither_evidence_nor_cause(fitted, ordered):
    def curved(table):
        return table.assign(s0=table.s0 + np.sin(2 * table.load))[["s0", "s1", "load", "quality"]]

    # In training, fault a happened only at high load, and b only at low load.
    model = fitted(curved(rig(0, {"ok": (0, 3), "a": (2, 3), "b": (0, 1)})), ordered, conditions=("load",))
    new = curved(rig(1, {"ok": (2, 3), "a": (0, 1), "b": (2, 3)}))
    result = score(model, new)
    assert (result.fault == new.quality).mean() > 0.9
    assert result.contributions[(new.quality == "a")[result.alarm]].mean(axis=0).argmax() == 0
    assert result.contributions[:, 2].max() < 1e-9 and "load" in model.required


def test_a_state_code_is_no_cause_and_no_new_fault(clouds, fitted):
    table = clouds(0)
    model = fitted(table.assign(unit_status=np.where(table.quality == "a", 90, 20 + table.index % 2)))
    result = score(model, clouds(1, [("a", 0, 6)]).assign(unit_status=90))
    assert result.alarm.all() and (result.contributions.argmax(axis=1) == 0).mean() > 0.95
    assert "unknown" not in score(model, clouds(1, [("ok", 0, 0)]).assign(unit_status=-500)).fault


def test_counts_and_coarse_sensors_are_no_state_codes():
    rng, slow = np.random.default_rng(0), np.arange(300) // 100
    columns = {
        "pump": rng.integers(2, size=300),
        "RunMode": rng.integers(12, size=300),
        "program": slow * 10,
        "defects": rng.poisson(1, 300),
        "room": 20 + slow,
        "stage_pressure": rng.normal(size=300),
    }
    assert state_codes(np.column_stack([*columns.values()]).astype(float), tuple(columns)) == (0, 1, 2)


def test_a_balance_finds_a_leak_that_the_level_hides():
    rng, leaks = np.random.default_rng(0), np.arange(6000) >= 5000
    level = np.sin(np.arange(6000) / 40) + np.sin(np.arange(6000) / 97)
    inflow = 30 * np.gradient(level) + 0.5 * level + 0.2 * leaks
    rows = np.column_stack([inflow, level]) + rng.normal(0, 0.02, (6000, 2))
    model = RbfResidual.fit(Design(np.array([0]), np.array([1]), 32, (0,)), rows, None, leaks * 1, 0)
    residual = model.transform(rows)[:, 0]
    assert residual[5040:].min() > residual[32:5000].max()


def test_a_matched_filter_shows_a_slowed_actuator_sooner_than_the_size_of_its_residual():
    rng, slowed = np.random.default_rng(0), np.arange(20_000) // 5000 % 2
    asked = rng.normal(size=20_000)
    actual = np.where(slowed, 0.6 * asked + 0.4 * np.roll(asked, 1), asked) + rng.normal(0, 0.9, 20_000)
    rows = np.column_stack([actual, asked])
    model = RbfResidual.fit(Design(np.array([0]), np.array([1]), 4), rows[:10_000], None, slowed[:10_000], 0)
    residual, matched = model.transform(rows)[10_000:].T

    def separation(signal):
        return (signal[5000:].mean() - signal[:5000].mean()) / signal[:5000].std()

    assert separation(matched) > 1.5 * separation(residual**2) > 0
