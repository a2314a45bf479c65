import numpy as np
import pytest

from faultbench.data.read.cells import column_of
from faultbench.data.read.times import TimeReader
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError


def parse_times(texts, spec):
    return TimeReader(spec).read(column_of(texts))


def stamped(*stamps):
    """Each row's reading is its position in the file, plus a half."""
    return "when;v\n" + "".join(f"{stamp};{row}.5\n" for row, stamp in enumerate(stamps))


def order(data):
    return data.values[:, 0].astype(int).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31T14:05:00Z",
        "2024-01-31 14:05:00.000+01:00",
        "2024/01/31 14:05",
        "31/01/2024 14:05",
        "1/31/2024 2:05:00 PM",
        "31.01.24 14:05:00,0",
        "31-Jan-24 14:05:00",
        "Wed, 31 January 2024 14:05 CET",
        "Jan 31, 2024 2:05 p.m.",
        "20240131 14:05",
    ],
)
def test_spellings(load, text):
    assert parse_times([text], DatasetSpec())[0] == np.datetime64("2024-01-31T14:05")
    assert load(stamped(text)).reading["not_variables"] == {"when": "dates or times"}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("1706709900", "unix"),
        ("45322.586805556", "excel"),
        ("24/01/31 14:05", "%y/%m/%d"),
        ("14h05 31|1|24", "%Hh%M %d|%m|%y"),
    ],
)
def test_time_format(text, pattern):
    assert parse_times([text], DatasetSpec(time_format=pattern))[0] == np.datetime64("2024-01-31T14:05")


def test_the_whole_column_settles_day_first_or_the_message_asks(load):
    early = ["01/02/2024"] * 300
    assert load(stamped(*early, "13/02/2024"), time="when").time[0] == np.datetime64("2024-02-01")
    assert load(stamped(*early, "01/13/2024"), time="when").time[0] == np.datetime64("2024-01-02")
    assert load(stamped(*early), time="when", day_first=True).time[0] == np.datetime64("2024-02-01")
    with pytest.raises(InputError, match=r"'01/02/2024' could have.*dataset\.day_first"):
        load(stamped(*early), time="when")
    with pytest.raises(InputError, match="mixes day-first"):
        load(stamped("13/02/2024", "02/14/2024"), time="when")


@pytest.mark.parametrize("keys", [{"time": "when"}, {"ordered": True}])
def test_newest_first_is_reversed_with_its_ties(load, keys):
    data = load(stamped("2024-01-03", "2024-01-02", "2024-01-02", "2024-01-01"), **keys)
    assert (order(data), data.ordered, data.reading["newest_first"]) == ([3, 2, 1, 0], True, True)


def test_rows_out_of_order_are_sorted_unless_order_is_denied(load):
    text = stamped("2024-01-02", "2024-01-04", "2024-01-01", "2024-01-03")
    assert order(load(text, time="when")) == [2, 0, 3, 1]
    assert order(load(text, time="when", ordered=False)) == [0, 1, 2, 3]
    assert order(load(text, ordered=True)) == [0, 1, 2, 3]  # a date that is not named never sorts


def test_midnight_stamped_with_the_day_that_ends(load):
    data = load(stamped("13/01/2018 23:45", "13/01/2018 00:00", "14/01/2018 00:15"), time="when")
    assert (order(data), data.time[1]) == ([0, 1, 2], np.datetime64("2018-01-14"))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    "clocks", ["0:30 1:00 1:30 2:00 2:30 2:00 2:30 3:00 3:30", "0:00 1:00 2:00 2:00 3:00"]
)
def test_a_repeated_hour_is_not_shuffled(load, clocks, direction):
    stamps = [f"2024-10-27 {clock}" for clock in clocks.split()][::direction]
    data = load(stamped(*stamps), time="when")
    assert (order(data), data.sequences) == (list(range(len(stamps)))[::direction], None)


def test_zones_times_of_day_and_split_columns(load):
    data = load(stamped("2024-10-27 02:30+02:00", "2024-10-27 02:00+01:00"), time="when")
    assert np.diff(data.time) == np.timedelta64(30, "m")
    assert np.diff(load(stamped("23:59:30", "00:00:10"), time="when").time) == 40
    data = load("day,clock,v\n2024-01-02,01:00,1.5\n2024-01-01,23:00,0.5\n", time="day")
    assert (order(data), data.time[0]) == ([0, 1], np.datetime64("2024-01-01T23"))


def test_time_that_restarts_makes_sequences(load):
    data = load(stamped(*range(6), *range(6)), time="when")
    assert (order(data), data.sequences.tolist()) == (list(range(12)), [0] * 6 + [1] * 6)


def test_unreadable_times(load):
    assert order(load(stamped("2024-01-01", "soon", "2024-01-03"), time="when")) == [0, 2]
    with pytest.raises(InputError, match="'soon' in row 1"):
        load(stamped("soon", "later", "never"), time="when")
