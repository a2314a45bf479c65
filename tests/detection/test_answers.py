"""What the default says of plant situations, and when it says not to believe it. All values are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import simulated
from faultbench.config.loader import load_config
from faultbench.data.dataset import Dataset
from faultbench.evaluation.confounding import fault_stretches, follows_time, results_of_faults, settings_held
from faultbench.kinds.detection.experiment import DetectionExperiment, checked
from faultbench.kinds.detection.training import train
from faultbench.selection.optimizers import OPTIMIZERS
from tests.support import QUICK, config, planted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def outcome(is_fault, levels=None, ordered=False, blocks=None, **columns):
    noise = np.random.default_rng(1).normal(size=(len(is_fault), 2))
    names = ("melt_temp", "cushion", *columns)
    data = Dataset(
        np.column_stack([noise, *columns.values()]), names, is_fault, ordered=ordered, levels=levels or {}
    )
    experiment = DetectionExperiment(config(validation={"outer_folds": 3}, **blocks or {}), data)
    found = experiment.summarise({task.name: task.function(*task.arguments) for task in experiment.tasks()})
    return found.summary, found.report.answer


def cost(model, fresh, a1=0.5):
    alarm = model.score(fresh.values).raised
    return a1 * alarm[~fresh.is_fault].mean() + (1 - a1) * (~alarm)[fresh.is_fault].mean()


def test_a_cavity_is_named_with_its_rates_and_watched_in_new_rows(cli, write_config, rng):
    cavity = np.tile(list("ABCD"), 150)
    is_fault = rng.random(600) < np.where(cavity == "C", 0.4, 0.005)
    table = pd.DataFrame(
        {"temp": rng.normal(size=600), "cavity": cavity, "quality": np.where(is_fault, "scrap", "ok")}
    )
    ran = cli("run", write_config(table, validation={"outer_folds": 2}), "--out", "out")
    result = ran.result("out")
    assert (result["selected_variables"], result["rule"]["text"]) == (["cavity"], "scrap when cavity is C")
    rates = pd.read_csv("out/fault_rates.csv").set_index("level")["fault_rate"]
    assert rates.to_dict() == pytest.approx(pd.Series(is_fault).groupby(cavity).mean().to_dict())
    assert f"{rates['C']:.1%} for cavity C" in ran.out
    pd.DataFrame({"temp": 0.0, "cavity": ["A", "c", "D", "C"]}).to_csv("new.csv", index=False)
    assert cli("monitor", "out", "new.csv", "--out", "new").status == 0
    assert pd.read_csv("new/alarms.csv")["alarm"].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("classifier", "said"), [("auto", "% for Cavity no 5, "), ("svdd", "Watch Cavity no")]
)
def test_a_numbered_cavity_is_a_name_to_a_model_that_takes_text(cli, write_config, rng, classifier, said):
    cavity = np.tile([2, 3, 4, 5], 50)
    table = pd.DataFrame({"temp": rng.normal(size=200), "Cavity no": cavity, "quality": "ok"})
    table.loc[(cavity == 5) & (rng.random(200) < 0.7), "quality"] = "scrap"
    config = write_config(table, classifier=classifier, validation={"outer_folds": 0})
    assert said in cli("run", config, "--out", "out").out
    assert cli("monitor", "out", "plant.csv", "--out", "new").status == 0
    assert pd.read_csv("new/alarms.csv")["alarm"].tolist() == (cavity == 5).tolist()


def test_a_reading_that_only_tells_moulds_apart_loses_to_the_mould(rng):
    on_b = np.arange(900) // 50 % 3 == 0
    is_fault, size = rng.random(900) < np.where(on_b, 0.2, 0.01), 68 - 14 * on_b + 0.1 * rng.normal(size=900)
    result, answer = outcome(is_fault, {"mould": ("A", "B")}, shot_size=size, mould=on_b)
    assert result["selected_variables"] == ["mould"]
    assert "shot_size only tells the values of mould apart" in " ".join(answer)
    assert "shot_size rests at 2 settings" in " ".join(outcome(is_fault, shot_size=size)[1])


@pytest.mark.parametrize("ordered", [True, False])
def test_one_stretch_is_said_first(rng, ordered):
    _, answer = outcome(
        np.arange(300) >= 200, ordered=ordered, ambient=np.arange(300) + 5 * rng.normal(size=300)
    )
    assert answer[0].startswith("The faults come in one stretch of time (rows 201 to 300)")
    assert "may only follow time" in " ".join(answer)
    assert not any(sentence.startswith("Watch") for sentence in answer)


def test_a_result_of_the_fault_is_named_and_the_answer_given_without_it(rng):
    heat = rng.normal(size=400)
    is_fault = heat + 0.3 * rng.normal(size=400) > 1.2
    result, answer = outcome(is_fault, heat=heat, rework=is_fault * rng.uniform(2, 30, 400))
    second = result["without_results"]
    assert (second["left_out"], "heat" in second["selected_variables"]) == (["rework"], True)
    assert result["held_out"]["error"] == 0 < second["held_out_error"] < 0.15
    assert "rework looks like a result of the fault" in " ".join(answer)


def test_sensors_of_one_cause_are_interchangeable_and_their_rates_not_promised(rng):
    is_fault, common = rng.random(300) < 0.2, 0.5 * rng.normal(size=300)
    zones = {f"zone{i}": 3.5 * is_fault + common + 0.8 * rng.normal(size=300) for i in range(8)}
    result, answer = outcome(is_fault, **zones)
    assert result["held_out"]["error"] < 0.03
    assert "are interchangeable" in " ".join(answer)
    assert result["held_out"]["same_variables"] < 0.5
    assert not any(sentence.startswith("Expect") for sentence in answer)


def test_a_plain_cause_gets_its_direction_and_counts_and_no_doubt(rng):
    is_fault = rng.random(400) < 0.1
    result, answer = outcome(is_fault, ordered=True, flow=50 - 10 * is_fault + rng.normal(size=400))
    assert answer[:2] == ["Watch flow.", "Faults come with low flow (typically 40, against 50)."]
    assert f"{round(1000 * is_fault.mean())} faults were caught, and 0 missed" in answer[2]
    assert (result["held_out"]["roc_auc"], result["rule"]["held_out_error"]) == (1, 0)


def test_a_variable_that_adds_nothing_on_held_out_rows_is_said_to_be_spare(rng):
    is_fault = rng.random(300) < 0.2
    blocks = {"weights": {"beta": 1}}  # variables cost nothing
    result, answer = outcome(is_fault, blocks=blocks, flow=8 * is_fault + rng.normal(size=300))
    assert len(result["selected_variables"]) > 1
    assert "so flow may be enough" in " ".join(answer)


def test_one_cause_seldom_gets_a_spare_variable_and_a_weak_second_cause_is_kept():
    def chosen(seed, second):
        data = planted(seed, rows=500, variables=15, faults=50, shift=2.5)
        data.values[data.is_fault, 4] += second
        return set(train(data, config()).model.pipeline.selected.tolist())

    assert sum(chosen(seed, 0) == {1} for seed in range(10)) >= 7
    assert all(chosen(seed, 1.2) >= {1, 4} for seed in range(5))


def test_an_alarm_waits_for_several_rows_only_where_faults_last_and_the_score_hovers():
    def series(seed, shift, is_fault):
        data = planted(seed, len(is_fault), 3, faults=0, ordered=True)
        data.values[is_fault, 1] += shift
        return replace(data, is_fault=is_fault)

    lasting, lone = np.arange(1200) % 200 >= 140, np.arange(1200) % 7 == 0
    steady, plain = (train(series(0, 2, lasting), config(alarm=alarm)).model for alarm in ({}, {"n": 1}))
    assert cost(steady, series(1, 2, lasting)) < 0.5 * cost(plain, series(1, 2, lasting))
    for shift, is_fault in ((8, lasting), (2, lone)):
        assert train(series(0, shift, is_fault), config()).model.rule.n == 1


def test_noise_with_text_columns_has_no_signal_and_no_rule(rng):
    levels = {"lot": tuple(map(str, range(30))), "shift": ("a", "b", "c")}
    codes = {"lot": rng.integers(30, size=300), "shift": rng.integers(3, size=300)}
    result, answer = outcome(rng.random(300) < 0.15, levels, **codes)
    assert (result["held_out"]["signal"], result["rule"]) == ("none", None)
    assert answer[0].startswith("There is no signal")


def test_ordinary_columns_raise_no_doubt():
    for seed in range(20):
        data = simulated(218, 36, seed)
        assert not fault_stretches(data.is_fault)
        assert not results_of_faults(data.values, data.is_fault, data.is_text)
        assert not settings_held(data.values[:, 19])
        assert not follows_time(data.values[:, 19], data.is_fault)


@pytest.mark.parametrize("seed", range(3))
def test_two_variables_that_help_only_together_are_found_among_forty(seed):
    data = planted(seed, rows=300, variables=40, shift=0)
    data = replace(data, is_fault=data.values[:, 7] * data.values[:, 31] > 0.1)
    assert train(data, config()).model.pipeline.selected.tolist() == [7, 31]


def test_a_dozen_faults_on_both_sides_are_found():
    def both_sides(seed, rows, faults):
        data = planted(seed, rows, 10, faults, shift=0)
        data.values[data.is_fault, 3] += np.resize([4.5, -4.5], faults)
        return data

    models = [train(both_sides(seed, 200, 12), config()).model for seed in range(5)]
    assert all(3 in model.pipeline.selected for model in models)
    assert np.mean([cost(model, both_sides(99, 2000, 500)) for model in models]) < 0.06


def test_the_weights_move_only_the_limit():
    data, fresh = planted(rows=400, faults=80, shift=3), planted(1, 3000, faults=1000, shift=3)
    models = {a1: train(data, config(weights={"a1": a1, "a2": 1 - a1})).model for a1 in (0.05, 0.5, 0.95)}
    for a1, model in models.items():
        assert model.pipeline.limit == pytest.approx(np.log(a1 / (1 - a1)))
        assert np.array_equal(model.score(fresh.values).score, models[0.5].score(fresh.values).score)
        assert cost(model, fresh, a1) < 0.7 * min(a1, 1 - a1)


def test_a_false_alarm_rate_and_a_bound_on_the_error_are_kept():
    data, fresh = planted(rows=600, faults=80, shift=2.5, columns=(1, 4)), planted(1, 5000, faults=0)
    model = train(data, config(classifier={"limit": {"false_alarm": 0.05}})).model
    assert 0.02 < model.score(fresh.values).alarm.mean() < 0.08
    bounded = train(data, config(constraints={"max_f1": 0.2}, weights={"beta": 0.01}))
    assert (bounded.model.pipeline.selected.tolist(), bounded.searched.record.feasible) == ([1, 4], True)


@pytest.mark.parametrize("optimizer", sorted(set(OPTIMIZERS) - {"none"}))
def test_every_optimizer_minimises_the_smooth_loss(optimizer):
    data = planted(variables=4, shift=6)
    budget = {} if optimizer == "auto" else QUICK
    found, proven = (train(data, config(optimizer={"name": name, **budget})) for name in (optimizer, "exact"))
    assert 1 in found.model.pipeline.selected
    assert proven.searched.record.certified
    assert (
        proven.searched.record.objective
        <= found.searched.record.objective
        < proven.searched.record.objective + 0.005
    )


@pytest.mark.parametrize(
    ("given", "name"),
    [({}, "auto"), ({"limit": "weighted"}, "auto"), ({"C": 1}, "svdd"), ({"kernel": "linear"}, "svdd")],
)
def test_a_key_of_the_sphere_without_a_name_means_svdd(given, name):
    assert config(classifier=given).classifier.name == name


def test_with_few_faults_the_spheres_weighted_limit_beats_a_constant(project):
    settings, costs = load_config(project / "configs/injection_hard.yaml"), []
    for seed in range(4):
        ready, data = checked(settings, simulated(218, 36, seed))
        costs.append(cost(train(data, ready).model, simulated(3000, 36, 100 + seed), a1=0.05))
    assert np.mean(costs) < 0.045
