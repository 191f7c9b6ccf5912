"""StackOTL under negative transfer and abrupt concept drift, on the paper's eight tasks: python -m benchmarks.safety

It writes results/stackotl-safety.csv.
"""

import copy
from pathlib import Path

import numpy as np

from benchmarks.tasks import compute_mistake_rates, fit_on_sources, load_paper_tasks
from otl_bench import HomOTLMS, StackOTL
from otl_bench.results.export import format_csv_rows

SEEDS = range(10)
RUN_LENGTH = 20


def measure_misleading_sources(task, seeds=SEEDS):
    """Return mistake rates. "One source" is the one whose flipping costs the most over leaving it out."""

    def compute_rate(pretrain=True, **changes):
        return compute_mistake_rates(StackOTL(), task._replace(**changes), seeds, pretrain).mean()

    y = task.y_source
    pairs = []
    for name in np.unique(task.domain):
        is_other = task.domain != name
        left_out = compute_rate(X_source=task.X_source[is_other], y_source=y[is_other], domain=task.domain[is_other])
        pairs.append((left_out, compute_rate(y_source=np.where(is_other, y, -y))))
    left_out, flipped = max(pairs, key=lambda pair: pair[1] - pair[0])
    return {
        "No sources": compute_rate(pretrain=False),
        "All sources flipped": compute_rate(y_source=-y),
        "All sources shuffled": compute_rate(y_source=np.random.RandomState(0).permutation(y)),
        "One source left out": left_out,
        "That source flipped": flipped,
    }


def find_mistakes_after_flip(learner, task):
    """Return whether each row of the second half is a mistake, in one permutation whose labels flip halfway."""
    order = np.random.RandomState(0).permutation(len(task.y))
    half = len(order) // 2
    y = np.where(np.arange(len(order)) < half, task.y[order], -task.y[order])
    return (fit_on_sources(learner, task).prequential(task.X[order], y) != y)[half:]


def measure_first_rows(model, task, n_permutations=100):
    """Return the mistake rates of a fitted model over the first RUN_LENGTH rows: while it learns, and frozen."""
    rates = []
    for seed in range(n_permutations):
        rows = np.random.RandomState(seed).permutation(len(task.y))[:RUN_LENGTH]
        X, y = task.X[rows], task.y[rows]
        rates.append([np.mean(copy.deepcopy(model).prequential(X, y) != y), np.mean(model.predict(X) != y)])
    return 100 * np.mean(rates, axis=0)


def measure_single_class_run(model, X, y):
    """Return the largest rise in the held-out mistake rate, in points, after RUN_LENGTH rows of any one class."""
    rises = []
    for label in np.unique(y):
        run = np.random.RandomState(0).permutation(np.flatnonzero(y == label))[:RUN_LENGTH]
        held_out = np.setdiff1d(np.arange(len(y)), run)
        updated = copy.deepcopy(model).partial_fit(X[run], y[run])
        rises.append(model.score(X[held_out], y[held_out]) - updated.score(X[held_out], y[held_out]))
    return 100 * max(rises)


def measure_task(task):
    rates = measure_misleading_sources(task)
    for learner in (StackOTL(), HomOTLMS(horizon=len(task.y))):
        rates[f"After a flip: {type(learner).__name__}"] = 100 * find_mistakes_after_flip(learner, task).mean()
    model = fit_on_sources(StackOTL(), task)
    rates["First 20 rows: learning"], rates["First 20 rows: frozen"] = measure_first_rows(model, task)
    rates["Rise after 20 rows of one class"] = measure_single_class_run(model, task.X, task.y)
    return rates


if __name__ == "__main__":
    columns = {name: measure_task(task) for name, task in load_paper_tasks(tfidf=True).items()}
    rows = [[case, *(f"{column[case]:.2f}" for column in columns.values())] for case in next(iter(columns.values()))]
    Path("results/stackotl-safety.csv").write_text(format_csv_rows([["Mistake (%)", *columns], *rows]), "utf-8")
