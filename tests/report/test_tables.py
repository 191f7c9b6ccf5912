import re

import pytest

from benchmarks.reports import write_synthetic_store
from otl_bench.report.notes import list_failure_notes
from otl_bench.report.rank_summary import RankSummary, TaskResult
from otl_bench.report.write import write_report
from otl_bench.results.experiment import Status
from otl_bench.results.records import Failure, InputColumnRecord, RunGroup, SweepRecord
from otl_bench.results.store import open_store
from tests.support import invoke_cli, read_csv

pytestmark = pytest.mark.usefixtures("skip_drawing")


def write_manifest_report(directory, manifest):
    with open_store(directory) as store:
        return write_report(store, manifest, directory)


def test_the_summary_gives_means_ranks_and_wins(tmp_path):
    write_manifest_report(tmp_path, write_synthetic_store(tmp_path, {"A": 0.3, "B": 0.8, "C": 0.0}, n_tasks=3))
    rows = [list(row.values()) for row in read_csv(tmp_path / "tables/summary.csv")]
    mistakes = [int(row["mistakes"]) for row in read_csv(tmp_path / "runs.csv") if row["algorithm"] == "A"]
    assert rows[0] == ["C", "0.00", "1.00", "3 of 3", "3 of 3"]
    assert rows[1] == ["A", f"{sum(mistakes) / 18:.2f}", "2.00", "", "3 of 3"]
    assert rows[2][2:] == ["3.00", "0 of 3", "0 of 3"]
    page = (tmp_path / "index.html").read_text("utf-8")
    assert re.findall(r"<h2.*?>(\w+)", page)[0] == "Summary"


def test_wins_count_against_the_best_target_only_learner_of_each_task():
    means = {"first": (1.0, 5.0, 2.0), "second": (5.0, 3.0, 2.0), "third": (2.0, 9.0, 2.0)}
    rows = {
        task: {label: TaskResult(Status.MEASURED, mean, label == "C") for label, mean in zip("ABC", row, strict=True)}
        for task, row in means.items()
    }
    assert [RankSummary("mistakes", list("ABC"), rows).count_wins(label) for label in "ABC"] == [(0, 0), (0, 0), (1, 3)]
    assert RankSummary("accuracy", list("ABC"), rows).count_wins("C") == (0, 3)


def test_the_terminal_gets_the_main_table_and_the_summary_alone(study, tmp_path):
    output = invoke_cli("run", study(), "--out", tmp_path, "--jobs", 1)
    assert re.findall(r"^(.+)\n-+\n(?:.+\n){1,2}-+\n", output, re.M) == ["study", "study: summary of 3 tasks"]


def test_a_failed_algorithm_is_not_ranked_and_the_summary_says_so(tmp_path):
    manifest = write_synthetic_store(tmp_path)
    manifest.groups[2].failure = Failure(exception_type="KeyError", message="1")
    output = write_manifest_report(tmp_path, manifest)
    assert "HomOTLMS is not ranked: failed on domain0." in output
    assert "Failure of HomOTLMS on domain0: KeyError: 1" in output
    assert read_csv(tmp_path / "tables/summary.csv")[-1]["Average rank"] == "not ranked"


def test_a_report_in_which_everything_failed(tmp_path):
    manifest = write_synthetic_store(tmp_path)
    for group in manifest.groups:
        group.failure = Failure(kind="crash", message="its process crashed")
    assert "no algorithm has a value" in write_manifest_report(tmp_path, manifest)


@pytest.mark.parametrize("labels", [{}, {"label_delay": 3, "label_fraction": 0.5}])
def test_trivial_rates_are_shown_and_mark_the_learners_that_do_not_beat_them(study, tmp_path, labels):
    (tmp_path / "north.svm").write_text("0 1:1\n" * 30 + "1 1:1\n" * 10)
    path = study(algorithms=["Majority", "NoChange"], tasks=["north"], order="file", **labels)
    assert "‡ does not make fewer mistakes" in invoke_cli("run", path, "--out", tmp_path)
    [rates] = read_csv(tmp_path / "study/tables/trivial-baselines.csv")
    majority, no_change = read_csv(tmp_path / "study/tables/results.csv")
    assert rates["Majority class"] == "25.00"
    assert rates["No change"] == no_change["north: Mistake (%)"]
    assert "does not beat" in majority["north: Mistake (%) remark"]


