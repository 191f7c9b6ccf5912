"""A caller's rows as the JSON texts that the journal stores, and those texts as a pipeline's input.

A live request and a replay both decode the stored text, so the model learns from a row exactly as it was predicted.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from otl_bench._numeric.rows import Matrix, convert_to_dense, validate_matrix
from otl_bench.deployment.journal import CHUNK_SIZE
from otl_bench.errors import InputError, format_truncated_list
from otl_bench.limits import MAX_VALUE, OUT_OF_RANGE
from otl_bench.schema.cells import MISSING_MARKERS, Cells
from otl_bench.schema.columns import CellFormat, ColumnType
from otl_bench.schema.frames import convert_to_frame, is_sparse_frame, is_table_like, match_names
from otl_bench.schema.numbers import choose_decimal_marks
from otl_bench.schema.records import CELL_ERRORS, read_date, read_number, read_text
from otl_bench.schema.types import convert_column
from otl_bench.schema.words import count_words

type UnknownHandler = Callable[[list[str]], None]  # it gets the names of the columns that the model lacks

_MAX_RECORDS = 64  # the encoder reads fewer rows faster as dicts, and more as a DataFrame
_EPOCH = datetime(1970, 1, 1)
_DTYPES = {"numeric": "float64", "datetime": "datetime64[us]", "categorical": "category", "text": "str", "image": "str"}


class AbsentColumnError(InputError):
    pass


class InputColumn(BaseModel):
    name: str
    type: ColumnType
    format: CellFormat = CellFormat()
    accepts_words: bool = False  # a numeric column without source values, which the encoder takes either way

    def convert_value(self, value: Any) -> Any:
        """Raise one of CELL_ERRORS for a value that needs `convert_cells`."""
        if self.type == "datetime":
            microseconds = read_date(value, self.format)
            return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)
        if self.type == "numeric":
            try:
                return read_number(value, self.format)
            except ValueError:
                if not (self.accepts_words and isinstance(value, str)):
                    raise
        text = read_text(value)
        return None if not text or (self.type != "text" and text.lower() in MISSING_MARKERS) else text

    def convert_cells(self, cells: Cells, is_strict: bool = False) -> np.ndarray:
        """With `is_strict`, no word is accepted among numbers."""
        try:
            values = convert_column(cells, self.type, self.format)[0]
        except InputError:
            if is_strict or not self.accepts_words:
                raise
            return np.array(list(map(self.convert_value, cells.texts)), object)[cells.codes]
        return values if isinstance(values, np.ndarray) else values.to_numpy(object, na_value=None)


class TableInput(BaseModel):
    """A row is an array with a number, a text, an ISO 8601 date, an image's digest or null for each column."""

    kind: Literal["table"] = "table"
    columns: list[InputColumn]
    # What the first step gets: a table for this package's encoders, a DataFrame, dicts, or one column's texts or words.
    form: Literal["table", "frame", "records", "texts", "word_counts"] = "table"

    def get_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def encode_rows(self, X: Any, report_unknown: UnknownHandler) -> list[str]:
        names = self.get_names()
        if isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
            labels = list(dict.fromkeys(chain.from_iterable(X))) if X else names
            keys = dict(zip(_match_required(labels, names, report_unknown), labels, strict=True))
            with suppress(*CELL_ERRORS):
                return _format_rows(
                    [item.convert_value(row.get(keys[item.name])) for item in self.columns] for row in X
                )
        try:
            frame = convert_to_frame(X) if is_table_like(X) else _name_columns(X, names)
            frame = frame.set_axis(_match_required(frame.columns, names, report_unknown), axis=1)
            arrays = _convert_columns(frame, self.columns)
        except OverflowError, UnicodeError:
            raise InputError(_locate_invalid_value(X)) from None
        chunks = (
            [array[start : start + CHUNK_SIZE].tolist() for array in arrays] for start in _split_range(len(frame))
        )
        return _format_rows(chain.from_iterable(zip(*chunk, strict=True) for chunk in chunks))

    def decode_rows(self, texts: Sequence[str]) -> Any:
        if self.form == "table" and len(texts) <= _MAX_RECORDS:
            names = self.get_names()
            return [dict(zip(names, row, strict=True)) for row in _parse_rows(texts)]
        return self.convert_frame(self.decode_frame(texts))

    def convert_frame(self, frame: pd.DataFrame) -> Any:
        """Return converted rows in `form`."""
        if self.form in ("table", "frame"):
            return frame
        if self.form == "records":
            return frame.to_dict("records")
        documents = frame.iloc[:, 0].fillna("").tolist()
        return documents if self.form == "texts" else count_words(documents)

    def decode_frame(self, texts: Sequence[str]) -> pd.DataFrame:
        arrays: dict[str, Any] = {}
        for column, values in zip(self.columns, zip(*_parse_rows(texts), strict=True), strict=True):
            if column.accepts_words and str in set(map(type, values)):
                arrays[column.name] = pd.array(values, object)
            elif column.type in ("numeric", "datetime"):
                arrays[column.name] = np.array(values, _DTYPES[column.type])
            else:
                arrays[column.name] = pd.array(values, "str").astype(_DTYPES[column.type])
        return pd.DataFrame(arrays, copy=False)


