"""The scheduling loop, on an executor that runs each job at once."""

from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from otl_bench.experiment.jobs import RunSpec, SharedTask, execute_job
from otl_bench.experiment.scheduling import PendingRun, execute_runs


@dataclass(frozen=True, kw_only=True)
class EchoSpec(RunSpec):
    fails: bool

    def execute(self, task, replicate):
        if self.fails:
            raise RuntimeError("expected failure")
        return replicate


class ImmediateExecutor:
    def __init__(self, n_slots):
        self.n_slots = n_slots
        self.released_tasks = []
        self.submitted_keys = {}

    def count_slots(self):
        return self.n_slots

    def submit(self, slot, job):
        assert job.task not in self.released_tasks
        self.submitted_keys.setdefault(slot, []).append(job.spec.key)
        future = Future()
        future.set_result(execute_job(*job))
        return future

    def release_task(self, task):
        self.released_tasks.append(task)


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=3), min_size=1, max_size=4), st.integers(1, 5))
def test_each_run_is_executed_once_and_each_task_is_released_once(failures_by_task, n_slots):
    runs = []
    for task_index, failures in enumerate(failures_by_task):
        task = SharedTask()
        for index, fails in enumerate(failures):
            spec = EchoSpec(key=f"{task_index}-{index}", code_fingerprint="", config_directory=Path(), fails=fails)
            runs += [PendingRun(task, spec, replicate) for replicate in range(1, 9)]
    executor = ImmediateExecutor(n_slots)
    results = [item for finished in execute_runs(runs, executor) for item in finished]
    executed = Counter((job.spec.key, replicate) for job, result in results for replicate in result.records)
    assert executed == Counter((run.spec.key, run.replicate) for run in runs if not run.spec.fails)
    failure_counts = Counter(job.spec.key for job, result in results if result.failure)
    assert set(failure_counts) == {run.spec.key for run in runs if run.spec.fails}
    assert all(count <= n_slots for count in failure_counts.values())  # the rest of a failed group is dropped
    assert Counter(executor.released_tasks) == Counter({run.task for run in runs})


def test_an_idle_slot_steals_from_the_end_of_a_queue():
    task = SharedTask()
    specs = [EchoSpec(key=key, code_fingerprint="", config_directory=Path(), fails=False) for key in "abcd"]
    executor = ImmediateExecutor(2)
    list(execute_runs([PendingRun(task, spec, 1) for spec in specs], executor))
    assert executor.submitted_keys == {0: ["a", "b"], 1: ["d", "c"]}
