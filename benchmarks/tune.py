"""Search the hyperparameters of StackOTL's sparse learner, or of its rivals: python -m benchmarks.tune [stack|rivals]

Both minimise the geometric mean of the mistake rates on the paper's eight tasks, on tf-idf features, with seeds that
no table uses. The script prints the values, and edits nothing.
"""

import sys
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import ParameterGrid

from benchmarks.tasks import compute_mistake_rates, load_paper_tasks
from otl_bench import AROW, PA, PAIO, HomOTLMS, NaiveBayes, RiverLogistic, StackOTL, VowpalWabbit
from otl_bench.learners.stack.settings import SparseLearner

SEEDS = range(1000, 1003)
STACK_SEEDS = range(1000, 1010)
MIN_GAIN = 0.002  # in the logarithm of the mistake rate
BAYES_GRID = {"smoothing": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3], "class_prior": [True, False]}
VOWPAL_GRID = {"learning_rate": [0.25, 0.5, 1, 2, 4, 8], "normalized": [True, False]}
# Each rival's class, whether it is trained on the sources, and its grid.
RIVAL_GRIDS = [
    *((learner, learner is not PA, {"C": [0.5, 1, 2, 5, 10]}) for learner in (PA, PAIO, HomOTLMS)),
    (NaiveBayes, False, BAYES_GRID),
    (NaiveBayes, True, BAYES_GRID | {"source_weight": [0.01, 0.02, 0.05, 0.1, 0.2]}),
    *((AROW, pretrain, {"r": [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3]}) for pretrain in (False, True)),
    *((RiverLogistic, pretrain, {"learning_rate": [0.125, 0.25, 0.5, 1, 2]}) for pretrain in (False, True)),
    *((VowpalWabbit, pretrain, VOWPAL_GRID) for pretrain in (False, True)),
]


@cache
def load_tuning_tasks():
    return load_paper_tasks(tfidf=True).values()


def compute_log_rate(learner, seeds, pretrain=True):
    rates = [compute_mistake_rates(learner, task, seeds, pretrain).mean() for task in load_tuning_tasks()]
    return np.log(rates).mean()


def tune_stack():
    """One sweep of coordinate descent from the defaults, which halves and doubles each value."""

    def create_job(parameters):
        stack = StackOTL(experts=[{"name": "sparse", **parameters}, "label_history"])
        return delayed(compute_log_rate)(stack, STACK_SEEDS)

    best = {name: value for name, value in SparseLearner().get_params().items() if isinstance(value, float)}
    with Parallel(n_jobs=-1) as parallel:
        [best_rate] = parallel([create_job(best)])
        for name in list(best):
            candidates = [best | {name: factor * best[name]} for factor in (0.5, 2)]
            rates = parallel(map(create_job, candidates))
            if min(rates) < best_rate - MIN_GAIN:
                best_rate = min(rates)
                best = candidates[np.argmin(rates)]
            print(f"{name}={best[name]:g}: {np.exp(best_rate):.3f}%", flush=True)


def tune_rivals():
    for learner, pretrain, grid in RIVAL_GRIDS:
        candidates = ParameterGrid(grid)
        jobs = (delayed(compute_log_rate)(learner(**parameters), SEEDS, pretrain) for parameters in candidates)
        rates = Parallel(n_jobs=-1)(jobs)
        name = f"{learner.__name__} from sources" if pretrain else learner.__name__
        print(name, candidates[int(np.argmin(rates))], f"{np.exp(min(rates)):.2f}%", flush=True)


if __name__ == "__main__":
    from benchmarks import tune  # workers can import this module, but not __main__

    {"stack": tune.tune_stack, "rivals": tune.tune_rivals}[sys.argv[1]]()
