import datetime
import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from faultbench.data.read.limits import LIMITS
from faultbench.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("content", "keys", "names", "values"),
    [
        ("1.5,2\n3.5,4\n", {}, "x1 x2", [[1.5, 2], [3.5, 4]]),
        ("  1.5e0   2\n -3.5\t4 \n" * 2, {}, "x1 x2", [[1.5, 2], [-3.5, 4]] * 2),
        ("a,b,c\n" + "Down,Down,Down\n" * 2 + "1.5,2,7\n" * 4, {"label": "c"}, "a b", [[1.5, 2]] * 4),
        ("a b\n1,5 2,5\n3,5 4,5\n", {}, "a b", [[1.5, 2.5], [3.5, 4.5]]),
        ("# a b\n1.5 2\n3.5 4\n", {}, "a b", [[1.5, 2], [3.5, 4]]),
        ("1,5;2,5\n3,5;4,5\n", {}, "x1 x2", [[1.5, 2.5], [3.5, 4.5]]),
        ("flow rate\n1,5\n3,25\n", {}, "flow_rate", [[1.5], [3.25]]),
        ("a,b\n1.5,2\n", {}, "a b", [[1.5, 2]]),
        ("Bad Input,2.5\n3.5,4\n1,7\n", {}, "x1 x2", [[NAN, 2.5], [3.5, 4], [1, 7]]),
        ("a,b,c\n,,7\n3.5,4,1\n1,7,2\n", {}, "a b c", [[NAN, NAN, 7], [3.5, 4, 1], [1, 7, 2]]),
        ("a,b\n[bar],[s]\n1.5,2\n3.5,4\n", {}, "a b", [[1.5, 2], [3.5, 4]]),
        ("NO,101\n1.5,2.5\n3.5,4.5\n", {}, "NO 101", [[1.5, 2.5], [3.5, 4.5]]),
        ("101,102\n1.5,2\n", {"header": True}, "101 102", [[1.5, 2]]),
        ("a,b\n1.5,2\n", {"column_names": ["p", "q"]}, "p q", [[1.5, 2]]),
        ("9,9\n1.5,2\n", {"skip_rows": 1}, "x1 x2", [[1.5, 2]]),
        ("a,a,,a\n5,2,3,4\n", {}, "a a_(2) x3 a_(3)", [[5, 2, 3, 4]]),
        ('a,b\n"1,234.5",(2.5)\n7-,\u22124\n', {}, "a b", [[1234.5, -2.5], [-7, -4]]),
        ("a;b\n1.234,5;1\xa0234\n2;45%\n", {}, "a b", [[1234.5, 1234], [2, 45]]),
        ("a\tb\n1,234\t2\n", {"decimal": "."}, "a b", [[1234, 2]]),
        ("a,b\n1e-9,1e9\n2.5E-9,inf\n", {}, "a b", [[1e-9, 1e9], [2.5e-9, NAN]]),
        ("a,b\n-9999,TRUE\n2,false\n", {"missing": -9999}, "a b", [[NAN, 1], [2, 0]]),
        ("a,1.5,3.5,2\nb,2,4,3\n", {"transpose": True}, "a b", [[1.5, 2], [3.5, 4], [2, 3]]),
        ('a,note,b\n5,"open,2\n3,5" pipe,4\n1,x,7\n', {}, "a b", [[5, 2], [3, 4], [1, 7]]),
        ('a,note,b\n5,"two\nlines",2\n3,x,4\n', {}, "a b", [[5, 2], [3, 4]]),
        ("Давление,b\n1.5,2\n".encode("cp1251"), {"encoding": "cp1251"}, "Давление b", [[1.5, 2]]),
        ("Presión,b\n" + "1.5,\u22122\n" * 9, {}, "Presión b", [[1.5, -2]] * 9),
    ],
)
def test_layouts_and_numbers(load, content, keys, names, values):
    data = load(content, **keys)
    assert list(data.names) == [name.replace("_", " ") for name in names.split()]
    np.testing.assert_array_equal(data.values, values)


@pytest.mark.parametrize(
    ("top", "row", "names"),
    [
        ("Line,3\nShift,2\nq,v\n", "ok,{}.5\n", ("v",)),
        ("Tag,TI101\nInterval,60\ntime,v\n", "2024-01-01 10:00,{}.5\n", ("v",)),
        ("Zone 1,Zone 1,Zone 2,Zone 2\nT,P,T,P\n", "2,{}.5,3,4\n", ("T", "P", "T (2)", "P (2)")),
        ("# setting: on\n" * 60 + "a,b\n", "{}.5,2\n", ("a", "b")),
        (",0,1\n", "{},1.5,2.5\n", ("0", "1")),
        (",a\n", "{},1.5\n", ("a",)),
        ("101,102,q\n", "7,3,ok\n", ("101", "102")),
        ("", "{},3,ok\n", ("x2",)),
    ],
)
def test_the_header_is_found_among_details(load, top, row, names):
    data = load(top + "".join(map(row.format, range(20))))
    assert (data.names, len(data)) == (names, 20)


