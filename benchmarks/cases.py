"""Every learner, step and adaptation method, paired with the synthetic inputs on which it is timed."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from benchmarks import workloads
from benchmarks.inputs import SHAPES, make_shaped_task
from otl_bench.registry import get_components

MAIN_LEARNERS = ("PA", "HomOTLMS", "HetOTLMS", "StackOTL")
SMALL, PAPER_SIZE, LARGE, DENSE = "small", "paper's size", "10x the rows", "dense, 10 columns"
SMALL_DENSE = "small and dense"

# The others take all of SMALL, PAPER_SIZE and LARGE. These exceptions exceed a limit there, or take too long.
_LEARNER_SHAPES = {
    **dict.fromkeys(MAIN_LEARNERS, tuple(SHAPES)),
    **dict.fromkeys(("JointLogistic", "RiverLogistic", "VowpalWabbit"), (SMALL, PAPER_SIZE)),
    **dict.fromkeys(("KNN", "GradientBoosting", "ExtraTrees"), (SMALL, SMALL_DENSE)),
    **dict.fromkeys(("HomOTL-ODDM", "TrAdaBoost"), (SMALL_DENSE, DENSE)),
    "CDOL": (SMALL, PAPER_SIZE, DENSE),
    **dict.fromkeys(("AdaptiveRandomForest", "Melanie", "MARLINE"), (SMALL_DENSE,)),
}
_STEP_SHAPES = {
    "standardize": (SMALL, DENSE),
    "tfidf": (SMALL, PAPER_SIZE, LARGE),
    **dict.fromkeys(("translate", "pca", "classifier"), (SMALL, PAPER_SIZE, DENSE)),
}


class Case(NamedTuple):
    name: str
    shape: str
    create_workload: Callable
    class_name: str
    options: dict

    def make_task(self):
        """A heterogeneous learner's sources cover a quarter, a half or three quarters of the features."""
        task = make_shaped_task(self.shape)
        if not self.class_name.startswith("Het"):
            return task
        n_features = task.X.shape[1]
        return task._replace(columns={s: n_features * (1 + s % 3) // 4 for s in np.unique(task.domain).tolist()})

    def build(self):
        return self.create_workload(self.class_name, self.make_task(), **self.options)


def create_stream_case(name, shape, **options):
    spec = get_components("algorithm")[name]
    options["pretrain"] = spec.source_mode != "pretrain"
    return Case(name, shape, workloads.create_stream_workload, spec.class_name, options)


def list_stream_cases():
    """Learners whose optional library is absent are left out."""
    return [
        create_stream_case(name, shape)
        for name, spec in get_components("algorithm").items()
        if not spec.required_module or find_spec(spec.required_module)
        for shape in _LEARNER_SHAPES.get(name, (SMALL, PAPER_SIZE, LARGE))
    ]


def list_fit_cases():
    return [
        Case(f"{name}.fit", shape, workloads.create_fit_workload, name, {})
        for name in MAIN_LEARNERS
        for shape in (PAPER_SIZE, DENSE, "50 sources", "10 classes")
    ]


def list_chunk_cases():
    """Return pairs: a stream in chunks or row by row, and the same stream in one call."""
    settings = [(name, PAPER_SIZE, size, {}) for name in MAIN_LEARNERS for size in (100, 1)]
    settings += [("HomOTLMS", shape, size, {"kernel": "gaussian"}) for shape, size in [(PAPER_SIZE, 100), (SMALL, 1)]]
    pairs = []
    for name, shape, chunk_size, parameters in settings:
        whole = create_stream_case(name, shape, **parameters)
        title = f"Gaussian {name}" if parameters else name
        mode = "row by row" if chunk_size == 1 else f"in chunks of {chunk_size}"
        chunked = whole._replace(name=f"{title}, {mode}", options=whole.options | {"chunk_size": chunk_size})
        pairs.append((chunked, whole))
    return pairs


def list_step_cases():
    """The steps and methods that take a matrix, and `mmd`."""
    cases = [Case("mmd", shape, workloads.create_mmd_workload, "mmd", {}) for shape in (SMALL, PAPER_SIZE)]
    for kind in ("step", "method"):
        for name, spec in get_components(kind).items():
            if spec.accepts_tables:
                continue
            if kind == "method":
                create_workload = workloads.create_method_workload
            elif spec.requires_pairs:
                create_workload = workloads.create_paired_workload
            else:
                create_workload = workloads.create_step_workload
            shapes = _STEP_SHAPES.get(name, (SMALL, PAPER_SIZE, LARGE, DENSE))
            cases += [Case(name, shape, create_workload, spec.class_name, {}) for shape in shapes]
    return cases
