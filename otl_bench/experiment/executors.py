"""The executor on this machine: threads for compiled learners, and processes for code that holds the GIL."""

from concurrent.futures import BrokenExecutor, Future
from concurrent.futures import Executor as ProcessPool
from functools import partial

from threadpoolctl import ThreadpoolController

from otl_bench.experiment.jobs import Job, JobResult, RunSpec, SharedTask, execute_job
from otl_bench.experiment.workers import DaemonThread, chain_future, start_process, stop_process
from otl_bench.results.records import Failure

# The state of a worker process: all tasks, and the one whose caches are filled.
_worker_tasks: list[SharedTask] = []
_active_tasks: set[SharedTask] = set()


class LocalExecutor:
    """Each slot has a thread and a process, both started on demand, and runs one job at a time in either.

    Compiled loops release the GIL, and threads share a task's fitted steps and kernel matrices. A process isolates
    external code, so a crash is attributed to exactly one group. `tasks` are those that a process may need.
    """

    def __init__(self, n_slots: int, tasks: list[SharedTask]) -> None:
        self._n_slots = n_slots
        self._task_indices = {task: index for index, task in enumerate(tasks)}
        self._threads: dict[int, DaemonThread] = {}
        self._processes: dict[int, ProcessPool] = {}
        self._controller = ThreadpoolController()
        self._original_limits = self._controller.limit(limits=1, user_api="blas")

    def count_slots(self) -> int:
        return self._n_slots

    def submit(self, slot: int, job: Job) -> Future[JobResult]:
        # One thread may hold the GIL, which spares a single job the start of a process.
        if job.spec.external_modules or (job.spec.holds_gil and slot > 0):
            return self._submit_to_process(slot, job)
        if slot not in self._threads:
            self._threads[slot] = DaemonThread()
            # OpenMP's limit applies to the calling thread alone.
            self._threads[slot].submit(partial(self._controller.limit, limits=1, user_api="openmp"))
        return self._threads[slot].submit(partial(execute_job, *job))

    def release_task(self, task: SharedTask) -> None:
        """A process frees its copy when it gets a job of another task."""
        task.clear_caches()

    def close(self) -> None:
        for thread in self._threads.values():
            thread.stop()
        for process in list(self._processes.values()):
            stop_process(process)
        self._original_limits.restore_original_limits()

    def _submit_to_process(self, slot: int, job: Job) -> Future[JobResult]:
        if slot not in self._processes:
            self._processes[slot] = start_process(partial(_set_worker_tasks, list(self._task_indices)))
        task_index = self._task_indices[job.task]
        try:
            future = self._processes[slot].submit(_execute_job_in_worker, task_index, job.spec, job.replicates)
        except BrokenExecutor:  # the process was killed between two jobs
            del self._processes[slot]
            return self._submit_to_process(slot, job)
        return chain_future(future, partial(self._get_result, slot))

    def _get_result(self, slot: int, future: Future[JobResult]) -> JobResult:
        try:
            return future.result()
        except BrokenExecutor:
            del self._processes[slot]
            return JobResult([], Failure(kind="crash", message="its process crashed or was killed"))


def _set_worker_tasks(tasks: list[SharedTask]) -> None:
    _worker_tasks.extend(tasks)


def _execute_job_in_worker(task_index: int, spec: RunSpec, replicates: list[int]) -> JobResult:
    task = _worker_tasks[task_index]
    if _active_tasks and task not in _active_tasks:
        _active_tasks.pop().clear_caches()
    _active_tasks.add(task)
    return execute_job(task, spec, replicates)
