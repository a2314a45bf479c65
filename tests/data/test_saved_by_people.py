"""Files with a quirk that once cost rows or changed numbers. All values are made up."""

import datetime as dt
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from faultbench.data.dataset import Block, Conventions
from faultbench.data.read import sources
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=120).round(2)


def clock(rows, step):
    return pd.date_range("2024-03-01", periods=rows, freq=step)


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def workbook(rows, formats=(), merge=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells, number_format in formats:
        for (cell,) in book.active[cells]:
            cell.number_format = number_format
    for cells in merge:
        book.active.merge_cells(cells)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("marked", [(15, 50), (15, 16), (118,)])
@pytest.mark.parametrize("mark", ['"', '"see above', '2" pipe'])
def test_stray_quotes_swallow_no_rows(load, write, monkeypatch, marked, mark):
    text = "a,b,remark\n" + "".join(f"{v},1.5,{mark * (row in marked)}\n" for row, v in enumerate(NOISE))
    assert load(text).values[:, 0].tolist() == NOISE.tolist()
    monkeypatch.setattr(sources.time, "sleep", lambda _: pytest.fail("waited for more lines"))
    assert (
        next(Rows(write(text), DatasetSpec(), follow=True).blocks(["a"])).values[:, 0].tolist()
        == NOISE.tolist()
    )


@pytest.mark.parametrize("form", ["text", "workbook"])
def test_a_header_that_changes_is_matched_by_name(load, write, form):
    rows = [["a", "b", "c"], *[[1.5, 2.5, 3.5]] * 30, ["c", "new", "a", "b"], *[[3.5, 9, 1.5, 2.5]] * 30]
    content = (
        workbook(rows) if form == "workbook" else "".join(",".join(map(str, row)) + "\n" for row in rows)
    )
    data = load(content)
    assert data.values.tolist() == [[1.5, 2.5, 3.5]] * 60
    assert "'new' is not read" in data.notes[0]
    block = Block.joined(list(Rows(write(content), DatasetSpec()).blocks(["a", "c"])))
    assert np.delete(block.values, 30, axis=0).tolist() == [[1.5, 3.5]] * 60


def test_dated_rows_are_in_time_order_without_a_time_key(load):
    order = RANDOM.permutation(120)
    assert load(csv(a=NOISE[order], stamp=clock(120, "min")[order])).values[:, 0].tolist() == NOISE.tolist()


def test_a_year_of_two_digits_may_come_first(load, write):
    data = load(csv(time=clock(120, "4h").strftime("%y/%m/%d %H:%M"), a=NOISE), time="time")
    np.testing.assert_array_equal(data.time, clock(120, "4h"))
    rows = Rows(write("time,a\n24/05/01 08:00,1.5\n"), data.spec, conventions=data.conventions)
    assert next(rows.blocks(["a"])).time[0] == np.datetime64("2024-05-01T08")


def test_the_finer_of_two_clocks_is_the_time(load):
    times = clock(120, "25s").strftime("%H:%M:%S")
    data = load(csv(a=NOISE, Date="07:05:24", Time=times[::-1]), ordered=True)
    assert (data.reading["time"], data.values[:, 0].tolist()) == ("Time", NOISE[::-1].tolist())


def test_a_date_and_the_hour_ending(load):
    hours = clock(120, "h")
    data = load(csv(Date=hours.strftime("%Y-%m-%d"), **{"Hour Ending": hours.hour + 1}, a=NOISE), time="Date")
    np.testing.assert_array_equal(data.time, hours + pd.Timedelta("1h"))


def test_written_offsets_are_kept(load):
    text = csv(time=["2024-03-31T01:30+01:00", "2024-03-31T03:00+02:00", "2024-03-31T02:00Z"], a=NOISE[:3])
    assert load(text, time="time").utc_offsets.tolist() == [3600, 7200, 0]


def test_texts_that_are_values(load):
    heat, lots = 180 + np.arange(120) % 7, ["3.1", "3.10", "3.2"] * 40
    text = csv(region=["EU", "NA"] * 60, heat=[f"{value} C" for value in heat], lot=lots, y=NOISE)
    data = load(text, target="y")
    assert (data.values[:, 0].tolist(), data.levels) == (
        heat.tolist(),
        {"region": ("EU", "NA"), "lot": tuple(lots[:3])},
    )
    assert load(text, group="lot").groups.tolist() == [0, 1, 2] * 40
    assert load(text, label="lot", normal="3.10").is_fault.tolist() == [True, False, True] * 40
    assert "mass" not in load(csv(a=NOISE, mass=["1.5 kg", "900 g"] * 60)).names


def test_parquet_gives_the_numbers_and_times_of_a_csv(load):
    times = pd.date_range("2024-03-31", periods=5, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"time": times, "a": np.float32(-999.9), "wait": pd.Timedelta("1.5s")})
    data = load(table.to_parquet(), time="time")
    assert (data.values.tolist(), data.utc_offsets.tolist()) == ([[-999.9, 1.5]] * 5, [3600] * 2 + [7200] * 3)
    np.testing.assert_array_equal(data.time, load(table.to_csv(), time="time").time)


def test_names_in_another_code_page_bring_a_note(load):
    assert "dataset.encoding" in load(csv(Расход=NOISE).encode("cp1251")).notes[0]


def test_a_percent_cell_is_the_number_shown_but_to_an_old_model(load, write):
    content = workbook([["valve", "flow"], [0.45, 0.5], [0.403, 0.25]], [("A2:A3", "0.0%")])
    assert load(content).values.tolist() == [[45, 0.5], [40.3, 0.25]]
    rows = Rows(write(content), DatasetSpec(), conventions=Conventions(fractions=True))
    assert next(rows.blocks(["valve"])).values.tolist() == [[0.45], [0.403]]


def test_merged_cells_hold_for_each_row_and_an_error_is_no_blank(load):
    rows = [["temp", "quality"], [1.5, "scrap"], [2.5, None], [0.5, None], [3.5, "#N/A"]]
    data = load(workbook(rows, merge=["B2:B3"]), label="quality", normal="")
    assert data.is_fault.tolist() == [True, True, False]


def test_clocks_durations_and_typed_numbers_in_a_workbook(load):
    rows = [
        [dt.date(2025, 3, 1 + i // 24), (i % 24 + 1) / 24, 41.5 / 86400, f"11,{500 + i * i % 9}"]
        for i in range(72)
    ]
    formats = [("B2:B73", "[h]:mm"), ("C2:C73", "mm:ss.0"), ("DA1048576:DA1048576", "0.0")]
    data = load(workbook([["date", "hour", "cycle", "typed"], *rows], formats), time="date")
    assert (data.names, data.values[1].tolist()) == (("cycle", "typed"), [41.5, 11.501])
    np.testing.assert_array_equal(data.time, pd.date_range("2025-03-01 01:00", periods=72, freq="h"))
    assert load("cycle,b\n00:41.5,1\n01:02.0,2\n").values[:, 0].tolist() == [41.5, 62]
