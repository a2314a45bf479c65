"""The default monitor, learnt from normal rows. Every plant here is simulated."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import plants
from benchmarks.monitoring import false_alarm_rate, model_for
from benchmarks.plants import judge, learn
from faultbench.alarms.result import AlarmRule
from faultbench.arrays import stretches
from faultbench.data.dataset import Dataset
from faultbench.features.readings import BLANK
from faultbench.models.neighbourhood import Neighbourhood, mean_of
from faultbench.models.whitener import Whitener
from faultbench.storage.model_file import load_model

QUIET, CAUGHT = 0.03, 0.85


@pytest.fixture
def noise():
    return plants.noise_from(0)


@pytest.fixture
def plant(noise):
    return partial(plants.plant, noise)


def after(table, rows, **fields):
    return judge(learn(table[:rows], **fields), table[rows:])


def episodes(result):
    return sum(result.alarm[run.start] for run in stretches(result.alarm, len(result.alarm)))


def first_cause(result, table):
    return table.columns[result.contributions.sum(axis=0).argmax()]


def test_a_lasting_fault_is_one_episode_with_its_cause_and_expected_value(noise):
    table = plants.hot_bearing(noise).table
    result = after(table, 8000)
    assert result.alarm[1000:].mean() > CAUGHT
    assert (episodes(result), first_cause(result, table)) == (1, "temp")
    assert 57 < result.expected[-1, 1] < 63


@pytest.mark.parametrize("conditions", [(), ("wind",)])
def test_a_turbine_that_stands_in_good_wind(noise, conditions):
    wind = np.append(np.abs(5.5 + 2.5 * noise(6500, 0.98)), 10 + 0.3 * noise(100, 0.9))
    on = (wind > 3) & (np.arange(6600) < 6500)
    power = on * 2000 / (1 + np.exp((9 - wind) / 1.3)) * (1 + 0.08 * noise(6600)) + 3 * noise(6600)
    result = after(
        pd.DataFrame({"wind": wind, "power": power, "pitch": 88 * ~on + 0.3 * noise(6600)}),
        6000,
        conditions=conditions,
    )
    assert result.alarm[:500].mean() < QUIET < CAUGHT < result.alarm[500:].mean()
    if conditions:
        assert result.contributions[:, 0].max() < 1e-6
        assert result.expected[-1, 1] > 1000


def test_a_condition_out_of_its_range_is_drift_and_no_fault(noise):
    result = after(plants.new_load(noise).table, 2000, conditions=("load",))
    assert result.alarm.mean() < QUIET
    assert result.drift[-1, 0] > 10


@pytest.mark.parametrize("start_up", [0, 200])
def test_a_broken_relation_within_the_range_whatever_the_record_begins_with(noise, start_up):
    table = plants.fouled(noise, start_up).table
    result = after(table, 2700)
    assert result.alarm[:1300].mean() < QUIET < CAUGHT < result.alarm[1300:].mean()
    assert first_cause(result, table) == "approach"


def test_a_mode_that_ran_once_is_quiet_is_watched_and_blinds_nothing(plant, noise):
    table, on = plant(2700), np.zeros(2700)
    on[900:1040] = on[2100:2150] = 1
    on[2600:] = 2  # the pump draws twice its current
    table.loc[2300:2499, "flow"] += 150 * noise(200)
    result = after(table.assign(amps=on * (40 + noise(2700)) + 0.002 * noise(2700)), 2000)
    assert result.alarm[:300].mean() < QUIET
    assert min(result.alarm[300:500].mean(), result.alarm[600:].mean()) > 0.7


@pytest.mark.parametrize(
    ("column", "rows", "value"),
    [("temp", slice(400, 480), -9999), ("temp", slice(0, 330), np.nan), ("level", slice(1000, None), np.nan)],
    ids=["error codes", "gappy", "dead tag"],
)
def test_cells_without_a_reading_hide_no_fault(plant, column, rows, value):
    table = plant(1200)
    table.loc[1100:, "temp"] += 40
    table.loc[rows, column] = table.loc[1010:1030, column] = value
    result = after(table, 1000)
    assert result.judged.all()
    assert result.expected[100:, 1].mean() == pytest.approx(60, abs=1)
    assert result.alarm.tolist() == [False] * 100 + [True] * 100
    assert result.dead[10:30, table.columns.get_loc(column)].all()


@pytest.mark.parametrize("kept", [np.s_[::20], np.s_[:3], np.s_[::2]], ids=["laboratory", "three", "half"])
def test_a_column_that_was_mostly_blank_may_fill_up(plant, kept):
    table = plant(1600)
    table.loc[:599, "temp"] = table["temp"][:600][kept]
    table.loc[1500:, "temp"] += 100
    result = after(table, 600)
    assert result.alarm[:900].mean() < QUIET < CAUGHT < result.alarm[900:].mean()


def test_a_dead_tag_does_not_break_its_relations(plant, noise):
    table = plant(2000).assign(outflow=lambda t: 0.37 * t.flow + 0.1 * noise(2000))
    table.loc[1200:, "flow"] = np.nan
    table.loc[1500:1509] = np.nan
    result = after(table, 1000)
    assert not result.alarm.any()
    assert np.flatnonzero(~result.judged).tolist() == list(range(500, 510))


@pytest.mark.parametrize("digits", [2, 1, 0])
def test_a_rounded_export_is_quiet_and_still_watched(plant, noise, digits):
    table = plant(3000, 0.9).assign(outflow=lambda t: 0.37 * t.flow + 1e-4 * noise(3000), setpoint=71.234)
    table["ratio"] = (297.7 + 0.5 * noise(3000, 0.9)) / 10**digits  # it varies by less than is rounded off
    table.loc[2900:, "temp"] += 20
    result = judge(learn(table[:2000]), table[2000:].round(digits))
    assert result.alarm[:900].mean() < QUIET < CAUGHT < result.alarm[900:].mean()


def test_the_alarms_do_not_depend_on_where_north_is(plant, noise):
    table, swing = plant(3000), 16 * noise(3000, 0.95)
    swing[2800:] += 150
    results = [
        after(table.assign(wind=(swing + turn) % 360), 1500, angles=("wind",)) for turn in (0, 35, 180)
    ]
    assert results[0].alarm[:1300].mean() < QUIET < CAUGHT < results[0].alarm[1300:].mean()
    for turned in results[1:]:
        assert turned.score == pytest.approx(results[0].score, abs=1e-6)


def test_late_rows_gaps_and_another_step_are_quiet(plant):
    table = plant(6000, 0.98)
    model, new, order = learn(table[:3000]), table[3000:], np.arange(3000)
    for at in range(0, 2900, 40):
        order[[at, at + 25]] = order[[at + 25, at]]
    for rows in (new.iloc[order], new[np.arange(3000) % 480 < 100], new[::15]):
        assert judge(model, rows).alarm.mean() < QUIET
    assert model.score(new[::15].to_numpy()).alarm.mean() > 0.5  # without their times, they are leaps


def test_a_named_detector_with_dynamics_respects_time_too(cli, write_config, plant):
    table = plant(1500, 0.98).assign(time=pd.date_range("2024-03-01", periods=1500, freq="min"))
    config = write_config(table, dataset={"time": "time"}, classifier="svdd", validation={"outer_folds": 0})
    assert cli("run", config, "--out", "model").status == 0
    table[::15].to_csv("new.csv", index=False)
    assert cli("monitor", "model", "new.csv", "--out", "out").result("out")["alarms"] <= 3


class TestDrift:
    @pytest.fixture
    def worn(self, plant, noise):
        return plant(5000).assign(wear=np.arange(5000) / 500 + 0.1 * noise(5000))

    def test_at_the_pace_of_training_it_is_reported_and_no_alarm(self, worn):
        result = after(worn, 2000)
        assert not result.alarm.any()
        assert result.drift[-1] == pytest.approx([0, 0, 0, 6], abs=0.5)

    def test_a_later_file_may_start_where_the_drift_has_got_to(self, worn):
        assert not judge(learn(worn[:2000]), worn[4500:]).alarm.any()

    @pytest.mark.parametrize("added", [np.full(2000, 4.0), np.arange(2000) / 50], ids=["step", "faster"])
    def test_beyond_that_pace_it_alarms_and_is_never_absorbed(self, worn, added):
        worn.loc[3000:, "wear"] += added
        result = after(worn, 2000)
        assert result.alarm[1300:].all()
        assert first_cause(result, worn) == "wear"

    def test_a_step_in_an_unsteady_variable_is_held(self, plant, noise):
        table = plant(2000).assign(ambient=np.sin(np.arange(2000) / 200) + 0.02 * noise(2000))
        table.loc[1300:, "ambient"] += 5
        assert after(table, 1000).alarm.tolist() == [False] * 300 + [True] * 700

    def test_leading_blanks_are_no_trend(self, plant):
        table = plant(1000)
        table.loc[:329, "temp"], table.loc[330, "temp"] = np.nan, 65
        assert not learn(table).groups[0].monitor.wander.wanders.any()

    def test_a_relation_to_steady_variables_is_watched_within_the_range(self, noise):
        case = plants.tied(noise)
        model = learn(case.table[: case.training])
        assert model.groups[0].monitor.wander.wanders.tolist() == [True, False, False]
        false_alarms, caught = case.rates()
        assert false_alarms < QUIET < CAUGHT < caught

    @pytest.mark.parametrize("seed", range(4))
    def test_a_change_of_load_in_training_is_no_wander(self, seed):
        false_alarms, caught = plants.two_loads(plants.noise_from(seed)).rates()
        assert false_alarms < QUIET < CAUGHT < caught

    def test_a_steady_variable_may_not_drift_however_slowly(self, worn):
        worn.loc[2000:, "temp"] += np.arange(3000) / 100
        assert after(worn, 2000).alarm[1500:].all()


@pytest.mark.parametrize("classifier", ["auto", "pca", "svdd"])
def test_a_stuck_sensor_is_counted_apart(plant, classifier):
    table = plant(1200, 0.5)
    table.loc[1100:, "level"] = 50.123
    result = learn(table[:1000], {"classifier": classifier}).score(table[1000:].to_numpy())
    assert np.flatnonzero(result.stuck).tolist() == list(range(109, 200))
    assert result.alarm[109:].all()
    assert result.novel[109:].mean() > 0.9
    assert first_cause(result, table) == "level"


@pytest.mark.parametrize("columns", [0, 70])
def test_verdicts_do_not_depend_on_the_blocks_and_the_state_does_not_grow(plant, noise, columns):
    table = plant(900, 0.8).assign(
        wear=np.arange(900) / 100 + 0.1 * noise(900), **{f"x{j}": noise(900) for j in range(columns)}
    )
    table.loc[700:760, "temp"] += 20
    table.loc[[650, 720, 721], "flow"] = table.loc[730] = np.nan
    table.loc[800:, "level"] = 50.123
    model, new = replace(learn(table[:600]), rule=AlarmRule(2, 3)), table[600:].drop(range(680, 690))
    values, times, starts = new.to_numpy(), 60.0 * new.index.to_numpy(), new.index.isin([600, 750])
    whole, last = model.advance({}, values, starts, times)
    state, parts = {}, []
    for block in np.split(np.arange(len(new)), [1, 2, 3, 80, 81, 95, 120, 121, 140, 195]):
        part, state = model.advance(state, values[block], starts[block], times[block])
        parts.append(part)
    assert 100 < whole.alarm.sum() < 200
    for name in ("score", "alarm", "novel", "judged", "stuck", "expected", "contributions"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        np.testing.assert_allclose(joined, getattr(whole, name), rtol=1e-9, atol=1e-9, err_msg=name)
    early = model.advance({}, values[:5], starts[:5], times[:5])[1]
    assert {key: part.shape for key, part in early.items()} == {key: part.shape for key, part in last.items()}


@pytest.mark.parametrize(("rows", "columns", "seeds"), [(40, 100, 6), (300, 8, 6)])
def test_false_alarms_on_fresh_rows(rows, columns, seeds):
    assert 0.002 < false_alarm_rate(rows, columns, seeds) < 0.02
    assert false_alarm_rate(rows, columns, seeds, ordered=True) < 0.005


def test_one_rough_stretch_of_a_short_record_sets_no_limit(plant):
    table = plant(400, 0.9)
    table.loc[200:207] += np.outer([1, -1] * 4, 3 * table.std())
    assert learn(table).groups[0].monitor.unit == 1


def test_two_odd_rows_do_not_blind_a_short_table(noise):
    rows = noise(57 * 20).reshape(57, 20)
    rows[52:54] += 30 * noise(40).reshape(2, 20)
    model = model_for(Dataset(rows, tuple(map(str, range(20))), np.zeros(57, bool)))
    assert model.score(rows[:20] + 12 * np.eye(20)).alarm.mean() > CAUGHT


@pytest.mark.parametrize("count", [35, 100])
def test_neighbours_are_the_nearest_by_the_cells_that_are_there(noise, count):
    references, rows = noise(6 * count).reshape(count, 6), noise(120).reshape(20, 6)
    weights, slack = np.arange(1.0, 7), BLANK * (noise(120).reshape(20, 6) > 1)
    distances = np.linalg.norm((rows[:, None] - references) * weights * (slack == 0)[:, None], axis=2)
    near = Neighbourhood(references, weights).nearest(rows, slack)
    assert near.shape == (20, min(count // 5, 12))
    assert all(len(set(row)) == len(row) for row in near.tolist())
    # Scores are rounded to 1/64, so near ties may fall either way.
    found = np.take_along_axis(distances, near, axis=1)
    assert found == pytest.approx(np.sort(distances, axis=1)[:, : near.shape[1]], abs=0.02)
    assert mean_of(references, near) == pytest.approx(references[near].mean(axis=1))


def test_whitening_with_a_blank_gives_the_marginal_mahalanobis_distance(noise):
    rows, slack = noise(4000).reshape(1000, 4) @ noise(16).reshape(4, 4), np.zeros((1000, 4))
    whitener = Whitener.fit(rows, slack, np.ones(1000, bool), np.full(4, 0.01), np.zeros(4, bool), False)[0]
    others = np.linalg.inv(np.linalg.inv(whitener.precision)[1:, 1:])
    slack[:, 0] = BLANK
    whitener.linear(rows, slack)
    assert ((rows @ whitener.whiten) ** 2).sum(axis=1) == pytest.approx(
        np.einsum("ij,jk,ik->i", rows[:, 1:], others, rows[:, 1:])
    )


def test_run_reports_shifts_that_new_rows_bear_out(cli, write_config, plant, noise):
    table = plant(3000, 0.9).assign(bearing=360 * (noise(3000) * 10 % 1))
    table.loc[420:500, "temp"] = -9999
    dated = table[:2000].assign(time=pd.date_range("2024-03-01", periods=2000, freq="10min"))
    ran = cli(
        "run",
        write_config(dated, dataset={"time": "time", "angles": ["bearing"]}),
        "--out",
        "model",
        "--jobs",
        1,
    )
    found, said = ran.result("model"), " ".join((ran.out + ran.err).split())
    assert "no shift in bearing" in said
    assert "-9999 in temp" in said
    assert found["smallest_shift"]["bearing"] is None
    assert found["held_out"]["false_alarm_rate"] < 0.01
    assert found["held_out"]["false_episodes_a_week"] == pytest.approx(
        found["held_out"]["false_episodes"] / (2000 / 1008)
    )
    model, new = load_model(Path("model")).model, table[2000:]
    for name in ("flow", "temp", "level"):
        small, large = (
            model.score(
                new.assign(**{name: new[name] + times * found["smallest_shift"][name]}).to_numpy()
            ).alarm.mean()
            for times in (0.3, 1.5)
        )
        assert small < 0.5 < CAUGHT < large
