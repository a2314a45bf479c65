"""Real processes and real signals: nothing is lost, nothing is left running, and a rerun resumes."""

import errno
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from faultbench.kinds.experiment import Task
from faultbench.run.dispatch import finished_on_cluster
from tests.processes import FORKS, in_a_child, press_ctrl_c, run_command
from tests.support import QUICK, files_in, planted, table_of, wait_until


@pytest.fixture
def study(write_config):
    table = table_of(planted(rows=200, variables=10, shift=2))
    config = write_config(
        table, optimizer={"population": 20, "iterations": 12}, validation={"outer_folds": 2}
    )
    return "compare", config, "--optimizers", "ga,gbpso", "--repeats", 10


def tables(folder):
    kept = ("objective", "held_out", "selected_variables", "hyperparameters", "wilcoxon", "convergence")
    runs = pd.read_csv(f"{folder}/runs.csv").drop(columns="seconds").to_csv()
    return runs, *(Path(f"{folder}/{name}.csv").read_text() for name in kept)


def finished_tasks():
    return len(list(Path().glob(".out.faultbench-partial/tasks-*/*.zip")))


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_way_of_dying_keeps_earlier_results_and_resumes(cli, spawn, study):
    assert cli(*study, "--out", "unbroken", "--jobs", 1).status == 0
    assert cli(*study[:-1], 1, "--out", "out", "--jobs", 1).status == 0
    earlier = files_in(Path("out"))
    for way in (press_ctrl_c, subprocess.Popen.terminate, subprocess.Popen.kill, "worker"):
        done, process = finished_tasks(), spawn(*study, "--out", "out", "--jobs", 2)
        wait_until(lambda done=done: finished_tasks() > done)
        children = psutil.Process(process.pid).children(recursive=True)
        workers = [child for child in children if "popen_loky" in " ".join(child.cmdline())]
        assert len(workers) == 2
        if way == "worker":
            workers[0].kill()
        else:
            way(process)
        err = process.communicate(timeout=60)[1]
        assert process.returncode != 0
        assert "Traceback" not in err
        assert (way == "worker") == ("worker process was killed" in err)
        wait_until(lambda children=children: not any(map(is_alive, children)), seconds=20)
        assert files_in(Path("out")) == earlier
    resumed = cli(*study, "--out", "out", "--jobs", 1)
    assert "Resuming" in resumed.err
    assert tables("out") == tables("unbroken")


def test_a_comparison_killed_at_random_moments_gives_the_same_tables(cli, study):
    assert cli(*study, "--out", "unbroken", "--jobs", 1).status == 0
    for delay in np.random.default_rng(0).uniform(0, 0.02, 20 if FORKS else 4):
        done, child = finished_tasks(), in_a_child(run_command, *study, "--out", "out", "--jobs", 1)
        wait_until(lambda done=done: finished_tasks() > done or Path("out").exists())
        time.sleep(delay)
        child.kill()
        child.join()
    assert cli(*study, "--out", "out", "--jobs", 1).status == 0
    assert tables("out") == tables("unbroken")


@pytest.mark.parametrize("change", ["data", "config", "version", None])
def test_tasks_are_resumed_only_for_the_same_data_config_and_version(cli, write_config, monkeypatch, change):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    config = write_config(table_of(planted()), optimizer=QUICK)
    with monkeypatch.context() as patch:
        patch.setattr("faultbench.run.runner.write_report", no_space)
        failed = cli("run", config, "--out", "out")
    assert (failed.status, "No space left" in failed.err, Path("out").exists()) == (1, True, False)
    write_config(table_of(planted(seed=int(change == "data"))), optimizer=QUICK, seed=int(change == "config"))
    if change == "version":
        monkeypatch.setattr("faultbench.run.runner.__version__", "99")
    assert ("Resuming" in cli("run", config, "--out", "out").err) == (change is None)


def test_an_interrupted_exact_search_gives_its_best_so_far(cli, spawn, write_config):
    optimizer = {"name": "exact", "iterations": 2}
    config = write_config(
        table_of(planted(variables=60, shift=1.5)), optimizer=optimizer, validation={"outer_folds": 0}
    )
    process = spawn("run", config, "--out", "out", "--jobs", 2)
    wait_until(finished_tasks)  # the correlations
    press_ctrl_c(process)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, "Interrupted" in err, "not proven best" in out) == (0, True, True)
    assert Path("out/model.zip").exists()
    assert "interrupted" in Path("out/.faultbench.json").read_text()  # so it never passes for a finished run


@pytest.fixture
def dask(tmp_path):
    """Starts a scheduler or a one-thread worker on loopback. Dask's own HTTP server is bound there too."""
    pytest.importorskip("distributed")
    started = []

    def start(role, *arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *local]
        started.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_dask_cluster_survives_its_last_worker_and_resumes_after_its_scheduler(cli, spawn, study, dask):
    def cluster(name):
        scheduler = dask("scheduler", "--port", "0", "--scheduler-file", name)
        wait_until(lambda: Path(name).exists() and Path(name).read_text().endswith("}"))
        return scheduler, json.loads(Path(name).read_text())["address"]

    def worker():
        return dask("worker", address, "--nthreads", "1", "--no-nanny")

    def said(process, words):
        return any(words in line for line in process.stderr)

    assert cli(*study, "--out", "local", "--jobs", 1).status == 0
    scheduler, address = cluster("first.json")
    process = spawn(*study, "--out", "out", "--scheduler", address)
    assert said(process, "has no worker")
    only = worker()
    wait_until(lambda: finished_tasks() >= 2)
    only.kill()
    assert said(process, "lost its last worker")
    scheduler.kill()
    err = process.stderr.read()
    assert (process.wait(), err.count("\n"), "scheduler" in err and "was lost" in err) == (1, 1, True), err

    _, address = cluster("second.json")
    worker()
    resumed = cli(*study, "--out", "out", "--scheduler", address)
    assert (resumed.status, "Resuming" in resumed.err) == (0, True)
    assert tables("out") == tables("local")


def test_a_worker_that_dies_with_its_result_is_reported(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    fetch, said = distributed.Future.result, []

    def too_late(future, timeout=None):
        monkeypatch.undo()
        cluster.scale(0)
        wait_until(lambda: not cluster.scheduler.workers)
        return fetch(future, timeout or 30)

    def add_a_worker(text):
        said.append(text)
        cluster.scale(1)

    monkeypatch.setattr(distributed.Future, "result", too_late)
    with distributed.LocalCluster(processes=False, protocol="tcp", **options) as cluster:
        results = finished_on_cluster([Task("one", abs, (-3,))], cluster.scheduler_address, add_a_worker)
        assert list(results) == [("one", 3)]
    assert "lost its last worker" in said[0]


def test_a_damaged_compile_cache_is_rebuilt(tmp_path):
    program = "from faultbench.alarms.limits import own_limit; print(own_limit(1.0, 0.5, 9.0))"

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, text=True
        )

    whole = run()
    [index] = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert (run().stdout, whole.stdout[:3]) == (whole.stdout, "1.5")
    assert index.stat().st_size
