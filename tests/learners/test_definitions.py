"""The paper's learners against plain transcriptions of their definitions, prediction by prediction."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from otl_bench import AROW, PA, PAIO, HetOTL, HetOTL0, HetOTLMS, HomOTL1, HomOTL2, HomOTLMS, NaiveBayes, SourceOnly

C = 0.7
SIGMA = 2.0
N_FEATURES = 6
ALL_COLUMNS = np.ones(N_FEATURES, bool)
SOURCE_MASKS = {0: np.array([1, 1, 0, 0, 0, 0], bool), 1: np.array([0, 1, 0, 1, 1, 0], bool)}
seeds = st.integers(0, 10**6)
kernels = st.sampled_from(["linear", "gaussian"])


def make_task(seed):
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(80, N_FEATURES))
    y = np.where(X @ rng.normal(size=N_FEATURES) + rng.normal(size=80) > 0, 1, -1)
    y[[0, 1, 20, 21]] = 1, -1, 1, -1
    return X[:40], y[:40], np.arange(40) // 20, X[40:], y[40:]


class ReferenceFunction:
    def __init__(self, kernel, columns=ALL_COLUMNS, terms=()):
        self.kernel, self.columns, self.terms = kernel, columns, list(terms)

    def compute_kernel(self, x, z):
        x, z = x[self.columns], z[self.columns]
        return x @ z if self.kernel == "linear" else np.exp(-np.sum((x - z) ** 2) / (2 * SIGMA**2))

    def __call__(self, x):
        return sum(coefficient * self.compute_kernel(z, x) for coefficient, z in self.terms)

    def update(self, x, y):
        self.terms.append((y * min(C, max(0, 1 - y * self(x)) / self.compute_kernel(x, x)), x))


def fit_source_model(kernel, X, y, columns=ALL_COLUMNS):
    f, n = ReferenceFunction(kernel, columns), len(y)
    for x, label in zip(X, y, strict=True):
        f.update(x, label)
    return ReferenceFunction(kernel, columns, [(a * (n - t + 1) / n, x) for t, (a, x) in enumerate(f.terms, 1)])


def compute_beta(n_experts, horizon=40):
    return np.sqrt(horizon) / (np.sqrt(horizon) + np.sqrt(np.log(n_experts)))


def assert_predictions_match(learner, seed, kernel, expected_scores, **options):
    X_source, y_source, domain, X, y = make_task(seed)
    model = learner(C=C, kernel=kernel, sigma=SIGMA, shuffle=False, **options).fit(X_source, y_source, domain)
    expected = np.array(list(expected_scores))
    is_decisive = (abs(expected) > 1e-12) | (expected == 0)  # rounding errors decide the others
    assert is_decisive.mean() > 0.9
    assert np.array_equal(model.prequential(X, y)[is_decisive], np.where(expected >= 0, 1, -1)[is_decisive])


@given(seeds, kernels, st.booleans(), st.booleans())
def test_paio_and_source_only(seed, kernel, is_updated, heterogeneous):
    X_source, y_source, _, X, y = make_task(seed)
    columns = SOURCE_MASKS[1] if heterogeneous else ALL_COLUMNS

    def iterate_scores():
        f = fit_source_model(kernel, X_source, y_source, columns)
        for x, label in zip(X, y, strict=True):
            yield f(x)
            if is_updated:
                f.update(x, label)

    assert_predictions_match(PAIO if is_updated else SourceOnly, seed, kernel, iterate_scores(), columns=columns)


@given(seeds, kernels, st.booleans())
def test_homotl(seed, kernel, is_variant_one):
    X_source, y_source, _, X, y = make_task(seed)

    def iterate_scores():
        h, f, w = fit_source_model(kernel, X_source, y_source), ReferenceFunction(kernel), np.ones(2)
        for x, label in zip(X, y, strict=True):
            s, w = np.array([h(x), f(x)]), w / w.sum()
            projected = np.clip((s + 1) / 2, 0, 1)
            yield w @ projected - 0.5 if is_variant_one else w @ np.sign(s)
            w = w * (
                np.exp(-0.5 * (projected - (label + 1) / 2) ** 2)
                if is_variant_one
                else compute_beta(2) ** (label * s <= 0)
            )
            f.update(x, label)

    assert_predictions_match(
        HomOTL1 if is_variant_one else HomOTL2,
        seed,
        kernel,
        iterate_scores(),
        **({} if is_variant_one else {"horizon": 40}),
    )


@given(seeds, kernels, st.sampled_from(["sign", "score"]), st.sampled_from([None, 0.5]))
def test_homotlms(seed, kernel, vote, given_beta):
    X_source, y_source, domain, X, y = make_task(seed)

    def iterate_scores():
        experts = [
            *(fit_source_model(kernel, X_source[domain == i], y_source[domain == i]) for i in (0, 1)),
            ReferenceFunction(kernel),
        ]
        w = np.ones(3)
        for x, label in zip(X, y, strict=True):
            s = np.array([expert(x) for expert in experts])
            yield w @ (np.sign(s) if vote == "sign" else s) / w.sum()
            w = w * (given_beta or compute_beta(3)) ** (label * s < 0)
            experts[-1].update(x, label)

    assert_predictions_match(HomOTLMS, seed, kernel, iterate_scores(), horizon=40, vote=vote, beta=given_beta)


@given(seeds, kernels, st.booleans(), st.sampled_from([(1, 1), (0.5, 3)]))
def test_hetotl(seed, kernel, from_source, gammas):
    X_source, y_source, _, X, y = make_task(seed)
    (g1, g2), columns = gammas, SOURCE_MASKS[1]

    def iterate_scores():
        f1 = (
            fit_source_model(kernel, X_source, y_source, columns) if from_source else ReferenceFunction(kernel, columns)
        )
        f2 = ReferenceFunction(kernel, ~columns)
        for x, label in zip(X, y, strict=True):
            s = (f1(x) + f2(x)) / 2
            yield s
            tau = min(
                C, 4 * g1 * g2 * max(0, 1 - label * s) / (g2 * f1.compute_kernel(x, x) + g1 * f2.compute_kernel(x, x))
            )
            f1.terms.append((label * tau / (2 * g1), x))
            f2.terms.append((label * tau / (2 * g2), x))

    assert_predictions_match(
        HetOTL if from_source else HetOTL0, seed, kernel, iterate_scores(), columns=columns, gamma1=g1, gamma2=g2
    )


@given(seeds, kernels, st.sampled_from(["sign", "score"]), st.sampled_from([(None, None), (0.6, 0.8)]))
def test_hetotlms(seed, kernel, vote, betas):
    X_source, y_source, domain, X, y = make_task(seed)
    compute_vote = np.sign if vote == "sign" else np.asarray

    def iterate_scores():
        groups = [
            [
                fit_source_model(kernel, X_source[domain == i], y_source[domain == i], mask),
                ReferenceFunction(kernel, mask),
                ReferenceFunction(kernel, ~mask),
            ]
            for i, mask in SOURCE_MASKS.items()
        ]
        inner, outer = np.ones((2, 3)), np.ones(2)
        for x, label in zip(X, y, strict=True):
            s = np.array([[expert(x) for expert in group] for group in groups])
            g = (inner * compute_vote(s)).sum(axis=1) / inner.sum(axis=1)
            yield outer @ g / outer.sum()
            inner = inner * (betas[1] or compute_beta(3)) ** (label * s < 0)
            outer = outer * (betas[0] or compute_beta(2)) ** (label * g < 0)
            for _, f1, f2 in groups:
                f1.update(x, label)
                f2.update(x, label)

    assert_predictions_match(
        HetOTLMS,
        seed,
        kernel,
        iterate_scores(),
        columns=SOURCE_MASKS,
        horizon=40,
        vote=vote,
        beta1=betas[0],
        beta2=betas[1],
    )


@pytest.mark.parametrize(("n_sources", "n_classes"), [(3, 2), (10, 2), (1, 3), (3, 3)])
def test_homotlms_scores_do_not_depend_on_how_the_weights_are_stored(n_sources, n_classes):
    X_source, _, _, X, _ = make_task(0)
    y = np.arange(40) % n_classes
    domain = np.arange(40) * n_sources // 40
    source_models = [SourceOnly(shuffle=False).fit(X_source[domain == i], y[domain == i]) for i in range(n_sources)]
    expected = HomOTLMS(source_models=source_models, vote="score").partial_fit(X, y)
    actual = HomOTLMS(shuffle=False, vote="score").fit(sp.csr_array(X_source), y, domain)
    actual.partial_fit(sp.csr_array(X), y)
    assert np.array_equal(actual.decision_function(X_source), expected.decision_function(X_source))


@given(seeds)
def test_linear_hetotl0_is_pa_with_a_quarter_of_c(seed):
    X_source, y_source, _, X, y = make_task(seed)
    coupled = HetOTL0(C=C, columns=2).fit(X_source, y_source).partial_fit(X, y)
    plain = PA(C=C / 4).partial_fit(X, y)
    np.testing.assert_allclose(coupled.decision_function(X_source), plain.decision_function(X_source), atol=1e-12)


@given(seeds, st.sampled_from([0.01, 5.0]))
def test_pa_has_scikit_learns_weights(seed, max_step):
    X, y = make_task(seed)[:2]
    X[3] = 0
    oracle = SGDClassifier(
        loss="hinge", penalty=None, learning_rate="pa1", eta0=max_step, fit_intercept=False, shuffle=False
    )
    np.testing.assert_allclose(
        PA(C=max_step).fit(sp.csr_array(X), y).coef_, oracle.partial_fit(X, y, [-1, 1]).coef_, atol=1e-12
    )


@given(seeds)
def test_pa_with_more_classes_updates_the_label_and_the_top_incorrect_class(seed):
    X, y = make_task(seed)[0], np.random.RandomState(seed).randint(4, size=40)
    W = np.zeros((4, N_FEATURES))
    for x, label in zip(X, y, strict=True):
        top_incorrect = np.argmax(np.where(np.arange(4) == label, -np.inf, W @ x))
        W[[label, top_incorrect]] += np.outer([1, -1], x) * min(
            C, max(0, 1 - (W[label] - W[top_incorrect]) @ x) / (2 * x @ x)
        )
    np.testing.assert_allclose(PA(C=C).partial_fit(X, y, classes=range(4)).coef_, W, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_naive_bayes_has_scikit_learns_odds(n_classes):
    X, y = np.random.RandomState(0).poisson(1, (60, 9)), np.arange(60) % n_classes
    actual = NaiveBayes(smoothing=0.3).partial_fit(X, y, classes=range(n_classes)).decision_function(X)
    expected = MultinomialNB(alpha=0.3).fit(X, y).predict_joint_log_proba(X)
    odds = actual[:, None] if n_classes == 2 else actual[:, 1:] - actual[:, :1]
    np.testing.assert_allclose(odds, expected[:, 1:] - expected[:, :1], atol=1e-8)


@given(seeds)
def test_arow(seed):
    X, y = make_task(seed)[:2]
    mean, variance = np.zeros(N_FEATURES), np.ones(N_FEATURES)
    for x, label in zip(X, y, strict=True):
        if label * mean @ x < 1:
            mean = mean + (1 - label * mean @ x) / (x @ (variance * x) + 0.5) * label * variance * x
            variance = 1 / (1 / variance + x * x / 0.5)
    np.testing.assert_allclose(AROW(r=0.5).partial_fit(X, y).decision_function(X), X @ mean, atol=1e-10)


def test_a_zero_row_is_predicted_positive_and_causes_no_update():
    model = PA()
    assert model.prequential(np.zeros((2, 3)), [-1, -1]).tolist() == [1, 1]
    assert not model.coef_.any()


def test_fitted_source_classifiers_can_be_given():
    X_source, y_source, domain, X, y = make_task(0)
    source_models = [SourceOnly(shuffle=False).fit(X_source[domain == i], y_source[domain == i]) for i in (0, 1)]
    expected = HomOTLMS(shuffle=False).fit(X_source, y_source, domain).prequential(X, y)
    assert np.array_equal(HomOTLMS(source_models=source_models).prequential(X, y), expected)
    svm = LinearSVC().fit(X_source[:, :2], y_source)
    assert np.array_equal(HetOTLMS(source_models=[svm], columns=2).prequential(X[:1], y[:1]), svm.predict(X[:1, :2]))
