"""Build an experiment's line charts. Where there are too many tasks or sources to read, a chart summarises them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from otl_bench.evaluation.curves import build_curve_grid
from otl_bench.evaluation.metrics import METRICS, requires_scores
from otl_bench.evaluation.ranking import find_lowest
from otl_bench.report.cells import format_metric_title, rank_cells
from otl_bench.report.figures import MAX_LINES_WITH_BANDS, MAX_PANELS, Line, LineChart, Panels
from otl_bench.report.naming import format_warning, name_figure, name_sweep
from otl_bench.report.notes import ERROR_WORDINGS
from otl_bench.report.source_tables import MAX_LISTED_SOURCES, collect_weight_traces
from otl_bench.results.experiment import Excerpt, ExperimentResults
from otl_bench.results.records import MAIN, NO_SOURCES, Manifest, Variant

TRUE_LABEL = "True label"
_ROWS_SEEN = "Target rows seen"
_PERCENT_SEEN = "Target rows seen (%)"
_SWEEP_AXIS_LABELS = {"rows": "Target rows", "sources": "Sources", "source_rows": "Rows of each source"}


def build_charts(results: ExperimentResults) -> list[LineChart]:
    if not results.manifest.has_streams:
        return []
    stream_charts = [*_build_error_charts(results), _build_regret_chart(results), _build_weight_chart(results)]
    charts = [_mark_drifts(chart, results.manifest) for chart in stream_charts]
    charts.insert(-1, _build_predictions_chart(results))
    charts += [_build_sweep_chart(results, number) for number in range(len(results.manifest.sweeps))]
    return [chart for chart in charts if chart.panels]


def _create_chart(
    manifest: Manifest, role: str, subject: str, axis_labels: tuple[str, str], panels: Panels, over_tasks: bool
) -> LineChart:
    panels = {title: drawn for title, lines in panels.items() if (drawn := _drop_empty_lines(lines))}
    has_bands = all(len(lines) <= MAX_LINES_WITH_BANDS for lines in panels.values())
    caption = subject
    if over_tasks or manifest.replicates > 1:
        statistic = "mean and one standard deviation" if has_bands else "mean"
        caption += f", {statistic} over the {'tasks' if over_tasks else 'replicates'}"
    name, caption = name_figure(manifest, role, caption)
    return LineChart(name, caption, *axis_labels, panels, format_warning(manifest), has_bands=has_bands)


def _mark_algorithms(chart: LineChart, results: ExperimentResults, metric: str, variants: list[Variant]) -> LineChart:
    """Declare that the lines are algorithms. The best has the best mean of `metric` over the tasks and `variants`."""
    cell_sets = [results.get_cells(task, variant) for task in results.manifest.tasks for variant in variants]
    losses = {}
    for label in cell_sets[0]:
        values = [array for cells in cell_sets if (array := cells[label].get_values(metric)) is not None]
        if len(values) == len(cell_sets):
            losses[label] = METRICS[metric].loss_sign * float(np.mean(values))
    best = find_lowest(losses)
    best_label = best[0] if len(best) == 1 and len(losses) > 1 and METRICS[metric].is_ranked else None
    return replace(chart, algorithms=list(results.manifest.algorithms), best_label=best_label)


def _mark_drifts(chart: LineChart, manifest: Manifest) -> LineChart:
    """Mark the known drifts, if all tasks have the same."""
    spans, *others = (task.drift_spans for task in manifest.tasks.values())
    if not spans or chart.x_label != _ROWS_SEEN or any(other != spans for other in others):
        return chart
    return replace(chart, x_spans=spans, caption=f"{chart.caption}; dotted lines mark the drifts")


def _drop_empty_lines(lines: dict[str, Line]) -> dict[str, Line]:
    return {label: line for label, line in lines.items() if np.isfinite(line.mean).any()}


def _average_lines(lines: Sequence[Line], rescale_x: bool = True) -> Line:
    """Average the tasks' lines. With `rescale_x`, x becomes a percentage of each stream."""
    if not rescale_x:
        return Line.from_samples(lines[0].x, np.array([line.mean for line in lines]))
    percentages = [100 * line.x / line.x[-1] for line in lines]
    x = max(percentages, key=len)  # a short stream has fewer points
    return Line.from_samples(
        x, np.array([np.interp(x, xp, line.mean) for xp, line in zip(percentages, lines, strict=True)])
    )


def _average_panels(panels: Panels, labels: Sequence[str], rescale_x: bool = True) -> Panels:
    """Merge one panel for each task into one for all. An algorithm that lacks a task is left out."""
    drawn = [lines for lines in panels.values() if lines]
    complete_labels = [label for label in labels if drawn and all(label in lines for lines in drawn)]
    averages = {label: _average_lines([lines[label] for lines in drawn], rescale_x) for label in complete_labels}
    return {f"All {len(drawn)} tasks": averages}


