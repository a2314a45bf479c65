"""The default learner with labelled faults: kernel ridges, a sphere and a forest, averaged as log-odds.

Each member is calibrated on its out-of-fold scores, and its share follows from its Brier score on them.
"""

from dataclasses import dataclass
from math import comb, log, sqrt

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.features.warping import Warp
from faultbench.models.exported.trees import Trees
from faultbench.models.forest import ExtraTrees
from faultbench.models.two_class.ridge import Classes, Member, fit_ridge, fit_sphere, relevance, whitening
from faultbench.models.two_class.scorers import Blend, vote_log_odds

# Heuristics, tried on 30 real tables of 6 to 590 variables.
_TEMPERATURE = 3.0  # high, as unlike members gain more from being averaged than from being ranked
_LEAST_SHARE = 0.03  # a member with less is not worth scoring
_ROWS_TO_WHITEN = 5  # for each feature
_GROVES, _TREES = 16, 6  # each grove of trees has its own sample of the rows
_LEFT_OUT = 0.3  # the share of the folds that a grove does not see
_MAJORITY = 1.5  # a grove sees at most this many rows of the commoner class for each of the rarer
_LEAST_MAJORITY = 30  # or this many, so that a handful of faults still meets the range of normal rows
_LEAST_TRUST = 0.05  # above 0, so that the score keeps its order


@dataclass(frozen=True)
class Blender:
    seed: int = 0

    def fit(
        self, rows: Floats, is_fault: Bools, fold_of: Ints, levels: Ints, offered: int
    ) -> tuple[Blend, Floats]:
        """The blend, and each row's out-of-fold log-odds.

        `rows` is rows x variables, with no blank. `levels` counts each text variable's levels, and is 0 for
        a number. The variables are the best that a search found among `offered`.
        """
        classes, warp = Classes(is_fault, fold_of), Warp.fit(rows, levels)
        features = warp.apply(rows[classes.order])
        width = features.shape[1]
        members = _kernel_members(features, classes)
        forest, votes = _fit_forest(features, classes, np.random.default_rng(self.seed))
        slope, intercept, forest_loss = classes.calibrate(votes)

        shares = classes.shares([*(member.loss for member in members), forest_loss], _TEMPERATURE)
        shares[-1] *= 2  # as much as both ridges, which are alike
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        shares /= shares.sum()
        log_odds = shares @ [*(member.out_of_fold for member in members), slope * votes + intercept]

        # The first ridge's relevances were learnt from all rows, which is luck of the same kind.
        luck = log(comb(offered, rows.shape[1])) + 2 * shares[0] * sqrt(width - 1)
        trust = _trust(log_odds, classes, luck)
        # Luck moves the rarer class most, so the cut retreats towards the mean of all rows.
        shift = -trust * (1 - trust) * float(log_odds.mean())
        shares *= trust
        kept = (one.expansion.times(share) for one, share in zip(members, shares, strict=False) if share)
        blend = Blend(
            warp, tuple(kept), forest, float(shares[-1] * slope), float(shares[-1] * intercept + shift)
        )
        return blend, (trust * log_odds + shift)[np.argsort(classes.order)]


def reference_log_odds(features: Floats, classes: Classes) -> Floats:
    """Out of fold, from the ridges that learn no feature's relevance, and so cannot overfit to one."""
    members = [fit_ridge(features, classes), *_whitened(features, classes)]
    shares = classes.shares([member.loss for member in members], _TEMPERATURE)
    return np.asarray(shares @ [member.out_of_fold for member in members])


def _whitened(features: Floats, classes: Classes) -> list[Member]:
    rows, width = features.shape
    return (
        [fit_ridge(features, classes, whitening(features, classes))]
        if 1 < width <= rows / _ROWS_TO_WHITEN
        else []
    )


def _kernel_members(features: Floats, classes: Classes) -> list[Member]:
    width, members = features.shape[1], [fit_ridge(features, classes)]
    if width > 1:
        tuned = fit_ridge(features, classes, relevance(members[0], features, classes))
        # Its loss did not pay for the relevances, so it is charged for them as by Akaike's criterion.
        members = [tuned._replace(loss=tuned.loss * (1 + min(width / classes.effective_rows, 1)))]
    return [*members, *_whitened(features, classes), fit_sphere(features, classes)]


def _fit_forest(features: Floats, classes: Classes, rng: np.random.Generator) -> tuple[Trees, Floats]:
    """Extra trees on nearly balanced samples, and each row's log-odds by the trees that left out its fold."""
    peers, folds = 0.5 / classes.weight, len(classes.edges) - 1
    chance = max(_MAJORITY * peers.min(), _LEAST_MAJORITY) / peers
    groves, votes, voters = [], np.zeros(len(features)), np.zeros(len(features))
    for grove in range(_GROVES):
        left_out = [grove % folds, *rng.permutation(folds)[: max(round(_LEFT_OUT * folds) - 1, 0)]]
        unseen = np.isin(classes.fold_of, left_out)
        seen = ~unseen & (rng.random(len(features)) < chance)
        if len(set(classes.is_fault[seen].tolist())) < 2:  # so few faults that those folds held them all
            seen = ~unseen if len(set(classes.is_fault[~unseen].tolist())) == 2 else np.ones_like(seen)
            unseen &= ~seen
        groves.append(
            ExtraTrees(_TREES, int(rng.integers(2**31))).fit(features[seen], classes.is_fault[seen])
        )
        votes[unseen] += groves[-1].predict(features[unseen])[:, 1]
        voters += unseen
    share = np.divide(votes, voters, out=np.full(len(votes), 0.5), where=voters > 0)
    return _mean_vote(groves), vote_log_odds(share)


def _mean_vote(groves: list[Trees]) -> Trees:
    """One forest whose one output is the share of votes for a fault. The groves have the same two leaves."""
    starts = np.cumsum([0, *(len(grove.thresholds) for grove in groves)]).tolist()

    def links(part: str) -> np.ndarray:
        each = (getattr(grove, part) for grove in groves)
        return np.concatenate([np.where(to < 0, to, to + at) for to, at in zip(each, starts, strict=False)])

    variables = np.concatenate([grove.variables for grove in groves])
    thresholds = np.concatenate([grove.thresholds for grove in groves])
    leaves = groves[0].leaves[:, 1:] / len(groves)
    return Trees(links("roots"), variables, thresholds, links("children"), leaves, np.zeros(1), True)


def _trust(log_odds: Floats, classes: Classes, luck: float) -> float:
    """G^2 / (G^2 + luck^2), by which the log-odds shrink. G is their gain in log-likelihood over a coin.

    The best of N fits to pure noise gains about ln N, so a gain no larger than that proves little.
    """
    log_loss = classes.weight @ np.logaddexp(0, np.where(classes.is_fault, -log_odds, log_odds))
    gain = max(classes.effective_rows * (log(2) - float(log_loss)), 1e-6)
    return max(gain**2 / (gain**2 + luck**2), _LEAST_TRUST)
