"""`monitor` as a standing job: stopped and resumed, on files that grow, roll and rotate, with its events."""

import errno
import gzip
import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.monitoring import normal_rows
from faultbench import run_config
from faultbench.apply.monitor import events
from faultbench.data.read import sources
from tests.processes import FORKS, KILLED, WINDOWS, held_open, run_command, status_if_killed_at
from tests.support import files_in, wait_until

LINES = ("alarms.csv", "episodes.csv", "events.jsonl")
KEEP_EVENT = "import sys; open('sent', 'ab').write(sys.stdin.buffer.read())"


def python(program):
    return (subprocess.list2cmdline if WINDOWS else shlex.join)([sys.executable, "-Sc", program])


@contextmanager
def in_a_spreadsheet(monkeypatch, *paths):
    """Others may only read these files. Only Windows has such locks; elsewhere they are simulated."""
    real = Path.open

    def locked(path, mode="r", *others, **options):
        if path.name in [one.name for one in paths] and mode != "rb":
            raise PermissionError(errno.EACCES, "in use")
        return real(path, mode, *others, **options)

    with held_open(*paths) if WINDOWS else monkeypatch.context() as patch:
        if not WINDOWS:
            patch.setattr(Path, "open", locked)
        yield


def plant(machines):
    """500 minutes of each machine to train on, and 200 with three faults in each, the last still going on."""
    tables = []
    for seed, machine in enumerate(machines):
        table = pd.DataFrame(normal_rows(700, 3, np.random.default_rng(seed), 0.5), columns=["°C", "b", "c"])
        for start, stop in ((530, 545), (590, 610), (685, 700)):
            table.loc[start + 3 * seed : stop, "°C"] += 30
        table.loc[640:650] = np.nan
        tables.append(
            table.round(4).assign(time=pd.date_range("2026-03-13", periods=700, freq="min"), unit=machine)
        )
    table = pd.concat(tables).sort_index(kind="stable").drop(columns=["unit"] if len(machines) == 1 else [])
    return table.loc[:499], table.loc[500:].reset_index(drop=True)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    models = {}
    for name, machines, keys in (("one", "A", "time: time"), ("fleet", "AB", "time: time, by: unit")):
        folder, (old, new) = tmp_path_factory.mktemp(name), plant(machines)
        old.to_csv(folder / "old.csv", index=False)
        (folder / "plant.yaml").write_text(
            f"dataset: {{path: old.csv, {keys}}}\nvalidation: {{outer_folds: 0}}"
        )
        run_config(folder / "plant.yaml", folder / "model", jobs=1)
        models[name] = folder / "model", new
    return models


@pytest.fixture
def job(request, trained, cli, monkeypatch):
    monkeypatch.setattr("faultbench.report.files.render_chart", lambda *_: "")  # most of a short run's time

    class Job:
        model, rows = trained[getattr(request, "param", "one")]

        def run(self, rows, *options, out="out", status=0):
            if rows is not None:
                rows.to_csv("log.csv", index=False)
            ran = cli("monitor", self.model, "log.csv", "--out", out, *options)
            assert ran.status == status, ran.err
            return ran

        def assert_unbroken(self, rows=None):
            self.run(self.rows if rows is None else rows, out="whole")
            for name in LINES:
                read = pd.read_csv if name.endswith("csv") else lambda path: pd.read_json(path, lines=True)
                pd.testing.assert_frame_equal(read(Path("out", name)), read(Path("whole", name)), rtol=1e-7)

    return Job()


def events_in(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()] if Path(path).exists() else []


@pytest.mark.parametrize("job", ["one", "fleet"], indirect=True)
@pytest.mark.parametrize("kept", [1000, 120, None], ids=["growing", "rolling", "fresh each time"])
def test_resumed_runs_give_the_lines_of_an_unbroken_one(job, kept):
    cuts = [round(share * len(job.rows)) for share in (0, 0.18, 0.18, 0.48, 0.72, 0.96, 1)]
    for before, cut in pairwise(cuts):
        job.run(job.rows[before if kept is None else max(cut - kept, 0) : cut], "--resume")
    job.assert_unbroken()
    kinds = [event["event"] for event in events_in("out/events.jsonl")]
    assert kinds.count("alarm") >= 3 and kinds.count("blind") == kinds.count("sighted") > 0


