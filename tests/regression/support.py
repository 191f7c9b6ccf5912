"""Every registered regressor with small parameters, and synthetic tasks for them."""

import copy
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDRegressor

import otl_bench as otl
from otl_bench.registry import get_components
from tests.learners.support import create_component
from tests.support import write_config


def iterate_regressors():
    for name, spec in get_components("regressor").items():
        is_missing = bool(spec.required_module) and find_spec(spec.required_module) is None
        marks = pytest.mark.skipif(is_missing, reason=f"needs {spec.required_module!r}")
        yield pytest.param(create_component(spec), id=name, marks=marks)
    yield pytest.param(otl.AdaptedRegressor(learner=otl.RLSRegressor(), warmup=10), id="Adapted")


BUILT_IN_REGRESSORS = list(iterate_regressors())
every_built_in_regressor = pytest.mark.parametrize("regressor", BUILT_IN_REGRESSORS)
every_regressor = pytest.mark.parametrize(
    "regressor",
    [
        *BUILT_IN_REGRESSORS,
        pytest.param(otl.IncrementalRegressor(estimator=SGDRegressor(random_state=0)), id="Incremental"),
    ],
)


def make_rows(n_rows, seed=0, noise=0.5, n_features=5):
    """A label is a smooth function of the first three columns, with a standard deviation of about 2.6."""
    rng = np.random.RandomState(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, 10 + 2 * X[:, 0] - X[:, 1] + X[:, 0] * X[:, 2] + noise * rng.normal(size=n_rows)


def make_sources(n_rows=200, seed=1):
    return *make_rows(n_rows, seed), np.arange(n_rows) % 2


def make_table(n_rows, seed=0):
    X, y = make_rows(n_rows, seed, n_features=3)
    plans = np.random.RandomState(seed).choice(["basic", "plus"], n_rows)
    return pd.DataFrame(X.round(3), columns=["age", "rate", "size"]).assign(plan=plans), (y + (plans == "plus")).round(
        2
    )


def write_regression_study(directory, dataset=(), convert_labels=lambda y: y, **keys):
    tables = [
        table.assign(city=city, price=convert_labels(y))
        for seed, city in enumerate(["north", "south", "west"])
        for table, y in [make_table(60, seed)]
    ]
    pd.concat(tables).to_csv(directory / "sales.csv", index=False)
    files = {"kind": "files", "path": "sales.csv", "domain": "city", "label": "price", "label_type": "numeric"}
    files = {key: value for key, value in (files | dict(dataset)).items() if value is not None}
    return write_config(directory, **{"dataset": files, "algorithms": ["NoChange", "RLS"], "replicates": 2, **keys})


def compute_rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def compute_errors(model, X, y, **schedule):
    return otl.evaluate_prequential(copy.deepcopy(model), X, y, **schedule).y_pred - y


def compute_coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))