def _build_error_charts(results: ExperimentResults) -> list[LineChart]:
    manifest = results.manifest
    cumulative: Panels = {}
    windowed: Panels = {}
    for task in manifest.tasks:
        for label, cell in results.get_cells(task).items():
            if cell.runs:
                grid = build_curve_grid(cell.runs[0].n_rows)
                curves = np.array([run.curves for run in cell.runs])
                cumulative.setdefault(task, {})[label] = Line.from_samples(grid.cumulative_rows, curves[:, 0])
                title = f"{task} (window of {grid.window_size:,} rows)"
                windowed.setdefault(title, {})[label] = Line.from_samples(grid.window_rows, curves[:, 1])
    over_tasks = len(cumulative) > MAX_PANELS
    if over_tasks:
        cumulative = _average_panels(cumulative, list(manifest.algorithms))
        windowed = _average_panels(windowed, list(manifest.algorithms))
    x_label = _PERCENT_SEEN if over_tasks else _ROWS_SEEN
    subject, y_label, *_ = ERROR_WORDINGS[manifest.error_metric]
    stream_chart = _create_chart(
        manifest, "stream", f"Cumulative {subject}", (x_label, y_label.format("so far")), cumulative, over_tasks
    )
    window_chart = _create_chart(
        manifest,
        "window",
        f"Sliding-window {subject}",
        (x_label, y_label.format("in the window")),
        windowed,
        over_tasks,
    )
    charts = replace(stream_chart, burn_in_fraction=0.04), replace(window_chart, burn_in_fraction=0.0)
    return [_mark_algorithms(chart, results, manifest.error_metric, [MAIN]) for chart in charts]


def _build_regret_chart(results: ExperimentResults) -> LineChart:
    panels: Panels = {}
    for task in list(results.manifest.tasks)[:MAX_PANELS]:
        for label, cell in results.get_cells(task).items():
            if cell.runs and cell.runs[0].regret_curve is not None:
                curves = np.array([run.regret_curve for run in cell.runs])
                x = build_curve_grid(cell.runs[0].n_rows).cumulative_rows
                panels.setdefault(task, {})[label] = Line.from_samples(x, curves)
    subject = "Cumulative regret against the true concept"
    chart = _create_chart(results.manifest, "regret", subject, (_ROWS_SEEN, "Regret so far"), panels, False)
    return _mark_algorithms(chart, results, results.manifest.error_metric, [MAIN])


def build_prediction_panels(title: str, label: str, excerpts: list[Excerpt]) -> Panels:
    """Return the labels as dots, and the predictions with their intervals as a band."""
    panels = {}
    for x, y_true, y_pred, intervals in excerpts:
        radii = np.zeros(len(x)) if intervals is None else np.nan_to_num(np.ptp(intervals, axis=1) / 2, posinf=np.nan)
        lines = {label: Line(x, y_pred, radii), TRUE_LABEL: Line(x, y_true, np.zeros(len(x)))}
        panels[f"{title}, rows {x[0]:,} to {x[-1]:,}"] = lines
    return panels


