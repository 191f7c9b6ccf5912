"""The journal: a deployment's definition, classes and events in one SQLite file. docs/deployments.md has the format."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import batched, chain
from pathlib import Path
from typing import Any, NamedTuple

from otl_bench._utils.files import write_atomically
from otl_bench.errors import InputError, StorageError

JOURNAL = "journal.sqlite"
FORMAT = 1
CHUNK_SIZE = 4096  # events in memory at a time
_PART_BYTES = 2**28  # SQLite limits a value to 1 GB
_BUSY_SECONDS = 2.0
_SCHEMA = f"""
CREATE TABLE files (name TEXT, part INTEGER, content BLOB NOT NULL, PRIMARY KEY (name, part));
CREATE TABLE classes (number INTEGER PRIMARY KEY, label TEXT NOT NULL);
CREATE TABLE events (
    position INTEGER PRIMARY KEY, time REAL NOT NULL, id TEXT NOT NULL, is_label INTEGER NOT NULL, value NOT NULL,
    origin INTEGER, probabilities BLOB, row TEXT, UNIQUE (id, is_label)
);
PRAGMA user_version = {FORMAT};
"""
_OUTCOMES = "events label JOIN events prediction ON prediction.position = label.origin"


class Event(NamedTuple):
    """A prediction or a label. The label of a predicted row has that prediction's position instead of a row."""

    position: int
    time: float
    id: str
    is_label: int
    value: Any  # the predicted or the true label: a number, or that of a class
    origin: int | None
    probabilities: bytes | None  # or the bounds of an interval
    row: str | None


def create_journal(directory: Path, files: Mapping[str, bytes], classes: Sequence[Any]) -> None:
    """The file appears complete or not at all. Hold the directory's lock."""
    with write_atomically(directory / JOURNAL) as path:
        path.unlink(missing_ok=True)
        with closing(Journal(path, "rwc")) as journal, journal.convert_errors():
            journal.connection.executescript(_SCHEMA)
            with journal.open_transaction(writes=True):
                for name, content in files.items():
                    starts = enumerate(range(0, len(content), _PART_BYTES))
                    parts = ((name, part, content[start : start + _PART_BYTES]) for part, start in starts)
                    journal.connection.executemany("INSERT INTO files VALUES (?, ?, ?)", parts)
                journal.add_classes(classes)
            journal.connection.execute("PRAGMA journal_mode = WAL")


def open_journal(directory: Path) -> Journal:
    if not (directory / JOURNAL).is_file():
        raise InputError(f"{directory}: not a deployment, as it has no {JOURNAL}; `otl-bench fit` creates one")
    journal = Journal(directory / JOURNAL, "rw")
    with journal.open_transaction():
        (version,) = journal.connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        journal.close()
        raise InputError(f"{journal.path}: format {version} is from a newer otl-bench; this one reads {FORMAT}")
    return journal


