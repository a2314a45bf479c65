"""What a classifier learns from: the features of a sample of the training rows."""

import numpy as np

from faultbench.alarms.envelopes import BLOCKS, Envelopes, Ranges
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

_MOST_CELLS = 15_000_000  # of the sample: 120 MB
_LONGEST_SPREAD = 16  # rows; a heuristic, tried on two flow rigs and Tennessee Eastman
_BLUR, _MOST_BLUR = 4.0, 2.0  # in spreads of the normal rows


class Examples:
    def __init__(self, problem: Problem, config: IsolationConfig) -> None:
        data, windows = problem.data, tuple(config.features.windows or ())
        # A plant needs a while to recover from a fault, and those rows would spoil the models of normal.
        normal = problem.settled(max(windows, default=0))
        self.steps, series, self.readings = fit_features(problem, normal, config.features)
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
        settled, blocks = problem.settled(self.steps.memory), block_folds(problem.classes, BLOCKS)
        features = np.empty((len(self.rows), len(spans)))
        for part, chunk in in_chunks(self.steps.steps[-1], series, Stream(data.sequences), len(spans)):
            if config.alarm.unknown:
                typical = settled[part] | (problem.classes[part] > 0)
                self.ranges.add(chunk[typical], problem.classes[part][typical], blocks[part][typical])
            _copy_rows(chunk, part, self.rows, features)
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

    def envelopes(self, codes: tuple[int, ...]) -> Envelopes:
        """They leave out state codes, and features that a brief upset would keep high long after it."""
        ignored = [
            set(source.owners) <= set(codes) or (source.of_squares and source.window > _LONGEST_SPREAD)
            for source in self.sources
        ]
        return Envelopes.around(self.ranges, self.problem.has_normal, np.array(ignored))

    def inputs_of(self, data: Dataset, rows: Ints) -> Floats:
        """The classifier's inputs for some rows of other data."""
        features = np.empty((len(rows), len(self.sources)))
        for part, chunk in in_chunks(self.steps, data.values, Stream(data.sequences), len(self.sources)):
            _copy_rows(chunk, part, rows, features)
        return self.scaler.transform(features)


def _copy_rows(chunk: Floats, part: slice, rows: Ints, into: Floats) -> None:
    among = slice(*np.searchsorted(rows, [part.start, part.stop]))
    into[among] = chunk[rows[among] - part.start]
