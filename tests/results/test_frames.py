import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.reports import write_synthetic_store
from otl_bench import load_results, run_experiment
from otl_bench.errors import InputError
from tests.support import invoke_cli, write_study

pytestmark = pytest.mark.usefixtures("skip_drawing")


def test_the_frame_has_the_rows_of_runs_csv_with_or_without_a_store(tmp_path):
    directory = tmp_path / "study"
    write_synthetic_store(directory, metrics=["mistakes", "roc_auc", "log_loss"])
    runs = load_results(directory)
    invoke_cli("report", directory)
    expected = pd.read_csv(directory / "runs.csv", na_values="not available").fillna({"sources": ""})
    pd.testing.assert_frame_equal(runs, expected.assign(experiment="study"))
    shutil.rmtree(directory / "store")
    pd.testing.assert_frame_equal(load_results(tmp_path), runs)


def test_names_stay_text(tmp_path):
    labels = ["NA", "2019", "=1+1", "None"]
    write_synthetic_store(tmp_path, dict.fromkeys(labels, 0.2))
    assert load_results(tmp_path)["algorithm"].unique().tolist() == labels


def test_any_number_of_directories_with_each_experiment_once(tmp_path):
    write_synthetic_store(tmp_path / "a/first")
    write_synthetic_store(tmp_path / "a/second", metrics=["mcc"])
    write_synthetic_store(tmp_path / "b/third", n_tasks=1)
    runs = load_results(tmp_path / "a", [str(tmp_path / "b/third")], tmp_path / "a/first")
    assert runs.groupby("experiment")["mcc"].agg(["size", "count"]).values.tolist() == [[18, 0], [18, 18], [9, 0]]


def test_other_metrics_are_computed_from_the_stored_predictions(tmp_path):
    write_synthetic_store(tmp_path)
    runs = load_results(tmp_path, metrics=["accuracy"])
    assert runs["accuracy"].tolist() == pytest.approx((100 - 100 * runs["mistakes"] / runs["n"]).tolist())
    with pytest.raises(InputError, match="no scores, which roc_auc needs"):
        load_results(tmp_path, metrics=["roc_auc"])
    with pytest.raises(InputError, match="the nearest is 'roc_auc'"):
        load_results(tmp_path, metrics=["rocauc"])


def test_a_directory_without_runs_is_refused(tmp_path):
    with pytest.raises(InputError, match="no stored runs here"):
        load_results(tmp_path / "absent")


def test_run_experiment_takes_numpy_integers_and_refuses_other_numbers(tmp_path):
    path = write_study(tmp_path, algorithms=["PA"], tasks=["north"])
    runs = run_experiment(path, tmp_path, replicates=np.int64(2), seed=np.int64(1), n_jobs=1)
    assert runs.equals(run_experiment(path, tmp_path, replicates=2, seed=1, n_jobs=1))
    with pytest.raises(InputError, match=r"seed must be an integer, not 0\.5"):
        run_experiment(path, tmp_path, seed=0.5)
