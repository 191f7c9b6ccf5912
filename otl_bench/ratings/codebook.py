"""CodeBook transfer: cluster-level rating patterns of a dense source fill the gaps of a sparse target."""

import warnings
from typing import ClassVar, Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from otl_bench._numeric.rows import Array, MatrixLike
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import PositiveInt, Seed, validate_parameters
from otl_bench.ratings.base import RatingPredictor
from otl_bench.ratings.matrix import compute_user_means, convert_to_ratings, fill_missing, find_entries
from otl_bench.ratings.neighbors import average_neighbors, center_ratings

_PRIOR_COUNT = 1e-6  # assigns a user or item without ratings to the cluster nearest to the mean rating


class CodebookTransfer(RatingPredictor):
    """Predict ratings through a codebook of another domain's rating patterns (CBT).

    `fit` fills the source's gaps with each user's mean, and clusters its users and its items by k-means. The codebook
    holds the mean rating of each pair of clusters. `predict` assigns the target's users and items to those clusters in
    turns, minimising the squared error on the observed ratings. It fills the gaps from the codebook, and predicts the
    weighted mean rating of the nearest users, by Pearson correlation on the filled matrix. The domains need share no
    user or item, and the codebook is mapped linearly from the source's rating range to the target's.

    Parameters
    ----------
    n_user_clusters, n_item_clusters : int, default=50
        The maximum size of the codebook.
    n_neighbors : int, default=20
    max_iter : int, default=50
        The maximum number of turns. They stop earlier if no assignment changes.
    shuffle_codebook : bool, default=False
        Permute the codebook's entries. This control keeps the source's values and destroys its patterns.
    random_state : int or None, default=0
        The seed of k-means, the permutation and the initial assignment.

    Attributes
    ----------
    codebook_ : ndarray of shape (n_user_clusters, n_item_clusters)

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> model = CodebookTransfer(n_neighbors=1).fit([[5, 1], [1, 5]])
    >>> model.predict(csr_array([[5, 1, 5], [5, 1, 0], [1, 5, 1], [0, 5, 1]]))
    array([[5., 1., 5.],
           [5., 1., 5.],
           [1., 5., 1.],
           [1., 5., 1.]])

    References
    ----------
    Li, Yang and Xue, "Can movies and books collaborate? Cross-domain collaborative filtering for sparsity reduction",
    IJCAI 2009.
    """

    config_name: ClassVar[str] = "CBT"
    requires_fit: ClassVar[bool] = True
    n_user_clusters: PositiveInt = 50
    n_item_clusters: PositiveInt = 50
    n_neighbors: PositiveInt = 20
    max_iter: PositiveInt = 50
    shuffle_codebook: bool = False
    random_state: Seed = 0

    def fit(self, source_ratings: MatrixLike) -> Self:
        """Build the codebook from a users × items matrix, in the format that `predict` describes."""
        validate_parameters(self)
        ratings = convert_to_ratings(source_ratings, "source_ratings")
        distinct_ratings = np.unique(find_entries(ratings)[2])
        if len(distinct_ratings) < 2:
            raise ValueError(f"source_ratings must have at least 2 distinct ratings, not {distinct_ratings.tolist()}")
        self.rating_range_ = distinct_ratings[[0, -1]]
        filled = fill_missing(ratings, compute_user_means(ratings))
        rng = create_rng(self.random_state, "codebook")
        user_averaging = _cluster_rows(filled, self.n_user_clusters, rng)
        item_averaging = _cluster_rows(filled.T, self.n_item_clusters, rng)
        self.codebook_ = user_averaging @ filled @ item_averaging.T
        if self.shuffle_codebook:
            self.codebook_ = rng.permutation(self.codebook_.ravel()).reshape(self.codebook_.shape)
        return self

    def _predict_ratings(self, ratings: Array, n_training_users: int) -> Array:
        check_is_fitted(self)
        codebook = np.interp(self.codebook_, self.rating_range_, [np.nanmin(ratings), np.nanmax(ratings)])
        rng = create_rng(self.random_state, "assignment")
        user_clusters, item_clusters = assign_clusters(ratings, codebook, self.max_iter, rng)
        filled = fill_missing(ratings, codebook[user_clusters][:, item_clusters])
        _, profiles = center_ratings(filled)
        training = profiles.select_users(slice(n_training_users))
        return fill_missing(average_neighbors(profiles, training, filled[:n_training_users], self.n_neighbors), filled)


def assign_clusters(ratings: Array, codebook: Array, max_iter: int, rng: np.random.RandomState) -> tuple[Array, Array]:
    """Return the codebook row of each user and the codebook column of each item, by alternating minimisation."""
    n_users, n_items = ratings.shape
    users, items, values = find_entries(ratings)
    mean = values.mean()  # centring avoids cancellation in the expanded squared error
    values = values - mean
    codebook = codebook - mean
    item_clusters = rng.randint(int(codebook.shape[1]), size=int(n_items))
    for _ in range(max_iter):
        previous_clusters = item_clusters
        user_clusters = _find_best_rows(codebook, users, item_clusters[items], values, n_users)
        item_clusters = _find_best_rows(codebook.T, items, user_clusters[users], values, n_items)
        if np.array_equal(item_clusters, previous_clusters):
            break
    return user_clusters, item_clusters


def _find_best_rows(codebook: Array, owners: Array, columns: Array, values: Array, n_owners: int) -> Array:
    """Return for each owner (a user or an item) the row that minimises Σ (value − codebook[row, column])²."""
    n_columns = codebook.shape[1]
    cells = owners * n_columns + columns
    counts = np.bincount(cells, minlength=n_owners * n_columns).reshape(n_owners, n_columns) + _PRIOR_COUNT
    sums = np.bincount(cells, values, n_owners * n_columns).reshape(n_owners, n_columns)
    return (counts @ codebook.T**2 - 2 * sums @ codebook.T).argmin(axis=1)


def _cluster_rows(X: Array, n_clusters: int, rng: np.random.RandomState) -> Array:
    """Return the matrix of clusters × rows that averages the rows of each non-empty k-means cluster."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # duplicate rows give fewer clusters
        clusters = KMeans(min(n_clusters, len(X)), n_init=1, random_state=rng).fit_predict(X)
    membership = np.unique(clusters)[:, None] == clusters
    return membership / membership.sum(axis=1, keepdims=True)
