"""The snapshots in results/ are those of today's code, and they support the project's claims."""

from statistics import fmean, geometric_mean

import pytest

from benchmarks import cross_language, result_tables
from benchmarks.snapshots import read_means, read_snapshot, write_snapshot
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.config.load import load_config
from otl_bench.config.selection import Selection
from otl_bench.registry import get_components
from otl_bench.results.export import RUNS_FILE, format_runs_csv
from tests.support import (
    ROOT,
    SHARED,
    compute_config_rates,
    execute_config,
    invoke_cli,
    needs_shared,
    read_csv,
    run_command,
)

# Each experiment with the algorithms to run again, or with none for all of them.
SAMPLES = [
    ("digits", ()),
    ("digits-ten", ()),
    ("newsgroups", ()),
    ("sentiment", ()),
    ("newsgroups-fgm", ("PA",)),
    ("newsgroups-gaussian", ("HomOTL-I",)),
    ("newsgroups-hetero", ()),
    ("newsgroups-best", ("NaiveBayes", "AROW", "river logistic", "StackOTL")),
    ("newsgroups-best", ("Vowpal Wabbit",)),
    ("newsgroups-hetero-best", ("StackOTL",)),
    ("newsgroups-classic", ("SourceOnly + kliep", "SourceOnly + pca", "Bottleneck", "PriorLogistic", "JointLogistic")),
    ("heart", ()),
    ("bike", ("StackOTL",)),
    ("cdol", ("PA", "CDOL")),
    ("synthetic", ("StackOTL",)),
    ("cross-language", ()),
    ("codebook", ()),
]
REAL_DATA_MARKS = [needs_shared, pytest.mark.results]
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")


def get_config_path(name, directory):
    if name == "cross-language":
        return cross_language.write_study(SHARED / "reuters-sample", directory)
    return list_bundled_configs()[name]


def select_algorithms(path, algorithms):
    return Selection(algorithms=algorithms).select_algorithms(load_config(path).experiment)


def index_first_replicates(rows, task, labels):
    return {
        (row["algorithm"], row["sources"]): float(row.get("mae") or row["mistakes"])
        for row in rows
        if row["replicate"] == "1" and row["task"] == task and row["algorithm"] in labels
    }


@pytest.mark.parametrize(
    ("name", "algorithms"),
    [pytest.param(*sample, id=sample[0], marks=[] if "digits" in sample[0] else REAL_DATA_MARKS) for sample in SAMPLES],
)
def test_a_fresh_run_equals_the_snapshot(name, algorithms, tmp_path):
    """The first replicate of the last task. On another processor, rounding may decide a tie differently."""
    path = get_config_path(name, tmp_path)
    selected = select_algorithms(path, algorithms)
    for algorithm in selected:
        if module := getattr(algorithm, "external_module", None):
            pytest.importorskip(module)
    labels = [algorithm.label for algorithm in selected]
    snapshot = read_snapshot(name)
    task = snapshot[-1]["task"]
    results = execute_config(path, tasks=(task,), algorithms=algorithms, replicates=1)
    (tmp_path / RUNS_FILE).write_text(format_runs_csv(results), "utf-8")
    actual = index_first_replicates(read_csv(tmp_path / RUNS_FILE), task, labels)
    assert len(actual) >= len(labels)
    tolerance = 0.005 if name == "codebook" else 2
    assert actual == pytest.approx(index_first_replicates(snapshot, task, labels), abs=tolerance)


def test_the_samples_cover_every_learner_and_predictor():
    configs = list_bundled_configs()
    names = {
        algorithm.name
        for name, algorithms in SAMPLES
        if name in configs
        for algorithm in select_algorithms(configs[name], algorithms)
    }
    assert names == {*get_components("algorithm"), *get_components("predictor")}


def compute_distances(table, algorithm):
    published = result_tables.get_published_rates(table)
    path = list_bundled_configs()[result_tables.PAPER_EXPERIMENTS[table]]
    rates = compute_config_rates(path, algorithms=(algorithm,))[algorithm]
    return [abs(rate - published[algorithm, task][0]) for task, rate in rates.items()]


@needs_shared
@pytest.mark.results
def test_the_papers_own_algorithms_reproduce():
    assert max(compute_distances(5, "HomOTLMS")) <= 1.0
    assert max(compute_distances(13, "HetOTLMS")) <= 1.5
    assert fmean(compute_distances(14, "HetOTLMS")) <= 1.2


def test_stackotl_leads_in_the_studies_that_are_too_slow_to_repeat():
    """Embeddings take half an hour to compute, and the label schedules need every rival."""
    means = result_tables.compute_text_means("text")
    stack_mean = means.pop("StackOTL")
    assert stack_mean <= 2.8
    assert stack_mean < min(means.values())
    assert fmean(read_means("office-caltech-images")["StackOTL", "embed"].values()) <= 2.0
    for key, rates in result_tables.compute_held_out_means().items():
        assert rates["StackOTL"] < min(rates["PAIO"], rates["HomOTLMS"]), key
    table = {row.pop("Mistake (%)"): row for row in read_csv(ROOT / "results/stackotl-schedules.csv")}
    for column, value in table.pop("StackOTL").items():
        assert float(value) < min(float(row[column]) for row in table.values() if row[column]), column


def test_the_readme_compares_stackotl_with_homotlms_on_equal_features():
    rates = read_means("newsgroups-best", "sentiment-best")
    cells = [f"{geometric_mean(rates[label, 'tfidf'].values()):.2f}" for label in ("StackOTL", "HomOTLMS")]
    assert " | ".join(cells) in (ROOT / "README.md").read_text("utf-8")


def test_codebook_transfer_reproduces():
    errors = result_tables.read_codebook_errors()
    assert len(errors) == 9
    assert max(abs(cell["CBT"] - cell["Published CBT"]) for cell in errors.values()) <= 0.05


def test_a_snapshot_omits_only_the_times(tmp_path):
    (tmp_path / RUNS_FILE).write_text('task,seconds,source_seconds,mistakes\n"a, b",0.1,0.2,3\n', "utf-8")
    write_snapshot(tmp_path)
    assert read_csv(tmp_path / "snapshot.csv") == [{"task": "a, b", "mistakes": "3"}]


@needs_git
def test_few_results_are_tracked():
    assert len(run_command("git", "ls-files", "results", cwd=ROOT).splitlines()) < 100


@needs_git
def test_git_ignores_every_file_that_the_demo_writes(tmp_path):
    invoke_cli("run", "digits", "--replicates", 2, "--jobs", 1, "--out", tmp_path / "results")
    paths = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file())
    assert "results/digits/runs.csv" in paths
    assert run_command("git", "check-ignore", *paths, cwd=ROOT).splitlines() == paths
