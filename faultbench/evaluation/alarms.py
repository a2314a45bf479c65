"""Alarms against labels, by row and by event: for held-out estimates, `monitor` and the benchmarks alike.

One rule covers blanks. A fault row that was not judged is a miss, and a normal row that was not is left out.
Neither a missing verdict nor a missing label splits an episode.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from faultbench.alarms.result import UNKNOWN
from faultbench.arrays import Bools, Ints, stretches
from faultbench.data.labels import label_key, plain_spelling
from faultbench.data.names import natural_order
from faultbench.evaluation.rates import POOLED_WORTH, Rate, rate, weighted

_NOT_JUDGED = "not judged"
_UNLABELLED, _NORMAL, _FAULT = 0, 1, 2  # classes; each further kind of fault takes the next number
# On pure noise the folds share their luck, which can double the variance. The interval allows for 1 / 0.7.
_UNDER_CHANCE = 1.2
_WEAK = 0.25  # a balanced error from here up is nearer to chance than to perfect


def counted_rows(judged: Bools, is_fault: Bools) -> Bools:
    """The rows that a held-out rate is taken over. If no normal row was judged, they all count."""
    return judged | is_fault if (judged & ~is_fault).any() else np.ones(len(judged), bool)


def _latest(values: np.ndarray, resets: Bools, carried: int = 0) -> tuple[Ints, int]:
    """Sample and hold: for each row, the last non-zero value on an earlier row since the last reset, else 0.

    `carried` is what the rows before these left. Also returns what these leave for the next.
    """
    padded, places = np.append(carried, values), np.arange(1, len(values) + 1)
    held = padded[np.append(0, np.maximum.accumulate(places * ((values != 0) | resets)))]
    return held[:-1] * ~resets, int(held[-1])


def alarm_onsets(alarm: Bools, judged: Bools, starts: Bools, in_alarm: bool = False) -> tuple[Bools, bool]:
    """The rows on which an alarm episode begins, and whether one is open after the last."""
    quiet, alarming = 1, 2
    before, last = _latest(np.where(alarm, alarming, quiet * judged), starts, alarming * in_alarm)
    return alarm & (before != alarming), last == alarming


@dataclass
class AlarmScorer:
    """Takes rows a block at a time, in time order. The figures do not depend on where the blocks are cut.

    A fault episode is a run of rows of one fault, and is detected if any of them alarms. An alarm episode
    is a run of alarms, and is false if it touches normal rows and no fault row.
    """

    counts: dict[str, dict[int, int]] = field(default_factory=dict)  # what is counted -> class -> count
    carried: dict[str, dict[str, int]] = field(default_factory=dict)  # for each stream, its open episodes

    def add(
        self,
        alarm: Bools,
        judged: Bools,
        is_fault: Bools,
        starts: Bools | None = None,
        labelled: Bools | None = None,
        novel: Bools | None = None,
        stream: str = "",
    ) -> Self:
        """`starts` marks each first row of a sequence. The blocks of several streams may take turns."""
        truth = _NORMAL + is_fault if labelled is None else (_NORMAL + is_fault) * labelled
        self.add_classes(
            alarm, judged, truth, truth, np.zeros(len(alarm), bool) if starts is None else starts, stream
        )
        if novel is not None:
            self._count("novel", truth[novel])
        return self

    def add_classes(
        self, alarm: Bools, judged: Bools, truth: Ints, named: Ints, starts: Bools, stream: str
    ) -> None:
        """With each row's true class, and the class that it was taken for."""
        carried = self.carried.setdefault(stream, {"rows": 0})

        def before(key: str, values: np.ndarray, resets: Bools) -> Ints:
            held, carried[key] = _latest(values, resets, carried.get(key, 0))
            return held

        judged, fault = judged | alarm, truth >= _FAULT
        hit, stray = alarm & fault, alarm & (truth == _NORMAL)
        self._count("rows", truth[judged | fault])
        self._count("alarms", truth[alarm])

        begins = (truth != _UNLABELLED) & (truth != before("class", truth, starts))
        place = carried["rows"] + 1 + np.arange(len(truth))
        carried["rows"] += len(truth)
        waited = (place - before("begun", place * begins, starts)) * ~begins
        self._count("episodes", truth[begins])
        for key, found in (("detected", hit), ("named", hit & (named == truth))):
            first = found & (before(key, found, begins) == 0)
            self._count(key, truth[first])
            self._count(f"{key} delay", truth[first], waited[first])
            longest = self.counts.setdefault(f"{key} longest", {})
            for code in np.unique(truth[first]).tolist():
                longest[code] = max(longest.get(code, 0), int(waited[first & (truth == code)].max()))

        onset, carried["alarm"] = alarm_onsets(alarm, judged, starts, bool(carried.get("alarm")))
        after_hit, after_stray = before("hit", hit, onset) > 0, before("stray", stray, onset) > 0
        self._count("onsets on normal rows", named[stray & ~after_hit & ~after_stray])
        self._count("early onsets", truth[hit & after_stray & ~after_hit])
        self._count("lingering", truth[stray & after_hit])

    def count(self, key: str, code: int) -> int:
        return self.counts.get(key, {}).get(code, 0)

    def total(self, key: str) -> int:
        return sum(self.counts.get(key, {}).values())

    @property
    def false_episodes(self) -> int:
        return self.total("onsets on normal rows") - self.total("early onsets")

    def summary(self) -> dict[str, Any]:
        """f1 is 2 TP / (2 TP + FP + FN) over rows. A delay of 0 is an alarm on a fault's first row."""
        faults, normal = self.count("rows", _FAULT), self.count("rows", _NORMAL)
        hits, strays = self.count("alarms", _FAULT), self.count("alarms", _NORMAL)
        return {
            "detection_rate": _ratio(hits, faults),
            "miss_rate": _ratio(faults - hits, faults),
            "false_alarm_rate": _ratio(strays, normal),
            "guard_false_alarm_rate": _ratio(self.count("novel", _NORMAL), normal),
            "f1_score": _ratio(2 * hits, faults + hits + strays),
            "mean_delay_rows": _ratio(self.total("detected delay"), self.total("detected")),
            "fault_rows": faults,
            "normal_rows": normal,
            "false_alarms": strays,
            "false_episodes": self.false_episodes,
            "fault_episodes": self.count("episodes", _FAULT),
            "episodes_detected": self.total("detected"),
        }

    def _count(self, key: str, classes: Ints, amounts: Ints | None = None) -> None:
        counts = self.counts.setdefault(key, {})
        for code, count in enumerate(np.bincount(classes, amounts).tolist()):
            counts[code] = counts.get(code, 0) + int(count)


