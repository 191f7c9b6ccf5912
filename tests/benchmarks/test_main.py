"""The benchmark's registry and output files. Nothing here is timed."""

import ast
import math
import sys

import pytest

import benchmarks.__main__ as benchmark
from benchmarks import cases, ratings
from benchmarks.measure import Measurement
from otl_bench.registry import get_components
from tests.support import ROOT, read_csv


def test_every_registered_group_exists():
    for module, groups in benchmark.GROUPS_BY_MODULE.items():
        tree = ast.parse((ROOT / "benchmarks" / f"{module}.py").read_bytes())
        assert set(groups) <= {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}


def test_every_built_in_learner_has_a_case():
    expected = {name for name, spec in get_components("algorithm").items() if not spec.required_module}
    assert expected <= {case.name for case in cases.list_stream_cases()}


def test_only_an_absent_optional_library_skips_a_group(monkeypatch):
    row = Measurement("PA", "small", "speed", 1.0, 1.0, 1.0)

    def generate_rows():
        yield row
        import skada  # noqa: F401

    monkeypatch.setitem(sys.modules, "skada", None)
    monkeypatch.setattr(ratings, "measure_rating_predictors", generate_rows)
    note = "The rest of measure_rating_predictors was skipped: skada is not installed."
    assert benchmark.run_group("measure_rating_predictors") == ([row], note)
    monkeypatch.setattr(benchmark, "OPTIONAL_LIBRARIES", ())
    with pytest.raises(ModuleNotFoundError):
        benchmark.run_group("measure_rating_predictors")


def test_the_published_table_has_the_marked_rows_and_every_missed_target(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "RESULTS_DIRECTORY", tmp_path)
    rows = [
        Measurement("Marked", "", "speed", 3.0, 1.0, 1.0, least=2, published=True),
        Measurement("Slow", "", "time", 3.0, 1.0, math.nan, most=2),
        Measurement("Detail", "", "speed", 3.0, 1.0, 1.0, least=2),
    ]
    benchmark.write_results(rows, [])
    published = (tmp_path / "benchmark.md").read_text("utf-8")
    assert [row.work for row in rows if row.work in published] == ["Marked", "Slow"]
    assert [row["Target"] for row in read_csv(tmp_path / "benchmark-full.csv")] == ["≥ 2", "≤ 2 missed", "≥ 2"]
