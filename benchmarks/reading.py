"""Reading a historian's long export, beside pandas; and how much hangs on the reader's thresholds."""

import gzip
import re
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import PROJECT, data_folder, load, show
from benchmarks.heuristics import halve_and_double
from faultbench.data.rows import Rows
from faultbench.errors import InputError


def long_form(times=100_000, tags=50):
    stamps = np.repeat(pd.date_range("2024", periods=times, freq="min").to_numpy("M8[s]"), tags)
    names = pa.array([f"TI{tag}" for tag in range(tags)]).take(np.tile(np.arange(tags), times))
    values = np.random.default_rng(0).normal(size=times * tags).round(3)
    with TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        table = pa.table({"time": stamps, "Tag": names, "Value": values})
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))
        data = load(path=path)
        readers = {
            "pandas: read_csv, pivot": lambda: pd.read_csv(path).pivot(
                index="time", columns="Tag", values="Value"
            ),
            "whole, as for run": lambda: load(path=path),
            "streamed, as for monitor": lambda: sum(map(len, Rows(path, data.spec).blocks(data.names))),
        }
        seconds = {name: min(_seconds(read) for _ in range(3)) for name, read in readers.items()}
    peer = next(iter(seconds.values()))
    lines = [{"reader": name, "seconds": own, "ratio": own / peer} for name, own in seconds.items()]
    show(f"{times * tags:,} simulated readings, one a line", lines, "Processor time, best of three.")


def _seconds(function):
    began = time.process_time()
    function()
    return time.process_time() - began


THRESHOLDS = {
    "prepare.shapes": "_FEWEST_ROWS _SHARED_TIMES _STILL_SHARED _TAKING_TURNS 1-_SETS_LEVEL 1-_SAME_COURSE "
    "_ROWS_APART _LEADING",
    "prepare.streams": "_HOLD _LATE_ROWS",
    "prepare.time_order": "SHUFFLED _STRAY_STEPS _INTERLEAVED MOST_UNTIMED",
    "prepare.variables": "1-_MOST_STEPS _DENSE _LONG_SERIAL _WRAP",
    "prepare.readings": "_MOST_MISCOUNTED _STRAY_SHARE",
    "prepare.long_form": "_LATE_SHARE",
    "read.layout": "SAMPLE_ROWS _MOST_UNITS_ROWS",
    "read.totals": "MOST_ROWS",
    "read.times": "_YEAR_FIRST",
    "labels": "_MOST_LEVELS _FEWEST_ROWS_A_LEVEL",
}


def heuristics_reading(lines=2000):
    """The first lines of two files of each real set, and the files of the tests that people save."""
    sets = sorted(path for path in real.iterdir() if path.is_dir()) if (real := data_folder()) else []
    with TemporaryDirectory() as folder:
        paths = sorted((PROJECT / "tests/data/cases").iterdir())
        for own in sets:
            tables = [path for path in own.rglob("*.*") if path.suffix not in (".txt", ".md")]
            for path in sorted(tables)[:2]:
                paths.append(Path(folder, f"{own.name} {path.stem}"))
                with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
                    paths[-1].write_bytes(b"".join(islice(file, lines)))
        usual = list(map(_reading, paths))

        def changed():
            names = [path.name for path, old in zip(paths, usual, strict=True) if _reading(path) != old]
            return {"files read otherwise": len(names), "which": ", ".join(names)}

        constants = [
            re.sub("^(1-)?", rf"\1data.{module}.", name)
            for module, names in THRESHOLDS.items()
            for name in names.split()
        ]
        halve_and_double(f"The reader's thresholds, on {len(paths)} files", changed, constants)


def _reading(path):
    try:
        data = load(path=path)
    except InputError as error:
        return str(error)
    arrays = (data.values, data.time, data.sequences)
    return data.names, data.spec, [None if array is None else array.tobytes() for array in arrays]


TABLES = [long_form, heuristics_reading]
