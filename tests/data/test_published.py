"""Public data sets load from their files as published."""

import numpy as np
import pytest

from faultbench.data.load import load_dataset
from faultbench.data.spec import DatasetSpec


@pytest.mark.parametrize(
    ("path", "keys", "shape", "faults"),
    [
        ("road_lenses/data.csv", {"label": "quality", "normal": 3}, (1451, 13), 1141),
        ("wisconsin/*.data", {"label": "x11", "normal": 2}, (699, 9), 241),
        ("secom/*.csv", {"label": "Pass/Fail", "normal": -1}, (314, 590), 21),
        ("creep/creep.csv", {"target": "Stress", "ignore": "LMP"}, (2066, 22), 0),
        ("tennessee_eastman/d01_te.dat.gz", {"faults_from_row": 161}, (960, 52), 800),
    ],
)
def test_single_files(real_data, path, keys, shape, faults):
    data = load_dataset(DatasetSpec(path=real_data / path, **keys))
    assert (data.values.shape, data.is_fault.sum()) == (shape, faults)


def test_tennessee_eastman_classes(real_data):
    folder = real_data / "tennessee_eastman"
    files = [{"path": folder / f"d{i:02}.dat.gz", "label": i, "transpose": i == 0} for i in range(22)]
    data = load_dataset(DatasetSpec(path=files, normal=0))
    assert (data.values.shape, len(set(data.labels)), data.sequences[-1]) == ((10_580, 52), 22, 21)
    np.testing.assert_array_equal(data.values[:500], np.loadtxt(folder / "d00.dat.gz").T)


def test_skab(real_data):
    files = [{"path": real_data / "skab/anomaly-free/*.csv", "label": 0}, real_data / "skab/*/*.csv"]
    data = load_dataset(
        DatasetSpec(path=files, label="anomaly", normal=0, ignore="changepoint", time="datetime")
    )
    assert (len(data.names), data.notes) == (8, ())
    assert data.sequences[-1] + 1 == len(list(real_data.glob("skab/*/*.csv")))


def test_steel_plates(real_data):
    names = real_data / "steel_plates/Faults27x7_var"
    classes = names.read_text().split()[27:]
    data = load_dataset(
        DatasetSpec(path=names.with_name("Faults.NNA"), column_names=names, label_columns=classes)
    )
    assert (data.values.shape, np.sum(data.labels == "Pastry")) == ((1941, 27), 158)


def test_steel_energy_keeps_its_order(real_data):
    data = load_dataset(DatasetSpec(path=real_data / "steel_energy/*.csv", time="date", target="Usage_kWh"))
    assert (np.diff(data.time) == np.timedelta64(15, "m")).all()
    assert (len(data), data.target[94:97].tolist()) == (35_040, [3.67, 3.42, 3.2])
