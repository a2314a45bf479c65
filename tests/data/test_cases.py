"""The same 60 cycles, as different people and programs save them."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from faultbench.data.load import load_dataset
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec

CASES = Path(__file__).parent / "cases"
NAMES = ("Presión bar", "Temp °C", "Cycle s", "Torque Nm")
CLEAN = np.loadtxt(CASES / "clean.csv", delimiter=",", skiprows=1, usecols=range(4), encoding="utf-8")
TEXT = (CASES / "clean.csv").read_text(encoding="utf-8")
NOTES = {
    "excel-european.csv": "read as Windows-1252",
    "historian-status.csv": "3 missing cells",
    "totals-row.csv": "left out row 61 (totals",
    "cut-last-line.csv": "left out row 61 (a half-written last line)",
    "sorted-with-counter.csv": "'No' (a row counter)",
}


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.glob("[a-z]*")))
def test_every_case_gives_the_clean_table(name):
    normal = "None" if name == "label-none.csv" else "OK"
    data = load_dataset(DatasetSpec(path=CASES / name, label="quality", normal=normal))
    assert data.names == NAMES
    assert (len(data), data.is_fault.sum(), len(set(data.labels))) == (60, 12, 2)
    assert np.isnan(data.values).sum() == (3 if name == "historian-status.csv" else 0)
    expected = np.vstack([CLEAN[CLEAN[:, 1] < 88], CLEAN[CLEAN[:, 1] > 88]]) if "sorted" in name else CLEAN
    np.testing.assert_array_equal(np.where(np.isnan(data.values), expected, data.values), expected)
    assert [NOTES[name] in note for note in data.notes] == [True] * (name in NOTES)

    streamed = np.vstack([block.values for block in Rows(CASES / name, DatasetSpec()).blocks(NAMES)])
    np.testing.assert_array_equal(streamed[:60], data.values)
    assert len(streamed) == 60 + (name in ("totals-row.csv", "cut-last-line.csv"))


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TEXT.encode()),
        b"\xfe\xff" + TEXT.encode("utf-16-be"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\r\n"),
        TEXT.rstrip(),
        TEXT.replace(",", ", "),
        TEXT.replace(",", "|"),
        TEXT.replace(",", "\t").replace(".", ","),
        "sep=;\n" + TEXT.replace(",", ";"),
        "Site,North\nExported,2024-01-31\nLine,3\n\n" + TEXT,
        "Melt,,Machine,,\n" + TEXT,
        "```csv\n" + TEXT + "```\n",
        "# " + TEXT,
        TEXT + "\nEnd of report\n",
        TEXT.replace("\n", ",\n", 1),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in TEXT.splitlines()),
        TEXT.replace("Presión bar", '"Presión\nbar"'),
        TEXT.replace("OK\n", "OK\n" + TEXT.splitlines()[0] + "\n", 1),
    ],
    ids=range(18),
)
def test_other_spellings_give_the_clean_table(load, content):
    data = load(content, label="QUALITY ", normal="ok")
    assert (data.names, data.is_fault.sum()) == (NAMES, 12)
    np.testing.assert_array_equal(data.values, CLEAN)


def test_builtin_sets():
    iris = load_dataset(DatasetSpec(builtin="iris"))
    assert iris.names == ("sepal_length", "sepal_width", "petal_length", "petal_width")
    np.testing.assert_allclose(iris.values.sum(axis=0), [876.5, 458.6, 563.7, 179.9])
    assert iris.is_fault.tolist() == [False] * 50 + [True] * 100
    cancer = load_dataset(DatasetSpec(builtin="breast_cancer"))
    assert (cancer.values.shape, cancer.is_fault.sum(), np.isnan(cancer.values).sum()) == ((699, 9), 241, 16)


def test_reading_text_does_not_import_pandas():
    script = (
        "import sys; from faultbench.data.load import *;"
        f"load_dataset(DatasetSpec(path={str(CASES / 'historian-status.csv')!r}, label='quality'));"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