class MatrixInput(BaseModel):
    """A dense row is an array of numbers. A sparse row is an array of its indices, from 0, and one of its values."""

    kind: Literal["matrix"] = "matrix"
    n_columns: int
    is_sparse: bool
    names: list[str] | None = None  # by which a table's columns are matched
    allows_missing: bool = False  # whether the sources have NaN, for a step that imputes it

    def get_names(self) -> list[str]:
        return self.names or [f"x{index}" for index in range(self.n_columns)]

    def encode_rows(self, X: Any, report_unknown: UnknownHandler) -> list[str]:
        matrix = self._convert_matrix(X, report_unknown)
        values = matrix if isinstance(matrix, np.ndarray) else matrix.data
        if (is_invalid := abs(values) > MAX_VALUE if self.allows_missing else ~(abs(values) <= MAX_VALUE)).any():
            entries = sp.coo_array(matrix)
            index = np.flatnonzero(is_invalid[values != 0])[0]
            raise InputError(f"row {entries.row[index]}, column {entries.col[index]}: the value {OUT_OF_RANGE}")
        if not self.is_sparse:
            chunks = (convert_to_dense(matrix[start : start + CHUNK_SIZE]) for start in _split_range(matrix.shape[0]))
            return _format_rows(row.tolist() for chunk in chunks for row in chunk)
        matrix = sp.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        parts = map(slice, matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True)
        return _format_rows((matrix.indices[part].tolist(), matrix.data[part].tolist()) for part in parts)

    def decode_rows(self, texts: Sequence[str]) -> Matrix:
        rows = _parse_rows(texts)
        if not self.is_sparse:
            return np.array(rows, float)
        indices, values = (list(chain.from_iterable(part)) for part in zip(*rows, strict=True))
        indptr = np.cumsum([0, *(len(row[0]) for row in rows)], dtype=np.int32)
        arrays = np.array(values, float), np.array(indices, np.int32), indptr
        return validate_matrix(sp.csr_array(arrays, (len(rows), self.n_columns)))

    def _convert_matrix(self, X: Any, report_unknown: UnknownHandler) -> Matrix:
        if self.names and (is_table_like(X) or is_sparse_frame(X)):
            frame = convert_to_frame(X)
            X = frame.set_axis(_match_required(frame.columns, self.names, report_unknown), axis=1)[self.names]
            if not is_sparse_frame(X):
                X = np.column_stack(_convert_columns(X, [InputColumn(name=name, type="numeric") for name in X]))
        elif isinstance(X, list | tuple) and is_table_like(X):
            X = self._convert_sparse_records(X)
        X = X.sparse.to_coo() if is_sparse_frame(X) else X
        try:
            matrix = sp.csr_array(X, dtype=float) if sp.issparse(X) else np.asarray(X, float)
        except CELL_ERRORS as error:
            raise InputError(f"rows: each must be a list of {self.n_columns:,} numbers ({error})") from None
        if matrix.shape[1:] != (self.n_columns,) and matrix.shape != (0,):
            raise InputError(f"rows: each must be a list of {self.n_columns:,} numbers; the shape is {matrix.shape}")
        return matrix

    def _convert_sparse_records(self, records: Sequence[Any]) -> Matrix:
        matrix = sp.dok_array((len(records), self.n_columns))
        for index, record in enumerate(records):
            try:
                for key, value in record.items():
                    matrix[index, int(key) if str(key).isdigit() else self.n_columns] = float(value)
            except (*CELL_ERRORS, IndexError, AttributeError):
                raise InputError(f"row {index}: expected numbers by column, from 0 to {self.n_columns - 1}") from None
        return matrix.tocsr()


