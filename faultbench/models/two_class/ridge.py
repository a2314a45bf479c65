"""A class-balanced kernel ridge on landmark rows, calibrated on its out-of-fold scores."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, even_sample, sample_rows
from faultbench.models.two_class.loops import LANES, brier, platt, ridge_in_folds
from faultbench.models.two_class.scorers import MaternExpansion

# Heuristics, tried on 30 real tables of 6 to 590 variables.
_LANDMARKS = 127  # with the target's column, a whole number of vector registers
_WIDTHS = (2.4, 0.75)  # in units of the square root of the rows' total variance
_PENALTIES = (1.5, 0.2, 0.03)  # in units of one row's weight
_TEMPERATURE = 0.3  # fits whose summed Brier scores differ by this much get shares in the ratio e : 1
_SPHERE_LANDMARKS, _SPHERE_WIDTH = 32, 4.0
_LEAST_VARIANCE = 0.05  # added to the covariance before whitening, so that rounding is not magnified


class Calibrated(NamedTuple):
    """log-odds = slope score + intercept."""

    slope: float
    intercept: float
    loss: float  # the class-balanced Brier score, out of fold


class Classes:
    """The labels of the training rows, put in the order of their folds. Each class weighs a half."""

    def __init__(self, is_fault: Bools, fold_of: Ints) -> None:
        folds = int(fold_of.max()) + 1
        fold_of = fold_of * min(folds, LANES - 1) // folds  # more folds than lanes are merged
        self.order = np.argsort(fold_of, kind="stable")
        self.is_fault, self.fold_of = is_fault[self.order], fold_of[self.order]
        self.edges = np.concatenate([[0], np.bincount(fold_of).cumsum()])
        peers = np.where(self.is_fault, is_fault.sum(), (~is_fault).sum())
        self.weight = (0.5 / peers).astype(np.float32)
        self.effective_rows = float(1 / (self.weight @ self.weight))  # Kish's
        self.target = self.is_fault.astype(np.float32)
        # After Platt (1999): n rows prove a probability of (n + 1) / (n + 2), and no more.
        self.softened = ((self.target * self.effective_rows + 1) / (self.effective_rows + 2)).astype(
            np.float32
        )

    def calibrate(self, scores: np.ndarray) -> Calibrated:
        scores = scores.astype(np.float32, copy=False)
        slope, intercept = platt(scores, self.softened, self.weight)
        return Calibrated(slope, intercept, brier(scores, slope, intercept, self.target, self.weight))

    def shares(self, losses: list[float], temperature: float = _TEMPERATURE) -> Floats:
        """Weights for averaging fits: equal when the rows cannot tell them apart, else on the better one."""
        odds = np.exp((min(losses) - np.array(losses)) * self.effective_rows / temperature)
        return np.asarray(odds / odds.sum())


class Member(NamedTuple):
    expansion: MaternExpansion  # gives log-odds
    out_of_fold: Floats  # each training row's log-odds
    loss: float


def fit_ridge(features: Floats, classes: Classes, metric: Floats | None = None) -> Member:
    """At the best width, the average over the penalties. `features` is rows x features, in fold order."""
    metric = np.ones(features.shape[1]) if metric is None else metric
    points = features * metric if metric.ndim == 1 else features @ metric
    spread = float(np.sqrt(points.var(axis=0).sum())) or 1.0
    singles, landmarks = np.ascontiguousarray(points, np.float32), sample_rows(classes.is_fault, _LANDMARKS)

    def at(width: float) -> Member:
        scores, weights, offsets, losses = [], [], [], []
        for penalty in _PENALTIES:
            predicted, solution, means = ridge_in_folds(
                singles,
                classes.target,
                classes.weight,
                classes.edges,
                landmarks,
                width,
                penalty / classes.effective_rows,
            )
            slope, intercept, loss = classes.calibrate(predicted)
            scores.append(slope * predicted + intercept)
            weights.append(slope * solution.astype(float))
            offsets.append(intercept - weights[-1] @ means)
            losses.append(loss)
        shares = classes.shares(losses)
        expansion = MaternExpansion(
            metric / width, points[landmarks] / width, shares @ weights, float(shares @ offsets)
        )
        return Member(expansion, shares @ scores, float(shares @ losses))

    return min((at(width * spread) for width in _WIDTHS), key=lambda ridge: ridge.loss)


def fit_sphere(features: Floats, classes: Classes) -> Member:
    """SVDD at its least C: the distance to the normal rows' mean in the kernel's space.

    It takes only a slope and an intercept from the faults, so it can win where they are few, or on all sides.
    """
    normal = features[~classes.is_fault]
    spread = normal.std(axis=0) + 0.1
    metric = 1 / (spread * _SPHERE_WIDTH * np.sqrt(len(spread)))
    landmarks = normal[even_sample(len(normal), _SPHERE_LANDMARKS)]
    landmarks = (landmarks + normal.mean(axis=0) - landmarks.mean(axis=0)) * metric
    sphere = MaternExpansion(metric, landmarks, np.full(len(landmarks), -1 / len(landmarks)), 1.0)
    distances = sphere.predict(features)
    slope, intercept, loss = classes.calibrate(distances)
    return Member(
        replace(sphere.times(slope), intercept=slope + intercept), slope * distances + intercept, loss
    )


def relevance(ridge: Member, features: Floats, classes: Classes) -> Floats:
    """A factor for each feature: the root mean square of the fit's slope along it.

    This is one step of a diagonal recursive feature machine (Radhakrishnan et al., Science 383, 2024).
    """
    expansion = ridge.expansion
    points = expansion.project(features)
    pull = np.exp(-expansion.distances(points)) * expansion.weights
    slopes = pull @ expansion.landmarks - pull.sum(axis=1)[:, None] * points
    sizes = np.sqrt(classes.weight @ slopes**2)
    return sizes / sizes.max() if sizes.any() else np.ones(len(sizes))


def whitening(features: Floats, classes: Classes) -> Floats:
    """The inverse root of the covariance within classes, in which a small difference of twins is large."""
    centred = features.copy()
    for members in (classes.is_fault, ~classes.is_fault):
        centred[members] -= features[members].mean(axis=0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return np.asarray(directions / np.sqrt(np.abs(variances) + _LEAST_VARIANCE))
