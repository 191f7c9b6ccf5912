"""The tables of the store, and the migration from format 1."""

import json
import sqlite3
import zlib
from contextlib import suppress
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, Json

from otl_bench.results.encoding import LABEL_DTYPE, RunRow, compute_checksum, decompress, encode_run
from otl_bench.results.records import Manifest, RunDetails, RunRecord

FORMAT = 2
RUN_COLUMNS = ", ".join([*RunRow._fields, "checksum"])

_CREATE_FORMAT_1 = (
    """CREATE TABLE runs (
        series TEXT, replicate INTEGER, labels BLOB, seconds REAL, source_seconds REAL, details TEXT,
        PRIMARY KEY (series, replicate)
    )""",
    "CREATE TABLE manifests (place TEXT PRIMARY KEY, manifest TEXT)",
)
_ADD_FORMAT_2_COLUMNS = (
    *(f"ALTER TABLE runs ADD {name} BLOB" for name in ("ratings", "scores", "probabilities", "labeled", "weights")),
    "ALTER TABLE runs ADD checksum INTEGER",
    "ALTER TABLE manifests ADD checksum INTEGER",
)
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class _Format1Details(RunDetails):
    sources: list[str] = Field()
    machine: str = Field()
    weights: dict[str, list[float]] = {}


class _Format1Run(BaseModel):
    series: str
    replicate: int
    labels: bytes
    seconds: _Seconds
    source_seconds: _Seconds
    details: Json[_Format1Details]


def insert_run(connection: sqlite3.Connection, key: str, replicate: int, run: RunRecord) -> None:
    row = encode_run(key, replicate, run)
    placeholders = ", ".join("?" * (len(row) + 1))
    statement = f"INSERT OR REPLACE INTO runs ({RUN_COLUMNS}) VALUES ({placeholders})"
    connection.execute(statement, (*row, compute_checksum(row)))


def insert_manifest(connection: sqlite3.Connection, subdirectory: str, manifest: Manifest) -> None:
    row = subdirectory, manifest.model_dump_json()
    connection.execute("INSERT OR REPLACE INTO manifests VALUES (?, ?, ?)", (*row, compute_checksum(row)))


def upgrade_schema(connection: sqlite3.Connection, version: int) -> None:
    """Bring an empty database (version 0) or one of format 1 to format 2, in one transaction."""
    with connection:
        connection.execute("BEGIN")
        for statement in _ADD_FORMAT_2_COLUMNS if version else _CREATE_FORMAT_1 + _ADD_FORMAT_2_COLUMNS:
            connection.execute(statement)
        # A row that does not convert keeps a NULL checksum, which marks it as corrupt.
        query = f"SELECT {', '.join(_Format1Run.model_fields)} FROM runs WHERE rowid = ?"
        for row_id in connection.execute("SELECT rowid FROM runs").fetchall():
            values = dict(zip(_Format1Run.model_fields, connection.execute(query, row_id).fetchone(), strict=True))
            with suppress(ValueError, zlib.error):
                stored = _Format1Run.model_validate(values)
                insert_run(connection, stored.series, stored.replicate, _convert_run(stored))
        for subdirectory, text in connection.execute("SELECT place, manifest FROM manifests").fetchall():
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                insert_manifest(connection, subdirectory.decode(), _convert_manifest(text))
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _convert_run(stored: _Format1Run) -> RunRecord:
    y_true, y_pred = decompress(stored.labels, LABEL_DTYPE).reshape(2, -1)
    traces = stored.details.weights
    details = RunDetails.model_validate(stored.details.model_dump(exclude={"weights"}))
    details.weighted_sources = list(traces)
    weights = np.array(list(traces.values())).T if traces else None
    return RunRecord(y_true, y_pred, stored.seconds, stored.source_seconds, details, source_weights=weights)


def _convert_manifest(text: bytes) -> Manifest:
    fields = json.loads(text)
    for group in fields["series"]:
        if group["failure"]:
            group["failure"] = {"message": group["failure"]}
    for algorithm in fields["config"]["algorithms"]:
        record = fields["algorithms"].get(algorithm["label"])
        if record and "pretrain" in algorithm:  # format 1 left this key out of the settings
            pretrain = f"pretrain={algorithm['pretrain']}"
            record["settings"] = ", ".join(filter(None, [record["settings"], pretrain]))
    return Manifest.model_validate(fields)
