"""The report of a deployment."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from otl_bench._utils.files import acquire_lock
from otl_bench.deployment import diagnostics
from otl_bench.deployment.api import Deployment
from otl_bench.deployment.definition import Definition, read_sources
from otl_bench.deployment.model import LiveModel
from otl_bench.deployment.monitoring import History, read_history
from otl_bench.errors import InputError, format_unknown_name_error
from otl_bench.evaluation.curves import build_curve_grid, compute_error_curves
from otl_bench.evaluation.metrics import METRICS, get_metric_names
from otl_bench.evaluation.outcomes import Outcomes
from otl_bench.evaluation.ranking import find_lowest
from otl_bench.report.cells import format_number
from otl_bench.report.charts import TRUE_LABEL, build_prediction_panels
from otl_bench.report.contents import Contents
from otl_bench.report.document import Document, Section, write_document
from otl_bench.report.figures import Line, LineChart
from otl_bench.report.formats import format_terminal_tables
from otl_bench.report.notes import ERROR_WORDINGS, format_count
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values
from otl_bench.results.experiment import Status, take_excerpts

_DEFAULT_METRICS = ("mistakes", "balanced_accuracy", "roc_auc", "log_loss")
_MAX_PERIODS = 12
_MAX_PRINTED_COLUMNS = 15


def write_deployment_report(directory: Path, metrics: Sequence[str], trust_code: bool) -> tuple[str, Path]:
    """Write the report into the deployment's subdirectory `report`. Return its text for the terminal, and that path."""
    deployment = Deployment.open(directory, trust_code=trust_code)
    definition = deployment.definition
    valid_names = [name for name in get_metric_names(definition.label_type.kind) if name not in ("time", "regret")]
    if unknown_names := [name for name in metrics if name not in valid_names]:
        deployment.close()
        raise InputError(f"--metric: {format_unknown_name_error('metric', unknown_names[0], valid_names)}")
    metrics = metrics or [name for name in definition.metrics if name in valid_names]
    # The diagnostics predict with the model, so it must not be saved afterwards.
    with closing(deployment._journal) as journal, journal.open_transaction():
        model, sources = deployment._replica.synchronize(), read_sources(journal, definition)
        frozen_model = LiveModel.fit(definition, model.codec.labels[: definition.n_classes], sources)
        history = read_history(journal, model.codec, frozen_model)
        counts = _build_count_table(journal.count_rows(), journal.find_oldest_pending_time(), model)
        texts = journal.read_latest_rows(diagnostics.SAMPLE_SIZE)
    results = _build_result_tables(history, model, metrics) if history else []
    source_table = _build_source_table(model, frozen_model, texts)
    diagnoses = diagnostics.diagnose_columns(model, texts, sources.data) if texts else []
    column_table = _build_column_table(diagnoses, texts, definition)
    sections = [
        Section("Summary", [[counts], results[:1]]),
        Section("Over time", [results[1:]], [*_build_charts(history, definition)] if history else []),
        Section("Sources", [[source_table]]),
        Section("Columns", [[column_table]]),
    ]
    rows = [row for index, row in enumerate(column_table.rows) if index < _MAX_PRINTED_COLUMNS or row[-1].highlight]
    text = format_terminal_tables([counts], results[:1], [source_table], [replace(column_table, rows=rows)])
    name = directory.resolve().name
    contents = Contents(title=f"{name}: {definition.algorithm}", files=[], terminal_text=text)
    provenance = [("Created by", f"otl-bench {definition.version}")]
    with acquire_lock(directory / "report" / ".lock"):
        write_document(
            Document(name, contents, sections, {}, provenance, {}, definition.config_text), directory / "report"
        )
    return text, directory / "report"


def _build_count_table(row_counts: dict[str, int], oldest_time: float | None, model: LiveModel) -> Table:
    columns = [*map(Column, ["Predicted", "Labelled", "Labels pending"]), *build_text_columns("Oldest pending (UTC)")]
    row = build_values(*(f"{count:,}" for count in row_counts.values()), _format_time(oldest_time))
    notes = [f"The classes are {', '.join(map(str, model.codec.sorted_labels))}."] if model.codec.labels else []
    if new_labels := model.codec.labels[model.definition.n_classes :]:
        notes.append(f"These arrived later, so the frozen model lacks them: {', '.join(map(str, new_labels))}.")
    return Table("rows", "Rows", columns, [row], notes)


def _list_predictors(history: History, definition: Definition) -> dict[str, Outcomes]:
    constant, no_change = history.live.list_trivial_outcomes()
    constant.no_change_predictions = no_change.no_change_predictions = history.live.no_change_predictions
    name = definition.algorithm
    return {name: history.live, f"{name}, frozen": history.frozen, "Best constant": constant, "No change": no_change}


