"""Damaged files give a table or an InputError."""

import io
import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from faultbench.data.load import load_dataset
from faultbench.data.rows import Block, Rows
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

CASES = Path(__file__).parent / "cases"
ROUNDS = int(os.environ.get("FAULTBENCH_FUZZ_ROUNDS", "300"))
PIECES = [
    *',;\t "\n\r\0.-:e#',
    "",
    "1e999",
    "1e308",
    "nan",
    "²",
    "é",
    "31/02/2024",
    "99:99",
    "Total",
    "\n\n",
    ",,,",
]
KEYS = [
    {"label": "quality", "normal": "OK"},
    {"time": "when"},
    {"ordered": True},
    {"transpose": True},
    {"target": "Cycle s"},
    {"header": False},
    {"header": True},
    {"skip_rows": 3},
    {"units_rows": 2},
    {"separator": "space"},
    {"decimal": ","},
    {"encoding": "utf-16"},
    {"group": "quality", "sequence": "quality"},
    {"variables": ["Cycle s"]},
    {"time": "Cycle s", "time_format": "excel"},
]


def samples():
    parquet = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(CASES / "clean.csv"), parquet)
    timed = "when,Cycle s,quality\n" + "".join(f"{day}/01/2024 0:00,{day % 4}.5,OK\n" for day in range(9, 19))
    whole = [path.read_bytes() for path in sorted(CASES.glob("[a-z]*"))]
    return [*whole, *(content[:120] for content in whole), parquet.getvalue(), *[timed.encode()] * 6]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_files(write):
    chance, originals, loaded, streamed = random.Random(0), samples(), 0, 0
    for _ in range(ROUNDS):
        content = bytearray(chance.choice(originals))
        for _ in range(chance.choice([1, 2, 5, 30])):
            at = chance.randrange(len(content) + 1)
            piece = chance.choice(PIECES).encode() if chance.random() < 0.95 else chance.randbytes(1)
            content[at : at + chance.choice([0, 1, len(piece), 9])] = piece
        keys = {
            key: value for more in chance.sample(KEYS, chance.randrange(3)) for key, value in more.items()
        }
        spec = DatasetSpec(path=write(bytes(content)), **keys)
        with suppress(InputError):
            data = load_dataset(spec)
            assert data.values.shape == (len(data.is_fault), len(data.names))
            assert not np.isinf(data.values).any()
            loaded += 1
        with suppress(InputError):
            stream = Rows(spec.path, spec)
            block = Block.joined(blocks) if (blocks := list(stream.blocks(stream.columns))) else None
            if block:
                assert block.values.shape == (len(block), len(stream.columns))
                assert sorted(block.rows) == list(range(1, len(block) + 1))
                streamed += 1
    assert min(loaded, streamed) > ROUNDS / 5
