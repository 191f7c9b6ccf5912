"""Statistics of the cells of one task, and their text."""

import math
from typing import NamedTuple

import numpy as np

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.ranking import compute_differences
from otl_bench.evaluation.statistics import adjust_holm, compute_paired_p_value, compute_std
from otl_bench.report.table import Value, format_quantity, format_significant
from otl_bench.results.experiment import Cell, ExperimentResults, TrivialRates


class TaskRanking(NamedTuple):
    best_labels: list[str]  # of the algorithms with the best mean
    p_values: dict[str, float]  # Holm-adjusted, of each other algorithm against the first of them


def format_metric_title(metric: str, in_milliseconds: bool = False) -> str:
    definition = METRICS[metric]
    return f"{definition.label} (ms)" if in_milliseconds and definition.is_duration else definition.title


def format_number(value: float, metric: str, in_milliseconds: bool = False, reference: float | None = None) -> str:
    """A metric in the label's unit gets about four significant digits of `reference`, by default `value`."""
    if METRICS[metric].is_duration:
        return format_significant(1e3 * value if in_milliseconds else value)
    if METRICS[metric].has_label_unit:
        return format_quantity(value, value if reference is None else reference)
    return f"{value:.{METRICS[metric].decimals}f}"


def summarize_values(values: np.ndarray, metric: str, in_milliseconds: bool = False) -> Value:
    """Return the mean and the standard deviation of a metric's values as a table's value."""
    mean, std = values.mean(), compute_std(values)
    std_text = "" if std is None else format_number(std, metric, in_milliseconds, mean)
    return Value(format_number(mean, metric, in_milliseconds), std_text)


def summarize_cell(cell: Cell, metric: str, in_milliseconds: bool = False) -> Value:
    """As `summarize_values`, but a cell without values gives its status."""
    values = cell.get_values(metric)
    return Value(cell.get_status(metric)) if values is None else summarize_values(values, metric, in_milliseconds)


def rank_cells(results: ExperimentResults, task: str, metric: str) -> TaskRanking:
    if not METRICS[metric].is_ranked:
        return TaskRanking([], {})
    sign = METRICS[metric].loss_sign
    values = {label: cell.get_values(metric) for label, cell in results.get_cells(task).items()}
    losses = {label: sign * array for label, array in values.items() if array is not None}
    means = {label: float(array.mean()) for label, array in losses.items()}
    lowest = min(means.values(), default=0.0)
    best = [label for label, mean in means.items() if math.isclose(mean, lowest, rel_tol=1e-12)]
    if METRICS[metric].is_duration or not results.manifest.has_independent_replicates or not best:
        return TaskRanking(best, {})
    p_values = {label: compute_paired_p_value(losses[label], losses[best[0]]) for label in losses if label != best[0]}
    return TaskRanking(best, adjust_holm(p_values))


def get_trivial_rates(results: ExperimentResults) -> dict[str, TrivialRates]:
    """Return the rates to show, by task. The paper's own tables keep its layout, which has none."""
    return {} if results.manifest.paper else results.trivial_rates


def beats_trivial_rates(results: ExperimentResults, task: str, cell: Cell) -> bool | None:
    """Return whether a cell's error is below both trivial predictors', or None if it is not compared."""
    values = cell.get_values(results.manifest.error_metric) if task in get_trivial_rates(results) else None
    return None if values is None else bool(compute_differences(values.mean(), min(results.trivial_rates[task])) < 0)
