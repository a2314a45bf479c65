import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.common import load
from benchmarks.isolation import held_out_accuracy, model_for, rig_accuracies, rig_problems
from faultbench.config.isolation import IsolationConfig
from faultbench.config.loader import load_config
from faultbench.data.load import load_dataset
from faultbench.data.simulate.wind_turbine import Scenario, simulate
from faultbench.evaluation.alarms import NamingScorer


def test_wind_turbine_faults_are_named_in_time(project):
    config = load_config(project / "configs/wind_turbine.yaml", ["classifier.trees=30"])
    model = model_for(config, load_dataset(config.dataset))
    table = simulate(Scenario.from_options(1100, [], "19,14,8,17,20", 0.12, 1, True), 7).table
    verdicts, tally = model.score(table[list(model.names)].to_numpy()), NamingScorer(["normal"])
    tally.add(table["fault"].to_numpy(str), verdicts.fault, verdicts.alarm, table.index == 0)
    naming = tally.summary()
    assert all(line["named"] > 0.5 for line in naming["faults"][:8])
    assert naming["faults"][8]["fault"] == "9" and naming["faults"][8]["named"] > 0.1
    assert all(naming["faults"][fault - 1]["naming_delay_rows"] <= 5 for fault in (1, 3, 4, 5, 8))
    assert naming["faults"][1]["naming_delay_rows"] <= 10
    assert naming["false_alarms"] <= 1

    # Like the rows just after fault 1, in all but that it goes on.
    table = simulate(Scenario.from_options(30, ["pitch1_m2:offset=4@10-30"], "17", 0.12, 1, False), 8).table
    assert (model.score(table[list(model.names)].to_numpy()).fault[1000:] == "unknown").mean() > 0.9


def test_tennessee_eastman(real_data):
    folder = real_data / "tennessee_eastman"
    files = [{"path": folder / f"d{c:02}.dat.gz", "label": c, "transpose": c == 0} for c in range(22)]
    model = model_for(IsolationConfig(dataset={}), load(path=files, normal=0, ordered=True))
    right = [model.score(np.loadtxt(folder / f"d{c:02}_te.dat.gz")).fault[160:] == str(c) for c in range(22)]
    assert np.mean(right) >= 0.85 and right[0].mean() > 0.9


def test_steel_plates(real_data):
    names = real_data / "steel_plates/Faults27x7_var"
    data = load(
        path=names.with_name("Faults.NNA"), column_names=names, label_columns=names.read_text().split()[-7:]
    )
    assert held_out_accuracy(data, 0, 10, "auto") >= 0.79


def test_real_rigs_are_named_as_well_as_by_a_linear_discriminant(real_data):
    peers = {"peer": LinearDiscriminantAnalysis()}
    means = pd.DataFrame([rig_accuracies(*rest, peers) for _, *rest in rig_problems(real_data)]).mean()
    assert min(means["auto"], means["auto, ordered"]) >= means["peer"] > 0.85
