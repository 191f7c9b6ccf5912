"""The CSV files for further analysis, which hold the numbers unrounded."""

from collections.abc import Sequence

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.statistics import compute_confidence_interval, compute_std
from otl_bench.report.cells import rank_cells
from otl_bench.report.naming import name_sweep
from otl_bench.results.experiment import Cell, ExperimentResults
from otl_bench.results.export import RUNS_FILE, format_csv_rows, format_runs_csv
from otl_bench.results.records import NO_SOURCES, Variant

_SUMMARY_HEADER = (
    *("task", "algorithm", "features", "hindsight_source", "replicates", "metric"),
    *("mean", "deviation", "low", "high", "p_against_best"),
)


def format_csv_files(results: ExperimentResults) -> dict[str, str]:
    files = {RUNS_FILE: format_runs_csv(results), "summary.csv": format_summary_csv(results)}
    manifest = results.manifest
    for number, sweep in enumerate(manifest.sweeps):
        values = {Variant(number, index): value for index, value in enumerate(sweep.values)}
        column = "source_count" if sweep.parameter == "sources" else sweep.parameter  # `sources` has their names
        files[f"{name_sweep(manifest, number)}.csv"] = format_runs_csv(results, [sweep.metric], column, values)
        if sweep.gain:
            values = {variant._replace(ablation=NO_SOURCES.ablation): value for variant, value in values.items()}
            name = f"{name_sweep(manifest, number)}-no-sources.csv"
            files[name] = format_runs_csv(results, [sweep.metric], column, values)
    groups = (group for group in manifest.groups if group.sweep_index is None)
    if ablations := {group.variant: group.ablation for group in groups if group.ablation}:
        files["ablations.csv"] = format_runs_csv(results, manifest.metrics, "ablation", ablations)
    return files


def format_summary_csv(results: ExperimentResults) -> str:
    """Return a row for each cell of the result tables."""
    manifest = results.manifest
    rows: list[Sequence[object]] = [_SUMMARY_HEADER]
    for task in manifest.tasks:
        for metric in manifest.metrics:
            p_values = rank_cells(results, task, metric).p_values
            for label, cell in results.get_cells(task).items():
                description = task, label, manifest.algorithms[label].features, cell.oracle_source, len(cell.runs)
                rows.append([*description, metric, *_format_statistics(cell, metric, p_values.get(label))])
    return format_csv_rows(rows)


def _format_statistics(cell: Cell, metric: str, p_value: float | None) -> list[str]:
    values = cell.get_values(metric)
    if values is None:
        return [cell.get_status(metric), "", "", "", ""]
    interval = compute_confidence_interval(values, METRICS[metric].bounds) or (None, None)
    numbers = values.mean(), compute_std(values), *interval, p_value
    return ["" if number is None else f"{number:.10g}" for number in numbers]
