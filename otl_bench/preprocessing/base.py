"""The scikit-learn transformer interface that every preprocessing step shares."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from otl_bench._numeric.rows import Array, Matrix, MatrixLike, is_plain_matrix, validate_matrix
from otl_bench._utils.estimator import DataclassEstimator, TransformerMixin
from otl_bench._utils.parameters import validate_parameters


class Step(TransformerMixin, DataclassEstimator):
    """Base of the steps. The defaults describe a step whose output columns are its input columns.

    A step on matrices implements `_transform_matrix`, and `_fit_matrix` if it has fitted state. A step on DataFrames
    sets `accepts_tables`, and overrides `fit` and `transform`.
    """

    accepts_tables: ClassVar[bool] = False
    preserves_columns: ClassVar[bool] = True  # the output has the columns of the input
    requires_fit: ClassVar[bool] = True
    requires_pairs: ClassVar[bool] = False

    if TYPE_CHECKING:
        n_features_in_ = 0

    def fit(self, X: MatrixLike, y: MatrixLike | None = None, coverage: ArrayLike | None = None) -> Self:
        """Fit the step on the pooled source rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The source rows. A feature that a row's source lacks is 0.
        y : array-like of shape (n_samples,), optional
            Their labels.
        coverage : array-like of shape (n_features,), optional
            For each feature, the number of rows whose source has it. By default, all rows.
        """
        validate_parameters(self)
        matrix = self._validate_matrix(X, reset=True)
        n_samples, n_features = matrix.shape
        samples_per_feature = np.full(n_features, n_samples) if coverage is None else np.asarray(coverage)
        if samples_per_feature.shape != (n_features,):
            raise ValueError(
                f"{type(self).__name__}: coverage must have shape ({n_features},), not {samples_per_feature.shape}"
            )
        self._fit_matrix(matrix, y, samples_per_feature)
        return self

    def transform(self, X: MatrixLike) -> Matrix:
        """Transform each row, independently of the other rows."""
        check_is_fitted(self)
        return self._transform_matrix(self._validate_matrix(X, reset=False))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the output features."""
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def transform_feature_types(self, input_types: Array | None) -> Array | None:
        """Return the types of the output features, or None if they are undeclared."""
        return input_types

    def transform_feature_mask(self, mask: Array) -> Array:
        """Map a boolean mask of input features to the mask of the output features that derive from them."""
        return mask

    def _fit_matrix(self, X: Matrix, y: MatrixLike | None, samples_per_feature: Array) -> None:
        pass

    def _transform_matrix(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def _validate_matrix(self, X: Any, reset: bool) -> Matrix:
        # scikit-learn's validation takes longer than the transformation of a small matrix.
        if is_plain_matrix(X) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return validate_matrix(X)
        return validate_matrix(validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
