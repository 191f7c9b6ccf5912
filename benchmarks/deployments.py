"""Deployments: a large file, opening a long journal, single rows, and the HTTP service."""

import copy
import http.client
import json
import numbers
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import Measurement, Timed, best_times, measure_process, measure_speedup
from benchmarks.readers import write_mixed_table
from otl_bench import Deployment, HomOTLMS, StackOTL
from otl_bench.deployment import files

SOURCE_ROWS = 4000


@contextmanager
def open_workspace(n_rows):
    """Yield a directory, the sources, and a target whose labels depend on two of its 13 mixed columns."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        write_mixed_table(directory / "all.csv", SOURCE_ROWS + n_rows)
        table = pd.read_csv(directory / "all.csv")
        scores = table["age"] + 20 * (table["plan"] == "plan-0") + np.random.default_rng(0).normal(0, 15, len(table))
        table["label"] = np.where(scores > 60, "yes", "no")
        sources = table[:SOURCE_ROWS].drop(columns="customer_id")
        yield (
            directory,
            (sources.drop(columns="label"), sources["label"], np.arange(SOURCE_ROWS) % 2),
            table[SOURCE_ROWS:],
        )


def convert_to_records(table):
    rows = table.drop(columns=["customer_id", "label"]).to_dict("records")
    return [{name: None if value != value else value for name, value in row.items()} for row in rows]


def measure_file_jobs(n_rows=100_000):
    """Both sides read the rows and the labels from CSV files, and write the predictions to one."""
    with open_workspace(n_rows) as (directory, sources, target):
        rows_path, labels_path, output_path = (directory / f"{name}.csv" for name in ("rows", "labels", "out"))
        target.drop(columns="label").to_csv(rows_path, index=False)
        target[["customer_id", "label"]].to_csv(labels_path, index=False)

        def run_in_memory(model):
            X = pd.read_csv(rows_path, index_col="customer_id")
            pd.DataFrame(model.predict_proba(X) if model.has_probabilities else model.predict(X), X.index).to_csv(
                output_path
            )
            model.partial_fit(X, pd.read_csv(labels_path)["label"])

        def create_deployment(learner):
            shutil.rmtree(directory / "model", ignore_errors=True)
            Deployment.create(directory / "model", learner, *sources).close()

        def run_deployment(_):
            with Deployment.open(directory / "model") as deployment:
                files.write_predictions(files.predict_file(deployment, rows_path, "customer_id", {})[0], output_path)
            with Deployment.open(directory / "model") as deployment:
                files.update_from_file(deployment, labels_path, "customer_id", {})

        for learner in StackOTL(), HomOTLMS():
            in_memory = Timed(run_in_memory, partial(copy.deepcopy, copy.deepcopy(learner).fit(*sources)))
            seconds, base_seconds = best_times(
                Timed(run_deployment, partial(create_deployment, learner)), in_memory, budget=0
            )
            work = f"Deployment of {type(learner).__name__}: predict and update", f"{n_rows:,} rows", "time over memory"
            yield Measurement(*work, seconds / base_seconds, seconds, np.nan, None, 3, True)


def measure_opening(n_rows=1_000_000):
    """The learner is StackOTL. Rows come in ten batches, of which the last stays pending."""
    with open_workspace(n_rows) as (directory, sources, target):
        Deployment.create(directory / "empty", StackOTL(), *sources).close()
        with Deployment.create(directory / "long", StackOTL(), *sources) as deployment:
            for start in range(0, n_rows, n_rows // 10):
                part = target[start : start + n_rows // 10]
                deployment.predict(part, part["customer_id"])
                if start < 0.9 * n_rows:
                    deployment.update(part["customer_id"], part["label"])
        sides = [Timed(lambda _, name=name: Deployment.open(directory / name).close()) for name in ("long", "empty")]
        seconds, base_seconds = best_times(*sides, budget=2)
        size = f"{n_rows:,} rows", "time over an empty one"
        work = "Opening a deployment, in a running process"
        yield Measurement(work, *size, seconds / base_seconds, seconds, sides[0].megabytes(), None, 2, True)
        results = {"long": [], "empty": []}
        for number in range(3):
            target[:1].assign(customer_id=f"new-{number}").to_csv(directory / "row.csv", index=False)
            for name, values in results.items():
                arguments = directory / name, directory / "row.csv", "--id", "customer_id"
                values.append(measure_process("-m", "otl_bench", "predict", *arguments))
        (seconds, megabytes), (base_seconds, _) = map(min, results.values())
        work = "Opening a deployment: predict, one row"
        yield Measurement(work, *size, seconds / base_seconds, seconds, megabytes, None, 2, True)


def measure_dict_rows(n_rows=3000):
    """river's forest has 10 trees. It gets numbers and one-hot categories, and no key for a blank cell."""
    from river import compose, forest, preprocessing

    def create_forest():
        categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
        return (compose.SelectType(numbers.Number) + categories) | forest.ARFClassifier(seed=0)

    def run_forest(model):
        for row, label in zip(river_rows, labels, strict=True):
            model.predict_one(row)
            model.learn_one(row, label)

    def run_learner(model):
        for row, label in zip(rows, labels, strict=True):
            model.predict([row])
            model.partial_fit([row], [label])

    with open_workspace(n_rows) as (_, sources, target):
        rows, labels = convert_to_records(target), target["label"].tolist()
    river_rows = [{name: value for name, value in row.items() if value is not None} for row in rows]
    for learner in StackOTL(), HomOTLMS():
        workload = Timed(run_learner, partial(copy.deepcopy, learner.fit(*sources)))
        work = f"{type(learner).__name__}, dict by dict", f"{n_rows:,} mixed rows"
        yield measure_speedup(*work, "river's forest and encoder", workload, Timed(run_forest, create_forest), 1, True)


