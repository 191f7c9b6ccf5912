"""What was acknowledged survives, and a directory is only data."""

import gc
import json
import logging
import pickle
import resource
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otl_bench import PAIO, Deployment, StackOTL
from otl_bench.deployment import replica
from otl_bench.deployment.journal import JOURNAL
from otl_bench.deployment.replica import SNAPSHOT
from otl_bench.errors import InputError, StorageError
from otl_bench.learners import pending
from tests.deployment.support import create_deployment, make_table, query_journal, run_batches
from tests.support import ROOT, invoke_cli

X, y = make_table(120)
FIXTURE = ROOT / "tests/fixtures/deployment-1"
WRITER = """
import sys
from otl_bench import Deployment
from tests.deployment.support import make_table
X, y = make_table(300)
deployment = Deployment.open(sys.argv[1])
print("ready", flush=True)
input()
for number in range(10**6):
    ids = [f"{sys.argv[2]}-{number}-{index}" for index in range(300)]
    deployment.predict(X, ids)
    deployment.update(ids, y)
    print(number, flush=True)
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A closed deployment with 60 labelled rows, and what it predicts next."""
    directory = tmp_path_factory.mktemp("original")
    with create_deployment(directory / "closed", StackOTL()) as deployment:
        run_batches(deployment, X[:60], y[:60], 20)
    with Deployment.open(shutil.copytree(directory / "closed", directory / "continued")) as deployment:
        return directory / "closed", run_batches(deployment, X[60:], y[60:], 20, first_id=60)


@pytest.fixture
def directory(original, tmp_path, caplog):
    caplog.set_level(logging.INFO, "otl_bench")
    return shutil.copytree(original[0], tmp_path / "model")


def assert_continues(directory, original):
    with Deployment.open(directory) as deployment:
        assert run_batches(deployment, X[60:], y[60:], 20, first_id=60).equals(original[1])


@given(position=st.floats(0, 0.999), is_truncated=st.booleans())
def test_a_corrupt_snapshot_is_rebuilt(original, tmp_path_factory, position, is_truncated):
    directory = shutil.copytree(original[0], tmp_path_factory.mktemp("copy") / "model")
    content = (directory / SNAPSHOT).read_bytes()
    index = int(position * len(content))
    (directory / SNAPSHOT).write_bytes(content[:index] + (b"" if is_truncated else b"\x7f" * 9 + content[index + 9 :]))
    assert_continues(directory, original)


def test_a_snapshot_of_other_code_is_rebuilt_once(directory, original, monkeypatch, caplog):
    monkeypatch.setattr(replica, "compute_package_fingerprint", lambda: "another release")
    Deployment.open(directory).close()
    assert_continues(directory, original)
    assert caplog.text.count("replaying 120 events, as the snapshot is of other code") == 1


def test_a_snapshot_of_another_history_is_not_used(directory, original, tmp_path):
    with Deployment.open(shutil.copytree(directory, tmp_path / "fork")) as fork:
        fork.update([200], ["yes"], X[:1])
    with Deployment.open(directory) as deployment:
        deployment.predict(X[60:61], [60])
    shutil.copy(tmp_path / "fork" / SNAPSHOT, directory)
    assert_continues(directory, original)


def test_an_older_snapshot_is_continued(directory, original, caplog):
    older = (directory / SNAPSHOT).read_bytes()
    with Deployment.open(directory) as deployment:
        run_batches(deployment, X[60:80], y[60:80], 20, first_id=60)
    (directory / SNAPSHOT).write_bytes(older)
    assert_continues(directory, original)
    assert "replaying" not in caplog.text


@pytest.mark.parametrize(
    "node",
    [
        [0, "partial", [1, "class", "pathlib:Path"], [2, "tuple", "x"], [3, "dict"]],
        [0, "object", "otl_bench.learners.third_party:Path", {}],
        [0, "method", [1, "list"], "clear"],
        [0, "object", "otl_bench.learners.stack.estimator:StackOTL", {"experts": "pathlib:Path"}],
    ],
)
def test_a_snapshot_with_other_code_in_it_is_not_loaded(directory, original, caplog, node):
    members = dict(np.load(directory / SNAPSHOT))
    np.savez(directory / SNAPSHOT, **members | {"model": np.frombuffer(json.dumps(node).encode(), np.uint8)})
    assert_continues(directory, original)
    assert "the snapshot is corrupt" in caplog.text


def test_nothing_in_the_directory_is_unpickled(directory, original, caplog):
    class Marker:
        def __reduce__(self):
            return open, (str(directory / "unpickled"), "w")

    np.savez(directory / SNAPSHOT, header=np.array([Marker()]))
    Deployment.open(directory).close()
    (directory / SNAPSHOT).write_bytes(pickle.dumps(Marker()))
    assert_continues(directory, original)
    assert not (directory / "unpickled").exists()


