"""The rating matrices of the CodeBook experiments, as users × items with NaN for a missing rating."""

import numpy as np
import scipy.io
import scipy.sparse as sp

from otl_bench._numeric.rows import Array
from otl_bench._utils.hashing import create_rng
from otl_bench.datasets.rating_files import fetch_rating_file
from otl_bench.ratings.matrix import convert_to_ratings

type RatingTable = sp.csr_array  # users × items; each stored entry is a rating

EACHMOVIE_CREDIT = "EachMovie: DEC/Compaq; subset by P. Hao."
BOOK_CROSSING_CREDIT = "Book-Crossing: Ziegler et al., WWW 2005; a subset."
MOVIELENS_CREDIT = "MovieLens 100K: GroupLens Research, University of Minnesota."

_SOURCE_SIZE = 500  # users, and items
_MAX_BLOCK_ITERATIONS = 20


def load_eachmovie() -> Array:
    """Return the densest 500 × 500 block of the EachMovie subset."""
    return select_densest_block(_read_mat_ratings("eachmovie", "eachmovie"))


def load_book_crossing() -> Array:
    """Return the Book-Crossing subset of 500 users and 1,000 books. Its users are sorted by descending rating count."""
    return convert_to_ratings(_read_mat_ratings("book-crossing", "bx_sparse"), "Book-Crossing")


def load_movielens(seed: int = 0) -> Array:
    """Return 500 random users of MovieLens 100K who have more than 40 ratings, and their 1,000 most rated films."""
    users, items, ratings = np.loadtxt(fetch_rating_file("movielens"), int, usecols=(0, 1, 2), unpack=True)
    table = sp.csr_array((ratings, (users - 1, items - 1)))
    return sample_users(table, max_users=500, max_items=1000, min_ratings=41, rng=create_rng(seed, "users"))


def sample_users(
    table: RatingTable, max_users: int, max_items: int, min_ratings: int, rng: np.random.RandomState
) -> Array:
    """Return a random sample, in random order, of the users with `min_ratings`, on the items that they rate most."""
    users = rng.permutation(np.flatnonzero(np.diff(table.indptr) >= min_ratings))[:max_users]
    sample = table[users]
    return convert_to_ratings(sample[:, _find_most_rated(sample, max_items)], "the target")


def select_densest_block(table: RatingTable, size: int = _SOURCE_SIZE) -> Array:
    """Alternately select the most rated items and the most active users, until the block stops changing."""
    users = np.arange(table.shape[0])
    for _ in range(_MAX_BLOCK_ITERATIONS):
        previous_users = users
        items = _find_most_rated(table[users], size)
        users = _find_most_rated(sp.csr_array(table[:, items].T), size)
        if np.array_equal(users, previous_users):
            break
    return convert_to_ratings(table[users][:, items], "the source")


def _find_most_rated(table: RatingTable, max_count: int) -> Array:
    """Return the sorted indices of the columns with the most ratings, less those with none."""
    counts = np.bincount(table.indices, minlength=table.shape[1])
    return np.sort(np.argsort(-counts, kind="stable")[: min(max_count, np.count_nonzero(counts))])


def _read_mat_ratings(name: str, variable: str) -> RatingTable:
    """In these files, 0 is a missing rating."""
    table = sp.csr_array(scipy.io.loadmat(fetch_rating_file(name), spmatrix=False)[variable], dtype=float)
    table.eliminate_zeros()
    return table
