"""StackOTL against the adaptive random forests of river and CapyMOA, on the tabular tasks."""

import copy
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import capymoa_peers
from benchmarks.measure import Measurement, Timed, TimedSequence, bind_call
from benchmarks.tasks import REGRESSION_CONFIGS, TABULAR_CONFIGS, fit_on_sources, load_tabular_tasks, permute_target
from otl_bench import StackOTL, StackOTLRegressor
from otl_bench._numeric.rows import Rows, convert_to_dense

DATA = "21 tabular tasks"


def _time_forest(task):
    """The forest gets dicts that were built outside the timer, without the columns that are 0 in every row."""
    from river.forest import ARFClassifier

    X = convert_to_dense(task.X)
    rows = [dict(enumerate(row)) for row in X[:, X.any(axis=0)].tolist()]

    def run_stream(model):
        for row, label in zip(rows, task.y.tolist(), strict=True):
            model.predict_one(row)
            model.learn_one(row, label)

    return Timed(run_stream, partial(ARFClassifier, seed=0))


def _time_stream(fitted_model, task):
    rows = Rows(task.X, feature_types=task.feature_types)
    return Timed(lambda model: model.prequential(rows, task.y), partial(copy.deepcopy, fitted_model))


def _time_single_rows(fitted_model, task):
    rows = [(task.X[t : t + 1], task.y[t : t + 1]) for t in range(len(task.y))]

    def run_stream(model):
        for row, label in rows:
            model.predict(row)
            model.partial_fit(row, label)

    return Timed(run_stream, partial(copy.deepcopy, fitted_model))


def measure_river_forest():
    tasks = [permute_target(task) for task in load_tabular_tasks().values()]
    forest = TimedSequence(map(_time_forest, tasks))
    models = [fit_on_sources(StackOTL(), task) for task in tasks]
    sides = {
        "StackOTL": (TimedSequence(map(_time_stream, models, tasks, strict=True)), 4),
        "StackOTL, row by row": (TimedSequence(map(_time_single_rows, models, tasks, strict=True)), 1),
        "StackOTL.fit": (TimedSequence(bind_call(fit_on_sources, StackOTL(), task) for task in tasks), None),
    }
    rounds = [[forest.seconds(), *(timed.seconds() for timed, _ in sides.values())] for _ in range(2)]
    forest_seconds, *times = np.min(rounds, axis=0)
    for (work, (_, least)), seconds in zip(sides.items(), times, strict=True):
        measure = "speed over river's forest"
        yield Measurement(work, DATA, measure, forest_seconds / seconds, seconds, np.nan, least, None, True)


def _compare_with_capymoa(learner, peer_name, config_names, description):
    """The whole pass over all tasks, and the task on which the learner's lead is the smallest."""
    tasks = {name: permute_target(task) for name, task in load_tabular_tasks(config_names).items()}
    peer_seconds = capymoa_peers.run_peer(peer_name, tasks)["seconds"]
    timers = [_time_stream(fit_on_sources(learner, task), task) for task in tasks.values()]
    seconds = pd.Series([min(timed.seconds() for _ in range(2)) for timed in timers], list(tasks))
    worst = (peer_seconds / seconds).idxmin()
    for data, names in (description, list(tasks)), (worst, [worst]):
        total = seconds[names].sum()
        ratio = peer_seconds[names].sum() / total
        name = type(learner).__name__
        yield Measurement(name, data, "speed over CapyMOA's forest", ratio, total, np.nan, 5, None, True)


def measure_capymoa_forest():
    yield from _compare_with_capymoa(StackOTL(), "ARF", TABULAR_CONFIGS, DATA)


def measure_capymoa_regressor():
    yield from _compare_with_capymoa(StackOTLRegressor(), "ARFRegressor", REGRESSION_CONFIGS, "12 regression tasks")
