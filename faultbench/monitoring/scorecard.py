"""How the alarms compare with the labels, when the rows have any."""

from collections import Counter
from typing import Any

from faultbench.monitoring.episodes import runs_of
from faultbench.monitoring.stream import Judged


class Scorecard:
    def __init__(self) -> None:
        self._count: Counter[str] = Counter()
        self._in_fault = False
        self._waited: int | None = None  # rows of the current fault, while it has raised no alarm

    def add(self, block: Judged) -> None:
        verdicts, count = block.verdicts, self._count
        for name, rows in (("fault", block.is_fault), ("normal", block.has_label & ~block.is_fault)):
            count[name] += int((rows & verdicts.judged).sum())
            count[f"{name} alarms"] += int((rows & verdicts.alarm).sum())
            count[f"{name} novel"] += int((rows & verdicts.novel).sum())
        for first, length in zip(*runs_of(block.is_fault, block.starts), strict=True):
            if first or block.starts[0] or not self._in_fault:
                count["episodes"] += 1
                self._waited = 0
            if self._waited is not None:
                alarms = verdicts.alarm[first : first + length]
                if alarms.any():
                    count["caught"] += 1
                    count["delay"] += self._waited + int(alarms.argmax())
                self._waited = None if alarms.any() else self._waited + int(length)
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
