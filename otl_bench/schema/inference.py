"""A schema: the type and the role of each column. Files and DataFrames get theirs from the same function."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from otl_bench._utils.declarations import PACKAGE_DIRECTORY
from otl_bench._utils.names import is_unnamed, normalize_name
from otl_bench.errors import ArgumentError, DroppedColumnWarning, InputError, format_unknown_name_error
from otl_bench.schema.cells import Cells
from otl_bench.schema.columns import (
    COLUMN_TYPES,
    DECIMAL_MARKS,
    CellFormat,
    ColumnRecord,
    ColumnType,
    declare_column_types,
)
from otl_bench.schema.identifiers import is_identifier
from otl_bench.schema.images import get_table_directory, is_image_column, resolve_image_paths
from otl_bench.schema.labels import bin_labels
from otl_bench.schema.numbers import choose_decimal_marks
from otl_bench.schema.types import convert_column, infer_column_type

_LABEL_BIN_COUNT = 4  # the ranges of a numeric label that an identifier may leak
_IDENTIFIER_REASON = "identifier or row counter (`types` keeps it)"
_ADVICE = "correct it, or list the column under `types:` or `ignore:`"


class Schema(NamedTuple):
    records: list[ColumnRecord]
    formats: dict[str, CellFormat]  # as in the first table that has the column
    label_format: CellFormat = CellFormat(unit="")  # of numeric labels

    @property
    def types(self) -> dict[str, ColumnType]:
        """The types of the columns that are not dropped."""
        return {record.name: record.type for record in self.records if not record.dropped_reason}


def find_column(name: object, names: Collection[str], *key_path: str | int, owner: object = None) -> str:
    """Return the one of `names` that the argument at `key_path` means. `owner` is their file, for the message."""
    if str(name) in names:
        return str(name)
    for column in names:
        if normalize_name(column) == normalize_name(str(name)):
            return column
    raise ArgumentError(key_path, f"{owner}: " * bool(owner) + format_unknown_name_error("column", str(name), names))


def infer_schema(
    tables: Sequence[pd.DataFrame],
    types: Mapping[str, ColumnType] | None = None,
    *,
    excluded: Mapping[str, str] | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    y: ArrayLike | None = None,
    domain: ArrayLike | None = None,
    drops_identifiers: bool = True,
    drops_empty: bool = False,
) -> tuple[Schema, pd.DataFrame]:
    """Return one schema for all `tables`, and their stacked features with the dtypes of that schema.

    `types` declares columns, which are then never dropped. `excluded` gives the reason for each column that must be
    dropped. `y` and `domain` have an item for each stacked row, and serve only to recognise identifiers.
    """
    names = dict.fromkeys(name for table in tables for name in table.columns)
    declared = {find_column(name, names, "types", name): value for name, value in (types or {}).items()}
    for name, value in (types or {}).items():
        if value not in COLUMN_TYPES:
            raise ArgumentError(("types", name), format_unknown_name_error("type", value, COLUMN_TYPES))
    if decimal not in (None, *DECIMAL_MARKS):
        raise ArgumentError(("decimal",), format_unknown_name_error("decimal", str(decimal), DECIMAL_MARKS))
    reasons = {name: "row names" for name in names if is_unnamed(name) and name not in declared} | dict(excluded or {})
    cells = [{name: Cells(column) for name, column in table.items()} for table in tables]
    inferred = {name: declared.get(name) or _infer_type(tables, cells, name, name in reasons) for name in names}
    used_types = {name: value for name, value in inferred.items() if name not in reasons}
    formats: dict[str, CellFormat] = {}
    frames = []
    for table, columns in zip(tables, cells, strict=True):
        numeric = {name: part for name, part in columns.items() if used_types.get(name) == "numeric"}
        marks = {} if decimal else choose_decimal_marks(numeric, table.attrs.get("delimiter"))
        converted = {}
        for name in filter(columns.__contains__, used_types):
            cell_format = CellFormat(marks.get(name, decimal), day_first, formats.get(name, CellFormat()).unit)
            try:
                if used_types[name] == "image":
                    converted[name] = resolve_image_paths(columns.pop(name), get_table_directory(table))
                else:
                    converted[name], cell_format = convert_column(columns.pop(name), used_types[name], cell_format)
            except InputError as error:
                raise InputError(f"{error}; {_ADVICE}" if name not in declared else str(error)) from None
            formats.setdefault(name, cell_format)
        frames.append(pd.DataFrame(converted, pd.RangeIndex(len(table))))
    features = _stack_frames(frames, used_types)
    undeclared_types = {name: value for name, value in used_types.items() if name not in declared}
    if drops_empty:
        reasons |= {
            name: "has no values" for name, count in features.count().items() if not count and name not in declared
        }
    if drops_identifiers and undeclared_types and len(features):
        reasons |= dict.fromkeys(_find_identifiers(features, undeclared_types, y, domain), _IDENTIFIER_REASON)
    for name in filter(reasons.__contains__, names):
        if name not in (excluded or {}):
            message = f"the column {name!r} is dropped: {reasons[name]}"
            warnings.warn(message, DroppedColumnWarning, skip_file_prefixes=(str(PACKAGE_DIRECTORY),))
    schema = Schema([ColumnRecord(name, inferred[name], reasons.get(name)) for name in names], formats)
    return schema, declare_column_types(features[list(schema.types)], schema.types)


def _infer_type(
    tables: Sequence[pd.DataFrame], cells: Sequence[Mapping[str, Cells]], name: str, is_dropped: bool
) -> ColumnType:
    if any(is_image_column(table[name], get_table_directory(table)) for table in tables if name in table):
        return "image"
    try:
        return infer_column_type([columns[name] for columns in cells if name in columns])
    except InputError:
        if is_dropped:  # its content must not stop the run
            return "text"
        raise


def _stack_frames(frames: Sequence[pd.DataFrame], types: Mapping[str, ColumnType]) -> pd.DataFrame:
    if len(frames) == 1:
        return frames[0]
    stacked = pd.concat(frames, ignore_index=True)  # unequal categories become strings
    return stacked.astype({name: "category" for name, value in types.items() if value == "categorical"})


def _find_identifiers(
    features: pd.DataFrame, types: Mapping[str, ColumnType], y: ArrayLike | None, domain: ArrayLike | None
) -> list[str]:
    if y is not None and (numbers := np.ravel(y)).dtype.kind == "f" and len(np.unique(numbers)) > _LABEL_BIN_COUNT:
        y = bin_labels(numbers, _LABEL_BIN_COUNT)
    labels, domains = (
        np.zeros(len(features), int) if values is None else pd.factorize(np.ravel(values), use_na_sentinel=False)[0]
        for values in (y, domain)
    )
    if not len(features) == len(labels) == len(domains):
        raise ValueError(f"X has {len(features)} rows, but y has {len(labels)} and domain has {len(domains)}")
    groups = np.split(np.argsort(domains, kind="stable"), np.cumsum(np.bincount(domains))[:-1])
    return [name for name, value in types.items() if is_identifier(features[name], value, groups, labels)]
