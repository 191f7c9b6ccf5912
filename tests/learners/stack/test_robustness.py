"""StackOTL under negative transfer, concept drift and unusual streams."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from benchmarks import safety
from benchmarks.tabular import measure_first_rows
from benchmarks.tasks import (
    BASIC_CONFIGS,
    compute_mistake_rates,
    fit_on_sources,
    load_config_tasks,
    load_tabular_tasks,
    make_synthetic_task,
)
from otl_bench import PA, HomOTLMS, StackOTL, evaluate_prequential, load_tasks
from otl_bench._numeric.rows import WORD, Rows
from tests.support import ROOT, needs_shared

both_views = pytest.mark.parametrize(("n_features", "n_words"), [(20, None), (3000, 15)], ids=["table", "text"])


@cache
def load_text_task(name):
    return load_config_tasks("sentiment" if name == "kitchen" else "newsgroups", tfidf=True)[name]


def compute_rate(task, pretrain=True):
    return compute_mistake_rates(StackOTL(), task, range(3), pretrain).mean()


@needs_shared
@pytest.mark.results
@pytest.mark.parametrize("name", ["ibm_versus_electronics", "kitchen"])
def test_the_published_robustness_figures_are_current_and_meet_their_bounds(name):
    """Two of the eight tasks run again, and the bounds hold for those runs and for all eight published columns."""
    rates = safety.measure_task(load_text_task(name))
    table = pd.read_csv(ROOT / "results/stackotl-safety.csv", index_col=0)
    assert rates == pytest.approx(table[name].to_dict(), abs=0.11)
    for column in rates, *table.to_dict().values():
        assert_robustness_bounds(column)


def assert_robustness_bounds(rates):
    assert max(rates["All sources flipped"], rates["All sources shuffled"]) <= rates["No sources"] + 0.5
    assert rates["That source flipped"] <= rates["One source left out"] + 1
    assert rates["After a flip: StackOTL"] < 0.6 * rates["After a flip: HomOTLMS"]
    assert rates["First 20 rows: learning"] <= rates["First 20 rows: frozen"] + 1
    assert rates["Rise after 20 rows of one class"] <= 4


@pytest.mark.parametrize("change", ["units", "flipped", "shuffled"])
def test_misleading_sources_cost_little_on_a_table(change):
    task = make_synthetic_task(2000, 6)
    changes = {
        "units": {"X_source": task.X_source * 3 + 67, "X": (task.X * 3 + 67) * 2.54},
        "flipped": {"y_source": -task.y_source},
        "shuffled": {"y_source": np.random.RandomState(0).permutation(task.y_source)},
    }
    task = task._replace(**changes[change])
    assert compute_rate(task) <= compute_rate(task, pretrain=False) + 1


def test_an_offset_does_not_change_the_result_on_a_wide_table():
    task = make_synthetic_task(600, 300, sources=1)
    shifted = task._replace(X_source=task.X_source + 5, X=task.X + 5)
    assert compute_rate(shifted) == pytest.approx(compute_rate(task), abs=0.5)


def test_a_source_that_only_trees_can_use_gets_the_weight_before_any_label():
    rng = np.random.RandomState(0)
    X = rng.normal(size=(4300, 5))
    y = X[:, 0] * X[:, 1] > 0
    source_labels = np.append(y[:2000], rng.permutation(y[2000:4000]))
    model = StackOTL().fit(X[:4000], source_labels, domain=np.repeat(["useful", "random"], 2000))
    assert model.score(X[4000:], y[4000:]) > 0.95
    for weights in model.source_weights_[-1], model.partial_fit(X[4000:], y[4000:]).source_weights_[-1]:
        by_name = dict(zip(model.sources_, weights, strict=True))
        assert by_name["useful"] > 10 * abs(by_name["random"])


def test_one_flipped_source_of_forty_gets_the_only_negative_weight():
    rng = np.random.RandomState(0)
    X = rng.normal(size=(8500, 5))
    y = X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=8500) > 0
    domain = np.arange(40).repeat(200)
    weights = StackOTL().fit(X[:8000], y[:8000] ^ (domain == 0), domain).partial_fit(X[8000:], y[8000:]).source_weights_
    assert weights[-1, 0] < -np.median(weights[-1]) / 4 < 0 < weights[-1, 1:].min()


@needs_shared
@pytest.mark.results
def test_the_sources_save_mistakes_at_the_start_of_the_shuffled_streams():
    tasks = [task for task in load_tabular_tasks(BASIC_CONFIGS).values() if not task.is_ordered]
    with_sources, without = gmean([measure_first_rows(task, n_permutations=20) for task in tasks])
    assert with_sources <= 0.85 * without


@both_views
def test_it_recovers_from_flipped_labels_in_a_long_stream(n_features, n_words):
    task = make_synthetic_task(10_000, n_features, words=n_words)
    stack_mistakes, baseline_mistakes = (
        safety.find_mistakes_after_flip(model, task) for model in (StackOTL(), HomOTLMS(horizon=10_000))
    )
    assert (stack_mistakes.cumsum() < baseline_mistakes.cumsum())[500:].all()


def test_a_restart_falls_on_the_same_row_for_any_chunk_size():
    task = make_synthetic_task(1500, 40, words=15)
    task = task._replace(feature_types=np.full(40, WORD, np.int8))
    rows = Rows(task.X, feature_types=task.feature_types)
    y = task.y * np.repeat([1, -1, 1], 500)
    whole, chunked = fit_on_sources(StackOTL(), task), fit_on_sources(StackOTL(), task)
    chunks = [chunked.prequential(rows[start : start + 7], y[start : start + 7]) for start in range(0, 1500, 7)]
    assert np.array_equal(whole.prequential(rows, y), np.concatenate(chunks))
    assert np.sum((whole.source_weights_ == whole.source_weights_[0]).all(axis=1)[500:]) >= 2


def test_it_follows_a_rotation_after_a_long_stationary_stream():
    rng = np.random.RandomState(0)
    X = rng.normal(size=(65_000, 5))
    angles = np.repeat([0, np.pi / 3], [60_000, 5000])
    y = np.where(X[:, 0] * np.cos(angles) + X[:, 1] * np.sin(angles) > 0, 1, -1)
    stack_rate, baseline_rate = (
        np.mean(model.prequential(X, y)[60_000:] != y[60_000:]) for model in (StackOTL(), PA())
    )
    assert stack_rate <= baseline_rate + 0.01


@pytest.mark.parametrize("n_classes", [2, 4])
def test_without_sources_it_learns_a_stream_that_starts_with_one_class(n_classes):
    X = np.random.RandomState(0).normal(size=(100, 3))
    assert not StackOTL().prequential(X, np.zeros(100, int), classes=range(n_classes))[2:].any()


def test_a_run_of_one_class_costs_little_on_held_out_rows():
    X, y = load_breast_cancer(return_X_y=True)
    sources, target = np.array_split(np.random.RandomState(0).permutation(len(y)), 2)
    assert safety.measure_single_class_run(StackOTL().fit(X[sources], y[sources]), X[target], y[target]) <= 4


@both_views
def test_a_run_of_a_known_or_a_new_class_costs_little_late_in_a_stream(n_features, n_words):
    task = make_synthetic_task(3000, n_features, classes=4, words=n_words)
    rows = 600 + np.flatnonzero(task.y[600:] < 3)
    model = fit_on_sources(StackOTL(), task).partial_fit(task.X[rows], task.y[rows])
    assert safety.measure_single_class_run(model, task.X[:600], task.y[:600]) <= 4


@both_views
def test_a_flipped_source_gets_a_negative_weight_and_a_shuffled_one_about_none(n_features, n_words):
    task = make_synthetic_task(1000, n_features, sources=4, words=n_words)
    noise = np.random.RandomState(0).permutation(task.y_source)
    labels = np.select([task.domain == 0, task.domain == 1], [-task.y_source, noise], task.y_source)
    model = fit_on_sources(StackOTL(), task._replace(y_source=labels)).partial_fit(task.X, task.y)
    flipped, shuffled, *correct = model.source_weights_[-1]
    assert flipped < 0 < min(correct)
    assert abs(shuffled) < min(correct) / 2


@pytest.mark.parametrize("n_classes", [2, 6])
def test_the_scale_and_offset_of_a_measurement_do_not_matter(n_classes):
    task = make_synthetic_task(600, 20, classes=n_classes)
    scale = np.geomspace(1e-6, 1e6, 20)
    offset = scale * np.linspace(-50, 50, 20)
    unscaled = task._replace(X_source=task.X_source * scale + offset, X=task.X * scale + offset)
    assert compute_rate(unscaled) == pytest.approx(compute_rate(task), abs=0.1)
    baseline = compute_mistake_rates(PA(), task, range(3), pretrain=False).mean()
    assert compute_rate(unscaled) < compute_rate(unscaled, pretrain=False) < baseline


@both_views
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_features, n_words, n_classes):
    task = make_synthetic_task(3000, n_features, classes=n_classes, words=n_words)
    model = fit_on_sources(StackOTL(), task).partial_fit(task.X[:1000], task.y[:1000])
    X, y = task.X[1000:], task.y[1000:]
    probabilities = model.predict_proba(X)
    assert np.array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    assert probabilities.max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.05)
    assert log_loss(y, probabilities) < 0.7 * np.log(n_classes)


@needs_shared
@pytest.mark.results
def test_before_any_label_it_is_as_calibrated_as_a_logistic_regression():
    for task in load_tasks("adult", features=["tabular"]).values():
        reference = LogisticRegression(max_iter=1000).fit(task.X_source, task.y_source).predict_proba(task.X)
        probabilities = fit_on_sources(StackOTL(), task).predict_proba(task.X)
        assert log_loss(task.y, probabilities) <= 1.1 * log_loss(task.y, reference)


def test_under_a_label_delay_it_does_not_trust_a_stale_label():
    rng = np.random.RandomState(0)
    y = np.repeat(rng.choice([-1, 1], 400), 10)
    X = 0.7 * y[:, None] + rng.normal(size=(4000, 1))
    immediate, delayed = (evaluate_prequential(StackOTL(), X, y, label_delay=delay).y_pred for delay in (0, 48))
    feature_only_rate = np.mean(np.sign(X[:, 0]) != y)
    assert np.mean(immediate != y) < feature_only_rate / 3
    assert np.mean(delayed != y) < feature_only_rate + 0.03


@pytest.mark.parametrize("value", [0.0, 1e-300, 1e100, -1e100])
@pytest.mark.parametrize("n_features", [2, 400])
def test_extreme_values_leave_the_scores_finite(value, n_features):
    y = np.arange(60) % 2
    X = np.zeros((60, n_features))
    X[np.arange(60), np.arange(60) % n_features] = value
    assert np.isfinite(StackOTL().fit(X, y).partial_fit(X, y).predict_proba(X)).all()
