"""`kind: synthetic`: its concepts, and the regret, the drift marks and the sweeps of its reports."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from otl_bench import PA, load_tasks
from otl_bench._utils.hashing import create_rng
from otl_bench.datasets import load_synthetic
from otl_bench.datasets.concepts import GENERATORS, SimilarConcept
from tests.support import compute_config_rates, invoke_cli, read_csv, write_config

generators = st.sampled_from(list(GENERATORS))
seeds = st.integers(0, 10**6)
SMALL = {"kind": "synthetic", "rows": 200, "source_rows": 100, "dimensions": 4}


def load_exact_target(**keys):
    return load_synthetic(label_type="numeric", noise=0, dimensions=4, sources=0, **keys).domains["target"]


def fit_weights(target, start, stop):
    return LinearRegression().fit(target.X[start:stop], target.y[start:stop]).coef_


@given(generators, seeds, st.sampled_from([-1, -0.4, 0, 0.7, 1]))
def test_similarity_is_the_correlation_of_the_scores_on_new_rows(generator, seed, similarity):
    concepts, positions = GENERATORS[generator](5, 1, 1.0, create_rng(seed)), np.zeros(5000)
    source = SimilarConcept(concepts, similarity, *concepts.draw_rows(positions, create_rng(1)), create_rng(seed, 2))
    scores = [concept.draw_rows(positions, create_rng(3))[1] for concept in (concepts, source)]
    assert np.corrcoef(scores)[0, 1] == pytest.approx(similarity, abs=0.07)


@given(generators, seeds)
def test_noise_and_balance_are_as_set(generator, seed):
    target = load_synthetic(generator=generator, seed=seed, rows=4000, noise=0.2, balance=0.1).domains["target"]
    assert target.true_labels.mean() == pytest.approx(0.1, abs=0.02)
    assert np.mean(target.y != target.true_labels) == pytest.approx(0.2, abs=0.03)


@given(generators, seeds)
def test_numeric_noise_is_relative_to_the_concept(generator, seed):
    keys = {"generator": generator, "label_type": "numeric", "noise": 0.5, "drift": "none"}
    target = load_synthetic(seed=seed, rows=4000, **keys).domains["target"]
    assert (target.y - target.true_labels).std() / target.true_labels.std() == pytest.approx(0.5, abs=0.05)


def test_sea_has_its_published_thresholds_and_balance_keeps_them():
    target = load_synthetic(generator="sea", rows=400, drift_at=[100, 200, 300], balance=0.8).domains["target"]
    assert np.array_equal(target.true_labels, target.X[:, :2].sum(axis=1) < np.repeat([8, 9, 7, 9.5], 100))


@pytest.mark.parametrize(("drift_size", "cosine"), [(0, 1), (2 / 3, 0.5), (1, 0), (2, -1)])
def test_an_abrupt_drift_turns_the_hyperplane_after_its_row(drift_size, cosine):
    target = load_exact_target(rows=100, drift_at=30, drift_size=drift_size)
    assert fit_weights(target, 0, 30) @ fit_weights(target, 30, 100) == pytest.approx(cosine, abs=1e-9)


def test_a_recurring_drift_returns_to_the_first_concept():
    target = load_exact_target(rows=100, drift="recurring")
    weights = np.array([fit_weights(target, start, start + 25) for start in range(0, 100, 25)])
    np.testing.assert_allclose(weights @ weights[0], [1, 0, 1, 0], atol=1e-9)


@pytest.mark.parametrize(("drift", "is_mixture"), [("gradual", True), ("incremental", False)])
def test_a_slow_drift_mixes_two_concepts_or_passes_between_them(drift, is_mixture):
    target = load_exact_target(rows=1000, drift=drift, drift_at=0.2, drift_width=600)
    is_old, is_new = (np.isclose(target.X @ fit_weights(target, x, x + 200), target.y)[200:800] for x in (0, 800))
    assert target.drift_spans == [(200, 800)]
    assert (is_old | is_new).mean() == pytest.approx(float(is_mixture), abs=0.01)
    assert is_new.reshape(3, -1).mean(axis=1) == pytest.approx(np.array([1, 3, 5]) / 6 * is_mixture, abs=0.1)


def test_a_replicate_is_its_own_stream_whatever_their_number(tmp_path):
    one, three = (load_synthetic(rows=50, n_streams=count).domains["target"] for count in (1, 3))
    assert np.array_equal(one.X, three.X[three.target_orders[0]])
    assert len(np.unique(three.X[:, 0])) == 150
    task = load_tasks(write_config(tmp_path, dataset=SMALL, seed=5))["target"]
    rates = compute_config_rates(write_config(tmp_path, dataset=SMALL, algorithms=["PA"]), replicates=1, seed=5)
    assert rates["PA"]["target"] == 100 * np.mean(PA().prequential(task.X, task.y) != task.y)


@pytest.mark.parametrize("label_type", ["categorical", "numeric"])
def test_the_report_has_the_regret_the_drifts_and_the_gain(tmp_path, skip_drawing, label_type):
    sweep = {"parameter": "similarity", "values": [-1, 0.8], "gain": True}
    dataset = SMALL | {"label_type": label_type, "drift": "gradual", "noise": 0.2}
    invoke_cli("run", write_config(tmp_path, dataset=dataset, sweep=sweep), "--out", tmp_path, "--jobs", 1)
    runs = read_csv(tmp_path / "study/runs.csv")
    target = load_synthetic(n_streams=3, **{key: x for key, x in dataset.items() if key != "kind"}).domains["target"]
    noise_losses = ((target.y - target.true_labels) ** 2)[target.target_orders].sum(axis=1)
    for run in runs:
        loss = 200 * float(run["rmse"]) ** 2 if label_type == "numeric" else int(run["mistakes"])
        assert float(run["regret"]) == pytest.approx(loss - noise_losses[int(run["replicate"]) - 1])
    charts = {chart.name: chart for chart in skip_drawing}
    assert [charts[name].x_spans for name in ("stream", "window", "regret")] == 3 * [[(100, 140)]]
    regrets = [float(run["regret"]) for run in runs if run["algorithm"] == "PA"]
    assert charts["regret"].panels["target"]["PA"].mean[-1] == pytest.approx(np.mean(regrets))
    gains = charts["sweep"].panels["target"]
    assert list(gains) == ["PAIO", "HomOTLMS"]
    column, factor = ("rmse", 1) if label_type == "numeric" else ("mistakes", 0.5)
    means = [np.mean([float(run[column]) for run in runs if run["algorithm"] == name]) for name in ("PA", "PAIO")]
    assert gains["PAIO"].mean[1] == pytest.approx(factor * (means[0] - means[1]))
    assert gains["PAIO"].mean[0] < min(gains["PAIO"].mean[1], 0)


@pytest.mark.parametrize(
    ("dataset_keys", "keys", "message"),
    [
        ({"generator": "SEA2"}, {}, "the nearest is 'sea'"),
        ({"similarty": 1}, {}, "the nearest is 'similarity'"),
        ({"similarity": [0.5, 2]}, {}, "similarity must be a number from -1 to 1, not 2"),
        ({"similarity": [0.5, 1], "sources": 3}, {}, "one for each of the 3 sources"),
        ({"drift_at": "half"}, {}, "drift_at must be a row, or a fraction of the rows"),
        ({"drift_at": [150, 50]}, {}, "the drifts must follow each other within the 200 rows"),
        ({"noise": 0.5}, {}, "must be below 0.5"),
        ({"balance": 0.3, "label_type": "numeric"}, {}, "`balance` needs categorical labels"),
        ({"rows": 10**9}, {}, "more than the limit"),
        ({}, {"sweep": {"parameter": "noise", "values": [0, 0.7]}}, "must be below 0.5"),
        (
            {},
            {"sweep": {"parameter": "noise", "values": [0, 0.1], "gain": True}, "algorithms": ["PA"]},
            "uses the sources",
        ),
        ({}, {"dataset": "digits", "metrics": ["regret"]}, "only `kind: synthetic` has"),
    ],
)
def test_an_invalid_key_is_named_with_its_line(tmp_path, dataset_keys, keys, message):
    path = write_config(tmp_path, **{"dataset": SMALL | dataset_keys} | keys)
    output = invoke_cli("run", path, "--out", tmp_path, status=1)
    assert message in output
    assert "study.yaml, line" in output