def _build_result_tables(history: History, model: LiveModel, metrics: Sequence[str]) -> list[Table]:
    definition, predictors = model.definition, _list_predictors(history, model.definition)
    if not metrics:
        defaults = _DEFAULT_METRICS if model.codec.labels else definition.label_type.default_metrics
        metrics = ["cost"] * bool(definition.costs)
        metrics += [name for name in defaults if model.has_outputs or not METRICS[name].requires_scores]
    metric_notes = (METRICS[name].format_note(model.codec.sorted_labels, definition.coverage) for name in metrics)
    notes = [
        "The first row scores the predictions as they were given. The frozen model was never updated. The best "
        "constant is chosen in hindsight, and no change repeats the latest label that had arrived.",
        *filter(None, dict.fromkeys(metric_notes)),
    ]
    summary = Table(
        "summary",
        f"Metrics of {format_count(history.live.n_rows, 'labelled prediction')}",
        [*build_text_columns("Predictor"), *(Column(METRICS[name].title) for name in metrics)],
        [[Value(label), *(_format_metric(item, name) for name in metrics)] for label, item in predictors.items()],
        notes,
    )
    columns = [*build_text_columns("Rows", "From (UTC)"), *map(Column, predictors)]
    tables = [Table(f"periods-{name}", f"{METRICS[name].title} by period", columns) for name in metrics]
    n_periods = min(math.ceil(history.live.n_rows / 100), _MAX_PERIODS)
    for indices in np.array_split(np.arange(history.live.n_rows), n_periods):
        keys = build_values(f"{indices[0] + 1:,} to {indices[-1] + 1:,}", _format_time(history.times[indices[0]]))
        parts = [outcomes.select_rows(indices) for outcomes in predictors.values()]
        for table, name in zip(tables, metrics, strict=True):
            table.rows.append(keys + [_format_metric(part, name) for part in parts])
    return [summary, *tables]


def _build_charts(history: History, definition: Definition) -> list[LineChart]:
    grid = build_curve_grid(history.live.n_rows)
    curves = {
        name: compute_error_curves(item.losses, item.label_type)
        for name, item in _list_predictors(history, definition).items()
    }
    best_labels = find_lowest({label: float(cumulative[-1]) for label, (cumulative, _) in curves.items()})
    subject, y_label, *_ = ERROR_WORDINGS["cost" if definition.costs else definition.label_type.error_metric]
    specifications = [
        ("stream", f"Cumulative {subject}", "so far", "All labelled predictions", grid.cumulative_rows),
        (
            "window",
            f"Sliding-window {subject}",
            "in the window",
            f"Window of {grid.window_size:,} rows",
            grid.window_rows,
        ),
    ]
    charts = [
        LineChart(
            name,
            caption,
            "Labelled predictions",
            y_label.format(extent),
            {title: {label: Line.from_samples(x, curve[index][None]) for label, curve in curves.items()}},
            best_label=best_labels[0] if len(best_labels) == 1 else None,
            has_bands=False,
            burn_in_fraction=0.04 if name == "stream" else 0.0,
        )
        for index, (name, caption, extent, title, x) in enumerate(specifications)
    ]
    if definition.coverage:
        caption = (
            f"The labels, and the predictions as they were given, with their {100 * definition.coverage:g}% intervals"
        )
        panels = build_prediction_panels(definition.algorithm, "Prediction", take_excerpts(history.live))
        charts.append(
            LineChart("predictions", caption, "Labelled predictions", "Label", panels, scatter_label=TRUE_LABEL)
        )
    return charts


def _build_source_table(model: LiveModel, frozen_model: LiveModel, texts: list[str]) -> Table:
    columns = [*build_text_columns("Source"), Column("At the start"), Column("Now")]
    table = Table("sources", "Weight of each source", columns)
    first, latest = (diagnostics.measure_source_weights(item, texts) if texts else {} for item in (frozen_model, model))
    for name in model.definition.source_names if texts else ():
        weights = (f"{item[name]:.3f}" if name in item else Status.NOT_AVAILABLE for item in (first, latest))
        table.rows.append(build_values(name, *weights))
    note = "A negative weight reverses the source's model." if latest else "The learner does not weight its sources."
    table.notes.append(note)
    return table


def _build_column_table(columns: list[diagnostics.ColumnDiagnosis], texts: list[str], definition: Definition) -> Table:
    titles = [*map(Column, ["Reliance (%)", "Distance from the sources"]), *build_text_columns("Drifted")]
    reliance = "the share of the current model's predictions that change when the column is shuffled"
    if definition.coverage:
        reliance = "the root mean square change in the current model's predictions when the column is shuffled, "
        reliance += "relative to that when all are"
    notes = [
        f"Reliance is {reliance}. The "
        "distance is the total variation, from 0 to 1. A column has drifted if that is at least "
        f"{diagnostics.MIN_DRIFT_DISTANCE} and a χ² test is significant at 5% after Holm's correction."
    ]
    table = Table(
        "columns", f"Columns, in the latest {format_count(len(texts), 'row')}", [*build_text_columns("Column"), *titles]
    )
    for column in columns:
        values = build_values(column.name, f"{100 * column.reliance:.1f}", Status.NOT_AVAILABLE, Status.NOT_AVAILABLE)
        if column.distance is not None:
            verdict = Value("yes", highlight="bad") if column.has_drifted else Value("no")
            values[2:] = Value(f"{column.distance:.2f}"), verdict
        table.rows.append(values)
    return replace(table, notes=notes)


def _format_metric(outcomes: Outcomes, name: str) -> Value:
    value = METRICS[name].function(outcomes)
    if value is None:
        return Value(Status.NOT_AVAILABLE)
    return Value(format_number(value, name) if math.isfinite(value) else Status.UNDEFINED)


def _format_time(seconds: float | None) -> str:
    return "" if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
