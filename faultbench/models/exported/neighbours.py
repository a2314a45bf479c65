"""Nearest neighbours, each voting with the inverse of its distance."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from faultbench.arrays import Floats, Ints

_TOUCHING = 1e-6  # nearer than this, distances are rounding errors


@dataclass(frozen=True)
class Neighbours:
    rows: Floats
    classes: Ints  # from 0, without gaps
    count: int
    type: Literal["neighbours"] = "neighbours"

    def predict(self, rows: Floats) -> Floats:
        """Each class's share of the vote."""
        from sklearn.neighbors import NearestNeighbors  # it has nothing to fit, so nothing to store

        distances, nearest = NearestNeighbors(n_neighbors=self.count).fit(self.rows).kneighbors(rows)
        votes = np.zeros((len(rows), self.classes.max() + 1))
        np.add.at(
            votes,
            (np.arange(len(rows))[:, None], self.classes[nearest]),
            1 / np.maximum(distances, _TOUCHING),
        )
        return votes / votes.sum(axis=1, keepdims=True)
