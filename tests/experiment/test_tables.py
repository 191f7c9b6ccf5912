"""Tables with categories and missing values, from a config and from Python."""

import numpy as np
import pandas as pd
import pytest

from otl_bench import HetOTLMS, TransferPipeline, load_tasks
from otl_bench._utils.hashing import derive_seed
from otl_bench.errors import InputError
from tests.support import build_config_plan, execute_runs, invoke_cli, write_config

DATASET = {"kind": "files", "path": "table.csv", "domain": "site", "label": "outcome"}


@pytest.fixture
def table(tmp_path):
    rng = np.random.RandomState(0)
    color = rng.choice(["red", "green", "blue"], 180)
    size = rng.normal(size=180).round(2)
    frame = pd.DataFrame({"RowId": np.arange(180), "site": np.repeat(list("abc"), 60), "color": color, "size": size})
    frame["outcome"] = np.where((color == "red") | (size > 1), "yes", "no")
    frame["size"] = frame["size"].mask(rng.uniform(size=180) < 0.1)
    frame.to_csv(tmp_path / "table.csv", index=False)
    return frame


def test_a_table_is_encoded_automatically_and_the_output_says_so(table, tmp_path):
    algorithms = ["PA", {"name": "PAIO", "features": "unit"}]
    path = write_config(tmp_path, dataset=DATASET, algorithms=algorithms, tasks=["a"])
    records = build_config_plan(path).manifest.algorithms
    assert [record.features for record in records.values()] == ["tabular", "tabular, then unit"]
    assert "Dropped RowId: identifier" in invoke_cli("run", path, "--out", tmp_path, "--jobs", 1)
    assert "| color | categorical |" in (tmp_path / "study/tables/columns.md").read_text("utf-8")


def test_a_config_and_a_pipeline_agree_on_heterogeneous_sources(table, tmp_path):
    keys = {"algorithms": ["HetOTLMS"], "tasks": ["a"], "order": "file", "replicates": 1}
    path = write_config(tmp_path, dataset=DATASET, columns={"b": {"names": ["Color"]}}, **keys)
    (run,) = execute_runs(path)["a", "HetOTLMS"]
    learner = HetOTLMS(horizon=60, random_state=derive_seed(0, "a", "sources"), columns={"b": ["color"]})
    sources = table[table["site"] != "a"]
    target = table[table["site"] == "a"]
    model = TransferPipeline([learner]).fit(sources[["color", "size"]], sources["outcome"], sources["site"])
    assert np.array_equal(model.prequential(target[["color", "size"]], target["outcome"]) == "yes", run.y_pred)
    task = load_tasks(path)["a"]
    assert task.X_source["size"][task.domain == "b"].isna().all()
    assert task.columns["b"].tolist() == [True, False]


def test_a_column_that_a_source_lacks_has_no_effect(table, tmp_path):
    algorithms = [{"name": "PA", "pretrain": True}, {"name": "HetOTLMS", "tune": {"C": [0.001, 1]}}]
    path = write_config(tmp_path, dataset=DATASET, columns={"b": 1}, algorithms=algorithms, tasks=["a"], replicates=1)
    expected = execute_runs(path)
    table.loc[table["site"] == "b", "size"] *= -1000
    table.to_csv(tmp_path / "table.csv", index=False)
    for key, (run,) in execute_runs(path).items():
        assert np.array_equal(run.y_pred, expected[key][0].y_pred)


@pytest.mark.parametrize(("name", "message"), [("colour", "the nearest is 'color'"), ("RowId", "is not a feature")])
def test_columns_must_name_a_feature(table, tmp_path, name, message):
    with pytest.raises(InputError, match=rf"columns\.b\.names\[1\].*{message}"):
        build_config_plan(write_config(tmp_path, dataset=DATASET, columns={"b": {"names": [name]}}))


def test_a_time_column_makes_file_order_the_default(table, tmp_path):
    assert (
        build_config_plan(write_config(tmp_path, dataset=DATASET | {"time": "RowId"}, tasks=["c"])).manifest.order
        == "file"
    )


def test_a_table_without_sources_is_learned(table, tmp_path):
    path = write_config(tmp_path, dataset=DATASET, tasks=[{"target": "a", "sources": []}], algorithms=["PA"])
    for run in execute_runs(path)["a", "PA"]:
        assert np.mean(run.y_pred[30:] != run.y_true[30:]) < 0.25


def test_a_size_that_depends_on_the_encoder_is_checked_before_any_run(table, tmp_path, monkeypatch):
    path = write_config(tmp_path, dataset=DATASET, algorithms=["PA", "HomOTLMS"], tasks=["a"], replicates=1)
    n_features = execute_runs(path)["a", "PA"][0].details.columns
    monkeypatch.setattr("otl_bench.learners.online.MAX_WEIGHTS", n_features)
    output = invoke_cli("run", path, "--out", tmp_path, "--jobs", 1, status=1)
    assert f"(algorithms[2]): HomOTLMS on the target 'a': {n_features} columns" in output
    assert not (tmp_path / "study").exists()