def _match_required(labels: Iterable[object], names: Collection[str], report_unknown: UnknownHandler) -> list[str]:
    matches = match_names(labels, dict.fromkeys(names))
    given_names, required_names = set(matches), set(names)
    if absent_names := [repr(name) for name in names if name not in given_names]:
        raise AbsentColumnError(f"the rows lack columns that the model uses: {format_truncated_list(absent_names)}")
    report_unknown([name for name in matches if name not in required_names])
    return matches


def _name_columns(X: Any, names: list[str]) -> pd.DataFrame:
    array = np.asarray(X, object)
    if array.shape[1:] != (len(names),) and (array.ndim, len(names)) != (1, 1):
        raise InputError(f"rows: expected a table, or dicts, with the columns {format_truncated_list(names)}")
    return pd.DataFrame(array, columns=names)


def _convert_columns(frame: pd.DataFrame, columns: list[InputColumn]) -> list[np.ndarray]:
    """Numbers have the sources' decimal marks, unless the table cannot be read so and proves its own."""
    cells = {column.name: Cells(frame[column.name]) for column in columns}
    with suppress(InputError):
        return [column.convert_cells(cells[column.name], is_strict=True) for column in columns]
    with suppress(InputError):
        numeric = {column.name: cells[column.name] for column in columns if column.type == "numeric"}
        marks = choose_decimal_marks(numeric, frame.attrs.get("delimiter"))
        formats = [{"format": column.format._replace(decimal=marks.get(column.name))} for column in columns]
        copies = [column.model_copy(update=update) for column, update in zip(columns, formats, strict=True)]
        return [column.convert_cells(cells[column.name], is_strict=True) for column in copies]
    return [column.convert_cells(cells[column.name]) for column in columns]


def _locate_invalid_value(X: Any) -> str:
    """Name an integer beyond any float, or text with a lone surrogate. JSON allows both, and pandas takes neither."""
    for index, row in enumerate(X if isinstance(X, list) else ()):
        for name, value in row.items() if isinstance(row, Mapping) else enumerate(row):
            try:
                f"{name}{value}".encode()
                if isinstance(value, int):
                    float(value)
            except OverflowError, UnicodeError:
                return f"row {index}, column {name!a}: the value is too large, or is not Unicode text"
    return "rows: a value is too large, or is not Unicode text"


def _split_range(count: int) -> range:
    return range(0, count, CHUNK_SIZE)


def _format_rows(rows: Iterable[Any]) -> list[str]:
    return [to_json(row, inf_nan_mode="null").decode() for row in rows]


def _parse_rows(texts: Sequence[str]) -> list[Any]:
    return from_json(f"[{','.join(texts)}]")


def is_blank_row(text: str) -> bool:
    return text.startswith("[null") and set(from_json(text)) == {None}


def are_equal_rows(first: str, second: str) -> bool:
    """Another release may spell a number otherwise."""
    return first == second or from_json(first) == from_json(second)