def measure_service(n_rows=2000):
    """Each client keeps its connection, and sends one row and then its label. Every request is synced to disk."""

    def run_client(indices, batch_size=1, first_id=0):
        connection, latencies = http.client.HTTPConnection("127.0.0.1", port), []
        for batch in batched(indices.tolist(), batch_size, strict=False):
            ids = [first_id + index for index in batch]
            for path, key, values in ("/predict", "rows", rows), ("/labels", "labels", labels):
                body = json.dumps({"ids": ids, key: [values[index] for index in batch]}).encode()
                start = time.perf_counter()
                connection.request("POST", path, body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                assert response.status == 200 and response.read()
                latencies.append(time.perf_counter() - start)
        return latencies

    with open_workspace(2 * n_rows + 10) as (directory, sources, target):
        rows, labels = convert_to_records(target), target["label"].tolist()
        Deployment.create(directory / "model", StackOTL(), *sources).close()
        command = [sys.executable, "-m", "otl_bench", "serve", directory / "model", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1])
                warmup, *parts = np.split(np.arange(len(rows)), [10, 10 + n_rows])
                run_client(warmup)
                for client_count, indices in zip((1, 8), parts, strict=True):
                    start = time.perf_counter()
                    with ThreadPoolExecutor(client_count) as pool:
                        latencies = np.concatenate(list(pool.map(run_client, np.array_split(indices, client_count))))
                    rate = len(latencies) / (time.perf_counter() - start)
                    work = "Service of StackOTL", f"{client_count} client{'s' * (client_count > 1)}"
                    yield Measurement(*work, "requests a second", rate, np.median(latencies), np.nan, published=True)
                    slowest = np.quantile(latencies, 0.99)
                    ratio = slowest / np.median(latencies)
                    yield Measurement(
                        *work, "99th-percentile latency over the median", ratio, slowest, np.nan, published=True
                    )
                start = time.perf_counter()
                run_client(np.arange(len(rows)), batch_size=1000, first_id=len(rows))
                seconds = time.perf_counter() - start
                work = "Service of StackOTL", "1,000 rows a request", "labelled rows a second"
                yield Measurement(*work, len(rows) / seconds, seconds, np.nan, published=True)
            finally:
                server.terminate()
