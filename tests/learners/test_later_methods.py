"""CDOL, HomOTL-ODDM, TrAdaBoost, Melanie and MARLINE: against their definitions, and against the authors' figures."""

import copy

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from otl_bench import CDOL, MARLINE, HomOTLODDM, Melanie, TrAdaBoost
from otl_bench._numeric.rows import Rows, convert_to_dense
from otl_bench.adaptation.joint import fit_joint_projection
from otl_bench.datasets import load_bike, load_cdol, load_files, load_synthetic
from otl_bench.learners.marline import ClassAxes, map_row
from otl_bench.learners.oddm import _Subspace
from otl_bench.learners.sources import split_sources
from otl_bench.preprocessing.scaling import normalize_rows
from tests.support import SHARED, needs_shared

seeds = st.integers(0, 10**6)


@needs_shared
@pytest.mark.results
@pytest.mark.parametrize(
    ("name", "first_count", "mean_rate"), [("emaildata", 452, 31.45), ("usenet1", 610, 39.65), ("usenet2", 524, 35.21)]
)
def test_cdol_gives_the_authors_counts(name, first_count, mean_rate):
    stream = load_cdol().domains[name]
    X, y = convert_to_dense(stream.X[:, stream.columns]), stream.y
    counts = [np.sum(CDOL().prequential(X[order], y[order], [0, 1]) != y[order]) for order in stream.target_orders]
    assert counts[0] == pytest.approx(first_count, abs=2)
    assert np.mean(counts) == pytest.approx(mean_rate * len(y) / 100, abs=2)


@given(seeds)
def test_the_joint_projection_solves_the_eigenproblem_of_the_full_mmd_matrix(seed):
    rng = np.random.RandomState(seed)
    labels, target_labels = np.arange(30) % 3, np.arange(12) % 3
    X = 20 * (np.eye(3, 6) - 1 / 3)[np.append(labels, target_labels)] + rng.normal(size=(42, 6))
    X[30:] += 0.5
    groups = [(np.ones(30), np.ones(12)), *((labels == k, target_labels == k) for k in range(3))]
    vectors = np.array([np.append(source / source.sum(), -1.0 * target / target.sum()) for source, target in groups])
    mmd_matrix = vectors.T @ np.diag([3, 1, 1, 1]) @ vectors
    penalty = X.T @ mmd_matrix @ X / np.linalg.norm(mmd_matrix) + 50 * np.eye(6)
    expected = scipy.linalg.eigh(penalty, len(X) * np.cov(X.T, bias=True))[1][:, :2]
    actual = fit_joint_projection(X[:30], labels, X[30:], 2, 50, 10)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=1e-9)


@given(seeds)
def test_a_subspace_is_multiplied_by_the_inverse_of_its_gaps(seed):
    rng = np.random.RandomState(seed)
    X_source, X, projection = rng.normal(size=(12, 5)), rng.normal(size=(5, 5)), rng.normal(size=(5, 2))
    source_labels, labels = np.arange(12) % 3, np.array([0, 2, 2, 0, -1])
    gaps = [X_source.mean(axis=0) - X[:4].mean(axis=0)]
    gaps += [X_source[source_labels == k].mean(axis=0) - X[labels == k].mean(axis=0) for k in (0, 2)]
    updated = np.linalg.solve(np.eye(5) + np.transpose(gaps) @ gaps, projection)
    actual = _Subspace(projection.copy(), X_source, source_labels, 3, interval=4).project_rows(Rows(X), labels)
    np.testing.assert_allclose(actual, [*X[:4] @ projection, X[4] @ updated], atol=1e-12)


@needs_shared
@pytest.mark.results
@pytest.mark.parametrize(
    ("source_names", "documented_rate"),
    [(["amazon"], 47.0), (["amazon", "Caltech10"], 41.1), (["amazon", "Caltech10", "dslr"], 25.8)],
)
def test_oddm_under_the_authors_protocol(source_names, documented_rate):
    """The first 30% of the stored order are unlabelled, and only the rest is scored. The authors' code gave 47.2%."""
    pytest.importorskip("h5py")
    files = {name: SHARED / f"office-caltech/{name}.mat" for name in ["webcam", *source_names]}
    target, *sources = load_files(files).domains.values()
    X_source, y_source = np.vstack([convert_to_dense(x.X) for x in sources]), np.concatenate([x.y for x in sources])
    domain = np.repeat(source_names, [len(source.y) for source in sources])
    X, (unlabeled, stream) = convert_to_dense(target.X), np.split(target.source_order, [89])
    model = HomOTLODDM(horizon=len(stream)).fit(X_source, y_source, domain)
    vote = model._create_vote(
        split_sources(Rows(X_source), y_source, domain, None, None, None), normalize_rows(X[unlabeled])
    )
    orders = [np.random.RandomState(seed).permutation(stream) for seed in range(20)]
    mistakes = [copy.deepcopy(vote).run(Rows(X[x]), target.y[x]).argmax(axis=1) != target.y[x] for x in orders]
    assert 100 * np.mean(mistakes) == pytest.approx(documented_rate, abs=1)


