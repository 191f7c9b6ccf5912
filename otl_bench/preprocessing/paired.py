"""Maps between unrelated feature spaces, fitted on unlabelled items that are observed in both."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from otl_bench._numeric.expansion import KernelExpansion, compute_linear_gram_matrix, find_origin, subtract_origin
from otl_bench._numeric.rows import (
    NUMERIC,
    Array,
    Matrix,
    MatrixLike,
    check_dense_size,
    check_feature_count,
    convert_to_dense,
    convert_to_dense_within_limit,
    convert_to_matrix,
    validate_matrix,
)
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.limits import MAX_BASIS
from otl_bench.preprocessing.base import Step


class _CenteredSVD:
    """One side's centred rows as U·diag(s)·Vᵀ. V is never formed, because it has a row for each feature."""

    def __init__(self, X: Matrix, ridge: float) -> None:
        n_samples, n_features = X.shape
        if min(X.shape) > MAX_BASIS:
            raise ValueError(
                f"the pairs have {n_samples:,} rows and {n_features:,} columns; one must be at most {MAX_BASIS:,}"
            )
        self.origin = find_origin(X)
        self.X = subtract_origin(X, self.origin)
        if n_features <= n_samples:
            values = convert_to_dense_within_limit(self.X, "a paired map")
            eigenvectors, singular_values, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
            eigenvalues = singular_values**2
        else:
            K = compute_linear_gram_matrix(self.X)
            eigenvalues, eigenvectors = np.linalg.eigh(K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean())
        is_significant = eigenvalues > 1e-10 * max(eigenvalues.max(), 0)
        if not is_significant.any():
            raise ValueError(f"one side of the pairs has zero variance in every column (n_samples={n_samples})")
        self.U = eigenvectors[:, is_significant] - eigenvectors[:, is_significant].mean(axis=0)
        self.eigenvalues = eigenvalues[is_significant]
        self.regularized_eigenvalues = self.eigenvalues + ridge * self.eigenvalues.mean()

    def create_map(self, coefficients: Array) -> KernelExpansion:
        """Return x ↦ (x − mean)·Xᵀ·coefficients."""
        intercept = self.X @ np.ravel(self.X.mean(axis=0)) @ coefficients
        return KernelExpansion(self.X, coefficients, intercept=intercept, origin=self.origin)


class PairedStep(Step):
    """Base of the steps that are fitted on pairs: `fit(X, y)` takes the source side as X and the target side as y.

    As in scikit-learn's cross decomposition, `transform` maps rows of X's kind. Both sides map to the same features.
    """

    preserves_columns: ClassVar[bool] = False
    requires_pairs: ClassVar[bool] = True
    ridge: PositiveFloat = 1.0

    def transform_source(self, X: MatrixLike) -> Matrix:
        """Map source rows to a matrix, whatever `set_output` says."""
        check_is_fitted(self)
        return self._transform_matrix(self._validate_matrix(X, reset=False))

    def transform_target(self, X: MatrixLike) -> Matrix:
        """Map target rows to a matrix."""
        check_is_fitted(self)
        matrix = _convert_target_side(X)
        check_feature_count(matrix, self.n_target_features_, f"the target side of {type(self).__name__} has")
        return self._transform_target_matrix(matrix)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        super().get_feature_names_out(input_features)  # validates input_features
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{index}" for index in range(self.n_features_out_)], dtype=object)

    def transform_feature_mask(self, mask: Array) -> Array:
        return np.full(self.n_features_out_, mask.any())

    def _fit_matrix(self, X: Matrix, y: MatrixLike | None, samples_per_feature: Array) -> None:
        name = type(self).__name__
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        target = _convert_target_side(y)
        if X.shape[0] != target.shape[0]:
            raise ValueError(f"{name}: the sides have {X.shape[0]} and {target.shape[0]} rows, so they are not pairs")
        self.n_target_features_ = target.shape[1]
        self.n_features_out_ = self._fit_pairs(X, target)

    def _fit_pairs(self, source: Matrix, target: Matrix) -> int:
        """Fit the maps, and return the number of output features."""
        raise NotImplementedError

    def _transform_target_matrix(self, X: Matrix) -> Matrix:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        return tags


def _convert_target_side(X: MatrixLike) -> Matrix:
    """A vector is a side with one feature."""
    if not sp.issparse(X) and (values := np.asarray(X)).ndim == 1:
        X = values[:, None]
    return convert_to_matrix(X)


