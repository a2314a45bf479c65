"""The thesis's claims, each over 30 seeds: its optimizers, its two detectors, and its denoising."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.common import (
    PROJECT,
    THESIS,
    THESIS_GRID,
    as_dataset,
    config,
    data_folder,
    load,
    show,
    simulated,
)
from faultbench.config.detection import Denoise
from faultbench.config.loader import load_config
from faultbench.data.load import load_dataset
from faultbench.data.simulate.parts import ENGINE_HEAD, INJECTION, INJECTION_HARD
from faultbench.evaluation.significance import wilcoxon_pairs
from faultbench.kinds.detection.grid import denoising_variants, usable_level
from faultbench.kinds.detection.model import DetectionModel
from faultbench.kinds.detection.selection import selection_for
from faultbench.kinds.detection.training import train
from faultbench.selection.optimizers import minimise

SEEDS = range(30)
NEW_ROWS = 4000
OPTIMIZERS = {
    "gbpso": ("gbpso", {}),
    "bpso": ("bpso", {}),
    "ga": ("ga", {}),
    "gbpso, reversed": ("gbpso", {"schedule": "reverse"}),
    "random": ("random", {}),
    "forward": ("forward", {}),
    "none": ("none", {}),
}
RIVALS = ("gbpso", "bpso", "ga", "random", "forward")


def error_of(model, new, weights=(0.5, 0.5)):
    alarm = model.score(new.values).alarm
    return weights[0] * alarm[~new.is_fault].mean() + weights[1] * (~alarm)[new.is_fault].mean()


def searches(data, settings, methods, new=None):
    """A line for each method and seed. They share one memo, which changes no result."""
    selection = selection_for(data, settings)
    shared = selection.objective()

    @cache
    def new_error(candidate):
        model = DetectionModel(data.names, selection.fit(candidate).pipeline, None)
        return error_of(model, new, settings.weights.normalised) if new else np.nan

    lines = []
    for (label, (name, keys)), seed in product(methods.items(), SEEDS):
        objective = shared.restarted()
        minimise(name, objective, selection.space, replace(settings.optimizer.plan, **keys), seed)
        best = objective.best
        found_at = next(at for at, rank in objective.improvements if rank.f == best.f)
        lines.append((label, seed, best.f, best.size, found_at, new_error(best.candidate)))
    return pd.DataFrame(lines, columns=["method", "seed", "f", "variables", "found at", "new rows"])


def against_first(runs, column):
    """Each method's verdict against the first: Wilcoxon's test, with Holm's correction over all pairs."""
    scores = runs.pivot(index="seed", columns="method", values=column)[runs["method"].unique()].dropna()
    if scores.empty:
        return {}
    tests = wilcoxon_pairs(scores)
    return tests[tests["first"] == scores.columns[0]].set_index("second")["verdict"]


def summary(runs):
    means = runs.assign(best=runs["f"] <= runs["f"].min() + 1e-9).groupby("method", sort=False).mean()
    tested = runs.columns.intersection(["f", "found at", "new rows"])
    verdicts = {f"{column}, against the first": against_first(runs, column) for column in tested}
    return means.drop(columns="seed").assign(**verdicts).reset_index()


def shipped(name, process, *overrides):
    settings = load_config(PROJECT / f"configs/{name}.yaml", overrides)
    return load_dataset(settings.dataset), settings, as_dataset(process.simulate(1000, NEW_ROWS))


def optimizers():
    cases = {f"case {case}": shipped(f"injection_case{case}", INJECTION) for case in (1, 2, 3)}
    cases["hard, case 3"] = shipped("injection_hard", INJECTION_HARD, "weights={a1: 0.5, a2: 0.5}")
    for name, (data, settings, new) in cases.items():
        show(f"Injection, simulated, {name}", summary(searches(data, settings, OPTIMIZERS, new)))


def optimizers_wide():
    settings, methods = config(**THESIS), {name: OPTIMIZERS[name] for name in RIVALS}
    runs = searches(simulated(218, 200), settings, methods, simulated(NEW_ROWS, 200, 1000))
    show("Injection, simulated, with 200 variables", summary(runs))


