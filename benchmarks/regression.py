"""Time every learner, step and method against a commit: python -m benchmarks.regression [COMMIT [NAME...]]

Each version runs in its own process, with this environment's libraries. The two alternate, and CPU time is compared.
A NAME selects the cases whose name starts with it. The exit status is 1 if a case is more than 10% slower.
"""

import math
import os
import pickle
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from types import SimpleNamespace

from benchmarks import cases
from benchmarks.commands import RELEASED_COMMIT, extract_commit
from benchmarks.measure import Measurement, best_times
from benchmarks.table import build_table
from otl_bench.report.formats import format_terminal

MAX_TIME_RATIO = 1.1

_ROOT = Path(__file__).parents[1]
_BUDGETS_SECONDS = (0.3, 3.0)  # a case that seems slower gets the second too, since the first is noisy


class Worker(AbstractContextManager):
    """A process that imports `otl_bench` from `package_directory`, and times one workload at a time."""

    def __init__(self, package_directory):
        search_path = os.pathsep.join(map(str, [package_directory, _ROOT]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", "-m", "benchmarks.regression_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )

    def load_case(self, case):
        """Return False if this version lacks the case's class."""
        task = SimpleNamespace(**case.make_task()._asdict())
        return self._send_request((case.create_workload, case.class_name, task, case.options))

    def seconds(self):
        return self._send_request(None)

    def _send_request(self, request):
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def __exit__(self, *_):
        self.process.communicate()


def compare_with_commit(commit, selected_cases):
    with extract_commit(commit, "otl_bench") as directory, Worker(_ROOT) as current, Worker(directory) as baseline:
        for case in selected_cases:
            if not (baseline.load_case(case) and current.load_case(case)):
                continue
            for budget in _BUDGETS_SECONDS:
                seconds, baseline_seconds = best_times(current, baseline, budget=budget)
                ratio = seconds / baseline_seconds
                if ratio <= MAX_TIME_RATIO:
                    break
            measure = f"time over {commit}"
            yield Measurement(case.name, case.shape, measure, ratio, seconds, math.nan, most=MAX_TIME_RATIO)


def main(commit=RELEASED_COMMIT, *names):
    chunked_cases = [chunked for chunked, _ in cases.list_chunk_cases()]
    all_cases = [*cases.list_stream_cases(), *cases.list_fit_cases(), *chunked_cases, *cases.list_step_cases()]
    measurements = list(compare_with_commit(commit, [case for case in all_cases if case.name.startswith(names or "")]))
    if not measurements:
        sys.exit(f"No case of {commit} has a name that starts with {' or '.join(names)}")
    print(format_terminal(build_table(f"CPU time against commit {commit}", measurements)))
    return int(not all(measurement.meets_target for measurement in measurements))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
