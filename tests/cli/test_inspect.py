import numpy as np
from typer.testing import CliRunner

from faultbench.cli import app


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False).output


def test_inspect_shows_guesses_columns_and_groups(tmp_path):
    flows = np.random.default_rng(0).normal(size=30)
    rows = [f"{i};{flow:.2f};{2 * flow:.2f};{5 if i else 'Bad'};ok" for i, flow in enumerate(flows)]
    path = tmp_path / "plant.csv"
    path.write_text("\n".join(["Title", "n;flow;[bar];set;q", *rows]).replace(".", ","))
    shown = inspect(path, "--label", "q")
    for expected in (
        "separator: semicolon, skip_rows: 1, header: true",
        "decimal: ','",
        "Missing cells: 1",
        "ok (30)",
        "constant",
        "n: a row counter",
        "flow, [bar]",
    ):
        assert expected in shown


def test_inspect_takes_overrides_and_configs(tmp_path):
    (tmp_path / "wide.txt").write_text("1.5 2.5 0.5\n4.5 3.5 7.5\n")
    assert "3 rows x 2 columns" in inspect(tmp_path / "wide.txt", "--set", "dataset.transpose=true")
    (tmp_path / "iris.yaml").write_text("dataset: {builtin: iris}")
    assert "Normal rows: 50; faults: 100" in inspect(tmp_path / "iris.yaml")
