import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import model_for, normal_rows
from faultbench.apply.monitor import feed
from faultbench.data.dataset import Dataset
from tests.processes import press_ctrl_c
from tests.support import QUICK, planted, table_of, wait_until

NAMES = [f"v{j}" for j in range(6)]


def process(rows=500, seed=0):
    return pd.DataFrame(normal_rows(1000, 6, np.random.default_rng(seed), memory=0.7)[:rows], columns=NAMES)


@pytest.fixture
def labelled_model(cli, write_config):
    table = table_of(planted(rows=300, faults=50, shift=7)).assign(valve=1.0)
    config = write_config(table, optimizer=QUICK, validation={"outer_folds": 0})
    assert cli("run", config, "--out", "model").result("model")["selected_variables"] == ["v1"]


@pytest.fixture
def dynamic_model(cli, write_config):
    blocks = {
        "denoise": {"wavelet": "db2", "level": 2, "components": "all"},
        "validation": {"outer_folds": 0},
    }
    config = write_config(process(), dataset={"ordered": True}, dynamics={"smoothing": 4}, **blocks)
    chosen = cli("run", config, "--out", "model").result("model")["hyperparameters"]
    assert chosen["lags"] > 0
    assert chosen["denoise_level"] == 2


@pytest.fixture
def watch(cli):
    def monitor(table, *options):
        table.to_csv("new.csv", index=False)
        ran = cli("monitor", "model", "new.csv", "--out", "out", *options)
        assert ran.status == 0, ran.err
        return ran, pd.read_csv("out/alarms.csv")

    return monitor


def quiet(rows=20):
    return table_of(planted(9, rows, faults=0), labelled=False).mul(0.3).assign(valve=1.0)


def test_alarms_have_their_cause_and_their_episodes(labelled_model, watch, cli):
    table = quiet()
    table.loc[[3, 4, 5, 10], "v1"] = 7
    table.loc[12, "v4"] = -12
    table.loc[15, "valve"] = 1.000001
    table["quality"] = np.where(np.isin(np.arange(20), [2, 3, 4, 5, 18]), "bad", "ok")
    ran, alarms = watch(table[table.columns[::-1]].rename(columns=str.upper))
    assert list(alarms) == ["row", "score", "limit", "alarm", "novel", "cause"]
    assert alarms["row"].tolist() == list(range(1, 21))
    raised = alarms[alarms["alarm"] == 1].set_index("row")
    assert raised["cause"].to_dict() == {4: "v1", 5: "v1", 6: "v1", 11: "v1", 13: "v4", 16: "valve"}
    assert raised["novel"].tolist() == [0, 0, 0, 0, 1, 1]
    episodes = pd.read_csv("out/episodes.csv")
    assert episodes[["start", "length"]].to_numpy().tolist() == [[4, 3], [11, 1], [13, 1], [16, 1]]
    card = ran.result("out")["against_labels"]
    assert (card["detection_rate"], card["false_alarm_rate"], card["mean_delay_rows"]) == (3 / 5, 3 / 15, 1)
    assert (card["fault_episodes"], card["episodes_detected"]) == (2, 1)
    assert {"control_chart.png", "contributions.png", "report.html"} <= {
        p.name for p in Path("out").iterdir()
    }
    assert cli("monitor", "model/model.zip", "new.csv", "--fail-on-alarm").status == 3


def test_a_row_without_a_needed_value_is_not_judged(labelled_model, watch):
    table = quiet().astype(object)
    table.loc[2, "v1"], table.loc[3, "v1"], table.loc[4, "v0"] = np.nan, "Bad Input", np.nan
    ran, alarms = watch(table)
    assert (
        np.flatnonzero(alarms["alarm"].isna()).tolist()
        == np.flatnonzero(alarms["score"].isna()).tolist()
        == [2, 3]
    )
    assert (ran.result("out")["not_judged"], alarms["alarm"].sum()) == (2, 0)


def test_a_missing_column_is_an_error_or_leaves_the_guard_on_the_others(labelled_model, watch, cli):
    ran, alarms = watch(quiet()[["v1", "v2"]].assign(v2=99))
    assert (ran.err.count("guard"), alarms["novel"].sum(), set(alarms["cause"])) == (1, 20, {"v2"})
    assert "nearly every row" in ran.out
    assert watch(quiet()[["v1", "v2"]])[1]["alarm"].sum() == 0
    quiet().drop(columns="v1").to_csv("lacking.csv", index=False)
    refused = cli("monitor", "model", "lacking.csv", "--out", "out")
    assert (refused.status, "no column 'v1'" in refused.err) == (2, True)
    assert len(pd.read_csv("out/alarms.csv")) == 20


