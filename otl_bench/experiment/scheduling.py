"""The one scheduling loop, which serves every Executor."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple, Protocol

from otl_bench.experiment.jobs import Job, JobResult, RunSpec, SharedTask

POLL_TIMEOUT_SECONDS = 0.2
_BATCH_SECONDS = 0.2  # dispatching takes longer than many runs, so quick replicates share a job


class Executor(Protocol):
    """A set of numbered slots, each of which executes one job at a time."""

    def count_slots(self) -> int:
        """Called at every poll. Raise InputError if the executor can no longer make progress."""

    def submit(self, slot: int, job: Job) -> Future[JobResult]:
        """Start `job`. The future reports a failed or crashed run as a JobResult, not as an exception."""

    def release_task(self, task: SharedTask) -> None:
        """Free the memory of a task that has no jobs left."""

    def close(self) -> None:
        """Stop all work."""


class PendingRun(NamedTuple):
    task: SharedTask
    spec: RunSpec
    replicate: int


class _JobQueue:
    """A slot keeps to one task, whose shared set-up it would otherwise wait for. At the end it steals from others.

    It steals from the far end of a queue, since neighbouring runs share a model that would be awaited or fitted twice.
    """

    def __init__(self, runs: list[PendingRun]) -> None:
        self._task_queues: dict[SharedTask, deque[PendingRun]] = {}
        for run in sorted(runs, key=lambda run: run.replicate if run.task.refits_every_replicate else 0):
            self._task_queues.setdefault(run.task, deque()).append(run)
        self._unstarted_tasks = deque(self._task_queues)
        self._slot_tasks: dict[int, SharedTask] = {}
        self._stealing_slots: set[int] = set()
        self._batch_sizes: dict[str, int] = {}

    def pop_job(self, slot: int) -> Job | None:
        task = self._slot_tasks.get(slot)
        if task is None or not self._task_queues[task]:
            if not self._unstarted_tasks:
                self._stealing_slots.add(slot)
            task = self._slot_tasks[slot] = self._select_task()
        queue = self._task_queues[task]
        if not queue:
            return None
        end, pop_run = (-1, queue.pop) if slot in self._stealing_slots else (0, queue.popleft)
        spec = queue[end].spec
        replicates: list[int] = []
        while queue and queue[end].spec is spec and len(replicates) < self._batch_sizes.get(spec.key, 1):
            replicates.append(pop_run().replicate)
        return Job(task, spec, replicates)

    def record_result(self, job: Job, result: JobResult) -> None:
        """Size the group's next batch by its last run, or drop the rest of a failed group."""
        if result.failure:
            self._task_queues[job.task] = deque(run for run in self._task_queues[job.task] if run.spec is not job.spec)
        else:
            self._batch_sizes[job.spec.key] = 1 + int(_BATCH_SECONDS / max(result.last_run_seconds, 1e-4))

    def has_runs(self, task: SharedTask) -> bool:
        return bool(self._task_queues[task])

    def _select_task(self) -> SharedTask:
        if self._unstarted_tasks:
            return self._unstarted_tasks.popleft()
        return max(self._task_queues, key=lambda task: len(self._task_queues[task]))


def execute_runs(runs: list[PendingRun], executor: Executor) -> Iterator[list[tuple[Job, JobResult]]]:
    """Yield the jobs that finished since the last poll, which may be none."""
    queue = _JobQueue(runs)
    running: dict[int, tuple[Job, Future[JobResult]]] = {}
    finished: list[tuple[Job, JobResult]] = []
    while True:
        for slot in range(executor.count_slots()):  # before the yield, so that no slot waits for the caller
            if slot not in running and (job := queue.pop_job(slot)):
                running[slot] = job, executor.submit(slot, job)
        active_tasks = {job.task for job, _ in running.values()}
        for task in {job.task for job, _ in finished} - active_tasks:
            if not queue.has_runs(task):
                executor.release_task(task)
        yield finished
        if not running:
            return
        wait([future for _, future in running.values()], POLL_TIMEOUT_SECONDS, FIRST_COMPLETED)
        finished = []
        for slot, (job, future) in list(running.items()):
            if future.done():
                del running[slot]
                queue.record_result(job, future.result())
                finished.append((job, future.result()))
