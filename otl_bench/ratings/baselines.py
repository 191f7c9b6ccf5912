"""Rating predictors that use no source: the published baselines of CodeBook transfer, and a bias model."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import Fraction, PositiveFloat, PositiveInt, Seed
from otl_bench.ratings.base import RatingPredictor
from otl_bench.ratings.matrix import find_entries
from otl_bench.ratings.neighbors import Profiles, average_neighbors, center_ratings, compute_correlations

_MAX_CLUSTERING_ITERATIONS = 20
_MAX_BIAS_ITERATIONS = 1_000
_BIAS_TOLERANCE = 1e-6  # of the ratings' standard deviation


class PearsonNeighbors(RatingPredictor):
    """Predict from the nearest users by Pearson correlation (PCC).

    A prediction is the user's mean plus the correlation-weighted mean deviation of the neighbours who rated the item.

    Parameters
    ----------
    n_neighbors : int, default=20

    Examples
    --------
    >>> PearsonNeighbors().predict([[5, 1, 4, 2], [4, 2, np.nan, np.nan]])[1]
    array([4., 2., 4., 2.])

    References
    ----------
    Resnick, Iacovou, Suchak, Bergstrom and Riedl, "GroupLens", CSCW 1994.
    """

    config_name: ClassVar[str] = "PCC"
    n_neighbors: PositiveInt = 20

    def _predict_ratings(self, ratings: Array, n_training_users: int) -> Array:
        means, profiles = center_ratings(ratings)
        candidates = self._prepare_candidates(profiles.select_users(slice(n_training_users)))
        return means + np.nan_to_num(average_neighbors(profiles, candidates, candidates.deviations, self.n_neighbors))

    def _prepare_candidates(self, training: Profiles) -> Profiles:
        return training


class ClusterSmoothing(PearsonNeighbors):
    """Pearson neighbours after cluster-based smoothing (CBS).

    The training users are clustered by k-means under Pearson correlation. Each one's missing ratings are filled with
    its cluster's mean deviation. Every training user is a candidate neighbour: the published pre-selection of clusters,
    which saves time, is omitted.

    Parameters
    ----------
    n_neighbors : int, default=20
    n_clusters : int, default=20
    smoothed_weight : float, default=0.35
        λ, the weight of a filled rating. An observed one has 1 − λ.
    random_state : int or None, default=0
        The seed of the initial centroids.

    Examples
    --------
    >>> ClusterSmoothing().predict([[5, 1, 4, 2], [4, 2, np.nan, np.nan]], n_training_users=1)[1]
    array([4., 2., 4., 2.])

    References
    ----------
    Xue et al., "Scalable collaborative filtering using cluster-based smoothing", SIGIR 2005.
    """

    config_name: ClassVar[str] = "CBS"
    n_clusters: PositiveInt = 20
    smoothed_weight: Fraction = 0.35
    random_state: Seed = 0

    def _prepare_candidates(self, training: Profiles) -> Profiles:
        is_observed = training.weights > 0
        return Profiles(
            np.where(is_observed, training.deviations, self._compute_cluster_deviations(training)),
            np.where(is_observed, 1 - self.smoothed_weight, self.smoothed_weight),
        )

    def _compute_cluster_deviations(self, users: Profiles) -> Array:
        """Return each user's centroid: its cluster's mean deviation on each item, or 0 if no member rated the item."""
        seeds = create_rng(self.random_state, "centroids").permutation(len(users.weights))[: self.n_clusters]
        centroids = Profiles(users.deviations[seeds], users.weights[seeds])
        clusters = np.empty(0, np.intp)
        for _ in range(_MAX_CLUSTERING_ITERATIONS):
            previous_clusters = clusters
            clusters = compute_correlations(users, centroids).argmax(axis=1)
            if np.array_equal(clusters, previous_clusters):
                break
            membership = (np.arange(len(seeds))[:, None] == clusters).astype(float)
            counts = membership @ users.weights
            centroids = Profiles(membership @ users.deviations / np.maximum(counts, 1), np.sign(counts))
        return centroids.deviations[clusters]


class WeightedLowRank(RatingPredictor):
    """Unregularised weighted low-rank approximation (WLR).

    Expectation-maximisation alternates between filling the gaps from the approximation, which starts as the mean
    rating, and refitting the approximation by one step of subspace iteration.

    Parameters
    ----------
    rank : int, default=10
    n_iter : int, default=100
    random_state : int or None, default=0
        The seed of the initial subspace.

    Examples
    --------
    >>> WeightedLowRank(rank=1).predict([[1, 2], [2, np.nan], [2.5, 5]]).round(1)[1]
    array([2., 4.])

    References
    ----------
    Srebro and Jaakkola, "Weighted low-rank approximations", ICML 2003.
    """

    config_name: ClassVar[str] = "WLR"
    rank: PositiveInt = 10
    n_iter: PositiveInt = 100
    random_state: Seed = 0

    def _predict_ratings(self, ratings: Array, n_training_users: int) -> Array:
        n_users, n_items = ratings.shape
        users, items, values = find_entries(ratings)
        rank = min(self.rank, n_users, n_items)
        user_factors = np.zeros((n_users, rank))
        user_factors[:, 0] = values.mean()
        item_factors = create_rng(self.random_state, "factors").normal(size=(n_items, rank))
        item_factors[:, 0] = 1
        # The filled matrix is never formed: it is the approximation plus these residuals.
        residuals = sp.csr_array((values, items, np.searchsorted(users, np.arange(n_users + 1))), ratings.shape)
        for _ in range(self.n_iter):
            fitted = np.einsum("ij,ij->i", user_factors.take(users, axis=0), item_factors.take(items, axis=0))
            residuals.data = values - fitted
            basis = np.linalg.qr(user_factors @ (item_factors.T @ item_factors) + residuals @ item_factors).Q
            item_factors = item_factors @ (user_factors.T @ basis) + residuals.T @ basis
            user_factors = basis
        return user_factors @ item_factors.T


class UserItemBiases(RatingPredictor):
    """The mean rating plus a bias for the user and a bias for the item.

    The biases minimise the squared error on the observed ratings + penalty·Σ bias².

    Parameters
    ----------
    penalty : float, default=5.0
        The L2 penalty: the number of ratings at which a bias is shrunk by half.

    Examples
    --------
    >>> UserItemBiases(penalty=1e-9).predict([[1, 2, 4], [2, np.nan, 5]]).round(2)[1]
    array([2., 3., 5.])

    References
    ----------
    Koren, "Factor in the neighbors: scalable and accurate collaborative filtering", ACM TKDD, 2010.
    """

    config_name: ClassVar[str] = "Biases"
    penalty: PositiveFloat = 5.0

    def _predict_ratings(self, ratings: Array, n_training_users: int) -> Array:
        n_users, n_items = ratings.shape
        users, items, values = find_entries(ratings)
        deviations = values - values.mean()
        tolerance = _BIAS_TOLERANCE * values.std()
        user_divisors = np.bincount(users, minlength=n_users) + self.penalty
        item_divisors = np.bincount(items, minlength=n_items) + self.penalty
        item_biases = np.zeros(n_items)
        for _ in range(_MAX_BIAS_ITERATIONS):
            previous_biases = item_biases
            user_biases = np.bincount(users, deviations - item_biases[items], n_users) / user_divisors
            item_biases = np.bincount(items, deviations - user_biases[users], n_items) / item_divisors
            if np.abs(item_biases - previous_biases).max() <= tolerance:
                break
        return values.mean() + user_biases[:, None] + item_biases
