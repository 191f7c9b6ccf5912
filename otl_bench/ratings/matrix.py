"""Rating matrices. Inside the package they are dense arrays of users × items, with NaN for a missing rating."""

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, MatrixLike
from otl_bench.limits import MAX_VALUE

MAX_RATING_CELLS = 2**25  # users × items


def convert_to_ratings(X: MatrixLike, name: str) -> Array:
    """Validate the argument `name`. A sparse matrix's stored entries are its ratings, explicit zeros included."""
    matrix = sp.coo_array(X, dtype=float) if sp.issparse(X) else np.array(X, dtype=float)
    if matrix.ndim != 2:
        raise ValueError(f"{name} must be a matrix of users × items, but has the shape {matrix.shape}")
    check_rating_size(*matrix.shape)
    if isinstance(matrix, np.ndarray):
        ratings = matrix
        if (ratings == 0).any() and not np.isnan(ratings).any():
            raise ValueError(
                f"{name} is dense and has zeros but no NaN, so 0 may or may not be a rating; "
                "mark missing ratings with NaN, or pass a sparse matrix"
            )
    else:
        ratings = np.full(matrix.shape, np.nan)
        ratings[matrix.row, matrix.col] = matrix.data
        if len(np.unique(np.ravel_multi_index(matrix.coords, matrix.shape))) < matrix.nnz:
            raise ValueError(f"{name} has more than one rating for the same user and item")
    if (np.abs(ratings) > MAX_VALUE).any():
        raise ValueError(f"{name} contains infinity or a rating beyond {MAX_VALUE:g}")
    return ratings


def check_rating_size(n_users: int, n_items: int) -> None:
    if n_users * n_items > MAX_RATING_CELLS:
        raise ValueError(f"{n_users:,} users × {n_items:,} items exceed the limit of {MAX_RATING_CELLS:,} cells")


def find_entries(ratings: Array) -> tuple[Array, Array, Array]:
    """Return the user index, item index and value of each observed rating, in row-major order."""
    users, items = np.divmod(np.flatnonzero(~np.isnan(ratings)), ratings.shape[1])
    return users, items, ratings[users, items]


def compute_user_means(ratings: Array) -> Array:
    """Return a column of each user's mean rating. A user without ratings gets the global mean."""
    users, _, values = find_entries(ratings)
    counts = np.bincount(users, minlength=len(ratings))
    sums = np.bincount(users, values, len(ratings))
    return np.where(counts > 0, sums / np.maximum(counts, 1), values.mean())[:, None]


def fill_missing(ratings: Array, replacements: Array) -> Array:
    return np.where(np.isnan(ratings), replacements, ratings)
