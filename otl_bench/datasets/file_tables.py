"""From a user's parsed tables to features, labels, weights, times and domains, with one schema for all files."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Matrix, validate_matrix
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.names import normalize_name
from otl_bench.errors import ArgumentError, InputError, format_truncated_list
from otl_bench.io.loaded import LoadedFile
from otl_bench.schema.cells import Cells, create_cell_error
from otl_bench.schema.columns import CellFormat, ColumnRecord, ColumnType, declare_column_types
from otl_bench.schema.dates import TIME_OF_DAY_DATE, parse_dates
from otl_bench.schema.frames import is_sparse_frame
from otl_bench.schema.inference import Schema, find_column, infer_schema
from otl_bench.schema.labels import parse_numeric_labels
from otl_bench.schema.numbers import choose_decimal_marks
from otl_bench.schema.types import infer_column_type

_MIN_SORTED_STEPS = 8  # fewer changes of the label may have one direction by chance
TIME_REASON = "sorts the rows (`time`)"


class TableRoles(NamedTuple):
    """The arguments of `load_files` that tell what a table's columns mean."""

    label: str | None
    domain: str | None
    time: str | None
    text: str | None
    weight: str | None
    ignore: Sequence[str]
    types: Mapping[str, ColumnType]
    decimal: str | None
    day_first: bool | None
    is_label_numeric: bool


def convert_tables(
    files: Sequence[tuple[Path, pd.DataFrame, bool]], roles: TableRoles
) -> tuple[list[LoadedFile], Schema]:
    """`files` holds each path, its table, and whether that has labels. The records omit the label and the domain."""
    spellings: dict[str, str] = {}
    tables = [
        table.rename(columns=lambda name: spellings.setdefault(normalize_name(name), name)) for _, table, _ in files
    ]
    names = list(spellings.values())
    roles = _resolve_roles(roles, names, files)
    names = [name for name in names if name not in (roles.label, roles.domain)]
    excluded = dict.fromkeys(roles.ignore, "listed in `ignore`")
    if roles.text:
        excluded = {name: "`text` gives the only features" for name in names if name != roles.text}
    key_reasons = {roles.time: TIME_REASON, roles.weight: "weights the rows (`weight`)"}
    excluded = {name: reason for name, reason in excluded.items() if name not in key_reasons}
    types = {name: value for name, value in roles.types.items() if name in names}
    if roles.time:  # conversion to dates names the first cell that is none
        time_type = infer_column_type([Cells(table[roles.time]) for table in tables if roles.time in table])
        types[roles.time] = "numeric" if types.get(roles.time, time_type) == "numeric" else "datetime"
    candidates = [name for name in names if name not in excluded and name not in key_reasons]
    matrices = None if types.keys() & candidates else _convert_sparse_tables(tables, candidates)
    labels = [
        _get_labels(file[0], table, roles.label) if file[2] else None for file, table in zip(files, tables, strict=True)
    ]
    y, label_formats = _stack_column(tables, roles.label), []
    if roles.is_label_numeric:
        for index, (table, column) in enumerate(zip(tables, labels, strict=True)):
            if column is not None:
                labels[index], cell_format = _parse_labels(column, table, roles.decimal)
                label_formats.append(cell_format)
        y = np.concatenate([np.zeros(len(table)) if x is None else x for table, x in zip(tables, labels, strict=True)])
    schema, stacked = infer_schema(
        [
            table.drop(columns=[roles.label, roles.domain, *(candidates if matrices else ())], errors="ignore")
            for table in tables
        ],
        types,
        excluded=excluded,
        decimal=roles.decimal,
        day_first=roles.day_first,
        y=y,
        domain=_stack_column(tables, roles.domain)
        if roles.domain
        else np.arange(len(tables)).repeat(list(map(len, tables))),
        drops_empty=True,
    )
    records = [
        record._replace(dropped_reason=key_reasons.get(record.name, record.dropped_reason)) for record in schema.records
    ]
    records += [ColumnRecord(name, "numeric") for name in candidates if matrices]
    feature_types = {record.name: record.type for record in records if not record.dropped_reason}
    loaded = []
    for index, ((path, *_), table) in enumerate(zip(files, tables, strict=True)):
        mask = np.array([name in table for name in feature_types])
        if not mask.any():
            dropped = format_truncated_list(f"{name}: {reason}" for name, _, reason in records if reason)
            raise InputError(f"{path}: no column is left for the features ({dropped or 'it has no others'})")
        rows, stacked = stacked[: len(table)].set_axis(table.index), stacked[len(table) :]
        loaded.append(
            LoadedFile(
                matrices[index] if matrices else declare_column_types(rows[list(feature_types)], feature_types),
                labels[index],
                feature_mask=None if mask.all() else mask,
                weights=_get_weights(rows[roles.weight]) if roles.weight in table else None,
                times=_get_times(rows[roles.time]) if roles.time in table else None,
                domains=table.get(roles.domain),
            )
        )
    return loaded, Schema(records, schema.formats, *label_formats[:1])


