import io
import sys

import numpy as np
import pandas as pd
import pytest

from faultbench.data.labels import UNSEEN, fault_flags
from faultbench.data.names import match_columns
from faultbench.data.read import sources
from faultbench.data.read.limits import LIMITS
from faultbench.data.rows import Block, Rows
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError

NAN = np.nan
MESSY = 'a,b,note\n1.5,2,ok\n\nBad,inf,"x,\ny"\n,,\n4\n5,6,7,8\n7,8, é \n9,1'


@pytest.fixture
def while_waiting(monkeypatch):
    """Steps that another program takes, one each time the reader finds nothing new."""
    steps = []
    monkeypatch.setattr(sources.time, "sleep", lambda _: steps.pop(0)())
    return steps


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("chunk", [7, 16, 1 << 20])
def test_one_row_out_for_each_row_in(write, monkeypatch, chunk):
    monkeypatch.setattr(sources, "CHUNK_BYTES", chunk)
    monkeypatch.setitem(LIMITS, "rows", 1)
    header, rows = MESSY.split("\n", 1)
    stream = Rows(
        write(header + "\n" + "0.5,1,ok\n" * 600 + rows), DatasetSpec(encoding="utf-8", label="note")
    )
    blocks = list(stream.blocks(["b", "a"]))
    np.testing.assert_array_equal(
        np.vstack([block.values for block in blocks])[600:],
        [[2, 1.5], [np.inf, NAN], [NAN, NAN], [NAN, 4], [NAN, NAN], [8, 7], [NAN, NAN]],
    )
    texts = np.concatenate([block.labels for block in blocks])
    assert texts[600:].tolist() == ["ok", "x,\ny", "", "", "", " é ", ""]
    assert ["row 605 has more cells" in stream.notes[0], "row 607 has a half" in stream.notes[1]] == [
        True,
        True,
    ]


@pytest.mark.parametrize("decimal", ".,")
def test_odd_cells_far_into_a_file(write, monkeypatch, decimal):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 512)
    regular = "0.5;1.25;3.0\n" * 600
    text = "a;b;q\n" + regular + "Bad;1 234.5;3.0\n" + regular
    blocks = list(Rows(write(text.replace(".", decimal)), DatasetSpec(label="q")).blocks(["a", "b", "q"]))
    expected = [[0.5, 1.25, 3]] * 600
    np.testing.assert_array_equal(
        np.vstack([b.values for b in blocks]), [*expected, [NAN, 1234.5, 3], *expected]
    )
    assert blocks[-1].labels[-1] == f"3{decimal}0"


def test_values_come_in_the_order_asked_for_and_blank_where_a_column_is_absent(write):
    rows = Rows(write("a,b,state\n1.5,2,ON\n2.5,3,idle\n"), DatasetSpec())
    [block] = rows.blocks(["B", "c", "state", "a"], {"state": ("off", "on")})
    np.testing.assert_array_equal(block.values, [[2, NAN, 1, 1.5], [3, NAN, UNSEEN, 2.5]])


@pytest.mark.parametrize(
    ("row", "value", "day"),
    [("01/02/2024;1.234", 1234, "2024-02-01"), ("01/13/2024;1.25", 1.25, "2024-01-13")],
)
def test_training_settles_what_new_rows_leave_open(load, write, row, value, day):
    trained = load("when;v\n13/01/2024;1,5\n14/01/2024;1.200,5\n", time="when").conventions
    assert (trained.decimal, trained.day_first, trained.step) == (",", True, 86400)
    [block] = Rows(write(f"when;v\n{row}\n"), DatasetSpec(time="when"), conventions=trained).blocks(["v"])
    assert (block.values.item(), block.time[0]) == (value, np.datetime64(day))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%H:%M", "%Y-%m-%dT%H:%M%z"])
def test_batches_give_the_rows_that_training_reads_whole(load, write, monkeypatch, form):
    times = pd.date_range("2024-03-20", periods=900, freq="h", tz="Europe/Berlin").strftime(form)
    runs = [f"R{row // 70}" if row % 70 == 0 else "" for row in range(900)]
    table = pd.DataFrame(
        {"when": times, "run": runs, "v": np.sin(range(900)), "q": ["ok", "OK", "bad"] * 300}
    )
    keys = {"time": "when", "sequence": "run", "label": "q", "normal": "ok"}
    data = load(table.to_csv(index=False), **keys)
    monkeypatch.setattr(sources, "CHUNK_BYTES", 1000)
    block = Block.joined(list(Rows(write(table.to_csv(index=False)), DatasetSpec(**keys)).blocks(["v"])))
    for name in ("values", "time", "is_fault"):
        np.testing.assert_array_equal(getattr(block, name), getattr(data, name))
    np.testing.assert_array_equal(block.starts.cumsum() - 1, data.sequences)


def test_bytes_that_do_not_fit_the_encoding_are_never_replaced(write, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 512)
    path = write(("a,q\n" + "1.5,ok\n" * 900 + "2.5,défaut\n").encode("cp1252"))
    with pytest.raises(InputError, match=r"xe9faut.*dataset\.encoding"):
        list(Rows(path, DatasetSpec()).blocks(["a"]))


@pytest.mark.parametrize("follow", [False, True])
def test_standard_input(monkeypatch, follow):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a;b\n1,5;2\n3;4")))
    blocks = Rows(None, DatasetSpec(), follow=follow).blocks(["a", "b"])
    assert np.vstack([block.values for block in blocks]).tolist() == [[1.5, 2], [3, 4]]


def test_follow_waits_for_whole_lines(write, while_waiting):
    path = write("")
    parts = ["Line 3\n", "a;", "b\n", "bar;s\n", "1;2", "0\n", "3,", "5;4\n5", ";6\n"]
    while_waiting += [lambda part=part: append(path, part) for part in parts]
    stream = Rows(path, DatasetSpec(), follow=True)
    blocks = stream.blocks(["a", "b"])
    assert (next(blocks).values.tolist(), len(while_waiting)) == ([[1, 20]], 3)
    assert [next(blocks).values.tolist() for _ in range(2)] == [[[3.5, 4]], [[5, 6]]]
    assert stream.columns == ("a", "b")


def test_follow_through_truncation_rotation_and_replacement(write, while_waiting):
    path = write("a,b\n1.5,2\n")

    def rotate():
        append(path, "5,6\n")
        path.rename(path.with_suffix(".old"))

    while_waiting += [
        lambda: write("b,a\n4.000,3.000\n"),
        rotate,
        lambda: write("7,8\n"),
        lambda: write("7,8\n9,10\n", "copy.csv").replace(path),
    ]
    readers = (Rows(path, DatasetSpec(), follow=True, layouts=[("a", "b")]) for _ in range(3))
    blocks = (block for reader in readers for block in reader.blocks(["a"]))  # each ends with its file
    assert [next(blocks).values.item() for _ in range(5)] == [1.5, 3, 6, 7, 9]


def test_match_columns():
    assert match_columns(["a", "b ", "c", "dd"], ["A", "a", "B", "DD", "Dd"]) == {"a": "a", "b ": "B"}
    assert match_columns(["t", "T"], ["T"]) == {"T": "T"}


def test_fault_flags():
    is_fault, has_label = fault_flags(np.array([" ok", "3.0", "None", "", "NaN"]), ["OK", "3"])
    assert is_fault.tolist() == [False, False, True, False, False]
    assert has_label.tolist() == [True, True, True, False, False]
