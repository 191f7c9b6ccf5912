"""Which runs are executed, which are reused, and where the results are written."""

import re
import sqlite3
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from otl_bench import load_results, run_experiment
from otl_bench._utils.cache import LRUCache
from otl_bench.errors import InputError
from otl_bench.experiment.timing import measure_warm_call
from tests.support import (
    build_config_plan,
    count_config_mistakes,
    execute_runs,
    format_svmlight,
    invoke_cli,
    make_domain,
    read_csv,
    read_untimed_runs,
    run_command,
)

ALGORITHMS = ["PA", "HomOTLMS", {"name": "HetOTL", "kernel": "gaussian"}, "StackOTL"]


def count_reused_runs(output):
    return int(re.search(r"of which (\d+) are stored", output)[1])


def test_mistakes_depend_on_neither_jobs_nor_order_nor_subset(study):
    keys = {"columns": {"south": 3}, "algorithms": ALGORITHMS, "tasks": ["north", "west"]}
    expected = count_config_mistakes(study(**keys))
    reversed_keys = keys | {"algorithms": ALGORITHMS[::-1], "tasks": ["west", "north"]}
    assert count_config_mistakes(study(**reversed_keys), workers=5) == expected
    subset = count_config_mistakes(study(**keys), tasks=("west",), algorithms=("HomOTLMS",), replicates=2)
    assert subset == {("west", "HomOTLMS"): expected["west", "HomOTLMS"][:2]}
    assert count_config_mistakes(study(**keys), algorithms=("PA",), seed=1)["west", "PA"] != expected["west", "PA"]


def test_all_algorithms_get_the_same_permutations_and_label_masks(study):
    records = execute_runs(study(tasks=["north"], label_fraction=0.5))
    streams = [[(tuple(run.y_true), tuple(run.is_labeled)) for run in runs] for runs in records.values()]
    assert streams[0] == streams[1] == streams[2]
    assert len({labels for labels, _ in streams[0]}) == len({mask for _, mask in streams[0]}) == 3


def test_label_delay_reaches_the_learner(study):
    (run,) = execute_runs(study(tasks=["north"], algorithms=["NoChange"], label_delay=4, replicates=1))[
        "north", "NoChange"
    ]
    assert np.array_equal(run.y_pred[5:], run.y_true[:-5])


def test_steps_are_fitted_on_the_sources_alone(study, tmp_path):
    path = study(features=["tfidf", "standardize"], order="file", replicates=1, tasks=["north"])
    (expected,) = execute_runs(path)["north", "HomOTLMS"]
    X, y = make_domain("north")
    X[30:, :2] = 900
    (tmp_path / "north.svm").write_text(format_svmlight(X, y))
    assert np.array_equal(execute_runs(path)["north", "HomOTLMS"][0].y_pred[:30], expected.y_pred[:30])


@pytest.mark.parametrize("features", [[], ["standardize"]])
def test_resample_sources_varies_the_source_model_alone(study, features):
    keys = {"algorithms": ["SourceOnly", "PA"], "tasks": ["north"], "order": "file", "features": features}

    def count_distinct_predictions(records, label):
        return len({tuple(run.y_pred) for run in records["north", label]})

    assert count_distinct_predictions(execute_runs(study(**keys)), "SourceOnly") == 1
    path = study(**keys, resample_sources=True)
    records = execute_runs(path)
    assert count_distinct_predictions(records, "SourceOnly") == 3
    assert features or count_distinct_predictions(records, "PA") == 1
    assert count_config_mistakes(path, workers=3) == count_config_mistakes(path)


def test_a_single_domain_runs_the_learners_that_need_no_sources(study, tmp_path):
    dataset = {"kind": "files", "domains": {"north": "north.svm"}}
    records = execute_runs(study(dataset=dataset, algorithms=["StackOTL", {"name": "PA", "features": "unit"}]))
    assert [runs[0].details.sources for runs in records.values()] == [[], []]


@pytest.mark.parametrize("use_wall_clock", [False, True])
@pytest.mark.parametrize(("duration", "expected_call_count"), [(2, 1), (0.001, 2)])
def test_shared_work_is_not_timed_and_only_a_short_call_is_repeated(
    monkeypatch, use_wall_clock, duration, expected_call_count
):
    intervals = []
    cache = LRUCache(1)
    for name in ("thread_time", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: sum(intervals))

    def do_work(_):
        intervals.append(duration)
        cache.get("kernel matrix", lambda: intervals.append(100))

    *_, seconds = LRUCache(1).get("model", lambda: measure_warm_call(list, do_work, use_wall_clock))
    assert seconds == pytest.approx(duration)
    assert intervals.count(duration) == expected_call_count


