"""From readings to robust standard scores, with how far each cell's true value may lie from its score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample
from faultbench.compiled import compiled
from faultbench.features.scaling import FURTHEST

BLANK = 1e9  # the slack of a cell without a value
_FEWEST_BLOCKS, _BLOCKS, _BLOCK_ROWS = 3, 8, 25  # three, so that two can outvote one
_BULK, _BULK_DEVIATIONS = 0.95, 1.96  # of a normal distribution
_CIRCLE = 0.5**0.5  # the deviation of the sine of an angle that takes every value
_SAMPLE, _NEARLY = 500, 1e-3  # rows, and a share of the step
_FINEST, _COARSEST = 0.02, 10.0  # deviations: finer rounding is harmless, and coarser is not believed


def typical_quantile(values: Floats, share: float, margin: float = 1.5) -> Floats:
    """Each column's quantile, but at most `margin` times its median over three to eight blocks of rows.

    So no one stretch, such as a start-up, can set it, while what recurs in most blocks does.
    """
    count = min(max(len(values) // _BLOCK_ROWS, _FEWEST_BLOCKS), _BLOCKS, len(values))
    blocks = [np.quantile(block, share, axis=0) for block in np.array_split(values, count)]
    return np.minimum(np.quantile(values, share, axis=0), margin * np.median(blocks, axis=0))


def soften(scores: Floats, knee: Floats | float, unit: Floats | float = 1.0) -> Floats:
    """z = scores / unit up to the knee k, and sign(z) k (1 + ln(|z| / k)) beyond."""
    columns = scores.shape[1]
    return _soften(np.ascontiguousarray(scores), np.full(columns, knee), np.full(columns, 1 / unit))


def harden(softened: Floats, knee: float) -> Floats:
    """The inverse of `soften`; the same array if nothing is beyond the knee."""
    if max(softened.max(initial=0), -softened.min(initial=0)) <= knee:
        return softened
    scores, far = softened.copy(), np.abs(softened) > knee
    scores[far] = np.copysign(knee * np.exp(np.abs(softened[far]) / knee - 1), softened[far])
    return scores


@dataclass(frozen=True)
class Readings:
    """One score for each column, and a second for each angle.

    An angle's scores are the sine and cosine of its turn from the circular mean, so they do not depend on
    where north is. Other columns are centred on their median, and scaled by their typical 95% range.
    """

    centre: Floats  # for each column
    angles: Ints
    scale: Floats  # for each score
    rounding: Floats  # for each column, the power of ten that most training readings were rounded to

    @classmethod
    def fit(cls, values: Floats, is_angle: Bools) -> Self:
        """Every column must hold two different values."""
        angles, centre = np.flatnonzero(is_angle), np.nanmedian(values, axis=0)
        centre[angles] = np.angle(np.nanmean(np.exp(1j * np.radians(values[:, angles])), axis=0), deg=True)
        scale = np.full(len(centre) + len(angles), _CIRCLE)
        away = np.abs(values - centre)
        bulk = typical_quantile(away, _BULK, 2.0)
        for column in np.flatnonzero(np.isnan(bulk)):
            bulk[column] = typical_quantile(away[~np.isnan(away[:, column]), column], _BULK, 2.0)
        furthest = np.nanmax(away, axis=0)
        deviation = furthest * np.sqrt(
            np.nanmean((away / furthest) ** 2, axis=0)
        )  # for one that mostly rests
        scale[np.flatnonzero(~is_angle)] = np.where(bulk > 0, bulk / _BULK_DEVIATIONS, deviation)[~is_angle]
        # A sensor that mostly gives round readings may give a long run of them.
        rounding, sample = np.zeros(len(centre)), values[even_sample(len(values), _SAMPLE)]
        for step in 10.0 ** np.arange(-9, 1):
            with np.errstate(over="ignore", invalid="ignore"):
                is_round = np.abs(sample / step - np.rint(sample / step)) < _NEARLY
            rounding[is_round.sum(axis=0) > (~np.isnan(sample)).sum(axis=0) / 2] = step
        return cls(centre, angles, scale, rounding)

    @property
    def sources(self) -> Ints:
        """The column of each score."""
        return np.append(np.arange(len(self.centre)), self.angles)

    @property
    def coarsest(self) -> Floats:
        """The rounding to assume before any new row is seen."""
        rounding = 10 ** np.floor(np.log10(_COARSEST * self.scale[: len(self.centre)]))
        rounding[self.angles] = 0
        return np.where(rounding > 1.5 * self.rounding, np.minimum(rounding, 1.0), 0.0)

    def transform(self, values: Floats, rounding: Floats) -> tuple[Floats, Floats, Floats]:
        """The scores and their slack (rows x scores), and the rounding to pass with the next rows.

        A blank scores 0, with a slack of BLANK. While a column's new readings have all been rounded more
        coarsely than training's, its slack is half of that rounding. Any other slack is 0.
        """
        centre = self.centre
        if len(self.angles):
            turn = np.radians(values[:, self.angles] - centre[self.angles])
            values, centre = np.hstack([values, np.cos(turn) - 1]), np.pad(centre, (0, len(self.angles)))
            values[:, self.angles], centre[self.angles] = np.sin(turn), 0
        scores, slack, rounding = np.empty(values.shape), np.empty(values.shape), rounding.copy()
        finest = np.maximum(1.5 * self.rounding, _FINEST * self.scale[: len(rounding)])
        _standardise(
            np.require(values, requirements=["C", "W"]), centre, self.scale, finest, rounding, scores, slack
        )
        return scores, slack, rounding

    def in_units(self, scores: Floats) -> Floats:
        """Rows x columns, from rows x scores."""
        columns, scaled = len(self.centre), scores * self.scale
        if not len(self.angles):
            return np.add(scaled, self.centre, out=scaled)
        values = scaled[:, :columns] + self.centre
        turn = np.degrees(np.arctan2(scaled[:, self.angles], scaled[:, columns:] + 1))
        values[:, self.angles] = (self.centre[self.angles] + turn) % 360
        return values

    def by_column(self, parts: Floats) -> Floats:
        """Rows x columns, with an angle's two parts added."""
        if not len(self.angles):
            return parts
        joined = parts[:, : len(self.centre)].copy()
        joined[:, self.angles] += parts[:, len(self.centre) :]
        return joined