def test_tag_numbers_above_readings_are_a_header(load):
    data = load("101,102,103,state\n" + "1.5,2.5,0.5,ok\n1.25,2.25,0.75,bad\n" * 6)
    assert (data.names, len(data)) == (("101", "102", "103"), 12)
    assert "dataset.header: false" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "no rows"),
        ("a\tb\n1,234\t2\n", {}, "'1,234' could mark decimals or thousands"),
        ("a;b;c\n1,5;2.5;1,5\n2,5;3.5;2,5\n", {}, "column 'b' has '2.5' in row 1"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "has 2 names, but the rows have 4"),
        ("melt temp  speed\n1.5 2\n2.5 3\n", {}, "has 3 names, but the rows have 2"),
        ("a,b\nx,y\nz,w\n", {}, "no column of readings"),
        ("a,b\n1,2\n", {"column_names": ["p"]}, "2 columns, but dataset.column_names has 1 name"),
        (gzip.compress(b"a,b\n1,2\n" * 50, mtime=0)[:-12], {}, "damaged or incomplete"),
        (b"PK\x03\x04 not a workbook", {}, "cannot be read as a workbook"),
        (b"PAR1\x15 not Parquet", {}, "damaged Parquet"),
    ],
)
def test_unclear_files_are_refused_with_the_cause(load, content, keys, message):
    with pytest.raises(InputError, match=message):
        load(content, **keys)


def test_a_line_with_shifted_cells_is_left_out(load):
    data = load("a,b\n1.5,2\n7,5,3\n2.5,9\n3.5,4\n")
    assert data.values.tolist() == [[1.5, 2], [2.5, 9], [3.5, 4]]
    assert "row 2 (more cells" in data.notes[0]


@pytest.mark.parametrize("unit", LIMITS)
def test_limits(load, monkeypatch, unit):
    monkeypatch.setitem(LIMITS, unit, 100)
    line = b"1.5," * 200 + b"2"
    with pytest.raises(InputError, match=f"more than 100 {unit}"):
        load(gzip.compress((line + b"\n") * 200 + line))


def saved(book):
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_workbook_cells_and_sheets(load):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, 5), (book.create_sheet("Long"), 8)):
        sheet.append([None, "when", 101, "state"])
        for day in range(1, rows + 1):
            sheet.append([None, datetime.datetime(2024, 2, day, day - 1), day**2 / 8, 3])
    data = load(saved(book), time="when", label="state", normal="3.0")
    assert (data.names, data.values[-1, 0], data.time[-1]) == (("101",), 8, np.datetime64("2024-02-08T07"))
    assert "dataset.sheet to read 'Sheet'" in data.notes[0]
    assert len(load(saved(book), sheet=1)) == 5
    with pytest.raises(InputError, match="one of 'Sheet', 'Long'"):
        load(saved(book), sheet="Short")


def test_a_stray_far_cell_in_a_workbook_is_refused_before_allocation(load):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    with pytest.raises(InputError, match="more than 100,000,000 cells"):
        load(saved(book))


def test_parquet_types(load):
    content = io.BytesIO()
    columns = {
        "when": pa.array([2_000, 1_000], pa.timestamp("ms", "UTC")),
        "flow": pa.array([0.5, None], pa.float32()),
        "open": [True, False],
        "state": pa.array(["ok", "leak"]).dictionary_encode(),
        "nested": [[1], [2]],
    }
    pq.write_table(pa.table(columns), content)
    data = load(content.getvalue(), time="when", label="state", normal="ok")
    np.testing.assert_array_equal(data.values, [[NAN, 0], [0.5, 1]])
    assert data.is_fault.tolist() == [True, False]


def test_a_file_past_the_limits_is_refused_before_it_is_held(load, monkeypatch):
    monkeypatch.setitem(LIMITS, "rows", 5000)
    monkeypatch.setattr("faultbench.data.read.sources.CHUNK_BYTES", 1000)
    monkeypatch.setattr("faultbench.data.prepare.files._HELD_UNCOUNTED", 1000)
    parse, parsed = pa.csv.read_csv, []
    monkeypatch.setattr(pa.csv, "read_csv", lambda *given: parsed.append(table := parse(*given)) or table)
    with pytest.raises(InputError, match="more than 5,000 rows"):
        load(gzip.compress(b"1.5,2.5\n" * 9000))
    assert 0 < sum(map(len, parsed)) < 1000
