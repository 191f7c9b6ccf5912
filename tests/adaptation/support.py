"""Synthetic domains for which the right answer is known."""

import numpy as np

TIMESTAMP = 1.7e9


def make_shifted_gaussians(seed, shift=(0.7, 0.0), n_source=1000, n_target=500):
    """Return a source, a target, and the true density ratio at the source rows, up to a factor."""
    rng = np.random.RandomState(seed)
    source = rng.normal(size=(n_source, len(shift)))
    return source, rng.normal(size=(n_target, len(shift))) + shift, np.exp(source @ shift)


def label_by_parabola(X):
    """A linear model is misspecified: it fits well only near its training rows."""
    return append_column(X, 1.0), np.where(X[:, 1] > X[:, 0] ** 2 - 1, 1, -1)


def append_column(X, value):
    return np.column_stack([X, np.full(len(X), value)])