def test_labels_and_columns_that_cannot_be_what_was_meant_are_pointed_out(labelled_model, watch, cli):
    notes = watch(quiet().assign(quality="good", v5=np.nan))[0].err
    assert "No row of new.csv is labelled ok" in notes
    assert "no number in v5" in notes
    watch(quiet())
    assert cli("monitor", "model", "new.csv", "--label", "quality").status == 2


def test_k_of_n(labelled_model, watch):
    table = quiet()
    table.loc[[2, 8, 10], "v1"] = 7
    alarms = watch(table, "--rule", "2/4")[1]
    assert np.flatnonzero(alarms["alarm"]).tolist() == [10, 11]
    assert set(alarms["cause"].dropna()) == {"v1"}


def test_it_will_not_write_over_the_model(labelled_model, cli):
    assert cli("monitor", "model", "plant.csv", "--out", "model").status == 2
    assert Path("model/model.zip").exists()


def test_a_score_is_the_same_whole_cut_short_or_in_small_blocks(dynamic_model, watch, monkeypatch):
    table = process(1000)[500:].reset_index(drop=True)
    table.loc[200:260, "v2"] += 8
    table.loc[300, "v0"] = np.nan
    table["quality"] = np.where((table.index >= 190) & (table.index <= 260), "bad", "ok")
    options = "--rule", "2/3", "--label", "quality", "--normal", "ok"
    ran, whole = watch(table, *options)
    card, episodes = ran.result("out")["against_labels"], pd.read_csv("out/episodes.csv")
    assert card["episodes_detected"] == 1
    pd.testing.assert_frame_equal(watch(table[:230], *options)[1], whole[:230], rtol=1e-9, check_dtype=False)

    def line_by_line(self, rows):
        for block in rows.blocks(NAMES):
            yield from (block.take(slice(row, row + 1)) for row in range(len(block)))

    monkeypatch.setattr(feed.Feed, "_whole_rows", line_by_line)
    ran, single = watch(table, *options)
    pd.testing.assert_frame_equal(single, whole, rtol=1e-9)
    pd.testing.assert_frame_equal(pd.read_csv("out/episodes.csv"), episodes)
    assert ran.result("out")["against_labels"] == card