def _build_predictions_chart(results: ExperimentResults) -> LineChart:
    manifest = results.manifest
    panels: Panels = {}
    for task in list(manifest.tasks)[: MAX_PANELS // 2] if manifest.coverage else ():
        for label in rank_cells(results, task, manifest.error_metric).best_labels[:1]:
            panels |= build_prediction_panels(task, label, results.get_cells(task)[label].runs[0].excerpts)
    caption = "The labels, and the predictions of the algorithm with the least RMSE"
    caption += ", in the first replicate" * (manifest.replicates > 1)
    if manifest.coverage and requires_scores(manifest.metric_names):
        caption += f", with their {100 * manifest.coverage:g}% intervals"
    chart = LineChart(*name_figure(manifest, "predictions", caption), "Target row", "Label", panels)
    return replace(
        chart, warning=format_warning(manifest), algorithms=list(manifest.algorithms), scatter_label=TRUE_LABEL
    )


def _build_weight_chart(results: ExperimentResults) -> LineChart:
    manifest = results.manifest
    cells = [
        (label, task, cell)
        for label in manifest.algorithms
        for task in manifest.tasks
        if (cell := results.get_cells(task)[label]).runs and cell.runs[0].source_weights is not None
    ]
    sources = {source for _, _, cell in cells for source in cell.runs[0].details.weighted_sources}
    is_summary = len(cells) > MAX_PANELS or len(sources) > MAX_LISTED_SOURCES
    panels: Panels = {}
    ranked_lines: dict[str, dict[str, list[Line]]] = {}
    for label, task, cell in cells:
        traces = collect_weight_traces(cell)
        assert traces
        x = np.linspace(1, cell.runs[0].n_rows, traces.weights.shape[1])
        if is_summary:
            means = traces.weights.mean(axis=0, dtype=float)
            order = means.mean(axis=0).argsort()
            for name, position in (("Highest", -1), ("Median", len(order) // 2), ("Lowest", 0)):
                line = Line.from_samples(x, means[None, :, order[position]])
                ranked_lines.setdefault(label, {}).setdefault(f"{name} mean weight", []).append(line)
        else:
            lines = [Line.from_samples(x, weights) for weights in np.moveaxis(traces.weights, 2, 0)]
            panels[f"{label} on {task}"] = dict(zip(traces.sources, lines, strict=True))
    for label, task_lines in ranked_lines.items():
        panels[label] = {name: _average_lines(lines) for name, lines in task_lines.items()}
    subject = "Weights of three sources of each task" if is_summary else "Each source's weight along the stream"
    axis_labels = _PERCENT_SEEN if is_summary else _ROWS_SEEN, "Weight"
    return _create_chart(manifest, "source-weights", subject, axis_labels, panels, is_summary)


def _build_sweep_chart(results: ExperimentResults, number: int) -> LineChart:
    manifest = results.manifest
    sweep = manifest.sweeps[number]
    is_row_sweep = sweep.parameter == "rows"
    is_duration = METRICS[sweep.metric].is_duration
    x = np.array(sweep.values) if is_row_sweep else np.arange(len(sweep.values))
    order = x.argsort()
    variants = [Variant(number, index) for index in order.tolist()]
    panels: Panels = {}
    for task in manifest.tasks:
        samples = _collect_sweep_values(results, task, variants, sweep.metric)
        if sweep.gain:
            ablations = [variant._replace(ablation=NO_SOURCES.ablation) for variant in variants]
            references = _collect_sweep_values(results, task, ablations, sweep.metric)
            sign = METRICS[sweep.metric].loss_sign
            samples = {label: sign * (values - samples[label]) for label, values in references.items()}
        for label, values in samples.items():
            panels.setdefault(task, {})[label] = Line.from_samples(x[order], values * (1e3 if is_duration else 1))
    over_tasks = len(panels) > MAX_PANELS
    if over_tasks:
        panels = _average_panels(panels, list(manifest.algorithms), rescale_x=False)
    elif is_duration:  # times compare tasks; scores compare algorithms
        labels = dict.fromkeys(label for lines in panels.values() for label in lines)
        panels = {label: {task: lines[label] for task, lines in panels.items()} for label in labels}
    title = format_metric_title(sweep.metric, in_milliseconds=True)
    title = f"Gain from transfer, in {title}" if sweep.gain else title
    axis_labels = _SWEEP_AXIS_LABELS.get(sweep.parameter, sweep.parameter), title
    subject = f"{title} against {sweep.parameter}"
    chart = _create_chart(manifest, name_sweep(manifest, number), subject, axis_labels, panels, over_tasks)
    if not is_row_sweep:
        chart = replace(chart, x_ticks=_format_ticks(sweep.values), x_values=sweep.values)
    if sweep.gain:  # the largest gain need not be the best learner's
        chart = replace(chart, algorithms=list(manifest.algorithms), has_zero_line=True)
    elif over_tasks or not is_duration:
        chart = _mark_algorithms(chart, results, sweep.metric, variants)
    return replace(chart, has_markers=True)


def _collect_sweep_values(
    results: ExperimentResults, task: str, variants: list[Variant], metric: str
) -> dict[str, np.ndarray]:
    """Return each algorithm's values, of shape (replicates, variants), with NaN where it has none."""
    gap = np.full(results.manifest.replicates, np.nan)
    cell_sets = [results.get_cells(task, variant) for variant in variants]
    values = {label: [cells[label].get_values(metric) for cells in cell_sets] for label in cell_sets[0]}
    return {label: np.transpose([gap if x is None else x for x in arrays]) for label, arrays in values.items()}


def _format_ticks(values: Sequence[object]) -> list[str]:
    """Show powers of two below 1 as fractions."""
    numbers = [value for value in values if isinstance(value, int | float) and value > 0]
    if len(numbers) == len(values) and min(numbers) < 1 and all(math.log2(number).is_integer() for number in numbers):
        return [f"1/{1 / number:g}" if number < 1 else f"{number:g}" for number in numbers]
    return [str(value) for value in values]
