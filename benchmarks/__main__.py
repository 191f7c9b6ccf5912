"""Print every ratio of one run as a table: python -m benchmarks [GROUP...]

A run of all groups also writes results/benchmark-full.csv, and results/benchmark.md with the published rows and every
missed target.
"""

import sys
import time
import warnings
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.table import build_table
from otl_bench.experiment.provenance import describe_machine, get_versions
from otl_bench.report.formats import format_markdown, format_terminal
from otl_bench.results.export import format_csv_rows

# Each group is a generator function of Measurements, in the module `benchmarks.<key>`.
GROUPS_BY_MODULE = {
    "peers": [
        "measure_whole_streams",
        "measure_single_rows",
        "measure_delayed_labels",
        "measure_kernel_matrices",
        "measure_classic_methods",
    ],
    "forest": ["measure_river_forest", "measure_capymoa_forest", "measure_capymoa_regressor"],
    "commands": [
        "measure_quick_commands",
        "measure_two_cores",
        "measure_study_scaling",
        "measure_released_commands",
        "measure_extreme_inputs",
    ],
    "readers": ["measure_readers", "measure_mixed_table"],
    "encoders": ["measure_text_encoding", "measure_image_encoding"],
    "learners": [
        "measure_scaling",
        "measure_class_scaling",
        "measure_learners",
        "measure_steps",
        "measure_chunks",
        "measure_label_schedules",
    ],
    "deployments": ["measure_file_jobs", "measure_opening", "measure_dict_rows", "measure_service"],
    "ratings": ["measure_rating_predictors"],
    "reports": ["measure_large_reports"],
}
GROUP_MODULES = {group: module for module, groups in GROUPS_BY_MODULE.items() for group in groups}
OPTIONAL_LIBRARIES = ("river", "vowpalwabbit", "fastapi", "skada", "h5py", "sentence_transformers", "torch")
RESULTS_DIRECTORY = Path("results")


def run_group(name):
    """Return the group's measurements, and a note if an absent optional library cut it short."""
    measurements = []
    try:
        for measurement in getattr(import_module(f"benchmarks.{GROUP_MODULES[name]}"), name)():
            measurements.append(measurement)
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL_LIBRARIES:
            raise
        extent = "The rest of" if measurements else "The group"
        return measurements, f"{extent} {name} was skipped: {error.name} is not installed."
    return measurements, None if measurements else f"The group {name} was skipped: its optional library is absent."


def describe_environment():
    installed = [name for name in OPTIONAL_LIBRARIES if find_spec(name)]
    versions = get_versions() | {name: version(name) for name in ("pyarrow", *installed)}
    return f"{describe_machine()}. {', '.join(map(' '.join, versions.items()))}."


def write_results(measurements, notes):
    full_table = build_table("", measurements)
    rows = [[column.title for column in full_table.columns], *(map(str, row) for row in full_table.rows)]
    (RESULTS_DIRECTORY / "benchmark-full.csv").write_text(format_csv_rows(rows), "utf-8")
    published = [row for row in measurements if row.published or not row.meets_target]
    notes = [*notes, f"All {len(measurements)} rows are in benchmark-full.csv. The method is in docs/performance.md."]
    table = build_table("Speed and memory, from make bench", published, notes)
    (RESULTS_DIRECTORY / "benchmark.md").write_text(format_markdown(table), "utf-8")


def main(names):
    if set(names) - set(GROUP_MODULES):
        sys.exit(f"The groups are: {', '.join(GROUP_MODULES)}")
    warnings.simplefilter("ignore")
    import_module("sklearn.linear_model")  # threadpool_limits covers only the libraries that are already loaded
    measurements = []
    notes = [describe_environment()]
    with threadpool_limits(1):
        for name in names or GROUP_MODULES:
            print(f"Timing {name}", end="", file=sys.stderr, flush=True)
            start = time.perf_counter()
            group_measurements, skip_note = run_group(name)
            print(f": {time.perf_counter() - start:.0f} s", file=sys.stderr)
            measurements += group_measurements
            if skip_note:
                notes.append(skip_note)
    print(format_terminal(build_table("Speed and memory", measurements, notes)))
    if not names:
        write_results(measurements, notes)


if __name__ == "__main__":
    main(sys.argv[1:])
