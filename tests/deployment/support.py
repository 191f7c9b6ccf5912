import os
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
import requests

from otl_bench import PAIO, Deployment
from otl_bench.deployment.journal import JOURNAL
from tests.support import COMMAND


def make_table(row_count, seed=0):
    """Return mixed columns with blank cells, and labels that depend on `age` and `plan`."""
    rng = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "age": rng.normal(40, 10, row_count).round(1),
            "income": np.where(rng.rand(row_count) < 0.1, np.nan, rng.lognormal(7, 1, row_count).round(2)),
            "plan": rng.choice(["basic", "plus", "premium", None], row_count),
            "joined": (np.datetime64("2024-01-01") + rng.randint(0, 300, row_count)).astype(str),
        }
    )
    scores = (X["age"] - 40) / 10 + (X["plan"] == "plus") + rng.normal(0, 0.3, row_count)
    return X, np.where(scores > 0.3, "yes", "no")


def create_deployment(directory, model=None, **options):
    X, y = make_table(120, seed=1)
    return Deployment.create(directory, PAIO() if model is None else model, X, y, np.arange(120) % 2, **options)


def query_journal(directory, query="SELECT * FROM events", *arguments):
    with closing(sqlite3.connect(directory / JOURNAL, autocommit=True)) as connection:
        return connection.execute(query, arguments).fetchall()


def run_batches(deployment, X, y, label_batch, first_id=0):
    """Predict `label_batch` rows at a time, and then send their labels."""
    frames = []
    for start in range(0, len(y), label_batch):
        ids = range(first_id + start, first_id + min(start + label_batch, len(y)))
        frames.append(deployment.predict(X[start : start + label_batch], ids))
        deployment.update(ids, y[start : start + label_batch])
    return pd.concat(frames, ignore_index=True)


def assert_equal_results(frame, result):
    """Compare a deployment's predictions with those of `evaluate_prequential`, to the last bit."""
    assert frame["prediction"].tolist() == result.y_pred.tolist()
    probabilities = frame.filter(like="probability_").to_numpy()
    if result.probabilities is None:
        assert not probabilities.size
    else:
        np.testing.assert_array_equal(probabilities, result.probabilities)


class Server(NamedTuple):
    process: subprocess.Popen
    address: str

    def send_request(self, path, body=None, **arguments):
        method = "GET" if body is None and "data" not in arguments else "POST"
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.address + path, json=body, timeout=120, **arguments)


@contextmanager
def start_server(directory, *options, **variables):
    command = [*COMMAND, "serve", directory, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        try:
            yield Server(process, re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0])
        finally:
            process.kill()
