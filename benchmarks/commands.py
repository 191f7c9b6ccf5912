"""Whole commands, each in a new process. Memory is the peak of the largest process."""

import io
import json
import subprocess
import tarfile
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd

from benchmarks.measure import Measurement, measure_process
from benchmarks.readers import write_mixed_table
from otl_bench.datasets.download import get_data_directory
from otl_bench.limits import MAX_COLUMNS

RELEASED_COMMIT = "4e217ca"
COMMAND = ("-m", "otl_bench")
PAPER_CONFIGS = ("newsgroups", "sentiment", "newsgroups-hetero", "sentiment-hetero")
PAPER_TABLES = "Tables 5, 6, 13 and 14"
MAX_MEGABYTES = 600
_ROOT = Path(__file__).parents[1]
# A config with several tasks, one with a single task, and the paper's slowest. The flags shorten them.
_PARALLEL_STUDIES = {"heart": ("--replicates", 2), "occupancy": (), "sentiment-hetero": ()}


def measure_quick_commands():
    base_seconds, _ = _measure_best(partial(measure_process, "-c", "import sklearn"), 5)
    with TemporaryDirectory() as directory:
        invalid_config = _write_config(directory, "invalid", dataset="digits", algorithms=["PA", "HomOTLSM"])
        cases = [("--help", ["--help"], 0), ("list", ["list"], 0), ("A config error", ["run", invalid_config], 1)]
        for work, arguments, status in cases:
            seconds, megabytes = _measure_best(partial(measure_process, *COMMAND, *arguments, status=status), 5)
            ratio = seconds / base_seconds
            yield Measurement(work, "", "time over importing scikit-learn", ratio, seconds, megabytes, most=0.33)


def measure_two_cores():
    with TemporaryDirectory() as directory:
        run = partial(_measure_run, directory)
        run("heart", "--replicates", 1, "--task", "switzerland", "--algorithm", "StackOTL", "--algorithm", "CDOL")
        run("sentiment-hetero", "--replicates", 1, "--task", "books")  # both compile and parse
        for name, flags in _PARALLEL_STUDIES.items():
            (serial_seconds, _), (seconds, megabytes) = (run(name, *flags, "--jobs", n_jobs) for n_jobs in (1, 2))
            ratio = serial_seconds / seconds
            yield Measurement(
                "run, on two cores", name, "speed over one core", ratio, seconds, megabytes, 1.6, None, True
            )


def measure_study_scaling():
    """A user's mixed table, at ten times the rows. The times include the start and the report."""
    backtest = {"label_delay": "3d", "label_batch": "1w", "costs": {"yes": 5}}
    studies = {
        "a backtest": ({"time": "signed_up", "start": "2022-01-01"}, backtest),
        "a regression": ({"label": "age", "label_type": "numeric"}, {"replicates": 2}),
    }
    with TemporaryDirectory() as directory:
        for title, (dataset, keys) in studies.items():
            results = []
            for n_rows in (5000, 5000, 50_000):  # the first compiles
                write_mixed_table(Path(directory, "table.csv"), n_rows)
                dataset |= {"kind": "files", "path": "table.csv", "domain": "plan"}
                options = {"dataset": dataset, "tasks": ["plan-0"], "algorithms": ["PAIO", "StackOTL"], **keys}
                results.append(_measure_run(directory, _write_config(directory, "table", **options)))
            _, (base_seconds, _), (seconds, megabytes) = results
            work = f"run, {title}", "50,000 mixed rows", "time over a tenth"
            yield Measurement(*work, seconds / base_seconds, seconds, megabytes, None, 12, True)


def measure_released_commands():
    """The same commands under the last release."""
    with TemporaryDirectory() as directory, extract_commit(RELEASED_COMMIT, "otl_bench", "configs") as released_root:
        sides = [partial(_measure_paper_commands, directory, root) for root in (_ROOT, released_root)]
        current, released = np.min([[measure() for measure in sides] for _ in range(2)], axis=0)
    cases = [("run, nothing compiled", "digits"), ("run", PAPER_TABLES), ("run, nothing to recompute", PAPER_TABLES)]
    for work, (seconds, megabytes), (base_seconds, _) in zip(cases, current, released, strict=True):
        measure = f"speed over commit {RELEASED_COMMIT}"
        yield Measurement(*work, measure, base_seconds / seconds, seconds, megabytes, least=1, published=True)


