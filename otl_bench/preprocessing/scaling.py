"""Scaling of rows and of columns."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.gaussian import compute_squared_norms
from otl_bench._numeric.rows import (
    NUMERIC,
    UNSCALED,
    Array,
    Matrix,
    MatrixLike,
    convert_to_dense,
    convert_to_dense_within_limit,
)
from otl_bench.preprocessing.base import Step


def divide_rows(X: Matrix, divisors: Array) -> Matrix:
    """Divide each row by its divisor. A divisor of 0 leaves the row unchanged."""
    divisors = np.where(divisors == 0, 1, divisors)
    if isinstance(X, np.ndarray):
        return X / divisors[:, None]
    return sp.csr_array((X.data / np.repeat(divisors, np.diff(X.indptr)), X.indices.copy(), X.indptr.copy()), X.shape)


def normalize_rows(X: Matrix) -> Matrix:
    return divide_rows(X, np.sqrt(compute_squared_norms(X)))


class UnitRows(Step):
    """Scale each row to unit Euclidean norm.

    An all-zero row is unchanged. The step has no parameters.

    Examples
    --------
    >>> UnitRows().fit_transform([[3, 4], [0, 0]])
    array([[0.6, 0.8],
           [0. , 0. ]])
    """

    config_name: ClassVar[str] = "unit"
    requires_fit: ClassVar[bool] = False

    def _transform_matrix(self, X: Matrix) -> Matrix:
        return normalize_rows(X)


class RowMinMax(Step):
    """Scale each row to the range from 0 to 1.

    A row x becomes (x − min x)/(max x − min x), with its zeros included. Sparse input with a negative value becomes
    dense. The step has no parameters.

    Examples
    --------
    >>> RowMinMax().fit_transform([[-1, 0, 3], [2, 2, 2]])
    array([[0.  , 0.25, 1.  ],
           [0.  , 0.  , 0.  ]])
    """

    config_name: ClassVar[str] = "minmax"
    requires_fit: ClassVar[bool] = False

    def _transform_matrix(self, X: Matrix) -> Matrix:
        minima = convert_to_dense(X.min(axis=1)).ravel()
        maxima = convert_to_dense(X.max(axis=1)).ravel()
        if minima.any():
            X = convert_to_dense_within_limit(X, self.config_name) - minima[:, None]
        return divide_rows(X, maxima - minima)


class Standardize(Step):
    """Scale each column to mean 0 and standard deviation 1.

    A column's statistics come from the sources that have it. The output is dense. The step has no parameters.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
    scale_ : ndarray of shape (n_features,)
        The standard deviations, with 1 for a constant column.

    Examples
    --------
    >>> Standardize().fit([[1, 5], [3, 5]]).transform([[4, 6]])
    array([[2., 1.]])
    """

    config_name: ClassVar[str] = "standardize"

    def transform_feature_types(self, input_types: Array | None) -> Array:
        return np.where(input_types == UNSCALED, UNSCALED, np.full(self.n_features_in_, NUMERIC)).astype(np.int8)

    def _fit_matrix(self, X: Matrix, y: MatrixLike | None, samples_per_feature: Array) -> None:
        values = convert_to_dense_within_limit(X, self.config_name)
        counts = np.maximum(samples_per_feature, 1)
        self.mean_ = values.sum(axis=0) / counts
        squared_deviations = (values - self.mean_) ** 2
        summed_counts = len(values)
        if (samples_per_feature < len(values)).any():
            # Absent entries are stored as 0. Adding their squares and subtracting them again would cancel the variance.
            is_summed = (values != 0) | (samples_per_feature == len(values))
            squared_deviations *= is_summed
            summed_counts = is_summed.sum(axis=0)
        sums_of_squares = squared_deviations.sum(axis=0) + (samples_per_feature - summed_counts) * self.mean_**2
        std = np.sqrt(sums_of_squares.clip(min=0) / counts)
        rounding_error = counts * np.finfo(float).eps * np.abs(self.mean_)
        self.scale_ = np.where(std > rounding_error, std, 1.0)

    def _transform_matrix(self, X: Matrix) -> Matrix:
        return (convert_to_dense_within_limit(X, self.config_name) - self.mean_) / self.scale_