@pytest.mark.parametrize("replicates", [1, 3])
def test_identical_algorithms_and_undefined_metrics(study, tmp_path, replicates):
    (tmp_path / "north.svm").write_text("0\n1\n" * 5)  # empty rows are always predicted positive
    keys = {"algorithms": ["PA", {"name": "PA", "label": "twin"}], "metrics": ["mistakes", "mcc"], "tasks": ["north"]}
    output = invoke_cli("run", study(replicates=replicates, **keys), "--out", tmp_path)
    assert len(re.findall(r"50\.00( ± 0\.00)?\* ‡ +undefined", output)) == 2
    for path in [*tmp_path.glob("study/*.csv"), *tmp_path.glob("study/tables/*")]:
        assert not re.search(r"\bnan\b", path.read_text("utf-8"), re.I)


def test_the_notes_state_every_key_that_is_not_default(study, tmp_path):
    algorithms = [{"name": "AROW", "pretrain": True}, {"name": "PAIO", "tune": {"C": [0.125, 3]}}]
    path = study(algorithms=algorithms, tasks=["north"], label_delay=2, label_fraction=0.5, resample_sources=True)
    invoke_cli("run", path, "--out", tmp_path)
    text = (tmp_path / "study/tables/results.md").read_text("utf-8")
    assert "Default settings" not in text
    assert all(part in text for part in ["pretrain", "0.125", "delay of 2 rows", "revealed is 0.5", "resampled"])
    [choice] = read_csv(tmp_path / "study/tables/tuned.csv")
    assert re.match(r"C=(0\.125|3)\b", choice["Hyperparameters"])
    assert [bool(row["tuned"]) for row in read_csv(tmp_path / "study/runs.csv")] == [False] * 3 + [True] * 3


def test_several_metrics_share_their_notes_and_every_learner_has_intervals(tmp_path):
    manifest = write_synthetic_store(tmp_path, n_tasks=3, replicates=2, metrics=["mistakes", "time", "precision"])
    output = write_manifest_report(tmp_path, manifest)
    for text in (output, (tmp_path / "index.html").read_text("utf-8")):
        assert text.count("sample standard deviation") == text.count("is the best mean") == 1
    assert all("standard deviation" in path.read_text("utf-8") for path in tmp_path.glob("tables/results-*.tex"))
    intervals = read_csv(tmp_path / "tables/intervals.csv")
    assert len(intervals) == 9
    assert all(re.fullmatch(r"\[[\d.]+, [\d.]+\]", row["Time (ms)"]) for row in intervals)
    assert min(float(row["low"]) for row in read_csv(tmp_path / "summary.csv") if row["metric"] == "time") == 0


def test_the_page_keeps_the_columns_the_overlap_and_the_encoder_revision(tmp_path):
    columns = [
        InputColumnRecord(name="age", type="numeric"),
        InputColumnRecord(name="CustomerId", type="numeric", dropped_reason="identifier"),
    ]
    manifest = write_synthetic_store(tmp_path, input_columns=columns, encoder_revisions={"some/model": "abc123"})
    manifest.tasks["domain1"].overlap_fraction = 0.125
    assert "also occur in a source: domain1 12.5%" in write_manifest_report(tmp_path, manifest)
    assert [row["Use"] for row in read_csv(tmp_path / "tables/columns.csv")] == ["feature", "dropped: identifier"]
    page = (tmp_path / "index.html").read_text("utf-8")
    assert all(text in page for text in ["CustomerId", "some/model", "abc123"])


def test_the_csv_table_of_one_task_names_that_task(study, tmp_path):
    invoke_cli("run", study(algorithms=["PA"], metrics=["mistakes", "recall", "mcc"]), "--out", tmp_path)
    assert [row["Task"] for row in read_csv(tmp_path / "study/tables/results-2.csv")] == ["south"]


def test_a_failure_in_the_sweep_names_its_value(tmp_path):
    manifest = write_synthetic_store(tmp_path, sweeps=[SweepRecord(parameter="C", values=[1, 8], metric="mistakes")])
    failure = Failure(message="diverged")
    manifest.groups.append(RunGroup(key="key", task="domain0", algorithm="PA", sweep_index=1, failure=failure))
    assert list_failure_notes(manifest) == ["Failure of PA on domain0 at C=8 of the sweep: diverged"]