def test_an_episode_gives_its_first_cause_where_that_was_furthest_from_expected(job):
    job.run(job.rows)
    rows, episodes = (pd.read_csv(f"out/{name}") for name in LINES[:2])
    assert len(episodes) >= 3
    for episode in episodes.itertuples():
        own = rows[episode.start - 1 : episode.end]
        worst = own.loc[(own["actual"] - own["expected"]).abs().idxmax()]
        assert (episode.actual, episode.expected) == (worst["actual"], worst["expected"])
        assert (episode.peak, episode.actual) == (own["score"].max(), job.rows["°C"][worst["row"] - 1])


def test_a_rolling_export_needs_no_times_and_may_be_newest_first(job):
    for rows in (job.rows.drop(columns="time"), job.rows[::-1]):
        for cut in (70, 95, 150, 200):
            job.run(
                rows[(rows.index < cut) & (rows.index >= cut - 80)],
                *(["--resume"] if cut > 70 or "time" in rows else []),
                out="out" if "time" in rows else "bare",
            )
    job.assert_unbroken()
    job.run(job.rows.drop(columns="time"), out="bare whole")
    pd.testing.assert_frame_equal(pd.read_csv("bare/alarms.csv"), pd.read_csv("bare whole/alarms.csv"))


def test_a_revised_last_row_repeats_nothing_and_a_half_written_one_waits(job):
    job.run(job.rows[:60], "--resume")
    revised = job.rows[20:120].copy()
    revised.loc[59, "b"] += 0.1
    Path("log.csv").write_text(revised.to_csv(index=False)[:-4], encoding="utf-8")
    assert job.run(None, "--resume").result("out")["rows"] == 119
    job.run(job.rows[100:], "--resume")
    job.assert_unbroken()


def test_faults_in_files_rotated_while_it_was_stopped_are_judged(job):
    job.run(job.rows[:20], "--resume")
    Path("log.csv.2.gz").write_bytes(gzip.compress(job.rows[:70].to_csv(index=False).encode()))
    job.rows[70:150].to_csv("log.csv.1", index=False)
    job.rows[150:].assign(b=99).to_csv("log of another line.csv", index=False)
    Path("log.csv").write_text("")
    assert job.run(None, "--resume").result("out")["rows"] == 150
    job.run(job.rows[150:], "--resume")
    job.assert_unbroken()


def resume_in_small_steps(model):
    sources.CHUNK_BYTES = 1000
    run_command("monitor", model, "log.csv", "--out", "out", "--resume", "--on-event", python(KEEP_EVENT))


def test_killed_at_any_write_it_loses_nothing_and_repeats_at_most_one_event(job):
    job.rows.to_csv("log.csv", index=False)
    for kills in count(0, 1 if FORKS else 5):
        status = status_if_killed_at(kills, ("fsync", "replace", "rename"), resume_in_small_steps, job.model)
        if status != KILLED:
            break
    assert status == 0 and kills >= 15
    job.assert_unbroken()
    sent, written = events_in("sent"), events_in("out/events.jsonl")
    assert list({event["id"]: event for event in sent}.values()) == written
    assert np.diff([event["id"] for event in sent]).min() >= 0


def test_a_full_disk_ends_it_with_a_message_and_loses_nothing(job, monkeypatch):
    job.run(job.rows[:40], "--resume")
    for spared in range(4):
        calls = count()

        def filling(_, calls=calls, spared=spared):
            if next(calls) >= spared:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            assert "--resume" in job.run(job.rows[: 100 + spared], "--resume", status=1).err
    job.run(job.rows, "--resume")
    job.assert_unbroken()


def test_a_file_that_a_spreadsheet_holds_gets_its_lines_later(job, monkeypatch):
    job.run(job.rows[:40], "--resume")
    with in_a_spreadsheet(monkeypatch, Path("out/alarms.csv"), Path("out/episodes.csv")):
        assert "open in another program" in job.run(job.rows[:100], "--resume").err
    assert (len(pd.read_csv("out/alarms.csv")), events_in("out/events.jsonl")[-1]["row"] > 90) == (40, True)
    job.run(job.rows, "--resume")
    job.assert_unbroken()
    assert Path("out/alarms.csv").read_bytes().startswith("\ufeffrow".encode())  # or Excel garbles °C


