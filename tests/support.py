import csv
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from otl_bench.cli.main import main
from otl_bench.config.load import load_config
from otl_bench.config.selection import Selection
from otl_bench.experiment.api import plan_experiment
from otl_bench.experiment.runner import execute_plan, list_pending_runs, prepare_runs
from otl_bench.results.experiment import ExperimentResults
from otl_bench.results.records import MAIN
from otl_bench.results.store import open_store

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "otl_bench"]
DOMAINS = ("north", "south", "west")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the real data in ../shared")


def make_domain(name, rows=40, width=6):
    """Small counts, and labels 0 and 1 from a noisy rule."""
    rng = np.random.RandomState(sum(name.encode()))
    X = rng.poisson(1.0, (rows, width)).astype(float)
    return X, (X @ (-1.0) ** np.arange(width) + rng.normal(size=rows) > 0).astype(int)


def format_svmlight(X, labels, base=1):
    pairs = [" ".join(f"{j + base}:{value:g}" for j, value in enumerate(row) if value) for row in X]
    return "".join(f"{label} {text}\n" for label, text in zip(labels, pairs, strict=True))


def write_config(directory, **keys):
    path = directory / "study.yaml"
    keys = {"name": "study", "algorithms": ["PA", "PAIO", "HomOTLMS"], "replicates": 3, **keys}
    path.write_text(yaml.safe_dump(keys, sort_keys=False), "utf-8")
    return path


def write_study(directory, **keys):
    for name in DOMAINS:
        if not (directory / f"{name}.svm").exists():
            (directory / f"{name}.svm").write_text(format_svmlight(*make_domain(name)))
    dataset = {"kind": "files", "domains": {name: f"{name}.svm" for name in DOMAINS}}
    return write_config(directory, **{"dataset": dataset, **keys})


def build_config_plan(path, **flags):
    return plan_experiment(load_config(path), Selection(**flags))


@contextmanager
def open_executed_store(path, workers=1, **flags):
    """Do everything that `run` does except for the report, and yield the manifest and the store."""
    plan = build_config_plan(path, **flags)
    with TemporaryDirectory() as directory, open_store(Path(directory)) as store:
        runs = list_pending_runs(plan, store)
        prepare_runs(load_config(path), runs)
        execute_plan(plan, runs, store, workers)
        yield plan.manifest, store


def execute_config(path, **options):
    with open_executed_store(path, **options) as (manifest, store):
        return ExperimentResults(manifest, store)


def execute_runs(path, **options):
    """Return the run records by task and label. The groups of an algorithm that runs on each source are joined."""
    records = {}
    with open_executed_store(path, **options) as (manifest, store):
        assert not manifest.get_failures()
        for group in manifest.groups:
            if group.variant == MAIN:
                records.setdefault((group.task, group.algorithm), []).extend(
                    store.iter_runs(group, manifest.replicates)
                )
    return records


def count_config_mistakes(path, **options):
    results = execute_config(path, **options)
    assert not results.failures
    return {
        (task, label): [run.mistakes for run in cell.runs]
        for task in results.manifest.tasks
        for label, cell in results.get_cells(task).items()
    }


def compute_config_rates(path, **options):
    """Return the mean mistake rate, in per cent, by label and then by task."""
    results = execute_config(path, **options)
    rates = {}
    for task in results.manifest.tasks:
        for label, cell in results.get_cells(task).items():
            rates.setdefault(label, {})[task] = cell.get_values("mistakes").mean()
    return rates


def invoke_cli(*arguments, status=0):
    """The command's output. An exception, which users would see as a traceback, fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def run_command(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=280, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_untimed_runs(directory):
    return [
        {key: text for key, text in row.items() if "seconds" not in key} for row in read_csv(directory / "runs.csv")
    ]
