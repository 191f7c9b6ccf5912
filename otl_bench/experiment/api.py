"""Run configs from the data to the reports. The command line and `run_experiment` both use this module."""

import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import AbstractContextManager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otl_bench.config.experiment import ExperimentConfig
from otl_bench.config.load import Config, load_config
from otl_bench.config.selection import Selection
from otl_bench.errors import InputError
from otl_bench.experiment.jobs import Plan
from otl_bench.experiment.plan import build_plan
from otl_bench.experiment.runner import execute_plan, list_pending_runs, prepare_runs
from otl_bench.experiment.scheduling import PendingRun
from otl_bench.experiment.task_data import TaskData, load_tasks
from otl_bench.experiment.workers import DaemonThread, count_cores, start_process, stop_process
from otl_bench.report import write as reports
from otl_bench.report.paper.cells import mark_paper_cells
from otl_bench.results.records import Manifest
from otl_bench.results.store import DATABASE, open_store

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["ExperimentBatch", "TaskData", "check_failures", "load_tasks", "plan_experiment", "run_experiment"]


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
    with ExperimentBatch([loaded_config], Path(output_directory), selection, n_jobs, scheduler) as batch:
        plan = batch.get_plan(0)
        batch.execute(0, plan)
        batch.finish_reports()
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


class _UnfinishedReport(NamedTuple):
    experiment_directory: Path
    subdirectory: str
    manifest_json: str
    pending: reports.PendingReport


class ExperimentBatch(AbstractContextManager["ExperimentBatch"]):
    """Runs configs in order. During one's runs, a thread loads the next, and a process draws the previous figures."""

    def __init__(
        self,
        configs: Sequence[Config],
        output_directory: Path,
        selection: Selection,
        n_jobs: int | None,
        scheduler: str | None,
    ) -> None:
        self._configs = configs
        self._output_directory = output_directory
        self._selection = selection
        self._n_jobs = n_jobs
        self._scheduler = scheduler
        self._prefetched_plans: dict[int, Future[Plan]] = {}
        self._figure_process: Executor | None = None
        self._background_reports: list[tuple[_UnfinishedReport, Future[None]]] = []
        self._has_reports = False

    def get_plan(self, index: int) -> Plan:
        if index in self._prefetched_plans:
            return self._prefetched_plans.pop(index).result()
        return plan_experiment(self._configs[index], self._selection)

    def execute(self, index: int, plan: Plan) -> reports.PendingReport:
        """Execute the runs that are not stored, and write the tables. The figures may follow in the background."""
        directory = self._output_directory / self._configs[index].experiment.output_name
        is_new = not (directory / DATABASE).exists()
        if is_new:  # a refused config leaves no directory behind
            self._prepare_runs(index, list_pending_runs(plan, None))
        with open_store(directory, replace_corrupt=True) as store:
            runs = list_pending_runs(plan, store)
            if runs and not is_new:
                self._prepare_runs(index, runs)
            execute_plan(plan, runs, store, self._n_jobs, self._scheduler)
            subdirectory = reports.choose_subdirectory(plan.manifest, directory)
            store.put_manifest(subdirectory, plan.manifest)
            pending = reports.write_tables(store, plan.manifest, directory / subdirectory)
            self._has_reports = True
            if not self._figure_process or pending.is_complete:
                reports.finish_report(pending)
                return pending
        report = _UnfinishedReport(directory, subdirectory, plan.manifest.model_dump_json(), pending)
        try:
            self._background_reports.append((report, self._figure_process.submit(_finish_report, report)))
        except BrokenExecutor:
            _finish_report(report)
        return pending

    def finish_reports(self) -> None:
        """Wait for the figures and pages, then write the index of the output directory."""
        for report, future in self._background_reports:
            try:
                future.result()
            except BrokenExecutor:
                _finish_report(report)
        if self._has_reports:
            reports.write_index(self._output_directory)

    def __exit__(self, *_: object) -> None:
        if self._figure_process:
            stop_process(self._figure_process)

    def _prepare_runs(self, index: int, runs: list[PendingRun]) -> None:
        is_concurrent = (self._n_jobs or count_cores()) > 1
        has_next_config = index + 1 < len(self._configs)
        # For a single config, the process still saves the time of importing matplotlib.
        if is_concurrent and not self._figure_process and (has_next_config or "matplotlib" not in sys.modules):
            self._figure_process = start_process()
            self._figure_process.submit(reports.preload_plotting)
        with self._configs[index].locate_errors():
            prepare_runs(runs)
        if is_concurrent and has_next_config:
            thread = DaemonThread()
            next_plan = partial(plan_experiment, self._configs[index + 1], self._selection)
            self._prefetched_plans[index + 1] = thread.submit(next_plan)
            thread.stop()


def _finish_report(report: _UnfinishedReport) -> None:
    """The lock was released in between, so that no command holds two. Another may have written a newer report."""
    with open_store(report.experiment_directory) as store:
        manifest = store.get_manifests().get(report.subdirectory)
        if manifest and manifest.model_dump_json() == report.manifest_json:
            reports.finish_report(report.pending)


def _convert_to_tuple(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
