"""k nearest neighbours in a sliding window."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.gaussian import compute_squared_distances
from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.primitives import UNLABELED, mark_labeled
from otl_bench._numeric.rows import Array, Matrix, Rows, stack_rows
from otl_bench._utils.parameters import PositiveInt, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, convert_weights_to_logits
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode

_BLOCK_ROWS = 256
_NO_NEIGHBOR = -1
_TIE_BREAKER = 2.0**-30  # added to the nearest neighbour's vote, and halved for each further one
_ROUNDED_BITS = 29  # of a distance's 52 mantissa bits, so that rounding errors do not decide between equal distances


class _WindowExpert:
    accepts_unlabeled = True

    def __init__(self, n_neighbors: int, window_size: int, n_classes: int) -> None:
        self.n_neighbors = min(n_neighbors, window_size)
        self.window_size = window_size
        self.n_classes = n_classes
        self.window: Matrix | None = None  # the oldest row first
        self.window_labels = np.empty(0, np.intp)

    def run(self, rows: Rows, labels: Array) -> Array:
        if not len(labels):
            labels = np.full(len(rows), UNLABELED)
        blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(rows), _BLOCK_ROWS)]
        return np.concatenate([self._process_block(rows[block].copy_matrix(), labels[block]) for block in blocks])

    def _process_block(self, X: Matrix, labels: Array) -> Array:
        is_labeled = mark_labeled(labels)
        n_available = len(self.window_labels) + np.cumsum(is_labeled) - is_labeled
        if is_labeled.any():
            self.append_rows(X[is_labeled], labels[is_labeled])
        neighbors = np.full((len(labels), self.n_neighbors), _NO_NEIGHBOR)
        if self.window is not None:
            distance_bits = compute_squared_distances(X, self.window).view(np.int64)
            _find_neighbors(distance_bits, n_available, self.window_size, neighbors)
        scores = self._combine_labels(np.append(self.window_labels, 0)[neighbors], neighbors != _NO_NEIGHBOR)
        if self.window is not None and len(self.window_labels) > self.window_size:
            self.window = self.window[-self.window_size :]
            self.window_labels = self.window_labels[-self.window_size :]
        return scores

    def _combine_labels(self, labels: Array, is_found: Array) -> Array:
        """Each row of `labels` starts with that of the nearest neighbour."""
        if not self.n_classes:
            counts = is_found.sum(axis=1, keepdims=True)
            return labels.sum(axis=1, keepdims=True) / np.where(counts, counts, np.nan)
        weights = is_found * (1 + _TIE_BREAKER * 0.5 ** np.arange(self.n_neighbors))
        cells = labels + self.n_classes * np.arange(len(labels))[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(labels) * self.n_classes)
        return convert_weights_to_logits(votes.reshape(len(labels), -1) + 1 / self.n_classes)

    def append_rows(self, X: Matrix, labels: Array) -> None:
        self.window = X if self.window is None else stack_rows([self.window, X])
        self.window_labels = np.concatenate([self.window_labels, labels])


class _KNN(OnlineLearner):
    source_mode: ClassVar[SourceMode] = "pretrain"
    parameters_per_feature: ClassVar[int] = 0
    n_neighbors: PositiveInt = 5
    window_size: PositiveInt = 1000
    shuffle: bool = True
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        expert = _WindowExpert(int(self.n_neighbors), int(self.window_size), self.n_classes_)
        if sources:
            rows, labels = sources.pooled.resample_rows(self.shuffle, self.random_state)
            expert.append_rows(rows[-self.window_size :].copy_matrix(), labels[-self.window_size :])
        return expert


class KNN(_KNN, OnlineClassifier):
    """k nearest neighbours among the most recent labelled rows.

    The distance is Euclidean, so scale the features first. Of equally distant rows, the more recent is nearer.
    A tied vote goes to the class with the nearest neighbour.
    The probabilities are the vote shares, with one extra vote split evenly over the classes.
    `fit` fills the window with source rows, which the target rows then displace.

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of neighbours that vote.
    window_size : int, default=1000
        The number of labelled rows in the sliding window.
    shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> KNN(n_neighbors=1).prequential([[0], [10], [1], [9]], [-1, 1, -1, 1])
    array([ 1, -1, -1,  1])

    References
    ----------
    scikit-learn's `KNeighborsClassifier`, fitted on the window, counts the same votes.
    """

    config_name: ClassVar[str] = "KNN"
    scores_are_logits: ClassVar[bool] = True


class KNNRegressor(_KNN, OnlineRegressor):
    """The mean label of the k nearest neighbours among the most recent rows.

    Parameters
    ----------
    n_neighbors, window_size, shuffle, random_state
        As in `KNN`.

    Examples
    --------
    >>> KNNRegressor(n_neighbors=2).prequential([[0], [10], [1], [9]], [4, 8, 2, 6])
    array([0., 4., 6., 5.])

    References
    ----------
    scikit-learn's `KNeighborsRegressor`, fitted on the window, gives the same means.
    """

    config_name: ClassVar[str] = "KNN"


@compile_kernel
def _find_neighbors(distance_bits: Array, n_available: Array, window_size: int, neighbors: Array) -> None:
    """Row t chooses among the last `window_size` of the first n_available[t] candidates.

    The bits of non-negative floats sort as the floats do.
    """
    n_neighbors = neighbors.shape[1]
    nearest_keys = np.empty(n_neighbors, np.int64)
    for t in range(len(neighbors)):
        n_found = 0
        oldest = n_available[t] - window_size if n_available[t] > window_size else 0
        for candidate in range(n_available[t] - 1, oldest - 1, -1):
            key = (distance_bits[t, np.uintp(candidate)] + (1 << (_ROUNDED_BITS - 1))) >> _ROUNDED_BITS
            if n_found < n_neighbors:
                n_found += 1
            elif key >= nearest_keys[n_neighbors - 1]:
                continue
            rank = n_found - 1
            while rank > 0 and nearest_keys[rank - 1] > key:
                nearest_keys[rank] = nearest_keys[rank - 1]
                neighbors[t, rank] = neighbors[t, rank - 1]
                rank -= 1
            nearest_keys[rank] = key
            neighbors[t, rank] = candidate
