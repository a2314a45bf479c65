"""Whole commands as users run them: wall time, with start-up, and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

import yaml

from benchmarks.common import COMMAND, PROJECT, show, simulated_table
from benchmarks.search_speed import peer_search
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
    # An installed package has its byte code, so a checkout may keep it too.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
    for _ in range(repeats):
        began = time.perf_counter()
        ran = subprocess.run(line, env=environment, capture_output=True, text=True)
        times.append(time.perf_counter() - began)
        if ran.returncode:
            raise RuntimeError(ran.stderr)
    return min(times), round(int(ran.stdout) / (2**20 if sys.platform == "darwin" else 2**10))


def reading_with_pandas(path, repeats=2):
    """Wall time, with start-up. Its processor time would flatter us, as pandas reads in several threads."""
    return timed(sys.executable, "-c", f"import pandas; pandas.read_csv('{path}')", repeats=repeats)[0]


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


def monitor():
    lines = []
    with scratch():
        table = simulated_table(100_000, 50)
        training, unlabelled = table[:1000], table[table["quality"] == "ok"][:1000].drop(columns="quality")
        quick = {"validation": {"outer_folds": 0}}
        models = {"labelled": training, "normal rows alone": unlabelled}
        # Short cells are the quickest to read, and so the hardest to keep up with.
        header, _, body = table.to_csv(index=False).partition("\n")
        Path("short.csv").write_text(f"{header}\n{body * 2}")
        Path("long.csv").write_text(f"{header}\n{body * 10}")
        pandas = reading_with_pandas("long.csv", repeats=3)
        for name, rows in models.items():
            timed(*COMMAND, "run", write_config(name, rows, **quick))
            short = timed(*COMMAND, "monitor", f"results/{name}", "short.csv", "--out", f"short {name}")
            wall, memory = timed(*COMMAND, "monitor", f"results/{name}", "long.csv", "--out", name, repeats=3)
            line = {"model": name, "s": wall, "pandas, s": pandas, "ratio": wall / pandas}
            lines.append(line | {"MB": memory, "MB at 200,000 rows": short[1]})
    show("monitor with default models, 1,000,000 x 50 simulated rows, against pandas.read_csv", lines)


TABLES = (start, workers, monitor)
