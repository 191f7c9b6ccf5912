"""Write results/<name>/snapshot.csv from runs.csv: python -m benchmarks.snapshots [NAME...]

A snapshot omits the time columns, so it changes only when a prediction does. The docs' tables and the regression tests
read the snapshots. Without names, every experiment in results/ that has a runs.csv gets one.
"""

import csv
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from otl_bench.results.export import RUNS_FILE, format_csv_rows

ROOT = Path(__file__).parent.parent
RESULTS_DIRECTORY = ROOT / "results"
SNAPSHOT_FILE = "snapshot.csv"
TIME_COLUMNS = ("seconds", "source_seconds")


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_snapshot(directory):
    with (directory / RUNS_FILE).open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    indices = [index for index, column in enumerate(rows[0]) if column not in TIME_COLUMNS]
    text = format_csv_rows([row[index] for index in indices] for row in rows)
    (directory / SNAPSHOT_FILE).write_text(text, "utf-8")
    # A tracked file among a report's own would count as a user's, which no report may replace.
    if (comparison := directory / "tables" / "comparison.md").exists():
        shutil.copy(comparison, directory)


def read_snapshot(name):
    return read_rows(RESULTS_DIRECTORY / name / SNAPSHOT_FILE)


def read_replicates(*names, metric="mistakes"):
    """Return each replicate's value by (algorithm, features) and then by task. Mistakes are in per cent.

    An algorithm that runs once for each source gets its best source in hindsight, as in the report.
    """
    groups = defaultdict(lambda: defaultdict(list))
    for name in names:
        for row in read_snapshot(name):
            value = 100 * int(row["mistakes"]) / int(row["n"]) if metric == "mistakes" else float(row[metric])
            groups[row["algorithm"], row["features"], row["task"]][row["sources"]].append(value)
    replicates = {}
    for (algorithm, features, task), values_by_sources in groups.items():
        replicates.setdefault((algorithm, features), {})[task] = min(values_by_sources.values(), key=fmean)
    return replicates


def read_means(*names, metric="mistakes"):
    """Return the mean over the replicates by (algorithm, features) and then by task."""
    return {
        key: {task: fmean(values) for task, values in tasks.items()}
        for key, tasks in read_replicates(*names, metric=metric).items()
    }


def main(names):
    available = sorted(path.parent.name for path in RESULTS_DIRECTORY.glob(f"*/{RUNS_FILE}"))
    if missing := [name for name in names if name not in available]:
        sys.exit(f"No {RUNS_FILE} in results/ for {', '.join(missing)}; `otl-bench run` writes it")
    for name in names or available:
        write_snapshot(RESULTS_DIRECTORY / name)


if __name__ == "__main__":
    main(sys.argv[1:])
