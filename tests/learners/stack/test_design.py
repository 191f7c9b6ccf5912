"""StackOTL's treatment of columns, its list of base learners, and its compiled parts."""

import copy

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier

from benchmarks.tasks import fit_on_sources, make_synthetic_task
from otl_bench import PAIO, StackOTL
from otl_bench._numeric.rows import EMBEDDING, WORD, Rows
from otl_bench.learners.stack.boosted_trees import BoostedTrees
from otl_bench.learners.stack.settings import BOOSTING_OPTIONS
from otl_bench.learners.stack.sparse_view import compute_log
from tests.support import count_config_mistakes

compiled_log = numba.njit(lambda value: compute_log(value))


def make_region_table(n_regions):
    """Four measurements in their own units decide the label. The one-hot regions are noise."""
    rng = np.random.RandomState(0)
    z_scores = rng.normal(size=(1400, 4))
    y = np.where(z_scores @ [1, -1, 1, 1] + 0.4 * rng.normal(size=1400) > 0, 1, -1)
    regions = np.eye(n_regions)[rng.randint(n_regions, size=1400)]
    return np.hstack([z_scores * [10, 15_000, 8, 60] + [40, 60_000, 40, 600], regions]), y


@pytest.mark.parametrize("n_regions", [2, 16, 17, 100, 140, 1000])
@pytest.mark.parametrize("has_sources", [True, False])
def test_the_number_of_one_hot_columns_does_not_raise_the_error_rate(n_regions, has_sources):
    X, y = make_region_table(n_regions)
    model = StackOTL().fit(X[:700], y[:700]) if has_sources else StackOTL()
    assert np.mean(model.prequential(X[700:], y[700:]) != y[700:]) < (0.10 if has_sources else 0.12)


def test_an_all_zero_first_row_does_not_decide_the_treatment():
    task = make_synthetic_task(1500, 4)
    X = task.X + 50
    expected = np.mean(StackOTL().prequential(X, task.y) != task.y)
    X[0] = 0
    assert np.mean(StackOTL().prequential(X, task.y) != task.y) < expected + 0.02


def test_a_measurement_and_words_in_one_bare_matrix_are_both_used():
    task = make_synthetic_task(2000, 3000, sources=1, words=15)
    noise = np.random.RandomState(0).normal(size=(2, 2000))
    incomes = 50_000 + 5000 * (np.array([task.y_source, task.y]) + noise)[:, :, None]

    def compute_rate(X_source, X):
        return np.mean(StackOTL().fit(X_source, task.y_source).prequential(X, task.y) != task.y)

    both = compute_rate(*(sp.hstack(pair, "csr") for pair in zip((task.X_source, task.X), incomes, strict=True)))
    assert both < 0.8 * min(compute_rate(task.X_source, task.X), compute_rate(*incomes))


@pytest.mark.parametrize("has_sources", [True, False])
def test_it_learns_an_interaction(has_sources):
    X = np.random.RandomState(0).normal(size=(2400, 4))
    y = np.where(X[:, 0] * X[:, 1] > 0, 1, -1)
    model = StackOTL().fit(X[:1200], y[:1200]) if has_sources else StackOTL()
    assert np.mean(model.prequential(X[1200:], y[1200:])[600:] != y[1800:]) < 0.1


def test_the_sources_rows_vote_from_the_first_target_rows_on():
    rng = np.random.RandomState(0)
    clusters = rng.randint(100, size=1100)
    X = rng.normal(size=(100, 8))[clusters] + 0.1 * rng.normal(size=(1100, 8))
    y = clusters % 2
    model = StackOTL(experts=["linear", "neighbors"]).fit(X[:1000], y[:1000])
    assert np.mean(model.prequential(X[1000:], y[1000:])[10:] != y[1010:]) < 0.1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_forest_corrects_the_source_trees_within_a_hundred_rows(n_classes):
    X = np.random.RandomState(0).normal(size=(1200, 3))
    y = np.digitize(abs(X[:, 0]), [0.5, 1.2][: n_classes - 1])
    y[1000:][X[1000:, 0] > 0.5] = 0  # the target relabels one region
    model = StackOTL(experts=["trees"]).fit(X[:1000], y[:1000])
    frozen_rate = 1 - model.score(X[1100:], y[1100:])
    assert np.mean(model.prequential(X[1000:], y[1000:])[100:] != y[1100:]) < frozen_rate / 2


def test_it_takes_a_data_frame_with_categories_and_missing_values():
    rng = np.random.RandomState(0)
    frame = pd.DataFrame({"plan": rng.choice(["basic", "plus", "pro"], 800), "age": rng.normal(40, 9, 800)})
    y = np.where((frame.plan == "pro") | (frame.age > 50), "stays", "leaves")
    frame.loc[::25, "age"] = np.nan
    assert np.mean(StackOTL().fit(frame[:400], y[:400]).prequential(frame[400:], y[400:]) != y[400:]) < 0.05


