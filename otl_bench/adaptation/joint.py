"""Joint distribution adaptation (Long et al., ICCV 2013): a subspace in which the domains' class means are close."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from otl_bench._numeric.rows import Array

_MIN_VARIANCE_RATIO = 1e-10


def compute_class_sums(X: Array, labels: Array, n_classes: int) -> tuple[Array, Array]:
    """Return the sum of the rows and their number: first of all rows, then of each class."""
    membership = sp.csr_array((np.ones(len(X)), (labels, np.arange(len(X)))), (n_classes, len(X)))
    sums, counts = membership @ X, np.bincount(labels, minlength=n_classes)
    return np.vstack([sums.sum(axis=0), sums]), np.append(len(X), counts)


def fit_joint_projection(
    X_source: Array, labels: Array, X_target: Array, n_components: int, regularization: float, n_iterations: int
) -> Array:
    """Return A, of shape (features, components), which minimises the squared gaps of the means plus λ‖A‖².

    The rows' scatter along A is the identity. After the first iteration, a target row has the label of the source
    row at the smallest angle in the subspace.
    """
    X = np.vstack([X_source, X_target])
    parts = slice(len(X_source), None), slice(len(X_source))
    X_target, X_source = (X[rows] - X.mean(axis=0) for rows in parts)
    # All solutions lie in the span of the rows, where whitening leaves an ordinary eigenproblem.
    variances, axes = scipy.linalg.eigh(X_source.T @ X_source + X_target.T @ X_target, driver="evd")
    is_spanned = variances > _MIN_VARIANCE_RATIO * max(variances[-1], 1)
    if not is_spanned.any():
        return np.zeros((X.shape[1], 1))
    whitening, penalties = axes[:, is_spanned] / np.sqrt(variances[is_spanned]), regularization / variances[is_spanned]
    n_classes = labels.max() + 1
    source_sums, source_counts = compute_class_sums(X_source, labels, n_classes)
    pseudo_labels = None
    for _ in range(n_iterations):
        target_labels = np.zeros(len(X_target), int) if pseudo_labels is None else pseudo_labels
        target_sums, target_counts = compute_class_sums(X_target, target_labels, n_classes)
        groups = [0] if pseudo_labels is None else np.flatnonzero(source_counts * target_counts)
        gaps = source_sums[groups] / source_counts[groups, None] - target_sums[groups] / target_counts[groups, None]
        scales = np.sqrt(np.where(np.equal(groups, 0), n_classes, 1))  # the overall gap counts once for each class
        gaps = scales[:, None] * gaps @ whitening
        discrepancy = gaps.T @ gaps / _compute_mmd_norm(source_counts[groups], target_counts[groups], scales)
        last_index = min(n_components, len(penalties)) - 1
        projection = whitening @ scipy.linalg.eigh(discrepancy + np.diag(penalties), subset_by_index=(0, last_index))[1]
        nearest_labels = labels[pairwise_distances_argmin(*(normalize(X[rows] @ projection) for rows in parts))]
        if pseudo_labels is not None and np.array_equal(nearest_labels, pseudo_labels):
            break
        pseudo_labels = nearest_labels
    return np.ascontiguousarray(projection)


def _compute_mmd_norm(source_counts: Array, target_counts: Array, scales: Array) -> float:
    """Return ‖M‖ for JDA's M = Σ eeᵀ, where e is scale/n on a group's source rows and −scale/m on its target rows.

    The products of the vectors e have the same Frobenius norm. The classes are disjoint, and the first group has all.
    """
    products = np.diag(1 / source_counts + 1 / target_counts)
    products[0] = products[:, 0] = products[0, 0]
    return float(np.linalg.norm(products * np.outer(scales, scales)))
