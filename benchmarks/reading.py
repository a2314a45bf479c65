"""Reading a historian's long export, beside pandas; and how much hangs on the reader's thresholds."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import load, show
from faultbench.data.rows import Rows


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


TABLES = [long_form]
