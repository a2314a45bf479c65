import io
import sys

import numpy as np
import pytest

from faultbench.data.labels import fault_flags
from faultbench.data.names import match_columns
from faultbench.data.read import sources
from faultbench.data.read.limits import LIMITS
from faultbench.data.spec import DatasetSpec
from faultbench.data.stream import open_rows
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
    stream = open_rows(write(header + "\n" + "0.5,1,ok\n" * 600 + rows), DatasetSpec(encoding="utf-8"))
    blocks = list(stream.blocks(["b", "a"], ["note"]))
    np.testing.assert_array_equal(
        np.vstack([block.numbers for block in blocks])[600:],
        [[2, 1.5], [np.inf, NAN], [NAN, NAN], [NAN, 4], [NAN, NAN], [8, 7], [NAN, NAN]],
    )
    texts = np.concatenate([block.texts["note"] for block in blocks])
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
    blocks = list(open_rows(write(text.replace(".", decimal)), DatasetSpec()).blocks(["a", "b", "q"], ["q"]))
    expected = [[0.5, 1.25, 3]] * 600
    np.testing.assert_array_equal(
        np.vstack([b.numbers for b in blocks]), [*expected, [NAN, 1234.5, 3], *expected]
    )
    assert blocks[-1].texts["q"][-1] == f"3{decimal}0"


def test_a_missing_column_is_named(write):
    with pytest.raises(InputError, match="no column 'c'"):
        next(open_rows(write(MESSY), DatasetSpec()).blocks(["c"], []))


@pytest.mark.parametrize("follow", [False, True])
def test_standard_input(monkeypatch, follow):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a;b\n1,5;2\n3;4")))
    blocks = open_rows(None, DatasetSpec(), follow=follow).blocks(["a", "b"], [])
    assert np.vstack([block.numbers for block in blocks]).tolist() == [[1.5, 2], [3, 4]]


def test_follow_waits_for_whole_lines(write, while_waiting):
    path = write("")
    parts = ["Line 3\n", "a;", "b\n", "bar;s\n", "1;2", "0\n", "3,", "5;4\n5", ";6\n"]
    while_waiting += [lambda part=part: append(path, part) for part in parts]
    stream = open_rows(path, DatasetSpec(), follow=True)
    blocks = stream.blocks(["a", "b"], [])
    assert (next(blocks).numbers.tolist(), len(while_waiting)) == ([[1, 20]], 3)
    assert [next(blocks).numbers.tolist() for _ in range(2)] == [[[3.5, 4]], [[5, 6]]]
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
    stream = open_rows(path, DatasetSpec(), follow=True)
    blocks = stream.blocks(["a"], [])
    assert [next(blocks).numbers.item() for _ in range(5)] == [1.5, 3, 6, 7, 9]
    assert "emptied or replaced" in stream.notes[0]


def test_match_columns():
    assert match_columns(["a", "b ", "c", "dd"], ["A", "a", "B", "DD", "Dd"]) == {"a": "a", "b ": "B"}
    assert match_columns(["t", "T"], ["T"]) == {"T": "T"}


def test_fault_flags():
    is_fault, has_label = fault_flags(np.array([" ok", "3.0", "None", "", "NaN"]), ["OK", "3"])
    assert is_fault.tolist() == [False, False, True, False, False]
    assert has_label.tolist() == [True, True, True, False, False]