@compiled
def _soften(scores: Floats, knee: Floats, factor: Floats) -> Floats:
    softened = np.empty(scores.shape)
    for i in range(len(scores)):
        beyond = 0
        for j in range(len(knee)):
            softened[i, j] = scores[i, j] * factor[j]
            beyond += abs(softened[i, j]) > knee[j]
        for j in range(len(knee) if beyond else 0):
            z = softened[i, j]
            if abs(z) > knee[j]:
                softened[i, j] = np.sign(z) * knee[j] * (1 + np.log(abs(z) / knee[j]))
    return softened


def _standardise(
    values: Floats,
    centre: Floats,
    scale: Floats,
    finest: Floats,
    rounding: Floats,
    scores: Floats,
    slack: Floats,
) -> None:
    for i in range(len(values)):
        for j in range(len(centre)):
            score = (values[i, j] - centre[j]) / scale[j]
            scores[i, j] = 0.0 if np.isnan(score) else min(max(score, -FURTHEST), FURTHEST)
            slack[i, j] = BLANK if np.isnan(score) else 0.0
    for j in range(len(rounding)):
        for i in range(len(values) if rounding[j] else 0):
            value = values[i, j]
            if rounding[j] and not np.isnan(value):
                while (
                    rounding[j] > finest[j]
                    and abs(value / rounding[j] - np.rint(value / rounding[j])) > _NEARLY
                ):
                    rounding[j] /= 10
                rounding[j] *= rounding[j] > finest[j]
                slack[i, j] = rounding[j] / scale[j] / 2


_standardise = compiled(_standardise, fastmath=False)  # it must see NaN
