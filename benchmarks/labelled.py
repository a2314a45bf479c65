"""The default with labelled faults, beside scikit-learn: on sixteen real tables, and on noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, SequentialFeatureSelector, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_curve
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import config, data_folder, load, show
from benchmarks.heuristics import halve_and_double
from benchmarks.selection import cost, each, trial_of
from benchmarks.series import read_families
from faultbench.arrays import stretches
from faultbench.data.dataset import Dataset
from faultbench.kinds.detection.training import train


def dataset(values, is_fault, **fields):
    values = np.ascontiguousarray(values, float)
    return Dataset(values, tuple(f"x{j}" for j in range(values.shape[1])), np.asarray(is_fault), **fields)


def sixteen_tables(folder):
    tables = {}
    for path in sorted((folder / "tables").glob("*.csv.gz")):
        table = pd.read_csv(path)
        tables[path.name.split(".")[0]] = dataset(table.drop(columns="fault"), table["fault"] == 1)
    lenses = pd.read_csv(folder / "road_lenses/data.csv", sep=";")
    quality = lenses.pop("quality")
    tables["road lenses, 3 against the rest"] = dataset(lenses, quality != 3)
    tables["road lenses, 1 against 2"] = dataset(lenses[quality < 3], quality[quality < 3] == 1)
    plates = np.loadtxt(folder / "steel_plates/Faults.NNA")
    names = (folder / "steel_plates/Faults27x7_var").read_text().split()
    for fault in ("Bumps", "Pastry", "Z_Scratch"):
        tables[f"steel plates, {fault}"] = dataset(plates[:, :27], plates[:, names.index(fault)] == 1)
    secom = pd.read_csv(folder / "secom/secom_314x590.csv")
    tables["SECOM"] = dataset(secom.drop(columns="Pass/Fail"), secom["Pass/Fail"] == 1)
    cancer = load(builtin="breast_cancer")
    return tables | {"breast cancer": dataset(cancer.values, cancer.is_fault)}


def forward_svc(variables):
    svc = SVC(class_weight="balanced")
    return SequentialFeatureSelector(svc, n_features_to_select=variables, scoring="balanced_accuracy"), svc


def _peers(seen, new, variables, seed):
    """Forward selection gets our short list of 60 variables, and the forest its best out-of-bag cut."""
    prepare = make_pipeline(SimpleImputer(strategy="median"), VarianceThreshold(), StandardScaler())
    rows, new_rows = prepare.fit_transform(seen.values), prepare.transform(new.values)
    steps = forward_svc(variables)[variables >= rows.shape[1] :]
    forward = make_pipeline(SelectKBest(k=min(60, rows.shape[1])), *steps).fit(rows, seen.is_fault)
    forest = RandomForestClassifier(300, oob_score=True, random_state=seed).fit(rows, seen.is_fault)
    false_alarms, caught, cuts = roc_curve(seen.is_fault, forest.oob_decision_function_[:, 1])
    by_forest = forest.predict_proba(new_rows)[:, 1] >= cuts[np.argmax(caught - false_alarms)]
    return {"forward SVC": cost(forward.predict(new_rows), new), "forest": cost(by_forest, new)}


def _split(data, seed):
    size = min(int(0.6 * len(data)), 500)
    rows = train_test_split(np.arange(len(data)), train_size=size, stratify=data.is_fault, random_state=seed)
    return data.take(rows[0]), data.take(rows[1][:3000])


def _split_line(name, data, seed, peers):
    seen, new = _split(data, seed)

    def ours(a1=0.5, **blocks):
        model = train(seen, config(weights={"a1": a1, "a2": 1 - a1}, **blocks)).model
        return len(model.pipeline.selected), cost(model.score(new.values).raised, new, a1)

    variables, error = ours()
    line = {"data": name, "offered": len(data.names), "chosen": variables, "default": error}
    line |= {"all variables": ours(optimizer="none")[1]} | (
        _peers(seen, new, variables, seed) if peers else {}
    )
    return line | {f"a1 = {a1}": ours(a1)[1] for a1 in (0.05, 0.95)}


def tables(seeds=range(3), peers=True):
    if not (folder := data_folder()):
        return
    splits = [(*table, seed, peers) for table in sixteen_tables(folder).items() for seed in seeds]
    means = pd.DataFrame(each(_split_line, splits)).groupby("data", sort=False).mean()
    means.loc["mean"] = means.mean()
    caption = "Trained on a stratified 60%, at most 500 rows, and scored on up to 3,000 of the rest."
    show("Balanced error, and the cost at lopsided weights", means.reset_index(), caption)


def _on_noise(seed, text):
    rng = np.random.default_rng(seed)
    values, levels = rng.normal(size=(300, 20)), {}
    for column, count in enumerate((2, 4, 12, 40) if text else ()):
        values[:, column], levels[f"x{column}"] = rng.integers(count, size=300), tuple(map(str, range(count)))
    trial = trial_of(config(), dataset(values, rng.random(300) < 0.15, levels=levels))
    return trial.held_out, trial.rates["signal"] != "none"


def noise(runs=60):
    lines = []
    for text in (False, True):
        error, claims = np.mean(each(_on_noise, [(seed, text) for seed in range(runs)]), axis=0)
        lines.append({"text columns": text, "held-out error": error, "runs that claim a signal": claims})
    show(f"Pure noise, 300 x 20, {runs} runs", lines)


def _shifted(seed, rows, variables, faults, shifts):
    """Simulated rows to train on and to score. The faults take turns at these shifts of one variable."""
    rng = np.random.default_rng(seed)

    def draw(rows, faults):
        values, is_fault = rng.normal(size=(rows, variables)), rng.permutation(rows) < faults
        values[is_fault, 0] += np.resize(shifts, faults)
        return dataset(values, is_fault)

    return draw(rows, faults), draw(2000, 500)


def one_cause(seeds=20):
    lines = []
    for case in (
        (200, 10, 20, 2),
        (200, 30, 20, 3),
        (500, 15, 50, 1.5),
        (500, 15, 50, 3),
        (2000, 15, 200, 2),
    ):
        sizes = [_figures(*_shifted(seed, *case))["variables"] for seed in range(seeds)]
        line = dict(zip(("rows", "variables", "faults", "shift"), case, strict=True))
        lines.append(line | {"runs with a spare variable": np.mean(np.array(sizes) > 1)})
    show(f"One simulated cause among independent variables, {seeds} runs each", lines)


def _labelled_series(folder):
    """Each with its family, the rows to train on, and later ones to score."""
    for family, members in read_families(folder).items():
        for series in members if family in ("asd", "smd", "gecco", "batadal") else ():
            data = dataset(series.new, np.asarray(series.labels, float) > 0, ordered=True)
            early = np.arange(len(data)) < len(data) // 2
            if data.is_fault[early].any() and data.is_fault[~early].any():
                yield family, data.take(early), data.take(~early)
    plant = folder / "tennessee_eastman"
    normal, later = np.loadtxt(plant / "d00.dat.gz").T, np.loadtxt(plant / "d00_te.dat.gz")
    for fault in (1, 4, 10, 11, 16, 19, 20):
        seen, new = (np.loadtxt(plant / f"d{fault:02}{ending}.dat.gz") for ending in ("", "_te"))
        yield (
            "Tennessee Eastman",
            dataset(np.vstack([normal, seen]), np.arange(980) >= 500, ordered=True),
            dataset(np.vstack([later, new]), np.arange(1920) >= 1120, ordered=True),
        )


def lasting_faults():
    if not (folder := data_folder()):
        return
    lines = []
    for family, seen, new in _labelled_series(folder):
        for rule, alarm in (("default", {}), ("alarm.n: 1", {"n": 1})):
            raised = train(seen, config(alarm=alarm)).model.score(new.values).raised
            false = sum(
                raised[run].all() and not new.is_fault[run].any() for run in stretches(raised, len(new))
            )
            faults = [run for run in stretches(new.is_fault, len(new)) if new.is_fault[run.start]]
            lines.append(
                {
                    "family": family,
                    "rule": rule,
                    "error": cost(raised, new),
                    "false episodes in 1,000 normal rows": 1000 * false / (~new.is_fault).sum(),
                    "faults caught": np.mean([raised[run].any() for run in faults]),
                }
            )
    show("Labelled series", pd.DataFrame(lines).groupby(["family", "rule"]).mean().reset_index())


def _figures(seen, new):
    """The weights move only the limit and the guard's margin, so one model serves them all here."""
    model = train(seen, config()).model
    line = {"variables": len(model.pipeline.selected)}
    for a1 in (0.5, 0.05, 0.95):
        limited = replace(model, pipeline=replace(model.pipeline, limit=np.log(a1 / (1 - a1))))
        line[f"a1 = {a1}"] = cost(limited.score(new.values).raised, new, a1)
    return line