@given(seeds)
def test_tradaboost_equals_its_definition_on_scikit_learns_trees(seed):
    rng = np.random.RandomState(seed)
    X = rng.randint(0, 4, (310, 3)).astype(float)
    y = (X @ [1, -1, 0.5] + rng.normal(size=310) > 0.7).astype(int)
    weights, is_target, votes, n_rounds = np.ones(310), np.arange(310) >= 300, 0, 4
    for index in range(n_rounds):
        tree = DecisionTreeClassifier(max_depth=1).fit(X, y, sample_weight=weights)
        is_wrong = tree.predict(X) != y
        error = np.clip(weights[is_wrong & is_target].sum() / weights[is_target].sum(), 1e-3, 0.499)
        source_factor = 1 / (1 + np.sqrt(2 * np.log(300) / n_rounds))
        weights[is_wrong] *= np.where(is_target, (1 - error) / error, source_factor)[is_wrong]
        votes += (index >= n_rounds / 2) * np.log((1 - error) / error) * (2 * tree.predict(X) - 1)
    model = TrAdaBoost(n_estimators=n_rounds, num_leaves=2, min_child_samples=1).fit(X[:300], y[:300])
    scores = model.partial_fit(X[300:], y[300:]).decision_function(X)
    np.testing.assert_allclose(scores, votes / abs(votes).max() * abs(scores).max(), atol=1e-4)
    assert scores.any()


@given(seeds)
def test_marlines_mapping_takes_centroids_to_centroids_and_keeps_angles(seed):
    rng = np.random.RandomState(seed)
    directions = normalize_rows(rng.normal(size=(2, 4)))
    target = ClassAxes(rng.normal(size=(1, 4)), directions[:1], np.array([[2.0]]))
    axes = ClassAxes(rng.normal(size=(2, 4)), np.array([directions[1], -directions[0]]), np.array([[6.0], [1.0]]))
    end, row = (target.origins + 2 * target.directions)[0], rng.normal(size=4)
    np.testing.assert_allclose(map_row(end, target, axes), axes.origins + axes.lengths * axes.directions, atol=1e-9)
    distances = np.linalg.norm(map_row(row, target, axes) - axes.origins, axis=1)
    np.testing.assert_allclose(distances, np.linalg.norm(row - target.origins) * np.array([3, 0.5]))


def compute_running_accuracy(learner, target, sources):
    """Return the accuracy so far at each row. On the short stream it varies, so five seeds are averaged."""
    pytest.importorskip("river")
    domains = load_bike().domains
    X, y = np.vstack([domains[name].X for name in sources]), np.concatenate([domains[name].y for name in sources])
    names, stream, outcomes = np.repeat(sources, [len(domains[name].y) for name in sources]), domains[target], []
    for seed in range(5 if target == "holiday" else 1):
        learner.set_params(shuffle=False, random_state=seed).fit(X, y, names)
        outcomes.append(learner.prequential(stream.X.to_numpy(), stream.y) == stream.y)
    return np.mean(outcomes, axis=0).cumsum() / np.arange(1, len(stream.y) + 1)


@needs_shared
@pytest.mark.results
@pytest.mark.parametrize(
    ("target", "source", "n_models", "expected"),
    [("holiday", "DCholiday", 13, 0.833), ("holiday", "DCweekend", 13, 0.854), ("weekend", "DCweekend", 18, 0.874)],
)
def test_marline_has_the_accuracy_of_the_authors_code(target, source, n_models, expected):
    accuracy = compute_running_accuracy(MARLINE(n_models=n_models), target, [source])[-1]
    assert accuracy == pytest.approx(expected, abs=0.03)


@needs_shared
@pytest.mark.results
@pytest.mark.parametrize(
    ("target", "threshold", "documented"),
    [("holiday", 0.5, 0.754), ("holiday", 0.2, 0.708), ("holiday", 0.8, 0.800), ("weekend", 0.5, 0.761)],
)
def test_melanie_has_the_documented_accuracy(target, threshold, documented):
    """The published figures are 0.710 on holiday and 0.780 on weekend."""
    accuracy = compute_running_accuracy(Melanie(threshold=threshold), target, ["DCholiday", "DCweekend"]).mean()
    assert accuracy == pytest.approx(documented, abs=0.01)


@pytest.mark.parametrize("learner_class", [Melanie, MARLINE])
def test_a_drift_starts_a_new_ensemble_and_the_vote_recovers(learner_class):
    pytest.importorskip("river")
    target = load_synthetic(dimensions=3, rows=600, drift_size=2, noise=0).domains["target"]
    model = learner_class(n_models=3)
    is_wrong = model.prequential(target.X, target.y, [0, 1]) != target.y
    assert len(model.expert_.concepts) == 2
    assert is_wrong[350:].mean() < 0.15
