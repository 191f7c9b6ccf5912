"""Whole commands, each in a new process. Memory is the peak of the largest process."""

import io
import json
import subprocess
import sys
import tarfile
from contextlib import chdir, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file

from benchmarks.inputs import make_shaped_task
from benchmarks.measure import Measurement, measure_process
from otl_bench.datasets.download import get_data_directory
from otl_bench.limits import MAX_COLUMNS

RELEASED_COMMIT = "ba46b3e"
COMMAND = ("-m", "otl_bench")
PAPER_CONFIGS = ("newsgroups", "sentiment", "newsgroups-hetero", "sentiment-hetero")
PAPER_TABLES = "Tables 5, 6, 13 and 14"
MAX_MEGABYTES = 600
_ROOT = Path(__file__).parents[1]
_LIST_IMPORTS = """
import json, sys
from otl_bench.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(json.dumps([name for name in sys.modules if not name.startswith(("otl_bench", "__"))]))
"""
_IMPORT_MODULES = """
import contextlib, gc, importlib, sys
gc.set_threshold(50_000)
for name in sys.argv[1:]:
    with contextlib.suppress(ImportError):  # some names are aliases that another module registers
        importlib.import_module(name)
gc.freeze()
"""


def quick_commands():
    base_seconds, _ = _measure_best(partial(measure_process, "-c", "import sklearn"), 5)
    with TemporaryDirectory() as directory:
        invalid_config = _write_config(directory, "invalid", dataset="digits", algorithms=["PA", "HomOTLSM"])
        cases = [("--help", ["--help"], 0), ("list", ["list"], 0), ("A config error", ["run", invalid_config], 1)]
        for work, arguments, status in cases:
            seconds, megabytes = _measure_best(partial(measure_process, *COMMAND, *arguments, status=status), 5)
            ratio = seconds / base_seconds
            yield Measurement(work, "", "time over importing scikit-learn", ratio, seconds, megabytes, most=0.33)


def whole_commands():
    with TemporaryDirectory() as directory:
        run = partial(_measure_run, directory)
        configs = {"newsgroups": "newsgroups"}
        configs |= {shape: _write_svmlight_study(directory, shape) for shape in ("small", "10x the rows")}
        for data, config in configs.items():
            import_seconds = _measure_imports(config, directory)
            seconds, megabytes = _measure_best(partial(run, config), 2)
            measure = "time over importing the libraries that it loads"
            most = 3 if config == "newsgroups" else None
            yield Measurement("run", data, measure, seconds / import_seconds, seconds, megabytes, most=most)
        run("sentiment-hetero", "--replicates", 1, "--task", "books")
        sides = [partial(run, "sentiment-hetero", "--jobs", n_jobs) for n_jobs in (1, 2)]
        (serial_seconds, _), (seconds, megabytes) = _measure_alternately(sides)
        ratio = serial_seconds / seconds
        yield Measurement(
            "run, on two cores", "sentiment-hetero", "speed over one core", ratio, seconds, megabytes, 1.6
        )


def released_commands():
    """The same commands under the released commit, which has its own parsed data and needs pooch and h5py."""
    if not (find_spec("pooch") and find_spec("h5py")):
        return
    with TemporaryDirectory() as directory, extract_commit(RELEASED_COMMIT, "otl_bench", "configs") as released_root:
        versions = [(_ROOT, get_data_directory()), (released_root, get_data_directory() / RELEASED_COMMIT)]
        sides = [partial(_measure_paper_commands, directory, *version) for version in versions]
        current, released = _measure_alternately(sides)
    cases = [
        ("run, nothing compiled", "digits", 1.5),
        ("run", PAPER_TABLES, 2),
        ("run, nothing to recompute", PAPER_TABLES, 4),
    ]
    for (work, data, least), (seconds, megabytes), (base_seconds, _) in zip(cases, current, released, strict=True):
        measure = f"speed over commit {RELEASED_COMMIT}"
        yield Measurement(work, data, measure, base_seconds / seconds, seconds, megabytes, least, published=True)


def extreme_inputs():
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


def _measure_alternately(sides):
    return np.min([[measure() for measure in sides] for _ in range(2)], axis=0)


def _measure_run(directory, *arguments, output_directory=None, **variables):
    return measure_process(
        *COMMAND, "run", *arguments, "--out", output_directory or mkdtemp(dir=directory), **variables
    )


def _measure_imports(config, directory):
    """Time the import of exactly the modules of other packages that a run of `config` loads."""
    arguments = ["run", str(config), "--out", mkdtemp(dir=directory), "--jobs", "1"]
    output = subprocess.check_output([sys.executable, "-c", _LIST_IMPORTS, *arguments], stderr=subprocess.DEVNULL)
    modules = json.loads(output.splitlines()[-1])
    return _measure_best(partial(measure_process, "-c", _IMPORT_MODULES, *modules), 2)[0]


def _measure_paper_commands(directory, root, data_directory):
    """Measure the version in `root`: digits with an empty numba cache, then the paper's tables, new and stored."""
    variables = {"PYTHONPATH": str(root), "NUMBA_CACHE_DIR": mkdtemp(dir=directory)}
    run = partial(_measure_run, directory, OTL_BENCH_DATA=str(data_directory.resolve()), **variables)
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


def _write_svmlight_study(directory, shape):
    task = make_shaped_task(shape)
    domains = {"target": (task.X, task.y)}
    for name in np.unique(task.domain):
        domains[f"source{name}"] = task.X_source[task.domain == name], task.y_source[task.domain == name]
    study_directory = mkdtemp(dir=directory)
    for name, (X, y) in domains.items():
        dump_svmlight_file(X, y, f"{study_directory}/{name}.svm")
    dataset = {"kind": "files", "domains": {name: f"{name}.svm" for name in domains}}
    return _write_config(study_directory, "own", dataset=dataset, algorithms=["PA", "PAIO", "HomOTLMS", "StackOTL"])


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