def score_alarms(alarm: Bools, judged: Bools, is_fault: Bools, starts: Bools | None = None) -> dict[str, Any]:
    """AlarmScorer's summary of one whole record."""
    return AlarmScorer().add(alarm, judged, is_fault, starts).summary()


@dataclass
class NamingScorer:
    """The same for a model that names each fault: a line for each, and the confusion matrix.

    Here `false_alarms` counts the alarm episodes that begin on a normal row, under the name that they give.
    The alarm of a fault that has just ended is counted apart, as lingering.
    """

    normal: list[str]  # the labels of normal rows, if there are any
    ordered: bool = True  # if not, each row is an episode of its own
    names: Sequence[str] = ()  # the model's own, whose spelling the labels get
    classes: list[str] = field(default_factory=list)
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)  # label -> name given -> rows
    scorer: AlarmScorer = field(default_factory=AlarmScorer)

    def __post_init__(self) -> None:
        self.classes = self.classes or ["", self.normal[0] if self.normal else "", *self.names]
        self._codes = {label_key(name): code for code, name in enumerate(self.classes) if name}
        self._codes |= dict.fromkeys(map(label_key, self.normal), _NORMAL)

    def add(
        self, labels: np.ndarray, named: np.ndarray, alarm: Bools, starts: Bools, stream: str = ""
    ) -> None:
        """An empty label marks a row that has none, and an empty name one that was not judged."""
        truth, name = self._coded(labels), self._coded(named)
        judged = name != _UNLABELLED
        if self.normal:
            name[judged & ~alarm] = _NORMAL  # which the model may spell in another way
        self.scorer.add_classes(alarm, judged, truth, name, starts | (not self.ordered), stream)
        pairs = (truth * len(self.classes) + name)[(truth >= _FAULT) | (judged & (truth == _NORMAL))]
        for pair, rows in Counter(pairs.tolist()).items():
            label, given = (self.classes[code] for code in divmod(pair, len(self.classes)))
            line = self.confusion.setdefault(label, {})
            line[given or _NOT_JUDGED] = line.get(given or _NOT_JUDGED, 0) + rows

    def summary(self) -> dict[str, Any]:
        scorer, normal = self.scorer, self.classes[_NORMAL]
        given = {label: Counter(line) for label, line in self.confusion.items()}
        seen = {name for label, line in given.items() for name in (label, *line)}
        labels = sorted(seen, key=lambda name: (name != normal, name == UNKNOWN, natural_order(name)))
        matrix = [[given.get(label, Counter())[name] for name in labels] for label in labels]
        rows, onsets = sum(map(sum, matrix)), scorer.total("onsets on normal rows")
        normal_rows, lingering = scorer.count("rows", _NORMAL), scorer.total("lingering")
        codes = (self._codes.get(label_key(name), _UNLABELLED) for name in labels)
        lines = (self._line(code) for code in codes if code >= _FAULT)
        return {
            "accuracy": _ratio(sum(line[label] for label, line in given.items()), rows),
            "balanced_accuracy": _ratio(
                sum(line[label] / line.total() for label, line in given.items()), len(given)
            ),
            "unknown_rate": _ratio(sum(line[UNKNOWN] for line in given.values()), rows),
            "normal_rows": normal_rows,
            "false_alarms": onsets,
            "false_episodes": scorer.false_episodes,
            "false_alarm_rows": scorer.count("alarms", _NORMAL) - lingering,
            "lingering_rows": lingering,
            "rows_between_false_alarms": _ratio(normal_rows, onsets),
            "faults": [line for line in lines if line["rows"] or line.get("false_alarms")],
            "confusion": {"labels": labels, "counts": matrix},
        }

    def _coded(self, texts: np.ndarray) -> Ints:
        runs = stretches(texts, len(texts))  # far fewer to sort than rows
        written, at = np.unique(texts[[run.start for run in runs]], return_inverse=True)
        for text in filter(None, written.tolist()):
            if self._codes.setdefault(label_key(text), len(self.classes)) == len(self.classes):
                self.classes.append(plain_spelling(text))
        codes = np.array([self._codes[label_key(text)] if text else _UNLABELLED for text in written.tolist()])
        return np.repeat(codes[at], [run.stop - run.start for run in runs])

    def _line(self, code: int) -> dict[str, Any]:
        def count(key: str) -> int:
            return self.scorer.count(key, code)

        label, rows, onsets = self.classes[code], count("rows"), count("onsets on normal rows")
        others = dict(self.confusion.get(label, {}))
        named = _ratio(others.pop(label, 0), rows)
        line = {"fault": label, "rows": rows, "named": named}
        line["taken_for"] = max(others, key=others.__getitem__, default=None)
        if self.normal:
            line["detected"], line["false_alarms"] = _ratio(count("alarms"), rows), onsets
            line["rows_between_false_alarms"] = _ratio(self.scorer.count("rows", _NORMAL), onsets)
        if self.normal and self.ordered:
            line["episodes"], line["missed"] = count("episodes"), count("episodes") - count("detected")
            line["delay_rows"] = _ratio(count("detected delay"), count("detected"))
            line["longest_delay_rows"] = count("detected longest") if count("detected") else None
            line["naming_delay_rows"] = _ratio(count("named delay"), count("named"))
        return line


