"""Synthetic concepts. Each draws rows, and gives each a score: its true label, or a number with that label's sign.

A row's position tells which concept holds: 0 for the first, 1 for the second, and a fraction on the way between two.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.special import softmax

from otl_bench._numeric.rows import Array

_SEA_THRESHOLDS = (8, 9, 7, 9.5)
_CLUSTER_COUNT = 8
_CLUSTER_RADIUS = 2.5  # the typical distance of a centre from the origin, in standard deviations of a cluster


class Concepts(Protocol):
    def draw_rows(self, positions: Array, rng: np.random.RandomState) -> tuple[Array, Array]:
        """Return a row and its score for each position."""


class _RotatingVectors:
    """Unit vectors, each of which turns by `drift_size` right angles in a random direction at each drift."""

    def __init__(self, shape: tuple[int, int], count: int, drift_size: float, rng: np.random.RandomState) -> None:
        self.angle = drift_size * math.pi / 2
        self.starts, self.normals = np.empty((2, count, *shape))
        vectors = rng.normal(size=shape)
        for index in range(count):
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            normals = rng.normal(size=shape)
            normals -= vectors * np.vecdot(normals, vectors)[:, None]
            self.starts[index], self.normals[index] = vectors, normals / np.linalg.norm(normals, axis=1, keepdims=True)
            vectors = math.cos(self.angle) * vectors + math.sin(self.angle) * self.normals[index]

    def get_vectors(self, positions: Array, numbers: Array | int) -> Array:
        """Return the vector with each of `numbers` at each of `positions`."""
        indices = positions.astype(int)
        angles = self.angle * (positions - indices)[:, None]
        return np.cos(angles) * self.starts[indices, numbers] + np.sin(angles) * self.normals[indices, numbers]


class Hyperplane:
    """Standard normal rows, scored by their distance from a rotating hyperplane (Hulten et al., KDD 2001)."""

    def __init__(self, n_features: int, count: int, drift_size: float, rng: np.random.RandomState) -> None:
        self.n_features = n_features
        self.weights = _RotatingVectors((1, n_features), count, drift_size, rng)

    def draw_rows(self, positions: Array, rng: np.random.RandomState) -> tuple[Array, Array]:
        X = rng.normal(size=(len(positions), self.n_features))
        return X, np.vecdot(X, self.weights.get_vectors(positions, 0))


class Sea:
    """Uniform rows in [0, 10], scored by a threshold minus their first two values (Street and Kim, KDD 2001)."""

    def __init__(self, n_features: int, count: int, drift_size: float, _: np.random.RandomState) -> None:
        self.n_features = n_features
        self.thresholds = _SEA_THRESHOLDS[0] + drift_size * (np.resize(_SEA_THRESHOLDS, count) - _SEA_THRESHOLDS[0])

    def draw_rows(self, positions: Array, rng: np.random.RandomState) -> tuple[Array, Array]:
        X = rng.uniform(0, 10, (len(positions), self.n_features))
        return X, np.interp(positions, range(len(self.thresholds)), self.thresholds) - X[:, 0] - X[:, 1]


class Clusters:
    """Rows from moving Gaussian clusters, half of which have the value 1 and half −1. The score is its expectation."""

    def __init__(self, n_features: int, count: int, drift_size: float, rng: np.random.RandomState) -> None:
        self.n_features = n_features
        self.directions = _RotatingVectors((_CLUSTER_COUNT, n_features), count, drift_size, rng)

    def draw_rows(self, positions: Array, rng: np.random.RandomState) -> tuple[Array, Array]:
        centers = self.directions.get_vectors(positions, rng.randint(_CLUSTER_COUNT, size=len(positions)))
        X = _CLUSTER_RADIUS * centers + rng.normal(size=centers.shape)
        products = [np.vecdot(X, self.directions.get_vectors(positions, number)) for number in range(_CLUSTER_COUNT)]
        return X, (-1.0) ** np.arange(_CLUSTER_COUNT) @ softmax(_CLUSTER_RADIUS * np.array(products), axis=0)


class SimilarConcept:
    """A source's concept. Its score has the correlation `similarity` with that of the first of `concepts`.

    The rest of its variance is a random linear function of the row. `X` and `scores` are a sample of that first one.
    """

    def __init__(
        self, concepts: Concepts, similarity: float, X: Array, scores: Array, rng: np.random.RandomState
    ) -> None:
        self.concepts, self.similarity = concepts, similarity
        self.weights = rng.normal(size=X.shape[1])
        self.trend = np.polyfit(scores, X @ self.weights, 1)
        self.scale = math.sqrt(1 - similarity**2) * scores.std() / self._compute_residuals(X, scores).std()

    def draw_rows(self, positions: Array, rng: np.random.RandomState) -> tuple[Array, Array]:
        X, scores = self.concepts.draw_rows(positions, rng)
        return X, self.similarity * scores + self.scale * self._compute_residuals(X, scores)

    def _compute_residuals(self, X: Array, scores: Array) -> Array:
        return X @ self.weights - np.polyval(self.trend, scores)


GENERATORS: dict[str, Callable[..., Concepts]] = {"hyperplane": Hyperplane, "sea": Sea, "clusters": Clusters}
