"""What every kind must do, from `init` to a model in use. A new kind adds its line to PLANTS."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from faultbench.cli import console
from faultbench.config.kinds import KINDS
from faultbench.config.loader import load_config
from tests.support import planted, table_of

LONG = "outlet_temperature_of_the_second_heat_exchanger"


def labelled(signal):
    return table_of(planted(2, shift=7 * signal)).rename(columns={"v1": LONG})


def measured(signal):
    return labelled(1).assign(y=lambda t: signal * t[LONG] + np.random.default_rng(1).normal(size=len(t)))


def metered(signal):
    """Without a signal, each week repeats the last exactly, which no model can beat."""
    noise = np.random.default_rng(0).normal(size=840 if signal else 168)
    return pd.DataFrame(
        {"time": pd.date_range("2024-01-01", periods=840, freq="h"), "y": 50 + np.resize(noise, 840)}
    )


# The table, the options of `init`, and what makes the run quick.
PLANTS = {
    "detection": (labelled, "--label quality --normal ok", "optimizer.iterations=2"),
    "isolation": (labelled, "--label quality --normal ok --kind isolation", "classifier.trees=10"),
    "regression": (measured, "--target y", "model=linear"),
    "forecast": (metered, "--target y --horizon 12", "model=linear"),
}
pytestmark = pytest.mark.parametrize("kind", KINDS)


def run(cli, kind, signal=1):
    table, options, quick = PLANTS[kind]
    table(signal).to_csv("plant.csv", index=False)
    assert f"of kind {kind}" in cli("init", "plant.csv", *options.split()).out
    return cli("run", "plant.yaml", "--set", quick, "--jobs", 1)


def test_it_leaves_the_common_files_and_says_what_comes_next(cli, kind):
    ran = run(cli, kind)
    result = ran.result("results/plant")
    common = {"report.html", "model.zip", "config.yaml", "held_out.csv", "hyperparameters.csv", "timing.csv"}
    assert common <= {path.name for path in Path("results/plant").iterdir()}
    assert {"kind", "data", "selected_variables", "hyperparameters", "held_out", "answer", "notes"} <= set(
        result
    )
    assert any(re.match(r"Held-out \w+ [\d.]+.*, against [\d.]+ ", line) for line in result["answer"])
    assert "On held-out rows" in ran.out
    command = ran.out.splitlines()[-1].removeprefix("Next: faultbench ").replace("NEW_ROWS", "plant").split()
    applied = cli(*command, "--set", "separator=comma", "--set", "dataset.decimal=.")
    assert applied.result(f"results/{command[0]}_plant")["model"] == str(Path("results/plant"))
    [other] = {"monitor", "predict"} - {command[0]}
    refused = cli(other, *command[1:])
    assert (refused.status, f"faultbench {command[0]}" in refused.err) == (2, True)


@pytest.mark.parametrize("terminal", [True, False], ids=["terminal", "log"])
def test_its_output_suits_80_columns_and_a_log(cli, kind, terminal, monkeypatch):
    for stream in (console.out, console.err):
        monkeypatch.setattr(stream, "_force_terminal", terminal)
        monkeypatch.setattr(stream, "_width", 80)
    text = run(cli, kind).out + cli(KINDS[kind].command, "results/plant", "plant.csv").out
    if terminal:
        assert max(map(len, re.sub(r"\x1b\[[\d;]*m", "", text).splitlines())) <= 80
    else:
        assert not re.search(r"\x1b|\r| \n|\u2026", text)


def test_a_useless_model_says_so_first_and_again_when_it_is_applied(cli, kind):
    caution = run(cli, kind, signal=0).out.splitlines()[0]
    assert re.search("no signal|no better", caution)
    assert caution in cli(KINDS[kind].command, "results/plant", "plant.csv").err


def test_the_suggestions_in_its_starter_config_are_valid(cli, kind):
    table, options, _ = PLANTS[kind]
    table(1).to_csv("plant.csv", index=False)
    cli("init", "plant.csv", *options.split())
    start, optional = Path("plant.yaml").read_text().split("lists every key.")
    Path("plant.yaml").write_text(start + optional.replace("\n# ", "\n"))
    assert cli("inspect", "plant.yaml").status == 0


def test_compare_takes_it(cli, kind):
    held_out = run(cli, kind).result("results/plant")["held_out"]
    config = load_config(Path("results/plant/config.yaml"))
    learner = getattr(config, config.learner_key).name
    ran = cli(
        "compare", "results/plant/config.yaml", "--models", learner, "--repeats", 1, "--jobs", 1, "--out", "c"
    )
    [line] = ran.result("c")["tables"]["held_out"]
    assert any(line["mean"] == pytest.approx(held_out.get(key, -1)) for key in ("error", "rmse", "mae"))