@dataclass(frozen=True)
class Estimate:
    """Held-out rates by row, with their intervals."""

    false_alarms: Rate
    misses: Rate | None = None  # these three are None when there are no faults
    error: Rate | None = None  # the weighted error
    balanced: Rate | None = None

    @property
    def signal(self) -> Literal["none", "weak", "clear"] | None:
        if self.balanced is None:
            return None
        reach = self.balanced.value + _UNDER_CHANCE * (self.balanced.high - self.balanced.value)
        return "none" if reach >= 0.5 else "weak" if self.balanced.value >= _WEAK else "clear"

    def summary(self) -> dict[str, Any]:
        def entries(name: str, interval_name: str, rate: Rate | None) -> dict[str, Any]:
            return {name: rate and rate.value, interval_name: rate and [rate.low, rate.high]}

        return (
            entries("error", "interval", self.error)
            | entries("false_alarm_rate", "false_alarm_interval", self.false_alarms)
            | entries("miss_rate", "miss_interval", self.misses)
            | entries("balanced_error", "balanced_interval", self.balanced)
        )


def estimate(
    alarm: Bools,
    judged: Bools,
    is_fault: Bools,
    groups: Ints | None = None,
    weights: tuple[float, float] = (0.5, 0.5),
) -> Estimate:
    """From the pooled out-of-fold alarms. The error is a1 * false-alarm rate + a2 * miss rate."""

    def rate_among(rows: Bools) -> Rate:
        return rate((alarm != is_fault)[rows], None if groups is None else groups[rows], POOLED_WORTH)

    false_alarms = rate_among(counted_rows(judged | alarm, is_fault) & ~is_fault)
    if not is_fault.any():
        return Estimate(false_alarms)
    misses = rate_among(is_fault)
    error = weighted(false_alarms, misses, *weights)
    return Estimate(false_alarms, misses, error, weighted(false_alarms, misses, 0.5, 0.5))


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
