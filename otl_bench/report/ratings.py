"""Rating errors in the layout of Li, Yang and Xue (IJCAI 2009), beside the values that they publish."""

from otl_bench.report.cells import format_metric_title, format_number, rank_cells, summarize_cell
from otl_bench.report.naming import create_table
from otl_bench.report.notes import format_protocol
from otl_bench.report.table import Column, Table, Value, build_text_columns, build_values
from otl_bench.results.experiment import ExperimentResults
from otl_bench.results.records import Manifest

TOLERANCE = 0.05

_PUBLISHED_TEST_USERS = 200
PUBLISHED_GIVEN = (5, 10, 15)
# The mean absolute error for each number of given ratings, by target, number of training users and predictor.
PUBLISHED_ERRORS = {
    "MovieLens": {
        100: {
            "PCC": (0.930, 0.883, 0.873),
            "CBS": (0.874, 0.845, 0.839),
            "WLR": (0.915, 0.875, 0.890),
            "CBT": (0.840, 0.802, 0.786),
        },
        200: {
            "PCC": (0.905, 0.878, 0.878),
            "CBS": (0.871, 0.833, 0.828),
            "WLR": (0.941, 0.903, 0.883),
            "CBT": (0.839, 0.800, 0.784),
        },
        300: {
            "PCC": (0.897, 0.882, 0.885),
            "CBS": (0.870, 0.834, 0.819),
            "WLR": (1.018, 0.962, 0.938),
            "CBT": (0.840, 0.801, 0.785),
        },
    },
    "Book-Crossing": {
        100: {
            "PCC": (0.677, 0.710, 0.693),
            "CBS": (0.664, 0.655, 0.641),
            "WLR": (1.170, 1.182, 1.174),
            "CBT": (0.614, 0.611, 0.593),
        },
        200: {
            "PCC": (0.687, 0.719, 0.695),
            "CBS": (0.661, 0.644, 0.630),
            "WLR": (0.965, 1.024, 0.991),
            "CBT": (0.614, 0.600, 0.581),
        },
        300: {
            "PCC": (0.688, 0.712, 0.682),
            "CBS": (0.659, 0.655, 0.633),
            "WLR": (0.842, 0.837, 0.829),
            "CBT": (0.605, 0.592, 0.574),
        },
    },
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
    errors = PUBLISHED_ERRORS.get(task.target, {}).get(int(task.attributes["training_users"]), {}).get(algorithm.name)
    n_given = task.attributes["given"]
    if not errors or algorithm.settings or task.attributes["test_users"] != _PUBLISHED_TEST_USERS:
        return None
    return errors[PUBLISHED_GIVEN.index(n_given)] if n_given in PUBLISHED_GIVEN else None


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
