"""What a classifier learns from: the features of a sample of the training rows."""

import numpy as np

from faultbench.alarms.envelopes import BLOCKS, Ranges
from faultbench.arrays import Floats, Ints
from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.splits import block_folds
from faultbench.features.chain import in_chunks
from faultbench.features.scaling import RobustScaler
from faultbench.features.step import Stream, variables_as_sources
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.signals import fit_features

_MOST_CELLS = 40_000_000  # of the sample: 320 MB
_BLUR, _MOST_BLUR = 4.0, 2.0  # in spreads of the normal rows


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
