"""How the alarms compare with the labels, when the rows have any."""

from collections import Counter
from typing import Any

import numpy as np

from faultbench.apply.monitor.episodes import runs_of
from faultbench.apply.monitor.stream import ScoredBlock


class Scorecard:
    def __init__(self) -> None:
        self._count: Counter[str] = Counter()
        self._in_fault = False
        self._waited: int | None = None  # rows of the current fault, while it has raised no alarm

    def add(self, block: ScoredBlock) -> None:
        verdicts, count = block.verdicts, self._count
        for name, rows in (("fault", block.is_fault), ("normal", block.has_label & ~block.is_fault)):
            count[name] += int((rows & verdicts.judged).sum())
            count[f"{name} alarms"] += int((rows & verdicts.alarm).sum())
            count[f"{name} novel"] += int((rows & verdicts.novel).sum())
        firsts, lengths = runs_of(block.is_fault, block.starts)
        if len(firsts):
            alarms = np.append(np.flatnonzero(verdicts.alarm), len(block.rows))
            delays = alarms[np.searchsorted(alarms, firsts)] - firsts
            caught, waited = delays < lengths, lengths.copy()
            goes_on = bool(self._in_fault and block.is_fault[0] and not block.starts[0])
            done = goes_on and self._waited is None  # it was caught in an earlier block
            if goes_on:
                delays[0] += self._waited or 0
                waited[0] += self._waited or 0
            count["episodes"] += len(firsts) - goes_on
            count["caught"] += int(caught[done:].sum())
            count["delay"] += int(delays[done:][caught[done:]].sum())
            self._waited = None if caught[-1] or (done and len(firsts) == 1) else int(waited[-1])
        self._in_fault = bool(block.is_fault[-1])

    def summary(self) -> dict[str, Any]:
        """Rates are over the rows that could be judged. A delay of 0 is an alarm on a fault's first row."""
        count = self._count

        def ratio(part: str, whole: str) -> float | None:
            return count[part] / count[whole] if count[whole] else None

        return {
            "detection_rate": ratio("fault alarms", "fault"),
            "false_alarm_rate": ratio("normal alarms", "normal"),
            "guard_false_alarm_rate": ratio("normal novel", "normal"),
            "mean_delay_rows": ratio("delay", "caught"),
            "fault_rows": count["fault"],
            "normal_rows": count["normal"],
            "false_alarms": count["normal alarms"],
            "fault_episodes": count["episodes"],
            "episodes_detected": count["caught"],
        }
