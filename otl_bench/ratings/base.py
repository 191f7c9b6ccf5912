"""The interface that CodeBook transfer and its baselines share."""

from typing import ClassVar, Self

import numpy as np

from otl_bench._numeric.rows import Array, MatrixLike
from otl_bench._utils.estimator import DataclassEstimator
from otl_bench._utils.parameters import validate_parameters
from otl_bench.ratings.matrix import convert_to_ratings, fill_missing


class RatingPredictor(DataclassEstimator):
    """Base of the rating predictors. A subclass implements `_predict_ratings`, and `fit` if it uses a source."""

    requires_fit: ClassVar[bool] = False  # whether it uses a source

    def fit(self, source_ratings: MatrixLike) -> Self:
        """A target-only predictor ignores the source."""
        return self

    def predict(self, target_ratings: MatrixLike, n_training_users: int | None = None) -> Array:
        """Complete the target's rating matrix.

        Parameters
        ----------
        target_ratings : sparse matrix or array-like of shape (n_users, n_items)
            A sparse matrix's stored entries are its ratings. In a dense one, NaN marks a missing rating.
        n_training_users : int, optional
            Take a user's neighbours from this many first rows. By default, from all other users.

        Returns
        -------
        ndarray of shape (n_users, n_items)
            The observed ratings, and predictions within their range for the missing ones.
        """
        validate_parameters(self)
        ratings = convert_to_ratings(target_ratings, "target_ratings")
        if np.isnan(ratings).all():
            raise ValueError("target_ratings has no rating")
        if n_training_users is None:
            n_training_users = len(ratings)
        elif not 1 <= n_training_users <= len(ratings):
            raise ValueError(f"n_training_users must be from 1 to {len(ratings)}, not {n_training_users!r}")
        predictions = self._predict_ratings(ratings, n_training_users)
        return fill_missing(ratings, predictions.clip(np.nanmin(ratings), np.nanmax(ratings)))

    def _predict_ratings(self, ratings: Array, n_training_users: int) -> Array:
        raise NotImplementedError
