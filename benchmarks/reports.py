"""The report at sizes that stress it: many domains, and long streams with many replicates."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Measurement, measure_process
from otl_bench.evaluation.metrics import requires_scores
from otl_bench.results.records import (
    AlgorithmRecord,
    DomainRecord,
    Manifest,
    RunDetails,
    RunGroup,
    RunRecord,
    RunScores,
    TaskRecord,
)
from otl_bench.results.store import open_store

ERROR_RATES = {"PA": 0.3, "PAIO": 0.25, "HomOTLMS": 0.2}
MAX_REPORT_MEGABYTES = 500


def write_synthetic_store(directory, error_rates=ERROR_RATES, n_tasks=2, n_rows=200, replicates=3, **fields):
    """Store random runs in which each domain is the target in turn, and return the manifest.

    `error_rates` maps each label to its expected error rate. The first algorithm uses no sources, and the last one
    has source weights. `fields` replace those of the manifest.
    """
    rng = np.random.default_rng(list(directory.name.encode()))
    domains = [f"domain{index}" for index in range(max(n_tasks, 2))]
    tasks = {
        name: TaskRecord(target=name, sources=[other for other in domains if other != name])
        for name in domains[:n_tasks]
    }
    shape = {"rows": n_rows, "columns": 5, "source_columns": 5, "class_counts": [n_rows // 2, n_rows - n_rows // 2]}
    defaults = {
        "name": directory.name,
        "title": directory.name,
        "config": {},
        "replicates": replicates,
        "seed": 0,
        "metrics": ["mistakes", "time"],
        "classes": ["no", "yes"],
        "domains": {name: DomainRecord(**shape, fingerprint=f"{directory.name}-{name}") for name in domains},
        "tasks": tasks,
        "algorithms": {label: AlgorithmRecord(name=label, settings="", features="raw") for label in error_rates},
        "groups": [
            RunGroup(key=f"{task} {label}", task=task, algorithm=label) for task in tasks for label in error_rates
        ],
        "versions": {},
    }
    manifest = Manifest(**defaults | fields)
    labels = list(error_rates)
    with open_store(directory) as store:
        for task, record in tasks.items():
            for replicate in range(1, replicates + 1):
                y_true = rng.permutation(n_rows) % 2
                for label, rate in error_rates.items():
                    sources = [] if label == labels[0] else record.sources
                    run = _draw_run(rng, y_true, rate, sources, label == labels[-1], requires_scores(manifest.metrics))
                    store.add_run(f"{task} {label}", replicate, run)
        store.put_manifest("", manifest)
    return manifest


def _draw_run(rng, y_true, error_rate, sources, has_weights, has_scores):
    y_pred = y_true ^ (rng.random(len(y_true)) < error_rate)
    details = RunDetails(sources=sources, machine="synthetic")
    run = RunRecord(y_true, y_pred, rng.exponential(1e-3), 1e-3, details)
    if has_scores:
        run = run._replace(scores=RunScores((2 * y_pred - 1) * rng.random(len(y_true)), None))
    if has_weights and sources:
        weights = np.exp(rng.normal(0, 0.1, (100, len(sources))).cumsum(axis=0))
        details.weighted_sources = sources
        details.mmd = dict.fromkeys(sources, 0.1)
        run = run._replace(source_weights=weights / weights.sum(axis=1, keepdims=True))
    return run


def measure_report(**sizes):
    """Return the seconds and peak megabytes of `otl-bench report` on a new synthetic store."""
    with TemporaryDirectory() as name:
        directory = Path(name, "study")
        write_synthetic_store(directory, **sizes)
        return measure_process("-m", "otl_bench", "report", directory)


def measure_large_reports():
    small_seconds, _ = measure_report(n_tasks=10, replicates=20)
    seconds, megabytes = measure_report(n_tasks=100, replicates=20)
    data = "100 domains of 200 rows"
    yield Measurement(
        "Report", data, "time over 10 domains", seconds / small_seconds, seconds, megabytes, most=4, published=True
    )
    seconds, megabytes = measure_report(error_rates={"PA": 0.3}, n_tasks=1, n_rows=200_000, replicates=500)
    data = "200,000 rows × 500 replicates"
    ratio = megabytes / MAX_REPORT_MEGABYTES
    yield Measurement(
        "Report", data, f"memory over {MAX_REPORT_MEGABYTES} MB", ratio, seconds, megabytes, most=1, published=True
    )
