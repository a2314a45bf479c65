"""New rows come in another shape than the training file's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from tests.support import QUICK, planted, table_of

TABLE = table_of(planted(shift=7)).round(3)


def alarms_of(cli, *options):
    ran = cli("monitor", "model", "new.csv", "--out", "out", *options)
    assert ran.status == 0, ran.err
    return pd.read_csv("out/alarms.csv")["alarm"].tolist()


@pytest.mark.parametrize("names", [None, ["id", *TABLE]], ids=["by position", "named in the config"])
def test_columns_without_a_header_are_never_shifted(cli, write_config, names):
    table = TABLE.reset_index()
    dataset = {"label": "quality" if names else "x8", "column_names": names}
    config = write_config(table, dataset=dataset, optimizer=QUICK, validation={"outer_folds": 0})
    table.to_csv("plant.csv", index=False, header=False)
    assert cli("run", config, "--out", "model").status == 0
    for dropped in ([], ["quality"], ["index", "quality"]):
        table.drop(columns=dropped).to_csv("new.csv", index=False, header=False)
        assert alarms_of(cli) == (TABLE["quality"] == "bad").tolist()
    table[["v0", "v1", "v2", "v3"]].to_csv("new.csv", index=False, header=False)
    refused = cli("monitor", "model", "new.csv")
    assert (refused.status, "4 columns, where the training file had 8" in refused.err) == (2, True)
    assert (
        sum(alarms_of(cli, "--set", "column_names=[v0,v1,v2,v3]" if names else "column_names=[x2,x3,x4,x5]"))
        == 25
    )


@pytest.mark.parametrize("chunk", [2**21, 700], ids=["one block", "many"])
@pytest.mark.parametrize("ending", ["\n", ""])
def test_totals_under_new_rows_raise_no_alarm(cli, write_config, monkeypatch, chunk, ending):
    table = TABLE.assign(**{name: TABLE[name] + 50 for name in TABLE.columns[:-1]})
    cli("run", write_config(table, optimizer=QUICK, validation={"outer_folds": 0}), "--out", "model")
    rows = pd.concat([table[table["quality"] == "ok"].iloc[:, :-1]] * 6)
    text = pd.concat([rows, rows.sum().to_frame().T]).to_csv(index=False)
    Path("new.csv").write_text(text.rstrip() + ending)
    monkeypatch.setattr("faultbench.data.read.sources.CHUNK_BYTES", chunk)
    *alarms, last = alarms_of(cli, "--fail-on-alarm")
    assert (len(alarms), sum(alarms), np.isnan(last)) == (len(rows), 0, True)


def test_classes_in_columns_of_their_own_are_scored_and_not_called_alarms(cli):
    table = pd.get_dummies(TABLE, columns=["quality"], prefix="", prefix_sep="", dtype=float)
    table.to_csv("new.csv", index=False)
    assert cli("init", "new.csv", "--kind", "isolation", "--set", "label_columns=[ok,bad]").status == 0
    assert cli("run", "new.yaml", "--out", "model", "--set", "validation.outer_folds=0").status == 0
    ran = cli("monitor", "model", "new.csv", "--out", "out")
    assert ran.result("out")["naming"]["confusion"] == {
        "labels": ["bad", "ok"],
        "counts": [[25, 0], [0, 125]],
    }
    assert ran.out.startswith("Named 150 rows: ok (125 rows) and bad (25 rows).")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n10,0\n9,0\n11,0\n30,0\n",
        "when,a,b\n" + "".join(f"2026-03-13 08:0{i},{n},{n}\n" for i, n in enumerate([1, 1, 0, 1, 1, 4])),
        "mode,a,b\n" + "Auto,1,2\n" * 9 + "Max,50,2\n",
    ],
    ids=["one column adds up", "it has a time", "a setting called Max"],
)
def test_a_last_row_that_only_might_be_totals_is_kept(tmp_path, text):
    (tmp_path / "new.csv").write_text(text)
    [block] = Rows(tmp_path / "new.csv", DatasetSpec()).blocks(["a", "b"])
    assert not np.isnan(block.values).any()


def test_new_rows_without_a_header_may_add_a_label(cli, write_config):
    normal = TABLE[TABLE["quality"] == "ok"].drop(columns="quality")
    config = write_config(normal, validation={"outer_folds": 0})
    normal.to_csv("plant.csv", index=False, header=False)
    assert cli("run", config, "--out", "model").status == 0
    TABLE.to_csv("new.csv", index=False, header=False)
    ran = cli("monitor", "model", "new.csv", "--label", "x7", "--normal", "ok", "--out", "out")
    assert ran.result("out")["against_labels"]["detection_rate"] == 1
