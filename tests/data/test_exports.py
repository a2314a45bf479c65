"""Files as historians, loggers and laboratories write them, for training and as new rows. Simulated."""

import numpy as np
import pandas as pd
import pytest

from faultbench.data.dataset import Block
from faultbench.data.read import sources
from faultbench.data.rows import Rows
from faultbench.errors import InputError

ROWS = 120
TIMES = pd.date_range("2024-03-14 11:00", periods=ROWS, freq="15min")
VALUES = ([1200, 60] + [30, 2] * np.random.default_rng(0).normal(size=(ROWS, 2))).round(2)
BAD_ROW = 50


def wide(header, line, rows=range(ROWS)):
    return (
        header
        + "\n"
        + "".join(line.format(i=i, t=TIMES[i], a=VALUES[i, 0], b=VALUES[i, 1]) + "\n" for i in rows)
    )


def long(header, line, good="", bad=""):
    """If there is a mark for it, one reading of the second tag is a bad 0."""
    lines = [header]
    for row, tag in np.ndindex(ROWS, 2):
        is_bad = bad and (row, tag) == (BAD_ROW, 1)
        cells = {"t": TIMES[row], "ms": TIMES[row].value // 10**6, "k": tag + 1, "tag": ("flow", "temp")[tag]}
        lines.append(
            line.format(**cells, i=len(lines), v=0 if is_bad else VALUES[row, tag], q=bad if is_bad else good)
        )
    return "\n".join(lines) + "\n"


@pytest.fixture
def new_rows(write, monkeypatch):
    """As the model of some training data is given a file, a few lines at a time."""

    def new_rows(data, text, **keys):
        monkeypatch.setattr(sources, "CHUNK_BYTES", 700)
        monkeypatch.setattr("faultbench.data.read.table.SAMPLE_ROWS", 20)
        spec = data.spec.model_copy(update={"time": data.reading["time"], **keys})
        rows = Rows(write(text, "new.csv"), spec, conventions=data.conventions)
        block = Block.joined(list(rows.blocks(data.names)))
        return block.take(~np.isnan(block.values).all(axis=1))

    return new_rows


@pytest.mark.parametrize(
    ("header", "line", "good", "bad"),
    [
        ("Tag,Time,Value,Quality", "{tag},{t},{v},{q}", "Good", "BadNoCommunication"),
        ("id,_NAME,_NUMERICID,_VALUE,_TIMESTAMP,_QUALITY", "{i},{tag},0,{v},{t},{q}", 192, "24"),
        (
            "DateTime,TagName,Value,vValue,Quality,OPCQuality,wwResolution",
            "{t},{tag},{v},{v},0,{q},900",
            192,
            "0",
        ),
        ("tagid,intvalue,floatvalue,dataintegrity,t_stamp", "{k},NULL,{v},{q},{ms}", 192, "0"),
        ("VarName;TimeString;VarValue;Validity;Time_ms", "{tag};{t};{v};{q};{ms}", 1, "0"),
        (",result,table,_time,_value,_field,_measurement", ",,{k},{t},{v},{tag},plant", "", ""),
    ],
)
def test_historians_with_one_reading_a_line(load, new_rows, header, line, good, bad):
    text, expected = long(header, line, good, bad), VALUES.copy()
    if bad:
        expected[BAD_ROW, 1] = np.nan
    if "VarName" in header:
        text += f"$RT_OFF$;{TIMES[-1]};0;2;\n"
    data = load(text)
    for found in (data, new_rows(data, text)):
        np.testing.assert_array_equal(found.values, expected)
        np.testing.assert_array_equal(found.time, TIMES)


def test_a_quality_column_for_each_tag_marks_its_own_readings(load):
    text = "flow,flow Quality,temp,temp Quality\n1.5,Good,2.5,Good\n0,Bad,3.5,Good\n4.5,Good,0,Bad\n"
    np.testing.assert_array_equal(load(text).values, [[1.5, 2.5], [np.nan, 3.5], [4.5, np.nan]])
    assert load(text, ignore="*quality").values.min() == 0


def test_a_verdict_on_the_product_blanks_no_reading(load):
    assert load("value,quality\n1.5,ok\n2.5,bad\n", label="quality", normal="ok").values.tolist() == [
        [1.5],
        [2.5],
    ]
    assert load("weld,weld quality\n1.5,ok\n2.5,bad\n").values.tolist() == [[1.5], [2.5]]


def test_other_readings_beside_a_value_are_not_dropped(load):
    assert not load(long("Time,Sensor,Value,Pressure", "{t},{tag},{v},{v}7")).spec.long


def test_a_long_file_that_has_just_begun_its_second_tag_is_not_streamed(load, write, monkeypatch):
    first, second = wide("Time,Tag,Value", "{t},flow,{a}"), wide("", "{t},temp,{b}")[1:]
    data = load(first + second)
    monkeypatch.setattr(sources, "CHUNK_BYTES", len(first) + 40)
    monkeypatch.setattr("faultbench.data.read.table.SAMPLE_ROWS", 20)
    rows = Rows(data.spec.path, data.spec, conventions=data.conventions)
    np.testing.assert_array_equal(Block.joined(list(rows.blocks(data.names))).values, VALUES)


def test_a_long_file_remembers_its_decimal_mark(load, new_rows):
    data = load(
        long("Time;Tag;Value", "{t};{tag};{v}").replace(".", ","), long={"name": "Tag", "value": "Value"}
    )
    assert new_rows(data, f"Time;Tag;Value\n{TIMES[0]};flow;1.200\n{TIMES[0]};temp;60\n").values.tolist() == [
        [1200, 60]
    ]


def test_tags_with_their_own_times_are_not_read_as_rows(load):
    table = pd.DataFrame(
        {"a Time": TIMES[:60], "a": VALUES[:60, 0], "b Time": TIMES[::2], "b": VALUES[::2, 1]}
    )
    with pytest.raises(InputError, match="each tag has its own times"):
        load(table.to_csv(index=False))
    assert load(table.assign(**{"b Time": TIMES[:60]}).to_csv(index=False)).names == ("a", "b")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("Date,Time", "{t:%d.%m.%Y} 00:00:00,30.12.1899 {t:%H:%M:%S}"),
        ("Date,Time,AM/PM", "{t:%m/%d/%Y},{t:%I:%M},{t:%p}"),
        ("Date,Shift,Time", "{t:%Y-%m-%d},A,{t:%H:%M}"),
        ("Time", "DT#{t:%Y-%m-%d-%H:%M:%S}"),
        ("Time", "{t:%Y/%m/%d %H:%M:%S}:000"),
    ],
)
def test_times_of_databases_and_controllers(load, new_rows, header, line):
    data = load(text := wide(f"{header},flow,temp", line + ",{a},{b}"))
    for found in (data, new_rows(data, text)):
        np.testing.assert_array_equal(found.time, TIMES)
        np.testing.assert_array_equal(found.values, VALUES)


