"""Files that need the rarer rules for a table's header and first row. All are made up."""

import pytest

from faultbench.data.prepare.files import read_files
from faultbench.data.spec import DatasetSpec

BODY, ABC, NAMELESS = "9.5,2.5,3.5\n" * 6, ("a", "b", "c"), ("x1", "x2", "x3")
FILES = {
    "more comments than rows": ("# set to 5\n#\n" * 30 + "a,b,c\n" + BODY, ABC, 6),
    "a sparse first row and no header": ("1.5,,\n" + BODY, NAMELESS, 7),
    "a sparse title above the header": ("Line 3,,\n,7,\n,8,\na,b,c\n" + BODY, ABC, 6),
    "a title and no header": ("Press,,\n" + "9.5,2.5,\n" * 6, NAMELESS, 6),
    "a status in the first row": ("3.5,Tripped,1.5\n" + BODY, NAMELESS, 7),
    "a dated row of statuses under the header": (
        "a,b,c\n2024-03-01,Tripped,Stopped\n" + "2024-03-02,1.5,2.5\n" * 6,
        ABC,
        7,
    ),
    "numbered tags": ("flow,102,101\n" + BODY, ("flow", "102", "101"), 6),
    "wavelengths": ("y,400.5,401.5\n" + BODY, ("y", "400.5", "401.5"), 6),
    "one unit for all": ("a,b,c\nbar,bar,bar\n" + BODY, ABC, 6),
    "units above the names": ("[bar],[s],[kg]\na,b,c\n" + BODY, ABC, 6),
    "descriptions under the names": ("a,b,c\nfeed,return,bypass\n" + BODY, ABC, 6),
    "a column that is called #": ("#,b,c\n" + BODY, ("#", "b", "c"), 6),
    "whole numbers as names": ("1,2,state\n" + "7,5,ok\n" * 12, ("1", "2", "state"), 12),
    "whole numbers as a first row": ("1,2,ok\n" + "7,5,ok\n" * 12, NAMELESS, 13),
    "a rare word in the first row": ("1,3,bad\n" + "7,5,ok\n" * 12, NAMELESS, 13),
    "too few rows to tell": ("1,2\n7.5,5.5\n8.5,5.5\n", ("x1", "x2"), 3),
    "spaces that could mark thousands": ("a b\n" + "1 250\n" * 6, ("a", "b"), 6),
}


def layout(path, **keys):
    [file] = read_files(DatasetSpec(path=path, **keys), [])
    return tuple(file.columns), len(file)


@pytest.mark.parametrize("case", FILES)
def test_the_header_and_the_first_row_are_found(write, case):
    text, names, rows = FILES[case]
    assert layout(write(text)) == (names, rows)


def test_a_name_in_the_config_shows_the_header(write):
    assert layout(write("2024-01-01,2024-01-02,y\nkg,m,s\n" + BODY), target="y")[0][2] == "y"
    assert layout(write("feed,return,bypass\nbar,s,kg\n" + BODY), variables="bar") == (("bar", "s", "kg"), 6)
