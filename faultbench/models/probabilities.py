"""Any fitted classifier as probabilities: a share for each class, which add up to 1."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.models.exported.gaussians import Gaussians
from faultbench.models.exported.kernel_machine import PairwiseVote
from faultbench.models.exported.neighbours import Neighbours
from faultbench.models.exported.network import Network
from faultbench.models.exported.trees import Trees
from faultbench.models.one_class.scorers import Scorer

_SHARPNESS = 10.0  # turns distances in squared radii into log odds; it changes no ranking


@dataclass(frozen=True)
class Spheres:
    """One SVDD for each class. A row belongs to the nearest centre, measured in that sphere's radii."""

    scorers: tuple[Scorer, ...]
    squared_radii: Floats
    type: Literal["spheres"] = "spheres"

    def predict(self, rows: Floats) -> Floats:
        distances = np.column_stack([scorer.score(rows) for scorer in self.scorers])
        return -_SHARPNESS * distances / np.maximum(self.squared_radii, 1e-9)


Learner = Trees | Neighbours | Gaussians | PairwiseVote | Network | Spheres


@dataclass(frozen=True)
class ProbabilityModel:
    mean: Floats
    scale: Floats
    learner: Learner
    present: Ints  # the classes that it was shown
    classes: int

    def probabilities(self, features: Floats) -> Floats:
        learner = self.learner
        outputs = learner.predict((features - self.mean) / self.scale)
        gives_shares = isinstance(learner, Neighbours) or (
            isinstance(learner, Trees) and learner.single_precision
        )
        if not gives_shares:
            if outputs.shape[1] < len(self.present):  # two classes share one logit
                outputs = np.hstack([np.zeros(outputs.shape), outputs])
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        probabilities = np.zeros((len(features), self.classes))
        probabilities[:, self.present] = outputs
        return probabilities
