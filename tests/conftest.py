import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# Test workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
import yaml

from faultbench.cli import main
from faultbench.config import plugins
from tests.processes import OWN_TERMINAL


@pytest.fixture(scope="session")
def project():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("FAULTBENCH_DATA")
    if not folder:
        # With .ci/run, a test that skips for lack of data has checked nothing.
        (pytest.fail if os.environ.get("FAULTBENCH_NEEDS_DATA") else pytest.skip)(
            "FAULTBENCH_DATA does not name the real data sets"
        )
    return Path(folder).resolve()


@pytest.fixture(scope="session", autouse=True)
def _heed_ctrl_c():
    """A shell's background job ignores Ctrl-C, and nohup a hang-up. A spawned command would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture(autouse=True)
def _forget_plugins():
    yield
    for registered in (plugins.DETECTOR_PLUGINS, plugins.OPTIMIZER_PLUGINS, plugins.SOURCES):
        registered.clear()


@dataclass
class Ran:
    status: int
    out: str
    err: str

    def result(self, folder):
        assert self.status == 0, self.err
        return json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which spares the imports, with tmp_path as the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["faultbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts a command as a process of its own, for tests of signals and pipes."""
    started = []

    def start(*arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": tmp_path}
        command = [sys.executable, "-m", "faultbench", *map(str, arguments)]
        started.append(subprocess.Popen(command, **pipes | OWN_TERMINAL | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def write_config(tmp_path):
    """Writes a table and a config for it. A `quality` column is the label, with `ok` as normal."""

    def write(table, name="plant", dataset=None, **blocks):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        labels = {"label": "quality", "normal": "ok"} if "quality" in table else {}
        tree = {"dataset": {"path": f"{name}.csv", **labels, **(dataset or {})}, **blocks}
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(tree), encoding="utf-8")
        return tmp_path / f"{name}.yaml"

    return write