@pytest.mark.parametrize("has_sources", [True, False])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["table", "text", "embedding"])
def test_chunks_and_a_whole_stream_give_the_same_scores(kind, n_classes, has_sources):
    """The stream is long enough for several batches, refits and choices of the layout."""
    task = make_synthetic_task(600, 6 if kind == "table" else 900, classes=n_classes, words=8 * (kind != "table"))
    types = np.repeat(np.int8([EMBEDDING, WORD]), [30, 870]) if kind == "embedding" else None
    task = task._replace(feature_types=types)
    whole = fit_on_sources(StackOTL(), task) if has_sources else StackOTL()
    chunked = copy.deepcopy(whole)
    rows, classes = Rows(task.X, feature_types=types), np.unique(task.y)
    chunks = np.split(np.arange(600), [1, 2, 3, 100, 255, 256, 257, 513])
    y_pred = np.concatenate([chunked.prequential(rows[chunk], task.y[chunk], classes) for chunk in chunks])
    assert np.array_equal(whole.prequential(rows, task.y, classes), y_pred)
    assert np.array_equal(whole.decision_function(rows), chunked.decision_function(rows))


def test_unused_columns_do_not_change_the_scores():
    task = make_synthetic_task(400, 2000, words=15)
    X, X_source = (sp.hstack([X, sp.csr_array((X.shape[0], 9000))], "csr") for X in (task.X, task.X_source))
    wide = task._replace(X=X, X_source=X_source)
    scores = [fit_on_sources(StackOTL(), t).partial_fit(t.X, t.y).decision_function(t.X) for t in (task, wide)]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_more_sources_than_models_are_pooled():
    task = make_synthetic_task(30, 5, sources=140)
    model = fit_on_sources(StackOTL(), task)
    assert np.mean(model.prequential(task.X, task.y) != task.y) < 0.3
    assert model.source_weights_.shape == (30, 140)


@pytest.mark.parametrize(
    "expert",
    [
        "PAIO",
        {"name": "PAIO", "C": 1},
        PAIO(),
        SGDClassifier(random_state=0),
        "sklearn.linear_model:Perceptron",
        {"name": "trees"},
    ],
    ids=str,
)
def test_the_list_of_experts_can_be_extended(expert):
    task = make_synthetic_task(300, 4)
    rates = [
        np.mean(fit_on_sources(clone(StackOTL(experts=experts)), task).prequential(task.X, task.y) != task.y)
        for experts in (["label_history"], ["label_history", expert])
    ]
    assert rates[1] < 0.25 < 0.4 < rates[0]


def test_a_config_can_ablate_the_experts_and_run_on_one_domain(study):
    algorithms = ["StackOTL", {"name": "StackOTL", "label": "ablated", "experts": ["label_history"]}]
    mistakes = count_config_mistakes(study(algorithms=algorithms, tasks=[{"target": "north", "sources": []}]))
    assert sum(mistakes["north", "StackOTL"]) < sum(mistakes["north", "ablated"])


@pytest.mark.parametrize(
    ("experts", "message"),
    [
        (["tree"], "unknown expert 'tree'; the nearest is 'trees'"),
        ([{"name": "trees", "window": 5}], "the nearest is 'window_size'"),
        ([{"name": "trees", "window_size": 0}], "window_size must be an integer"),
        (["sparse"], "none of the base learners"),
    ],
)
def test_invalid_experts_are_refused(experts, message):
    with pytest.raises(ValueError, match=message):
        fit_on_sources(StackOTL(experts=experts), make_synthetic_task(50, 3))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_flat_trees_score_as_lightgbm_does(n_classes, monkeypatch):
    import lightgbm

    boosters = []
    train = lightgbm.train
    monkeypatch.setattr(lightgbm, "train", lambda *arguments: boosters.append(train(*arguments)) or boosters[-1])
    task = make_synthetic_task(300, 5, classes=n_classes)
    offsets = np.zeros((300, 1 if n_classes == 2 else n_classes))
    trees = BoostedTrees(task.X, np.unique(task.y, return_inverse=True)[1], offsets, 10, n_classes, BOOSTING_OPTIONS)
    logits = trees.add_scores(task.X_source[:300], offsets.copy())
    np.testing.assert_allclose(logits.squeeze(), boosters[0].predict(task.X_source[:300], raw_score=True), atol=1e-12)


@given(st.floats(2.0**-100, 2.0**100, width=32))
def test_the_vectorizable_logarithm_is_accurate(value):
    assert compiled_log(np.float32(value)) == pytest.approx(np.log(value), rel=1e-6, abs=1e-5)
