"""From readings to signals: their levels, and residuals that stay near 0 while the plant is healthy."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, complete_rows
from faultbench.config.isolation import Features
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.features.autoregression import MAX_LAGS, Autoregression, history_of
from faultbench.features.cleaning import optional_columns
from faultbench.features.residuals import RbfResidual
from faultbench.features.scaling import Scaler

LEAST_NORMAL = 20  # rows to learn residuals from
_MOST_NORMAL = 50_000
_LEAST_SPREAD = 1e-9


@dataclass(frozen=True)
class Source:
    """What a signal is called, the columns that it speaks of, and all those that it reads."""

    name: str
    owners: tuple[int, ...]
    reads: tuple[int, ...]
    window: int = 1


@dataclass(frozen=True)
class Signals:
    scaler: Scaler
    levels: Ints  # the columns that are used as they are
    pairs: Ints  # of redundant sensors
    models: tuple[RbfResidual, ...]
    related: Ints  # the columns that each of `relations` whitens
    relations: tuple[Autoregression, ...]
    centre: Floats  # of the residuals in normal rows
    spread: Floats

    @classmethod
    def fit(cls, data: Dataset, normal: Bools, config: Features) -> tuple[Self, Floats]:
        """Also return the signals of these rows, as `apply` would give them had they been new."""
        scaler, column = Scaler.fit(data.values, ~normal), data.names.index
        rows, moving = _scaled(scaler, data.values), np.flatnonzero(scaler.informative)
        pairs = [pair for group in config.redundant for pair in combinations(map(column, group), 2)]
        models = []
        for wanted in config.residuals if isinstance(config.residuals, list) else ():
            outputs, inputs = (np.array([*map(column, names)]) for names in (wanted.of, wanted.inputs))
            model = RbfResidual.fit(
                rows, data.sequences, normal, outputs, inputs, wanted.lags or 0, wanted.units
            )
            if model is None:
                raise InputError(
                    f"{data.source}: too few complete normal rows to learn the residual of "
                    f"{wanted.of[0]} with {wanted.lags} lags. Add normal rows, or lower its lags."
                )
            models.append(model)
        relations, fresh = [], []
        # One blank spoils all the residuals of its row, so a column that is often blank stays out of them.
        related = np.setdiff1d(moving, np.array(optional_columns(data.values), np.int64))
        known = np.flatnonzero(normal & complete_rows(rows, related))[:_MOST_NORMAL]
        if config.residuals == "auto" and len(known) >= LEAST_NORMAL and len(related):
            history = history_of(np.isin(np.arange(len(rows)), known), data.sequences)[known]
            # A step fades from a one-step residual, and stays in a static one.
            for lags in (range(1), range(MAX_LAGS + 1))[: 1 + bool(config.windows)]:
                relation, held_out = Autoregression.fit(rows[np.ix_(known, related)], history, lags)
                relations.append(relation)
                fresh.append((known[history >= np.sort(history)[-len(held_out)]], held_out))
        levels = moving if config.levels else moving[:0]
        signals = cls(
            scaler,
            levels,
            np.array(pairs, np.int64).reshape(-1, 2),
            tuple(models),
            related,
            tuple(relations),
            *np.empty((2, 0)),
        )
        residuals = signals._residuals(data.values, rows, data.sequences)
        # The rows that a model was fitted on fit it too well, and a classifier would learn that as "normal".
        for number, (at, held_out) in enumerate(fresh):
            first = len(pairs) + len(models) + number * len(related)
            residuals[at, first : first + len(related)] = held_out
        usual = np.ma.masked_invalid(residuals[normal])
        spread = usual.std(axis=0).filled(1)
        signals = replace(
            signals, centre=usual.mean(axis=0).filled(0), spread=np.where(spread > _LEAST_SPREAD, spread, 1)
        )
        return signals, signals._joined(rows, residuals)

    @property
    def memory(self) -> int:
        return max((part.lags for part in (*self.models, *self.relations)), default=0)  # type: ignore[attr-defined]

    def apply(self, values: Floats, sequences: Ints | None) -> Floats:
        """Levels, then residuals, in deviations of the normal rows. NaN where they cannot be known."""
        rows = _scaled(self.scaler, values)
        return self._joined(rows, self._residuals(values, rows, sequences))

    def sources(self, names: tuple[str, ...]) -> list[Source]:
        found = [Source(names[j], (j,), (j,)) for j in self.levels.tolist()]
        found += [Source(f"{names[a]} - {names[b]}", (a, b), (a, b)) for a, b in self.pairs.tolist()]
        for model in self.models:
            outputs = tuple(model.outputs.tolist())
            found.append(Source(f"{names[outputs[0]]} residual", outputs, (*outputs, *model.inputs.tolist())))
        related = tuple(self.related.tolist())
        for kind in ("residual", "innovation")[: len(self.relations)]:
            found += [Source(f"{names[j]} {kind}", (j,), related) for j in related]
        return found

    def _joined(self, rows: Floats, residuals: Floats) -> Floats:
        return np.hstack([rows[:, self.levels], np.clip((residuals - self.centre) / self.spread, -1e9, 1e9)])

    def _residuals(self, values: Floats, rows: Floats, sequences: Ints | None) -> Floats:
        # In the sensors' own units: scaling each by itself would leave some of the common signal in.
        bounded = np.clip(values[:, self.pairs], -1e100, 1e100)
        parts = [bounded[..., 0] - bounded[..., 1], *(model.apply(rows, sequences) for model in self.models)]
        if self.relations:
            complete = complete_rows(rows, self.related)
            filled, history = np.nan_to_num(rows[:, self.related]), history_of(complete, sequences)
            parts += [
                np.where(complete[:, None], r.residuals(filled, history), np.nan) for r in self.relations
            ]
        return np.column_stack(parts)


def _scaled(scaler: Scaler, values: Floats) -> Floats:
    return np.where(np.isnan(values), np.nan, scaler.apply(values))
