"""The timed calls of learners, steps and methods. They use only the API that the last release has."""

import copy
from functools import partial

import numpy as np

import otl_bench
from benchmarks.measure import Timed, bind_call

PAIR_COUNT = 200
WARMUP_SIZE = 200


def fit_learner(class_name, task, **parameters):
    if task.columns:
        parameters["columns"] = task.columns
    return getattr(otl_bench, class_name)(**parameters).fit(task.X_source, task.y_source, task.domain)


def create_fit_workload(class_name, task):
    return bind_call(fit_learner, class_name, task)


def create_stream_workload(class_name, task, pretrain=True, chunk_size=None, **parameters):
    """One pass over the target, with the sources fitted outside the timer."""
    if pretrain:
        initial_model = fit_learner(class_name, task, **parameters)
    else:
        initial_model = getattr(otl_bench, class_name)(**parameters)
    classes = np.unique(np.append(task.y_source, task.y))
    size = chunk_size or len(task.y)
    chunks = [(task.X[start : start + size], task.y[start : start + size]) for start in range(0, len(task.y), size)]

    def run_stream(model):
        for X, y in chunks:
            model.prequential(X, y, classes)

    return Timed(run_stream, partial(copy.deepcopy, initial_model))


def create_step_workload(class_name, task):
    step = getattr(otl_bench, class_name)()
    return bind_call(lambda: step.fit(task.X_source, task.y_source).transform(task.X))


def create_paired_workload(class_name, task):
    step = getattr(otl_bench, class_name)()
    return bind_call(lambda: step.fit(task.X[:PAIR_COUNT], task.X_source[:PAIR_COUNT]).transform_source(task.X))


def create_method_workload(class_name, task):
    return bind_call(getattr(otl_bench, class_name)().fit, task.X_source, task.X[:WARMUP_SIZE])


def create_mmd_workload(function_name, task):
    return bind_call(getattr(otl_bench, function_name), task.X_source[: len(task.y)], task.X)
