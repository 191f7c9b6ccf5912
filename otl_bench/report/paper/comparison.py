"""Each value that the paper publishes, beside the one measured here."""

import csv
import math
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from otl_bench.evaluation.metrics import METRICS
from otl_bench.evaluation.statistics import compute_std
from otl_bench.report.cells import format_metric_title, summarize_values
from otl_bench.report.naming import create_table
from otl_bench.report.paper.numbering import get_result_table_number
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values, format_significant
from otl_bench.results.experiment import ExperimentResults
from otl_bench.results.records import Manifest

TOLERANCE_NOTE = (
    "A published value is reproduced (it holds) if ours is within 1 point of it, or within twice the root of the two "
    "standard deviations' summed squares. Times come from another machine and language, and are not judged."
)
_COLUMNS = [
    *build_text_columns("Table", "Task", "Algorithm", "Metric"),
    Column("Published", csv_title="Printed"),
    Column("Ours"),
    Column("Difference"),
    Column("Status", numeric=False, csv_title="Verdict"),
]


class Agreement(StrEnum):
    """How a measured value relates to the published one. The values are those of comparison.csv."""

    REPRODUCED = "holds"
    LOWER = "ours is lower"
    HIGHER = "ours is higher"


class PublishedValue(NamedTuple):
    table: int
    task: str
    algorithm: str
    metric: str
    in_milliseconds: bool
    mean: str  # with the paper's digits
    std: str


class PaperComparison(NamedTuple):
    tables: list[Table]  # of the scores, and of the times
    reproduced_counts: dict[str, tuple[int, int]]  # by algorithm: the values reproduced, and those published


def classify_agreement(published_mean: float, published_std: float, mean: float, std: float) -> Agreement:
    if abs(mean - published_mean) <= max(1.0, 2 * math.hypot(published_std, std)):
        return Agreement.REPRODUCED
    return Agreement.LOWER if mean < published_mean else Agreement.HIGHER


def read_published_values() -> Iterator[PublishedValue]:
    with Path(__file__).with_name("published.csv").open(newline="", encoding="utf-8") as file:
        for line in csv.DictReader(file):
            name, _, unit = line["metric"].rpartition("_")
            metric = "mistakes" if name == "mistake" else name
            yield PublishedValue(
                int(line["table"]), line["task"], line["algorithm"], metric, unit == "ms", line["mean"], line["std"]
            )


def select_published_values(manifest: Manifest) -> list[PublishedValue]:
    """Return the published values of the cells that have the paper's settings."""
    return [
        value
        for value in (read_published_values() if manifest.paper else ())
        if (value.task, value.algorithm) in manifest.paper_cells
        and value.task in manifest.tasks
        and value.algorithm in manifest.algorithms
        and value.table == get_result_table_number(manifest, value.task)
    ]


def compare_with_paper(results: ExperimentResults) -> PaperComparison:
    scores = create_table(results.manifest, "comparison", "The published values beside ours", _COLUMNS)
    scores.notes.append(TOLERANCE_NOTE)
    times = create_table(results.manifest, "comparison-times", "The published times beside ours", _COLUMNS)
    totals: Counter[str] = Counter()
    reproduced: Counter[str] = Counter()
    for published in select_published_values(results.manifest):
        row, agreement = _compare_value(results, published)
        if METRICS[published.metric].is_duration:
            times.rows.append(row)
        else:
            scores.rows.append(row)
            totals[published.algorithm] += 1
            reproduced[published.algorithm] += agreement is Agreement.REPRODUCED
    return PaperComparison([scores, times], {label: (reproduced[label], total) for label, total in totals.items()})


def _compare_value(results: ExperimentResults, published: PublishedValue) -> tuple[list[Value], Agreement | None]:
    cell = results.get_cells(published.task)[published.algorithm]
    title = format_metric_title(published.metric, published.in_milliseconds)
    row = build_values(published.table, published.task, published.algorithm, title)
    row.append(Value(published.mean, published.std))
    values = cell.get_values(published.metric)
    if values is None:
        status = cell.get_status(published.metric)
        return [*row, *build_values(status, "", status)], None
    row.append(summarize_values(values, published.metric, published.in_milliseconds))
    mean = float(values.mean())
    if METRICS[published.metric].is_duration:
        difference = (1e3 * mean if published.in_milliseconds else mean) - float(published.mean)
        return [*row, *build_values(format_significant(difference), "other machine")], None
    agreement = classify_agreement(float(published.mean), float(published.std), mean, compute_std(values) or 0.0)
    highlight = Value(agreement, highlight="good" if agreement is Agreement.REPRODUCED else "bad")
    return [*row, Value(f"{mean - float(published.mean):+.2f}"), highlight], agreement


def format_reproduced_counts(counts: dict[str, tuple[int, int]]) -> str:
    texts = [f"{label} {reproduced} of {total}" for label, (reproduced, total) in counts.items()]
    return f"Published values reproduced: {', '.join(texts)}." if texts else ""
