import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.tasks import make_synthetic_task
from otl_bench import PCA, TCA, mmd
from tests.adaptation.support import TIMESTAMP, append_column, make_shifted_gaussians


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_tca_solves_its_eigenproblem(kernel):
    source, target, _ = make_shifted_gaussians(0, (2.0, 0, 1, 0, 0, 0), 60, 30)
    X = np.vstack([source, target])
    K = X @ X.T if kernel == "linear" else rbf_kernel(X, gamma=1 / 18)
    e = np.repeat([1 / 60, -1 / 30], [60, 30])
    H = np.eye(90) - 1 / 90
    expected = H @ K @ scipy.linalg.eigh(K @ H @ K, np.eye(90) + 7 * K @ np.outer(e, e) @ K)[1][:, :-4:-1]
    actual = TCA(components=3, mu=7, kernel=kernel, bandwidth=3).fit(source, target).transform(X)
    np.testing.assert_allclose(abs(actual), abs(expected / expected.std(axis=0)), atol=1e-7)


def test_tca_lowers_mmd_where_most_variance_separates_the_domains():
    source, target, _ = make_shifted_gaussians(0, (8.0, 0, 0, 0), 300, 200)
    methods = [method(components=2).fit(source, target) for method in (TCA, PCA)]
    tca_mmd, pca_mmd = (mmd(method.transform(source), method.transform(target)) for method in methods)
    assert tca_mmd < pca_mmd / 5


def test_pca_of_sparse_rows_is_the_truncated_svd():
    task = make_synthetic_task(30, 500, words=20)
    expected = TruncatedSVD(4, algorithm="arpack").fit(sp.vstack([task.X_source, task.X])).transform(task.X)
    actual = PCA(components=4).fit(task.X_source, task.X).transform(task.X)
    np.testing.assert_allclose(abs(actual), abs(expected), atol=1e-6)


@pytest.mark.parametrize(
    "method", [PCA(components=2), TCA(components=2), TCA(components=2, kernel="gaussian")], ids=str
)
@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_a_constant_timestamp_column_does_not_change_the_projection(method, convert):
    domains = make_shifted_gaussians(0, (1.0, 0, 0, 0), 60, 30)[:2]
    expected = method.fit(*map(convert, domains)).transform(convert(domains[0]))
    source, target = (convert(append_column(X, TIMESTAMP)) for X in domains)
    np.testing.assert_allclose(method.fit(source, target).transform(source), expected, atol=1e-6)


def test_mmd_is_the_unbiased_estimate():
    A, B = np.random.RandomState(0).normal([[[0]], [[1]]], size=(2, 50, 3))
    within = [(rbf_kernel(X, gamma=1 / 8).sum() - 50) / (50 * 49) for X in (A, B)]
    assert mmd(A, B, bandwidth=2) ** 2 == pytest.approx(sum(within) - 2 * rbf_kernel(A, B, gamma=1 / 8).mean())
    assert mmd(A[:25], A[25:]) < mmd(A, B) / 2
    assert mmd(append_column(A, TIMESTAMP), append_column(B, TIMESTAMP)) == pytest.approx(mmd(A, B))
    with pytest.raises(ValueError, match="bandwidth must be a finite number above 0, not 0"):
        mmd(A, B, bandwidth=0)
