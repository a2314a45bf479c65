"""The smooth loss of the default search: the Brier score of a small kernel ridge, out of fold.

Counted errors are noisy, and the best of thousands of noisy scores is mostly luck. Here a subset's calibrated
probabilities are compared with a mixture of the labels and the probabilities of a reference fit on all
variables. That fit filters the labels' noise, as in projective selection (Piironen, Paasiniemi and Vehtari,
Electronic Journal of Statistics 14, 2020); the labels keep whatever the reference has missed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import log, sqrt

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, sample_rows
from faultbench.compiled import is_cached
from faultbench.features.warping import Warp
from faultbench.models.forest import load_forest
from faultbench.models.two_class.blend import Blender, reference_log_odds
from faultbench.models.two_class.loops import Singles, brier, platt, ridge_in_folds
from faultbench.models.two_class.ridge import Classes
from faultbench.selection.space import Candidate, Setting

# Heuristics, tried on 30 real tables of 6 to 590 variables. The smoothest setting comes first.
PENALTIES = (70.0, 4.0)  # in one row's weight, over the effective rows: few faults get a much smoother fit
WIDTHS = (3.0, 1.3, 0.6)  # in units of the square root of the number of variables
_LANDMARKS = 47  # with the target's column, a whole number of vector registers
_REFERENCE_SHARE = 0.75
_SHORTFALL = 0.06  # the weight of a root mean squared error above the reference's
_SURCHARGE = 3.0  # a rougher setting must cut the summed loss by this many rows' mean loss
_PROXY_CHARGE = 1.5  # and a proxy by this much, which is more than a number's noise gains by chance
_PRICE, _PRICE_OF_LUCK = 0.0016, 0.03
_PAIRS, _PAIRED_FEATURES = 3, 1000
_COIN = 0.25  # the Brier score of always saying a half


class BrierScore:
    """A candidate's settings are its amount of denoising, and its places in PENALTIES and WIDTHS."""

    def __init__(
        self,
        variants: list[Floats],
        is_fault: Bools,
        fold_of: Ints,
        levels: Ints,
        unjudged: Callable[[Candidate], Bools] | None = None,
        proxies: frozenset[int] = frozenset(),
        counted: Callable[[Floats, Bools], float] | None = None,
    ) -> None:
        """`variants` holds rows x variables under each amount of denoising.

        `unjudged` gives the rows that lack a value which a candidate reads; a fault among them is missed.
        `proxies` are variables that should lose a tie. `counted` replaces the Brier score by an error of the
        out-of-fold log-odds and their labels.
        """
        self._classes = classes = Classes(is_fault, fold_of)
        self.target = classes.is_fault
        self._unjudged, self._proxies, self._counted = unjudged, proxies, counted
        warps = [Warp.fit(rows, levels) for rows in variants]
        features = [warp.apply(rows[classes.order]) for warp, rows in zip(warps, variants, strict=True)]
        self._columns = [np.ascontiguousarray(each.T, np.float32) for each in features]
        self._sources = warps[0].sources
        ends = np.maximum(levels, 1).cumsum().tolist()
        self._features_of = [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._landmarks = sample_rows(classes.is_fault, _LANDMARKS)
        self._variables = len(levels)
        self._known: dict[Candidate, tuple[float, float]] = {}  # the search asks again what `price` asked
        self._target, self._softened = classes.target, classes.softened
        if counted is None:
            reference = 0.5 + 0.5 * np.tanh(reference_log_odds(features[0], classes) / 2)
            self._reference_error = sqrt(classes.weight @ (reference - classes.target) ** 2)
            self._target, self._softened = (
                (labels + _REFERENCE_SHARE * (reference - labels)).astype(np.float32)
                for labels in (classes.target, classes.softened)
            )

    def identity(self, candidate: Candidate) -> Candidate:
        return candidate

    def features(self, candidate: Candidate) -> Singles:
        """Rows, in the order of `target`, x the features of its variables."""
        features = [feature for variable in candidate.variables for feature in self._features_of[variable]]
        return np.ascontiguousarray(self._columns[candidate.setting[0]][features].T)

    def price(self, offered: Sequence[int], settings: Sequence[Setting]) -> float:
        """The loss that a variable must save: more when few faults must choose among many variables.

        On n effective rows, the best of p noise variables cuts a Brier score B by about 2 B ln(p) / n (the
        risk inflation criterion; Foster and George, Annals of Statistics 22, 1994), and B is at most a
        coin's. That luck is added to the price where one of the `offered` seems to be the only cause: no
        other beats a coin by twice that, or by half of its gain, and alone it does as well as the reference.
        Elsewhere so high a price would cost weak but real causes.
        """
        choice = log(self._variables) / self._classes.effective_rows
        price, luck = _PRICE + _PRICE_OF_LUCK * choice, 2 * _COIN * choice
        if len(offered) < 2:
            return price
        singles = [Candidate((variable,), settings[0]) for variable in offered]
        self._known |= {single: self._losses(single) for single in singles}
        gains = {single: _COIN - self._known[single][1] ** 2 for single in singles}
        second, best = sorted(singles, key=gains.__getitem__)[-2:]
        if gains[best] <= 2 * luck or gains[second] >= min(2 * luck, gains[best] / 2):
            return price
        _, error = min(self._losses(best._replace(setting=setting)) for setting in settings)
        return price + luck if error <= self._reference_error else price

    def running(self, candidate: Candidate, pause_at: float = 0.0) -> Iterator[float]:
        """All folds are solved at once, so there is no earlier bound than the loss itself."""
        if self._counted:
            scores, slope, intercept = self._calibrated(candidate)
            log_odds = slope * scores.astype(float) + intercept
            log_odds[np.flatnonzero(self._unjudged_rows(candidate))] = -np.inf
            yield self._counted(log_odds, self._classes.is_fault)
        else:
            yield self._losses(candidate)[0]

    def pairs(self) -> list[tuple[int, int]]:
        """Variables that may help only together, which adding one at a time would never find.

        Two statistics screen all pairs at once: how the label follows their product, and what a linear fit
        on both gains over the better one alone.
        """
        weight, signs = self._classes.weight, 2 * self._classes.target - 1
        columns = self._columns[0] - (self._columns[0] @ weight)[:, None]
        columns /= np.sqrt(columns**2 @ weight)[:, None] + np.float32(1e-6)
        alone = columns @ (weight * signs)
        kept = np.argsort(-np.abs(alone), kind="stable")[:_PAIRED_FEATURES]
        columns, alone, sources = columns[kept], alone[kept], self._sources[kept]
        correlation = (columns * weight) @ columns.T
        product = ((columns * (weight * signs)) @ columns.T) ** 2 / (1 + correlation**2)
        # Of a pair, the first is the better alone.
        linear = (alone - correlation * alone[:, None]) ** 2 / (1.001 - correlation**2)
        found = []
        for gain in (product, linear):
            gain = np.triu(gain * (sources != sources[:, None]), 1).ravel()
            for at in np.argsort(-gain, kind="stable")[:_PAIRS]:
                first, second = sources[list(divmod(at, len(kept)))].tolist()
                if gain[at] > 0:
                    found.append((first, second))
        return found

    def settings(self, candidate: Candidate) -> dict[str, float]:
        """As a support vector machine names them: C is the inverse of the penalty, and s the width."""
        _, penalty, width = candidate.setting
        C = self._classes.effective_rows / PENALTIES[penalty]
        return {"C": C, "s": WIDTHS[width] * sqrt(len(candidate.variables))}

    def _losses(self, candidate: Candidate) -> tuple[float, float]:
        """The loss with its charges, and the root mean squared error against the labels."""
        if candidate in self._known:
            return self._known[candidate]
        classes, calibrated = self._classes, self._calibrated(candidate)
        loss = brier(*calibrated, self._target, classes.weight)
        # Halving a small error hardly moves its square, yet an engineer would pay a variable for that.
        error = sqrt(brier(*calibrated, classes.target, classes.weight))
        loss += _SHORTFALL * max(error - self._reference_error, 0)
        # A few faults may have no blank by luck, so the normal rows' share counts too.
        if (unjudged := self._unjudged_rows(candidate)).any():
            loss += max(unjudged.mean(), unjudged[classes.is_fault].mean()) / 2
        charges = _SURCHARGE * sum(candidate.setting[1:]) * loss
        charges += _PROXY_CHARGE * len(self._proxies.intersection(candidate.variables))
        return loss + charges / classes.effective_rows, error

    def _unjudged_rows(self, candidate: Candidate) -> Bools:
        return self._unjudged(candidate)[self._classes.order] if self._unjudged else np.zeros(0, bool)

    def _calibrated(self, candidate: Candidate) -> tuple[Singles, float, float]:
        classes, settings = self._classes, self.settings(candidate)
        scores, _, _ = ridge_in_folds(
            self.features(candidate),
            self._target,
            classes.weight,
            classes.edges,
            self._landmarks,
            settings["s"],
            1 / (settings["C"] * classes.effective_rows),
        )
        return scores, *platt(scores, self._softened, classes.weight)


def warm_up(announce: Callable[[str], None]) -> None:
    if not is_cached(ridge_in_folds):
        announce("Compiling the solver. This takes a few seconds, and later runs reuse it.")
    load_forest(announce)
    load_loops()


@cache
def load_loops() -> None:
    rows = np.arange(12)
    Blender().fit(rows[:, None] / 1.0, rows < 4, rows % 2, np.zeros(1, np.int64), 1)
