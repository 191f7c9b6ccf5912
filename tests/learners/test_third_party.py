"""Third-party models get their input by their own contracts, and their scores are kept."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from river import ensemble, forest, linear_model, multiclass, naive_bayes, optim, preprocessing, tree
from sklearn.linear_model import LogisticRegression, Perceptron, SGDRegressor
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.svm import SVC

import otl_bench as otl
from otl_bench._utils.optional import format_missing_module_error

rng = np.random.RandomState(0)
X = rng.poisson(0.5, (80, 6)).astype(float)
y = np.where(X[:, 0] + X[:, 3] > X[:, 1] + 0.5, 1, -1)
three_classes = X[:, :3].argmax(axis=1)
frame = pd.DataFrame(X, columns=list("abcdef"))

ZERO_INVARIANT_MODELS = [
    linear_model.LogisticRegression(optim.AdaGrad()),
    linear_model.Perceptron(),
    linear_model.PAClassifier(),
    linear_model.SoftmaxRegression(),
    multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    preprocessing.Normalizer() | linear_model.LogisticRegression(),
    preprocessing.MaxAbsScaler() | linear_model.LogisticRegression(),
    naive_bayes.MultinomialNB(),
    naive_bayes.ComplementNB(),
]
ZERO_SENSITIVE_MODELS = [
    preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    linear_model.LogisticRegression(l2=0.5),
    linear_model.LogisticRegression(optim.Adam()),
    tree.HoeffdingTreeClassifier(grace_period=10),
    naive_bayes.GaussianNB(),
    linear_model.ALMAClassifier(),
]


@pytest.mark.parametrize("model", ZERO_INVARIANT_MODELS + ZERO_SENSITIVE_MODELS, ids=str)
def test_a_river_model_gives_equal_results_on_sparse_and_dense_rows(model):
    dense = otl.evaluate_prequential(otl.Incremental(estimator=model), X, y)
    sparse = otl.evaluate_prequential(otl.Incremental(estimator=model), sp.csr_array(X), y)
    assert np.array_equal(sparse.y_pred, dense.y_pred)
    np.testing.assert_allclose(sparse.scores, dense.scores, atol=1e-9)


@pytest.mark.parametrize("model", ZERO_INVARIANT_MODELS, ids=str)
def test_a_zero_invariant_model_gets_only_the_stored_values(model):
    expert = otl.Incremental(estimator=model).partial_fit(sp.csr_array(X), y).expert_
    assert [len(row) for row in expert.iterate_rows(sp.csr_array(X))] == np.count_nonzero(X, axis=1).tolist()


class KeyCounter:
    def __init__(self, accepts_sparse):
        self.accepts_sparse = accepts_sparse

    def learn_one(self, x, y):
        self.key_count = len(x)

    def predict_one(self, x):
        return True


@pytest.mark.parametrize(("accepts_sparse", "key_count"), [(False, 20_000), (True, 1)])
def test_a_users_model_gets_zeros_unless_it_accepts_sparse_rows(accepts_sparse, key_count, caplog, monkeypatch):
    monkeypatch.setattr("logging.getLogger", lambda name=None, root=sys.modules["logging"].root: root)
    model = otl.Incremental(estimator=KeyCounter(accepts_sparse)).partial_fit(sp.eye_array(1, 20_000), [1])
    assert model.expert_.model.key_count == key_count
    assert ("accepts_sparse = True" in caplog.text) != accepts_sparse


@pytest.mark.parametrize("model", [linear_model.LogisticRegression(), ZERO_SENSITIVE_MODELS[0]], ids=str)
def test_a_binary_river_model_is_refused_for_three_classes(model):
    with pytest.raises(ValueError, match=f"Only binary classification is supported by {type(model).__name__}"):
        otl.Incremental(estimator=model).prequential(X, three_classes, classes=range(3))


@pytest.mark.parametrize("model", [linear_model.LinearRegression(), SGDRegressor()], ids=str)
def test_a_regressor_is_refused(model):
    with pytest.raises(TypeError, match="is not a classifier"):
        otl.Incremental(estimator=model).prequential(X, y)


@pytest.mark.parametrize("labels", [y[:20], three_classes[:20]], ids=["binary", "multiclass"])
@pytest.mark.parametrize(
    ("model_class", "method"), [(MultinomialNB, "predict_proba"), (Perceptron, "decision_function")]
)
def test_a_scikit_learn_models_own_predictions_and_scores_are_kept(model_class, method, labels):
    classes = np.unique(labels)
    result = otl.evaluate_prequential(otl.Incremental(estimator=model_class()), X[:20], labels, classes=classes)
    actual = result.probabilities if method == "predict_proba" else result.scores
    assert (result.probabilities is None) == (method == "decision_function")
    model = model_class().partial_fit(X[:1], labels[:1], classes)
    for t in range(1, 20):
        assert result.y_pred[t] == model.predict(X[[t]])
        np.testing.assert_allclose(actual[t], getattr(model, method)(X[[t]])[0], atol=1e-12)
        model.partial_fit(X[[t]], labels[[t]])


def test_the_scores_of_an_expert_keep_the_models_tie_breaking():
    """scikit-learn predicts the first class for a score of 0, which a combiner would read as the last."""
    model = otl.Incremental(estimator=Perceptron(fit_intercept=False)).partial_fit([[1, 0]], [1])
    assert model.predict([[0, 1]]) == -1
    assert -1e-300 < model.decision_function([[0, 1]]) < 0


@pytest.mark.parametrize(
    "estimator",
    [
        preprocessing.StandardScaler() | multiclass.OneVsOneClassifier(linear_model.Perceptron()),
        ensemble.VotingClassifier([linear_model.Perceptron(), naive_bayes.GaussianNB()], use_probabilities=False),
    ],
    ids=["pipeline", "vote"],
)
def test_a_model_with_only_labels_has_no_probabilities(estimator):
    model = otl.Incremental(estimator=estimator)
    result = otl.evaluate_prequential(model, X, y)
    assert not hasattr(model, "predict_proba")
    assert result.probabilities is None
    assert np.array_equal(result.scores[1:], result.y_pred[1:])


@pytest.mark.parametrize(
    ("learner", "model", "labels"),
    [
        (otl.RiverLogistic(), linear_model.LogisticRegression(optim.AdaGrad(0.5)), y > 0),
        (otl.AdaptiveRandomForest(n_models=3), forest.ARFClassifier(n_models=3, seed=0), three_classes),
    ],
    ids=["logistic", "forest"],
)
def test_rivers_baselines_give_rivers_predictions_and_probabilities(learner, model, labels):
    classes = np.unique(labels).tolist()
    result = otl.evaluate_prequential(learner, sp.csr_array(X), labels, classes=classes)
    for t, row in enumerate(dict(enumerate(values)) for values in X.tolist()):
        if t and (probabilities := model.predict_proba_one(row)):
            assert result.y_pred[t] == model.predict_one(row)
            expected = [probabilities.get(label, 0) for label in classes]
            np.testing.assert_allclose(result.probabilities[t], expected, atol=1e-12)
        model.learn_one(row, labels[t].item())


def test_vowpal_wabbit_gives_the_probabilities_of_its_logistic_link():
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    workspace = vowpalwabbit.Workspace("--quiet --loss_function logistic --link logistic")
    result = otl.evaluate_prequential(otl.VowpalWabbit(), X, y)
    for t, values in enumerate(X):
        text = "| " + " ".join(f"{column}:{value}" for column, value in enumerate(values))
        assert result.probabilities[t, 1] == pytest.approx(workspace.predict(text), abs=1e-5)
        workspace.learn(f"{y[t]} {text}")


def test_a_missing_vowpal_wabbit_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "vowpalwabbit", None)
    with pytest.raises(ModuleNotFoundError, match=r"VowpalWabbit needs the package vowpalwabbit.*peers"):
        otl.VowpalWabbit().prequential(X, y)
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    assert "no build for Python 3.15" in format_missing_module_error("vowpalwabbit", "VowpalWabbit")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("names", ["abcdef", "da"])
def test_a_source_model_gets_its_columns_by_name(names):
    source_model = LogisticRegression().fit(frame[list(names)], y)
    for column_order in ("abcdef", "bcefad"):
        model = otl.HomOTLMS(source_models=[source_model], vote="score")
        scores = otl.evaluate_prequential(model, frame[list(column_order)], y, label_fraction=0).scores
        np.testing.assert_allclose(2 * scores, source_model.decision_function(frame[list(names)]))


def test_a_source_model_whose_columns_cannot_be_matched_is_refused():
    with pytest.raises(ValueError, match="columns that X lacks: f"):
        otl.HomOTLMS(source_models=[LogisticRegression().fit(frame, y)]).prequential(
            frame.rename(columns={"f": "g"}), y
        )
    with pytest.raises(ValueError, match="3, 0 out of ascending order"):
        otl.HetOTLMS(source_models=[LogisticRegression().fit(X[:, [3, 0]], y)], columns=[3, 0]).prequential(X, y)


@pytest.mark.parametrize("source_model", [GaussianNB(), SVC(decision_function_shape="ovo")], ids=str)
def test_a_source_model_that_needs_dense_rows_or_scores_class_pairs_votes_for_its_prediction(source_model):
    source_model.fit(X, three_classes)
    rows = sp.csr_array(X) if isinstance(source_model, GaussianNB) else X
    result = otl.evaluate_prequential(otl.HomOTLMS(source_models=[source_model]), rows, three_classes, label_fraction=0)
    assert np.array_equal(result.y_pred, source_model.predict(X))


class LateScores:
    def __init__(self, n_missing):
        self.n_missing = n_missing

    def partial_fit(self, X, y):
        self.n_missing -= 1

    def predict(self, X):
        return [1]

    def predict_proba(self, X):
        return [[np.nan, np.nan] if self.n_missing > 0 else [0.25, 0.75]]


@pytest.mark.parametrize(("n_missing", "replacement"), [(10, 0.5), (70, np.nan)])
def test_nan_scores_count_as_a_uniform_guess_only_on_a_minority_of_rows(n_missing, replacement):
    result = otl.evaluate_prequential(otl.Incremental(estimator=LateScores(n_missing)), X, y)
    expected = [0.5] + [replacement] * (n_missing - 1) + [0.75] * (80 - n_missing)
    np.testing.assert_allclose(result.probabilities[:, 1], expected)
