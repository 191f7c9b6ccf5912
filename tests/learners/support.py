"""Every registered learner with small parameters, and a random task for it."""

from importlib.util import find_spec

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import strategies as st
from sklearn.base import clone

import otl_bench as otl
from otl_bench.registry import get_components

N_FEATURES = 24
N_SOURCE_ROWS = 36
N_ROWS = 24
SOURCE_COLUMNS = {0: 9, 1: [range(4, 15), 20]}
# With these values, short streams reach the warm-up's end, a full window and a tree's first split.
SMALL_PARAMETERS = {
    "warmup": 10,
    "components": 3,
    "window_size": 15,
    "n_models": 2,
    "grace_period": 10,
    "n_estimators": 3,
    "min_child_samples": 3,
}


def create_component(spec):
    component = spec.load_class()()
    names = SMALL_PARAMETERS.keys() & component.get_params().keys()
    return component.set_params(**{name: SMALL_PARAMETERS[name] for name in names})


class RowMeanClassifier:
    """A fast third-party classifier with scikit-learn's interface: the class whose mean row is nearest."""

    def partial_fit(self, X, y, classes):
        if not hasattr(self, "classes_"):
            self.classes_ = classes
            self.sums = np.zeros((len(classes), X.shape[1]))
            self.counts = np.ones((len(classes), 1))
        self.sums[classes == y] += X.toarray() if sp.issparse(X) else X
        self.counts[classes == y] += 1

    def decision_function(self, X):
        row = X.toarray() if sp.issparse(X) else X
        scores = -((self.sums / self.counts - row) ** 2).sum(axis=1)
        return np.diff(scores) if len(scores) == 2 else scores[None]

    def predict(self, X):
        scores = self.decision_function(X)
        return self.classes_[int(scores[0] > 0) if scores.ndim == 1 else scores.argmax()]


def iterate_learners():
    for name, spec in get_components("algorithm").items():
        learner = create_component(spec)
        if name.startswith("Het"):
            learner.columns = SOURCE_COLUMNS
        is_missing = bool(spec.required_module) and find_spec(spec.required_module) is None
        marks = pytest.mark.skipif(is_missing, reason=f"needs {spec.required_module!r}")
        yield pytest.param(learner, id=name, marks=marks)
        if name in ("PAIO", "HomOTLMS", "HetOTL"):  # between them, every use of a Gaussian function
            yield pytest.param(clone(learner).set_params(kernel="gaussian"), id=f"{name}-gaussian")
    yield pytest.param(otl.StackOTL(columns=SOURCE_COLUMNS), id="StackOTL-heterogeneous")
    yield pytest.param(otl.Incremental(estimator=RowMeanClassifier()), id="Incremental")
    for name, spec in get_components("method").items():
        learner = otl.HomOTLMS(columns=SOURCE_COLUMNS)
        yield pytest.param(otl.Adapted(learner=learner, method=create_component(spec), warmup=10), id=name)


every_learner = pytest.mark.parametrize("learner", list(iterate_learners()))
task_settings = st.tuples(st.integers(0, 10**6), st.sampled_from([0.15, 0.7]), st.sampled_from([2, 3]))


def make_random_task(learner, setting, convert=sp.csr_array):
    """Return the arguments of `fit`, and the X and y of a stream that has a row of zeros."""
    seed, density, n_classes = setting
    if learner.two_classes_only:
        n_classes = 2
    rng = np.random.RandomState(seed)
    shape = N_SOURCE_ROWS + N_ROWS, N_FEATURES
    X = rng.exponential(size=shape) * (rng.uniform(size=shape) < density)
    y = (X @ rng.normal(size=(N_FEATURES, n_classes))).argmax(axis=1)
    y[:6] = np.arange(6) % n_classes
    X[-5] = 0
    sources = convert(X[:N_SOURCE_ROWS]), y[:N_SOURCE_ROWS], np.arange(N_SOURCE_ROWS) % 2
    return sources, convert(X[N_SOURCE_ROWS:]), y[N_SOURCE_ROWS:]


def fit_on_random_task(learner, setting, convert=sp.csr_array):
    """Return a fitted clone, and the X and y of its stream."""
    sources, X, y = make_random_task(learner, setting, convert)
    return clone(learner).fit(*sources), X, y
