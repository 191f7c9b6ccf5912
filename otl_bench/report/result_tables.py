"""The tables of measurements, in the paper's two layouts, and the tables that qualify them."""

import json
from collections import Counter
from collections.abc import Mapping
from itertools import batched

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.statistics import SIGNIFICANCE_LEVEL, compute_confidence_interval
from otl_bench.report import notes
from otl_bench.report.cells import (
    beats_trivial_rates,
    format_metric_title,
    format_number,
    rank_cells,
    summarize_cell,
)
from otl_bench.report.naming import create_table
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values, format_significant
from otl_bench.results.experiment import Cell, ExperimentResults, TrivialRates
from otl_bench.results.records import Manifest

_TASKS_PER_TABLE = 4
_MAX_METRICS_SIDE_BY_SIDE = 2
_TIE_MARK = "†"


def build_result_tables(results: ExperimentResults) -> list[Table]:
    """Put one or two metrics side by side for several tasks. With more metrics, give each task its own table."""
    manifest = results.manifest
    parts = list(batched(manifest.tasks, 1 if _has_table_per_task(manifest) else _TASKS_PER_TABLE, strict=False))
    oracle_sources = {cell.oracle_source for task in manifest.tasks for cell in results.get_cells(task).values()}
    source_marks = {source: f"({number})" for number, source in enumerate(sorted(filter(None, oracle_sources)), 1)}
    return [
        _build_result_table(results, tasks, part if len(parts) > 1 else 0, source_marks)
        for part, tasks in enumerate(parts, 1)
    ]


def build_trivial_rate_table(rates_by_task: dict[str, TrivialRates], metric: str) -> Table:
    """`metric` is a manifest's `error_metric`."""
    wording = notes.ERROR_WORDINGS[metric]
    title, description, name = wording.constant_title, wording.constant_value, wording.table_name
    columns = [*build_text_columns("Task"), Column(title), Column("No change")]
    table = Table(name, f"{METRICS[metric].title} of trivial predictors", columns)
    for task, rates in rates_by_task.items():
        table.rows.append(build_values(task, *(format_number(rate, metric) for rate in rates)))
    table.notes.append(
        f"{title} always predicts the target's {description}, known in hindsight. No change predicts the latest label "
        "that has arrived."
    )
    return table


def build_interval_table(results: ExperimentResults) -> Table:
    """Give every algorithm's confidence intervals, where each task has its own table of results."""
    manifest = results.manifest
    in_milliseconds = _fits_milliseconds(results, tuple(manifest.tasks))
    columns = build_text_columns("Task", "Algorithm")
    columns += [Column(format_metric_title(metric, in_milliseconds)) for metric in manifest.metrics]
    table = create_table(manifest, "intervals", "95% confidence intervals of the means", columns)
    if _has_table_per_task(manifest) and manifest.has_independent_replicates:
        for task in manifest.tasks:
            for label, cell in results.get_cells(task).items():
                intervals = [_format_interval(cell, metric, in_milliseconds) for metric in manifest.metrics]
                table.rows.append(build_values(task, label, *intervals))
    table.notes.append("Student's t intervals over the replicates, clipped to each metric's range.")
    return table


def build_tuning_table(results: ExperimentResults) -> Table:
    columns = build_text_columns("Task", "Algorithm", "Hyperparameters")
    table = create_table(results.manifest, "tuned", "Hyperparameters chosen on the sources", columns)
    for task in results.manifest.tasks:
        for label, cell in results.get_cells(task).items():
            choices = Counter(_format_choice(run.details.tuned) for run in cell.runs if run.details.tuned)
            texts = [f"{text} ({count} of {len(cell.runs)} replicates)" for text, count in choices.most_common()]
            if choices:
                table.rows.append(build_values(task, label, "; ".join(texts if len(choices) > 1 else choices)))
    table.notes.append("Each choice uses the task's sources alone, and no label of the target.")
    fallback = results.manifest.label_type.error_metric
    if (metric := results.manifest.tuning_metric) not in (None, fallback):
        table.notes[0] += f" It optimises {metric}, or {fallback} for a learner that has no value of it."
    return table


def build_training_table(results: ExperimentResults) -> Table:
    manifest = results.manifest
    columns = [*build_text_columns("Algorithm"), *map(Column, manifest.tasks)]
    scope = "mean over the replicates" if manifest.resample_sources else "once for each task"
    table = create_table(manifest, "source-training", f"Source training (ms), {scope}", columns)
    cells_by_task = [results.get_cells(task) for task in manifest.tasks]
    for label in manifest.algorithms:
        cells = [task_cells[label] for task_cells in cells_by_task]
        if any(cell.uses_sources for cell in cells):
            table.rows.append(build_values(label, *(_format_training_time(manifest, cell) for cell in cells)))
    return table


def _has_table_per_task(manifest: Manifest) -> bool:
    return len(manifest.metrics) > _MAX_METRICS_SIDE_BY_SIDE


def _has_mixed_features(manifest: Manifest) -> bool:
    return len({algorithm.features for algorithm in manifest.algorithms.values()}) > 1


def _fits_milliseconds(results: ExperimentResults, tasks: tuple[str, ...]) -> bool:
    return all(run.seconds < 1 for task in tasks for cell in results.get_cells(task).values() for run in cell.runs)


