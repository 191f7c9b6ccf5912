"""The features of a table's numbers, dates and categories: their positions, and their values for a block of rows."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from otl_bench._numeric.rows import INDICATOR, NUMERIC, UNSCALED, Array, Matrix
from otl_bench._numeric.table_features import (
    DAYS_PER_PERIOD,
    DEFERRED,
    NO_FEATURE,
    NUMBER_ENCODING,
    RAW,
    Z_SCORE,
    write_features,
)
from otl_bench.limits import MAX_VALUE
from otl_bench.preprocessing.categories import MISSING, CategoryFeatures, count_buckets, select_categories
from otl_bench.preprocessing.running import compute_moments
from otl_bench.schema.cells import Cells
from otl_bench.schema.inference import Schema
from otl_bench.schema.numbers import is_number
from otl_bench.schema.records import read_date, read_number, read_text
from otl_bench.schema.types import convert_column

_MAX_SHARED_BUCKETS = 32
_PHASE_SUFFIXES = [f"_{period}_{wave}" for period in ("year", "week", "day") for wave in ("sin", "cos")]
_MICROSECONDS_PER_DAY = 86_400_000_000
_DENSE_OUTPUT = np.empty((0, 0), np.int32)


class ParsedRows(NamedTuple):
    numbers: Array  # of the numeric and the date columns; dates are in days, and a missing value is NaN
    indicators: Array  # two features, or NO_FEATURE, for each column that may have categories


class Feature(NamedTuple):
    column: str | None  # None for a hash bucket that all columns share
    suffix: str
    type: int


class TableLayout:
    """Each column has consecutive features, and the shared hash buckets come last.

    `table` holds converted rows. Its values count only in the columns `covered`; the others may be the target's.
    """

    def __init__(
        self, schema: Schema, table: pd.DataFrame, covered: Collection[str], scale: bool, max_categories: int | None
    ) -> None:
        self.types = {name: value for name, value in schema.types.items() if value not in ("text", "image")}
        self.formats = schema.formats
        blank = set(table.columns[table.count() == 0])
        # Blank cells do not tell what a column will hold, so such a column takes numbers and words alike.
        self.open_columns = [
            name
            for name, value in self.types.items()
            if name in blank and (value == "numeric" or (value == "categorical" and name in covered))
        ]
        self.category_columns = [
            name for name, value in self.types.items() if value == "categorical" and name not in self.open_columns
        ]
        self.number_columns = [name for name in self.types if name not in self.category_columns]
        is_fitted = np.array([name in covered and name not in blank for name in self.number_columns], bool)
        encodings = self.encodings = np.zeros(len(self.number_columns), NUMBER_ENCODING)
        encodings["mean"], deviations = compute_moments(np.where(is_fitted, self._read_numbers(table), np.nan))
        encodings["is_date"] = [self.types[name] == "datetime" for name in self.number_columns]
        encodings["deviation"] = np.where(deviations, deviations, encodings["is_date"] * DAYS_PER_PERIOD[0])
        encodings["scaling"] = np.where(is_fitted, Z_SCORE, DEFERRED) if scale else RAW

        self.features: list[Feature] = []
        self.indicators: dict[str, CategoryFeatures] = {}
        number_indices = {name: index for index, name in enumerate(self.number_columns)}
        for name in self.types:
            if name in number_indices:
                self._add_number(number_indices[name], is_fitted[number_indices[name]] and table[name].hasnans)
            elif name in covered:
                keys, n_categories = select_categories(Cells(table[name]), max_categories)
                self._add_indicators(name, keys, count_buckets(len(keys) // 2) if n_categories > len(keys) else 0)
            else:
                self._add_indicators(name, [], count_buckets(table[name].nunique() or len(table[name].cat.categories)))
        n_word_columns = len(self.category_columns) + len(self.open_columns)
        n_buckets = min(2 * len(self.types), 8) + 14 * n_word_columns if scale or n_word_columns else 0
        suffixes = [f"_hash{index}" for index in range(min(n_buckets, _MAX_SHARED_BUCKETS))]
        shared_buckets = self._add_features(None, suffixes, INDICATOR)
        for indicators in self.indicators.values():
            indicators.buckets = indicators.buckets or shared_buckets
        for encoding, name in zip(encodings, self.number_columns, strict=True):
            features = (NO_FEATURE,) * 2 if name in self.open_columns else self.indicators[name].find_features(MISSING)
            encoding["missing_feature"], encoding["second_missing_feature"] = features

    def parse_frame(self, frame: pd.DataFrame) -> ParsedRows:
        numbers = self._read_numbers(frame)
        names = self.category_columns + self.open_columns
        indicators = np.full((len(frame), len(names), 2), NO_FEATURE, np.int32)
        for index, name in enumerate(names):
            rows = np.isnan(numbers[:, self.number_columns.index(name)]) if name in self.open_columns else slice(None)
            cells = Cells(frame[name][rows])
            features = np.array(list(map(self.indicators[name].find_features, cells.texts)), np.int32)
            indicators[rows, index] = features.take(cells.codes, axis=0)
        return ParsedRows(np.ascontiguousarray(numbers), indicators.reshape(len(frame), 2 * len(names)))

    def parse_records(self, records: Sequence[Mapping[str, Any]]) -> ParsedRows:
        """Raise one of CELL_ERRORS for a value that needs `parse_frame`."""
        numbers, indicators = [], []
        for record in records:
            features: list[int] = []
            for name in self.category_columns:
                features += self.indicators[name].find_features(read_text(record.get(name)))
            row = []
            for name in self.number_columns:
                if self.types[name] == "datetime":
                    microseconds = read_date(record.get(name), self.formats[name])
                    row.append(math.nan if microseconds is None else microseconds / _MICROSECONDS_PER_DAY)
                else:
                    row.append(read_number(record.get(name), self.formats[name]))
            for name in self.open_columns:
                if self.types[name] == "numeric" and not math.isnan(row[self.number_columns.index(name)]):
                    features += NO_FEATURE, NO_FEATURE
                else:
                    features += self.indicators[name].find_features(read_text(record.get(name)))
                    row[self.number_columns.index(name)] = math.nan
            numbers.append(row)
            indicators.append(features)
        return ParsedRows(np.array(numbers, float), np.array(indicators, np.int32))

    def encode_dense(self, rows: ParsedRows) -> Array:
        matrix = np.zeros((len(rows.numbers), len(self.features)))
        write_features(*rows, self.encodings, _DENSE_OUTPUT, matrix)
        return matrix

    def encode_sparse(self, rows: ParsedRows) -> Matrix:
        max_count = 3 * len(self.encodings) + len(_PHASE_SUFFIXES) * self.encodings["is_date"].sum()
        shape = len(rows.numbers), max_count + rows.indicators.shape[1]
        columns, values = np.zeros(shape, np.int32), np.zeros(shape)
        write_features(*rows, self.encodings, columns, values)
        is_stored = values != 0
        indptr = np.cumulative_sum(is_stored.sum(axis=1), dtype=np.int32, include_initial=True)
        matrix = sp.csr_array((values[is_stored], columns[is_stored], indptr), (len(values), len(self.features)))
        matrix.sum_duplicates()
        return matrix

    def _read_numbers(self, frame: pd.DataFrame) -> Array:
        """Return the numbers, and the dates in days. Columns that are stored as numbers are read in one block."""
        positions = {name: position for position, name in enumerate(frame.columns.tolist())}
        kinds = [dtype.kind for dtype in frame.dtypes.tolist()]
        names = self.number_columns
        is_read = np.array([self.types[name] == "numeric" and kinds[positions[name]] in "fiub" for name in names], bool)
        block = frame.take([positions[names[index]] for index in np.flatnonzero(is_read)], axis=1)
        values = np.zeros((len(frame), len(names)), order="F")
        values[:, is_read] = block.to_numpy(np.float64, na_value=np.nan)
        for index in np.flatnonzero(~is_read | (abs(values) > MAX_VALUE).any(axis=0)):  # conversion names the cell
            name = names[index]
            cells = Cells(frame[name])
            if name in self.open_columns:
                is_numeric = [self.types[name] == "numeric" and is_number(text) for text in cells.texts]
                cells = Cells(frame[name].where(np.take(is_numeric, cells.codes)))
            is_date = self.types[name] == "datetime"
            column = np.asarray(convert_column(cells, "datetime" if is_date else "numeric", self.formats[name])[0])
            values[:, index] = (column - np.datetime64(0, "us")) / np.timedelta64(1, "D") if is_date else column
        return values

    def _add_number(self, index: int, has_missing: bool) -> None:
        name = self.number_columns[index]
        value_type = UNSCALED if self.encodings["scaling"][index] == DEFERRED else NUMERIC
        self.encodings["feature"][index] = self._add_features(name, [""], value_type).start
        self._add_features(name, _PHASE_SUFFIXES if self.types[name] == "datetime" else [], NUMERIC)
        self._add_indicators(name, [MISSING] if has_missing else [], 0)

    def _add_indicators(self, name: str, keys: list[str], n_buckets: int) -> None:
        features = self._add_features(name, [f"_{key or 'missing'}" for key in keys], INDICATOR)
        buckets = self._add_features(name, [f"_hash{index}" for index in range(n_buckets)], INDICATOR)
        self.indicators[name] = CategoryFeatures(name, dict(zip(keys, features, strict=True)), buckets)

    def _add_features(self, column: str | None, suffixes: list[str], feature_type: int) -> range:
        self.features += [Feature(column, suffix, feature_type) for suffix in suffixes]
        return range(len(self.features) - len(suffixes), len(self.features))