def test_a_date_with_an_hour_alone(load):
    data = load(wide("time,flow", "{t:%d/%m/%y %H},{a}", range(0, ROWS, 4)), time="time")
    np.testing.assert_array_equal(data.time, TIMES[::4])


@pytest.mark.parametrize("first", ["{t}", "{i}"])
def test_limits_subtotals_and_means_are_no_readings(load, new_rows, first):
    lines = wide("no,flow,temp", first + ",{a},{b}").splitlines()
    lines[61:61] = ["Zwischensumme,72000,3600"]
    text = "\n".join([lines[0], "USL,1300,70", *lines[1:], "Moyenne,1200,60", "Écart type,30,2\n"])
    data = load(text)
    assert data.reading["rows_left_out"] == 4
    for found in (data, new_rows(data, text)):
        np.testing.assert_array_equal(found.values, VALUES)


def test_numbers_of_laboratories_and_of_excel_abroad(load):
    assert load("a;b\n<0,5;WAHR\n0,75;FALSCH\n0,8;WAHR\n> 9;WAHR\n").values.tolist() == [
        [0.5, 1],
        [0.75, 0],
        [0.8, 1],
        [9, 1],
    ]
    assert load("rpm;b\n987;1\n1.023;5\n").values[:, 0].tolist() == [987, 1023]


def test_runs_whose_elapsed_time_jitters_are_not_sorted_together(load):
    elapsed = np.tile(np.arange(40), 3) + np.random.default_rng(0).uniform(0, 0.1, ROWS)
    data = load(pd.DataFrame({"t": elapsed, "flow": VALUES[:, 0]}).to_csv(index=False), time="t")
    assert (data.values[:, 0].tolist(), np.bincount(data.sequences).tolist()) == (
        VALUES[:, 0].tolist(),
        [40] * 3,
    )


