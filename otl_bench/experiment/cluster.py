"""The executor for a Dask cluster."""

import logging
import time
import warnings
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from otl_bench.errors import InputError
from otl_bench.experiment.fingerprint import compute_code_fingerprint
from otl_bench.experiment.jobs import Job, JobResult, RunSpec, SharedTask, execute_job
from otl_bench.experiment.workers import DaemonThread, chain_future
from otl_bench.results.records import Failure

_TIMEOUT_SECONDS = 10
_STATUS_INTERVAL_SECONDS = 1.0
_SLOTS_PER_THREAD = 2  # a queued job hides the latency of the network

_imported_fingerprints: dict[tuple[str, ...], str] = {}  # on a worker: each run's code, at its first import


class DaskExecutor:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask: install otl-bench with its extra `dask`") from None
        self._address = address
        self._task_futures: dict[SharedTask, Any] = {}
        self._n_threads: int | None = None
        self._next_status_time = 0.0
        with ExitStack() as stack:
            _silence_dask(stack)
            try:
                client = Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from None
            self._client = stack.enter_context(client)
            self._result_thread = DaemonThread()
            stack.callback(self._result_thread.stop)
            self._exit_stack = stack.pop_all()

    def count_slots(self) -> int:
        if self._client.status != "running":
            raise self._create_connection_error()
        if time.monotonic() >= self._next_status_time:
            self._update_thread_count()
            self._next_status_time = time.monotonic() + _STATUS_INTERVAL_SECONDS
        return _SLOTS_PER_THREAD * (self._n_threads or 1)

    def submit(self, slot: int, job: Job) -> Future[JobResult]:
        try:
            if job.task not in self._task_futures:
                # Unlike scattered data, an argument stays with the scheduler, and so survives the loss of a worker.
                self._task_futures[job.task] = self._client.submit(_return_task, job.task, pure=False)
            task_future = self._task_futures[job.task]
            future = self._client.submit(_execute_job_on_worker, task_future, job.spec, job.replicates, pure=False)
        except Exception:  # a closed client raises a plain Exception
            if self._client.status == "running":
                raise
            raise self._create_connection_error() from None
        # Fetching a result from a closing client may never return, and Python joins Dask's callback thread at exit.
        completion: Future[None] = Future()
        future.add_done_callback(lambda _: self._result_thread.submit(partial(completion.set_result, None)))
        return chain_future(completion, lambda _: self._get_result(future))

    def release_task(self, task: SharedTask) -> None:
        del self._task_futures[task]

    def close(self) -> None:
        self._task_futures.clear()
        self._exit_stack.close()

    def _update_thread_count(self) -> None:
        try:
            n_threads = sum(self._client.nthreads(callback_timeout=_TIMEOUT_SECONDS).values())
        except Exception:  # the type depends on the moment of the disconnection
            raise self._create_connection_error() from None
        if n_threads == 0 and self._n_threads != 0:
            state = "has no workers" if self._n_threads is None else "has lost all its workers"
            message = "The Dask scheduler %s %s. Waiting for workers to join; Ctrl-C keeps the finished runs"
            logging.getLogger("otl_bench").warning(message, self._address, state)
        self._n_threads = n_threads

    def _get_result(self, future: Any) -> JobResult:
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            return JobResult([], Failure(kind="crash", message="its worker process crashed at every attempt"))
        except (Exception, CancelledError) as error:
            if isinstance(error, CancelledError) or self._client.status != "running":
                raise self._create_connection_error() from None
            raise InputError(f"--scheduler {self._address}: {type(error).__name__}: {error}") from None

    def _create_connection_error(self) -> InputError:
        return InputError(
            f"--scheduler {self._address}: lost the connection to the Dask scheduler. "
            "The finished runs are stored, and the same command continues"
        )


def _silence_dask(stack: ExitStack) -> None:
    """A lost connection makes Dask log tracebacks. The executor reports it in one message instead."""
    stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", "Sending large graph")
    for name in ("distributed", "distributed.client", "tornado.application"):
        logger = logging.getLogger(name)
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)


def _return_task(task: SharedTask) -> SharedTask:
    return task


def _execute_job_on_worker(task: SharedTask, spec: RunSpec, replicates: list[int]) -> JobResult:
    compute_fingerprint = partial(compute_code_fingerprint, spec.modules, spec.config_directory)
    fingerprint = task.permanent_cache.get(("code", spec.modules), compute_fingerprint)
    if fingerprint != spec.code_fingerprint:
        message = "a worker's code or libraries differ from this machine's; install the same, and restart the workers"
        return JobResult([], Failure(kind="environment", message=message))
    if _imported_fingerprints.setdefault(spec.modules, fingerprint) != fingerprint:
        message = "a worker has imported an earlier version of this module; restart the workers"
        return JobResult([], Failure(kind="environment", message=message))
    task.permanent_cache.get("thread limits", partial(threadpool_limits, 1))
    return execute_job(task, spec, replicates)