def _format_choice(parameters: Mapping[str, object]) -> str:
    return ", ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in parameters.items()
    )


def _format_training_time(manifest: Manifest, cell: Cell) -> str:
    runs = cell.runs if manifest.resample_sources else cell.runs[:1]
    if not runs:
        return cell.get_status("time")
    return format_significant(1e3 * sum(run.source_seconds for run in runs) / len(runs))


def _format_interval(cell: Cell, metric: str, in_milliseconds: bool) -> str:
    values = cell.get_values(metric)
    if values is None:
        return cell.get_status(metric)
    interval = compute_confidence_interval(values, METRICS[metric].bounds) or ()
    return f"[{', '.join(format_number(bound, metric, in_milliseconds, values.mean()) for bound in interval)}]"


def _build_result_table(
    results: ExperimentResults, tasks: tuple[str, ...], part: int, source_marks: dict[str, str]
) -> Table:
    manifest = results.manifest
    only_task = tasks[0] if _has_table_per_task(manifest) else None
    caption = manifest.title
    if only_task or part:
        caption += f": {tasks[0]}" if len(tasks) == 1 else f": {tasks[0]} to {tasks[-1]}"
    table = create_table(manifest, "results", caption, build_text_columns("Algorithm"), part, only_task)
    table.rows = [[Value(label)] for label in manifest.algorithms]
    table.best_meaning = "the best mean"
    features = [algorithm.features for algorithm in manifest.algorithms.values()]
    table.constants = {"Replicates": str(manifest.replicates), **table.constants}
    if _has_mixed_features(manifest):
        _append_column(table, Column("Features", numeric=False), build_values(*features))
    else:
        table.constants = {"Features": features[0], **table.constants}
    if only_task:
        table.constants["Task"] = only_task
    in_milliseconds = _fits_milliseconds(results, tasks)
    for task in tasks:
        for metric in manifest.metrics:
            column = Column(format_metric_title(metric, in_milliseconds), "" if only_task else task)
            _append_column(table, column, _build_column(results, task, metric, in_milliseconds, source_marks))
    table.notes = _list_notes(results, tasks, source_marks)
    return table


def _append_column(table: Table, column: Column, values: list[Value]) -> None:
    table.columns.append(column)
    for row, value in zip(table.rows, values, strict=True):
        row.append(value)


def _build_column(
    results: ExperimentResults, task: str, metric: str, in_milliseconds: bool, source_marks: dict[str, str]
) -> list[Value]:
    metrics = results.manifest.metrics
    error_metrics = ("cost",) if results.manifest.costs else ("mistakes", "accuracy", "rmse", "relative_rmse", "r2")
    error_metric = next((name for name in metrics if name in error_metrics), metrics[0])
    ranking = rank_cells(results, task, metric)
    cells = results.get_cells(task)
    column = []
    for label, cell in cells.items():
        value = summarize_cell(cell, metric, in_milliseconds)
        is_best = label in ranking.best_labels and len(cells) > 1
        remarks = {"": "best"} if is_best else {}
        if label not in ranking.best_labels and ranking.p_values.get(label, 0) >= SIGNIFICANCE_LEVEL:
            remarks[_TIE_MARK] = "not significantly different from the best"
        if metric == error_metric and beats_trivial_rates(results, task, cell) is False:
            remarks[notes.TRIVIAL_MARK] = notes.TRIVIAL_REMARK
        if metric == metrics[0] and cell.oracle_source:
            remarks[source_marks[cell.oracle_source]] = f"source {cell.oracle_source} in hindsight"
        column.append(value._replace(best=is_best, marks="".join(remarks), remark="; ".join(remarks.values())))
    return column


def _list_notes(results: ExperimentResults, tasks: tuple[str, ...], source_marks: dict[str, str]) -> list[str]:
    manifest = results.manifest
    cells = [(task, cell) for task in tasks for cell in results.get_cells(task).values()]
    features = "" if _has_mixed_features(manifest) else notes.format_features(manifest)
    texts = [" ".join(filter(None, [notes.format_protocol(manifest), features, notes.format_parameters(manifest)]))]
    if manifest.has_independent_replicates and len(manifest.algorithms) > 1:
        texts.append(
            f"{_TIE_MARK} not significantly different from the best (paired t-tests, Holm's correction, level "
            f"{SIGNIFICANCE_LEVEL}). The tests cover the variation between replicates, not new data."
        )
    if any(beats_trivial_rates(results, task, cell) is False for task, cell in cells):
        texts.append(notes.format_trivial_note(manifest))
    used_sources = {cell.oracle_source for _, cell in cells}
    if legend := ", ".join(f"{mark} {source}" for source, mark in source_marks.items() if source in used_sources):
        texts.append(f"Oracle source selection: run once for each source, and the best chosen in hindsight: {legend}.")
    texts += notes.list_metric_notes(manifest, manifest.metrics)
    texts += notes.list_status_notes(cell.get_status(metric) for _, cell in cells for metric in manifest.metrics)
    texts += notes.list_overlap_notes({task: manifest.tasks[task] for task in tasks})
    return texts + notes.list_failure_notes(manifest)
