"""The step that turns a table of mixed types into a feature matrix."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_array
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted, validate_data

from otl_bench._numeric.rows import (
    INDICATOR,
    NUMERIC,
    WORD,
    Array,
    Matrix,
    MatrixLike,
    check_dense_size,
    convert_to_dense_within_limit,
)
from otl_bench._utils.parameters import PositiveInt, validate_parameters
from otl_bench.datasets.columns import COLUMN_TYPES, ColumnRecord, ColumnType, get_declared_types
from otl_bench.datasets.readers.cells import CellError, Cells, TextCells, convert_to_text
from otl_bench.datasets.readers.frames import convert_series
from otl_bench.datasets.readers.inference import CellFormat, convert_columns, infer_column_type, is_frame_identifier
from otl_bench.datasets.words import count_words
from otl_bench.errors import format_unknown_name_error
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.tabular_columns import (
    Buckets,
    CategoricalEncoder,
    ColumnEncoder,
    DatetimeEncoder,
    NumericEncoder,
)
from otl_bench.preprocessing.tabular_entries import build_dense_matrix, build_sparse_matrix

_MAX_UNSEEN_BUCKETS = 32
_MAX_DENSE_FIT_VALUES = 2**23


class TabularEncoder(Step):
    """Encode numbers, categories, dates, text and missing values as features.

    A number becomes a z-score, whose growth is logarithmic beyond 4 standard deviations; a missing one becomes 0 and
    sets an indicator. A category becomes a one-hot or hashed indicator, a date its z-score and its phase in the year,
    week and day, and text hashed word counts. A category or a missing value that `fit` did not see sets two of a few
    shared hash buckets, so an online learner can still learn it. Identifiers and row counters are dropped.

    The output is sparse if there is a text column, or if the table given to `fit` is large and mostly categorical.

    Parameters
    ----------
    types : mapping of column name to {"numeric", "categorical", "datetime", "text"}, optional
        Overrides of the inferred types. A column named here is never dropped. In a config, use the data set's `types`.
    max_categories : int, default=24
        The number of one-hot categories of a column. Less frequent ones share 16 hash buckets.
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
    max_categories: PositiveInt = 24
    n_word_features: PositiveInt = 2**16
    word_pairs: bool = False
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    def fit(self, X: MatrixLike, y: MatrixLike | None = None, coverage: ArrayLike | None = None) -> Self:
        """Fit on the pooled source rows, of which a typed DataFrame may have none.

        `coverage` holds, for each column, the number of rows whose source has it. The other rows' cells are missing.
        """
        validate_parameters(self)
        frame = self._convert_to_frame(X, reset=True)
        self.column_labels_: list[object] = frame.columns.tolist()
        n_covered = np.full(frame.shape[1], len(frame)) if coverage is None else np.asarray(coverage)
        if n_covered.shape != (frame.shape[1],):
            raise ValueError(f"TabularEncoder: coverage must have shape ({frame.shape[1]},), not {n_covered.shape}")
        with _locate_cell_errors(frame):
            columns, formats = self._fit_types(frame, keeps_identifiers=not isinstance(X, pd.DataFrame))
        self.encoders_: dict[int, ColumnEncoder] = {}
        start = 0
        for index, (name, column_type, dropped_reason) in enumerate(self.column_records_):
            if dropped_reason or column_type == "text":
                continue
            if column_type == "categorical":
                is_covered = n_covered[index] > 1
                encoder: ColumnEncoder = CategoricalEncoder(
                    name, start, frame.iloc[:, index], self.max_categories, is_covered
                )
            else:
                encoder_class = NumericEncoder if column_type == "numeric" else DatetimeEncoder
                encoder = encoder_class(name, start, np.asarray(columns[name]), formats[name])
            self.encoders_[index] = encoder
            start += len(encoder.feature_names)
        self.text_indices_ = [
            index for index, record in enumerate(self.column_records_) if record[1:] == ("text", None)
        ]
        n_categorical = list(self.column_types_.values()).count("categorical")
        n_buckets = min(2 * len(self.encoders_), 8) + 14 * n_categorical
        self.unseen_buckets_ = Buckets(start, min(n_buckets, _MAX_UNSEEN_BUCKETS))
        n_features = start + self.unseen_buckets_.size
        n_nonzero = sum(max(encoder.feature_types.count(NUMERIC), 1) for encoder in self.encoders_.values())
        is_large = len(frame) * n_features > _MAX_DENSE_FIT_VALUES
        self.sparse_output_ = bool(self.text_indices_) or (is_large and 2 * n_nonzero < n_features)
        return self

    def transform(self, X: MatrixLike) -> Matrix:
        """Encode each row, independently of the other rows."""
        check_is_fitted(self, "encoders_")
        frame = self._convert_to_frame(X, reset=False)
        series = [column for _, column in frame.items()]
        entries = (
            item
            for index, encoder in self.encoders_.items()
            for item in encoder.encode_column(series[index], self.unseen_buckets_)
        )
        shape = len(frame), self.unseen_buckets_.start + self.unseen_buckets_.size
        with _locate_cell_errors(frame):
            if not self.sparse_output_:
                return build_dense_matrix(entries, shape)
            blocks = [
                build_sparse_matrix(list(entries), shape),
                *(self._count_words(series[i]) for i in self.text_indices_),
            ]
        matrix = sp.hstack(blocks, format="csr") if self.text_indices_ else blocks[0]
        if _get_output_config("transform", self)["dense"] != "default":
            return convert_to_dense_within_limit(matrix, "TabularEncoder's DataFrame output")
        return matrix

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as `age`, `age_missing`, `job_clerk`, `job_hash3`, `unseen_hash0` and `notes_word17`."""
        check_is_fitted(self, "encoders_")
        input_names = super().get_feature_names_out(input_features)
        names = [
            input_names[index] + name.removeprefix(encoder.name)
            for index, encoder in self.encoders_.items()
            for name in encoder.feature_names
        ]
        names += [f"unseen_hash{bucket}" for bucket in range(self.unseen_buckets_.size)]
        names += [
            f"{input_names[i]}_word{bucket}" for i in self.text_indices_ for bucket in range(self.n_word_features)
        ]
        return np.array(names, object)

    def transform_feature_types(self, input_types: Array | None = None) -> Array:
        types = [feature_type for encoder in self.encoders_.values() for feature_type in encoder.feature_types]
        n_words = len(self.text_indices_) * self.n_word_features
        return np.repeat(
            np.array([*types, INDICATOR, WORD], np.int8), [1] * len(types) + [self.unseen_buckets_.size, n_words]
        )

    def transform_feature_mask(self, mask: Array) -> Array:
        """The shared hash buckets derive from every column."""
        sizes = [len(encoder.feature_names) for encoder in self.encoders_.values()]
        encoded = np.asarray(mask, bool)[list(self.encoders_)]
        words = np.repeat(np.asarray(mask, bool)[self.text_indices_], self.n_word_features)
        return np.concatenate([np.repeat(encoded, sizes), np.full(self.unseen_buckets_.size, encoded.all()), words])

    def check_size(self, X: Matrix) -> None:
        if sp.issparse(X):
            check_dense_size(X.shape[0], X.shape[1], "tabular")

    def _convert_to_frame(self, X: MatrixLike, reset: bool) -> pd.DataFrame:
        """After `fit`, a DataFrame's columns may come in any order."""
        if not isinstance(X, pd.DataFrame):
            array = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, estimator=self)
            validate_data(self, array, reset=reset, skip_check_array=True)
            return pd.DataFrame(convert_to_dense_within_limit(array, "tabular"), copy=False).add_prefix("x")
        labels = X.columns.tolist()
        if not reset and labels == self.column_labels_:
            return X
        if not reset and set(labels) == set(self.column_labels_):
            return X[self.column_labels_]
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _fit_types(
        self, frame: pd.DataFrame, keeps_identifiers: bool
    ) -> tuple[dict[str, Cells], dict[str, CellFormat]]:
        """Set the columns' types and records. Return the numeric and datetime columns' values and formats."""
        names = list(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise ValueError(f"TabularEncoder: the columns must have distinct names, not {names}")
        for name, column_type in (self.types or {}).items():
            for kind, value, valid in (("column", str(name), names), ("type", column_type, COLUMN_TYPES)):
                if value not in valid:
                    raise ValueError(f"TabularEncoder: types has an {format_unknown_name_error(kind, value, valid)}")
        declared = {str(name): value for name, value in {**get_declared_types(frame), **(self.types or {})}.items()}
        columns = {
            name: convert_series(series)
            for name, (_, series) in zip(names, frame.items(), strict=True)
            if declared.get(name) not in ("categorical", "text")
        }
        types = {name: declared.get(name) or _infer_type(columns[name]) for name in names}
        columns, formats = convert_columns(columns, types, CellFormat(self.decimal, self.day_first), declared=declared)
        self.column_records_ = []
        for name, column_type in types.items():
            is_checked = name not in declared and not keeps_identifiers
            is_dropped = is_checked and is_frame_identifier(name, column_type, columns[name])
            self.column_records_.append(
                ColumnRecord(name, column_type, "identifier or row counter" if is_dropped else None)
            )
        self.column_types_ = {record.name: record.type for record in self.column_records_ if not record.dropped_reason}
        if not self.column_types_:
            raise ValueError(f"TabularEncoder: no column is left of {names}; `types` keeps an identifier")
        return columns, formats

    def _count_words(self, series: pd.Series) -> Matrix:
        cells = convert_to_text(convert_series(series), str(series.name))
        texts = [
            "" if is_missing else text
            for text, is_missing in zip(cells.values.to_pylist(), cells.is_missing, strict=True)
        ]
        return sp.csr_array(count_words(texts, self.n_word_features, self.word_pairs))[cells.codes]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _infer_type(cells: Cells) -> ColumnType:
    """A string column without values must accept whatever the target holds."""
    if isinstance(cells, TextCells) and not cells.is_present.any():
        return "categorical"
    return infer_column_type([cells])


@contextmanager
def _locate_cell_errors(frame: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        position = f"row {frame.index[error.row]}, " if len(frame) else ""
        raise ValueError(f"TabularEncoder: {position}column {error.column!r}: {error}") from None