def test_only_new_runs_are_computed(study, tmp_path):
    def run_study(**keys):
        return count_reused_runs(invoke_cli("run", study(tasks=["north"], **keys), "--out", tmp_path, "--jobs", 1))

    assert run_study(algorithms=[{"name": "PA", "C": 5}]) == 0
    assert run_study(algorithms=["PAIO", {"name": "PA", "C": 5.0, "label": "renamed"}], replicates=4) == 3
    assert run_study(algorithms=["PAIO"], metrics=["roc_auc"]) == 0  # stored without scores
    assert run_study(algorithms=["PAIO"], metrics=["average_precision", "mistakes"]) == 9  # with its two ablations


def test_an_unchanged_run_imports_no_compiler_estimator_or_plotting_library(tmp_path):
    (tmp_path / "parsed.yaml").write_text(
        "{name: parsed, dataset: digits, algorithms: PA, tasks: plain, replicates: 1}"
    )
    arguments = ["run", str(tmp_path / "parsed.yaml"), "--out", str(tmp_path), "--jobs", "1"]
    invoke_cli(*arguments)
    program = f"""if True:
        import sys
        from otl_bench.cli.main import main
        main({arguments}, standalone_mode=False)
        assert not {{"sklearn", "numba", "matplotlib"}} & set(sys.modules)
    """
    assert count_reused_runs(run_command(sys.executable, "-c", program)) == 1


def test_pandas_is_imported_before_any_thread_could_race_to_import_it():
    program = "import sys, otl_bench.experiment.runner; print('pandas' in sys.modules)"
    assert run_command(sys.executable, "-c", program) == "True\n"


def test_run_experiment_returns_the_rows_of_the_csv_file_and_prints_nothing(study, tmp_path, capfd):
    runs = run_experiment(study(), output_directory=tmp_path / "results", tasks="north", n_jobs=1)
    assert capfd.readouterr() == ("", "")
    assert runs["mistakes"].tolist() == [int(row["mistakes"]) for row in read_csv(tmp_path / "results/study/runs.csv")]
    assert len(runs) == 9
    pd.testing.assert_frame_equal(runs, load_results(tmp_path / "results"))
    with pytest.raises(InputError, match="the nearest is 'PAIO'"):
        run_experiment(study(), tmp_path, algorithms="PAOI")


def test_several_configs_overlap_and_one_error_does_not_stop_the_others(study, tmp_path):
    paths = []
    for name, keys in {"first": {}, "invalid": {"columns": {"south": 7}}, "last": {}}.items():
        paths.append(study(name=name, tasks=["north"], algorithms=["PA"], **keys).rename(tmp_path / f"{name}.yaml"))
    assert "invalid.yaml, line" in invoke_cli("run", *paths, "--out", tmp_path / "out", "--jobs", 2, status=1)
    assert read_untimed_runs(tmp_path / "out/first") == read_untimed_runs(tmp_path / "out/last")
    for name in ("first", "last"):
        assert (tmp_path / "out" / name / "figures/stream.png").stat().st_size > 0
        assert f"{name}/index.html" in (tmp_path / "out/index.html").read_text("utf-8")


def test_a_partial_run_neither_replaces_nor_passes_for_a_full_one(study, tmp_path):
    directory = tmp_path / "study"
    command = ["run", study(algorithms=["PA"], tasks=["north", "west"]), "--out", tmp_path, "--jobs", 1]
    assert "PARTIAL RUN (1 of 2 tasks)" in invoke_cli(*command, "--task", "west")
    for name in ("tables/results.md", "tables/results.csv", "tables/results.tex", "index.html", "../index.html"):
        assert "1 of 2 tasks" in (directory / name).read_text("utf-8")
    assert "PARTIAL" not in invoke_cli(*command)
    full_runs = (directory / "runs.csv").read_bytes()
    invoke_cli(*command, "--replicates", 2)
    invoke_cli("report", tmp_path)
    assert (directory / "runs.csv").read_bytes() == full_runs
    assert len(read_csv(directory / "partial/runs.csv")) == 4