def optimizers_real():
    """The same on real rows, and also with a ninth of the price on a variable."""
    if folder := data_folder():
        data = load(path=folder / "tables/spectf.csv.gz", label="fault", normal=0)
        methods = {name: OPTIMIZERS[name] for name in RIVALS}
        for beta in (0.5, 0.9):
            settings = config(**THESIS | {"weights": {"beta": beta}})
            show(f"SPECTF, beta = {beta}", summary(searches(data, settings, methods)))


def detectors():
    """Each seed has its own simulated rows. Forward selection keeps the luck of a swarm out of it."""
    new, lines = as_dataset(ENGINE_HEAD.simulate(1000, NEW_ROWS)), []
    blocks = {"svdd": {}, "mddm": {}, "mddm with negatives": {"negatives": True}}
    for seed, (label, keys) in product(SEEDS, blocks.items()):
        settings = config(
            classifier={"name": label.split()[0], **THESIS_GRID, **keys},
            optimizer="forward",
            weights={"beta": 0.5},
            alarm={"guard": False},
        )
        trained = train(as_dataset(ENGINE_HEAD.simulate(seed)), settings)
        best = trained.searched.objective.best
        lines.append((label, seed, best.f, best.size, error_of(trained.model, new)))
    runs = pd.DataFrame(lines, columns=["method", "seed", "f", "variables", "new rows"])
    show("Engine head, simulated, case 3", summary(runs).drop(columns="best"))


def with_faults(seed, rows, length, shift):
    """Normal injection rows, of which an eighth, in runs of this length, get a shift of the dosing rate."""
    table = INJECTION.simulate(seed, 2 * rows)
    data = as_dataset(table[table["quality"] == "ok"][:rows])
    is_fault = (np.arange(rows) + np.random.default_rng(seed).integers(8 * length)) // length % 8 == 0
    column = data.values[:, INJECTION.faulty - 1]
    column += is_fault * shift * column.std()
    return replace(data, is_fault=is_fault)


def denoising():
    fixed = {"level": 3, "components": "all", "tune": False}
    ways = {
        "none": None,
        "as in the thesis": {"level": 10, "tune": False, "causal": False},
        "whole record, J = 3": fixed | {"causal": False},
        "causal, J = 3": fixed,
        "causal, tuned": {},
    }
    table = []
    for length, shift in product((1, 16), (1.5, 4)):
        new, lines = with_faults(1000, 2048, length, shift), []
        for seed in SEEDS:
            data = with_faults(seed, 512, length, shift)
            for label, denoise in ways.items():
                settings = config(
                    classifier="svdd", optimizer="forward", denoise=denoise, alarm={"guard": False}
                )
                lines.append((label, seed, error_of(train(data, settings).model, new)))
        runs = pd.DataFrame(lines, columns=["method", "seed", "error"])
        clear = against_first(runs, "error").str.endswith("is better")
        means = runs.groupby("method", sort=False)["error"].mean()
        cells = {way: f"{error:.3f}" + ("*" if clear.get(way) else "") for way, error in means.items()}
        table.append({"rows a fault": length, "shift": shift} | cells)
    show("Balanced error on new rows", table, "* differs from none.")


def denoising_by_label():
    """The thesis denoises its normal rows and its faults apart. Here the labels mean nothing."""
    denoise, lines = Denoise(level=10, tune=False, causal=False), []
    for seed in SEEDS:
        data = with_faults(seed, 218, 1, 0)
        scaled = (data.values - data.values.mean(axis=0)) / data.values.std(axis=0)
        for label, parts in {"apart": [data.is_fault, ~data.is_fault], "together": [slice(None)]}.items():
            values = scaled.copy()
            for part in parts:
                assert usable_level(denoise, len(values[part]))
                [(_, values[part])] = denoising_variants(denoise, values[part], None, slice(None), tune=False)
            trained = train(replace(data, values=values), config(**THESIS, optimizer="forward"))
            lines.append({"denoised": label, "search error": trained.searched.record.error})
    show(
        "The search's own error, on meaningless labels",
        pd.DataFrame(lines).groupby("denoised").mean().reset_index(),
    )


TABLES = (optimizers, optimizers_wide, optimizers_real, detectors, denoising, denoising_by_label)
