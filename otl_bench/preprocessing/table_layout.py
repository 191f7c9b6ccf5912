"""The features of a table's numbers, dates and categories: their positions, and their values for a block of rows."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from otl_bench._numeric.rows import INDICATOR, NUMERIC, UNSCALED, Array
from otl_bench.limits import MAX_VALUE
from otl_bench.preprocessing.categories import MISSING, CategoryFeatures, count_buckets, get_keys, select_categories
from otl_bench.preprocessing.running import compute_moments, compute_scores, encode_unscaled
from otl_bench.schema.cells import Cells
from otl_bench.schema.inference import Schema
from otl_bench.schema.numbers import is_number
from otl_bench.schema.types import convert_column

type Entries = tuple[Array, Array, Array | float]  # rows, features and values, which broadcast together

_MAX_SHARED_BUCKETS = 32
_DAYS_PER_PERIOD = {"year": 365.2425, "week": 7.0, "day": 1.0}
_PHASE_SUFFIXES = [f"_{period}_{wave}" for period in _DAYS_PER_PERIOD for wave in ("sin", "cos")]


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
        self.types = {name: value for name, value in schema.types.items() if value != "text"}
        self.formats = schema.formats
        self.scale = scale
        blank = set(table.columns[table.count() == 0])
        # Blank cells do not tell what a column will hold, so such a column takes numbers and words alike.
        self.open_columns = {
            name
            for name, value in self.types.items()
            if name in blank and (value == "numeric" or (value == "categorical" and name in covered))
        }
        self.category_columns = [
            name for name, value in self.types.items() if value == "categorical" and name not in self.open_columns
        ]
        self.number_columns = [name for name in self.types if name not in self.category_columns]
        self.is_fitted = np.array([name in covered and name not in blank for name in self.number_columns], bool)
        self.means, self.deviations = compute_moments(np.where(self.is_fitted, self._read_numbers(table), np.nan))
        self.date_indices = [index for index, name in enumerate(self.number_columns) if self.types[name] == "datetime"]
        for index in self.date_indices:
            self.deviations[index] = self.deviations[index] or _DAYS_PER_PERIOD["year"]

        self.features: list[Feature] = []
        self.value_features = np.empty(len(self.number_columns), np.intp)
        self.indicators: dict[str, CategoryFeatures] = {}
        number_indices = {name: index for index, name in enumerate(self.number_columns)}
        for name in self.types:
            if name in number_indices:
                self._add_number(number_indices[name], bool(table[name].hasnans))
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

    def iterate_entries(self, frame: pd.DataFrame) -> Iterator[Entries]:
        """Entries at one position add up."""
        rows = np.arange(len(frame))
        values = self._read_numbers(frame)
        is_missing = np.isnan(values)
        if self.scale:
            scores = compute_scores(values, self.means, self.deviations)
            scores[:, ~self.is_fitted] = encode_unscaled(values[:, ~self.is_fitted])
            scores[is_missing] = 0
        else:
            scores = np.where(is_missing, self.means, values)
        yield rows[:, None], self.value_features, scores
        for index in self.date_indices:
            angles = 2 * np.pi * (values[:, [index]] / list(_DAYS_PER_PERIOD.values()) % 1)
            waves = np.nan_to_num(np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(-1, len(_PHASE_SUFFIXES)))
            yield rows[:, None], self.value_features[index] + 1 + np.arange(len(_PHASE_SUFFIXES)), waves
        columns = [(name, rows) for name in self.category_columns]
        columns += [(self.number_columns[j], rows[is_missing[:, j]]) for j in np.flatnonzero(is_missing.any(axis=0))]
        for name, column_rows in columns:
            if name in self.open_columns or self.types[name] == "categorical":
                cells = Cells(frame[name])
                keys, codes = get_keys(cells), cells.codes[column_rows]
            else:
                keys, codes = [MISSING], np.zeros(len(column_rows), np.intp)
            for features in self.indicators[name].find_features(keys)[codes].T:
                yield column_rows[features >= 0], features[features >= 0], 1.0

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
        value_type = UNSCALED if self.scale and not self.is_fitted[index] else NUMERIC
        self.value_features[index] = self._add_features(name, [""], value_type).start
        self._add_features(name, _PHASE_SUFFIXES if self.types[name] == "datetime" else [], NUMERIC)
        self._add_indicators(name, [MISSING] if has_missing and self.is_fitted[index] else [], 0)

    def _add_indicators(self, name: str, keys: list[str], n_buckets: int) -> None:
        features = self._add_features(name, [f"_{key or 'missing'}" for key in keys], INDICATOR)
        buckets = self._add_features(name, [f"_hash{index}" for index in range(n_buckets)], INDICATOR)
        self.indicators[name] = CategoryFeatures(name, dict(zip(keys, features, strict=True)), buckets)

    def _add_features(self, column: str | None, suffixes: list[str], feature_type: int) -> range:
        self.features += [Feature(column, suffix, feature_type) for suffix in suffixes]
        return range(len(self.features) - len(suffixes), len(self.features))
