"""What is kept of a stream of scored rows: alarms.csv and episodes.csv as they come, and the totals."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.alarms.result import Monitor
from faultbench.apply.monitor.episodes import Episodes
from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.arrays import Floats
from faultbench.evaluation.alarms import AlarmScorer, NamingScorer
from faultbench.report.plots import MAX_POINTS
from faultbench.report.text_tables import append_lines, defused, start_file, text_cells, time_heading

_EPISODES_SHOWN, _VARIABLES_SHOWN = 20, 10
ALARMS, EPISODES = "alarms.csv", "episodes.csv"
_VERDICT_COLUMNS = ("score", "limit", "alarm", "novel", "cause")


class LineFiles:
    def __init__(
        self, folder: Path, names: Sequence[str], time_column: str | None, names_faults: bool
    ) -> None:
        self.folder, self._names = folder, names
        time = time_heading(time_column, ("row", "start", "length", "fault", *_VERDICT_COLUMNS))
        fault = ["fault"] if names_faults else []
        self.episode_columns = ["start", *time, "length", "novel", "cause", *fault]
        for file, header in (
            (ALARMS, ["row", *time, *_VERDICT_COLUMNS, *fault]),
            (EPISODES, self.episode_columns),
        ):
            start_file(folder / file, header)

    def add_rows(self, block: ScoredBlock) -> None:
        append_lines(self.folder / ALARMS, self._row_columns(block))

    def add_reordered_rows(self, blocks: list[ScoredBlock]) -> None:
        """All rows of a file that was judged in another order than its own."""
        order = np.argsort(np.concatenate([block.rows for block in blocks]))
        columns = zip(*map(self._row_columns, blocks), strict=True)
        append_lines(self.folder / ALARMS, [pa.concat_arrays(parts).take(order) for parts in columns])

    def _row_columns(self, block: ScoredBlock) -> list[pa.Array]:
        verdicts, unjudged = block.verdicts, ~block.verdicts.judged
        cause_at = pa.array(verdicts.alarm.cumsum() - 1, mask=~verdicts.alarm)
        return [
            pa.array(block.rows),
            *([] if block.times is None else [text_cells(block.times)]),
            pa.array(verdicts.score, from_pandas=True),
            pa.repeat(verdicts.limit, len(block.rows)),
            pa.array(verdicts.alarm.astype(np.int8), mask=unjudged),
            pa.array(verdicts.novel.astype(np.int8), mask=unjudged),
            defused(causes(verdicts.contributions, self._names)).take(cause_at),
            *([] if verdicts.fault is None else [text_cells(verdicts.fault)]),
        ]

    def add_episodes(self, episodes: pa.Table) -> None:
        columns = [column.combine_chunks() for column in episodes.columns]
        append_lines(self.folder / EPISODES, [defused(c) if c.type == pa.string() else c for c in columns])


class Trace:
    """The control chart's points: a stream of any length, thinned without losing a peak or an alarm."""

    def __init__(self) -> None:
        # A point is a row number, then the largest of: score, alarm, novel, labelled fault.
        self.points: Floats = np.empty((0, 5))
        self.rows_per_point = 1

    def add(self, block: ScoredBlock) -> None:
        verdicts = block.verdicts
        new = np.column_stack(
            [block.rows, verdicts.score, verdicts.alarm & ~verdicts.novel, verdicts.novel, block.is_fault]
        )
        points = np.vstack([self.points, new])
        while np.ptp(points[:, 0]) >= MAX_POINTS * self.rows_per_point:
            self.rows_per_point *= 2
        points[:, 0] -= (points[:, 0] - 1) % self.rows_per_point
        self.points = np.fmax.reduceat(points, np.flatnonzero(np.diff(points[:, 0], prepend=0)))


class Tally:
    def __init__(
        self, model: Monitor, files: LineFiles, scorer: AlarmScorer | None, naming: NamingScorer | None
    ) -> None:
        self.model, self._files, self.scorer, self.naming = model, files, scorer, naming
        self.named: Counter[str] = Counter()
        self.trace = Trace()
        self._longest: list[pa.Table] = []  # one table, once there is an episode
        self._contributions = np.zeros(len(model.names))
        self.episodes = Episodes(model.names)
        self.rows = self.not_judged = self.alarms = self.novel = self.episode_count = 0
        self.limit = np.nan

    def add(self, block: ScoredBlock) -> pa.Table:
        """Return the episodes that began in this block."""
        verdicts = block.verdicts
        self.rows += len(block.rows)
        self.not_judged += int((~verdicts.judged).sum())
        self.alarms += int(verdicts.alarm.sum())
        self.novel += int(verdicts.novel.sum())
        self.limit = verdicts.limit
        self._contributions += verdicts.contributions.sum(axis=0)
        self.trace.add(block)
        if self.scorer:
            self.scorer.add(
                verdicts.alarm, verdicts.judged, block.is_fault, block.starts, block.has_label, verdicts.novel
            )
        if verdicts.fault is not None:
            self.named.update(verdicts.fault[verdicts.alarm].tolist())
            if self.naming and block.labels is not None:
                labels = np.where(block.has_label, block.labels, "")
                self.naming.add(labels, verdicts.fault, verdicts.alarm, block.starts)
        begun, ended = self.episodes.add(block)
        self.episode_count += len(begun)
        self._record(ended)
        return begun

    def close(self) -> None:
        if self.episodes.open is not None:
            self._record(self.episodes.open)

    def summary(self) -> dict[str, Any]:
        counts = {
            "rows": self.rows,
            "not_judged": self.not_judged,
            "alarms": self.alarms,
            "novel": self.novel,
        }
        return {
            "kind": "monitor",
            **counts,
            "episodes": self.episode_count,
            "limit": self.limit,
            "contributions": self.leading_shares(),
            "against_labels": self.scorer and self.scorer.summary(),
            **({"faults_named": dict(self.named.most_common())} if self.named else {}),
            **({"naming": self.naming.summary()} if self.naming else {}),
        }

    @property
    def judged(self) -> int:
        return self.rows - self.not_judged

    @property
    def leading_causes(self) -> list[str]:
        return causes(self._contributions[None], self.model.names)[0].as_py().split(SEPARATOR)

    def longest_episodes(self) -> pa.Table:
        return self._longest[0].sort_by("start").rename_columns(self._files.episode_columns)

    def _record(self, ended: pa.Table) -> None:
        if len(ended):
            self._files.add_episodes(ended)
            known = pa.concat_tables([*self._longest, ended])
            self._longest = [
                known.take(np.argsort(-known["length"].to_numpy(), kind="stable")[:_EPISODES_SHOWN])
            ]

    def leading_shares(self) -> dict[str, float]:
        leading = np.argsort(-self._contributions, kind="stable")[:_VARIABLES_SHOWN]
        return {
            self.model.names[j]: self._contributions[j] / self.alarms
            for j in leading
            if self._contributions[j] > 0
        }
