"""Execute the runs of a plan that the store lacks, and record the failures in the manifest."""

import logging
from contextlib import closing

# scikit-learn reads pandas from sys.modules without the import lock, so no thread may import it during the runs.
import pandas  # noqa: F401

from otl_bench.config.load import Config
from otl_bench.experiment.jobs import Plan
from otl_bench.experiment.scheduling import Executor, PendingRun, execute_runs
from otl_bench.experiment.workers import count_cores
from otl_bench.results.records import Failure
from otl_bench.results.store import Store

_logger = logging.getLogger("otl_bench")


def list_pending_runs(plan: Plan, store: Store | None) -> list[PendingRun]:
    """List the runs that are absent from `store`, corrupt, or without the scores that a metric needs."""
    valid_runs = store.find_valid_runs(plan.manifest) if store else set()
    replicates = range(1, plan.manifest.replicates + 1)
    return [
        PendingRun(task, spec, replicate)
        for key, (task, spec) in plan.work.items()
        for replicate in replicates
        if (key, replicate) not in valid_runs
    ]


def prepare_runs(config: Config, runs: list[PendingRun]) -> None:
    """Do the work that must precede the runs. Sizes are checked on the first task, whose runs reuse its features."""
    with config.locate_errors():
        for run in {run.spec.key: run for run in runs}.values():
            run.spec.prepare(run.task, checks_size=run.task is runs[0].task)


def execute_plan(
    plan: Plan, runs: list[PendingRun], store: Store, n_jobs: int | None = None, scheduler: str | None = None
) -> None:
    run_count = len(plan.work) * plan.manifest.replicates
    _logger.info("Runs: %s, of which %s are stored already", f"{run_count:,}", f"{run_count - len(runs):,}")
    failures = _execute_and_store(runs, store, n_jobs, scheduler) if runs else {}
    for group in plan.manifest.groups:
        group.failure = failures.get(group.key)


def _execute_and_store(
    runs: list[PendingRun], store: Store, n_jobs: int | None, scheduler: str | None
) -> dict[str, Failure]:
    from tqdm import tqdm

    failures: dict[str, Failure] = {}
    is_quiet = not _logger.isEnabledFor(logging.INFO)
    with (
        tqdm(total=len(runs), unit="run", leave=False, disable=is_quiet or None) as progress,
        closing(_create_executor(runs, n_jobs or count_cores(), scheduler)) as executor,
    ):
        for finished_jobs in execute_runs(runs, executor):
            for job, result in finished_jobs:
                for replicate, record in zip(job.replicates, result.records, strict=False):
                    store.add_run(job.spec.key, replicate, record)
                if result.failure:
                    failures.setdefault(job.spec.key, result.failure)
                progress.update(len(job.replicates))
            store.commit_if_due()
    return failures


def _create_executor(runs: list[PendingRun], n_jobs: int, scheduler: str | None) -> Executor:
    from otl_bench.experiment.cluster import DaskExecutor
    from otl_bench.experiment.executors import LocalExecutor

    if scheduler:
        return DaskExecutor(scheduler)
    process_tasks = (run.task for run in runs if run.spec.external_modules or run.spec.holds_gil)
    return LocalExecutor(n_jobs, list(dict.fromkeys(process_tasks)))
