import codecs
from pathlib import Path

import pandas as pd

from faultbench.report.document import text_rows
from tests.support import QUICK, planted, table_of


def test_a_csv_with_a_degree_sign_has_the_mark_that_excel_needs(cli, write_config):
    table = table_of(planted(shift=7)).rename(columns={"v1": "Temp °C"})
    config = write_config(table, optimizer=QUICK, validation={"outer_folds": 0})
    assert cli("run", config, "--out", "model", "--jobs", 1).status == 0
    assert cli("monitor", "model", "plant.csv", "--out", "out").status == 0
    files = [file for file in Path().glob("*/*.csv") if "°C".encode() in file.read_bytes()]
    assert {"selected_variables.csv", "alarms.csv", "episodes.csv"} <= {file.name for file in files}
    assert all(file.read_bytes().startswith(codecs.BOM_UTF8) for file in files)


def test_zeros_at_the_end_go_only_where_the_numbers_are_exact():
    frame = pd.DataFrame({"rounded": [0.07001], "exact": [0.07], "small": [0.009994]})
    assert text_rows(frame) == [["0.0700", "0.07", "0.00999"]]
