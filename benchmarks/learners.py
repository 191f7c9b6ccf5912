"""How each learner, step and method scales, and what chunks and label schedules cost, through the Python API."""

import copy
import math
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd

import otl_bench as otl
from benchmarks import cases
from benchmarks.cases import DENSE, LARGE, MAIN_LEARNERS, PAPER_SIZE
from benchmarks.inputs import make_shaped_task
from benchmarks.measure import (
    Measurement,
    Timed,
    best_times,
    bind_call,
    measure_process,
    measure_time_ratio,
)
from benchmarks.tasks import fit_on_sources, make_synthetic_task
from benchmarks.workloads import create_stream_workload, fit_learner
from otl_bench.registry import get_components

_MAX_GROWTH = 12  # for ten times the input
_MAX_SCHEDULE_RATIO = 3
_REFITTED_LEARNERS = ("GradientBoosting", "ExtraTrees", "TrAdaBoost", "JointLogistic")
_LONG_KERNEL_STREAM = """
import numpy as np
from otl_bench import PA
X = np.random.RandomState(0).normal(size=(100_000, 20))
PA(kernel="gaussian").prequential(X, np.where(X[:, 0] * X[:, 1] > 0, 1, -1))
"""


def measure_chunks():
    for chunked, whole in cases.list_chunk_cases():
        yield measure_time_ratio(chunked.name, chunked.shape, "one call", chunked.build(), whole.build())


def _measure_growth(work, data, create_workload, published=False):
    """`create_workload` gets the factor on the rows. The large input runs once, after the loops are compiled."""
    (base_seconds,) = best_times(create_workload(1), budget=0.2)
    large = create_workload(10)
    (seconds,) = best_times(large, budget=0) if base_seconds < 0.2 else [large.seconds()]
    ratio = seconds / base_seconds
    return Measurement(work, data, "time over a tenth", ratio, seconds, math.nan, None, _MAX_GROWTH, published)


def _create_dense_study(spec, n_rows, factor):
    task = make_synthetic_task(n_rows * factor, 10, seed=1)
    X_source, X = task.X_source, task.X
    if getattr(spec.load_class(), "counts_only", False):
        X_source, X = X_source.clip(min=0), X.clip(min=0)
    y_source, y = task.y_source, task.y
    if spec.class_name.endswith("Regressor"):
        y_source, y = y_source + X_source[:, 0], y + X[:, 0]
    return bind_call(lambda: spec.load_class()().fit(X_source, y_source, task.domain).prequential(X, y))


def measure_learners():
    """Each learner's `fit` and stream, at ten times the rows of both. river's learners are slow, and get fewer."""
    for name, spec in [*get_components("algorithm").items(), *get_components("regressor").items()]:
        if not spec.required_module or find_spec(spec.required_module):
            n_rows = 200 if spec.required_module else 2000
            work, data = f"{spec.class_name}, fit and stream", f"{10 * n_rows:,} dense rows"
            yield _measure_growth(work, data, partial(_create_dense_study, spec, n_rows), name in _REFITTED_LEARNERS)


def measure_steps():
    for case in cases.list_step_cases():
        if case.shape == LARGE:
            small = case._replace(shape=PAPER_SIZE)
            yield measure_time_ratio(case.name, LARGE, PAPER_SIZE, case.build(), small.build(), _MAX_GROWTH)


def measure_scaling():
    """Sparse rows, like the paper's."""

    def create_study(name, shape):
        task = cases.create_stream_case(name, shape).make_task()
        return bind_call(lambda: fit_learner(name, task).prequential(task.X, task.y))

    for name in MAIN_LEARNERS:
        for large, small in ((LARGE, PAPER_SIZE), ("50 sources", "5 sources")):
            base = create_study(name, small)
            row = measure_time_ratio(
                f"{name}, fit and stream", large, small, create_study(name, large), base, _MAX_GROWTH
            )
            yield row._replace(published=name == "StackOTL")
            yield row._replace(measure=f"memory over {small}", ratio=row.megabytes / base.megabytes())
    shapes = {1: PAPER_SIZE, 10: LARGE}
    yield _measure_growth(
        "JointLogistic, fit and stream", LARGE, lambda factor: create_study("JointLogistic", shapes[factor]), True
    )
    seconds, megabytes = measure_process("-c", _LONG_KERNEL_STREAM)
    yield Measurement(
        "Gaussian PA", "100,000 dense rows", "memory over 2 GB", megabytes / 2000, seconds, megabytes, most=1
    )


def measure_class_scaling():
    """The time of a pass should be linear in the number of classes."""
    tasks = {}
    for n_classes in (10, 100, 1000):
        task = make_synthetic_task(1000, 2000, words=30)
        labels = np.random.RandomState(0).permutation(len(task.y_source)) % n_classes
        tasks[n_classes] = task._replace(y_source=labels, X=task.X[:200], y=labels[:200])
    for name, pretrain in (("StackOTL", True), ("NaiveBayes", False)):
        streams = {n_classes: create_stream_workload(name, task, pretrain) for n_classes, task in tasks.items()}
        for small, large in ((10, 100), (100, 1000)):
            sides = streams[large], streams[small]
            yield measure_time_ratio(
                name, f"{large:,} classes", f"{small} classes", *sides, _MAX_GROWTH, name == "StackOTL"
            )


def measure_label_schedules():
    """Late, batched and partial labels against immediate ones, on text and on dense rows."""
    schedules = [
        {"label_delay": 48},
        {"label_fraction": 0.5},
        {"label_batch": 48},
        {"label_delay": "3d", "label_batch": "1d"},
    ]
    text_names = (*MAIN_LEARNERS, "NaiveBayes", "AROW", "PriorLogistic", "Bottleneck", "JointLogistic")
    learners = [(name, PAPER_SIZE, getattr(otl, name)()) for name in text_names]
    learners.append(("PAIO + tca", PAPER_SIZE, otl.Adapted(method=otl.TCA())))
    learners += [(name, DENSE, getattr(otl, name)()) for name in ("PA", "HomOTLMS", "KNN", "StackOTL")]
    for name, shape, learner in learners:
        task = make_shaped_task(shape)
        prepare = partial(copy.deepcopy, fit_on_sources(learner, task))
        time = pd.date_range("2026", periods=len(task.y), freq="30min")
        evaluate = partial(otl.evaluate_prequential, X=task.X, y=task.y, time=time)
        for schedule in schedules:
            scheduled, immediate = Timed(partial(evaluate, **schedule), prepare), Timed(evaluate, prepare)
            seconds, base_seconds = best_times(scheduled, immediate, budget=0.1)
            work = ", ".join([name, *(f"{key} {value}" for key, value in schedule.items())])
            ratio = seconds / base_seconds
            yield Measurement(
                work, shape, "time over immediate labels", ratio, seconds, math.nan, most=_MAX_SCHEDULE_RATIO
            )
