"""The rating predictors, on synthetic matrices of the published size and of ten times the users."""

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import bind_call, measure_time_ratio
from otl_bench.registry import get_components

_N_TRAINING_USERS = 300


def make_ratings(n_users, n_items, density):
    rng = np.random.default_rng(0)
    return sp.random_array(
        (n_users, n_items), density=density, rng=rng, data_sampler=lambda size: rng.integers(1, 6, size)
    )


def measure_rating_predictors():
    source = make_ratings(500, 500, 0.5)
    targets = {n_users: make_ratings(n_users, 1000, 0.03) for n_users in (500, 5000)}
    for name, spec in get_components("predictor").items():
        model = spec.load_class()().fit(source)
        small, large = (bind_call(model.predict, target, _N_TRAINING_USERS) for target in targets.values())
        yield measure_time_ratio(name, "5,000 × 1,000 ratings", "500 users", large, small)
