"""What a classifier learns from: levels and residuals with their windows, on a sample of the rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from faultbench.alarms.envelopes import BLOCKS, Ranges
from faultbench.arrays import Bools, Floats, Ints, complete_rows
from faultbench.config.isolation import Features, IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.splits import block_folds
from faultbench.features.autoregression import MAX_LAGS, Autoregression, history_of
from faultbench.features.chain import Chain, SideBySide, in_chunks
from faultbench.features.cleaning import optional_columns
from faultbench.features.residuals import Differences, RbfResidual
from faultbench.features.scaling import RobustScaler, Scaler, Standardise
from faultbench.features.step import Select, Stream, variables_as_sources
from faultbench.features.windows import WindowStatistics
from faultbench.kinds.isolation.problem import Problem

_MOST_CELLS = 40_000_000  # of the sample: 320 MB
_BLUR, _MOST_BLUR = 4.0, 2.0  # in spreads of the normal rows
LEAST_NORMAL = 20  # rows to learn residuals from
_MOST_NORMAL = 50_000


class Examples:
    def __init__(self, problem: Problem, config: IsolationConfig) -> None:
        data, windows = problem.data, tuple(config.features.windows or ())
        # A plant needs a while to recover from a fault, and those rows would spoil the models of normal.
        self.steps, series = fit_features(data, problem.settled(max(windows, default=0)), config.features)
        self.problem, self.sources = problem, self.steps.sources(variables_as_sources(data.names))
        if not self.sources:
            raise InputError(
                f"{data.source}: no variable moves in the training rows, so there is nothing to learn."
            )
        most = min(config.classifier.max_rows, _MOST_CELLS // len(self.sources))
        self.rows = problem.sample(most, max(windows, default=0))
        self.classes = problem.classes[self.rows]
        spans = np.array([source.window for source in self.sources])
        self.ranges = Ranges(len(problem.labels), spans)
        settled = problem.settled(self.steps.memory)
        blocks, parts = block_folds(problem.classes, BLOCKS), []
        for part, features in in_chunks(
            self.steps.steps[-1], series, Stream(data.sequences), len(self.sources)
        ):
            typical = settled[part] | (problem.classes[part] > 0)
            self.ranges.add(features[typical], problem.classes[part][typical], blocks[part][typical])
            parts.append(_among(features, part, self.rows))
        features = np.vstack(parts)
        usual = settled[self.rows]
        compress = bool(windows) or config.classifier.learner.forest
        self.scaler = RobustScaler.fit(features[usual] if usual.any() else features, compress)
        self._moves = np.ptp(features, axis=0) > 0
        if windows:
            # A long window has few independent values in a class, and a classifier would learn them by heart.
            independent = np.median(np.unique(problem.classes, return_counts=True)[1]) / spans
            blur = np.minimum(_BLUR / np.sqrt(independent), _MOST_BLUR) * (spans > 1) * self.scaler.spread
            features += blur * np.random.default_rng(config.seed).standard_normal(features.shape, np.float32)
        self.inputs = self.scaler.transform(features)

    def features_of(self, variables: tuple[int, ...]) -> Ints:
        """Those that speak only of these variables."""
        chosen = set(variables)
        allowed = np.array([chosen.issuperset(source.owners) for source in self.sources])
        return np.flatnonzero(allowed & self._moves if (allowed & self._moves).any() else allowed)

    def inputs_of(self, data: Dataset, rows: Ints) -> Floats:
        """The classifier's inputs for some rows of other data."""
        chunks = in_chunks(self.steps, data.values, Stream(data.sequences), len(self.sources))
        return self.scaler.transform(np.vstack([_among(features, part, rows) for part, features in chunks]))


def _among(features: Floats, part: slice, rows: Ints) -> Floats:
    return features[rows[slice(*np.searchsorted(rows, [part.start, part.stop]))] - part.start]


def fit_features(data: Dataset, normal: Bools, config: Features) -> tuple[Chain, Floats]:
    """The steps, and these rows as the last step would get them had they been new."""
    scaler = replace(Scaler.fit(data.values, ~normal), keeps_blanks=True)
    rows, moving = scaler.transform(data.values), np.flatnonzero(scaler.informative)
    pairs = [pair for group in config.redundant for pair in combinations(map(data.names.index, group), 2)]
    models = _listed_residuals(data, rows, normal, config)
    # One blank spoils all the residuals of its row, so a column that is often blank stays out of them.
    related = np.setdiff1d(moving, np.array(optional_columns(data.values), np.int64))
    relations = _relations(rows, data.sequences, normal, related, config)
    unscaled = SideBySide(
        (
            Differences(np.array(pairs, np.int64).reshape(-1, 2)),
            Chain((scaler, SideBySide((*models, *(step for step, _, _ in relations))))),
        )
    )
    residuals = unscaled.transform(data.values, Stream(data.sequences))
    # The rows that a model was fitted on fit it too well, and a classifier would learn that as "normal".
    for number, (_, at, out_of_fold) in enumerate(relations):
        first = len(pairs) + len(models) + number * len(related)
        residuals[at, first : first + len(related)] = out_of_fold
    standardise = Standardise.fit(residuals[normal])
    levels, counted = moving if config.levels else moving[:0], related if config.windows else related[:0]
    signals = SideBySide((Chain((scaler, Select(levels))), Chain((unscaled, standardise)), Select(counted)))
    steps = Chain((signals, WindowStatistics(tuple(config.windows or ()), len(levels), len(counted))))
    return steps, np.hstack([rows[:, levels], standardise.transform(residuals), data.values[:, counted]])


def _listed_residuals(data: Dataset, rows: Floats, normal: Bools, config: Features) -> list[RbfResidual]:
    models = []
    for wanted in config.residuals if isinstance(config.residuals, list) else ():
        outputs, inputs = (np.array([*map(data.names.index, names)]) for names in (wanted.of, wanted.inputs))
        model = RbfResidual.fit(rows, data.sequences, normal, outputs, inputs, wanted.lags or 0, wanted.units)
        if model is None:
            raise InputError(
                f"{data.source}: too few complete normal rows to learn the residual of "
                f"{wanted.of[0]} with {wanted.lags} lags. Add normal rows, or lower its lags."
            )
        models.append(model)
    return models


def _relations(
    rows: Floats, sequences: Ints | None, normal: Bools, related: Ints, config: Features
) -> list[tuple[Chain, Ints, Floats]]:
    """Steps that whiten the related columns, each with some normal rows and their out-of-fold residuals."""
    known = np.flatnonzero(normal & complete_rows(rows, related))[:_MOST_NORMAL]
    if config.residuals != "auto" or len(known) < LEAST_NORMAL or not len(related):
        return []
    history, found = history_of(np.isin(np.arange(len(rows)), known), sequences)[known], []
    # A step fades from a one-step residual, and stays in a static one.
    orders = (
        {"residual": range(1), "innovation": range(MAX_LAGS + 1)}
        if config.windows
        else {"residual": range(1)}
    )
    for called, lags in orders.items():
        model, out_of_fold = Autoregression.fit(rows[np.ix_(known, related)], history, lags)
        step = Chain((Select(related), replace(model, called=called)))
        found.append((step, known[history >= np.sort(history)[-len(out_of_fold)]], out_of_fold))
    return found
