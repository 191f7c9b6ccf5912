import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.tasks import make_synthetic_task
from otl_bench import JointLogistic, PriorLogistic
from tests.adaptation.support import TIMESTAMP, append_column


def compute_mean_loss(X, y, weights):
    return np.logaddexp(0, -y * (X @ weights)).mean()


def test_joint_logistic_reaches_the_optimum_of_scipy():
    task = make_synthetic_task(64, 5)

    def compute_objective(weights):
        source_weights, target_weights = weights.reshape(2, -1)
        source_loss = compute_mean_loss(task.X_source, task.y_source, source_weights)
        target_loss = compute_mean_loss(task.X, task.y, target_weights)
        penalty = 0.02 * np.sum((source_weights - target_weights) ** 2) + 0.005 * source_weights @ source_weights
        return 0.3 * source_loss + 0.7 * target_loss + penalty

    model = JointLogistic(alpha=0.3, closeness=0.02, ridge=0.005).fit(task.X_source, task.y_source)
    expected = minimize(compute_objective, np.zeros(10), tol=1e-10).x[5:]
    np.testing.assert_allclose(model.partial_fit(task.X, task.y).coef_[0], expected, atol=1e-3)


def test_joint_logistic_learns_features_that_no_source_has():
    task = make_synthetic_task(64, 300, words=10)
    assert np.setdiff1d(task.X.indices, task.X_source.indices).size > 10
    X = sp.block_array([[task.X_source, None], [task.X, task.X]], format="csr")
    sample_weight = np.repeat([0.5 / 192, 0.5 / 64], [192, 64])
    reference = LogisticRegression(alpha=2e-5, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    expected = reference.fit(X, np.append(task.y_source, task.y), sample_weight).coef_.reshape(2, -1).sum(axis=0)
    model = JointLogistic().fit(task.X_source, task.y_source).partial_fit(task.X, task.y)
    np.testing.assert_allclose(model.coef_[0], expected, atol=1e-3)


def test_joint_logistic_stays_near_the_optimum_while_the_source_model_is_fixed():
    task = make_synthetic_task(3000, 5)
    X = np.block([[task.X_source, 0 * task.X_source], [task.X[:16], task.X[:16]]])
    sample_weight = np.repeat([0.5 / 9000, 0.5 / 16], [9000, 16])
    reference = LogisticRegression(alpha=2e-5, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    expected = reference.fit(X, np.append(task.y_source, task.y[:16]), sample_weight).coef_.reshape(2, -1).sum(axis=0)
    model = JointLogistic().fit(task.X_source, task.y_source).partial_fit(task.X[:16], task.y[:16])
    np.testing.assert_allclose(model.coef_[0], expected, atol=0.05)


def test_prior_logistic_follows_the_optimum_around_its_prior():
    task = make_synthetic_task(400, 5, seed=1)
    model = PriorLogistic(closeness=5, ridge=0.05).fit(task.X_source, task.y_source)
    prior = model.decision_function(np.eye(5))
    expected_prior = minimize(
        lambda w: compute_mean_loss(task.X_source, task.y_source, w) + 0.05 * w @ w, np.zeros(5)
    ).x
    np.testing.assert_allclose(prior, expected_prior, atol=1e-3)
    optimum = minimize(lambda w: 400 * compute_mean_loss(task.X, task.y, w) + 5 * np.sum((w - prior) ** 2), prior).x
    posterior = model.partial_fit(task.X, task.y).decision_function(np.eye(5))
    assert np.linalg.norm(posterior - optimum) < 0.35 * np.linalg.norm(prior - optimum)


@pytest.mark.parametrize("seed", range(3))
def test_a_constant_timestamp_column_acts_as_an_unpenalized_intercept(seed):
    task = make_synthetic_task(100, 5, seed=seed)
    reference = LogisticRegression(alpha=300 * 2e-5, tol=1e-10).fit(task.X_source, task.y_source)
    model = PriorLogistic().fit(append_column(task.X_source, TIMESTAMP), task.y_source)
    scores = model.decision_function(append_column(task.X, TIMESTAMP))
    np.testing.assert_allclose(scores, reference.decision_function(task.X), atol=1e-2)


@pytest.mark.parametrize("learner", [PriorLogistic, JointLogistic])
def test_probabilities_are_the_logistic_function_of_the_scores(learner):
    task = make_synthetic_task(20, 5)
    model = learner().fit(task.X_source, task.y_source).partial_fit(task.X, task.y)
    scores = model.decision_function(task.X)
    np.testing.assert_allclose(model.predict_proba(task.X), expit(np.column_stack([-scores, scores])), atol=1e-12)


def test_a_source_of_one_class_is_refused():
    with pytest.raises(ValueError, match="requires rows of both classes"):
        JointLogistic().fit(np.eye(2), [1, 1], classes=[-1, 1])
