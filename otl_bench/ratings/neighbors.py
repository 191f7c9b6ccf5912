"""User-based collaborative filtering with Pearson correlation."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench.ratings.matrix import compute_user_means

_BLOCK_SIZE = 256  # users whose similarities are in memory at a time
_ROUNDING_ERROR = 1e-12


class Profiles(NamedTuple):
    """Users' ratings, less each user's mean. A missing rating has deviation 0 and weight 0."""

    deviations: Array
    weights: Array

    def select_users(self, users: slice) -> Profiles:
        return Profiles(self.deviations[users], self.weights[users])


def center_ratings(ratings: Array) -> tuple[Array, Profiles]:
    """Return the users' means, as a column, and their profiles."""
    means = compute_user_means(ratings)
    deviations = ratings - means
    is_varying = np.abs(deviations) > _ROUNDING_ERROR * np.abs(means)  # false for NaN too
    return means, Profiles(np.where(is_varying, deviations, 0), (~np.isnan(ratings)).astype(float))


def compute_correlations(queries: Profiles, candidates: Profiles) -> Array:
    """Return the Pearson correlation of each pair over the items that both have, or 0 where it is undefined."""
    weighted = candidates.weights * candidates.deviations
    if queries.weights.all() and candidates.weights.all():
        squared_norms = np.outer((queries.deviations**2).sum(axis=1), (weighted**2).sum(axis=1))
    else:
        squared_norms = (queries.deviations**2 @ np.sign(candidates.weights).T) * (queries.weights @ (weighted**2).T)
    correlations = queries.deviations @ weighted.T / np.sqrt(np.where(squared_norms > 0, squared_norms, 1))
    return correlations.round(12)  # equal correlations must tie, whatever the order of summation


def average_neighbors(queries: Profiles, candidates: Profiles, values: Array, n_neighbors: int) -> Array:
    """Return, for each user and item, the correlation-weighted mean of `values` over the user's nearest candidates.

    The candidates are the first users of `queries`. A neighbour is another user with a positive correlation, and ties
    go to the earlier user. The result is NaN where no neighbour has the item.
    """
    n_users = len(queries.deviations)
    weighted_values = candidates.weights * values
    averages = np.full(queries.deviations.shape, np.nan)
    for start in range(0, n_users, _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        correlations = compute_correlations(queries.select_users(block), candidates).clip(min=0)
        np.fill_diagonal(correlations[:, start:], 0)
        neighbors = np.argsort(-correlations, axis=1, kind="stable")[:, :n_neighbors]
        similarities = np.take_along_axis(correlations, neighbors, axis=1)
        indptr = np.arange(len(neighbors) + 1) * neighbors.shape[1]
        graph = sp.csr_array((similarities.ravel(), neighbors.ravel(), indptr), correlations.shape)
        total_weights = graph @ candidates.weights
        np.divide(graph @ weighted_values, total_weights, out=averages[block], where=total_weights > 0)
    return averages
