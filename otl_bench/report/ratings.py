"""Rating errors in the layout of Li, Yang and Xue (IJCAI 2009), beside the values that they publish."""

import csv
from functools import cache
from pathlib import Path

from otl_bench.report.cells import format_metric_title, format_number, rank_cells, summarize_cell
from otl_bench.report.naming import create_table
from otl_bench.report.notes import format_protocol
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values
from otl_bench.results.experiment import ExperimentResults
from otl_bench.results.records import Manifest

TOLERANCE = 0.05

_PUBLISHED_TEST_USERS = 200


@cache
def read_published_errors() -> dict[tuple[str, int, int, str], float]:
    """Return the mean absolute errors by target, number of training users, number of given ratings and predictor."""
    with Path(__file__).with_name("published_ratings.csv").open(newline="", encoding="utf-8") as file:
        return {
            (row["target"], int(row["training_users"]), n_given, row["predictor"]): float(row[f"given_{n_given}"])
            for row in csv.DictReader(file)
            for n_given in (5, 10, 15)
        }


def build_rating_tables(results: ExperimentResults) -> list[Table]:
    """Return the published layout, if the experiment has a cell with a published error."""
    manifest = results.manifest
    published = {
        (task, label): error
        for task in manifest.tasks
        for label in manifest.algorithms
        if (error := get_published_error(manifest, task, label)) is not None
    }
    if not published or "mae" not in manifest.metrics:
        return []
    tasks_by_size: dict[int | str, dict[int | str, str]] = {}
    for name, task in manifest.tasks.items():
        tasks_by_size.setdefault(task.attributes["training_users"], {})[task.attributes["given"]] = name
    given_counts = list(dict.fromkeys(task.attributes["given"] for task in manifest.tasks.values()))
    columns = build_text_columns("Training users", "Method")
    columns += [Column(title, f"Given {count}") for count in given_counts for title in ("Ours", "Published")]
    table = create_table(manifest, "comparison", f"{format_metric_title('mae')}, beside the published values", columns)
    best_labels = {task: rank_cells(results, task, "mae").best_labels for task in manifest.tasks}
    for n_training_users, tasks in tasks_by_size.items():
        for label in manifest.algorithms:
            row = build_values(n_training_users, label)
            for count in given_counts:
                task_name = tasks.get(count)
                if task_name is None:
                    row += build_values("", "")
                    continue
                error = published.get((task_name, label))
                value = summarize_cell(results.get_cells(task_name)[label], "mae")
                row.append(value._replace(best=label in best_labels[task_name]))
                row.append(Value("" if error is None else format_number(error, "mae")))
            table.rows.append(row)
    table.best_meaning = "the lowest of our means"
    table.notes += [
        format_protocol(manifest),
        "The published values are those of Li, Yang and Xue (IJCAI 2009), whose "
        "sample of users and items may differ from ours.",
        *_describe_agreement(results, published),
    ]
    return [table]


def get_published_error(manifest: Manifest, task_name: str, label: str) -> float | None:
    """Return the published error of a cell that has the published protocol and the predictor's default settings."""
    task = manifest.tasks[task_name]
    algorithm = manifest.algorithms[label]
    if algorithm.settings or task.attributes["test_users"] != _PUBLISHED_TEST_USERS:
        return None
    n_users, n_given = int(task.attributes["training_users"]), int(task.attributes["given"])
    return read_published_errors().get((task.target, n_users, n_given, algorithm.name))


def _describe_agreement(results: ExperimentResults, published: dict[tuple[str, str], float]) -> list[str]:
    differences: dict[str, list[float]] = {}
    for (task, label), error in published.items():
        values = results.get_cells(task)[label].get_values("mae")
        if values is not None:
            differences.setdefault(label, []).append(float(values.mean()) - error)
    return [
        f"{label}: {sum(abs(value) <= TOLERANCE for value in values)} of {len(values)} cells are within {TOLERANCE} of "
        f"the published error; ours minus published ranges from {min(values):+.3f} to {max(values):+.3f}."
        for label, values in differences.items()
    ]
