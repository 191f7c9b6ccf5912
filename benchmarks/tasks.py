"""The paper's eight tasks and synthetic ones, as plain matrices, for the benchmarks, the tuning and the tests."""

import copy

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_regressor

from otl_bench import load_tasks
from otl_bench._numeric.rows import Rows, stack_rows, validate_matrix
from otl_bench.experiment.task_data import TaskData as Task

ORDERED_CONFIGS = ("bank", "electricity", "occupancy", "bike", "activity")
BASIC_CONFIGS = ("heart", "wine", "adult", "diabetes", *ORDERED_CONFIGS)  # 15 tasks
FURTHER_CONFIGS = ("covertype", "wisdm", "defects")  # 6 tasks
TABULAR_CONFIGS = BASIC_CONFIGS + FURTHER_CONFIGS
LATER_METHODS = ("CDOL", "HomOTL-ODDM", "TrAdaBoost", "Melanie", "MARLINE")
ORDERED_REGRESSION_CONFIGS = ("dc-bike", "seoul-bike", "turbine", "beijing")  # 5 tasks
REGRESSION_CONFIGS = (*ORDERED_REGRESSION_CONFIGS, "student", "wine-score", "abalone", "housing")  # 12 tasks


def load_config_tasks(name, tfidf=False):
    return load_tasks(name, features=["tfidf"] if tfidf else [])


def load_paper_tasks(tfidf=False, heterogeneous=False):
    names = ("newsgroups-hetero-shuffled", "sentiment-hetero") if heterogeneous else ("newsgroups", "sentiment")
    return load_config_tasks(names[0], tfidf) | load_config_tasks(names[1], tfidf)


def load_tabular_tasks(config_names=TABULAR_CONFIGS):
    configs = {name: load_tasks(name, features=["tabular"]) for name in config_names}
    return {f"{name}/{target}": task for name, tasks in configs.items() for target, task in tasks.items()}


def permute_target(task, seed=0):
    order = np.arange(len(task.y)) if task.is_ordered else np.random.RandomState(seed).permutation(len(task.y))
    return task._replace(X=task.X[order], y=task.y[order])


def make_synthetic_task(rows, width, sources=3, classes=2, words=None, seed=0):
    """Each domain has `rows` rows of `width` features, labelled by its own perturbation of one linear rule.

    With `words`, a row holds the sparse counts of that many words. Otherwise it is dense and Gaussian.
    """
    rng = np.random.RandomState(seed)
    coefficients = rng.normal(size=(width, classes))
    matrices = []
    labels = []
    for _ in range(sources + 1):
        if words:
            columns = (width ** rng.uniform(size=rows * words)).astype(int) - 1  # Zipf's law
            coordinates = np.arange(rows).repeat(words), columns
            X = validate_matrix(sp.coo_array((np.ones(len(columns)), coordinates), (rows, width)))
        else:
            X = rng.normal(size=(rows, width))
        scores = X @ (coefficients + 0.4 * rng.normal(size=coefficients.shape))
        matrices.append(X)
        labels.append((scores - scores.mean(axis=0)).argmax(axis=1))
    y = 2 * np.array(labels) - 1 if classes == 2 else np.array(labels)
    return Task(stack_rows(matrices[1:]), y[1:].ravel(), np.arange(sources).repeat(rows), matrices[0], y[0])


def fit_on_sources(learner, task):
    """Return a fitted clone of `learner`."""
    learner = clone(learner)
    if task.columns:
        learner.columns = task.columns
    X = task.X_source if task.feature_types is None else Rows(task.X_source, feature_types=task.feature_types)
    options = {} if is_regressor(learner) else {"classes": np.union1d(task.y_source, task.y)}
    return learner.fit(X, task.y_source, task.domain, **options)


def compute_mistake_rates(learner, task, seeds, pretrain=True):
    """Return the online error rate, in per cent, for the permutation of each seed."""
    initial_model = fit_on_sources(learner, task) if pretrain else learner
    rates = []
    for seed in seeds:
        order = np.random.RandomState(seed).permutation(len(task.y))
        rows = Rows(task.X, order, feature_types=task.feature_types)
        y_pred = copy.deepcopy(initial_model).prequential(rows, task.y[order], np.unique(task.y))
        rates.append(100 * np.mean(y_pred != task.y[order]))
    return np.array(rates)
