import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel

from otl_bench import KLIEP, ULSIF, DomainClassifier
from otl_bench.adaptation.base import SourceMatrix
from tests.adaptation.support import TIMESTAMP, append_column, make_shifted_gaussians

each_estimator = pytest.mark.parametrize("estimator", [DomainClassifier, KLIEP, ULSIF])


@each_estimator
def test_weights_correlate_with_the_true_density_ratio(estimator):
    samples = [make_shifted_gaussians(seed) for seed in range(10)]
    correlations = [np.corrcoef(estimator().fit(*domains).weights_, ratio)[0, 1] for *domains, ratio in samples]
    assert np.mean(correlations) > 0.9
    assert min(correlations) > 0.8


@each_estimator
@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_a_constant_timestamp_column_does_not_change_the_weights(estimator, convert):
    domains = make_shifted_gaussians(0, n_source=200, n_target=100)[:2]
    expected = estimator().fit(*map(convert, domains)).weights_
    actual = estimator().fit(*(convert(append_column(X, TIMESTAMP)) for X in domains)).weights_
    assert expected.std() > 0.2
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_each_source_is_weighted_on_its_own_features():
    source, target, _ = make_shifted_gaussians(0, n_source=60, n_target=40)
    sources = [SourceMatrix(source, None), SourceMatrix(source * [0, 1], np.array([False, True]))]
    sample_weight, transform = ULSIF().adapt_sources(sources, target)
    assert transform is None
    np.testing.assert_allclose(sample_weight[:60], ULSIF().fit(source, target).weights_)
    np.testing.assert_allclose(sample_weight[60:], ULSIF().fit(source[:, 1:], target[:, 1:]).weights_)


def test_invalid_domains_are_refused():
    with pytest.raises(ValueError, match="KLIEP: X_source has 2 features, but X_target has 3"):
        KLIEP().fit(np.eye(5, 2), np.eye(5, 3))
    with pytest.raises(ValueError, match=r"at least 3 rows each, not \(5, 2\)"):
        KLIEP().fit(np.eye(5, 2), np.eye(2))


def test_ulsif_and_kliep_agree_with_densratio():
    """With equal centres and parameters. That library's KLIEP solver stops early, hence the loose tolerance."""
    densratio = pytest.importorskip("densratio").densratio
    source, target, _ = make_shifted_gaussians(0, (0.5,), 2000, 100)
    ulsif, kliep = (
        densratio(target, source, method, sigma=[0.5], lambda_=[0.1], verbose=False).compute_density_ratio(source)
        for method in ("uLSIF", "KLIEP")
    )
    actual = ULSIF(bandwidth=0.5, penalty=0.1, clip="coefficients").fit(source, target).weights_
    np.testing.assert_allclose(actual, ulsif / ulsif.mean(), atol=1e-8)
    assert abs(KLIEP(bandwidth=0.5).fit(source, target).weights_ - kliep).mean() < 0.1


def test_kliep_reaches_the_optimum_of_scipy():
    source, target, _ = make_shifted_gaussians(0, n_source=300, n_target=30)
    source_kernel, target_kernel = (rbf_kernel(X, target, gamma=0.5) for X in (source, target))
    optimum = minimize(
        lambda alpha: -np.log(target_kernel @ alpha).mean(),
        np.full(30, 0.1),
        bounds=[(0, None)] * 30,
        constraints={"type": "eq", "fun": lambda alpha: (source_kernel @ alpha).mean() - 1},
        tol=1e-10,
    )
    assert abs(KLIEP(bandwidth=1).fit(source, target).weights_ - source_kernel @ optimum.x).mean() < 0.02
