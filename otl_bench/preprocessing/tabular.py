"""The step that turns a table of mixed types into a feature matrix."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_array
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from otl_bench._numeric.rows import (
    INDICATOR,
    WORD,
    Array,
    Matrix,
    MatrixLike,
    convert_to_dense_within_limit,
    stack_rows,
)
from otl_bench._utils.names import normalize_name
from otl_bench._utils.parameters import PositiveInt, validate_parameters
from otl_bench.errors import DroppedColumnWarning, InputError
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.table_layout import ParsedRows, TableLayout
from otl_bench.schema.cells import MISSING_MARKERS, Cells
from otl_bench.schema.columns import ColumnType, get_declared_types
from otl_bench.schema.frames import convert_to_frame, is_table_like, match_columns
from otl_bench.schema.images import get_table_directory, is_image_column
from otl_bench.schema.inference import Schema, find_column, infer_schema
from otl_bench.schema.records import CELL_ERRORS
from otl_bench.schema.words import count_words

_BLOCK_ROWS = 2**15  # encoded at a time, which bounds the temporary arrays
_MAX_DENSE_VALUES = 2**23  # of the rows given to `fit`, or of one block


class TabularEncoder(Step):
    """Encode numbers, categories, dates, text and missing values as features.

    A number becomes a z-score, whose moments ignore outliers and whose growth is logarithmic beyond 4 standard
    deviations; a missing one becomes 0 and sets an indicator. A category becomes a one-hot or hashed indicator, a date
    its z-score and its phase in the year, week and day, and text hashed word counts. A category or a missing value
    that `fit` did not see sets two hash buckets, so an online learner can still learn it. Identifiers and row counters
    are dropped, with a warning. A number of which `fit` saw no value becomes asinh(x), and this package's learners
    standardize it along the stream.

    `X` is a pandas or polars DataFrame, a list of dicts, or an array. Columns are matched by name. The output is
    sparse if there is a text column, or if it is large or wide and mostly categorical. Images get no features here:
    a pipeline adds `TextEmbedder` for them.

    Parameters
    ----------
    types : mapping of column name to {"numeric", "categorical", "datetime", "text", "image"}, optional
        Overrides of the inferred types. A column named here is never dropped. In a config, use the data set's `types`.
    ignore : list of column names, optional
        Columns that are not features.
    scale : bool, default=True
        If false, numbers keep their raw values, and a missing one is the mean.
    max_categories : int, optional
        The number of one-hot categories of a column. By default, the 24 most frequent and any with 5 or more rows.
    n_word_features : int, default=65536
        The number of hash buckets for the words of each text column.
    word_pairs : bool, default=False
        Whether to count bigrams too.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text, where their values do not determine it.
    day_first : bool, optional
        Whether the day precedes the month in dates written as text, where their values do not determine it.

    Attributes
    ----------
    column_types_ : dict
        The type of each column that is encoded.
    column_records_ : list of ColumnRecord
        Each input column's name and type, and the reason if it was dropped.

    Examples
    --------
    >>> import pandas as pd
    >>> sources = pd.DataFrame({"id": [7, 8, 9], "rate": ["10%", "?", "30%"], "plan": ["basic", "pro", "basic"]})
    >>> encoder = TabularEncoder().set_output(transform="pandas")
    >>> encoder.fit_transform(sources).iloc[:, :4].round(2)
       rate  rate_missing  plan_basic  plan_pro
    0  -1.0           0.0         1.0       0.0
    1   0.0           1.0         0.0       1.0
    2   1.0           0.0         1.0       0.0

    References
    ----------
    Weinberger et al., "Feature Hashing for Large Scale Multitask Learning", ICML 2009.
    """

    config_name: ClassVar[str] = "tabular"
    accepts_tables: ClassVar[bool] = True
    preserves_columns: ClassVar[bool] = False
    requires_fit: ClassVar[bool] = False

    types: Mapping[str, ColumnType] | None = None
    ignore: list[str] | None = None
    scale: bool = True
    max_categories: PositiveInt | None = None
    n_word_features: PositiveInt = 2**16
    word_pairs: bool = False
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    def fit(
        self,
        X: MatrixLike,
        y: Any = None,
        coverage: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> Self:
        """Fit on the pooled source rows. `y` and each row's `domain` serve only to recognise identifiers.

        `coverage` holds, for each column, the number of rows whose source has it. The other rows' cells are missing.
        Where it is 0, the cells give only the column's type, so they may be target rows that have yet to arrive.
        """
        self.fit_layout(X, y, coverage, domain)
        for name in (name for name, value in self.column_types_.items() if value == "image"):
            message = f"the column {name!r} is dropped: TabularEncoder does not encode images, and TextEmbedder does"
            warnings.warn(message, DroppedColumnWarning, stacklevel=2)
        return self

    def fit_layout(self, X: MatrixLike, y: Any, coverage: ArrayLike | None, domain: ArrayLike | None) -> Self:
        """Fit for a caller that encodes the images."""
        validate_parameters(self)
        if is_table_like(X):
            frame = convert_to_frame(X)
            frame = validate_data(self, frame.set_axis(list(map(str, frame.columns)), axis=1), skip_check_array=True)
        else:
            frame = self._convert_array(X, reset=True)
        self._input_names = frame.columns.tolist()
        self._name_set = set(self._input_names)
        n_covered = np.full(frame.shape[1], len(frame)) if coverage is None else np.asarray(coverage)
        schema, table = self.infer_schema(frame, y, domain, drops_identifiers=is_table_like(X))
        self.column_records_ = schema.records
        self.column_types_ = schema.types
        self.text_columns_ = [name for name, value in self.column_types_.items() if value == "text"]
        self._layout = TableLayout(schema, table, set(frame.columns[n_covered > 0]), self.scale, self.max_categories)
        n_features = len(self._layout.features)
        n_zeros = sum(feature.type == INDICATOR for feature in self._layout.features) - len(
            self._layout.category_columns
        )
        is_large = max(len(frame), _BLOCK_ROWS) * n_features > _MAX_DENSE_VALUES
        self.sparse_output_ = bool(self.text_columns_) or (is_large and 2 * n_zeros > n_features)
        return self

    def infer_schema(
        self, frame: pd.DataFrame, y: Any, domain: ArrayLike | None, drops_identifiers: bool = True
    ) -> tuple[Schema, pd.DataFrame]:
        """Return the schema that `fit` takes from `frame`, and the converted columns that are not dropped."""
        schema, table = infer_schema(
            [frame],
            get_declared_types(frame) | dict(self.types or {}),
            excluded={find_column(name, frame.columns, "ignore"): "listed in `ignore`" for name in self.ignore or ()},
            decimal=self.decimal,
            day_first=self.day_first,
            y=y,
            domain=domain,
            drops_identifiers=drops_identifiers,
        )
        if not schema.types:
            raise InputError(f"TabularEncoder: no column is left of {list(frame)}; `types` keeps an identifier")
        return schema, table

    def has_images(self, frame: pd.DataFrame) -> bool:
        """Return whether `fit` would find a column of images, without converting any column."""
        types: dict[Any, ColumnType | None] = {**get_declared_types(frame)}
        overrides = dict(self.types or {}) | dict.fromkeys(self.ignore or ())
        names = {normalize_name(str(name)): name for name in frame.columns} if overrides else {}
        types |= {names.get(normalize_name(str(name))): value for name, value in overrides.items()}
        candidates = (index for index, name in enumerate(frame.columns) if name not in types)
        kinds = [dtype.kind for dtype in frame.dtypes.tolist()]
        columns = (frame.iloc[:, index] for index in candidates if kinds[index] == "O")
        return "image" in types.values() or any(is_image_column(item, get_table_directory(frame)) for item in columns)

    def transform(self, X: MatrixLike) -> Matrix:
        """Encode each row, independently of the other rows."""
        if "column_types_" not in vars(self):  # scikit-learn's check takes as long as encoding a row
            check_is_fitted(self, "column_types_")
        if (rows := self._parse_records(X)) is None:
            X = self.align_table(X)
        if not self.sparse_output_:
            return self._layout.encode_dense(rows or self._layout.parse_frame(X))
        parts = [rows] if rows else map(self._layout.parse_frame, _split_frame(X))
        blocks = list(map(self._layout.encode_sparse, parts))
        blocks = [stack_rows(blocks) if len(blocks) > 1 else blocks[0]]
        blocks += [self._count_words(X, name) for name in self.text_columns_]
        matrix = sp.hstack(blocks, format="csr") if self.text_columns_ else blocks[0]
        if _get_output_config("transform", self)["dense"] != "default":
            return convert_to_dense_within_limit(matrix, "TabularEncoder's DataFrame output")
        return matrix

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as `age`, `age_missing`, `job_clerk`, `job_hash3`, `unseen_hash0` and `notes_word17`."""
        check_is_fitted(self, "column_types_")
        prefixes = dict(zip(self._input_names, super().get_feature_names_out(input_features), strict=True))
        names = [f"{prefixes.get(column, 'unseen')}{suffix}" for column, suffix, _ in self._layout.features]
        words = [
            f"{prefixes[name]}_word{index}" for name in self.text_columns_ for index in range(self.n_word_features)
        ]
        return np.array(names + words, object)

    def transform_feature_types(self, input_types: Array | None = None) -> Array:
        word_types = np.full(len(self.text_columns_) * self.n_word_features, WORD, np.int8)
        return np.concatenate([np.array([feature.type for feature in self._layout.features], np.int8), word_types])

    def transform_feature_mask(self, mask: Array) -> Array:
        """The shared hash buckets derive from every column."""
        is_selected: dict[str | None, bool] = dict(zip(self._input_names, mask, strict=True))
        is_selected[None] = all(is_selected[column] for column, _, _ in self._layout.features if column is not None)
        words = np.repeat(self.select_columns(mask, self.text_columns_), self.n_word_features)
        return np.concatenate([[is_selected[column] for column, _, _ in self._layout.features], words]).astype(bool)

    def select_columns(self, mask: Array, names: Iterable[str]) -> Array:
        """Reduce a mask of the input columns to one of the columns `names`."""
        return np.asarray(mask)[[self._input_names.index(name) for name in names]]

    def align_table(self, X: MatrixLike) -> pd.DataFrame:
        """Return `X` as a DataFrame whose columns have the names that they had in `fit`."""
        if is_table_like(X) or (isinstance(X, list) and not X):
            return match_columns(X, self._input_names, self.column_types_)
        return self._convert_array(X, reset=False).set_axis(self._input_names, axis="columns")

    def _convert_array(self, X: MatrixLike, reset: bool) -> pd.DataFrame:
        array = check_array(
            X, accept_sparse="csr", dtype=None, ensure_all_finite=False, ensure_min_samples=int(reset), estimator=self
        )
        validate_data(self, array, reset=reset, skip_check_array=True)
        return pd.DataFrame(convert_to_dense_within_limit(array, "tabular"), copy=False).add_prefix("x")

    def _parse_records(self, X: Any) -> ParsedRows | None:
        """Return None unless `X` is a list of dicts with plain values under the exact names of the columns."""
        if type(X) is list and X and all(map(self._is_exact_record, X)):
            with suppress(*CELL_ERRORS):
                return self._layout.parse_records(X)
        return None

    def _is_exact_record(self, row: object) -> bool:
        return type(row) is dict and row.keys() <= self._name_set and not row.keys().isdisjoint(self.column_types_)

    def _count_words(self, X: Any, name: str) -> Matrix:
        cells = Cells(pd.Series([row.get(name) for row in X], dtype=object, name=name) if type(X) is list else X[name])
        texts = ["" if text.lower() in MISSING_MARKERS else text for text in cells.texts]
        return count_words(texts, self.n_word_features, self.word_pairs)[cells.codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _split_frame(frame: Any) -> list[pd.DataFrame]:
    return [frame[start : start + _BLOCK_ROWS] for start in range(0, max(len(frame), 1), _BLOCK_ROWS)]
