"""The tables of the store, and the migrations from earlier formats."""

import json
import sqlite3
import zlib
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, Json

from otl_bench.evaluation.schedule import LabelSchedule
from otl_bench.results.encoding import RunRow, compute_checksum, decompress, encode_arrivals, encode_run
from otl_bench.results.records import Manifest, RunDetails, RunRecord
from otl_bench.schema.label_types import CATEGORICAL

FORMAT = 3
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
_STATEMENTS = _CREATE_FORMAT_1, _ADD_FORMAT_2_COLUMNS, ("ALTER TABLE runs ADD arrivals BLOB",)  # by the format before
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
    """Bring an empty database (version 0) or one of an earlier format to the current one, in one transaction.

    A row that is corrupt or does not convert keeps its checksum, which then marks it as corrupt.
    """
    with connection:
        connection.execute("BEGIN")
        for statement in chain(*_STATEMENTS[version:]):
            connection.execute(statement)
        label_delays: dict[str, int] = {}
        for subdirectory, text, checksum in connection.execute("SELECT * FROM manifests").fetchall():
            if version == 1 or compute_checksum([subdirectory, text]) == checksum:
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    manifest = _convert_manifest(json.loads(text), version)
                    insert_manifest(connection, subdirectory.decode(), manifest)
                    label_delays |= {group.key: int(manifest.label_delay) for group in manifest.groups}
        for (row_id,) in connection.execute("SELECT rowid FROM runs").fetchall():
            with suppress(ValueError, zlib.error):
                if version == 1:
                    _upgrade_format_1_run(connection, row_id)
                else:
                    _upgrade_format_2_run(connection, row_id, label_delays)
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _upgrade_format_1_run(connection: sqlite3.Connection, row_id: int) -> None:
    query = f"SELECT {', '.join(_Format1Run.model_fields)} FROM runs WHERE rowid = ?"
    values = dict(zip(_Format1Run.model_fields, connection.execute(query, (row_id,)).fetchone(), strict=True))
    stored = _Format1Run.model_validate(values)
    insert_run(connection, stored.series, stored.replicate, _convert_run(stored))


def _upgrade_format_2_run(connection: sqlite3.Connection, row_id: int, label_delays: dict[str, int]) -> None:
    """Format 2 has the delay in the manifest alone."""
    *values, checksum = connection.execute(f"SELECT {RUN_COLUMNS} FROM runs WHERE rowid = ?", (row_id,)).fetchone()
    if compute_checksum(values[:-1]) != checksum:
        return
    arrivals = None
    if label_delay := label_delays.get(values[0].decode()):
        n_rows = len(decompress(RunRow(*values).labels or b"", CATEGORICAL.storage_dtype)) // 2
        arrivals = encode_arrivals(LabelSchedule(label_delay).compute_arrivals(n_rows))
    statement = "UPDATE runs SET arrivals = ?, checksum = ? WHERE rowid = ?"
    connection.execute(statement, (arrivals, compute_checksum([*values[:-1], arrivals]), row_id))


def _convert_run(stored: _Format1Run) -> RunRecord:
    y_true, y_pred = decompress(stored.labels, CATEGORICAL.storage_dtype).reshape(2, -1)
    traces = stored.details.weights
    details = RunDetails.model_validate(stored.details.model_dump(exclude={"weights"}))
    details.weighted_sources = list(traces)
    weights = np.array(list(traces.values())).T if traces else None
    return RunRecord(y_true, y_pred, stored.seconds, stored.source_seconds, details, source_weights=weights)


def _convert_manifest(fields: dict[str, Any], version: int) -> Manifest:
    if version == 1:
        _convert_format_1_fields(fields)
    return Manifest.model_validate(fields | {"sweeps": [fields["sweep"]] if fields.get("sweep") else []})


def _convert_format_1_fields(fields: dict[str, Any]) -> None:
    for group in fields["series"]:
        if group["failure"]:
            group["failure"] = {"message": group["failure"]}
    for algorithm in fields["config"]["algorithms"]:
        record = fields["algorithms"].get(algorithm["label"])
        if record and "pretrain" in algorithm:  # format 1 left this key out of the settings
            pretrain = f"pretrain={algorithm['pretrain']}"
            record["settings"] = ", ".join(filter(None, [record["settings"], pretrain]))