def parse_start(start: object, file: LoadedFile, day_first: bool | None) -> Any:
    """Return `start` in the type of the file's times."""
    has_dates = np.asarray(file.times).dtype.kind == "M"
    with suppress(InputError, ValueError):
        text = str(start)
        value = (
            parse_dates(Cells(pd.Series([text], dtype=object)), CellFormat(day_first=day_first))[0][0]
            if has_dates
            else float(text)
        )
        if np.isfinite(value):
            return value
    expected = "a date such as 2026-03-01 or 2026-03-01 06:00" if has_dates else "a number, as in the column `time`"
    raise ArgumentError(("start",), f"expected {expected}, not {str(start)!r}")


def shuffle_sorted_ties(times: Array, y: Array) -> Array | None:
    """Return another order if the rows with equal `times` are sorted by `y`, since that order would reveal `y`."""
    steps = np.diff(y)[times[1:] == times[:-1]]
    n_rising, n_falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if (n_rising and n_falling) or n_rising + n_falling < _MIN_SORTED_STEPS:
        return None
    return np.lexsort((create_rng("ties").uniform(size=len(y)), times))


def _resolve_roles(roles: TableRoles, names: list[str], files: Sequence[tuple[Path, pd.DataFrame, bool]]) -> TableRoles:
    """Spell each column as the first file that has it does."""
    roles = roles._replace(label=roles.label or "label")
    columns: dict[str, str] = {}
    for key in ("label", "domain", "text", "weight", "time"):
        if requested := getattr(roles, key):
            for path, table, is_labeled in files if key != "weight" else ():
                if is_labeled or key == "text":
                    find_column(requested, table.columns, key, owner=path)
            name = find_column(requested, names, key)
            if columns.setdefault(name, key) != key:
                raise ArgumentError((key,), f"the column {name!r} is also the `{columns[name]}`")
            roles = roles._replace(**{key: name})  # type: ignore[arg-type]
    types = {find_column(name, names, "types", name): value for name, value in roles.types.items()}
    if roles.text and (others := [name for name in roles.types if find_column(name, names) not in columns]):
        message = "`text` gives the only features; to use text beside other columns, declare it in `types` instead"
        raise ArgumentError(("types", others[0]), message)
    role_types: dict[str | None, ColumnType] = {roles.text: "text", roles.weight: "numeric"}
    ignore = [find_column(name, names, "ignore", index) for index, name in enumerate(roles.ignore)]
    return roles._replace(ignore=ignore, types=types | {name: value for name, value in role_types.items() if name})


def _stack_column(tables: Sequence[pd.DataFrame], name: str | None) -> Array:
    return np.concatenate([pd.factorize(table.get(name, np.zeros(len(table))))[0] for table in tables])


def _convert_sparse_tables(tables: Sequence[pd.DataFrame], names: list[str]) -> list[Matrix] | None:
    """Return matrices if all columns `names` are sparse and complete. A column that a table lacks is 0."""
    parts = [table[[name for name in names if name in table]] for table in tables]
    if not all(map(is_sparse_frame, parts)):
        return None
    matrices = []
    for part in parts:
        entries = part.sparse.to_coo()
        if not np.isfinite(entries.data).all():
            return None
        coordinates = entries.row, pd.Index(names).get_indexer(part.columns)[entries.col]
        matrices.append(validate_matrix(sp.coo_array((entries.data, coordinates), (len(part), len(names)))))
    return matrices


def _get_labels(path: Path, table: pd.DataFrame, name: str | None) -> pd.Series:
    labels = table[name]
    is_data_row = not str(name).isdigit() and any(re.fullmatch(r"[-+]?[\d.]+", column) for column in table.columns)
    if is_data_row and name in Cells(labels).texts:
        raise InputError(f"{path}: {name!r} is a label and a column; if there is no header, give `column_names:`")
    return labels


def _parse_labels(labels: pd.Series, table: pd.DataFrame, decimal: str | None) -> tuple[pd.Series, CellFormat]:
    """The table's other numbers may tell whether 1,200 has decimals."""
    cells = {name: Cells(column) for name, column in table.items() if not decimal and column.dtype == "str"}
    numeric = {
        name: part for name, part in cells.items() if name == labels.name or infer_column_type([part]) == "numeric"
    }
    marks = choose_decimal_marks(numeric, table.attrs.get("delimiter"))
    numbers, cell_format = parse_numeric_labels(labels, marks.get(labels.name, decimal))
    return pd.Series(numbers, labels.index, name=labels.name), cell_format


def _get_complete_array(column: pd.Series) -> Array:
    if column.isna().any():
        raise create_cell_error(column, int(column.isna().argmax()), "the value is missing")
    return column.to_numpy()


def _get_times(column: pd.Series) -> Array:
    times = _get_complete_array(column)
    if times.dtype.kind == "M" and (times.astype("datetime64[D]") == TIME_OF_DAY_DATE).all():
        raise create_cell_error(column, 0, "a time of day without a date cannot sort the rows of several days")
    return times


def _get_weights(column: pd.Series) -> Array:
    weights = _get_complete_array(column)
    if weights.min() < 0:
        raise create_cell_error(column, int(weights.argmin()), f"{weights.min():g} is not a weight; expected 0 or more")
    return weights
