"""The "Given N" protocol: each test user reveals N ratings, and the rest of theirs are held out."""

from typing import NamedTuple

import numpy as np

from otl_bench._numeric.rows import Array


class RatingSplit(NamedTuple):
    observed: Array  # the training users' ratings, then the test users' revealed ones
    is_held_out: Array  # a mask of the shape of `observed`
    held_out_ratings: Array  # in the order of that mask


def split_ratings(
    ratings: Array, n_training_users: int, n_test_users: int, n_given: int, rng: np.random.RandomState
) -> RatingSplit:
    """Take the first users for training and the last for testing.

    With equal seeds, the revealed ratings do not depend on `n_training_users`, and a larger `n_given` adds to them.
    """
    if n_training_users + n_test_users > len(ratings):
        raise ValueError(
            f"{n_training_users} training users and {n_test_users} test users exceed the {len(ratings)} users"
        )
    test_ratings = ratings[-n_test_users:]
    users, items = np.nonzero(~np.isnan(test_ratings))
    order = np.lexsort((rng.uniform(size=len(users)), users))
    held_out = order[np.arange(len(users)) - np.searchsorted(users, users) >= n_given]
    if not len(held_out):
        raise ValueError(f"no test user has more than {n_given} ratings, so none is left to predict")
    observed = np.vstack([ratings[:n_training_users], test_ratings])
    is_held_out = np.zeros(observed.shape, bool)
    is_held_out[n_training_users + users[held_out], items[held_out]] = True
    held_out_ratings = observed[is_held_out]
    observed[is_held_out] = np.nan
    return RatingSplit(observed, is_held_out, held_out_ratings)