HEURISTICS = {
    "selection.brier": "PENALTIES WIDTHS _LANDMARKS _SHORTFALL _SURCHARGE _PRICE _PRICE_OF_LUCK _PAIRS",
    "1-selection.brier": "_REFERENCE_SHARE",
    "selection.optimizers.exact": "_POOL _CHEAP_PROOF",
    "models.two_class.ridge": "_LANDMARKS _WIDTHS _PENALTIES _SPHERE_LANDMARKS _SPHERE_WIDTH _LEAST_VARIANCE",
    "models.two_class.blend": "_TEMPERATURE _LEAST_SHARE _ROWS_TO_WHITEN _TREES _LEFT_OUT _MAJORITY "
    "_LEAST_MAJORITY _LEAST_TRUST",
}


def labelled_measure(tables, seeds=range(3)):
    splits = {(name, seed): _split(data, seed) for name, data in tables.items() for seed in seeds}
    few = [_shifted(seed, 200, 10, 12, (4.5, -4.5)) for seed in range(10)]

    def measure():
        lines = pd.DataFrame([_figures(*split) for split in splits.values()], [name for name, _ in splits])
        errors = lines["a1 = 0.5"].groupby(level=0).mean()
        change = errors - shipped.setdefault("errors", errors)
        return lines.mean().to_dict() | {
            "a dozen faults": np.mean([_figures(*split)["a1 = 0.5"] for split in few]),
            "most changed": f"{change.abs().idxmax()} {change[change.abs().idxmax()]:+.3f}",
        }

    shipped = {}
    return measure


def heuristics_labelled():
    if folder := data_folder():
        constants = [f"{home}.{name}" for home, names in HEURISTICS.items() for name in names.split()]
        halve_and_double("The sixteen tables", labelled_measure(sixteen_tables(folder)), constants)


TABLES = (tables, noise, one_cause, lasting_faults, heuristics_labelled)
