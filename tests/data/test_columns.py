"""Labels, variables, and data sets made of several files."""

import numpy as np
import pytest

from faultbench.data.load import load_dataset
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

RANDOM = np.random.default_rng(0)
ROWS = np.arange(60)
NOISE = RANDOM.normal(size=60).round(3)


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("n", ROWS + 500, "a row counter"),
        ("n", ROWS % 20, "a row counter"),
        ("n", RANDOM.permutation(60), "a row counter"),
        ("shot", np.cumsum(RANDOM.integers(1, 9, 60)), "a row counter"),
        ("PartID", RANDOM.integers(1e6, 1e7, 60), "an identifier"),
        ("Batch No.", ROWS // 10, "an identifier"),
        ("Time (s)", ROWS / 4, "elapsed time"),
        ("logged", 1_700_000_000 + 5 * ROWS, "elapsed time"),
        ("when", [f"2024-01-01 10:{row:02}" for row in ROWS], "dates or times"),
        ("operator", ["Ann", "Bo"] * 30, "text, such as 'Ann'"),
        ("spare", [""] * 60, "empty"),
        ("spare", ["Bad Input"] * 60, "empty"),
    ],
)
def test_columns_that_are_not_variables(load, name, cells, reason):
    data = load(table(flow=NOISE, **{name: cells}))
    assert (data.names, data.reading["not_variables"]) == (("flow",), {name: reason})
    assert name == data.reading["time"] or reason in data.notes[-1]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("NO", RANDOM.integers(20, 90, 60)),
        ("ID fan speed", RANDOM.integers(900, 1500, 60)),
        ("pressure", RANDOM.integers(100_000, 103_000, 60)),
        ("wear", ROWS / 100),
        ("level", np.cumsum(RANDOM.integers(0, 3, 60))),
        ("T", 20 + np.cumsum(RANDOM.random(60))),
        ("cycle time", 75 + ROWS / 50),
        ("setpoint", [5] * 60),
        ("valve", ROWS // 30),
        ("copy", NOISE),
        ("probe", ["Out of Serv"] * 45 + list(NOISE[:15])),
    ],
)
def test_measurements_are_kept(load, name, cells):
    assert load(table(**{name: cells}, flow=NOISE)).names == (name, "flow")


def test_variables_can_force_a_column_in(load):
    text = table(n=ROWS, flow=NOISE, who=["Ann"] * 60)
    assert load(text, variables=["N"]).values[:, 0].tolist() == ROWS.tolist()
    with pytest.raises(InputError, match="'who' holds text"):
        load(text, variables=["who"])
    with pytest.raises(InputError, match="'who' is the label"):
        load(text, variables=["who"], label="who")
    with pytest.raises(InputError, match=r"no column 'flwo' \(dataset.ignore\). Did you mean 'flow'"):
        load(text, ignore="flwo")


def test_text_is_a_candidate_where_it_is_asked_for_and_there_are_labels(write):
    path = write(table(flow=NOISE, cavity=["A", "B"] * 30, q=["ok", "ok", "bad"] * 20))
    labelled = DatasetSpec(path=path, label="q", normal="ok", variables=["flow", "cavity"])
    assert load_dataset(labelled, text=True).levels == {"cavity": ("A", "B")}
    assert load_dataset(DatasetSpec(path=path), text=True).names == ("flow",)


def test_label_values(load):
    text = "a,q\n5,3\n2,3.0\n7, 1\n4,\n9,n/a\n"
    data = load(text, label="q", normal=3)
    assert (data.labels.tolist(), data.is_fault.tolist()) == (["3", "3", "1"], [False, False, True])
    assert "left out 2 rows (no label): 4, 5" in data.notes[0]
    assert load(text, label="q", normal="").is_fault.tolist() == [True, True, True, False]
    assert not load(text, label="q").is_fault.any()
    assert not load(text, label="q", normal=[1, 3]).is_fault.any()
    with pytest.raises(InputError, match=r"no row has the label 'ok'.*'3', '1'"):
        load(text, label="q", normal="ok")


@pytest.mark.parametrize("ending", ["Total,21,7\n", "Total,21,7\nAverage,5.25,1.75\n", "O,21,7\n"])
def test_totals_are_not_a_fault(load, ending):
    data = load("q,a,b\nOK,5,1\nOK,7,2\nNOK,3,2\nOK,6,2\n" + ending, label="q", normal="OK")
    assert data.is_fault.tolist() == [False, False, True, False]


def test_a_cut_label_is_not_a_fault(load):
    assert load("a,q\n5,OK\n9,NOK\n6,O", label="q", normal="OK").is_fault.tolist() == [False, True]


def test_one_hot_labels(load):
    text = "a,dent,stain\n5,1,0\n9,0,1\n6,0,0\n"
    assert load(text, label_columns=["dent", "stain"]).labels.tolist() == ["dent", "stain"]
    data = load(text, label_columns=["dent", "stain"], normal="good")
    assert (data.names, data.is_fault.tolist()) == (("a",), [True, True, False])
    with pytest.raises(InputError, match="row 1 has"):
        load(text, label_columns=["a", "dent"])


def test_target_group_and_sequence(load):
    data = load("a,y,g,run\n5,1.5,B,1\n9,,A,1\n6,2.5,a,\n2,3.5,b ,2\n", target="y", group="g", sequence="run")
    assert (data.names, data.target.tolist()) == (("a",), [1.5, 2.5, 3.5])
    assert (data.groups.tolist(), data.sequences.tolist()) == ([0, 1, 0], [0, 0, 1])
    assert "row 2 (no target)" in data.notes[0]


def test_faults_from_row_counts_rows_that_are_left_out(load):
    assert load("a,b\n5,1\n,\n9,4\n6,2\n", faults_from_row=4).is_fault.tolist() == [False, False, True]
    with pytest.raises(InputError, match="has 1 rows"):
        load("a,b\n5,1\n", faults_from_row=4)


def test_several_files(write):
    good = write("a,b\n1.5,2\n2.5,7\n", "good.csv")
    write("B;A\n9;3,5\n4;4,5\n", "leak2.csv")
    write("a,5.5,6.5\nb,1,8\n", "leak10.csv")
    entries = [
        {"path": good, "label": "ok"},
        {"path": good.with_name("leak10.csv"), "label": "late", "transpose": True, "faults_from_row": 2},
        {"path": good.with_name("leak*.csv"), "label": "leak"},
    ]
    data = load_dataset(DatasetSpec(path=entries, normal="ok"))
    assert data.values.tolist() == [[1.5, 2], [2.5, 7], [5.5, 1], [6.5, 8], [3.5, 9], [4.5, 4]]
    assert data.labels.tolist() == ["ok", "ok", "ok", "late", "leak", "leak"]
    assert data.sequences.tolist() == [0, 0, 1, 1, 2, 2]


def test_patterns_sort_naturally_and_files_must_agree(write, tmp_path):
    (tmp_path / "line [3]").mkdir()
    for number in (10, 2):
        write(f"a,b\n{number}.5,1\n", f"line [3]/run{number}.csv")
    spec = DatasetSpec(path=tmp_path / "line [3]/run*.csv")
    assert load_dataset(spec).values[:, 0].tolist() == [2.5, 10.5]
    write("a,c\n1.5,1\n", "line [3]/run11.csv")
    with pytest.raises(InputError, match=r"run11\.csv has no column 'b'"):
        load_dataset(spec)
    with pytest.raises(InputError, match="No file matches"):
        load_dataset(DatasetSpec(path=tmp_path / "*.xlsx"))