def measure_extreme_inputs():
    with TemporaryDirectory() as directory:
        run = partial(_measure_run, directory)
        run(_write_many_domains(directory, 10))
        small_seconds, _ = run(_write_many_domains(directory, 250))
        seconds, megabytes = run(_write_many_domains(directory, 1000))
        ratio = seconds / small_seconds / (1000 * 999 / (250 * 249))
        measure = "time for each source row over 250 domains"
        yield Measurement("run", "1,000 domains of 10 rows", measure, ratio, seconds, megabytes, most=1.1)
        for data, config in {
            "Text with 100 classes": _write_text_study(directory),
            "SVMlight with the largest index": _write_wide_study(directory),
        }.items():
            run(config)  # compiling takes memory of its own
            seconds, megabytes = run(config)
            measure = f"memory over {MAX_MEGABYTES} MB"
            yield Measurement("run", data, measure, megabytes / MAX_MEGABYTES, seconds, megabytes, most=1)


@contextmanager
def extract_commit(commit, *paths):
    """Yield a temporary directory with `paths` as of `commit`."""
    archive = subprocess.check_output(["git", "archive", commit, *paths], cwd=_ROOT)
    with TemporaryDirectory() as directory, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(directory)
        yield directory


def _measure_best(measure, rounds):
    return min(measure() for _ in range(rounds))


def _measure_run(directory, *arguments, output_directory=None, **variables):
    return measure_process(
        *COMMAND, "run", *arguments, "--out", output_directory or mkdtemp(dir=directory), **variables
    )


def _measure_paper_commands(directory, root):
    """Measure the version in `root`: digits with an empty numba cache, then the paper's tables, new and stored."""
    variables = {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": mkdtemp(dir=directory)}
    run = partial(_measure_run, directory, OTL_BENCH_DATA=str(get_data_directory().resolve()), **variables)
    output_directory = mkdtemp(dir=directory)
    with chdir(root):
        cold = run("digits")
        run("newsgroups-hetero", "--replicates", 1, "--task", "mac_versus_med")  # parses and compiles
        run("sentiment", "--replicates", 1, "--task", "books")
        return [cold, *(run(*PAPER_CONFIGS, output_directory=output_directory) for _ in range(2))]


def _write_config(directory, name, **keys):
    path = Path(directory, f"{name}.yaml")
    path.write_text(json.dumps({"name": name, **keys}))
    return path


def _write_many_domains(directory, n_domains):
    y = np.arange(10 * n_domains) % 2
    frame = pd.DataFrame(np.random.RandomState(0).normal(size=(len(y), 5)) + y[:, None], columns=list("abcde"))
    frame.assign(site=np.arange(n_domains).repeat(10), label=y).to_csv(f"{directory}/sites.csv", index=False)
    dataset = {"kind": "files", "path": "sites.csv", "domain": "site"}
    return _write_config(directory, "sites", dataset=dataset, algorithms=["PAIO"], replicates=1)


def _write_text_study(directory):
    rng = np.random.RandomState(0)
    labels = np.arange(1000) % 100
    texts = [" ".join([f"class{label}", *(f"word{index}" for index in rng.randint(2000, size=10))]) for label in labels]
    frame = pd.DataFrame({"text": texts, "label": labels, "site": np.repeat(["a", "b"], 500)})
    frame.to_csv(f"{directory}/text.csv", index=False)
    dataset = {"kind": "files", "path": "text.csv", "domain": "site", "text": "text"}
    return _write_config(directory, "text", dataset=dataset, tasks=["a"], algorithms=["StackOTL"], replicates=2)


def _write_wide_study(directory):
    for name in "ab":
        Path(directory, f"{name}.svm").write_text(f"1 1:1 {MAX_COLUMNS - 1}:1\n-1 2:1\n" * 4)
    dataset = {"kind": "files", "domains": {"a": "a.svm", "b": "b.svm"}}
    return _write_config(directory, "wide", dataset=dataset, algorithms=["PA", "HomOTLMS", "StackOTL"], replicates=2)
