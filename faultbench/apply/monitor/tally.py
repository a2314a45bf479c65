"""What a stream of verdicts adds up to."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.alarms.causes import SEPARATOR, causes
from faultbench.alarms.result import Monitor
from faultbench.apply.monitor.episodes import Episodes
from faultbench.apply.monitor.files import LineFiles
from faultbench.apply.monitor.scorecard import Scorecard
from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.apply.monitor.trace import Trace
from faultbench.evaluation.naming import NamingTally

_EPISODES_SHOWN, _VARIABLES_SHOWN = 20, 10


class Tally:
    def __init__(
        self, model: Monitor, files: LineFiles, scorecard: Scorecard | None, naming: NamingTally | None
    ) -> None:
        self.model, self._files, self.scorecard, self.naming = model, files, scorecard, naming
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
        if self.scorecard:
            self.scorecard.add(block)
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
            "against_labels": self.scorecard and self.scorecard.summary(),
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
