"""How the names given to rows compare with their labels: row by row, and fault by fault."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from faultbench.alarms.result import UNKNOWN
from faultbench.arrays import Bools, stretches
from faultbench.data.labels import label_key, plain_spelling
from faultbench.data.names import natural_order


@dataclass
class _Record:
    episodes: int = 0
    to_alarm: list[int] = field(default_factory=list)  # rows waited, in each episode that raised one
    to_name: list[int] = field(default_factory=list)
    false_alarms: int = 0


@dataclass
class _Episode:
    label: str
    rows: int = 0
    alarmed: bool = False
    named: bool = False


class NamingTally:
    """Takes rows a block at a time. A false alarm is one that begins on a normal row; the alarm of a fault
    that has just ended is counted apart, as lingering."""

    def __init__(self, normal: list[str], ordered: bool = True, names: Sequence[str] = ()) -> None:
        """Labels are spelt as in `names`, the model's own."""
        self._normal = normal[0] if normal else None
        self._spelling = {label_key(name): name for name in names} | {label_key(n): normal[0] for n in normal}
        self._ordered = ordered  # if not, each row is an episode of its own
        self._pairs: Counter[tuple[str, str]] = Counter()
        self._records: defaultdict[str, _Record] = defaultdict(_Record)
        self._episode = _Episode("")
        self._alarm_began_on: str | None = None  # the label there, while the alarm lasts
        self._lingering = self._false_rows = 0

    def add(self, labels: np.ndarray, named: np.ndarray, alarm: Bools, starts: Bools) -> None:
        """An empty label or name marks a row that has none, and is not counted."""
        (truths, truth), (names, name) = self._coded(labels), self._coded(named)
        starts = starts | (not self._ordered)
        for run in stretches(
            ((starts.cumsum() * len(truths) + truth) * len(names) + name) * 2 + alarm, len(alarm)
        ):
            at = run.start
            self._add_run(
                truths[truth[at]], names[name[at]], bool(alarm[at]), bool(starts[at]), run.stop - at
            )

    def summary(self) -> dict[str, Any]:
        rows = Counter[str]()
        for (label, _), count in self._pairs.items():
            rows[label] += count
        seen = {name for pair in self._pairs for name in pair}
        labels = sorted(seen, key=lambda name: (name != self._normal, name == UNKNOWN, natural_order(name)))
        normal_rows = rows[self._normal or ""]
        false_alarms = sum(record.false_alarms for record in self._records.values())
        faults = [
            name
            for name in labels
            if name != self._normal and (rows[name] or self._records[name].false_alarms)
        ]
        return {
            "accuracy": _ratio(sum(self._pairs[label, label] for label in rows), rows.total()),
            "balanced_accuracy": _ratio(
                sum(self._pairs[label, label] / rows[label] for label in rows), len(rows)
            ),
            "unknown_rate": _ratio(sum(self._pairs[label, UNKNOWN] for label in rows), rows.total()),
            "normal_rows": normal_rows,
            "false_alarms": false_alarms,
            "false_alarm_rows": self._false_rows,
            "lingering_rows": self._lingering,
            "rows_between_false_alarms": _ratio(normal_rows, false_alarms),
            "faults": [self._line(label, rows[label], normal_rows) for label in faults],
            "confusion": {"labels": labels, "counts": [[self._pairs[a, b] for b in labels] for a in labels]},
        }

    def _coded(self, texts: np.ndarray) -> tuple[list[str], np.ndarray]:
        runs = stretches(texts, len(texts))  # far fewer to sort than rows
        written, codes = np.unique(texts[[run.start for run in runs]], return_inverse=True)
        spelt = [
            text and self._spelling.setdefault(label_key(text), plain_spelling(text))
            for text in written.tolist()
        ]
        return spelt, np.repeat(codes, [run.stop - run.start for run in runs])

    def _add_run(self, label: str, name: str, alarm: bool, starts: bool, rows: int) -> None:
        """Rows that are alike in every way."""
        if name and not alarm:  # the model may spell normal in another way
            name = self._normal or name
        if starts or (name and not alarm):
            self._alarm_began_on = None
        if starts or (label and label != self._episode.label):
            self._episode = _Episode(label)
            self._records[label].episodes += 1
        episode, record = self._episode, self._records[label]
        if label and name:
            self._pairs[label, name] += rows
        if alarm and label == self._normal:
            if self._alarm_began_on is None:
                self._records[name].false_alarms += 1
                self._alarm_began_on = label
            self._false_rows += rows * (self._alarm_began_on == label)
            self._lingering += rows * (self._alarm_began_on != label)
        elif alarm and label:
            self._alarm_began_on = label
            if not episode.alarmed:
                record.to_alarm.append(episode.rows)
            if not episode.named and name == label:
                record.to_name.append(episode.rows)
            episode.alarmed, episode.named = True, episode.named or name == label
        episode.rows += rows

    def _line(self, label: str, rows: int, normal_rows: int) -> dict[str, Any]:
        record = self._records[label]
        others = {name: n for (truth, name), n in self._pairs.items() if truth == label and name != label}
        line = {
            "fault": label,
            "rows": rows,
            "named": _ratio(self._pairs[label, label], rows),
            "taken_for": max(others, key=others.__getitem__, default=None),
        }
        if self._normal is not None:
            line["detected"] = _ratio(rows - self._pairs[label, self._normal], rows)
            line["false_alarms"] = record.false_alarms
            line["rows_between_false_alarms"] = _ratio(normal_rows, record.false_alarms)
        if self._normal is not None and self._ordered:
            line["episodes"], line["missed"] = record.episodes, record.episodes - len(record.to_alarm)
            line["delay_rows"] = _ratio(sum(record.to_alarm), len(record.to_alarm))
            line["longest_delay_rows"] = max(record.to_alarm, default=None)
            line["naming_delay_rows"] = _ratio(sum(record.to_name), len(record.to_name))
        return line


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
