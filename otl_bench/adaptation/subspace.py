"""Projections that are fitted on the sources and on unlabelled target rows together.

High-dimensional rows are projected through their kernel with the fitted rows, so no dense matrix has a column or row
for each feature.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Protocol

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn import decomposition
from sklearn.utils.validation import check_is_fitted

from otl_bench._numeric.expansion import KernelExpansion, compute_linear_gram_matrix, subtract_origin
from otl_bench._numeric.gaussian import compute_gram_matrix, compute_median_distance, compute_squared_distances
from otl_bench._numeric.rows import Array, Matrix, MatrixLike, check_feature_count, convert_to_matrix, stack_rows
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import PositiveFloat, PositiveInt, require_integer
from otl_bench.adaptation.base import Adaptation, AdaptationMethod, SourceMatrix
from otl_bench.limits import MAX_BASIS


class _Projection(Protocol):
    def transform(self, X: Matrix) -> Array: ...


class SubspaceMethod(AdaptationMethod):
    """Base of the methods that project source and target rows into one low-dimensional space."""

    components: PositiveInt = 50

    def transform(self, X: MatrixLike) -> Array:
        """Project source or target rows."""
        check_is_fitted(self)
        matrix = convert_to_matrix(X)
        check_feature_count(matrix, self.n_features_in_, f"{type(self).__name__} was fitted on")
        return self.map_.transform(subtract_origin(matrix, self.origin_))

    def adapt_sources(self, sources: Sequence[SourceMatrix], X_target: Matrix) -> Adaptation:
        """Fit one projection on the pooled sources."""
        self.fit(stack_rows([source.X for source in sources]), X_target)
        return Adaptation(transform=self.transform)

    def _fit_matrices(self, source: Matrix, target: Matrix) -> None:
        self.map_ = self._fit_projection(source, target)

    def _fit_projection(self, source: Matrix, target: Matrix) -> _Projection:
        raise NotImplementedError


class PCA(SubspaceMethod):
    """Project onto the principal components of the source and target rows.

    Sparse rows are not centred, so their projection is the truncated SVD.

    Parameters
    ----------
    random_state : int or None, default=0
        The seed of the eigensolver.
    components : int, default=50
        The maximum number of output features (`n_components`).

    Examples
    --------
    >>> PCA(components=1).fit([[0, 1], [2, 1]], [[4, 1]]).transform([[5, 1]])
    array([[3.]])

    References
    ----------
    Pearson, "On lines and planes of closest fit to systems of points in space", Philosophical Magazine, 1901.
    """

    config_name: ClassVar[str] = "pca"

    def _fit_projection(self, source: Matrix, target: Matrix) -> _Projection:
        X = stack_rows([source, target])
        if isinstance(X, np.ndarray):
            return decomposition.PCA(min(self.components, *X.shape), random_state=self.random_state).fit(X)
        n_samples, n_features = X.shape
        used_columns = sp.csr_array(X.T)[np.unique(X.indices)]
        gram_operator = LinearOperator(
            (n_samples, n_samples), lambda vector: used_columns.T @ (used_columns @ vector), dtype=float
        )
        initial_vector = create_rng(self.random_state, "svd").uniform(-1, 1, n_samples)
        n_components = min(self.components, n_samples - 1, n_features)
        eigenvalues, eigenvectors = _sort_eigenpairs(*eigsh(gram_operator, n_components, v0=initial_vector, tol=1e-8))
        return KernelExpansion(X, eigenvectors / np.sqrt(eigenvalues))


class TCA(SubspaceMethod):
    """Transfer component analysis: a projection with a low MMD between domains.

    The components are the leading solutions of KHKw = λ(I + μKLK)w. Each has mean 0 and variance 1.

    Parameters
    ----------
    random_state : int or None, default=0
        The seed of the sample of kernel centres.
    components : int, default=50
        The maximum number of output features (`n_components`).
    mu : float, default=1000.0
        μ, the weight of the discrepancy between the domains.
    kernel : {"linear", "gaussian"}, default="linear"
    bandwidth : float, optional
        The standard deviation of the Gaussian kernel. By default, the median distance between rows.
    basis : int, default=1000
        The maximum number of kernel centres (`n_centers`) from the sources, and from the target.

    Examples
    --------
    The first feature separates the domains, so the component is the second.

    >>> method = TCA(components=1).fit([[-5, -1], [-5, 1]], [[5, -1], [5, 1]])
    >>> abs(method.transform([[5, 0], [5, 2]])).round(2)
    array([[0.],
           [2.]])

    References
    ----------
    Pan, Tsang, Kwok and Yang, "Domain adaptation via transfer component analysis", IEEE TNN, 2011.
    """

    config_name: ClassVar[str] = "tca"
    mu: PositiveFloat = 1000.0
    kernel: Literal["linear", "gaussian"] = "linear"
    bandwidth: PositiveFloat | None = None
    basis: Annotated[int, require_integer(3, MAX_BASIS)] = 1000

    def _fit_projection(self, source: Matrix, target: Matrix) -> _Projection:
        rng = create_rng(self.random_state, "basis")
        samples = [X[np.sort(rng.permutation(X.shape[0])[: self.basis])] for X in (source, target)]
        sizes = [sample.shape[0] for sample in samples]
        X = stack_rows(samples)
        if self.kernel == "gaussian":
            bandwidth = self.bandwidth or compute_median_distance(compute_squared_distances(X[::4], X[::4]))
            K = compute_gram_matrix(X, bandwidth)
        else:
            bandwidth = None
            K = compute_linear_gram_matrix(X)
        # KLK is d·dᵀ for the difference d of the mean embeddings, so (I + μKLK)^(-1/2) is I − shrinkage·d·dᵀ.
        difference = K @ np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)
        root = np.sqrt(1 + self.mu * (difference @ difference))
        shrinkage = self.mu / (root * (1 + root))
        centered = K - K.mean(axis=0)
        whitened = centered - shrinkage * np.outer(centered @ difference, difference)
        index_range = [max(len(K) - self.components, 0), len(K) - 1]
        eigenpairs = scipy.linalg.eigh(whitened.T @ whitened, subset_by_index=index_range)
        eigenvalues, eigenvectors = _sort_eigenpairs(*eigenpairs)
        coefficients = eigenvectors - shrinkage * np.outer(difference, difference @ eigenvectors)
        coefficients *= np.sqrt(len(K) / eigenvalues)
        return KernelExpansion(X, coefficients, bandwidth=bandwidth, intercept=K.mean(axis=0) @ coefficients)


def _sort_eigenpairs(eigenvalues: Array, eigenvectors: Array) -> tuple[Array, Array]:
    """Sort by descending eigenvalue, drop those at the level of rounding error, and fix each eigenvector's sign."""
    order = [index for index in np.argsort(-eigenvalues) if eigenvalues[index] > 1e-12 * eigenvalues.max()]
    if not order:
        raise ValueError("X_source and X_target have zero variance in every feature, so they have no components")
    eigenvectors = eigenvectors[:, order]
    signs = np.sign(eigenvectors[abs(eigenvectors).argmax(axis=0), np.arange(len(order))])
    return eigenvalues[order], eigenvectors * signs
