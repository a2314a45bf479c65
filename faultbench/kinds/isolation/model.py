"""An isolation model. Its first level says whether a row is faulty, and its second names the fault."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from faultbench.alarms.envelopes import Envelopes, OperatingRange
from faultbench.alarms.result import MAX_MEMORY, UNKNOWN, AlarmResult, AlarmRule
from faultbench.arrays import LARGEST, Bools, Floats, Ints, by_sequence, columns_of, complete_rows
from faultbench.features.chain import Chain, in_chunks
from faultbench.features.corrections import Compass
from faultbench.features.scaling import RobustScaler
from faultbench.features.step import Source, Stream, variables_as_sources
from faultbench.features.windows import trailing_sum
from faultbench.kinds.isolation.blend import Blend

_DOUBT = 0.25  # the vote for unknown of a row that only the guard flags: a known fault may be just beginning
_EXCUSED_ROWS = 64  # for each row of a known fault; a heuristic, tried on the simulated turbine
_NOISE = 3.0**2  # hundreds of small departures would otherwise outweigh the one that is the cause


@dataclass(frozen=True)
class RowScores:
    """What each row says by itself, before any filter."""

    probabilities: Floats
    strange: Bools


class Decision(NamedTuple):
    score: Floats
    alarm: Bools
    novel: Bools
    named: Ints  # a class, or one more than the last for unknown


@dataclass(frozen=True)
class IsolationModel:
    names: tuple[str, ...]
    labels: tuple[str, ...]
    has_normal: bool  # it is then the first label
    features: Chain
    scaler: RobustScaler
    used: Ints  # the features that the classifier sees
    classifier: Blend
    margins: Floats  # for each fault, the P(fault) - P(normal) that flags a row
    envelopes: Envelopes | None
    rule: AlarmRule
    steady: int  # rows that vote on the name
    optional: tuple[int, ...] = ()  # columns so often blank in training that it learnt to do without them
    codes: tuple[int, ...] = ()  # columns of state codes, which are never given as a cause
    operating: OperatingRange | None = None
    compass: Compass = field(default_factory=Compass)

    @cached_property
    def sources(self) -> list[Source]:
        return self.features.sources(variables_as_sources(self.names))

    @cached_property
    def reads(self) -> Ints:
        return np.array(
            sorted(set().union(*{self.sources[feature].reads for feature in self.used})), np.int64
        )

    @property
    def required(self) -> tuple[str, ...]:
        return tuple(self.names[column] for column in self.reads)

    @property
    def memory(self) -> int:
        return 2 * self.features.memory + self.rule.n + max(self.rule.n, self.steady) - 1

    def check(self) -> None:
        """Raise ValueError unless the parts fit together, as those of a damaged file may not."""
        if self.steady < 1 or not 1 <= self.rule.k <= self.rule.n or not 0 <= self.memory <= MAX_MEMORY:
            raise ValueError("its windows are out of range")
        if len(self.labels) != self.classifier.classes:
            raise ValueError("its labels do not match its classes")
        if self.envelopes and not (
            self.envelopes.low.shape == self.envelopes.high.shape == (len(self.labels), len(self.sources))
        ):
            raise ValueError("its envelopes do not match its classes")
        if (
            not self.required
            or not np.isfinite(self.score(np.outer([0, 1e9], np.ones(len(self.names)))).score).all()
        ):
            raise ValueError("it gives no scores")

    def score(self, values: Floats, sequences: Ints | None = None) -> AlarmResult:
        complete = complete_rows(values, np.setdiff1d(self.reads, self.optional))
        if self.optional:
            complete &= ~np.isnan(values[:, self.reads]).all(axis=1)
        seen, blame = self._row_scores(self.compass.apply(values), sequences)
        score, alarm, novel, named = self.decide(seen, complete, sequences)
        shares = blame[alarm] + np.finfo(float).tiny
        shares[:, list(self.codes)] = 0
        shares /= shares.sum(axis=1, keepdims=True)
        names = np.array([*self.labels, UNKNOWN])
        return AlarmResult(score, float(self.has_normal), complete, alarm, novel, shares, names[named])

    def decide(self, seen: RowScores, complete: Bools, sequences: Ints | None) -> Decision:
        """k of n flags make an alarm, and the flagged rows vote on its name."""
        scores = self._scores(seen.probabilities)
        score, limit = scores.max(axis=1), float(self.has_normal)
        detected, strange = score > limit, seen.strange
        if max(self.rule.n, self.steady) > 1:  # a row with a hole casts no vote on the rows after it
            detected, strange = detected & complete, strange & complete
        # The features still hold a fault that has ended, which is nothing new.
        if reach := self.features.memory:
            known = detected & ~strange
            lately = AlarmRule(1, reach + 1).apply(self.rule.apply(known, sequences), sequences)
            # A new fault may pass for a known one in its first rows, which must not excuse the rest.
            lasted = AlarmRule(max(reach // _EXCUSED_ROWS, 1), reach + self.rule.n).apply(known, sequences)
            strange = strange & (detected | ~(lately & lasted))
        flagged = detected | strange
        if self.has_normal:
            alarm = self.rule.apply(flagged, sequences)
            novel = alarm & ~self.rule.apply(detected, sequences)
        else:
            alarm, novel = np.ones(len(score), bool), np.zeros(len(score), bool)

        ballots = (
            np.column_stack([scores, np.where(strange, np.where(detected, 1, _DOUBT), -1)]) * flagged[:, None]
        )
        window = max(self.steady, self.rule.n)  # an alarm that the rule holds must still have its voters
        votes = by_sequence(partial(_count, window=window), ballots, sequences if window > 1 else None)
        named = np.where(votes[:, -1] > 0, len(self.labels), votes[:, :-1].argmax(axis=1) + self.has_normal)
        return Decision(score, alarm, novel, named * alarm)

    def _scores(self, probabilities: Floats) -> Floats:
        """For each fault. With a normal class, 1 is where the fault's margin is just enough."""
        return (
            (1 + probabilities[:, 1:] - probabilities[:, :1]) / (1 + self.margins)
            if self.has_normal
            else probabilities
        )

    def _row_scores(self, values: Floats, sequences: Ints | None) -> tuple[RowScores, Floats]:
        """Also each variable's part in the row's departure from normal."""
        seen = RowScores(np.empty((len(values), len(self.labels))), np.zeros(len(values), bool))
        blame = np.empty(values.shape)
        for part, features in in_chunks(self.features, values, Stream(sequences), len(self.sources)):
            departures = self.scaler.departures(features)
            blame[part] = np.clip(departures**2 - _NOISE, 1e-9, LARGEST) @ self._owners
            inputs = columns_of(self.scaler.compressed(departures), self.used)
            seen.probabilities[part] = self.classifier.probabilities(inputs)
            if self.envelopes:
                if (blank := np.isnan(values[part])).any():  # what was not measured is not strange
                    features = np.where(blank @ self._readers.T > 0, np.nan, features)
                scores = self._scores(seen.probabilities[part])
                detected, strange = scores.max(axis=1) > self.has_normal, seen.strange[part]
                likeliest = scores[detected].argmax(axis=1) + self.has_normal
                probability = seen.probabilities[part][detected, likeliest]
                strange[detected] = self.envelopes.unlike(features[detected], likeliest, probability)
                strange[~detected] = self.envelopes.abnormal(features[~detected])
                if self.operating:
                    strange[strange] = ~self.operating.is_new(values[part][strange])
        return seen, blame

    @cached_property
    def _owners(self) -> Floats:
        return self._marked([source.owners for source in self.sources])

    @cached_property
    def _readers(self) -> Floats:
        return self._marked([source.reads for source in self.sources])

    def _marked(self, columns: list[tuple[int, ...]]) -> Floats:
        """Features x columns."""
        marks = np.zeros((len(columns), len(self.names)))
        for row, own in zip(marks, columns, strict=True):
            row[list(own)] = 1
        return marks


def _count(ballots: Floats, window: int) -> Floats:
    """The newest quarter of the window weighs as much again, so that a new fault soon outvotes the last."""
    recent = min(max(window // 4, 4), window)
    return trailing_sum(ballots, window) / window + trailing_sum(ballots, recent) / recent