class Journal:
    """Call the methods that read or write inside `open_transaction`."""

    def __init__(self, path: Path, mode: str) -> None:
        self.path = path
        with self.convert_errors():
            uri = f"{path.resolve().as_uri()}?mode={mode}"
            self.connection = sqlite3.connect(
                uri, uri=True, timeout=_BUSY_SECONDS, autocommit=True, check_same_thread=False
            )
            self._execute_when_free("PRAGMA synchronous = FULL")

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def convert_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StorageError(f"{self.path}: {error}; nothing was changed") from None

    @contextmanager
    def open_transaction(self, writes: bool = False) -> Iterator[None]:
        """A reader sees one state throughout, and blocks nobody. A writer waits for any other."""
        with self.convert_errors():
            try:
                self._execute_when_free("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield
                self.connection.execute("COMMIT")
            finally:
                if self.connection.in_transaction:
                    self.connection.execute("ROLLBACK")

    def read_file(self, name: str) -> bytes:
        parts = self.connection.execute("SELECT content FROM files WHERE name = ? ORDER BY part", (name,))
        return b"".join(chain.from_iterable(parts))

    def read_classes(self) -> list[Any]:
        rows = self.connection.execute("SELECT label FROM classes ORDER BY number")
        return json.loads(f"[{','.join(chain.from_iterable(rows))}]")

    def add_classes(self, labels: Iterable[Any]) -> None:
        query = "INSERT INTO classes SELECT count(*), ? FROM classes"
        self.connection.executemany(query, [(json.dumps(label),) for label in labels])

    def count_events(self) -> int:
        return self.connection.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()[0]

    def read_time(self, position: int) -> float | None:
        return self.connection.execute("SELECT max(time) FROM events WHERE position = ?", (position,)).fetchone()[0]

    def find_events(self, ids: Sequence[str]) -> tuple[dict[str, Event], dict[str, Event]]:
        """Return the predictions and the labels that these ids have."""
        query = "SELECT events.* FROM json_each(?) item CROSS JOIN events ON events.id = item.value"
        found: tuple[dict[str, Event], dict[str, Event]] = {}, {}
        for event in map(Event._make, self.connection.execute(query, (json.dumps(ids),))):
            found[event.is_label][event.id] = event
        return found

    def add_events(self, events: Iterable[tuple[Any, ...]]) -> None:
        """Each item has the fields of an Event."""
        self.connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", events)

    def iterate_events(self, position: int) -> Iterator[tuple[list[str], list[Any], list[int]]]:
        """Yield chunks of the events after `position`: rows, labels or None, and each row's first position."""
        query = """SELECT event.position, coalesce(event.row, prediction.row), iif(event.is_label, event.value, NULL),
            coalesce(event.origin, event.position)
            FROM events event LEFT JOIN events prediction ON prediction.position = event.origin
            WHERE event.position > ? ORDER BY event.position"""
        for chunk in self._iterate_chunks(query, position):
            positions, rows, labels, origins = map(list, zip(*chunk, strict=True))
            position += len(chunk)
            if positions[-1] != position or None in rows:
                raise StorageError(f"{self.path}: an event before number {positions[-1]:,} is lost; restore a backup")
            yield rows, labels, origins

    def count_rows(self) -> dict[str, int]:
        """Count the rows that are predicted, that are labelled, and that are predicted without a label so far."""
        query = "SELECT count(*), total(is_label), count(origin) FROM events"
        n_events, n_labels, n_matched = map(int, self.connection.execute(query).fetchone())
        return {"predicted": n_events - n_labels, "labeled": n_labels, "pending": n_events - n_labels - n_matched}

    def count_outcomes(self, with_outputs: bool) -> list[tuple[Any, Any, bytes | None, int]]:
        """Count the rows that have each label, prediction and, with `with_outputs`, probabilities or interval."""
        outputs = "prediction.probabilities" if with_outputs else "NULL"
        query = f"SELECT label.value, prediction.value, {outputs}, count(*) FROM {_OUTCOMES} GROUP BY 1, 2, 3"
        return self.connection.execute(query).fetchall()

    def iterate_outcomes(self) -> Iterator[tuple[Any, ...]]:
        """Yield chunks of the labelled predictions in order: (label, position, time, value, probabilities, row)."""
        fields = ", ".join(f"prediction.{name}" for name in ("position", "time", "value", "probabilities", "row"))
        query = f"""SELECT label.value, {fields} FROM events prediction CROSS JOIN events label
            ON label.id = prediction.id AND label.is_label = 1 WHERE NOT prediction.is_label ORDER BY 2"""
        return self._iterate_chunks(query)

    def iterate_labels(self) -> Iterator[tuple[int, Any]]:
        return self.connection.execute("SELECT position, value FROM events WHERE is_label ORDER BY position")

    def read_latest_rows(self, count: int) -> list[str]:
        query = "SELECT row FROM events WHERE row IS NOT NULL ORDER BY position DESC LIMIT ?"
        return list(chain.from_iterable(self.connection.execute(query, (count,))))[::-1]

    def find_oldest_pending_time(self) -> float | None:
        query = """SELECT min(time) FROM events prediction WHERE NOT is_label
            AND NOT EXISTS (SELECT 1 FROM events WHERE id = prediction.id AND is_label = 1)"""
        return self.connection.execute(query).fetchone()[0]

    def _iterate_chunks(self, query: str, *arguments: object) -> Iterator[tuple[Any, ...]]:
        with closing(self.connection.execute(query, arguments)) as cursor:  # an open cursor would hold its read lock
            yield from batched(cursor, CHUNK_SIZE, strict=False)

    def _execute_when_free(self, statement: str) -> None:
        """SQLite's own waiting ignores Ctrl-C, so it is short, and repeated here."""
        has_logged = False
        while True:
            try:
                self.connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            if not has_logged:
                has_logged = True
                logging.getLogger("otl_bench").warning("Waiting for another process that is writing %s", self.path)
