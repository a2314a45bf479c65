"""From a data set's rows in order to those that are learnt from: along their streams, and with an answer."""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.dataset import Block, Conventions, Dataset
from faultbench.data.labels import in_one_spelling
from faultbench.data.names import natural_order
from faultbench.data.prepare.counters import is_counter
from faultbench.data.prepare.files import left_out
from faultbench.data.prepare.periods import IDLE
from faultbench.data.prepare.readings import NO_READINGS
from faultbench.data.prepare.streams import UNPLACED, Streams, batch_sources, curves_in, paces_of
from faultbench.data.prepare.time_order import usual_step
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted


def finished(
    block: Block,
    spec: DatasetSpec,
    usual: Conventions,
    levels: dict[str, tuple[str, ...]],
    source: str,
    notes: list[str],
) -> Dataset:
    """The block's columns are `usual.variables`, and then any target."""
    inputs = [*usual.variables, *filter(None, [spec.target])]
    if spec.every:
        usual = replace(usual, paces=_paces(block, spec, inputs))
    if spec.batch:
        curves = curves_in(block, usual.variables)
        usual = replace(usual, curves=tuple(name for name in curves if name not in levels))
    streams, before = Streams(spec, usual, inputs, levels), counted(len(block), "row")
    block = Block.joined(list(streams.run([block])))
    if block.by is not None:
        block = block.take(np.concatenate(block.streams()))
    if spec.batch:
        notes.append(f"{source}: {before} became {len(block):,} batches by '{spec.batch}'.")
    elif spec.every:
        notes.append(f"{source}: {before} became {len(block):,}, one every {spec.every}.")
    if streams.unplaced:
        notes.append(f"{source}: left out {counted(streams.unplaced, 'row')} ({UNPLACED}).")

    names, target = [name for name in streams.names if name != spec.target], None
    if spec.target:
        at = streams.names.index(spec.target)
        block, target = replace(block, values=np.delete(block.values, at, axis=1)), block.values[:, at]
    usable = _usable(block, target, spec, source, notes)
    block = replace(block, sequences=np.cumsum(block.starts, dtype=np.int64))
    block = block if usable.all() else block.take(usable)
    sequences = np.unique(block.sequences, return_inverse=True)[1]
    sources = batch_sources(usual.variables, usual.curves, spec.batch_parts)

    def listed_in(given: list[str] | None) -> tuple[str, ...]:
        return tuple(name for name in names if sources[name] in (given or ()))

    bands: dict[str, dict[str, tuple[float, ...]]] = {}
    for name, column in zip(names, block.values.T, strict=True):
        if sources[name] in usual.curves and len(known := column[~np.isnan(column) & ~block.is_fault]):
            bands.setdefault(sources[name], {})[name] = tuple(np.quantile(known, [0.05, 0.5, 0.95]).tolist())
    return Dataset(
        values=block.values,
        names=tuple(names),
        is_fault=block.is_fault,
        labels=None if block.labels is None else in_one_spelling(block.labels),
        ordered=bool(spec.time and block.time is not None) if spec.ordered is None else spec.ordered,
        time=block.time,
        groups=block.groups,
        sequences=sequences if sequences.any() or spec.sequence else None,
        target=None if target is None else target[usable],
        levels=levels,
        by=block.by,
        utc_offsets=block.utc_offsets,
        conditions=listed_in(spec.conditions),
        angles=listed_in(spec.angles),
        counters=listed_in(spec.counters),
        spec=spec,
        source=source,
        conventions=replace(
            usual,
            bands=bands,
            step=None if block.time is None else usual_step(block.time),
            by_values=() if block.by is None else tuple(sorted(set(block.by.tolist()), key=natural_order)),
        ),
        reading={"rows_left_out": int(np.sum(~usable))},
    )


def _paces(block: Block, spec: DatasetSpec, names: list[str]) -> dict[str, tuple[float, float]]:
    if spec.target in spec.summed and is_counter(block.values[:, -1]):
        raise InputError(f"'{spec.target}' is a running total, and has no sum. Remove dataset.every.")
    paces = paces_of(block, names, spec)
    if spec.target in paces:
        paces[spec.target] = paces[spec.target][0], 0.0  # an answer is never held
    return paces


def _usable(block: Block, target: Floats | None, spec: DatasetSpec, source: str, notes: list[str]) -> Bools:
    usable = np.ones(len(block), bool)
    if block.idle is not None and block.idle.any():
        periods = counted(int(np.sum(np.diff(block.idle, prepend=False) & block.idle)), "period")
        notes.append(f"{source}: left out {counted(int(block.idle.sum()), 'row')} in {periods} ({IDLE}).")
        usable = ~block.idle
    for reason, rows in (
        (NO_READINGS, np.isnan(block.values).all(axis=1) if spec.merges_rows and target is None else None),
        ("no label", None if block.labels is None else ~block.has_label),
        ("no target", None if target is None else np.isnan(target)),
    ):
        if rows is not None and (rows & usable).any():
            notes.append(left_out(source, block.rows[rows & usable], reason))
            usable &= ~rows
    if not usable.any():
        raise InputError(f"{source} has no usable rows. {' '.join(notes)}")
    return usable