def test_a_corrupt_run_or_store_is_computed_again(study, tmp_path):
    command = ["run", study(algorithms=["PA"], tasks=["north"]), "--out", tmp_path, "--jobs", 1]
    database = tmp_path / "study/store/runs.sqlite"
    invoke_cli(*command)
    expected = read_untimed_runs(tmp_path / "study")
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE runs SET details = '{' WHERE replicate = 2")
    assert "replicate 2 of PA on north is corrupt" in invoke_cli("report", tmp_path, status=1)
    assert count_reused_runs(invoke_cli(*command)) == 2
    assert read_untimed_runs(tmp_path / "study") == expected
    database.write_bytes(b"x" * 5000)
    assert count_reused_runs(invoke_cli(*command)) == 0
    assert read_untimed_runs(tmp_path / "study") == expected
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "format 99 is from a newer otl-bench" in invoke_cli(*command, status=1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"south": 7}}, "column 7 lies past the data's 6 columns"),
        ({"columns": {"south": {"names": ["age"]}}}, "unknown column 'age'"),
        ({"order": "stored"}, "has 0 stored orders"),
        ({"tasks": [{"target": "west", "sources": []}]}, "PAIO needs sources"),
        ({"dataset": {"kind": "digits", "classes": "ten"}, "algorithms": ["HomOTL-I"]}, "takes two classes"),
        ({"dataset": {"kind": "files", "domains": {"a": "absent.svm"}}}, "absent.svm: no such file"),
        ({"features": ["embed"]}, "needs a text column"),
        ({"replicates": 10**6}, "more runs than the limit"),
    ],
)
def test_an_error_that_only_the_data_shows_names_its_line(study, tmp_path, keys, message):
    output = invoke_cli("run", study(**keys), "--out", tmp_path, status=1)
    assert re.search(rf"study\.yaml, line \d+.*{re.escape(message)}", output)
    assert not (tmp_path / "study").exists()


def test_a_dense_matrix_past_the_limit_is_refused_before_any_run(study, tmp_path):
    rng = np.random.RandomState(0)
    for name in ("north", "south", "west"):
        indices = rng.randint(1, 500_000, 200)
        (tmp_path / f"{name}.svm").write_text("".join(f"{i % 2} {index}:1\n" for i, index in enumerate(indices)))
    path = study(algorithms=["PAIO", {"name": "PA", "features": ["standardize"]}])
    output = invoke_cli("run", path, "--out", tmp_path, "--jobs", 1, status=1)
    assert re.search(r"\(algorithms\[2\]\): PA on the target 'north': standardize would make 400 sparse rows", output)
    assert not (tmp_path / "study").exists()


def test_a_model_past_the_limit_is_refused_before_any_run(study, tmp_path, monkeypatch):
    monkeypatch.setattr("otl_bench.learners.online.MAX_WEIGHTS", 12)
    output = invoke_cli("run", study(algorithms=["PA", "HomOTLMS"]), "--out", tmp_path, "--jobs", 1, status=1)
    assert re.search(r"\(algorithms\[2\]\): HomOTLMS on the target 'north': .* limit", output)
    assert not (tmp_path / "study").exists()


def test_overlapping_ranges_of_one_file_are_refused(study):
    def configure_ranges(second_range):
        domains = {"a": {"path": "north.svm", "rows": [1, 20]}, "b": {"path": "./north.svm", "rows": second_range}}
        return study(dataset={"kind": "files", "domains": domains})

    assert build_config_plan(configure_ranges([21, 40])).work
    with pytest.raises(InputError, match=r"line \d+.*'b' and the target 'a' share 5 rows"):
        build_config_plan(configure_ranges([16, 40]))


def test_the_manifest_gives_the_share_of_target_rows_that_occur_in_a_source(study, tmp_path):
    X = np.arange(1.0, 241).reshape(40, 6)
    y = np.arange(40) % 2
    for name, rows in {"north": slice(0, 20), "south": slice(15, 25), "west": slice(30, 40)}.items():
        (tmp_path / f"{name}.svm").write_text(format_svmlight(X[rows], y[rows]))
    tasks = build_config_plan(study()).manifest.tasks
    assert {name: task.overlap_fraction for name, task in tasks.items()} == {"north": 0.25, "south": 0.5, "west": 0}