def test_a_full_disk_loses_nothing(directory, original, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    large_X, large_y = make_table(6000, seed=2)
    with Deployment.open(directory) as deployment:
        deployment.predict(X[60:80], range(60, 80))
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
            with pytest.raises(StorageError, match="nothing was changed"):
                deployment.update(range(1000, 7000), np.where(large_y == "no", "new", large_y), large_X)
            deployment.update(range(60, 80), y[60:80])
            deployment.close()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "was not saved" in caplog.text
    assert len(query_journal(directory)) == 160
    assert_continues(directory, original)


def test_an_interrupted_request_changes_nothing(directory, original, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with Deployment.open(directory) as deployment:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(deployment._journal, "add_events", interrupt)
            deployment.update(range(200, 320), y, X)
        assert deployment.predict(X[60:80], range(60, 80)).equals(original[1][:20])
    assert_continues(directory, original)


def test_processes_that_are_killed_as_they_write_lose_no_acknowledged_event(tmp_path):
    create_deployment(tmp_path).close()
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": ROOT}
    writers = {name: subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name], **options) for name in "ab"}

    def kill_after_six_batches(writer):
        with writer:
            print(file=writer.stdin, flush=True)
            lines = [writer.stdout.readline() for _ in range(6)]
            writer.kill()
            return int([*lines, *writer.stdout][-1]) + 1

    assert [writer.stdout.readline() for writer in writers.values()] == ["ready\n"] * 2
    with ThreadPoolExecutor() as pool:
        batch_counts = dict(zip(writers, pool.map(kill_after_six_batches, writers.values()), strict=True))
    assert query_journal(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    events = query_journal(tmp_path, "SELECT id, is_label, value FROM events ORDER BY position")
    for name, count in batch_counts.items():
        assert sum(key.startswith(name) for key, *_ in events) - 600 * count in (0, 300, 600)
    model, (rows, labels) = PAIO().fit(*make_table(120, seed=1), np.arange(120) % 2), make_table(300)
    for start in range(0, len(events), 300):  # each process predicted with the other's labels too
        if events[start][1]:
            model.partial_fit(rows, labels)
        else:
            assert [value for *_, value in events[start : start + 300]] == (model.predict(rows) == "yes").tolist()


def test_memory_grows_neither_with_the_journal_nor_with_pending_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(pending, "_MAX_PENDING_ROWS", 1024)
    sizes = []
    with create_deployment(tmp_path, StackOTL()) as deployment:
        tracemalloc.start()
        for number in range(6):
            deployment.predict(make_table(2000, number)[0], np.arange(2000) + 2000 * number)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 8000 * 10  # bytes; a row in the journal has over 100


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "format 99 is from a newer otl-bench"),
        ("DELETE FROM events WHERE position = 7", "an event before number 120 is lost"),
        ("UPDATE files SET content = x'00' WHERE name = 'definition.json'", "definition is corrupt"),
        ("UPDATE files SET content = x'00' WHERE name = 'sources.npz'", "source rows are corrupt"),
        ("DROP TABLE classes", "no such table"),
    ],
)
def test_a_damaged_journal_is_named(directory, statement, message):
    query_journal(directory, statement)
    (directory / SNAPSHOT).unlink()
    assert message in invoke_cli("report", directory, status=1)


def test_a_directory_is_never_overwritten(directory, tmp_path):
    with pytest.raises(InputError, match="already has a deployment"):
        create_deployment(directory)
    with pytest.raises(InputError, match="not empty"):
        create_deployment(tmp_path)
    with pytest.raises(InputError, match="not a deployment"):
        Deployment.open(tmp_path)
    (directory / JOURNAL).write_text("not a database" * 100)
    with pytest.raises(StorageError, match="not a database"):
        Deployment.open(directory)


def test_format_1_opens_whole(tmp_path, skip_drawing):
    with closing(sqlite3.connect(tmp_path / JOURNAL)) as connection:
        connection.executescript(FIXTURE.with_suffix(".sql").read_text("utf-8"))
    expected = pd.read_csv(FIXTURE.with_suffix(".csv"))
    rows, labels = make_table(30, seed=3)
    with Deployment.open(tmp_path) as deployment:
        assert deployment.classes == ["no", "yes", "maybe"]
        assert deployment.predict(rows[:20], expected["id"]).equals(expected)
        assert deployment.update(expected["id"][10:], labels[10:20]) == (10, 0, 0)
        assert len(deployment.predict(rows[20:], range(10))) == 10
    assert "Metrics of 20 labelled predictions" in invoke_cli("report", tmp_path)