class CCAMap(PairedStep):
    """Map both sides of unlabelled pairs into one space by regularised CCA.

    Canonical correlation analysis finds the directions in which the two sides are most correlated.

    Parameters
    ----------
    ridge : float, default=1.0
        The L2 penalty, relative to the mean variance of a side's principal components.
    components : int, default=20
        The number of output features (`n_components`), at most the rank of either side.

    Attributes
    ----------
    correlations_ : ndarray of shape (n_components,)
        The regularised canonical correlations, in descending order.

    Examples
    --------
    >>> step = CCAMap(ridge=1e-9).fit([[0], [1], [2]], [[0, 5], [2, 5], [4, 5]])
    >>> abs(step.transform_source([[2]])).round(2), abs(step.transform_target([[4, 5]])).round(2)
    (array([[1.22]]), array([[1.22]]))

    References
    ----------
    Hotelling, "Relations between two sets of variates", Biometrika, 1936.
    """

    config_name: ClassVar[str] = "cca"
    components: PositiveInt = 20

    def transform_feature_types(self, input_types: Array | None) -> Array:
        return np.full(self.n_features_out_, NUMERIC, np.int8)

    def _fit_pairs(self, source: Matrix, target: Matrix) -> int:
        sides = [_CenteredSVD(X, self.ridge) for X in (source, target)]
        left, right = (side.U * np.sqrt(side.eigenvalues / side.regularized_eigenvalues) for side in sides)
        left_rotation, correlations, right_rotation = np.linalg.svd(left.T @ right, full_matrices=False)
        self.correlations_ = correlations[: self.components]
        self.maps_ = []
        for side, rotation in zip(sides, (left_rotation, right_rotation.T), strict=True):
            whitening = side.U * np.sqrt(source.shape[0] / (side.eigenvalues * side.regularized_eigenvalues))
            self.maps_.append(side.create_map(whitening @ rotation[:, : self.components]))
        return len(self.correlations_)

    def _transform_matrix(self, X: Matrix) -> Matrix:
        return self.maps_[0].transform(X)

    def _transform_target_matrix(self, X: Matrix) -> Matrix:
        return self.maps_[1].transform(X)


class Translation(PairedStep):
    """Map source rows to the target's features by ridge regression on pairs.

    Target rows are unchanged. The output is sparse if the target side of the pairs is.

    Parameters
    ----------
    ridge : float, default=1.0
        The L2 penalty, relative to the mean variance of the source side's principal components.

    Examples
    --------
    >>> Translation(ridge=1e-9).fit([[0], [1], [2]], [[0, 5], [2, 5], [4, 5]]).transform([[3]]).round(2)
    array([[6., 5.]])

    References
    ----------
    Hoerl and Kennard, "Ridge regression: biased estimation for nonorthogonal problems", Technometrics, 1970.
    """

    config_name: ClassVar[str] = "translate"

    def transform_feature_types(self, input_types: Array | None) -> None:
        return None  # a regression's output is neither a count nor an indicator

    def _fit_pairs(self, source: Matrix, target: Matrix) -> int:
        side = _CenteredSVD(source, self.ridge)
        self.map_ = side.create_map(side.U / side.regularized_eigenvalues)
        self.is_sparse_ = not isinstance(target, np.ndarray)
        self.used_columns_ = np.arange(target.shape[1]) if isinstance(target, np.ndarray) else np.unique(target.indices)
        self.loadings_ = convert_to_dense(side.U.T @ target[:, self.used_columns_])
        self.mean_ = np.ravel(target.mean(axis=0))[self.used_columns_]
        return target.shape[1]

    def _transform_matrix(self, X: Matrix) -> Matrix:
        n_samples = X.shape[0]
        used_count = len(self.used_columns_)
        if self.is_sparse_:
            check_dense_size(n_samples, used_count, "translate (unlike cca)")
        values = self.map_.transform(X) @ self.loadings_ + self.mean_
        if not self.is_sparse_:
            return values
        indices = np.tile(self.used_columns_, n_samples)
        indptr = used_count * np.arange(n_samples + 1, dtype=np.int32)
        return validate_matrix(sp.csr_array((values.ravel(), indices, indptr), (n_samples, self.n_features_out_)))

    def _transform_target_matrix(self, X: Matrix) -> Matrix:
        return X