def test_following_a_growing_file_waits_for_whole_lines(dynamic_model, watch, spawn):
    table = process(560)[500:].copy()
    table.loc[540:, "v3"] += 30
    whole, text = watch(table)[1], Path("new.csv").read_text()
    cut = text.index("\n", len(text) // 2) - 9
    Path("live.csv").write_text(text[:cut])
    follower, alarms = (
        spawn("monitor", "model", "live.csv", "--follow", "--out", "live"),
        Path("live/alarms.csv"),
    )
    wait_until(lambda: alarms.exists() and alarms.read_text().count("\n") == text[:cut].count("\n"))
    with Path("live.csv").open("a") as live:
        live.write(text[cut:])
    wait_until(lambda: alarms.read_text().count("\n") == 61)
    press_ctrl_c(follower)
    out, err = follower.communicate(timeout=60)
    assert follower.returncode == 0, err
    assert "ALARM from row 41: v3" in out
    pd.testing.assert_frame_equal(pd.read_csv(alarms), whole, rtol=1e-9)
    assert Path("live/report.html").exists()

    piped = spawn("monitor", "model", "-", "--follow", "--out", "piped", stdin=subprocess.PIPE)
    piped.communicate(text, timeout=60)
    pd.testing.assert_frame_equal(pd.read_csv("piped/alarms.csv"), whole, rtol=1e-9)


def test_newest_first_files_and_sequences_are_judged_in_their_own_time(cli, write_config, watch):
    stamped = process(900).assign(
        stamp=pd.date_range("2026-03-13", periods=900, freq="min"), batch=np.arange(900) // 100
    )
    config = write_config(
        stamped[:500], dataset={"ordered": True, "sequence": "batch"}, validation={"outer_folds": 0}
    )
    assert cli("run", config, "--out", "model").status == 0
    forward = watch(stamped[500:])[1]
    assert forward["stamp"][0] == "2026-03-13 08:20:00"
    assert watch(stamped[600:])[1]["score"].tolist() == pytest.approx(forward["score"][100:].tolist())
    order = np.random.default_rng(0).permutation(400)
    assert watch(stamped[500:].iloc[order])[1]["score"].tolist() == pytest.approx(
        forward["score"][order].tolist()
    )
    sparse = stamped.assign(batch=stamped["batch"].where(stamped.index % 50 == 0))
    assert watch(sparse[500:])[1]["score"].tolist() == pytest.approx(forward["score"].tolist())
    assert "no column 'stamp'" in watch(stamped[500:].drop(columns="stamp"))[0].err
    backward = watch(stamped[500:][::-1])[1]
    assert backward["row"].tolist() == list(range(1, 401))
    assert backward["score"][::-1].tolist() == pytest.approx(forward["score"].tolist())


@pytest.mark.parametrize(
    ("faults", "ordered", "blocks"),
    [
        (30, False, {"optimizer": QUICK}),
        (30, True, {"optimizer": QUICK, "denoise": {"tune": False}, "classifier": "mddm"}),
        (
            30,
            False,
            {
                "classifier": "svdd",
                "optimizer": "none",
                "alarm": {"guard": False},
                "weights": {"a1": 1, "a2": 0},
            },
        ),
        (0, False, {}),
        (0, False, {"classifier": {"s": 0.05}, "alarm": {"guard": False}}),
        (0, False, {"classifier": "pca"}),
        (0, True, {}),
        (0, True, {"denoise": {}}),
    ],
    ids=str,
)
def test_a_reading_a_million_deviations_out_alarms_in_any_column(faults, ordered, blocks):
    model = model_for(planted(rows=300, faults=faults, ordered=ordered), **blocks)
    for column in range(6):
        for row, size in ((0, 1e6), (30, -1e6), (30, np.inf), (30, 1e300)):
            values = planted(1, 40, faults=0).values
            values[row, column] = size
            assert model.score(values).alarm[row]


def test_a_stuck_sensor_is_novel():
    values = process(1000).to_numpy().copy()
    model = model_for(Dataset(values[:500], tuple(NAMES), np.zeros(500, bool), ordered=True))
    values[700:, 4] = values[700, 4]
    verdicts = model.score(values[500:])
    assert verdicts.alarm[210:].all()
    assert verdicts.alarm[:200].mean() < 0.05
    assert verdicts.contributions[verdicts.novel[verdicts.alarm]][-1].argmax() == 4


def test_the_guard_leaves_room_for_a_drifting_column_and_none_for_a_steady_one():
    data, rates = planted(rows=900, faults=90, shift=7), []
    for seed in range(8):
        data.values[:, 4] = np.random.default_rng(seed).normal(size=900).cumsum()
        model = model_for(data.take(np.arange(450)), optimizer=QUICK)
        rates.append(model.score(data.values[450:]).novel.mean())
        assert model.score(data.values[:5] + np.array([0, 0, 9, 0, 0, 0])).alarm.all()
    assert np.mean(rates) < 0.02


def test_the_guard_rarely_fires_on_normal_rows():
    model = model_for(planted(rows=218, variables=36), optimizer=QUICK)
    assert model.score(planted(1, 20_000, 36, faults=0).values).novel.mean() < 0.002


def test_ctrl_c_in_the_middle_of_a_block_loses_none_of_its_episodes(labelled_model, watch, tmp_path):
    program = (
        "import signal; from faultbench.apply.monitor.lines import Headings as F; write = F.row_lines; "
        "F.row_lines = lambda *a: (write(*a), signal.raise_signal(signal.SIGINT))[0]; "
        "from faultbench.cli import main; main()"
    )
    watch(quiet().assign(v1=7))
    arguments = ["monitor", "model", "new.csv", "--follow", "--out", "live"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, timeout=60, capture_output=True)
    assert pd.read_csv("live/episodes.csv")["length"].tolist() == [20]


def test_run_and_monitor_agree_on_the_miss_rate_when_fault_rows_are_blank(cli, write_config, watch):
    data = planted(rows=400, faults=100, shift=9)
    data.values[np.flatnonzero(data.is_fault)[:15], 1] = np.nan
    config = write_config(table_of(data), optimizer=QUICK)
    held_out = cli("run", config, "--out", "model").result("model")["held_out"]
    watched = watch(table_of(data))[0].result("out")["against_labels"]
    assert watched["miss_rate"] == pytest.approx(0.15, abs=0.011)
    assert held_out["miss_rate"] == pytest.approx(watched["miss_rate"], abs=0.021)


@pytest.mark.parametrize("cells", [1, 2**19])
def test_a_blank_does_not_split_an_episode(labelled_model, watch, monkeypatch, cells):
    monkeypatch.setattr(feed, "_BLOCK_CELLS", cells)
    table = quiet()
    table.loc[3:9, "v1"] = [7, 7, np.nan, np.nan, 7, np.nan, 0]
    table.loc[18:, "v1"] = [7, np.nan]
    watch(table)
    assert pd.read_csv("out/episodes.csv")[["start", "length"]].to_numpy().tolist() == [[4, 5], [19, 1]]
