"""`monitor` and `predict` as standing jobs: kills, latency, memory, and how often health is wrong."""

import random
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import yaml

from benchmarks.commands import scratch, write_config
from benchmarks.common import COMMAND, data_folder, show
from benchmarks.monitoring import normal_rows
from faultbench import run_config
from faultbench.apply.monitor import session
from faultbench.apply.predict import predict
from faultbench.apply.request import request_for

_FOLLOW = [*COMMAND, "monitor", "results/plant", "log.csv", "--follow", "--resume", "--out", "live"]
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _plant(rows, variables=10):
    """Trains results/plant, and returns the lines of a simulated log with a fault every 400 rows."""
    table = (
        pd.DataFrame(normal_rows(2000 + rows, variables, np.random.default_rng(0), 0.8))
        .add_prefix("v")
        .round(3)
    )
    table.loc[(table.index > 2000) & (table.index % 400 >= 370), "v0"] += 40
    table["time"] = pd.date_range("2026-01-01", periods=len(table), freq="s")
    run_config(
        write_config("plant", table[:2000], validation={"outer_folds": 0}),
        jobs=1,
        overrides=["dataset.time=time"],
    )
    return table[2000:].to_csv(index=False).splitlines(keepends=True)


def _lines(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


def _append(lines):
    with Path("log.csv").open("a") as log:
        log.writelines(lines)


def _wait(condition):
    while not condition():
        time.sleep(0.005)


def kills(count=20, rows=8000):
    with scratch():
        lines, rng, written = _plant(rows), random.Random(0), 0
        command = [*_FOLLOW, "--on-event", "tee -a sent", "--stall", "1h"]
        for _ in range(count):
            follower, judged = subprocess.Popen(command, **_QUIET), _lines("live/alarms.csv")
            _append(lines[written : (written := written + 100)])
            _wait(lambda judged=judged: _lines("live/alarms.csv") > judged)
            for _ in range(rng.randrange(1, 7)):
                _append(lines[written : (written := written + 50)])
                time.sleep(rng.random() / 8)
            follower.kill()
            follower.wait()
        _append(lines[written:])
        subprocess.run([word for word in command if word != "--follow"], check=True, **_QUIET)
        subprocess.run(
            [*COMMAND, "monitor", "results/plant", "log.csv", "--out", "whole"], check=True, **_QUIET
        )
        for name in ("alarms.csv", "episodes.csv"):
            pd.testing.assert_frame_equal(
                pd.read_csv(f"live/{name}"), pd.read_csv(f"whole/{name}"), rtol=1e-9
            )
        sent, events = (pd.read_json(path, lines=True) for path in (Path("sent"), Path("whole/events.jsonl")))
        pd.testing.assert_frame_equal(sent.drop_duplicates("id").reset_index(drop=True), events, rtol=1e-9)
    line = {"kills": count, "events": len(events), "sent twice": len(sent) - len(events)}
    show("Killed and resumed", [line], "Rows, episodes and events equal those of an unbroken run.")


def following(rows=1_000_000, trials=20):
    """Memory is read from /proc, so this needs Linux."""
    with scratch():
        header, *lines = _plant(rows + 400 * trials)
        _append([header])
        follower, memory, waits = subprocess.Popen(_FOLLOW, **_QUIET), {}, []
        for done in range(0, rows, 10_000):
            _append(lines[done : done + 10_000])
            _wait(
                lambda done=done: (
                    Path("live/alarms.csv").exists()
                    and f"\n{done + 10_000},".encode() in _tail("live/alarms.csv")
                )
            )
            if (done + 10_000) % (rows // 5) == 0:
                resident = int(Path(f"/proc/{follower.pid}/statm").read_text().split()[1])
                memory[f"MB at {done + 10_000:,} rows"] = resident * 4096 >> 20
        for start in range(rows, len(lines), 400):
            _append(lines[start : start + 370])
            time.sleep(0.5 + random.random() / 10)
            _append(lines[start + 370 : start + 371])  # the fault's first row
            began, wanted = time.perf_counter(), f'"alarm","row":{start + 371},'.encode()
            _wait(
                lambda wanted=wanted, began=began: (
                    wanted in _tail("live/events.jsonl") or time.perf_counter() > began + 5
                )
            )
            waits.append(time.perf_counter() - began)
            _append(lines[start + 371 : start + 400])
        follower.terminate()
        follower.wait()
    line = {"median wait, s": np.median(waits), "longest, s": max(waits)}
    show("monitor --follow: from a row to its event, and memory", [line | memory])


def _tail(path):
    with Path(path).open("rb") as file:
        file.seek(max(file.seek(0, 2) - 4000, 0))
        return file.read()


def _health(command, table):
    table.to_csv("new.csv", index=False)
    request = request_for(command, Path("results/plant"), Path("new.csv"), Path("out"), {}, None)
    request = replace(request, replace=True)
    with patch("faultbench.report.files.render_chart", return_value=""):
        report = predict(request) if command == "predict" else session.monitor(request, session.Options())[0]
    return report.health.status


def _train(table, kind, settings=None, **dataset):
    table.to_csv("plant.csv", index=False)
    Path("plant.yaml").write_text(
        yaml.safe_dump({"kind": kind, "dataset": {"path": "plant.csv", **dataset}, **(settings or {})})
    )
    with patch("faultbench.report.files.render_chart", return_value=""):
        run_config("plant.yaml", jobs=1)


def _simulated(kind, rows, rng, memory):
    """Five correlated variables, and what the kind learns of them, with noise."""
    table = pd.DataFrame(normal_rows(rows, 5, rng, memory), columns=list("abcde"))
    table["time"] = pd.date_range("2026-01-01", periods=rows, freq="min")
    if kind == "regression":
        return table.assign(
            y=table["a"] + np.tanh(table["b"]) + 0.3 * normal_rows(rows, 1, rng, memory)[:, 0]
        )
    if kind == "normal rows":
        return table
    fault = np.repeat(rng.choice(3, rows // 10, p=[0.8, 0.1, 0.1]), 10)  # in runs of ten rows
    for code, name in ((1, "a"), (2, "b")):
        table[name] += 3 * table[name].std() * (fault == code)
    return table.assign(label=np.array(["ok", "hot", "worn"])[fault])


def staleness(models=6, files=10):
    """Each model learns from 1,000 rows, and gets files of 100 to 2,000 fresh ones."""
    labelled = {"label": "label", "normal": "ok"}
    kinds = {"normal rows": {}, "detection": labelled, "isolation": labelled, "regression": {"target": "y"}}
    lines = []
    for kind, keys in kinds.items():
        found, command = [], "predict" if kind == "regression" else "monitor"
        for seed in range(models):
            sizes = np.resize([100, 300, 2000, 600, 1000], files)
            table = _simulated(
                kind, 1000 + sizes.sum(), np.random.default_rng(seed), (0, 0.8, 0.95)[seed % 3]
            )
            with scratch():
                _train(table[:1000], kind.replace("normal rows", "detection"), time="time", **keys)
                found += [
                    _health(command, table[1000:][end - size : end])
                    for size, end in zip(sizes, sizes.cumsum(), strict=True)
                ]
        lines.append({"kind": kind, "files": len(found), "not ok": np.mean(np.array(found) != "ok")})
    show("Health on fresh rows of an unchanged simulated process", lines)


def forecast_staleness():
    """Trained on the first half. A file is four later weeks, unchanged or with 30% more in the last two."""
    sets = {"foundry, simulated": (Path(__file__).parents[1] / "data/foundry.csv", "demand_kw")}
    if folder := data_folder():
        sets["Victoria"] = next((folder / "victoria").glob("*.csv*")), "Demand"
    lines = []
    for name, (path, target) in sets.items():
        table = pd.read_csv(path)
        table = table[[table.columns[0], target]]
        week = round(pd.Timedelta("7D") / pd.to_datetime(table.iloc[:2, 0]).diff().iloc[1])
        with scratch():
            _train(
                table[: len(table) // 2],
                "forecast",
                {"horizon": week // 7},
                time=table.columns[0],
                target=target,
            )
            parts = [
                table[end - 4 * week : end] for end in range(len(table) // 2 + 3 * week, len(table), 2 * week)
            ]
            more = np.where(np.arange(4 * week) >= 2 * week, 1.3, 1)
            same = [_health("predict", part) for part in parts]
            changed = [_health("predict", part.assign(**{target: part[target] * more})) for part in parts]
        shares = {
            key: np.mean(np.array(found) == "stale")
            for key, found in (("stale", same), ("stale when changed", changed))
        }
        lines.append({"data": name, "files": len(parts)} | shares)
    show("Health of a forecast", lines)


TABLES = (kills, following, staleness, forecast_staleness)
