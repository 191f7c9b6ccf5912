"""Run configs from the data to the reports. The command line and `run_experiment` both use this module."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config, load_config
from otl_bench.config.selection import Selection
from otl_bench.errors import InputError
from otl_bench.experiment.jobs import Plan
from otl_bench.experiment.plan import build_plan
from otl_bench.experiment.runner import execute_plan, list_pending_runs, prepare_runs
from otl_bench.experiment.workers import count_cores, start_process, stop_process
from otl_bench.report.document import MapFunction
from otl_bench.report.paper.cells import mark_paper_cells
from otl_bench.report.write import choose_subdirectory, write_index, write_report
from otl_bench.results.records import Manifest
from otl_bench.results.store import DATABASE, open_store

if TYPE_CHECKING:
    import pandas as pd

_MAX_DRAWING_PROCESSES = 4  # a report has about as many figures


def run_experiment(
    config: str | PathLike[str],
    output_directory: str | PathLike[str] = "results",
    *,
    tasks: str | Iterable[str] = (),
    algorithms: str | Iterable[str] = (),
    replicates: int | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Run an experiment as ``otl-bench run`` does, and return its runs.

    Stored runs are reused, and the report is written. Nothing is printed; progress goes to the logger ``otl_bench``.

    Parameters
    ----------
    config : path or str
        A YAML file, or the name of a bundled config.
    output_directory : path, default="results"
        The store and the report go to its subdirectory with the config's name.
    tasks, algorithms : str or list of str, optional
        Run only these.
    replicates, seed : int, optional
        Override the config's.
    n_jobs : int, optional
        The number of concurrent runs. By default, the number of cores.
    scheduler : str, optional
        The address of a Dask scheduler on which to execute the runs.

    Returns
    -------
    pandas.DataFrame
        The rows of ``runs.csv``, as `load_results` returns them.

    Raises
    ------
    InputError
        If the config or its data is invalid. Also if an algorithm fails, after the other runs are stored and reported.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     runs = run_experiment("digits", directory, tasks="plain", algorithms="PA", replicates=2)
    >>> runs[["task", "algorithm", "replicate"]].to_numpy().tolist()
    [['plain', 'PA', 1], ['plain', 'PA', 2]]
    """
    from otl_bench.results.experiment import ExperimentResults
    from otl_bench.results.frames import build_runs_frame

    if n_jobs is not None and n_jobs < 1:
        raise InputError(f"n_jobs must be an integer above 0 or None, not {n_jobs!r}")
    selection = Selection(_convert_to_tuple(tasks), _convert_to_tuple(algorithms), replicates, seed)
    loaded_config = load_config(config)
    selection.check_config(loaded_config)
    plan = plan_experiment(loaded_config, selection)
    with open_drawing_pool([loaded_config], Path(output_directory), n_jobs) as map_charts:
        execute_experiment(loaded_config, plan, Path(output_directory), n_jobs, scheduler, map_charts)
    check_failures(loaded_config, plan.manifest)
    output_name = loaded_config.experiment.output_name
    with open_store(Path(output_directory, output_name)) as store:
        return build_runs_frame(ExperimentResults(plan.manifest, store), output_name)


def plan_experiment(config: Config, selection: Selection) -> Plan:
    plan = build_plan(config, selection)
    if isinstance(config.experiment, ExperimentConfig):
        mark_paper_cells(plan.manifest, config.experiment)
    return plan


def check_failures(config: Config, manifest: Manifest) -> None:
    lines = [f"  {label} on {task}: {failure}" for label, (task, failure) in manifest.get_failures().items()]
    if lines:
        summary = f"{config.document.display_name}: some runs failed; the others are stored and reported."
        raise InputError("\n".join([summary, *lines]))


@contextmanager
def open_drawing_pool(configs: Iterable[Config], output_directory: Path, n_jobs: int | None) -> Iterator[MapFunction]:
    """Yield a `map` for drawing figures. matplotlib holds the GIL, so several jobs need processes."""
    n_workers = min(n_jobs or count_cores(), _MAX_DRAWING_PROCESSES)
    pool = start_process(partial(import_module, "otl_bench.report.drawing"), n_workers)
    try:
        if n_workers > 1 and not all((output_directory / item.experiment.output_name).exists() for item in configs):
            pool.submit(bool)  # starts the workers while this process loads its data on one core
        yield pool.map if n_workers > 1 else map
    finally:
        stop_process(pool)


def execute_experiment(
    config: Config,
    plan: Plan,
    output_directory: Path,
    n_jobs: int | None,
    scheduler: str | None,
    map_charts: MapFunction,
) -> tuple[str, Path]:
    """Execute the runs that are not stored, and write the report. Return its terminal text and its directory."""
    directory = output_directory / config.experiment.output_name
    is_new = not (directory / DATABASE).exists()
    if is_new:  # a refused config leaves no directory behind
        prepare_runs(config, list_pending_runs(plan, None))
    with open_store(directory, replace_corrupt=True) as store:
        runs = list_pending_runs(plan, store)
        if runs and not is_new:
            prepare_runs(config, runs)
        execute_plan(plan, runs, store, n_jobs, scheduler)
        subdirectory = choose_subdirectory(plan.manifest, directory)
        store.put_manifest(subdirectory, plan.manifest)
        text = write_report(store, plan.manifest, directory / subdirectory, map_charts)
    write_index(output_directory)
    return text, directory / subdirectory


def _convert_to_tuple(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
