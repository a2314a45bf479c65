"""Fitted classifiers as class probabilities, and as a detector's score."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.kernel_machine import PairwiseVote
from faultbench.models.exported.neighbours import Neighbours
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import ProjectedTrees, Trees
from faultbench.models.one_class.scorers import OneClassScorer
from faultbench.models.two_class.scorers import Blend

_SHARPNESS = 10.0  # turns distances in squared radii into log odds; it changes no ranking
LEAST_PROBABILITY = 1e-6  # so that a unanimous vote has finite log-odds


@dataclass(frozen=True)
class Spheres:
    """One SVDD for each class. A row belongs to the nearest centre, measured in that sphere's radii."""

    scorers: tuple[OneClassScorer, ...]
    squared_radii: Floats
    type: Literal["spheres"] = "spheres"

    def predict(self, rows: Floats) -> Floats:
        distances = np.column_stack([scorer.score(rows) for scorer in self.scorers])
        return -_SHARPNESS * distances / np.maximum(self.squared_radii, 1e-9)


Predictor = Trees | ProjectedTrees | Neighbours | Gaussians | PairwiseVote | Network | Spheres


@dataclass(frozen=True)
class ProbabilityModel:
    """A fitted classifier behind its standardisation."""

    mean: Floats
    scale: Floats
    learner: Predictor
    present: Ints  # the classes that it was shown
    classes: int

    def probabilities(self, features: Floats) -> Floats:
        """Rows x classes: the softmax of the learner's logits, unless it gives probabilities itself."""
        outputs = self._outputs(features)
        if not self._gives_probabilities:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        probabilities = np.zeros((len(features), self.classes))
        probabilities[:, self.present] = outputs
        return probabilities

    def logits(self, features: Floats) -> Floats:
        """Rows x the classes present: log probabilities, up to a constant in each row."""
        outputs = self._outputs(features)
        return np.log(outputs + LEAST_PROBABILITY) if self._gives_probabilities else outputs

    def _outputs(self, features: Floats) -> Floats:
        outputs = self.learner.predict((features - self.mean) / self.scale)
        # Two classes may share one logit.
        return (
            np.hstack([np.zeros(outputs.shape), outputs]) if outputs.shape[1] < len(self.present) else outputs
        )

    @property
    def _gives_probabilities(self) -> bool:
        learner = self.learner
        return isinstance(learner, Neighbours | ProjectedTrees) or (
            isinstance(learner, Trees) and learner.single_precision
        )


@dataclass(frozen=True)
class LogOdds:
    """ln(P(fault) / P(normal)), by a classifier of those two classes."""

    model: ProbabilityModel
    type: Literal["log_odds"] = "log_odds"

    def score(self, rows: Floats) -> Floats:
        logits = self.model.logits(rows)
        return logits[:, -1] - logits[:, 0]


Scorer = OneClassScorer | LogOdds | Blend  # gives each row a score, for which higher is worse
