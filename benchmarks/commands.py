"""Whole commands as users run them: wall time, with start-up, and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.common import COMMAND, PROJECT, show, simulated_table
from benchmarks.search_speed import peer_search, seconds
from faultbench.config.loader import load_config
from faultbench.data.load import load_dataset

CASE_1 = PROJECT / "configs/injection_case1.yaml"
# A process started from this large one would inherit its peak memory, so a small one measures instead.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(*command, repeats=1, **environment):
    """The least wall time, and the largest process's peak memory in MB."""
    times, line = [], [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    for _ in range(repeats):
        began = time.perf_counter()
        ran = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)
        times.append(time.perf_counter() - began)
        if ran.returncode:
            raise RuntimeError(ran.stderr)
    return min(times), round(int(ran.stdout) / (2**20 if sys.platform == "darwin" else 2**10))


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


def write_config(name, table, **blocks):
    table.to_csv(f"{name}.csv", index=False)
    labels = {"label": "quality", "normal": "ok"} if "quality" in table else {}
    Path(f"{name}.yaml").write_text(
        yaml.safe_dump({"dataset": {"path": f"{name}.csv", "ordered": True, **labels}, **blocks})
    )
    return f"{name}.yaml"


def start():
    settings = load_config(CASE_1)
    with scratch() as folder:
        cold = timed(*COMMAND, "run", CASE_1, NUMBA_CACHE_DIR=str(folder / "numba"))
        warm = timed(*COMMAND, "run", CASE_1, repeats=3, NUMBA_CACHE_DIR=str(folder / "numba"))
    bare = peer_search(load_dataset(settings.dataset), settings.model_copy(update={"denoise": None}))
    lines = {"--help": timed(*COMMAND, "--help", repeats=3), "first run": cold, "warm run": warm}
    lines["libsvm: one bare search, no denoising"] = bare, None
    show(
        "injection_case1", [{"what": name, "s": wall, "MB": memory} for name, (wall, memory) in lines.items()]
    )


def workers():
    study = "compare", "--repeats", 2
    with scratch():
        (one, _), (two, memory) = (timed(*COMMAND, *study, "--jobs", jobs) for jobs in (1, 2))
    show(
        "compare: the default study, with two seeds",
        [{"one worker, s": one, "two workers, s": two, "ratio": one / two, "MB": memory}],
    )


def scale():
    lines = []
    with scratch():
        for rows, variables, blocks in (
            (5000, 50, {}),
            (50_000, 50, {}),
            (1500, 600, {"denoise": {"level": 10}}),
        ):
            name = f"{rows}x{variables}"
            wall, memory = timed(
                *COMMAND, "run", write_config(name, simulated_table(rows, variables), **blocks)
            )
            result = json.loads(Path("results", name, "result.json").read_text())
            line = {"data": name + " denoised" * bool(blocks), "s": wall, "MB": memory}
            line |= {
                "held-out error": result["held_out"]["error"],
                "selected": ", ".join(result["selected_variables"]),
            }
            lines.append(
                line
                | {f"{stage}, s": result["timing"][f"{stage}_s"] for stage in ("read", "prepare", "report")}
            )
    show("run with default settings, on simulated data", lines)


def monitor():
    lines = []
    with scratch():
        table = simulated_table(100_000, 50)
        training, unlabelled = table[:1000], table[table["quality"] == "ok"][:1000].drop(columns="quality")
        quick = {"validation": {"outer_folds": 0}}
        models = {
            "selected": write_config("selected", training, **quick),
            "dynamic": write_config("dynamic", unlabelled, **quick),
            "denoised": write_config("denoised", training, denoise={"level": 2, "tune": False}, **quick),
            "static": write_config("static", unlabelled, dynamics=False, **quick),
        }
        for path in models.values():
            timed(*COMMAND, "run", path)
        # Digits decide how long reading takes, and so what there is to compare with.
        values = table.drop(columns="quality")
        exact = (values * np.random.default_rng(0).normal(1, 1e-7, values.shape)).assign(
            quality=table["quality"]
        )
        for digits, rows in (("about 4", table), ("17", exact)):
            header, _, body = rows.to_csv(index=False).partition("\n")
            Path("short.csv").write_text(f"{header}\n{body * 2}")
            Path("long.csv").write_text(f"{header}\n{body * 10}")
            pandas = seconds(lambda: pd.read_csv("long.csv"), repeats=3)
            for name in models:
                short = timed(
                    *COMMAND, "monitor", f"results/{name}", "short.csv", "--out", f"short_{name}_{len(body)}"
                )
                wall, memory = timed(
                    *COMMAND, "monitor", f"results/{name}", "long.csv", "--out", f"long_{name}_{len(body)}"
                )
                line = {
                    "digits": digits,
                    "model": name,
                    "s": wall,
                    "pandas, s": pandas,
                    "ratio": wall / pandas,
                }
                lines.append(line | {"MB": memory, "MB at 200,000 rows": short[1]})
    show("monitor, 1,000,000 x 50 simulated rows, against pandas.read_csv alone", lines)


TABLES = (start, workers, scale, monitor)
