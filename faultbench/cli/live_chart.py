"""`monitor --follow` on the screen: a live chart on a terminal, and a line for each alarm anywhere."""

from collections import deque
from typing import Any, Self

import numpy as np
import pyarrow as pa
from rich.console import Group
from rich.live import Live
from rich.text import Text

from faultbench.apply.monitor.stream import ScoredBlock
from faultbench.apply.monitor.tally import Tally
from faultbench.cli.console import out, printable, say, say_note

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT, _LIMIT_LINE = 8, 4  # lines in all, and under the limit
_MARGIN = 8


class LiveChart:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, bool]] = deque(maxlen=400)
        self._live = Live(Text("Waiting for rows..."), console=out, transient=True, refresh_per_second=8)
        self.notes_said: set[str] = set()

    def __enter__(self) -> Self:
        if out.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, block: ScoredBlock, begun: pa.Table, tally: Tally, notes: list[str]) -> None:
        for note in (note for note in notes if note not in self.notes_said):
            self.notes_said.add(note)
            say_note(note)
        for episode in begun.to_pylist():
            say(_alert(episode), "bold red")
        if out.is_terminal:
            if len(begun):
                out.bell()
            verdicts = block.verdicts
            self._recent.extend(
                zip(verdicts.score[-400:].tolist(), verdicts.alarm[-400:].tolist(), strict=True)
            )
            self._live.update(Group(*self._bars(verdicts.limit), _banner(tally, bool(verdicts.judged[-1]))))

    def _bars(self, limit: float) -> list[Text]:
        points = list(self._recent)[-(out.width - _MARGIN) :]
        scores = np.array([score for score, _ in points])
        floor = min(np.nanmin([*scores, 0.0]), limit - abs(limit))
        heights = np.clip((scores - floor) / (limit - floor or 1) * _LIMIT_LINE, 1 / 8, _HEIGHT)
        lines = []
        for level in reversed(range(_HEIGHT)):
            line = Text(f"{'limit' if level == _LIMIT_LINE else '':>{_MARGIN - 2}} │", style="dim")
            for height, (_, alarm) in zip(heights, points, strict=True):
                if np.isnan(height):
                    line.append(" " if level else "?", "not dim yellow")
                elif eighths := int(np.clip(np.ceil((height - level) * 8), 0, 8)):
                    line.append(_BLOCKS[eighths], "not dim red" if alarm else "not dim blue")
                else:
                    line.append("_" if level == _LIMIT_LINE else " ")
            lines.append(line)
        return lines


def _alert(episode: dict[str, Any]) -> str:
    when = f"row {episode['start']:,}" + (f" ({episode['time']})" if episode.get("time") else "")
    fault = f" [{episode['fault']}]" if "fault" in episode else ""
    return printable(f"ALARM{' (novel)' * episode['novel']} from {when}{fault}: {episode['cause']}")


def _banner(tally: Tally, judged: bool) -> Text:
    if (episode := tally.episodes.open) is not None:
        state = Text(f" {_alert(episode.to_pylist()[0])} ", style="bold white on red")
    else:
        state = (
            Text(" normal ", style="black on green")
            if judged
            else Text(" not judged ", style="black on yellow")
        )
    return Text.assemble(
        state, f"\n{tally.rows:,} rows, {tally.alarms:,} alarms. Ctrl-C finishes and writes the report."
    )
