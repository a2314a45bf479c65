"""alarms.csv and episodes.csv, written as the rows come."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import causes
from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.report.line_files import append_lines, start_file, text_cells, time_heading
from faultbench.report.text_tables import defused

ALARMS, EPISODES = "alarms.csv", "episodes.csv"
_VERDICT_COLUMNS = ("score", "limit", "alarm", "novel", "cause")


class LineFiles:
    def __init__(
        self, folder: Path, names: Sequence[str], time_column: str | None, names_faults: bool
    ) -> None:
        self.folder, self._names = folder, names
        time = time_heading(time_column, ("row", "start", "length", "fault", *_VERDICT_COLUMNS))
        fault = ["fault"] * names_faults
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