def test_shuffled_sequences_are_put_together_again(load):
    table = pd.DataFrame({"time": TIMES, "run": np.arange(ROWS) // 30, "flow": VALUES[:, 0]})
    data = load(table.sample(frac=1, random_state=0).to_csv(index=False), time="time", sequence="run")
    assert (data.values[:, 0].tolist(), data.sequences.tolist()) == (
        table["flow"].tolist(),
        table["run"].tolist(),
    )


def test_many_late_rows_are_sorted_and_start_no_runs(load):
    late = np.argsort(np.arange(ROWS) + 1.5 * (np.arange(ROWS) % 5 == 1))
    assert load(wide("time,flow", "{t},{a}", late)).values[:, 0].tolist() == VALUES[:, 0].tolist()


def test_midnight_at_the_end_of_a_day_is_mended_in_new_rows(load, new_rows):
    text = wide("time,flow,temp", "{t},{a},{b}").replace("2024-03-15 00:00", "2024-03-14 00:00")
    data = load(text, every="1h")
    np.testing.assert_array_equal(new_rows(data, text).values, data.values)


@pytest.mark.parametrize("fault", ["wild stamp", "ring buffer"])
def test_new_rows_go_on_after_their_time_has_gone_back(load, new_rows, fault):
    table = pd.DataFrame({"time": TIMES, "flow": VALUES[:, 0], "total": np.arange(ROWS) * 2.5})
    data = load(table.to_csv(index=False), every="15min", counters="total")
    if fault == "wild stamp":
        table.loc[40, "time"] += pd.Timedelta(days=999)
    else:
        table = table.iloc[np.roll(np.arange(ROWS), 41)]
    block = new_rows(data, table.to_csv(index=False))
    assert len(block) >= ROWS - 4  # the first late rows may have been only late
    np.testing.assert_array_equal(block.values[-70:], np.column_stack([table["flow"][-70:], [10] * 70]))


def test_rows_that_miss_their_step_are_counted_in_training(load):
    data = load(wide("time,flow", "{t},{a}", [0, 1, 3, 4, 2, 5]), time="time", every="15min", ordered=False)
    assert "left out 1 row" in data.notes[-1]


def test_a_period_is_not_chosen_by_a_guessed_date(load, new_rows):
    data = load(wide("time,flow", "{t},{a}"))
    with pytest.raises(InputError, match="day_first"):
        new_rows(data, "time,flow\n01/04/2024 08:00,1.5\n01/04/2024 09:00,2.5\n", from_="2024-03-01")


@pytest.mark.parametrize("epoch, unit", [("1899-12-30", "1D"), ("1970", "1s"), ("1970", "1ns")])
def test_numbers_in_place_of_dates_count_from_an_epoch(load, write, new_rows, epoch, unit):
    numbers = (TIMES - pd.Timestamp(epoch)) / pd.Timedelta(unit)
    log = write(f"start,end\n{numbers[3]},{numbers[5]}\n", "log.csv")
    data = load(wide("time,flow", "{t},{a}"), events=log)
    assert np.flatnonzero(data.is_fault).tolist() == [3, 4, 5]
    text = pd.DataFrame({"time": numbers, "flow": VALUES[:, 0]}).to_csv(index=False)
    np.testing.assert_array_equal(new_rows(data, text).time, TIMES)


def test_a_state_that_is_logged_on_change_holds_until_the_next(load, new_rows):
    changes = [f"{TIMES[row]},state,{('RUN', 'STOP')[at % 2]}" for at, row in enumerate(range(0, ROWS, 20))]
    text = "\n".join(["Time,Tag,Value", *sorted([*changes, *wide("", "{t},flow,{a}").split("\n")[1:-1]]), ""])
    data = load(text, running={"state": "RUN"})
    for found in (data, new_rows(data, text)):
        np.testing.assert_array_equal(found.time, TIMES[np.arange(ROWS) % 40 < 20])


def test_an_event_of_a_workbook_may_end_at_midnight(load, tmp_path):
    pd.DataFrame({"start": TIMES[[3, 50]], "end": TIMES[[5, 52]]}).to_excel(
        tmp_path / "log.xlsx", index=False
    )
    data = load(wide("time,flow", "{t},{a}"), events=tmp_path / "log.xlsx")
    assert np.flatnonzero(data.is_fault).tolist() == [3, 4, 5, 50, 51, 52]


def test_machines_that_report_at_their_own_times_are_a_fleet(load):
    table = pd.DataFrame({"time": TIMES, "pump": ["P1", "P2"] * (ROWS // 2), "flow": VALUES[:, 0]})
    assert load(table.to_csv(index=False)).spec.by == "pump"


def test_a_fleet_is_told_by_the_column_that_parts_each_time(load):
    assert load(long("time,site,obj,a,b", "{t},north,{tag},{v},{v}7")).spec.by == "obj"


def test_a_few_odd_lines_are_counted_but_many_are_refused(load):
    text = wide("flow;temp", "{a};{b}")
    assert load(text + "1200,5;60\n").reading["missing_cells"] == 1
    with pytest.raises(InputError, match="40 of 160 rows have more cells"):
        load(text.replace("temp\n", "temp\n" + "1.5;2.5;3\n" * 40))
