"""Historians, fleets, event logs, laboratory files and batches. All values are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultbench.data.dataset import Block
from faultbench.data.load import load_dataset
from faultbench.data.read import sources
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

NAN = np.nan


def plant(rows, seed=0, step="min"):
    noise = np.random.default_rng(seed).normal(size=(3, rows))
    readings = {"flow": 1200 + 30 * noise[0], "temp": 60 + 2 * noise[1], "level": 50 + 2 * noise[2]}
    times = pd.date_range("2024-03-01", periods=rows, freq=step)
    return pd.DataFrame({"time": times, **{name: values.round(3) for name, values in readings.items()}})


def fleet(rows):
    parts = [
        plant(rows, k).assign(machine=f"P{k + 1}", temp=lambda t, k=k: t.temp + 15 * k) for k in range(3)
    ]
    return pd.concat(parts).sort_values("time", kind="stable")


def curves(shots):
    rng, parts = np.random.default_rng(0), []
    for shot in range(1, shots + 1):
        t, bad = np.linspace(0, 40, rng.integers(36, 45)), shot % 5 == 0
        curve = 400 * np.exp(-(((t - 20) / 9) ** 2)) - bad * 60 * np.exp(-(((t - 26) / 2) ** 2))
        readings = {"t_ms": 50 * np.arange(len(t)), "pressure": curve + rng.normal(0, 3, len(t))}
        parts.append(pd.DataFrame({"shot": shot, **readings, "quality": "scrap" if bad else "ok"}))
    return pd.concat(parts).round(2)


def long_form(table, keep=("time",)):
    return table.melt(list(keep), var_name="Tag", value_name="Value").dropna()


@pytest.fixture
def save(tmp_path):
    def save(table, name="data.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def read(path, **keys):
    return load_dataset(DatasetSpec(path=path, **keys))


def streamed(data, path, monkeypatch, **keys):
    """As a model trained on `data` would be given the rows, a few at a time."""
    monkeypatch.setattr(sources, "CHUNK_BYTES", 700)
    monkeypatch.setattr("faultbench.data.read.table.SAMPLE_ROWS", 20)
    rows = Rows(path, data.spec.model_copy(update=keys), conventions=data.conventions)
    block = Block.joined(list(rows.blocks(data.names, data.levels)))
    return block if block.by is None else block.take(np.argsort(block.by, kind="stable"))


@pytest.mark.parametrize("seed", range(4))
def test_every_form_of_a_table_gives_the_same_rows(save, tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    table = plant(rng.integers(60, 200), seed, rng.choice(["10s", "min", "h"]))
    table["temp"] = table["temp"].mask(rng.random(len(table)) < 0.1)
    long = long_form(table)
    table.to_excel(tmp_path / "book.xlsx", index=False)
    table.astype({"flow": "float32"}).to_parquet(tmp_path / "table.parquet")
    for tag, own in long.groupby("Tag"):
        (tmp_path / "tags").mkdir(exist_ok=True)
        save(own[["time", "Value"]], f"tags/{tag}.csv")
    forms = [
        save(table),
        tmp_path / "book.xlsx",
        tmp_path / "table.parquet",
        save(long, "by_tag.csv"),
        save(long.sort_values("time", kind="stable"), "by_time.csv"),
        save(long.sample(frac=1, random_state=seed), "shuffled.csv"),
        tmp_path / "tags/*.csv",
    ]
    for path in forms:
        data = read(path, time="time")
        for found in (data, streamed(data, path, monkeypatch)):
            np.testing.assert_array_equal(found.values, table[list(data.names)], str(path))
            np.testing.assert_array_equal(found.time, table["time"])
        assert sorted(data.names) == ["flow", "level", "temp"]
    wide = read(forms[0], time="time")
    np.testing.assert_array_equal(streamed(wide, forms[4], monkeypatch).values, wide.values)


def test_a_long_file_keeps_a_repeated_hour_and_counts_what_it_cannot_place(save):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "03:30", "04:00"]
    table = plant(8).assign(time=[f"2024-10-27 {clock}" for clock in clocks]).reset_index()
    long = long_form(table, ["index", "time"]).sort_values("index", kind="stable").drop(columns="index")
    data = read(save(pd.concat([long, long[:1].assign(time="")])))
    np.testing.assert_array_equal(data.values, table[["flow", "temp", "level"]])
    assert any("left out 1 reading" in note for note in data.notes)


def test_one_reading_under_unknown_names_is_asked_about(save):
    with pytest.raises(InputError, match=r"dataset\.long.*dataset\.by"):
        read(save(long_form(plant(40)).set_axis(["time", "was", "wie"], axis=1)))


def test_tags_a_few_seconds_apart_are_put_on_a_step(save, tmp_path):
    rng = np.random.default_rng(0)
    for tag in ("flow", "temp"):
        stamps = 1709251200 + 60 * np.arange(200) + rng.integers(1, 9, 200)
        save(pd.DataFrame({"save_time": stamps, "value": plant(200)[tag]}), f"tag_{tag}.csv")
    data = read(tmp_path / "tag_*.csv")
    assert (data.names, data.spec.every, data.time[0]) == (
        ("tag_flow", "tag_temp"),
        "1min",
        np.datetime64("2024-03-01T00:01"),
    )
    np.testing.assert_array_equal(data.values, plant(200)[["flow", "temp"]])


def test_every_agrees_with_pandas_and_takes_nothing_from_later(save, monkeypatch):
    table = plant(600, step="20s")
    table["temp"] = table["temp"].where((table.index % 15 == 7) & (table.index < 300))  # slow, and then dead
    path = save(table)
    data = read(path, every="1min")
    expected = table.set_index("time").resample("1min", closed="right", label="right").mean()
    expected["temp"] = expected["temp"].ffill(limit=6)
    for found in (data, streamed(data, path, monkeypatch)):
        np.testing.assert_allclose(found.values, expected)
        np.testing.assert_array_equal(found.time, expected.index)


def test_every_keeps_faults_and_the_meaning_of_each_column(save):
    table = plant(7).assign(heading=[0, 350, 20, 90, 100, 1, 3], kwh=2.5, q=["ok", "bad", *["ok"] * 5])
    data = read(save(table), every="2min", angles="heading", summed="kwh", label="q", normal="ok")
    np.testing.assert_allclose(data.values[1:, 3:], [[5, 5], [95, 5], [2, 5]])
    assert data.is_fault.tolist() == [False, True, False, False]


def test_periods_and_idle_rows(save, monkeypatch):
    table = plant(240, step="h").assign(state=["RUN"] * 100 + ["Stop"] * 10 + [""] + ["load"] * 129)
    keys = {
        "from": "2024-03-02",
        "to": "2024-03-10",
        "exclude": {"from": "2024-03-03", "to": "2024-03-03 12:00"},
    }
    data = read(path := save(table), **keys, running={"state": ["RUN", "LOAD"], "flow": {"min": 0}})
    assert np.bincount(data.sequences).tolist() == [24, 40, 106]
    assert data.reading["rows_left_out"] == 70
    block = streamed(data, path, monkeypatch)
    assert block.rows[block.idle].tolist() == list(range(101, 111))
    assert (block.rows[block.starts].tolist(), np.isnan(block.values[block.idle]).all()) == ([61, 111], True)
    np.testing.assert_array_equal(block.values[~block.idle], data.values)
    assert len(read([{"path": path, "to": "2024-03-02"}])) == 24
    with pytest.raises(InputError, match=r"dataset\.to: 'March' is not a time"):
        read(path, to="March")


def test_events_label_the_rows_from_start_to_end(save, monkeypatch):
    table, starts = plant(3000), np.arange(200, 3000, 300)
    log = pd.DataFrame(
        {"start": table.time[starts].array, "end": table.time[starts + 29].array, "label": "overheat"}
    )
    data = read(path := save(table), events=save(log, "log.csv"))
    expected = (np.arange(3000) - 200) % 300 < 30
    assert data.is_fault.tolist() == streamed(data, path, monkeypatch).is_fault.tolist() == expected.tolist()
    assert set(data.labels) == {"normal", "overheat"}
    log = pd.DataFrame({"Start time": ["2024-03-01"], "End time": ["2024-03-01"], "machine": ["p2"]})
    data = read(save(fleet(1500)), events=save(log, "log.csv"))
    assert data.by[data.is_fault].tolist() == ["P2"] * 1440
    data = read(save(fleet(1500)), events=save(log.rename(columns={"machine": "Fault type"}), "log.csv"))
    assert set(data.labels) == {"normal", "p2"} and "holds for every machine" in data.notes[0]


def test_join_by_key(save):
    table = plant(60).assign(shot=np.arange(1, 61))
    lab = pd.DataFrame({"Shot": np.arange(1.0, 70, 3), "weight": np.arange(1, 70, 3) / 8})[::-1]
    data = read(save(table), target="weight", join={"path": save(lab, "lab.csv"), "key": "shot"})
    np.testing.assert_array_equal(data.target, np.arange(1, 61, 3) / 8)
    np.testing.assert_array_equal(data.values, table[["flow", "temp", "level"]][::3])
    assert "20 of the 23 rows" in data.notes[0]
    keys = {"target": "weight", "join": {"path": save(lab.assign(length=1.5), "lab.csv"), "key": "shot"}}
    assert "also adds 'length'" in read(save(table), **keys).notes[0]
    assert "also adds" not in read(save(table), **keys, ignore="len*").notes[0]


def test_by_time_a_variable_is_never_later_and_an_answer_is_nearest(save, monkeypatch):
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta([170, 610, 9000], "s")
    join = {
        "path": save(pd.DataFrame({"sampled": times, "ph": [6.5, 7.5, 8.5]}), "lab.csv"),
        "within": "2min",
    }
    data = read(path := save(plant(40)), join=join)
    expected = [NAN] * 3 + [6.5] * 2 + [NAN] * 6 + [7.5] * 2 + [NAN] * 27
    np.testing.assert_array_equal(data.values[:, 3], expected)
    np.testing.assert_array_equal(streamed(data, path, monkeypatch).values[:, 3], expected)
    data = read(path, join=join, target="ph")
    np.testing.assert_array_equal(data.time, plant(40).time[[3, 10]])


@pytest.mark.parametrize("form", ["interleaved", "stacked", "long"])
def test_a_fleet_is_found_and_each_machine_is_a_stream(save, monkeypatch, form):
    table = fleet(80)
    forms = {
        "stacked": table.sort_values("machine", kind="stable"),
        "long": long_form(table, ["time", "machine"]),
    }
    data = read(path := save(forms.get(form, table)))
    assert (data.spec.by, data.conventions.by_values) == ("machine", ("P1", "P2", "P3"))
    np.testing.assert_array_equal(
        data.of_value("P2").values, table[table.machine == "P2"][["flow", "temp", "level"]]
    )
    block = streamed(data, path, monkeypatch)
    np.testing.assert_array_equal(block.values, data.values)
    assert block.by.tolist() == data.by.tolist()


def test_shapes_are_found_under_names_that_say_nothing(save):
    table = fleet(80).rename(columns={"machine": "obj"})
    table["obj"] = table["obj"].str[1:]
    assert read(save(table)).spec.by == "obj"
    # Three samples a minute are one series.
    assert read(save(table.assign(temp=plant(240)["temp"].array))).by is None
    long = long_form(plant(30)).set_axis(["t_stamp", "tagid", "floatvalue"], axis=1)
    long = long.assign(t_stamp=np.tile(1.7e12 + 6e4 * np.arange(30), 3), tagid=np.repeat([7, 8, 9], 30))
    assert read(save(long)).names == ("7", "8", "9")
    table = curves(20).rename(columns={"shot": "colpo"})
    assert read(save(table), label="quality", normal="ok").spec.batch == "colpo"


def test_a_folder_stands_for_its_files(save, tmp_path):
    for tag in ("flow", "temp"):
        save(plant(30)[["time", tag]], f"{tag}.csv")
    assert read(tmp_path).names == ("flow", "temp")


def test_a_dead_tag_has_no_lines_in_a_long_file(save, monkeypatch):
    data = read(save(long := long_form(plant(30))))
    values = streamed(data, save(long[long["Tag"] != "temp"]), monkeypatch).values
    np.testing.assert_array_equal(values, data.values * [1, NAN, 1])


def test_columns_that_only_look_like_a_shape_are_left_alone(save):
    rng = np.random.default_rng(0)
    table = plant(400).assign(operator=rng.choice(["Ann", "Bo"], 400), batch=np.arange(400) // 20)
    table = table.assign(
        wear=np.arange(400) / 100 + rng.normal(0, 0.02, 400), pump=rng.choice([0, 359.0], 400)
    )
    table["density"] = 997 + rng.uniform(0, 0.01, (4, 100)).cumsum(axis=1).ravel()
    assert read(save(table), time="time").found == {}
    assert read(save(fleet(40)), by=False).by is None


def test_a_batch_becomes_the_means_of_its_parts(save, monkeypatch):
    table = curves(30)
    data = read(path := save(table), label="quality", normal="ok")
    assert (data.spec.batch, data.names[0], data.names[-1]) == (
        "shot",
        "pressure at 0-10%",
        "rows in the batch",
    )
    assert data.is_fault.tolist() == [shot % 5 == 0 for shot in range(1, 31)]
    shots = [own.to_numpy() for _, own in table.groupby("shot")["pressure"]]
    expected = [[*np.repeat(own, 10).reshape(10, -1).mean(axis=1), len(own)] for own in shots]
    block = streamed(data, path, monkeypatch)
    for found in (data, block):
        np.testing.assert_allclose(found.values, expected, atol=1e-7)
    assert block.time_texts.tolist() == [str(shot) for shot in range(1, 31)]
    long = long_form(table.assign(screw=1.5), ["shot", "t_ms", "quality"])
    np.testing.assert_array_equal(
        read(save(long), batch="shot", label="quality").values[:, :10], data.values[:, :10]
    )


def test_counters_angles_and_patterns(save, monkeypatch):
    table = plant(300).assign(total_m3=lambda t: 2e6 + (t.flow / 60).cumsum(), a_setpoint=1, b_setpoint=2)
    table["wind_direction"] = (355 + 5 * np.sin(np.arange(300))) % 360
    data = read(path := save(table), time="time", ignore="*_setpoint", conditions="lev*")
    assert (data.counters, data.angles, data.conditions) == (("total_m3",), ("wind_direction",), ("level",))
    assert data.names == ("flow", "temp", "level", "total_m3", "wind_direction")
    for found in (data, streamed(data, path, monkeypatch)):
        np.testing.assert_allclose(found.values[:, 3], [NAN, *table.flow[1:]], rtol=1e-6)


def test_a_laboratory_tag_between_the_others_goes_to_the_next_row(save):
    lab = pd.DataFrame({"time": plant(60).time[::10] + pd.Timedelta("17s"), "Tag": "ph", "Value": 7.5})
    data = read(save(pd.concat([long_form(plant(60)), lab])), target="ph")
    np.testing.assert_array_equal(data.values, plant(60)[["flow", "temp", "level"]][1::10])


def test_a_followed_long_file_gives_a_row_as_soon_as_it_has_every_tag(save, monkeypatch):
    data = read(path := save(long_form(plant(20)).sort_values("time", kind="stable")))
    lines = ["2024-03-01 00:20:00,flow,1\n", "2024-03-01 00:20:00,level,3\n2024-03-01 00:20:00,temp,2\n"]
    monkeypatch.setattr(sources.time, "sleep", lambda _: path.write_text(path.read_text() + lines.pop(0)))
    blocks = Rows(path, data.spec, follow=True, conventions=data.conventions).blocks(data.names)
    assert (len(next(blocks)), next(blocks).values.tolist()) == (20, [[1, 2, 3]])


def test_each_machine_has_its_own_regression_and_a_new_one_is_not_guessed_at(cli):
    table = fleet(80).assign(y=lambda t: t.machine.str[1].astype(int) * t.level).reset_index(drop=True)
    table[:210].to_csv("fleet.csv", index=False)
    table.loc[215, "machine"] = "P9"
    table[210:].to_csv("new.csv", index=False)
    assert cli("init", "fleet.csv", "--target", "y").status == 0
    assert "by: machine" in Path("fleet.yaml").read_text()
    assert list(
        cli("run", "fleet.yaml", "--set", "model=linear", "--out", "model", "--jobs", "1").result("model")[
            "values"
        ]
    ) == ["P1", "P2", "P3"]
    assert "'P9' (1 row)" in cli("predict", "model", "new.csv", "--out", "out").out
    expected = table["y"].mask(table["machine"] == "P9")[210:]
    np.testing.assert_allclose(pd.read_csv("out/predictions.csv")["prediction"], expected, atol=0.1)


def alarms_after(cli, train, new, *options):
    """init, run and monitor, as a user would."""
    train.to_csv("train.csv", index=False)
    new.to_csv("new.csv", index=False)
    assert cli("init", "train.csv", *options).status == 0
    assert cli("run", "train.yaml", "--out", "model", "--jobs", "1").status == 0
    assert cli("monitor", "model", "new.csv", "--out", "out").status == 0
    return pd.read_csv("out/alarms.csv")


def test_a_machine_that_runs_as_hot_as_another_alarms_alone(cli):
    table = fleet(700).reset_index(drop=True)
    hot = (table["machine"] == "P1") & (table.index >= 1800)
    long = long_form(table.assign(temp=table["temp"] + 15 * hot), ["time", "machine"])
    long = long.sort_values("time", kind="stable")
    alarms = alarms_after(cli, long[:4500], long[4500:])["alarm"].to_numpy()
    assert (alarms[hot[1500:]].all(), alarms[~hot[1500:]].mean() <= 0.03) == (True, True)


def test_each_shot_gets_a_verdict(cli):
    table = curves(100)
    train, new = table[table["shot"] <= 70], table[table["shot"] > 70]
    alarms = alarms_after(cli, train, new, "--label", "quality", "--normal", "ok")
    bad = alarms["shot"] % 5 == 0
    assert alarms["shot"].tolist() == list(range(71, 101))
    assert (1 - alarms["alarm"][bad].mean() + alarms["alarm"][~bad].mean()) / 2 < 0.05
    assert alarms["cause"][bad].str.startswith("pressure at 60-70%").all()
    assert Path("model/curves.png").exists() and Path("out/curves.png").exists()


def test_nylon(cli, real_data):
    table = pd.read_csv(real_data / "nylon/nylon.csv.gz")
    alarms = alarms_after(cli, table[table["batch_id"] <= 40], table[table["batch_id"] > 40]).set_index(
        "batch_id"
    )
    assert (len(alarms["alarm"].dropna()), set(alarms["score"].nlargest(2).index)) == (17, {53, 54})
    assert alarms["alarm"][[53, 54]].all() and alarms["alarm"].sum() <= 5


def test_la_haute_borne_as_published(real_data):
    data = read(real_data / "la_haute_borne/two_turbines.csv.gz", to="2015-01-01")
    assert (data.conventions.by_values, data.angles) == (("R80711", "R80721"), ("Ya_avg", "Wa_avg"))
    assert (data.conventions.step, data.time.max()) == (600, np.datetime64("2014-12-31T23:50"))
