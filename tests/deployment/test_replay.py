"""A deployment gives what its backtest gives, however often it is reopened."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import otl_bench as otl
from otl_bench import Deployment, TransferPipeline, evaluate_prequential
from otl_bench.deployment.replica import SNAPSHOT
from tests.deployment.support import assert_equal_results, create_deployment, make_table, run_batches
from tests.learners.support import N_ROWS, every_learner, make_random_task, task_settings


def run_schedule(deployment, X, y, label_delay, label_batch, is_labeled, interruptions):
    """`interruptions` gives, by the number of a call, whether the snapshot survives the reopening before it."""
    frames, label_count, directory = [], 0, deployment.directory
    calls = []
    for start in range(0, len(y), label_batch):
        stop = min(start + label_batch, len(y))
        due = np.arange(label_count, max(stop - label_delay, 0))
        calls += [("predict", np.arange(start, stop)), ("update", due[is_labeled[due]][::-1])]
        label_count += len(due)
    for number, (kind, ids) in enumerate(calls):
        if number in interruptions:
            deployment.close()
            if not interruptions[number]:
                (directory / SNAPSHOT).unlink(missing_ok=True)
            deployment = Deployment.open(directory, trust_code=True)
        if kind == "predict":
            frames.append(deployment.predict(X[ids], ids))
        else:
            deployment.update(ids, y[ids])
    deployment.close()
    return pd.concat(frames, ignore_index=True)


@every_learner
@settings(max_examples=4)
@given(
    setting=task_settings,
    is_sparse=st.booleans(),
    label_delay=st.sampled_from([0, 1, 5]),
    label_batch=st.sampled_from([1, 2, 6]),
    label_fraction=st.sampled_from([1.0, 0.8]),
    seed=st.integers(0, 10**6),
)
def test_a_reopened_deployment_equals_an_unbroken_one_and_the_backtest(
    learner, setting, is_sparse, label_delay, label_batch, label_fraction, seed
):
    sources, X, y = make_random_task(learner, setting, sp.csr_array if is_sparse else np.asarray)
    schedule = {"label_delay": label_delay, "label_batch": label_batch}
    expected = evaluate_prequential(clone(learner).fit(*sources), X, y, **schedule, label_fraction=label_fraction)
    is_labeled = np.ones(N_ROWS, bool) if expected.is_labeled is None else expected.is_labeled
    numbers = np.random.RandomState(seed).choice(2 * N_ROWS // label_batch, 3, replace=False)
    for interruptions in {}, dict(zip(numbers.tolist(), [True, False, True], strict=True)):
        with TemporaryDirectory() as directory:
            deployment = Deployment.create(directory, learner, *sources)
            frame = run_schedule(deployment, X, y, **schedule, is_labeled=is_labeled, interruptions=interruptions)
        assert_equal_results(frame, expected)


@every_learner
def test_only_a_third_party_model_is_opened_by_replay(learner, tmp_path, caplog):
    sources, X, y = make_random_task(learner, (0, 0.7, 2), np.asarray)
    Deployment.create(tmp_path, learner, *sources).close()
    caplog.set_level(logging.INFO, "otl_bench")
    for ids in np.split(np.arange(N_ROWS), 2):  # before and after a warm-up
        with Deployment.open(tmp_path, trust_code=True) as deployment:
            deployment.update(ids, y[ids], X[ids])
    Deployment.open(tmp_path, trust_code=True).close()
    is_third_party = hasattr(learner, "required_module") or isinstance(learner, otl.Incremental)
    assert caplog.text.count("replaying") == (3 if is_third_party else 0)


TABLE_MODELS = {
    "StackOTL": otl.StackOTL(),
    "partial sources": otl.StackOTL(columns={0: ["age", "plan"], 1: ["age", "plan", "joined"]}),
    "running scaler": otl.PriorLogistic(columns=["plan", "joined"]),
    "steps": TransferPipeline([otl.Standardize(), otl.UnitRows(), otl.KNN()]),
    "own encoder": TransferPipeline([otl.TabularEncoder(ignore=["income"], types={"age": "text"}), otl.StackOTL()]),
    "no pretraining": TransferPipeline([otl.StackOTL()], pretrain=False),
}


@pytest.mark.parametrize("name", TABLE_MODELS)
@pytest.mark.parametrize("label_batch", [7, 70], ids=["dicts", "frames"])
def test_a_table_gives_the_backtest(name, label_batch, tmp_path):
    X, y = make_table(210)
    X.loc[100:, "plan"] = X["plan"].replace("basic", "a new plan")
    model = clone(TABLE_MODELS[name]).fit(*make_table(120, seed=1), np.arange(120) % 2)
    expected = evaluate_prequential(model, X, y, label_batch=label_batch, costs={"yes": 3})
    create_deployment(tmp_path, TABLE_MODELS[name], costs={"yes": 3}).close()
    frames = []
    for start in range(0, 210, 70):
        if start == 140:
            (tmp_path / SNAPSHOT).unlink()
        with Deployment.open(tmp_path) as deployment:
            rows = X[start : start + 70] if start else X[:70].to_dict("records")
            frames.append(run_batches(deployment, rows, y[start : start + 70], label_batch, start))
    assert_equal_results(pd.concat(frames), expected)


def test_a_column_without_source_values_takes_numbers_and_words(tmp_path):
    (sources, source_labels), (X, y) = make_table(120, seed=1), make_table(200)
    sources["later"], X["later"] = np.nan, np.where(y == "yes", "1.5", np.where(X["age"] > 30, "word", "-2"))
    expected = evaluate_prequential(otl.PriorLogistic().fit(sources, source_labels), X, y, label_batch=100)
    with Deployment.create(tmp_path, otl.PriorLogistic(), sources, source_labels) as deployment:
        assert_equal_results(run_batches(deployment, X, y, 100), expected)


def test_a_deployment_without_sources(tmp_path):
    X, y = make_table(100)
    expected = evaluate_prequential(otl.StackOTL(), X, y, classes=["no", "yes"], label_batch=10)
    Deployment.create(tmp_path, otl.StackOTL(), X, classes=["no", "yes"]).close()
    (tmp_path / SNAPSHOT).unlink()
    with Deployment.open(tmp_path) as deployment:
        assert_equal_results(run_batches(deployment, X, y, 10), expected)


def test_a_new_class_is_a_replay_with_one_more_class(tmp_path):
    X, y = make_table(200)
    y = np.where((X.index >= 60) & (X["age"] < 33), "maybe", y)
    model = otl.StackOTL().fit(*make_table(120, seed=1), np.arange(120) % 2, classes=["maybe", "no", "yes"])
    expected = evaluate_prequential(model, X, y, label_batch=20)
    with create_deployment(tmp_path, otl.StackOTL()) as deployment, Deployment.open(tmp_path) as other:
        early = run_batches(deployment, X[:80], y[:80], 20)
        late = run_batches(other, X[80:], y[80:], 20, first_id=80)
        assert deployment.classes == other.classes == ["maybe", "no", "yes"]
        repeated = deployment.predict(X[:80], range(80))
    np.testing.assert_array_equal(late.filter(like="probability_"), expected.probabilities[80:])
    assert "maybe" in late["prediction"].tolist()
    assert repeated[early.columns].equals(early)
    assert not repeated["probability_maybe"].any()


def test_texts_and_pairs(tmp_path):
    from sklearn.feature_extraction.text import TfidfVectorizer

    rng = np.random.RandomState(0)
    y = rng.randint(0, 2, 60)
    texts = [" ".join(rng.choice(["good", "bad", "film", "plot"], 4)) + " fine" * label for label in y]
    X = rng.normal(size=(60, 3)) + y[:, None]
    target = X @ rng.normal(size=(3, 5))
    cases = {
        "texts": (TransferPipeline([TfidfVectorizer(), otl.PriorLogistic()]), texts, texts, None),
        "pairs": (TransferPipeline([otl.CCAMap(), otl.PriorLogistic()]), X, target, (X[:30], target[:30])),
    }
    for name, (model, sources, stream, pairs) in cases.items():
        fitted = clone(model).fit(sources[:30], y[:30], pairs=pairs)
        expected = evaluate_prequential(fitted, stream[30:], y[30:], label_batch=30)
        Deployment.create(tmp_path / name, model, sources[:30], y[:30], pairs=pairs).close()
        Path(tmp_path, name, SNAPSHOT).unlink(missing_ok=True)
        with Deployment.open(tmp_path / name, trust_code=True) as deployment:
            assert_equal_results(run_batches(deployment, stream[30:], y[30:], 30), expected)
