"""The units of work that every kind of experiment hands to an executor."""

import sys
import sysconfig
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from otl_bench._utils.cache import LRUCache
from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench.results.records import Failure, Manifest, RunRecord

_MAX_MESSAGE_LENGTH = 400


@dataclass(eq=False)
class SharedTask:
    """Data that several run groups share. A pickled task has empty caches."""

    cache: LRUCache = field(init=False, repr=False)
    model_cache: LRUCache = field(init=False, repr=False)
    permanent_cache: LRUCache = field(init=False, repr=False)  # evicts nothing

    def __post_init__(self) -> None:
        self.clear_caches()

    def clear_caches(self) -> None:
        self.cache = LRUCache(8)  # runs proceed from both ends of the task's queue, and each end needs half
        self.model_cache = LRUCache(4)
        self.permanent_cache = LRUCache(sys.maxsize)

    @property
    def refits_every_replicate(self) -> bool:
        """If true, runs share more within a replicate than within a group, and are scheduled accordingly."""
        return False


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Everything but the task that determines a group of runs."""

    key: str
    modules: tuple[str, ...] = ()  # with their imports, the code that `code_fingerprint` covers
    code_fingerprint: str
    config_directory: Path
    # Third-party code and users' code holds the GIL and may crash, so it runs in a separate process.
    external_modules: tuple[str, ...] = ()
    holds_gil: bool = False  # of a built-in learner

    def execute(self, task: Any, replicate: int) -> RunRecord:
        """Execute one run. Replicates count from 1."""
        raise NotImplementedError

    def prepare(self, task: Any, checks_size: bool) -> None:
        """Do the work that must happen once, in the main process, before any run. It may raise ConfigError."""


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    work: dict[str, tuple[Any, RunSpec]]  # the SharedTask and the RunSpec of each group, by its key


class Job(NamedTuple):
    """Some replicates of one group."""

    task: SharedTask
    spec: RunSpec
    replicates: list[int]


class JobResult(NamedTuple):
    records: list[RunRecord]  # of the job's first replicates; of all, unless there is a failure
    failure: Failure | None = None
    last_run_seconds: float = 0.0  # by the wall clock


def execute_job(task: SharedTask, spec: RunSpec, replicates: list[int]) -> JobResult:
    records = []
    for replicate in replicates:
        start = time.perf_counter()
        try:
            records.append(spec.execute(task, replicate))
        except (Exception, SystemExit) as error:  # one algorithm's error must not abort the others
            return JobResult(records, describe_exception(error))
    return JobResult(records, None, time.perf_counter() - start)


def describe_exception(error: BaseException) -> Failure:
    """The location is the innermost frame of the user's own files, or else the last frame if it is in a library."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    library_directories = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    user_frames = [(path, line) for path, line in frames if _is_outside(path, PACKAGE_DIRECTORY, *library_directories)]
    path, line = (user_frames or frames)[-1]
    return Failure(
        message=" ".join(str(error).split())[:_MAX_MESSAGE_LENGTH],
        exception_type=type(error).__name__,
        location=f"{path.name}, line {line}" if _is_outside(path, PACKAGE_DIRECTORY) else None,
    )


def _is_outside(path: Path, *directories: Path) -> bool:
    return path.is_file() and not any(map(path.is_relative_to, directories))
