"""The benchmark's inputs. Synthetic ones serve for timing only."""

from functools import cache

import numpy as np
from sklearn.linear_model import SGDClassifier

from benchmarks.tasks import load_config_tasks, make_synthetic_task

SHAPES = {
    "small": {"rows": 200, "width": 2000, "words": 30},
    "paper's size": {"rows": 2000, "width": 60_000, "words": 200},
    "10x the rows": {"rows": 20_000, "width": 60_000, "words": 200},
    "small and dense": {"rows": 300, "width": 10},
    "dense, 10 columns": {"rows": 20_000, "width": 10},
    "dense, 500 columns": {"rows": 5000, "width": 500},
    "very sparse": {"rows": 20_000, "width": 10**6, "words": 5},
    "5 sources": {"rows": 2000, "width": 60_000, "words": 200, "sources": 5},
    "50 sources": {"rows": 2000, "width": 60_000, "words": 200, "sources": 50},
    "10 classes": {"rows": 2000, "width": 60_000, "words": 200, "classes": 10},
}
CORPORA = {"20 Newsgroups": "newsgroups", "Amazon": "sentiment"}


@cache
def make_shaped_task(name):
    return make_synthetic_task(**SHAPES[name], seed=1)


@cache
def load_corpus(name, suffix="", tfidf=False):
    """Return the four tasks of a corpus, each with one permutation of its target."""
    tasks = load_config_tasks(CORPORA[name] + suffix, tfidf).values()
    orders = [np.random.RandomState(0).permutation(len(task.y)) for task in tasks]
    return [task._replace(X=task.X[order], y=task.y[order]) for task, order in zip(tasks, orders, strict=True)]


def create_scikit_learn_pa():
    options = {"penalty": None, "learning_rate": "pa1", "eta0": 5, "fit_intercept": False, "shuffle": False}
    return SGDClassifier(loss="hinge", max_iter=1, tol=None, **options)
