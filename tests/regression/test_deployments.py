"""A deployed regressor gives the backtest's predictions and intervals."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import SGDRegressor

import otl_bench as otl
from otl_bench.errors import ConflictError, InputError
from tests.deployment.support import start_server
from tests.regression.support import compute_rmse, every_regressor, make_table, write_regression_study
from tests.support import execute_runs, invoke_cli, read_csv

SOURCES = make_table(60, seed=1)
X, y = make_table(40)
X.iloc[20:30] = X.iloc[20]  # equal rows, which only their ids tell apart
y -= 11  # so that a label is negative
y[5] = -1


@every_regressor
def test_it_equals_the_backtest_with_and_without_its_snapshot(regressor, tmp_path):
    expected = otl.evaluate_prequential(
        clone(regressor).fit(*SOURCES), X, y, label_delay=4, label_batch=4, coverage=0.8
    )
    otl.Deployment.create(tmp_path, regressor, *SOURCES, coverage=0.8).close()
    frames = []
    for start in range(0, 40, 4):
        if start == 28:
            (tmp_path / "snapshot.npz").unlink(missing_ok=True)
        with otl.Deployment.open(tmp_path, trust_code=True) as deployment:
            frames.append(deployment.predict(X[start : start + 4], range(start, start + 4)))
            arrived = np.arange(start - 4, start)[::-1] if start else []
            deployment.update(arrived, y[arrived])
    actual = pd.concat(frames)
    assert actual.columns.tolist() == ["id", "prediction", "lower", "upper"]
    np.testing.assert_allclose(actual["prediction"], expected.y_pred, rtol=1e-12)
    np.testing.assert_allclose(actual[["lower", "upper"]], expected.intervals, rtol=1e-12)


def test_the_rules_for_labels(tmp_path):
    with otl.Deployment.create(tmp_path, SGDRegressor(), *SOURCES) as deployment:
        first = deployment.predict(X[:4], list("abcd"))
        assert deployment.update(list("abc"), [0, "2.5", None]) == (2, 0, 1)
        assert deployment.update(list("ab"), [0.0, 2.5]) == (0, 2, 0)
        with pytest.raises(ConflictError, match=r"y\[0\]: the id 'b' already has the label 2.5"):
            deployment.update(["b"], [2.6])
        for label in "high", np.inf, [1]:
            with pytest.raises(InputError, match=r"y\[1\]: .* is not a finite number"):
                deployment.update(list("cd"), [1, label])
        assert deployment.update(list("cd"), [1, 2]).learned == 2
        assert deployment.predict(X[:4], list("abcd")).equals(first)


def test_the_commands_give_the_studys_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = {"algorithms": ["StackOTL"], "order": "file", "replicates": 1, "label_batch": 30, "tasks": ["west"]}
    path = write_regression_study(tmp_path, convert_labels=lambda y: [f"${label:.2f}" for label in y], **keys)
    (run,) = execute_runs(path)["west", "StackOTL"]
    invoke_cli("fit", path, "--task", "west", "--out", "model")
    target = pd.read_csv("sales.csv").query("city == 'west'").rename_axis("id")
    for rows in slice(30), slice(30, 60):
        target[rows].to_csv("day.csv")
        invoke_cli("predict", "model", "day.csv", "--out", "predictions.csv")
        predictions = pd.read_csv("predictions.csv")
        assert np.array_equal(predictions["prediction"], run.y_pred[rows])
        assert np.array_equal(predictions[["lower", "upper"]], run.scores.decision[rows])
        invoke_cli("update", "model", "day.csv")
    invoke_cli("report", "model")
    report = tmp_path / "model" / "report"
    assert read_csv(report / "tables" / "summary.csv")[0]["RMSE"] == f"{compute_rmse(run.y_pred - run.y_true):.3f}"
    assert read_csv(report / "tables" / "columns.csv")[0]["Column"] == "age"
    assert (report / "figures" / "predictions.png").exists()


def test_the_service_gives_intervals_and_metrics(tmp_path):
    pytest.importorskip("fastapi")
    otl.Deployment.create(tmp_path, otl.NoChangeRegressor(), X).close()
    answers = []
    with start_server(tmp_path) as server:
        assert server.send_request("/metrics").json()["metrics"]["rmse"] is None
        for index, row in enumerate(X[:4].to_dict("records")):
            answers += server.send_request("/predict", {"ids": [index], "rows": [row]}).json()["predictions"]
            server.send_request("/labels", {"ids": [index], "labels": [index + 0.5]})
        metrics = server.send_request("/metrics").json()["metrics"]
    assert answers[0] == {"id": 0, "prediction": 0, "interval": [None, None]}
    assert answers[3]["interval"][0] < answers[3]["prediction"] == 2.5 < answers[3]["interval"][1]
    assert (metrics["mae"], metrics["coverage"]) == (3.5 / 4, 100)
