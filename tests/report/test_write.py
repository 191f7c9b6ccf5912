import pickle
import re
import sys

import pytest

from benchmarks.reports import write_synthetic_store
from otl_bench.report.write import finish_report, write_tables
from otl_bench.results.store import open_store
from tests.support import invoke_cli, run_command


def read_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*.*") if "store" not in path.parts}


def test_tables_come_first_and_the_rest_needs_no_store(tmp_path, skip_drawing):
    manifest = write_synthetic_store(tmp_path)
    with open_store(tmp_path) as store:
        pending = write_tables(store, manifest, tmp_path)
    assert (tmp_path / "tables/results.tex").exists()
    assert not skip_drawing
    finish_report(pickle.loads(pickle.dumps(pending)))
    assert [chart.name for chart in skip_drawing] == ["stream", "window", "source-weights"]
    assert (tmp_path / "index.html").exists()


def test_an_unchanged_report_is_not_written_again_and_imports_no_heavy_library(tmp_path, skip_drawing):
    write_synthetic_store(tmp_path)
    expected_output = invoke_cli("report", tmp_path)
    times = read_modification_times(tmp_path)
    assert invoke_cli("report", tmp_path) == expected_output
    imports = run_command(sys.executable, "-X", "importtime", "-m", "otl_bench", "report", tmp_path)
    assert re.search(r"\| +numpy$", imports, re.M)
    assert not re.search(r"\| +(matplotlib|scipy|sklearn|numba|pandas)$", imports, re.M)
    assert read_modification_times(tmp_path) == times


def test_only_figures_that_are_missing_or_changed_are_drawn_again(tmp_path, skip_drawing):
    write_synthetic_store(tmp_path)
    invoke_cli("report", tmp_path)
    table = (tmp_path / "tables/results.md").read_bytes()
    (tmp_path / "tables/results.md").write_text("edited")
    (tmp_path / "figures/window.pdf").unlink()
    skip_drawing.clear()
    invoke_cli("report", tmp_path)
    assert (tmp_path / "tables/results.md").read_bytes() == table
    assert [chart.name for chart in skip_drawing] == ["window"]
    write_synthetic_store(tmp_path, {"PA": 0.1, "PAIO": 0.25, "HomOTLMS": 0.2})  # the source weights stay the same
    skip_drawing.clear()
    invoke_cli("report", tmp_path)
    assert [chart.name for chart in skip_drawing] == ["stream", "window"]


def test_no_file_outlives_its_numbers_even_if_the_figures_are_interrupted(tmp_path, skip_drawing):
    write_synthetic_store(tmp_path, n_tasks=5)
    invoke_cli("report", tmp_path)
    (tmp_path / "tables/mine.md").write_text("a user's file")
    manifest = write_synthetic_store(tmp_path, n_tasks=2)
    with open_store(tmp_path) as store:
        write_tables(store, manifest, tmp_path)
    assert not [*tmp_path.glob("tables/results-*"), *tmp_path.glob("figures/*"), *tmp_path.glob("*.html")]
    assert (tmp_path / "tables/mine.md").exists()
    invoke_cli("report", tmp_path)
    assert len(list(tmp_path.glob("figures/*"))) == 6


def test_the_index_shows_headlines_and_no_empty_column(tmp_path, skip_drawing):
    write_synthetic_store(tmp_path / "study", {"A": 0.3, "B": 0.0})
    invoke_cli("report", tmp_path)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "B, Mistake (%): 0.00" in page
    assert re.findall("<th>(.*?)</th>", page) == ["Experiment", "Title", "Best mean over the tasks"]


@pytest.mark.parametrize("is_users_page", [False, True])
def test_one_experiments_report_renews_the_index_above_it_and_no_other_page(tmp_path, skip_drawing, is_users_page):
    write_synthetic_store(tmp_path / "first")
    invoke_cli("report", tmp_path)
    (tmp_path / ".index.lock").unlink(missing_ok=True)
    if is_users_page:
        (tmp_path / "index.html").write_text("<title>Home</title>")
    write_synthetic_store(tmp_path / "second")
    invoke_cli("report", tmp_path / "second")
    assert ("second" in (tmp_path / "index.html").read_text("utf-8")) != is_users_page
