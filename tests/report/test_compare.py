import re
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from benchmarks.reports import write_synthetic_store
from otl_bench import load_results
from otl_bench.evaluation.ranking import run_control_tests
from otl_bench.results.records import Failure, TaskRecord
from otl_bench.results.store import open_store
from tests.support import invoke_cli, read_csv

pytestmark = pytest.mark.usefixtures("skip_drawing")
ERROR_RATES = {"A": 0.3, "B": 0.3, "C": 0.05}


def run_comparison(directory, *options, status=0):
    output = invoke_cli("compare", directory / "results", "--out", directory / "comparison", *options, status=status)
    return " ".join(output.split())


def test_ranks_and_tests_agree_with_pandas_and_scipy(tmp_path, skip_drawing):
    for name in ("first", "second"):
        write_synthetic_store(tmp_path / "results" / name, ERROR_RATES, n_tasks=8)
    output = run_comparison(tmp_path)
    totals = load_results(tmp_path / "results").pivot_table("mistakes", ["experiment", "task"], "algorithm", "sum")
    *rows, means, ranks = read_csv(tmp_path / "comparison/tables/results.csv")
    assert len(rows) == 16
    for label in ERROR_RATES:
        assert float(means[label]) == pytest.approx(totals[label].mean() / 6, abs=0.0051)
        assert float(ranks[label]) == pytest.approx(totals.rank(axis=1)[label].mean(), abs=0.0051)
    assert f"= {scipy.stats.friedmanchisquare(*totals.values.T).statistic:.2f}, p" in output
    pairs = pd.read_csv(tmp_path / "comparison/tables/pairwise-tests.csv")
    assert pairs["Significant"].tolist() == ["yes", "yes", "no"]
    differences = totals["A"] - totals["B"]
    expected_p_value = scipy.stats.wilcoxon(differences[differences != 0]).pvalue
    assert pairs["Adjusted p"].iloc[-1] == pytest.approx(expected_p_value, rel=0.01)
    [diagram] = skip_drawing
    assert (next(iter(diagram.average_ranks)), diagram.cliques, diagram.warning) == ("C", [(1, 2)], "")
    assert {path.suffix for path in tmp_path.glob("comparison/*/*")} == {".md", ".csv", ".tex", ".pdf", ".png"}


def test_a_control_is_tested_where_all_pairs_are_too_many(tmp_path, skip_drawing):
    error_rates = {label: 0.02 + 0.1 * index for index, label in enumerate("ABCDEFGHI")}
    write_synthetic_store(tmp_path / "results/first", error_rates, n_tasks=6, n_rows=1000)
    assert "Too few tasks" in run_comparison(tmp_path)
    assert "Too few tasks" not in run_comparison(tmp_path, "--control", "A")
    rows = read_csv(tmp_path / "comparison/tables/control-tests.csv")
    assert [(row["Algorithm"], row["Against"], row["Wins"]) for row in rows] == [("A", x, "6") for x in "BCDEFGHI"]
    assert [row["Significant"] for row in rows] == ["no"] * 3 + ["yes"] * 5
    assert [row["bars"] for row in read_csv(tmp_path / "comparison/figures/critical-difference.csv")] == [
        *"1111",
        *[""] * 5,
    ]
    assert "--control: unknown algorithm 'Z'" in run_comparison(tmp_path, "--control", "Z", status=1)


def test_the_control_test_equals_an_enumeration_of_all_rankings():
    losses = np.array([[1, 2, 3], [1, 3, 2], [2, 1, 3], [1, 2, 3]])
    rank_sums = np.array(list(product(permutations([1, 2, 3]), repeat=4))).sum(axis=1)
    second, third = (np.mean(abs(rank_sums[:, 0] - rank_sums[:, 1]) >= difference) for difference in (3, 6))
    assert run_control_tests(losses, 0) == pytest.approx({1: second, 2: 2 * third})


def test_a_greater_is_better_metric_ranks_the_highest_first(tmp_path):
    write_synthetic_store(tmp_path / "results/first", ERROR_RATES)
    run_comparison(tmp_path, "--metric", "accuracy")
    assert read_csv(tmp_path / "comparison/tables/ranks.csv")[0]["Algorithm"] == "C"
    assert "no scores, which log_loss needs" in run_comparison(tmp_path, "--metric", "log_loss", status=1)


@pytest.mark.parametrize(("n_tasks", "message"), [(1, "fewer than 6"), (5, "fewer than 6"), (6, "fewer than 7 tasks")])
def test_too_few_tasks_are_named_as_such(tmp_path, skip_drawing, n_tasks, message):
    write_synthetic_store(tmp_path / "results/first", ERROR_RATES, n_tasks=n_tasks)
    assert re.search(f"Too few tasks to test.*{message}", run_comparison(tmp_path))
    assert skip_drawing[0].cliques == [(0, 2)]
    assert "Too few tasks" in skip_drawing[0].warning


def test_failed_and_absent_cells_are_never_ranked_in_silence(tmp_path, skip_drawing):
    manifest = write_synthetic_store(tmp_path / "results/first", ERROR_RATES | {"D": 0.1})
    write_synthetic_store(tmp_path / "results/second", ERROR_RATES, label_delay=4)
    manifest.groups[2].failure = Failure(message="failure")
    with open_store(tmp_path / "results/first") as store:
        store.put_manifest("", manifest)
    run_comparison(tmp_path)
    text = (tmp_path / "comparison/tables/results.tex").read_text("utf-8")
    assert "C is not ranked: failed on first/domain0." in text
    assert "D is not ranked: not run on second/domain0, second/domain1." in text
    assert re.search("For second: [^:]*delay of 4 rows", text)
    assert set(skip_drawing[0].average_ranks) == {"A", "B"}
    assert "2 of 4 algorithms" in skip_drawing[0].warning


def test_equal_directory_names_stay_apart_and_a_repeated_target_is_reported(tmp_path):
    for parent in ("a", "b"):
        write_synthetic_store(tmp_path / parent / "study", n_tasks=1)
    output = invoke_cli("compare", tmp_path / "a", tmp_path / "b", tmp_path / "a/study", "--out", tmp_path / "out")
    assert "Summary of 2 tasks" in output
    assert "assume independent tasks" in output


@pytest.mark.parametrize("output_directory", ["results", "results/first"])
def test_the_comparison_replaces_no_other_page(tmp_path, output_directory):
    write_synthetic_store(tmp_path / "results/first")
    invoke_cli("report", tmp_path / "results")
    page = tmp_path / output_directory / "index.html"
    expected = page.read_bytes()
    assert "replace" in invoke_cli("compare", tmp_path / "results", "--out", page.parent, status=1)
    assert page.read_bytes() == expected


def test_the_table_names_the_positive_class_and_the_overlap_with_the_sources(tmp_path):
    tasks = {"domain0": TaskRecord(target="domain0", sources=["domain1"], overlap_fraction=0.25)}
    write_synthetic_store(tmp_path / "results" / "study", n_tasks=1, tasks=tasks)
    run_comparison(tmp_path, "--metric", "recall")
    text = (tmp_path / "comparison" / "tables" / "results.md").read_text("utf-8")
    assert "are those of the class yes." in text
    assert "also occur in a source: study/domain0 25.0%" in text
    assert "mae does not apply to a classification experiment" in run_comparison(tmp_path, "--metric", "mae", status=1)