def test_only_new_rows_set_the_status_and_earlier_reports_are_kept(job):
    job.run(job.rows[:60], "--resume", "--fail-on-alarm", status=3)
    first = Path("out/report.html").read_bytes()
    job.run(job.rows[:60], "--resume", "--fail-on-alarm")
    assert first in files_in(Path("out/earlier")).values()
    job.run(None, "--resume", "--fail-on-alarm", "--stall", "1ms", status=4)
    job.run(job.rows[:100], "--resume")
    assert [event["event"] for event in events_in("out/events.jsonl")][-3:] == ["blind", "sighted", "alarm"]


def test_with_every_tag_dead_it_is_blind(job):
    ran = job.run(
        job.rows.assign(**{"°C": "Bad Input", "b": np.nan, "c": np.nan}), "--fail-on-alarm", status=4
    )
    assert ran.out.startswith("Health: blind.")
    [event] = events_in("out/events.jsonl")
    assert (event["event"], event["row"], event["causes"]) == ("blind", 5, ["°C", "b", "c"])


def test_a_failing_or_slow_command_is_reported_and_tried_again_by_the_next_run(job, monkeypatch):
    for cut, command, word in (
        (40, python("import time; time.sleep(9)"), "slow"),
        (60, python("raise SystemExit(1)"), "status 1"),
        (100, "no-such", "start"),
    ):
        monkeypatch.setattr(events, "_TIMEOUT", 0.05 if word == "slow" else 30)
        assert word in job.run(job.rows[:cut], "--resume", "--on-event", command).err
    job.run(job.rows[:100], "--resume", "--on-event", python(KEEP_EVENT))
    assert sorted(events_in("sent"), key=lambda event: event["id"]) == events_in("out/events.jsonl")


def test_with_a_changed_model_it_goes_on_from_the_same_row(job, trained, cli):
    job.run(job.rows[:40], "--resume")
    job.run(job.rows, "--resume", "--rule", "2/3")
    assert pd.read_csv("out/alarms.csv")["row"].tolist() == list(range(41, 201))
    assert len(pd.read_csv("out/earlier/1/alarms.csv")) == 40
    assert events_in("out/events.jsonl")[0]["event"] == "clear"
    other = cli("monitor", trained["fleet"][0], "log.csv", "--out", "out", "--resume")
    assert (other.status, "another model" in other.err) == (2, True)


@pytest.mark.parametrize("job", ["fleet"], indirect=True)
def test_a_fleet_is_listed_in_order_of_concern_and_a_stranger_is_not_judged(job):
    rows = job.rows[:380].copy()
    rows.loc[(rows["unit"] == "A") & (rows.index > 360), "°C"] = 0
    rows.loc[:19:2, "unit"] = "Z"
    result = job.run(rows).result("out")
    assert [(line["by"], line["now"]) for line in result["machines"]] == [("B", "alarm"), ("A", "ok")]
    assert (result["health"]["status"], "'Z'" in result["health"]["reasons"][0]) == ("blind", True)
    assert pd.read_csv("out/alarms.csv").query("unit == 'Z'")["alarm"].isna().all()


def test_following_through_a_rolling_export_a_bad_file_a_stall_and_a_closed_terminal(job, spawn):
    def put(rows):
        rows.to_csv("next", index=False)
        wait_until(moved)

    def moved():
        with suppress(PermissionError):  # on Windows, in the moment that it is being read
            return Path("next").replace("log.csv")

    def judged():
        return Path("out/alarms.csv").exists() and Path("out/alarms.csv").read_bytes().count(b"\n") - 1

    def last_reason():
        return events_in("out/events.jsonl")[-1].get("reason", "")

    put(job.rows[:40])
    follower = spawn("monitor", job.model, "log.csv", "--follow", "--stall", "3s", "--out", "out")
    wait_until(lambda: judged() == 40)
    put(job.rows[20:70])
    wait_until(lambda: judged() == 70 and "stalled" in last_reason() and Path("out/report.html").exists())
    put(job.rows[60:80])
    wait_until(lambda: judged() == 80)
    put(job.rows[80:90].drop(columns=["°C", "b", "c"]))
    wait_until(lambda: "no column" in last_reason())
    put(job.rows[80:100])
    wait_until(lambda: judged() == 100)
    follower.send_signal(signal.SIGTERM if WINDOWS else signal.SIGHUP)  # on Windows, that kills it
    assert follower.wait(60) == (1 if WINDOWS else 0)
    job.run(job.rows[90:], "--resume")
    job.run(job.rows, out="whole")
    for name in LINES[:2]:
        pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}"), pd.read_csv(f"whole/{name}"), rtol=1e-7)
