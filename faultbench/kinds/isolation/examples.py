"""What a classifier learns from: the features of a sample of the training rows."""

import numpy as np

from faultbench.alarms.envelopes import BLOCKS, Ranges
from faultbench.arrays import Floats, Ints
from faultbench.config.isolation import IsolationConfig
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.evaluation.splits import block_folds
from faultbench.kinds.isolation.features import FeatureMap
from faultbench.kinds.isolation.model import RobustScaler
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.signals import Signals

_MOST_CELLS = 40_000_000  # of the sample: 320 MB
_BLUR, _MOST_BLUR = 4.0, 2.0  # in spreads of the normal rows
_STILL_SPREAD = 0.25  # of a feature that never moves in normal rows, such as a count of repeats
_QUARTILES_APART = 1.349  # in a Gaussian's deviations


class Examples:
    def __init__(self, problem: Problem, config: IsolationConfig) -> None:
        data, windows = problem.data, tuple(config.features.windows or ())
        # A plant needs a while to recover from a fault, and those rows would spoil the models of normal.
        signals, series = Signals.fit(data, problem.settled(max(windows, default=0)), config.features)
        if not series.shape[1]:
            raise InputError(
                f"{data.source}: no variable moves in the training rows, so there is nothing to learn."
            )
        self.problem, self.map = problem, FeatureMap(signals, windows)
        self.sources = self.map.sources(data.names)
        most = min(config.classifier.max_rows, _MOST_CELLS // len(self.sources))
        self.rows = problem.sample(most, max(windows, default=0))
        self.classes = problem.classes[self.rows]
        spans = np.array([source.window for source in self.sources])
        self.ranges = Ranges(len(problem.labels), spans)
        settled = problem.settled(self.map.memory)
        blocks, parts = block_folds(problem.classes, BLOCKS), []
        for part, features in self.map.chunks(data.values, series, data.sequences):
            typical = settled[part] | (problem.classes[part] > 0)
            self.ranges.add(features[typical], problem.classes[part][typical], blocks[part][typical])
            parts.append(_among(features, part, self.rows))
        features = np.vstack(parts)
        usual = settled[self.rows]
        compress = bool(windows) or config.classifier.name == "trees"
        self.gauge = _gauge(features[usual] if usual.any() else features, compress)
        self._moves = np.ptp(features, axis=0) > 0
        if windows:
            # A long window has few independent values in a class, and a classifier would learn them by heart.
            independent = np.median(np.unique(problem.classes, return_counts=True)[1]) / spans
            blur = np.minimum(_BLUR / np.sqrt(independent), _MOST_BLUR) * (spans > 1) * self.gauge.spread
            features += blur * np.random.default_rng(config.seed).standard_normal(features.shape, np.float32)
        self.inputs = self.gauge.inputs(features)

    def features_of(self, variables: tuple[int, ...]) -> Ints:
        """Those that speak only of these variables."""
        chosen = set(variables)
        allowed = np.array([chosen.issuperset(source.owners) for source in self.sources])
        return np.flatnonzero(allowed & self._moves if (allowed & self._moves).any() else allowed)

    def inputs_of(self, data: Dataset, rows: Ints) -> Floats:
        """The classifier's inputs for some rows of other data."""
        series = self.map.signals.apply(data.values, data.sequences)
        chunks = self.map.chunks(data.values, series, data.sequences)
        return self.gauge.inputs(np.vstack([_among(features, part, rows) for part, features in chunks]))


def _among(features: Floats, part: slice, rows: Ints) -> Floats:
    return features[rows[slice(*np.searchsorted(rows, [part.start, part.stop]))] - part.start]


def _gauge(usual: Floats, compress: bool) -> RobustScaler:
    low, centre, high = np.quantile(usual[:: len(usual) // 5000 + 1], [0.25, 0.5, 0.75], axis=0)
    deviation = usual.std(axis=0)
    spread = np.where(high - low > 1e-3 * deviation, (high - low) / _QUARTILES_APART, deviation)
    return RobustScaler(centre, np.where(spread > 1e-9, spread, _STILL_SPREAD), compress)
