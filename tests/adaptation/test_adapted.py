"""The learners that change after a warm-up or refit on a schedule."""

import copy
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, rel_entr

import otl_bench as otl
from benchmarks.tasks import make_synthetic_task
from otl_bench._numeric.rows import INDICATOR, NUMERIC, WORD, Rows
from tests.adaptation.support import label_by_parabola, make_shifted_gaussians

ESTIMATORS = [otl.DomainClassifier(), otl.KLIEP(), otl.ULSIF()]
LEARNERS = [
    otl.PriorLogistic(),
    otl.JointLogistic(),
    otl.Bottleneck(warmup=10),
    otl.Adapted(learner=otl.HomOTLMS(horizon=70), method=otl.ULSIF(), warmup=10),
    otl.Adapted(learner=otl.PriorLogistic(), method=otl.TCA(components=3), warmup=10),
]


@pytest.mark.parametrize("method", ESTIMATORS, ids=str)
def test_importance_weights_help_a_misspecified_model(method):
    source, target, _ = make_shifted_gaussians(0, (1.2, 0.0), 2000, 2000)
    X, y = label_by_parabola(target)
    unadapted = otl.SourceOnly(C=0.1)
    adapted = otl.Adapted(learner=unadapted, method=method)
    errors = [np.mean(model.fit(*label_by_parabola(source)).prequential(X, y) != y) for model in (adapted, unadapted)]
    assert errors[0] < 0.7 * errors[1]
    assert 100 < adapted.effective_size_ < 1500


def test_the_unadapted_model_predicts_the_warmup_rows():
    source, target = map(label_by_parabola, make_shifted_gaussians(0)[:2])
    adapted = otl.Adapted(learner=otl.PAIO(), method=otl.PCA(components=1)).fit(*source).prequential(*target)
    unadapted = otl.PAIO().fit(*source).prequential(*target)
    assert np.array_equal(adapted[:200], unadapted[:200])
    assert not np.array_equal(adapted[200:], unadapted[200:])


def test_known_sample_weights_correct_a_selection_bias():
    rng = np.random.RandomState(0)
    population = rng.normal([1, 0], size=(40_000, 2))
    target = label_by_parabola(rng.normal([1, 0], size=(3000, 2)))
    probabilities = 0.02 + 0.98 * expit(-4 * population[:, 0] - 2)
    is_selected = rng.uniform(size=len(population)) < probabilities

    def compute_error(X, sample_weight=None):
        return 1 - otl.SourceOnly(C=0.1).fit(*label_by_parabola(X), sample_weight=sample_weight).score(*target)

    corrected_error = compute_error(population[is_selected], 1 / probabilities[is_selected])
    assert corrected_error < compute_error(population) + 0.02 < compute_error(population[is_selected]) - 0.1


@pytest.mark.parametrize("learner", LEARNERS, ids=str)
@pytest.mark.parametrize(("label_delay", "label_fraction"), [(0, 1.0), (7, 1.0), (0, 0.5), (3, 0.7), (0, 0.0)])
def test_a_label_schedule_equals_a_plain_loop(learner, label_delay, label_fraction):
    task = make_synthetic_task(70, 40, words=10)
    model = copy.deepcopy(learner).fit(task.X_source, task.y_source, task.domain)
    reference = pickle.loads(pickle.dumps(model))
    result = otl.evaluate_prequential(model, task.X, task.y, label_delay=label_delay, label_fraction=label_fraction)
    expected_scores = []
    for t in range(len(task.y)):
        expected_scores.append(reference.decision_function(task.X[[t]])[0])
        arrived = t - label_delay
        if arrived >= 0 and (result.is_labeled is None or result.is_labeled[arrived]):
            reference.partial_fit(task.X[[arrived]], task.y[[arrived]])
    np.testing.assert_allclose(result.scores, expected_scores, atol=1e-9)


def test_adapted_has_probabilities_only_if_its_learner_does():
    task = make_synthetic_task(30, 4)
    assert not hasattr(otl.Adapted(), "predict_proba")
    model = otl.Adapted(learner=otl.JointLogistic(), method=otl.PCA(components=2), warmup=10)
    model.fit(task.X_source, task.y_source).partial_fit(task.X, task.y)
    np.testing.assert_allclose(model.predict_proba(task.X)[:, 1], expit(model.decision_function(task.X)))


def test_adapted_refuses_the_classes_that_its_learner_refuses():
    with pytest.raises(ValueError, match="Only binary classification is supported by PriorLogistic"):
        otl.Adapted(learner=otl.PriorLogistic()).check_size(4, 3, 1)


@pytest.mark.parametrize(
    ("method", "adapted_types"), [(otl.ULSIF(), (NUMERIC, INDICATOR, WORD)), (otl.PCA(components=2), (NUMERIC,) * 2)]
)
def test_adapted_passes_feature_types_to_its_learner(method, adapted_types):
    received_types = []

    class RecordingExpert:
        def run(self, rows, labels):
            received_types.append(tuple(rows.feature_types))
            return np.zeros((len(rows), 1))

    class RecordingLearner(otl.OnlineClassifier):
        def build(self, sources):
            received_types.append(tuple(sources.pooled.rows.feature_types))
            return RecordingExpert()

    task = make_synthetic_task(12, 3)
    input_types = (NUMERIC, INDICATOR, WORD)
    source, target = (Rows(X, feature_types=np.int8(input_types)) for X in (task.X_source, task.X))
    otl.Adapted(learner=RecordingLearner(), method=method, warmup=10).fit(source, task.y_source).partial_fit(
        target, task.y
    )
    assert received_types == [input_types] * 2 + [adapted_types] * 3


@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_the_bottleneck_objective_decreases(seed, n_classes):
    task = make_synthetic_task(60, 200, classes=n_classes, words=8, seed=seed)
    initial_labels = otl.SourceOnly().fit(task.X_source, task.y_source).predict(task.X)
    model = otl.Bottleneck(warmup=60, smoothing=0.5).fit(task.X_source, task.y_source).partial_fit(task.X, task.y)
    p = sp.vstack([task.X_source, task.X]).toarray() / 8
    labels = np.append(task.y_source, initial_labels)
    initial_objective = 0
    for label in np.unique(labels):
        q = (p[labels == label].sum(axis=0) + 0.5) / (np.sum(labels == label) + 0.5 * 200)
        initial_objective += rel_entr(p[labels == label], q).sum() - 0.5 * np.log(q).sum()
    assert model.objective_[0] == pytest.approx(initial_objective)
    assert (np.diff(model.objective_) < 0).all()


@pytest.mark.parametrize("method", [*ESTIMATORS, otl.PCA(), otl.TCA(), otl.TCA(kernel="gaussian")], ids=str)
def test_no_method_makes_a_wide_matrix_dense(method):
    """Even 50 components of this many features would take 190 MB."""
    task = make_synthetic_task(100, 473_856, words=30)
    model = otl.Adapted(method=method, warmup=50)
    model.fit(task.X_source, task.y_source).prequential(task.X, task.y)  # compilation allocates too
    tracemalloc.start()
    try:
        model.fit(task.X_source, task.y_source).prequential(task.X, task.y)
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()


def test_an_adapted_learner_is_freed_without_the_cycle_collector():
    task = make_synthetic_task(30, 4)
    model = otl.Adapted(method=otl.PCA(components=2), warmup=10).fit(task.X_source, task.y_source)
    reference = weakref.ref(model.partial_fit(task.X, task.y))
    del model
    assert reference() is None
