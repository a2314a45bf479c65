"""From rows as they are read to rows with verdicts, each machine's by its own model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from faultbench.alarms.result import AlarmResult, Monitor, State
from faultbench.apply.monitor.feed import Position, streams_in
from faultbench.apply.request import Request
from faultbench.apply.threads import in_threads, read_ahead
from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Block
from faultbench.data.read.times import seconds_of
from faultbench.evaluation.baseline import Baseline


@dataclass(frozen=True)
class Scored:
    """One stream's rows in a block, in time order."""

    by: str
    at: Ints  # their places in the block
    model: Monitor
    baseline: Baseline | None
    rows: Block  # with the model's columns
    result: AlarmResult
    state: State  # the model's, after these rows

    @property
    def active(self) -> Bools:
        return np.ones(len(self.rows), bool) if self.rows.idle is None else ~self.rows.idle

    @cached_property
    def dead(self) -> Bools:
        """Rows x columns: the values that the model wanted and did not get."""
        dead = self.result.dead
        if dead is None:
            dead = np.isnan(self.rows.values) & np.isin(self.model.names, self.model.required)
        return dead if self.rows.idle is None else dead & self.active[:, None]

    def expected(self, rows: Ints) -> Floats:
        """What the model expected of these rows, or else the mean of the normal rows in training."""
        if self.result.expected is not None:
            return self.result.expected[rows]
        usual = (
            dict(zip(self.baseline.names, self.baseline.mean.tolist(), strict=True)) if self.baseline else {}
        )
        means = np.array([usual.get(name, np.nan) for name in self.model.names])
        return np.broadcast_to(means, (len(rows), len(means)))


@dataclass(frozen=True)
class ScoredBlock:
    block: Block
    streams: list[Scored]
    position: Position  # of the feed, after it


def names_of(request: Request) -> list[str]:
    return list(dict.fromkeys(name for model in request.saved.models.values() for name in model.names))


def scored_blocks(
    request: Request, blocks: Iterable[tuple[Block, Position]], states: dict[str, State]
) -> Iterator[ScoredBlock]:
    """`states` holds each stream's model state after the rows that came before."""
    models, names, states = request.saved.models, names_of(request), dict(states)
    stateful = any(hasattr(model, "advance") for model in models.values())

    def job(by: str, at: Ints, block: Block) -> Callable[[], Scored]:
        model = models.get(by, request.saved.model)
        rows = block if len(at) == len(block) else block.take(at)
        if list(model.names) != names:
            rows = replace(rows, values=rows.values[:, [names.index(name) for name in model.names]])
        scored = partial(Scored, by, at, model, request.saved.baselines.get(by), rows)
        if by not in models:
            return lambda: scored(_unjudged(model, len(rows)), {})
        if hasattr(model, "advance"):
            return lambda: scored(*_advance(model, rows, states, by))
        # The model's memory is finite, so the rows before a block are all the state there is.
        past = states.get(by) or {"values": rows.values[:0], "starts": rows.starts[:0]}
        window = np.vstack([past["values"], rows.values]) if len(past["values"]) else rows.values
        starts, clock = rows.starts, {}
        if timing := getattr(model, "timing", None):
            ticks, clock["clock"] = timing.ticks(_seconds(rows), starts, past.get("clock"))
            starts = ~ticks.follows
        starts, kept = np.append(past["starts"], starts), slice(max(len(window) - model.memory, 0), None)
        state = states[by] = {"values": window[kept].copy(), "starts": starts[kept], **clock}
        return lambda: scored(_score(model, window, starts, len(window) - len(rows)), state)

    def jobs(blocks: Iterable[tuple[Block, Position]]) -> Iterator[Callable[[], ScoredBlock]]:
        for block, position in blocks:
            parts = [job(by, at, block) for by, at in streams_in(block, request).items()]
            yield partial(_scored_block, block, parts, position)

    # A finished file never makes its reader wait, so reading and scoring can run ahead in threads.
    if request.follow or not (request.source and request.source.is_file()):
        return (job() for job in jobs(blocks))
    return in_threads(jobs(read_ahead(iter(blocks))), threads=1 if stateful else None)


def _scored_block(block: Block, parts: list[Callable[[], Scored]], position: Position) -> ScoredBlock:
    return ScoredBlock(block, [part() for part in parts], position)


def _seconds(rows: Block) -> Floats | None:
    return None if rows.time is None else seconds_of(rows.time)


def _advance(model: Any, rows: Block, states: dict[str, State], by: str) -> tuple[AlarmResult, State]:
    result, states[by] = model.advance(states.get(by, {}), rows.values, rows.starts, _seconds(rows))
    return result, states[by]


def _score(model: Monitor, window: Floats, starts: Bools, first: int) -> AlarmResult:
    """From row `first` on, and with no verdict that rests on a filled-in value."""
    result = model.score(window, starts.cumsum())
    alarm = result.raised
    alarm[:first] = False
    judged = result.answered[first:]
    optional = {name: getattr(result, name) for name in ("expected", "dead", "stuck", "drift")}
    return replace(
        result,
        score=np.where(result.judged, result.score, np.nan)[first:],
        judged=judged,
        alarm=alarm[first:],
        novel=result.novel[first:],
        contributions=result.contributions[alarm[result.alarm]],
        fault=None if result.fault is None else np.where(judged, result.fault[first:], ""),
        **{name: column[first:] for name, column in optional.items() if column is not None},
    )


def _unjudged(model: Monitor, rows: int) -> AlarmResult:
    never, fault = np.zeros(rows, bool), np.full(rows, "") if model.labels else None
    return AlarmResult(
        np.full(rows, np.nan), np.nan, never, never, never, np.empty((0, len(model.names))), fault
    )
