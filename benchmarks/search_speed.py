"""The search, one evaluation and one fit, each beside its peer: CPU time on one thread, in one run."""

import time
from functools import partial

import numpy as np
from sklearn.svm import OneClassSVM

from benchmarks.common import THESIS, config, real_sets, show, simulated
from benchmarks.peers import PeerErrors, peer_objective
from faultbench import SVDD
from faultbench.kinds.detection.selection import selection_for
from faultbench.selection.weighted_error import load_solver

GRIDS = {"thesis": THESIS, "relative": {"classifier": "svdd"}}
_PEER_SECONDS = 12  # for timing single evaluations, on a sample of the candidates


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def searched(data, settings):
    """The seconds of one whole search, its selection, and the candidates that it visited."""
    load_solver()
    selection = selection_for(data, settings)
    objective = selection.objective()
    return seconds(partial(selection.search, objective)), selection, sorted(objective.visited)


def mean_evaluations(data, settings, selection, visited):
    """Mean seconds of ours and of the peer's, with no memo and no early stop, on a random sample."""
    peer, times = PeerErrors(data, settings, selection.grid), []
    for index in np.random.default_rng(0).permutation(len(visited)):
        times.append(
            [seconds(lambda e=e, i=index: [*e.running(visited[i], 2.0)]) for e in (selection.errors, peer)]
        )
        if np.sum(times) > _PEER_SECONDS:
            break
    return (*np.mean(times, axis=0), len(times))


def peer_search(data, settings):
    selection = selection_for(data, settings)
    return seconds(partial(selection.search, peer_objective(data, settings, selection)))


def search_line(name, sets, grid, iterations):
    """The mean seconds over these data sets."""
    settings, data = config(optimizer={"name": "gbpso", "iterations": iterations}, **GRIDS[grid]), sets[0]
    repeats = range(3 if len(data) < 500 else 1)
    ours = np.array([min(searched(one, settings)[0] for _ in repeats) for one in sets])
    peer = np.array([min(peer_search(one, settings) for _ in repeats) for one in sets])
    line = {"data": f"{name}, {len(data)} x {len(data.names)}", "grid": grid, "iterations": iterations}
    line |= {"search, s": ours.mean(), "libsvm, s": peer.mean(), "times faster": peer.sum() / ours.sum()}
    return line | {"on the worst seed": (peer / ours).min()}


def search():
    # Seeds that no setting of the solver was tried on.
    sets = [[simulated(218, 36, seed) for seed in range(21, 26)], [simulated(2000, 50, seed=21)]]
    lines = [search_line("simulated", data, grid, its) for data in sets for grid in GRIDS for its in (10, 80)]
    show("GBPSO-SVDD with 50 particles, against libsvm with the same memo and early stop", lines)


def search_real():
    sets = real_sets()
    names = [name for name in ("breast cancer", "road lenses", "SECOM", "Tennessee 11") if name in sets]
    show(
        "The same on published sets",
        [search_line(name, [sets[name]], grid, 10) for name in names for grid in GRIDS],
    )


def mddm():
    lines = []
    # At 2,000 rows a short search supplies the candidates; a whole one would take minutes.
    for rows, variables, size in ((218, 36, {}), (2000, 50, {"population": 6, "iterations": 8})):
        blocks = THESIS | {"classifier": THESIS["classifier"] | {"name": "mddm"}}
        data, settings = simulated(rows, variables), config(optimizer={"name": "gbpso", **size}, **blocks)
        ours, peer, timed = mean_evaluations(data, settings, *searched(data, settings)[1:])
        line = {"data": f"{rows} x {variables}", "ms": 1e3 * ours, "LAPACK, ms": 1e3 * peer}
        lines.append(line | {"ratio": peer / ours, "candidates": timed})
    show("One 10-fold evaluation of MDDM", lines)


def fit():
    lines = []
    for rows, repeats in ((200, 100), (2000, 5), (20_000, 1)):
        X = np.random.default_rng(0).normal(size=(rows, 20))
        line = {"rows": rows}
        for nu in (0.1, 0.5):
            ours = seconds(
                partial(SVDD(C=1 / (nu * rows), s=20**0.5, limit="radius").fit, X), max(repeats, 2)
            )
            peer = seconds(partial(OneClassSVM(nu=nu, gamma=1 / 20).fit, X), repeats)
            line |= {f"nu {nu}, ms": 1e3 * ours, f"nu {nu}, ratio": peer / ours}
        lines.append(line)
    show("SVDD().fit against OneClassSVM().fit on the same problem, 20 variables", lines)


TABLES = (search, search_real, mddm, fit)
