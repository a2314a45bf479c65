"""`monitor --follow` on the screen: a live chart on a terminal, and a line for each event anywhere."""

from collections import deque
from typing import Self

import numpy as np
from rich.console import Group
from rich.live import Live
from rich.text import Text

from faultbench.apply.monitor.lines import Event
from faultbench.apply.monitor.session import Screen
from faultbench.apply.monitor.stream import Scored
from faultbench.apply.monitor.tally import Tally
from faultbench.cli.console import out, printable, say, say_note

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HEIGHT, _LIMIT_LINE = 8, 4  # lines in all, and under the limit
_MARGIN = 8


class LiveChart(Screen):
    def __init__(self) -> None:
        self._recent: deque[tuple[float, bool]] = deque(maxlen=400)
        self._live = Live(Text("Waiting for rows..."), console=out, transient=True, refresh_per_second=8)
        self._limit = np.nan
        self.notes_said: set[str] = set()

    def __enter__(self) -> Self:
        if out.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, tally: Tally, events: list[Event], notes: list[str], latest: Scored | None) -> None:
        for note in (note for note in notes if note not in self.notes_said):
            self.notes_said.add(note)
            say_note(note)
        for event in events:
            say(_line(event), "" if event["event"] in ("clear", "sighted") else "bold red")
        if not out.is_terminal:
            return
        if any(event["event"] == "alarm" for event in events):
            out.bell()
        if latest and np.isfinite(latest.result.limit):
            result, self._limit = latest.result, latest.result.limit
            self._recent.extend(zip(result.score[-400:].tolist(), result.alarm[-400:].tolist(), strict=True))
        if latest or events:
            self._live.update(Group(*(self._bars(self._limit) if self._recent else ()), _banner(tally)))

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


def _line(event: Event) -> str:
    when = f"row {event['row']:,}" + (f" ({event['time']})" if event["time"] else "")
    whose = f" of {event['by']}" if event.get("by") else ""
    if event["event"] != "alarm":
        return printable(f"{event['event'].upper()} at {when}{whose}. {event.get('reason', '')}".strip())
    fault = f" [{event['fault']}]" if "fault" in event else ""
    return printable(
        f"ALARM{' (novel)' if event['novel'] else ''} from {when}{whose}{fault}: {'; '.join(event['causes'])}"
    )


def _banner(tally: Tally) -> Text:
    healths = [stream.health for stream in tally.streams.values()]
    if episodes := tally.open_episodes:
        since = (f"{one['by']} from row {one['start']:,}: {one['cause']}".strip() for one in episodes[:3])
        state = Text(printable(f" ALARM {' | '.join(since)} "), style="bold white on red")
    elif tally.stalled or any(health.blind for health in healths):
        state = Text(" blind ", style="black on yellow")
    elif any(health.stale for health in healths):
        state = Text(" stale ", style="black on yellow")
    else:
        state = Text(" normal ", style="black on green")
    counts = f"{tally.total('rows'):,} rows, {tally.total('alarms'):,} alarms"
    return Text.assemble(state, f"\n{counts}. Ctrl-C finishes and writes the report.")
