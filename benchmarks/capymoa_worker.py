"""Run one of CapyMOA's ensembles on saved streams, in CapyMOA's own environment. capymoa_peers.py starts it.

Arguments: the learner's name, and .npz files. It prints a JSON line for each file.
"""

import json
import sys
import time

import numpy as np
from capymoa.classifier import AdaptiveRandomForestClassifier, StreamingRandomPatches
from capymoa.regressor import AdaptiveRandomForestRegressor
from capymoa.stream import NumpyStream

LEARNERS = {
    "ARF": AdaptiveRandomForestClassifier,
    "SRP": StreamingRandomPatches,
    "ARFRegressor": AdaptiveRandomForestRegressor,
}
TREE_COUNT = 30


def run_stream(learner_class, X, y, source_count):
    """The first `source_count` rows only train. Rows become Java objects outside the timer."""
    is_numeric = learner_class is AdaptiveRandomForestRegressor
    stream = NumpyStream(X, y, target_type="numeric" if is_numeric else "categorical")
    learner = learner_class(schema=stream.get_schema(), ensemble_size=TREE_COUNT, random_seed=1).moa_learner
    examples = [instance.java_instance for instance in stream]
    for example in examples[:source_count]:
        learner.trainOnInstance(example)
    votes = []
    start = time.perf_counter()
    for example in examples[source_count:]:
        votes.append(learner.getVotesForInstance(example))
        learner.trainOnInstance(example)
    seconds = time.perf_counter() - start
    if is_numeric:
        errors = np.array([row[0] for row in votes]) - y[source_count:]
        return {"relative_rmse": float(np.sqrt(np.mean(errors**2)) / y[source_count:].std()), "seconds": seconds}
    y_pred = [np.argmax(np.array(row)) if len(row) else 0 for row in votes]
    return {"rate": 100 * float(np.mean(y_pred != y[source_count:])), "seconds": seconds}


if __name__ == "__main__":
    for path in sys.argv[2:]:
        print(json.dumps(run_stream(LEARNERS[sys.argv[1]], **np.load(path))), flush=True)
