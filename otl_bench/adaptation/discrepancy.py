"""Maximum mean discrepancy under a Gaussian kernel."""

import math

from otl_bench._numeric.gaussian import compute_median_distance, compute_squared_distances, iterate_kernel_blocks
from otl_bench._numeric.rows import Array, Matrix, MatrixLike, Rows, compress_columns, convert_to_matrix
from otl_bench._utils.hashing import create_rng

_SAMPLE_SIZE = 400


def mmd(A: MatrixLike, B: MatrixLike, bandwidth: float | None = None) -> float:
    """Estimate the maximum mean discrepancy (MMD) between two samples.

    Parameters
    ----------
    A, B : array-like or sparse matrix of shape (n_samples, n_features)
        The samples, which may differ in size.
    bandwidth : float, optional
        The standard deviation of the Gaussian kernel. By default, the median distance between rows of B.

    Returns
    -------
    float
        The square root of the unbiased estimate of MMD², or 0 where that is negative.

    Examples
    --------
    >>> round(mmd([[0], [0]], [[9], [9]], bandwidth=1) ** 2, 3)
    2.0

    References
    ----------
    Gretton, Borgwardt, Rasch, Schölkopf and Smola, "A kernel two-sample test", JMLR, 2012.
    """
    left = convert_to_matrix(A)
    right = convert_to_matrix(B)
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"mmd: A has {left.shape[1]} features, but B has {right.shape[1]}")
    if bandwidth is None:
        sample = _sample_rows(Rows(right))
        bandwidth = compute_median_distance(compute_squared_distances(sample, sample))
    elif not 0 < bandwidth < math.inf:
        raise ValueError(f"mmd: bandwidth must be a finite number above 0, not {bandwidth!r}")
    within = _compute_mean_within(left, bandwidth) + _compute_mean_within(right, bandwidth)
    between = _sum_kernel(left, right, bandwidth) / (left.shape[0] * right.shape[0])
    return math.sqrt(max(within - 2 * between, 0))


def compute_source_discrepancies(sources: list[tuple[Rows, Array | None]], target: Rows) -> list[float]:
    """Return each source's MMD from the target, on the source's features and a fixed sample of both sides' rows."""
    target_sample = _sample_rows(target)
    return [
        mmd(compress_columns(_sample_rows(rows), mask), compress_columns(target_sample, mask)) for rows, mask in sources
    ]


def _sum_kernel(left: Matrix, right: Matrix, bandwidth: float) -> float:
    return sum(block.sum() for _, block in iterate_kernel_blocks(left, right, bandwidth))


def _compute_mean_within(X: Matrix, bandwidth: float) -> float:
    """The mean kernel value of pairs of distinct rows."""
    n_samples = X.shape[0]
    if n_samples == 1:
        return 1.0
    return (_sum_kernel(X, X, bandwidth) - n_samples) / (n_samples * (n_samples - 1))


def _sample_rows(rows: Rows) -> Matrix:
    return rows[create_rng("mmd").permutation(len(rows))[:_SAMPLE_SIZE]].copy_matrix()
