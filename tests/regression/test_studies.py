"""Numeric labels through the readers, the runner, the store and the reports."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

import otl_bench as otl
from otl_bench.datasets import load_files
from otl_bench.errors import InputError
from otl_bench.registry import get_components
from otl_bench.report.table import format_quantity
from tests.regression.support import compute_rmse, make_table, write_regression_study
from tests.support import ROOT, execute_config, execute_runs, invoke_cli, needs_shared, read_csv

USER_MODULE = """
import numpy as np
from otl_bench import OnlineRegressor

class Median:
    def __init__(self):
        self.labels = []
    def learn_one(self, row, label):
        self.labels.append(label)
    def predict_one(self, row):
        return np.median(self.labels)

class Seven(OnlineRegressor):
    def build(self, sources):
        return self
    def run(self, rows, labels):
        return np.full((len(rows), 1), 7.0)
"""
# The rows of the sources and of the target, and the relative RMSE of the last label, computed independently.
EXPECTED_TASKS = {
    "dc-bike": {"2012": (8645, 8734, 0.582)},
    "seoul-bike": {"Autumn": (6576, 2184, 0.492)},
    "turbine": {"2014": (22191, 7158, 0.458), "2015": (22191, 7384, 0.489)},
    "beijing": {"Huairou": (25813, 8601, 0.238)},
    "student": {"mat": (649, 395, None)},
    "wine-score": {"red": (3961, 1359, None), "white": (1359, 3961, None)},
    "abalone": {"I": (2835, 1342, None), "F": (2870, 1307, None)},
    "housing": {"NEAR BAY": (18345, 2290, None), "INLAND": (14084, 6551, None)},
}


def load_labels(directory, labels, separator=",", **options):
    path = directory / "sales.csv"
    path.write_text(
        f"size{separator}price\n" + "".join(f"{2 + index % 3}{separator}{x}\n" for index, x in enumerate(labels))
    )
    return load_files({"north": path}, label="price", **{"label_type": "numeric"} | options).domains["north"].y.tolist()


@pytest.mark.parametrize(
    ("labels", "separator", "expected"),
    [
        (["1e-30", "-4", "1700000000.123456"], ",", [1e-30, -4, 1700000000.123456]),
        (["1,5", "1.200,25", "3"], ";", [1.5, 1200.25, 3]),
        (['"$1,200.50"', "$3", "($2)"], ",", [1200.5, 3, -2]),
        (["12%", "5%", "0%"], ",", [0.12, 0.05, 0]),
        (["2.5 kg", "3 kg", "4 kg"], "\t", [2.5, 3, 4]),
    ],
)
def test_labels_are_read_as_numeric_columns_are(tmp_path, labels, separator, expected):
    assert load_labels(tmp_path, labels, separator) == expected


@pytest.mark.parametrize(
    ("label", "cause"), [("", "missing"), ("NA", "missing"), ("high", "not a number"), ("inf", "finite")]
)
def test_an_invalid_label_is_named(tmp_path, label, cause):
    with pytest.raises(InputError, match=f"sales.csv, row 3, column 'price': .*{cause}"):
        load_labels(tmp_path, ["1.5", label, "2.5"])


def test_a_total_row_is_refused(tmp_path):
    with pytest.raises(InputError, match="row 12, column 'price': the label is the sum of all others"):
        load_labels(tmp_path, [*range(10), 45])


@pytest.mark.parametrize("labels", [np.arange(30) * 1.5, np.arange(1100) * 0.25, [f"${index}" for index in range(30)]])
def test_a_quantity_under_the_default_is_refused_by_the_key(tmp_path, labels):
    with pytest.raises(InputError, match="set `label_type: numeric`"):
        load_labels(tmp_path, labels, label_type=None)


def test_declared_categorical_labels_may_look_like_a_quantity(tmp_path):
    assert load_labels(tmp_path, np.arange(30) * 1.5, label_type="categorical") == list(range(30))


@pytest.mark.parametrize("suffix", ["svm", "npz"])
def test_matrices_keep_their_labels_precision(tmp_path, suffix):
    labels = [-0.1, 1e15 + 0.5, 3.0]
    (tmp_path / "a.svm").write_text("".join(f"{label!r} 1:1\n" for label in labels))
    np.savez(tmp_path / "a.npz", X=np.eye(3, 2), y=labels)
    assert load_files({"a": tmp_path / f"a.{suffix}"}, label_type="numeric").domains["a"].y.tolist() == labels


def test_an_identifier_that_leaks_a_numeric_label_is_refused():
    table, labels = make_table(400)
    table["customer_id"] = 7 * labels.argsort().argsort() + np.arange(400) % 5
    with pytest.raises(InputError, match="'customer_id' predicts the label"):
        otl.RLSRegressor().fit(table, labels)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"algorithms": ["AROW"]}, "AROW is a classifier, but the labels are numeric; the regressors are"),
        ({"dataset": {"label_type": None}}, "RLS is a regressor, so it needs `label_type: numeric`"),
        ({"dataset": {"label_type": None}, "algorithms": ["PA"]}, "set `label_type: numeric`"),
        ({"dataset": {"label_type": "numerical"}}, "numeric"),
        ({"dataset": {"positive": "1"}}, "`positive` needs categorical labels"),
        ({"costs": {"1": 2}}, "`costs` needs categorical labels"),
        ({"metrics": ["mistakes"]}, "the metric mistakes does not apply to numeric labels"),
        ({"features": ["fgm"]}, "fgm takes two classes"),
        ({"coverage": 90}, "less than 1"),
        (
            {"algorithms": [{"name": "SGD", "class": "sklearn.linear_model:SGDClassifier"}]},
            "SGDClassifier is not a regressor",
        ),
    ],
)
def test_a_config_that_cannot_run_is_refused_before_any_run(tmp_path, keys, message):
    output = invoke_cli(
        "run", write_regression_study(tmp_path, **keys), "--out", tmp_path / "out", "--jobs", 1, status=1
    )
    assert "study.yaml, line" in output
    assert message in output
    assert not (tmp_path / "out" / "study").exists()


def test_a_stored_run_equals_the_estimators_at_full_precision(tmp_path):
    keys = {"order": "file", "replicates": 1, "label_delay": 3, "coverage": 0.8, "tasks": ["west"]}
    path = write_regression_study(tmp_path, convert_labels=lambda y: 1e9 + y / 1000, **keys)
    (run,) = execute_runs(path)["west", "RLS"]
    task = otl.load_tasks(path)["west"]
    model = otl.RLSRegressor().fit(task.X_source, task.y_source, task.domain)
    expected = otl.evaluate_prequential(model, task.X, task.y, label_delay=3, coverage=0.8)
    assert np.array_equal(run.y_true, 1e9 + make_table(60, 2)[1] / 1000)
    np.testing.assert_allclose(run.y_pred, expected.y_pred, rtol=0, atol=1e-6)
    np.testing.assert_allclose(run.scores.decision, expected.intervals, rtol=0, atol=1e-6)
    assert compute_rmse(run.y_pred - run.y_true) < 2e-3


def test_users_regressors_plug_in(tmp_path):
    (tmp_path / "own_regressors.py").write_text(USER_MODULE)
    algorithms = [{"name": name, "class": f"own_regressors:{name}"} for name in ("Median", "Seven")]
    runs = execute_runs(write_regression_study(tmp_path, algorithms=algorithms, tasks=["west"], replicates=1))
    (median,), (seven,) = runs["west", "Median"], runs["west", "Seven"]
    assert median.y_pred[-1] == np.median(median.y_true[:-1])
    assert set(seven.y_pred) == {7}


def test_tiny_labels_are_tuned_swept_reported_and_compared(tmp_path):
    keys = {
        "algorithms": [
            "NoChange",
            {"name": "RLS", "tune": {"alpha": [1e6, 1]}},
            {"name": "PAIO", "adapt": {"name": "ulsif", "warmup": 20}},
        ],
        "sweep": {"parameter": "label_delay", "values": [0, 5]},
        "tasks": ["west"],
    }
    path = write_regression_study(tmp_path, convert_labels=lambda y: 1e-14 * y, **keys)
    invoke_cli("run", path, "--out", tmp_path / "out", "--jobs", 1)
    report = tmp_path / "out" / "study"
    runs = otl.load_results(report)
    assert set(runs.query("algorithm == 'RLS'")["tuned"]) == {'{"alpha": 1}'}
    no_change = runs.query("algorithm == 'NoChange'")["rmse"].mean()
    assert read_csv(report / "tables" / "trivial-baselines.csv")[0]["No change"] == f"{no_change:.3e}"
    summary = {row["Algorithm"]: row for row in read_csv(report / "tables" / "summary.csv")}
    assert [summary[name]["Wins against trivial"] for name in ("RLS", "NoChange")] == ["1 of 1", "0 of 1"]
    assert {row["line"] for row in read_csv(report / "figures" / "predictions.csv")} == {"RLS", "True label"}
    assert "rmse" in read_csv(report / "sweep.csv")[0]
    assert "Relative RMSE by task" in invoke_cli("compare", report, "--out", tmp_path / "comparison")
    assert "ranks no algorithm" in invoke_cli(
        "compare", report, "--out", tmp_path / "c", "--metric", "coverage", status=1
    )


@pytest.mark.parametrize(
    ("number", "text"),
    [(0.81234, "0.812"), (1.2346, "1.235"), (56123.4, "56123"), (0.0012346, "0.00123"), (0, "0.000")],
)
def test_a_quantity_keeps_its_significant_digits(number, text):
    assert format_quantity(number, number) == text


@needs_shared
@pytest.mark.parametrize("name", EXPECTED_TASKS)
def test_the_bundled_tasks_have_the_expected_rows(name):
    actual = {
        target: (
            len(task.y_source),
            len(task.y),
            round(compute_rmse(np.diff(task.y)) / task.y.std(), 3) if task.is_ordered else None,
        )
        for target, task in otl.load_tasks(name).items()
    }
    assert actual == EXPECTED_TASKS[name]


@needs_shared
@pytest.mark.results
def test_a_fresh_run_of_every_regressor_equals_the_snapshot():
    pytest.importorskip("river")
    cells = execute_config(ROOT / "configs" / "student.yaml", replicates=1).get_cells("mat")
    snapshot = pd.read_csv(ROOT / "results" / "student" / "snapshot.csv").query("replicate == 1")
    expected = dict(zip(snapshot["algorithm"], snapshot["relative_rmse"], strict=True))
    assert expected.keys() == get_components("regressor").keys()
    assert {name: cell.get_values("relative_rmse")[0] for name, cell in cells.items()} == pytest.approx(
        expected, rel=0.01
    )


def test_the_committed_results_support_the_claims():
    means, tasks = (
        pd.read_csv(ROOT / f"results/stackotl-regression-{name}.csv", index_col=0) for name in ("means", "tasks")
    )
    assert gmean(tasks["StackOTL"]) == pytest.approx(means.loc["StackOTL", "12 tasks"], abs=0.001)
    assert means.loc["StackOTL", "12 tasks"] <= 0.42
    assert means.loc["StackOTL", "5 ordered tasks, delay 24"] <= 0.40
    assert set(means.idxmin()) == {"StackOTL"}
    assert tasks.filter(like="Ratio").max(axis=None) <= 1.03
    assert tasks["Coverage (%)"].between(87, 93).all()
